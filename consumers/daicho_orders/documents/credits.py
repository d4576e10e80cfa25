"""A document carries a record of what it credits, so that a restore can put that back in the account."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct, json

from daicho.domain.money import ZERO
from daicho_orders.account import account_of, names
from daicho_orders.account.movement import Channel
from daicho_orders.account.records import (
    Grant,
    Instruction,
    Request,
)
from daicho_orders.account.refunds import Refund
from daicho_orders.stored import OrderView

_RECORD = re.compile(rb"\n%daicho ([\w+/=]+)\nstartxref\s+\d+\s+%%EOF\s*\Z")
UNMATCHED = "unmatched "


class Credit(Struct, frozen=True, omit_defaults=True):
    """This is one refund, as the ledger had it when the document was issued."""

    refund_id: str
    place: int
    """This is its place among the order's requests, which names its operations and its email."""
    request: Request
    grant: Grant
    by_hand: Decimal = ZERO


class Record(Struct, frozen=True, omit_defaults=True):
    number: str
    credits: tuple[Credit, ...] = ()
    version: int | None = None
    """The document is of this version of the order."""
    instruction: Instruction | None = None
    """The shipping instruction differed from the order in this way."""


def with_record(pdf: bytes, order: OrderView, number: str, refunds: Iterable[Refund] = ()) -> bytes:
    """The record is a comment after the PDF's table of offsets, so it moves nothing and is never shown."""
    credits = (
        Credit(refund.fact.id, refund.fact.number, refund.request, refund.grant, paid_by_hand(order, refund))
        for refund in refunds
        if refund.grant
    )
    body, keyword, end = pdf.rpartition(b"startxref")
    instruction = order.checkpoint(names.ISSUE, Instruction)
    record = json.encode(Record(number, tuple(credits), order.version, instruction))
    return body + b"%daicho " + b64encode(record) + b"\n" + keyword + end


def record_in(pdf: bytes | None) -> Record | None:
    """A document that was issued before format 3 has none."""
    found = _RECORD.search(pdf or b"")
    return json.decode(b64decode(found[1]), type=Record) if found else None


def unmatched_numbers(order: OrderView) -> list[int]:
    """These return invoices exist, and nothing shows which refunds they were for."""
    taken = order.row.restored.refunds if order.row.restored else {}
    return [number for tag, number in taken.items() if tag.startswith(UNMATCHED)]


def paid_by_hand(order: OrderView, refund: Refund) -> Decimal:
    paid_back = account_of(order).paid_back_for(refund.operation)
    return sum((part.amount for part in paid_back if part.channel is not Channel.GATEWAY), ZERO)

"""The refunds that an order has been asked for, and those that were granted."""

from decimal import Decimal

from msgspec import Struct

from shared.domain.ids import digest
from shared.domain.money import ZERO, Bill
from shared.domain.text import Cause
from shared.engine.store.rows import Fact
from shared.engine.view import OrderView
from shared.ports.payments import RefundRecord

REFUND = "refund"
REFUND_PART_NAME = "refund-part"
REFUSED = Cause("refund refused")
OF_THE_REST = "cancellation"
"""The tag, at the gateway, of the refund that a cancellation makes."""


class Request(Struct, frozen=True, omit_defaults=True):
    goods: dict[str, int] = {}
    restock: dict[str, int] = {}
    amount: Decimal | None = None
    currency: str | None = None
    made_outside: bool = False
    """Someone has made it at the gateway already."""


class Grant(Struct, frozen=True):
    """A refund's checkpoint. From then on its amount is owed, and counts against what remains."""

    number: int
    """Of its return invoice."""
    bill: Bill


def tag(fact: Fact) -> str:
    """Names the refund to other systems, by the shop's own id for it."""
    return tag_of(fact.id)


def tag_of(refund_id: str) -> str:
    return f"refund-{digest(refund_id, length=20)}"


def found(order: OrderView) -> dict[str, int]:
    """The refunds that a restore found at the gateway: the numbers of their return invoices, by tag."""
    return order.row.restored.refunds if order.row.restored else {}


def is_made_for(refund: RefundRecord, fact: Fact) -> bool:
    """By Daicho, or else in the dashboard, and then recorded under the gateway's own id."""
    return refund.tag == tag(fact) or refund.id == fact.id


def next_number(order: OrderView, fact: Fact) -> int:
    """Of its return invoice. A refund that a restore found at the gateway keeps the number that it had."""
    restored = found(order)
    taken = (*restored.values(), *(grant.number for grant in grants(order).values()))
    return restored.get(tag(fact)) or max(taken, default=0) + 1


def grants(order: OrderView) -> dict[str, Grant]:
    """By instance."""
    instances = (fact.instance for fact in order.facts_of(REFUND))
    return {it: grant for it in instances if (grant := order.checkpoint(REFUND_PART_NAME, Grant, it))}


def granted_amount(order: OrderView) -> Decimal:
    return sum((grant.bill.total for grant in grants(order).values()), ZERO)


def waived_amount(order: OrderView) -> Decimal:
    """Of refunds that a person resolved with "nothing was paid". They only lower the bill."""
    waived = (
        grant.bill.total
        for instance, grant in grants(order).items()
        if order.is_done(REFUND_PART_NAME, instance) and not order.took_effect(REFUND_PART_NAME, instance)
    )
    return sum(waived, ZERO)


def granted(order: OrderView) -> list[str]:
    return list(grants(order)) if order.facts else []


def requested(order: OrderView) -> list[str]:
    """A cancellation gives back all the rest, so it takes the place of requests that are not yet granted."""
    return granted(order) if order.reason else [fact.instance for fact in order.facts_of(REFUND)]


def is_turned_down(order: OrderView, fact: Fact) -> bool:
    return order.is_done(REFUND_PART_NAME, fact.instance) and fact.instance not in grants(order)


def restocking(order: OrderView) -> list[str]:
    return [instance for instance in granted(order) if order.facts[instance].data(Request).restock]

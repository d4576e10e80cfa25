"""Whether an order is to be fulfilled, by what its status columns say."""

import re
from datetime import datetime
from typing import NamedTuple

from daicho.domain.problems import Problem
from daicho.domain.text import Phrase
from daicho_orders.reading.cells import Row, is_absent, text_of
from daicho_orders.reading.headings import plain
from daicho_orders.reading.table import Table
from daicho_orders.reading.words import Words

_USUAL = {
    "open": "new, open, placed, ordered, received, accepted, confirmed, approved, processing, in process, "
    "in progress, ready, ready to ship, unshipped, not shipped, unfulfilled, awaiting shipment, "
    "awaiting fulfillment, 新規, 新規受付, 受付, 受付済, 受注, 確定, 対応中, "
    "処理中, 未発送, 未出荷, 発送待ち, 出荷待ち",
    "paid": "paid, 入金済, 入金済み, 支払済, 支払済み, 支払い済み, 決済完了",
    "unpaid": "unpaid, not paid, pending payment, awaiting payment, payment failed, 未入金, 入金待ち, 未払い",
    "on_hold": "on hold, hold, draft, disputed, 保留, 保留中",
    "shipped": "shipped, dispatched, despatched, fulfilled, delivered, completed, complete, "
    "発送済, 発送済み, 出荷済, 出荷済み, 発送完了, 出荷完了, 配達完了, 完了",
    "partly_shipped": "partially shipped, partly shipped, partially fulfilled, 一部発送, 一部出荷",
    "changed": "partially refunded, partly refunded, 一部返金",
    "refunded": "refunded, returned, 返金済, 返金済み, 返品",
    "cancelled": "cancelled, canceled, void, voided, "
    "キャンセル, キャンセル済, キャンセル済み, 取消, 取消し, 注文取消し",
}
USUAL_WORDS = Words({meaning: words.split(", ") for meaning, words in _USUAL.items()})

_ON_DELIVERY = re.compile(
    r"on.delivery|\bc\.?o\.?d\b|代金引[き]?換|代引|コレクト|nachnahme|contrassegno|contra.?reembolso|rembours"
    r"|[àa] la livraison|pobranie|dob[ií]rk|ramburs|contra.?entrega",
    re.IGNORECASE,
)
# The first that any column says decides.
_STOPS = ("cancelled", "shipped", "refunded", "changed", "partly_shipped", "on_hold", "unpaid")


class LeftOut(NamedTuple):
    order_id: str
    reason: str
    place: str
    placed_at: datetime | None = None


class Verdict(NamedTuple):
    """With neither a reason nor a problem, the order is to be fulfilled."""

    reason: str | None = None
    problem: Problem | None = None
    payment_kind: str | None = None


class Statuses:
    def __init__(self, table: Table) -> None:
        self._table, profile = table, table.profile
        own = (
            {plain(name): Words(dict(words.items())) for name, words in profile.statuses.items()}
            if profile
            else {}
        )
        self._words = {
            key: own.get(plain(table.columns[key].heading), USUAL_WORDS) for key in table.keys_of("status")
        }
        self._on_delivery = set(map(plain, profile.on_delivery)) if profile else set()

    def of(self, rows: list[Row]) -> Verdict:
        said: dict[str | None, str] = {}
        for key in self._words:
            for meaning in self._meanings(key, rows):
                said.setdefault(meaning, key)
        stop = next((meaning for meaning in _STOPS if meaning in said), None)
        if stop == "changed":
            message = Phrase(
                "part of the order was refunded or cancelled. Send what remains as an order of its own"
            )
            return self._invalid(rows, said[stop], message)
        if stop:
            return Verdict(stop.replace("_", " "))
        if None in said:
            message = Phrase(
                "is blank, or not a status that Daicho knows. Correct it, or say what it means in a --profile"
            )
            return self._invalid(rows, said[None], message)
        if "paid" in said:
            return Verdict("unpaid") if "balance_due" in said else Verdict(payment_kind="paid")
        if self._table.profile and self._is_on_delivery(rows):
            return Verdict(payment_kind="on_delivery")
        return Verdict("unpaid") if said.keys() & {"unpaid_unless_on_delivery", "balance_due"} else Verdict()

    def _meanings(self, key: str, rows: list[Row]) -> set[str | None]:
        """None stands for an unknown word. Many exports give the status on an order's first row only."""
        words, column = self._words[key], self._table.columns[key]
        cells = {cell for row in rows if not is_absent(cell := column.cell(row))}
        if not cells and words is USUAL_WORDS:
            return set()
        meanings = set(map(words.meaning, cells or {""}))
        if words.has_wildcard:
            meanings.discard(None)
        gone = meanings & {"cancelled", "refunded"}
        if gone and meanings - gone:  # each line has a status of its own
            return {"shipped" if meanings - gone == {"shipped"} else "changed"}
        return {"partly_shipped"} if "shipped" in meanings and len(meanings) > 1 else meanings

    def _is_on_delivery(self, rows: list[Row]) -> bool:
        methods = {text_of(self._table.cell(row, "paid_by"))[:200] for row in rows}
        return any(
            _ON_DELIVERY.search(method) or plain(method) in self._on_delivery for method in methods if method
        )

    def _invalid(self, rows: list[Row], key: str, message: str) -> Verdict:
        return Verdict(problem=Problem("status", message, self._table.place(rows[0], key)))

"""What the ledger makes of an order that a file shows is not to be fulfilled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from daicho.contention import commit_in_batches
from daicho.domain.ids import digest, key_part
from daicho.domain.outcomes import Permanent
from daicho.domain.text import Phrase
from daicho.engine import cancellation
from daicho.engine.control import Mark
from daicho.engine.store import keys
from daicho.engine.store.formats import dump, load
from daicho.engine.store.rows import CancelRequest, Origin
from daicho.ports import Clock, Table, Write
from daicho_orders import shipments
from daicho_orders.documents.tasks import ISSUE
from daicho_orders.domain.reasons import OrderReason
from daicho_orders.stored import StoredOrder

UNPAID = "unpaid"
ON_HOLD = "on hold"
PARTLY_SHIPPED = "partly shipped"
REFUNDED = "refunded"
SHIPPED = "shipped"
CANCELLED = "cancelled"

FINAL = (PARTLY_SHIPPED, REFUNDED, SHIPPED, CANCELLED)
"""An order never returns from these, so they hold whichever file is the newer. Each outranks those before."""

_PREFIX = "final|"
_FROM_A_FILE = "status in a file"
_DOUBTS = {
    CANCELLED: Phrase(
        "a file shows an order with this id as cancelled, but it was placed on another day. "
        "Approve to cancel this one, or discard if that is another shop's order"
    ),
    ON_HOLD: Phrase("a file shows this order as on hold. Approve to cancel it, or discard to let it go on"),
    REFUNDED: Phrase(
        "the shop has refunded this order since it came in. "
        "If its goods have not left, approve to cancel it. Discard to let it stand"
    ),
    SHIPPED: Phrase(
        "a file shows this order as shipped, though the warehouse has no instruction from Daicho. "
        "Approve to cancel it here, so that it does not leave twice. Discard to let it go on"
    ),
}


class _Remembered(Mark, kw_only=True):
    placed_at: datetime | None = None


def is_another_order(placed_at: datetime | None, other: datetime | None) -> bool:
    """Two shops may use one id. One order's time can differ between files too, but only by its zone."""
    return bool(placed_at and other and abs(placed_at - other) > timedelta(days=1))


class FileStatuses:
    """The control table keeps why files left orders out, so that an older file cannot revive one.

    Support can read it too. The status is in a row's key, so writers cannot conflict and a damaged row
    still counts.
    """

    def __init__(self, table: Table, clock: Clock) -> None:
        self._table, self._clock = table, clock

    def add(self, orders: Iterable[tuple[str, str, datetime | None]]) -> None:
        """Takes each order's id, its status, and the time at which it was placed."""
        by_partition: dict[str, list[Write]] = defaultdict(list)
        for order_id, status, placed_at in orders:
            body = dump(_Remembered(at=self._clock.now(), placed_at=placed_at))
            by_partition[keys.shard(key_part(order_id))].append(Write(_key(order_id, status), body))
        for partition, writes in by_partition.items():
            commit_in_batches(self._table, self._clock, partition, writes)

    def of(self, order_id: str, among: Sequence[str] = FINAL) -> str | None:
        rows = self._table.query(keys.shard(key_part(order_id)), keys.under(_PREFIX, order_id))
        stored = {row.key for row in rows}
        return next((status for status in reversed(among) if _key(order_id, status) in stored), None)

    def placed_at(self, order_id: str, status: str) -> datetime | None:
        rows = self._table.get(keys.shard(key_part(order_id)), [_key(order_id, status)])
        with suppress(Permanent):
            return next((load(row.body, _Remembered).placed_at for row in rows.values()), None)
        return None


def _key(order_id: str, status: str) -> str:
    return keys.under(_PREFIX, order_id) + key_part(status)


def ask_whether_to_cancel(stored: StoredOrder, status: str) -> str | None:
    """If the status is at odds with the ledger, stop the order for a person. Returns the entry's id."""
    if not stored.is_accepted or stored.reason or _is_no_news(stored, status):
        return None
    origin = Origin(digest(status, stored.id, length=20), _FROM_A_FILE, stored.id, "daicho")
    known = stored.row.cancellation
    if origin.event_id in stored.row.turned_down or (known and known.origin.event_type != _FROM_A_FILE):
        return None
    if not known or (known.waits and known.origin != origin):
        asked = CancelRequest(
            at=stored.now, origin=origin, requester=origin.source, reason=OrderReason.REQUESTED
        )
        cancellation.request(stored, asked, _DOUBTS[status])
    entry = stored.entry_for(cancellation.APPROVAL)
    return entry.id if entry and not entry.closed else None


def _is_no_news(order: StoredOrder, status: str) -> bool:
    if status == SHIPPED:
        return order.attempted(ISSUE) or not shipments.has_goods(order)
    return status == ON_HOLD and shipments.shipped(order) == "yes"

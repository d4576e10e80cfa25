"""Exports overlap, so an order that one leaves out may be open in another, or already in the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from app.wiring import System
from ops.cli.screen import Screen, count, some
from ops.reading import Batch, LeftOut
from shared.domain.events import ORDER_CANCELLED, Envelope, Event, InvalidInput, rejected
from shared.domain.ids import digest
from shared.domain.orders import Cancellation, Order
from shared.domain.problems import Problem
from shared.domain.text import Phrase

# An order never returns from these, so they hold whichever file is the newer.
_FINAL = ("partly shipped", "refunded", "shipped", "cancelled")


class Exports:
    """The files of one command, taken together."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self._batches = batches
        every = (it for batch in batches for it in batch.left_out)
        ranked = sorted(every, key=lambda it: _FINAL.index(it.reason) if it.reason in _FINAL else -1)
        self.left_out = {it.order_id: it for it in ranked}
        """Complete once `inputs` is exhausted, which takes out the orders that have since been paid."""

    def inputs(self) -> Iterator[Event | InvalidInput]:
        for batch in self._batches:
            for item in batch:
                if isinstance(item, Event) and isinstance(order := item.data, Order):
                    if (elsewhere := self.left_out.get(order.order_id)) and elsewhere.reason in _FINAL:
                        continue
                    self.left_out.pop(order.order_id, None)
                yield item

    def consequences(self, system: System) -> Iterator[Event | InvalidInput]:
        """The cancellations and entries that follow from orders left out, which then count as inputs."""
        for it in [it for it in self.left_out.values() if it.reason in _FINAL and it.reason != "shipped"]:
            # Intake keeps the cancellation of an order that cannot be read.
            row = next((order.row for order in system.ledger.read_each([it.order_id])), None)
            is_known, is_cancelled = (bool(row.order), bool(row.cancellation)) if row else (True, False)
            if item := _consequence(it, is_known=is_known, is_cancelled=is_cancelled):
                del self.left_out[it.order_id]
                yield item


def _consequence(it: LeftOut, *, is_known: bool, is_cancelled: bool) -> Event | InvalidInput | None:
    if it.reason == "cancelled" and is_known:
        event_id = digest("cancelled in an export", it.order_id, length=20)
        envelope = Envelope(id=event_id, type=ORDER_CANCELLED, source="daicho", correlation_id=it.order_id)
        return Event(envelope, Cancellation(order_id=it.order_id))
    if it.reason == "refunded" and is_known and not is_cancelled:
        message = Phrase(
            "the shop has refunded this order since it came in. If its goods have not left, cancel it"
        )
    elif it.reason == "partly shipped" and not is_known:
        message = Phrase("part of the order has left already. Send what remains as an order of its own")
    else:
        return None
    return rejected((Problem("status", message, it.place),), {"order_id": it.order_id, "status": it.reason})


def lacks_an_address(order: Order) -> bool:
    return bool(order.goods) and not (order.ship_to and order.ship_to.address)


def show_left_out(screen: Screen, left_out: Iterable[LeftOut]) -> None:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for it in left_out:
        by_reason[it.reason].append(it.order_id)
    for reason, ids in sorted(by_reason.items()):
        screen.fact("Left out", f"{count(len(ids), 'order')}, {reason}: {some(ids)}", "yellow")


def show_unaddressed(screen: Screen, ids: Sequence[str]) -> None:
    if ids:
        screen.fact("No address", f"{count(len(ids), 'order')} with goods: {some(ids)}", "yellow")

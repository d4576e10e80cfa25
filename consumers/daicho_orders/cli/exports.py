"""Exports overlap, so an order that one leaves out may be open in another, or already in the ledger."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from daicho.cli.screen import Screen, count, some
from daicho.domain.events import Envelope, Event, InvalidInput
from daicho.domain.ids import digest
from daicho.domain.problems import Problem
from daicho.domain.text import Phrase
from daicho.engine.control import Mark
from daicho.runtime.wiring import System
from daicho_orders.domain.events import ORDER_CANCELLED, rejected
from daicho_orders.domain.orders import Cancellation, Order
from daicho_orders.intake.left_out import (
    CANCELLED,
    FINAL,
    ON_HOLD,
    PARTLY_SHIPPED,
    REFUNDED,
    SHIPPED,
    FileStatuses,
    ask_whether_to_cancel,
    is_another_order,
)
from daicho_orders.reading import Batch, LeftOut

_RANKS = {status: rank for rank, status in enumerate((ON_HOLD, *FINAL), 1)}


class Exports:
    """This takes the files of one command together. Call its methods in the order of their definitions."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self._batches = batches
        every = (order for batch in batches for order in batch.left_out)
        self.left_out = {
            order.order_id: order for order in sorted(every, key=lambda order: _RANKS.get(order.reason, 0))
        }
        """Each method takes out the orders that it acts on."""
        self._last_file_on_hold = {
            order.order_id: batch for batch in batches for order in batch.left_out if order.reason == ON_HOLD
        }

    def remember(self, system: System) -> None:
        orders = self.left_out.values()
        _statuses(system).add((order.order_id, order.reason, order.placed_at) for order in orders)

    def inputs(self, system: System | None = None) -> Iterator[Event | InvalidInput]:
        """Yields the inputs, except orders that have a final status in these files or in earlier ones."""
        for batch in self._batches:
            for item in batch:
                if not (isinstance(item, Event) and isinstance(order := item.data, Order)):
                    yield item
                elif not (ended := self._ended(order.order_id, system)):
                    if order.order_id in self.left_out and not self._is_held_after(batch, order.order_id):
                        del self.left_out[order.order_id]
                    yield item
                elif not is_another_order(order.placed_at, ended.placed_at):
                    self.left_out[order.order_id] = ended
                elif system and _has(system, order.order_id):
                    yield item
                else:
                    yield _under_a_taken_id(item, order)

    def consequences(self, system: System) -> Iterator[Event | InvalidInput]:
        """Yields the cancellations and invalid inputs that follow from the orders that were left out."""
        for order in self._left_out_as(CANCELLED):
            if _has(system, order.order_id) and not _has_another(system, order):
                del self.left_out[order.order_id]
                yield _cancellation(order.order_id)
        for order in self._left_out_as(PARTLY_SHIPPED):
            if _statuses(system).of(order.order_id) == PARTLY_SHIPPED and not _has(system, order.order_id):
                del self.left_out[order.order_id]
                yield _part_shipment(order)

    def stop_doubtful(self, system: System) -> dict[str, str]:
        """Opens an entry for each order whose status disagrees with the ledger, and returns their ids."""
        # Many orders begin on hold, so a file that is sent again says nothing of those that came in since.
        unseen = {
            batch: key
            for batch in set(self._last_file_on_hold.values())
            if not system.control.hint(key := f"holds|{batch.fingerprint}", Mark)
        }
        on_hold = (
            order
            for order in self._left_out_as(ON_HOLD)
            if self._last_file_on_hold[order.order_id] in unseen and not _statuses(system).of(order.order_id)
        )
        unfinished = {work.order_id for work in system.ledger.unfinished()} if self.left_out else set()
        shipped = (order for order in self._left_out_as(SHIPPED) if order.order_id in unfinished)
        entries = {}
        cancelled = (order for order in self._left_out_as(CANCELLED) if _has(system, order.order_id))
        for order in (*cancelled, *self._left_out_as(REFUNDED), *on_hold, *shipped):
            with system.ledger.isolating(order.order_id):
                ask = partial(ask_whether_to_cancel, status=order.reason)
                if entry_id := system.ledger.change(order.order_id, ask).result:
                    entries[order.order_id] = entry_id
                    del self.left_out[order.order_id]
        for key in unseen.values():
            system.control.put(key, Mark(at=system.clock.now()))
        return entries

    def _ended(self, order_id: str, system: System | None) -> LeftOut | None:
        """Returns the order with this id that has a final status, in these files or in earlier ones."""
        if (here := self.left_out.get(order_id)) and here.reason in FINAL:
            return here
        if system and (status := _statuses(system).of(order_id)) and not _has(system, order_id):
            placed_at = _statuses(system).placed_at(order_id, status)
            return LeftOut(order_id, f"{status} in a file sent before", "", placed_at)
        return None

    def _left_out_as(self, status: str) -> list[LeftOut]:
        return [order for order in self.left_out.values() if order.reason == status]

    def _is_held_after(self, batch: Batch, order_id: str) -> bool:
        """A hold can be ended, so only the order of the files tells which status is the newer."""
        held_in = self._last_file_on_hold.get(order_id)
        return held_in is not None and self._batches.index(held_in) > self._batches.index(batch)


def _statuses(system: System) -> FileStatuses:
    return FileStatuses(system.control.table, system.clock)


def _has(system: System, order_id: str) -> bool:
    """An order that cannot be read counts, since intake keeps what comes for it."""
    return all(order.is_accepted for order in system.ledger.read_each([order_id]))


def _has_another(system: System, left_out: LeftOut) -> bool:
    details = (order.details_if_readable for order in system.ledger.read_each([left_out.order_id]))
    return any(is_another_order(order.placed_at, left_out.placed_at) for order in details if order)


def _under_a_taken_id(event: Event, order: Order) -> InvalidInput:
    message = Phrase(
        "belongs to an order of another day, which a file has shown as over. "
        "If this is another shop's order, give it an id of its own"
    )
    problems, payload = (Problem("order_id", message),), event.as_cloud_event()
    return InvalidInput(problems, payload, order.content_hash, event.envelope, order.order_id, order.version)


def _cancellation(order_id: str) -> Event:
    event_id = digest("cancelled in an export", order_id, length=20)
    envelope = Envelope(id=event_id, type=ORDER_CANCELLED, source="daicho", correlation_id=order_id)
    return Event(envelope, Cancellation(order_id=order_id))


def _part_shipment(order: LeftOut) -> InvalidInput:
    message = Phrase("part of the order has left already. Send what remains as an order of its own")
    return rejected(
        (Problem("status", message, order.place),), {"order_id": order.order_id, "status": order.reason}
    )


def lacks_an_address(order: Order) -> bool:
    return bool(order.goods) and not (order.ship_to and order.ship_to.address)


def show_left_out(screen: Screen, left_out: Iterable[LeftOut]) -> None:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for order in left_out:
        by_reason[order.reason].append(order.order_id)
    for reason, ids in sorted(by_reason.items()):
        screen.fact("Left out", f"{count(len(ids), 'order')}, {reason}: {some(ids)}", "yellow")


def show_unaddressed(screen: Screen, ids: Sequence[str]) -> None:
    if ids:
        screen.fact("No address", f"{count(len(ids), 'order')} with goods: {some(ids)}", "yellow")

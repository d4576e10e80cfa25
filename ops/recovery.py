"""Operator actions in bulk, and what came of them for the business. The console uses this too."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from app.settings import BROKERS, PROVIDERS
from app.wiring import System
from ops.worker import Worker, last_progress
from shared.domain.outcomes import Action, Kind
from shared.domain.states import State
from shared.domain.text import Series
from shared.engine import register
from shared.engine.actions import Operator
from shared.engine.actor import Actor, NotFound, Refused
from shared.engine.register import Filter
from shared.engine.remedies import remedies
from shared.engine.store.rows import Entry, Status
from shared.engine.store.stored_order import StoredOrder

PATIENCE = timedelta(seconds=20)


class Result(StrEnum):
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    FAILED_AGAIN = "failed_again"
    NEEDS_A_PERSON = "needs_a_person"
    """It got further, and is now held up by something else."""
    STILL_RUNNING = "still_running"
    CLOSED = "closed"
    """There is no order behind the entry."""


Results = dict[Result, list[Entry]]


@dataclass(slots=True)
class Selection:
    chosen: list[Entry] = field(default_factory=list)
    """The oldest first, so that those who have waited longest get the stock."""
    left_alone: list[Entry] = field(default_factory=list)
    """The action does not apply to these."""
    under_way: list[Entry] = field(default_factory=list)
    """An earlier replay has sent these already."""
    beyond_limit: int = 0


@dataclass(slots=True)
class Acted:
    done: list[Entry] = field(default_factory=list)
    refused: list[tuple[Entry, str]] = field(default_factory=list)


def select(
    system: System, action: Action, which: Sequence[str] | Filter, limit: int | None = None
) -> Selection:
    """`which` is a filter, or ids of entries or orders. A decision is chosen only if it is asked for."""
    if isinstance(which, Filter):
        found = register.entries(system.ledger, which)
        # An order that cannot be read gets an entry of its own, and must not stop the action on the others.
        entries: Iterable[Entry] = (it for it in found if any(system.ledger.read_each([it.owner])))
        decisions_too = which.kind is Kind.DECISION or which.order_id is not None
    else:
        entries = {it.id: it for any_id in which for it in named(system, any_id)}.values()
        decisions_too = True
    selection = Selection()
    for entry in sorted(entries, key=register.oldest_first):
        if entry.replaying and action is Action.REPLAY:
            selection.under_way.append(entry)
        elif action in remedies(entry) and (decisions_too or entry.kind is not Kind.DECISION):
            selection.chosen.append(entry)
        else:
            selection.left_alone.append(entry)
    if limit:
        selection.beyond_limit = len(selection.chosen[limit:])
        del selection.chosen[limit:]
    return selection


def named(system: System, any_id: str) -> list[Entry]:
    """The entry with this id, or the open entries of the order with this id."""
    if entry := register.find(system.ledger, any_id):
        return [entry]
    if entries := list(register.entries(system.ledger, Filter(order_id=any_id))):
        return entries
    raise NotFound("{id} is neither an entry nor an order with an open entry.", id=any_id)


def one_named(system: System, any_id: str, action: Action | None = None) -> Entry:
    entries = named(system, any_id)
    entries = [entry for entry in entries if action in remedies(entry)] or entries
    if len(entries) > 1:
        raise Refused(
            "Order {order_id} has several open entries. Name one: {entry_ids}",
            order_id=any_id,
            entry_ids=Series(it.id for it in entries),
        )
    return entries[0]


def operator(system: System, by: Actor) -> Operator:
    """With embedded queues this process goes on to do the work, so it needs the providers too."""
    system.require(*BROKERS, *(() if system.settings.service_bus else PROVIDERS))
    return system.operator(by)


def act(entries: Iterable[Entry], action: Callable[[Entry], object]) -> Acted:
    """Each entry is its own transaction, so an interrupted run loses nothing and can be run again."""
    acted = Acted()
    for entry in entries:
        try:
            action(entry)
            acted.done.append(entry)
        except Refused as refusal:
            acted.refused.append((entry, refusal.phrase))
    return acted


def see_through(system: System, owner_ids: Iterable[str], patience: timedelta = PATIENCE) -> None:
    """Do the work, with embedded queues, or else wait for it. Ends when nothing has moved for `patience`."""
    if not system.settings.service_bus:
        Worker(system).drain(patience=patience)
        return
    running, since = set(owner_ids), system.clock.now()
    while running and system.clock.now() - since < patience:
        system.clock.sleep(1)
        unfinished = system.ledger.unfinished()
        still = [it for it in unfinished if it.order_id in running and it.status is Status.PENDING]
        running = {it.order_id for it in still}
        since = last_progress(still, since)


def results(system: System, entries: Iterable[Entry]) -> Results:
    found: Results = {}
    for entry in entries:
        found.setdefault(result_of(system.ledger.read(entry.owner), entry), []).append(entry)
    return found


def result_of(stored: StoredOrder, acted_on: Entry | None = None) -> Result:
    entry = stored.entries[acted_on.id] if acted_on else None
    statuses = {operation.status for operation in stored.open_operations}
    if entry and not entry.closed and not entry.replaying:
        return Result.FAILED_AGAIN
    if stored.awaits_approval or Status.DEAD in statuses:
        return Result.NEEDS_A_PERSON
    if statuses:
        return Result.STILL_RUNNING
    if not stored.row.order:
        return Result.CLOSED
    return Result.COMPLETED if stored.order.state is State.COMPLETED else Result.CANCELLED

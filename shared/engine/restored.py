"""An order that may have moved on since the export that it came from. No task runs until a person says so."""

from datetime import datetime

from shared.domain.outcomes import Action, Kind
from shared.domain.text import Cause, Phrase
from shared.engine import cancellation
from shared.engine.store import keys
from shared.engine.store.formats import dump
from shared.engine.store.rows import INTAKE, Operation, Restored, Started, Status
from shared.engine.store.stored_order import StoredOrder
from shared.engine.view import OrderView
from shared.ports import Write

MOVED_ON = Cause("moved on since the export")
LOST = Cause("lost in a restore")
"""Each is an entry's subject and its cause."""

UNHEARD_EVENTS = 100
"""The audit trail may lack an order's last events, and subscribers would drop new ones with their ids."""

_FOUND = Phrase("found done by a restore")


def hold_untraced(stored: StoredOrder, *, erased: bool) -> None:
    """For an unknown order that comes after a restore, and that the lost ledger may have had."""
    reason = Phrase("it may date from before the restore, and have been shipped or cancelled without a trace")
    stored.row.restored = Restored(at=stored.now, held_because=reason, erased=erased)
    stored.row.sequence += UNHEARD_EVENTS


def doubt_until(stored: StoredOrder, published_at: datetime | None) -> None:
    """For an event that may have come before, although the shop has given it a new time."""
    if published_at and (restored := stored.row.restored) and restored.in_doubt_until:
        restored.in_doubt_until = max(restored.in_doubt_until, published_at)


def ask_if_held(stored: StoredOrder) -> None:
    if not (reason := stored.row.restored and stored.row.restored.held_because):
        return
    if stored.is_accepted and not ((entry := stored.entry_for(MOVED_ON)) and not entry.closed):
        actions = (Action.REPLAY, Action.DISCARD, Action.RESOLVE)
        stored.open_entry(MOVED_ON, INTAKE, Kind.DECISION, MOVED_ON, reason, actions, stored.order.origin)
    elif not stored.is_accepted and not stored.entry_for(LOST):
        # With a version, the entry closes when the order arrives.
        stored.open_entry(LOST, INTAKE, Kind.DECISION, LOST, reason, (Action.DISCARD,), None).version = 1


def release(stored: StoredOrder, *, by_hand: bool = False) -> None:
    """Record what the restore found as done, and let the rest run, unless that was done `by_hand`."""
    restored = stored.row.restored
    assert restored is not None
    restored.held_because = None
    restored.in_doubt_until = max(restored.in_doubt_until or stored.now, stored.now)
    key = keys.under(keys.RESTORED, stored.id)
    stored.extra[key] = Write(key, dump(Started(order_id=stored.id)))
    if by_hand:
        rest = [it for it in stored.flow.tasks if stored.flow.moves_forward(it) and it not in restored.passed]
        restored.done, restored.passed = restored.done | dict.fromkeys(rest, False), (*restored.passed, *rest)
    for task, step in stored.flow.step_of.items():
        if task in restored.passed:
            for instance in step.each(stored) if step.each else [""]:
                _record(stored, restored, task, instance)
    if restored.cancelled:
        cancellation.begin(stored, restored.cancelled)
    for operation in stored.open_operations:
        if operation.status is Status.PARKED:
            stored.restart_clocks(operation, stored.now)
            stored.unpark(operation, stored.now)


def may_have_run(order: OrderView, operation: Operation) -> bool:
    """Whether the ledger that was lost may have made an attempt that this one does not know."""
    until = order.row.restored and order.row.restored.in_doubt_until
    published_at = operation.origin.published_at
    return bool(until and (published_at is None or published_at <= until))


def _record(stored: StoredOrder, restored: Restored, task: str, instance: str) -> None:
    """Nothing is announced, because subscribers heard of it when it happened."""
    found = Operation(
        task=task,
        instance=instance,
        version=stored.version,
        origin=stored.order.origin,
        status=Status.WITHDRAWN,
        published_at=stored.now,
        due_at=stored.now,
    )
    operation = stored.operations.setdefault(found.name, found)
    operation.started_at = operation.started_at or stored.now
    if operation.status is not Status.DONE and (task in restored.done or not stored.details):
        operation.status, operation.completed_at, operation.result = Status.DONE, stored.now, _FOUND
        operation.took_effect = restored.done.get(task, False)
        operation.parked_at = operation.waiting_for = None
        stored.close_entry(operation.name, "succeeded")
    elif operation.status is Status.DEAD:
        stored.close_entry(operation.name, "succeeded")
        stored.park(operation, stored.now)

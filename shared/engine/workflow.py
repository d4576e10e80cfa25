"""Carries out on a stored order what the state machine decides: starts, settles and withdraws operations."""

from datetime import datetime

from shared.domain import machine
from shared.domain.catalogue import CATALOGUE, UNDOES
from shared.domain.machine import Progress, State
from shared.domain.messages import CANCELLATION_STARTED, operation_name
from shared.domain.outcomes import NEEDS_APPROVAL, Declined, Done, Kind, Outcome
from shared.engine.store.rows import CANCEL, CancelRequest, Operation, Received, Status
from shared.engine.store.stored_order import StoredOrder
from shared.telemetry import Signal

# Subjects of the entries that are about an input, where others are about an operation.
INVALID_ORDER = "invalid order"
INVALID_CANCELLATION = "invalid cancellation"
INVALID_COUNT = "invalid count"
INVALID_EVENT = "invalid event"
CONFLICT = "conflict"
LATE = "late amendment"
EXPIRED_ORDER = "expired order"
APPROVAL = "approval"
UNMATCHED = "unmatched cancellation"

_FINISHED = (State.COMPLETED, State.CANCELLED)


def move(stored: StoredOrder, progress: Progress) -> None:
    """Make `progress` the order's, withdrawing the outstanding operation if it names another."""
    order, previous = stored.order, stored.outstanding
    if order.progress.state in _FINISHED:
        stored.tally[order.progress.state] -= 1
    if progress.state in _FINISHED:
        stored.tally[progress.state] += 1
    if progress.reason and not order.progress.reason:  # the undo gets a clock of its own
        order.overdue_at = stored.now + stored.policy.overdue
    order.progress = progress
    order.finished_at = None if progress.task else stored.now
    if previous and progress.task and previous.name == operation_name(progress.task, progress.task_version):
        return
    if previous and previous.status is not Status.DONE:
        previous.status, previous.lease, previous.parked_at = Status.WITHDRAWN, None, None
        stored.close_entry(previous.name, "cancelled" if progress.reason else "amended")
    if progress.task:
        start(stored)


def start(stored: StoredOrder) -> None:
    """Open and dispatch the operation that the order's progress names."""
    progress, request = stored.order.progress, stored.row.cancellation
    assert progress.task is not None
    operation = Operation(
        task=progress.task,
        version=progress.task_version,
        origin=request.origin if request and progress.reason else stored.order.origin,
        status=Status.PENDING,
        published_at=stored.now,
        due_at=stored.now,
    )
    # An amendment or a restore may have withdrawn this one, and its messages may still be about.
    if withdrawn := stored.operations.get(operation.name):
        operation.dispatch, operation.duplicates = withdrawn.dispatch, withdrawn.duplicates
        operation.unsure = withdrawn.unsure
    stored.operations[operation.name] = operation
    stored.dispatch(operation)


def settle(stored: StoredOrder, operation: Operation, outcome: Outcome) -> None:
    """The outstanding operation has ended, so the order moves on."""
    operation.status, operation.lease, operation.completed_at = Status.DONE, None, stored.now
    operation.result, operation.took_effect = outcome.result, isinstance(outcome, Done)
    stored.close_entry(operation.name, "succeeded")
    was_cancelling = stored.order.progress.reason is not None
    progress = machine.advance(stored.order.progress, outcome)
    if request := _cancellation_due(stored):
        progress = machine.cancel(progress, request.reason)
    move(stored, progress)
    if isinstance(outcome, Declined):
        operation.result = f"{outcome.reason}: {outcome.result}".removesuffix(": ")
    else:
        event_id = stored.announce(CATALOGUE[operation.task].event, skipped=not operation.took_effect)
        undone = UNDOES.get(operation.task)
        if undone and (original := stored.operations.get(operation_name(undone, operation.version))):
            original.compensation_event_id = event_id
    if progress.reason and not was_cancelling:
        stored.announce(CANCELLATION_STARTED)
    stored.signal(
        Signal.STEP,
        operation.origin,
        task=operation.task,
        attempt=operation.attempts,
        outcome=type(outcome).__name__.lower(),
        state=progress.state,
        undo=operation.task in UNDOES,
        replayed=operation.replayed_at is not None,
    )


def request_cancellation(stored: StoredOrder, request: CancelRequest) -> None:
    """Remember the request, and act on it as soon as that is safe."""
    stored.row.cancellation = request
    stored.receive(Received(at=stored.now, origin=request.origin, requester=request.requester))
    stored.close_entry(INVALID_CANCELLATION, "corrected")
    order = stored.row.order
    if order and not order.progress.reason and order.progress.cancelling_needs_approval:
        request.waits = True
        reason = (
            f"{request.requester} asked to cancel after the documents were attempted: goods may have left"
        )
        stored.open_entry(APPROVAL, CANCEL, Kind.DECISION, NEEDS_APPROVAL, reason, request.origin)
    start_undo(stored)


def start_undo(stored: StoredOrder) -> bool:
    """Cancel the order if that was asked and nothing stands in the way. Says whether it did."""
    request, operation = _cancellation_due(stored), stored.outstanding
    if request:
        stored.close_entry(LATE, "cancelled")
    if not request or not stored.row.order or stored.order.progress.reason:
        return False
    if operation and operation.lease and operation.lease.until > stored.now:
        return False
    move(stored, machine.cancel(stored.order.progress, request.reason))
    stored.announce(CANCELLATION_STARTED)
    return True


def _cancellation_due(stored: StoredOrder) -> CancelRequest | None:
    request = stored.row.cancellation
    return request if request and not request.waits else None


def park(operation: Operation, since: datetime) -> None:
    operation.status, operation.lease, operation.parked_at = Status.PARKED, None, since
    operation.probe = False


def unpark(stored: StoredOrder, operation: Operation, due_at: datetime) -> None:
    """Send a parked operation again. Its retry window has stood still."""
    if operation.window_from and operation.parked_at:
        operation.window_from += due_at - operation.parked_at
    stored.dispatch(operation, due_at)

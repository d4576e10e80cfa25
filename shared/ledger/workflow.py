"""Carries out on a folio what the state machine decides: starts, settles and withdraws operations."""

from datetime import datetime

from shared.domain import machine
from shared.domain.catalogue import CATALOGUE, UNDOES
from shared.domain.machine import Progress, State
from shared.domain.messages import CANCELLATION_STARTED, operation_name
from shared.domain.outcomes import NEEDS_APPROVAL, Declined, Done, Kind, Outcome
from shared.ledger.folio import Folio
from shared.ledger.rows import CANCEL, CancelRequest, Operation, Received, Status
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


def move(folio: Folio, progress: Progress) -> None:
    """Make `progress` the order's, withdrawing the outstanding operation if it names another."""
    order, previous = folio.order, folio.outstanding
    if order.progress.state in _FINISHED:
        folio.tally[order.progress.state] -= 1
    if progress.state in _FINISHED:
        folio.tally[progress.state] += 1
    if progress.reason and not order.progress.reason:  # the undo gets a clock of its own
        order.overdue_at = folio.now + folio.policy.overdue
    order.progress = progress
    order.finished_at = None if progress.task else folio.now
    if previous and progress.task and previous.name == operation_name(progress.task, progress.task_version):
        return
    if previous and previous.status is not Status.DONE:
        previous.status, previous.lease, previous.parked_at = Status.WITHDRAWN, None, None
        folio.close_entry(previous.name, "cancelled" if progress.reason else "amended")
    if progress.task:
        start(folio)


def start(folio: Folio) -> None:
    """Open and dispatch the operation that the order's progress names."""
    progress, request = folio.order.progress, folio.head.cancellation
    assert progress.task is not None
    operation = Operation(
        task=progress.task,
        version=progress.task_version,
        origin=request.origin if request and progress.reason else folio.order.origin,
        status=Status.PENDING,
        published_at=folio.now,
        due_at=folio.now,
    )
    # An amendment or a restore may have withdrawn this one, and its messages may still be about.
    if withdrawn := folio.operations.get(operation.name):
        operation.dispatch, operation.duplicates = withdrawn.dispatch, withdrawn.duplicates
        operation.unsure = withdrawn.unsure
    folio.operations[operation.name] = operation
    folio.dispatch(operation)


def settle(folio: Folio, operation: Operation, outcome: Outcome) -> None:
    """The outstanding operation has ended, so the order moves on."""
    operation.status, operation.lease, operation.completed_at = Status.DONE, None, folio.now
    operation.result, operation.took_effect = outcome.result, isinstance(outcome, Done)
    folio.close_entry(operation.name, "succeeded")
    was_cancelling = folio.order.progress.reason is not None
    progress = machine.advance(folio.order.progress, outcome)
    if request := _cancellation_due(folio):
        progress = machine.cancel(progress, request.reason)
    move(folio, progress)
    if isinstance(outcome, Declined):
        operation.result = f"{outcome.reason}: {outcome.result}".removesuffix(": ")
    else:
        event_id = folio.announce(CATALOGUE[operation.task].event, skipped=not operation.took_effect)
        undone = UNDOES.get(operation.task)
        if undone and (original := folio.operations.get(operation_name(undone, operation.version))):
            original.compensation_event_id = event_id
    if progress.reason and not was_cancelling:
        folio.announce(CANCELLATION_STARTED)
    folio.signal(
        Signal.STEP,
        operation.origin,
        task=operation.task,
        attempt=operation.attempts,
        outcome=type(outcome).__name__.lower(),
        state=progress.state,
        undo=operation.task in UNDOES,
        replayed=operation.replayed_at is not None,
    )


def request_cancellation(folio: Folio, request: CancelRequest) -> None:
    """Remember the request, and act on it as soon as that is safe."""
    folio.head.cancellation = request
    folio.receive(Received(at=folio.now, origin=request.origin, requester=request.requester))
    folio.close_entry(INVALID_CANCELLATION, "corrected")
    order = folio.head.order
    if order and not order.progress.reason and order.progress.cancelling_needs_approval:
        request.waits = True
        reason = (
            f"{request.requester} asked to cancel after the documents were attempted: goods may have left"
        )
        folio.open_entry(APPROVAL, CANCEL, Kind.DECISION, NEEDS_APPROVAL, reason, request.origin)
    start_undo(folio)


def start_undo(folio: Folio) -> bool:
    """Cancel the order if that was asked and nothing stands in the way. Says whether it did."""
    request, operation = _cancellation_due(folio), folio.outstanding
    if request:
        folio.close_entry(LATE, "cancelled")
    if not request or not folio.head.order or folio.order.progress.reason:
        return False
    if operation and operation.lease and operation.lease.until > folio.now:
        return False
    move(folio, machine.cancel(folio.order.progress, request.reason))
    folio.announce(CANCELLATION_STARTED)
    return True


def _cancellation_due(folio: Folio) -> CancelRequest | None:
    request = folio.head.cancellation
    return request if request and not request.waits else None


def park(operation: Operation, since: datetime) -> None:
    operation.status, operation.lease, operation.parked_at = Status.PARKED, None, since
    operation.probe = False


def unpark(folio: Folio, operation: Operation, due_at: datetime) -> None:
    """Send a parked operation again. Its retry window has stood still."""
    if operation.window_from and operation.parked_at:
        operation.window_from += due_at - operation.parked_at
    folio.dispatch(operation, due_at)

"""What becomes of an operation whose attempt failed, whose worker vanished, or whose message was lost."""

import random

from shared.domain.outcomes import Action, Failure, InDoubt, Permanent, Transient
from shared.domain.text import Cause, Phrase
from shared.engine import cancellation
from shared.engine.store.rows import FAILED, Note, Operation, Status
from shared.engine.store.stored_order import StoredOrder
from shared.telemetry import Signal

WORKER_LOST = Cause("worker lost")
TASK_IS_GONE = Cause("task is gone")


def fail(stored: StoredOrder, operation: Operation, failure: Failure) -> None:
    """Retry, park or dead-letter."""
    operation.lease = None
    operation.unsure |= isinstance(failure, InDoubt)
    delay = None
    if isinstance(failure, Transient):
        elapsed = stored.now - (operation.window_from or stored.now)
        policy = stored.policy.retry[operation.task]
        delay = policy.delay(operation.spent, elapsed, random.random(), failure.retry_after)
    probing = operation.probe and isinstance(failure, Transient)
    operation.probe = False
    _record(stored, operation, failure, will_retry=probing or delay is not None)
    if probing or _is_about_to_be_withdrawn(stored, operation):
        stored.park(operation, stored.now)
    elif delay is not None:
        stored.dispatch(operation, stored.now + delay)
    else:
        dead_letter(stored, operation, failure)


def lapse(stored: StoredOrder, operation: Operation) -> None:
    """End a lease whose worker died or stalled. The operation is left pending, if it has attempts left."""
    operation.status, operation.lease, operation.unsure = Status.PENDING, None, True
    failure = Transient(WORKER_LOST, Phrase("the attempt did not report back within its lease"))
    will_retry = operation.spent < stored.policy.retry[operation.task].attempts
    _record(stored, operation, failure, will_retry=will_retry)
    if _is_about_to_be_withdrawn(stored, operation):
        stored.park(operation, stored.now)
    elif not will_retry:
        repeatable = stored.flow.tasks[operation.task].repeat_is_safe
        dead_letter(stored, operation, failure if repeatable else InDoubt(WORKER_LOST))


def resend(stored: StoredOrder, operation: Operation) -> None:
    """The operation's message is gone, and no worker is at it, so send another."""
    if operation.lease:
        lapse(stored, operation)
    if operation.status is Status.PENDING:
        stored.dispatch(operation, max(operation.due_at, stored.now))


def report_gone(stored: StoredOrder, operation: Operation) -> None:
    operation.unsure |= operation.lease is not None
    operation.lease = operation.parked_at = None
    failure = Permanent(TASK_IS_GONE, Phrase("the flow no longer has {task}", task=operation.task))
    dead_letter(stored, operation, failure.settled_by(Action.REPLAY, Action.RESOLVE, Action.DISCARD))


def dead_letter(stored: StoredOrder, operation: Operation, failure: Failure) -> None:
    operation.status, operation.failure, operation.dead_lettered_at = Status.DEAD, failure.phrase, stored.now
    actions = failure.actions or _ways_out(stored, operation)
    entry = stored.open_entry(
        operation.name,
        operation.task,
        failure.kind,
        failure.cause,
        failure.phrase,
        actions,
        operation.origin,
        operation.attempts,
    )
    entry.first_failed_at = operation.first_failed_at or entry.first_failed_at


def _ways_out(stored: StoredOrder, operation: Operation) -> tuple[Action, ...]:
    """What can be neither skipped nor ended by cancelling the order is done by hand, once it has begun."""
    task = stored.flow.tasks[operation.task]
    if task.skippable or stored.flow.moves_forward(task.name):
        return Action.REPLAY, Action.DISCARD
    return (Action.REPLAY, Action.RESOLVE) if task.may_have_happened(operation) else (Action.REPLAY,)


def _is_about_to_be_withdrawn(stored: StoredOrder, operation: Operation) -> bool:
    return operation.unwanted or (cancellation.is_due(stored) and stored.flow.moves_forward(operation.task))


def _record(stored: StoredOrder, operation: Operation, failure: Failure, *, will_retry: bool) -> None:
    operation.failure = failure.phrase
    operation.first_failed_at = operation.first_failed_at or stored.now
    task, attempt, kind, cause = operation.task, operation.attempts, failure.kind, failure.cause
    note = Note(at=stored.now, what=FAILED, reason=failure.phrase, task=task, kind=kind, cause=cause)
    note.attempt, note.operation = attempt, operation.name
    stored.note(note)
    stored.signal(
        Signal.FAILURE,
        operation.origin,
        task=task,
        attempt=attempt,
        kind=kind,
        cause=cause,
        will_retry=will_retry,
    )

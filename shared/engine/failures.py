"""What becomes of an operation whose attempt failed, whose worker vanished, or whose message was lost."""

import random

from shared.domain.catalogue import CATALOGUE
from shared.domain.outcomes import Failure, InDoubt, Transient
from shared.engine import workflow
from shared.engine.store.rows import FAILED, Note, Operation, Status
from shared.engine.store.stored_order import StoredOrder
from shared.telemetry import Signal

WORKER_LOST = "worker lost"


def fail(stored: StoredOrder, operation: Operation, failure: Failure) -> None:
    """Retry, park or dead-letter. A cancellation that waited for this attempt goes ahead instead."""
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
    if workflow.start_undo(stored) and operation.status is Status.WITHDRAWN:
        return
    if probing:
        workflow.park(operation, stored.now)
    elif delay is not None:
        stored.dispatch(operation, stored.now + delay)
    else:
        dead_letter(stored, operation, failure)


def lapse(stored: StoredOrder, operation: Operation) -> None:
    """End a lease whose worker died or stalled. The operation is left pending, if it has attempts left."""
    operation.status, operation.lease, operation.unsure = Status.PENDING, None, True
    failure = Transient(WORKER_LOST, "the attempt did not report back within its lease")
    will_retry = operation.spent < stored.policy.retry[operation.task].attempts
    _record(stored, operation, failure, will_retry=will_retry)
    workflow.start_undo(stored)
    if operation.status is Status.PENDING and not will_retry:
        repeatable = CATALOGUE[operation.task].repeat_is_safe
        dead_letter(stored, operation, failure if repeatable else InDoubt(WORKER_LOST))


def resend(stored: StoredOrder, operation: Operation) -> None:
    """The operation's message is gone. Unless a worker is at it, send another."""
    if operation.lease:
        if operation.lease.until > stored.now:
            return
        lapse(stored, operation)
    if operation.status is Status.PENDING:
        stored.dispatch(operation, max(operation.due_at, stored.now))


def dead_letter(stored: StoredOrder, operation: Operation, failure: Failure) -> None:
    operation.status, operation.failure, operation.dead_lettered_at = Status.DEAD, str(failure), stored.now
    entry = stored.open_entry(
        operation.name,
        operation.task,
        failure.kind,
        failure.cause,
        str(failure),
        operation.origin,
        operation.attempts,
    )
    entry.first_failed_at = operation.first_failed_at or entry.first_failed_at


def _record(stored: StoredOrder, operation: Operation, failure: Failure, *, will_retry: bool) -> None:
    operation.failure = str(failure)
    operation.first_failed_at = operation.first_failed_at or stored.now
    task, attempt, kind, cause = operation.task, operation.attempts, failure.kind, failure.cause
    stored.note(
        Note(
            at=stored.now,
            what=FAILED,
            reason=str(failure),
            task=task,
            attempt=attempt,
            kind=kind,
            cause=cause,
        )
    )
    stored.signal(
        Signal.FAILURE,
        operation.origin,
        task=task,
        attempt=attempt,
        kind=kind,
        cause=cause,
        will_retry=will_retry,
    )

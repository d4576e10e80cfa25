"""What becomes of an operation whose attempt failed, whose worker vanished, or whose message was lost."""

import random

from shared.domain.catalogue import CATALOGUE
from shared.domain.outcomes import Failure, InDoubt, Transient
from shared.ledger import workflow
from shared.ledger.folio import Folio
from shared.ledger.rows import FAILED, Note, Operation, Status
from shared.telemetry import Signal

WORKER_LOST = "worker lost"


def fail(folio: Folio, operation: Operation, failure: Failure) -> None:
    """Retry, park or dead-letter. A cancellation that waited for this attempt goes ahead instead."""
    operation.lease = None
    operation.unsure |= isinstance(failure, InDoubt)
    delay = None
    if isinstance(failure, Transient):
        elapsed = folio.now - (operation.window_from or folio.now)
        policy = folio.policy.retry[operation.task]
        delay = policy.delay(operation.spent, elapsed, random.random(), failure.retry_after)
    probing = operation.probe and isinstance(failure, Transient)
    operation.probe = False
    _record(folio, operation, failure, will_retry=probing or delay is not None)
    if workflow.start_undo(folio) and operation.status is Status.WITHDRAWN:
        return
    if probing:
        workflow.park(operation, folio.now)
    elif delay is not None:
        folio.dispatch(operation, folio.now + delay)
    else:
        dead_letter(folio, operation, failure)


def lapse(folio: Folio, operation: Operation) -> None:
    """End a lease whose worker died or stalled. The operation is left pending, if it has attempts left."""
    operation.status, operation.lease, operation.unsure = Status.PENDING, None, True
    failure = Transient(WORKER_LOST, "the attempt did not report back within its lease")
    will_retry = operation.spent < folio.policy.retry[operation.task].attempts
    _record(folio, operation, failure, will_retry=will_retry)
    workflow.start_undo(folio)
    if operation.status is Status.PENDING and not will_retry:
        repeatable = CATALOGUE[operation.task].repeat_is_safe
        dead_letter(folio, operation, failure if repeatable else InDoubt(WORKER_LOST))


def resend(folio: Folio, operation: Operation) -> None:
    """The operation's message is gone. Unless a worker is at it, send another."""
    if operation.lease:
        if operation.lease.until > folio.now:
            return
        lapse(folio, operation)
    if operation.status is Status.PENDING:
        folio.dispatch(operation, max(operation.due_at, folio.now))


def dead_letter(folio: Folio, operation: Operation, failure: Failure) -> None:
    operation.status, operation.failure, operation.dead_lettered_at = Status.DEAD, str(failure), folio.now
    entry = folio.open_entry(
        operation.name,
        operation.task,
        failure.kind,
        failure.cause,
        str(failure),
        operation.origin,
        operation.attempts,
    )
    entry.first_failed_at = operation.first_failed_at or entry.first_failed_at


def _record(folio: Folio, operation: Operation, failure: Failure, *, will_retry: bool) -> None:
    operation.failure = str(failure)
    operation.first_failed_at = operation.first_failed_at or folio.now
    task, attempt, kind, cause = operation.task, operation.attempts, failure.kind, failure.cause
    folio.note(
        Note(
            at=folio.now, what=FAILED, reason=str(failure), task=task, attempt=attempt, kind=kind, cause=cause
        )
    )
    folio.signal(
        Signal.FAILURE,
        operation.origin,
        task=task,
        attempt=attempt,
        kind=kind,
        cause=cause,
        will_retry=will_retry,
    )

"""The step protocol: claim, run the effect, commit. The host settles the message as the verdict says."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from msgspec import DecodeError, json

from shared.domain import machine
from shared.domain.catalogue import CATALOGUE, UNDOES, Task
from shared.domain.ids import digest
from shared.domain.messages import TaskMessage
from shared.domain.outcomes import DRILL, EXPIRED, Decision, Failure, InDoubt, Kind, Outcome, Permanent
from shared.engine import failures, workflow
from shared.engine.breaker import Breaker
from shared.engine.job import Effect, Job
from shared.engine.pauses import Pause, Pauses
from shared.engine.quarantine import Quarantine, Quarantined
from shared.engine.store import keys
from shared.engine.store.ledger import Ledger
from shared.engine.store.rows import Lease, Operation, Status
from shared.engine.store.stored_order import StoredOrder
from shared.ports import Message, Presence
from shared.telemetry import place_of

_CLOCK_TOLERANCE = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Complete:
    pass


@dataclass(frozen=True, slots=True)
class DeadLetter:
    reason: str
    description: str


Verdict = Complete | DeadLetter


class Steps:
    """Any method raises if the ledger cannot be reached. The host then lets the broker deliver again."""

    def __init__(
        self,
        ledger: Ledger,
        pauses: Pauses,
        quarantine: Quarantine,
        effects: Mapping[Task, Effect],
        presence: Presence | None,
    ) -> None:
        self._ledger = ledger
        self._pauses = pauses
        self._breaker = Breaker(pauses, ledger.policy.breaker_threshold)
        self._quarantine = quarantine
        self._effects = effects
        self._presence = presence

    def handle(self, task: Task, message: Message) -> Verdict:
        job = self.begin(task, message)
        return self.finish(job, self.perform(job)) if isinstance(job, Job) else job

    def begin(self, task: Task, message: Message) -> Job | Verdict:
        request = self._read(task, message)
        if isinstance(request, DeadLetter):
            return request
        claim = partial(self._claim, request=request, pause=self._pauses.cached(task))
        result, stored = self._ledger.change(request.order_id, claim)
        if not isinstance(result, Lease):
            return self._answer(request, message, result)
        job = Job(self._ledger, stored, stored.operations[request.operation], result)
        # After a lost reply, the stored order may show that the lease has already been taken away.
        return job if job.operation_in(stored) else Complete()

    def perform(self, job: Job) -> Outcome | Failure:
        task = job.operation.task
        try:
            return self._effects[task](job)
        except Failure as failure:
            return failure
        except Exception as bug:
            if CATALOGUE[task].repeat_is_safe:
                return Permanent("unexpected error", place_of(bug))
            return InDoubt("unexpected error", place_of(bug))

    def finish(self, job: Job, ending: Outcome | Failure) -> Verdict:
        def commit(stored: StoredOrder) -> Verdict:
            operation = job.operation_in(stored)
            if operation is None:  # the lease was lost, and whoever has it now decides
                return Complete()
            if isinstance(ending, Failure):
                failures.fail(stored, operation, ending)
            else:
                workflow.settle(stored, operation, ending)
            return _verdict(stored, operation)

        task, probe = job.operation.task, job.operation.probe
        verdict = self._ledger.change(job.order_id, commit, job.stored).result
        self._breaker.observe(task, job.order_id, ending, probe=probe)
        return verdict

    def recover(self, task: Task, message: Message) -> None:
        """Account for a dead letter. If it was the broker that gave up on it, the work is sent again."""
        request = self._read(task, message)
        if isinstance(request, DeadLetter):
            return

        def resend(stored: StoredOrder) -> datetime | Complete | None:
            operation = stored.operations.get(request.operation)
            if operation and _is_current(operation, request):
                if busy_until := self._busy_until(stored, operation):
                    return busy_until
                failures.resend(stored, operation)
            return Complete() if operation else None

        self._answer(request, message, self._ledger.change(request.order_id, resend).result)

    def _answer(self, request: TaskMessage, message: Message, result: datetime | Verdict | None) -> Verdict:
        """Deal with a message that starts no attempt now."""
        if result is None:
            return self._reject(
                request.task, message, "unknown operation", "the ledger has no such operation"
            )
        if isinstance(result, datetime):
            copy = message._replace(id=f"{request.message_id}:{secrets.token_hex(4)}", due=result)
            self._ledger.outbox.brokers.queues.send(request.task, copy)
            return Complete()
        return result

    def _busy_until(self, stored: StoredOrder, operation: Operation) -> datetime | None:
        """When a live lease ends. One that has run out, or whose holder has died, is ended here."""
        if lease := operation.lease:
            if lease.until > stored.now and not (self._presence and self._presence.has_died(lease.holder)):
                return lease.until
            failures.lapse(stored, operation)
        return None

    def _claim(
        self, stored: StoredOrder, request: TaskMessage, pause: Pause | None
    ) -> Lease | datetime | Verdict | None:
        """Take the lease, or say when to come back, or why there is nothing to do."""
        operation = stored.operations.get(request.operation)
        if operation is None:
            return None
        if not _is_current(operation, request):
            stored.count_duplicate(operation, operation.origin, operation.task)
            return Complete()
        if not operation.lease and operation.due_at > stored.now + _CLOCK_TOLERANCE:
            return operation.due_at
        if busy_until := self._busy_until(stored, operation):
            return busy_until
        if operation.status is Status.PENDING:
            operation.received_at = operation.received_at or stored.now
            _hold_back(stored, operation, pause)
        if operation.status is not Status.PENDING:
            return _verdict(stored, operation)
        return self._lease(stored, operation)

    def _lease(self, stored: StoredOrder, operation: Operation) -> Lease:
        operation.status = Status.RUNNING
        holder = self._presence.name if self._presence else ""
        operation.lease = Lease(secrets.token_hex(8), holder, stored.now + stored.policy.lease)
        operation.attempts += 1
        operation.spent += not operation.probe
        operation.started_at = operation.started_at or stored.now
        operation.window_from = operation.window_from or stored.now
        operation.last_attempt_at = stored.now
        stored.order.progress = machine.attempt(stored.order.progress)
        return operation.lease

    def _read(self, task: Task, message: Message) -> TaskMessage | DeadLetter:
        try:
            request = json.decode(message.body, type=TaskMessage)
        except (DecodeError, UnicodeDecodeError, RecursionError):
            detail = "the body is not a task message in JSON" if message.body else "the body is empty"
            return self._reject(task, message, "unreadable message", detail)
        if request.drill:
            return self._reject(task, message, DRILL, "a rehearsal, which touches no order: discard it")
        if request.task is not task:
            return self._reject(task, message, "wrong queue", f"the message is for {request.task}")
        return request

    def _reject(self, task: Task, message: Message, cause: str, detail: str) -> DeadLetter:
        fingerprint = digest(message.body)
        reject = Quarantined(
            "message", task, Kind.INVALID, cause, f"{cause}: {detail}", fingerprint, message.body
        )
        self._ledger.change(owner_of_unusable(task, message), partial(self._quarantine.file, reject=reject))
        return DeadLetter(f"{Kind.INVALID}: {cause}", detail)


def owner_of_unusable(task: Task, message: Message) -> str:
    """Where the entry is, for a message that names no operation."""
    return keys.anonymous(digest(task, message.id, message.body))


def _is_current(operation: Operation, request: TaskMessage) -> bool:
    return operation.dispatch == request.dispatch and operation.status in (Status.PENDING, Status.RUNNING)


def _hold_back(stored: StoredOrder, operation: Operation, pause: Pause | None) -> None:
    """Park or dead-letter an operation that may not run now."""
    request = stored.row.cancellation
    if request and request.waits:
        workflow.park(operation, stored.now)
    elif operation.task not in UNDOES and stored.now >= stored.order.expires_at:
        failures.dead_letter(stored, operation, Decision(EXPIRED, "too late to run unless a person says so"))
    elif pause and not (operation.probe and pause.by_breaker):
        workflow.park(operation, max(pause.since, operation.last_attempt_at or pause.since))


def _verdict(stored: StoredOrder, operation: Operation) -> Verdict:
    entry = stored.entry_for(operation.name) if operation.status is Status.DEAD else None
    return DeadLetter(f"{entry.kind}: {entry.cause}", entry.reason) if entry else Complete()

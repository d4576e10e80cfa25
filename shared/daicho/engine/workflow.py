"""Carries out on a stored order what the plan says: starts, wakes, settles and withdraws operations."""

from collections.abc import Iterator
from datetime import datetime

from daicho.domain.outcomes import EXPIRED, Declined, Done, Kind, Skipped, Wait
from daicho.domain.states import FINISHED, State
from daicho.domain.text import Phrase
from daicho.engine import cancellation, failures, questions, restored
from daicho.engine.plan import Work, plan
from daicho.engine.store.rows import Entry, Operation, Status
from daicho.engine.store.stored_subject import StoredSubject
from daicho.telemetry import Signal


def apply_plan(stored: StoredSubject) -> None:
    restored.ask_if_held(stored)
    if not stored.is_accepted:
        return
    if stored.is_held and cancellation.is_due(stored):
        restored.assume_attempts(stored)
    cancellation.begin_if_due(stored)
    if stored.row.news:
        for conclude in stored.flow.conclusions:
            conclude(stored)
    planned = plan(stored.flow, stored)
    for operation in planned.withdraw:
        _withdraw(stored, operation)
    for work in planned.start:
        stored.dispatch(_open(stored, work))
    _enter(stored, planned.state)
    if planned.state == State.CANCELLED:  # a side step's undo may be owed long after
        _report_undos_that_are_gone(stored)
    order, is_finished = stored.record, planned.state in FINISHED
    order.later = tuple(work.name for work in planned.later) if is_finished else ()
    order.expected_by = stored.flow.expected_by(stored) if order.state == State.COMPLETED else None
    if stored.row.news:
        _act_on_news(stored)


def settle(stored: StoredSubject, operation: Operation, outcome: Done | Skipped | Declined) -> None:
    """Ends the operation with this outcome."""
    flow = stored.flow
    if isinstance(outcome, Declined) and stored.row.restored and operation.task in stored.row.restored.passed:
        outcome = Skipped(Phrase("it had succeeded before the restore"))
    operation.status, operation.lease, operation.completed_at = Status.DONE, None, stored.now
    operation.result, operation.took_effect = outcome.result, isinstance(outcome, Done)
    operation.waiting_for = None
    stored.close_entry(operation.name, "succeeded")
    if isinstance(outcome, Declined):
        operation.result = outcome.phrase
        if flow.moves_forward(operation.task) and not operation.unwanted:
            cancellation.begin(stored, outcome.reason)
    elif task := flow.tasks.get(operation.task):
        fact = stored.facts.get(operation.instance)
        event_id = stored.announce(
            task.event, skipped=not operation.took_effect, about=fact.id if fact else None
        )
        if undone := stored.operation(flow.undoes.get(task.name, ""), operation.instance):
            undone.compensation_event_id = event_id
    stored.signal(
        Signal.STEP,
        operation.origin,
        task=operation.task,
        attempt=operation.attempts,
        outcome=type(outcome).__name__.lower(),
        undo=operation.task in flow.undoes,
        replayed=operation.replayed_at is not None,
    )


def wait(stored: StoredSubject, operation: Operation, outcome: Wait) -> None:
    """No message is on its way meanwhile: news wakes the operation, or else the sweep does."""
    if operation.lease:
        operation.attempts, operation.waits = operation.attempts - 1, operation.waits + 1
    operation.status, operation.lease, operation.probe = Status.WAITING, None, False
    operation.waiting_for, operation.due_at = outcome.what, outcome.until or stored.now
    operation.spent, operation.resends, operation.window_from = 0, 0, None
    stored.close_entry(operation.name, "succeeded")


def wake(stored: StoredSubject, operation: Operation, due_at: datetime | None = None) -> None:
    """The time spent waiting counts towards neither `overdue` nor the expiry."""
    stored.restart_clocks(operation, due_at or stored.now)
    stored.dispatch(operation, due_at)


def foresee(stored: StoredSubject) -> Iterator[str]:
    """Yields the tasks that would run if all went well. It changes `stored`, so do not commit that."""
    apply_plan(stored)
    while operation := next(
        (operation for operation in stored.open_operations if operation.status is not Status.DEAD), None
    ):
        operation.started_at = operation.started_at or stored.now
        settle(stored, operation, Done())
        yield operation.task
        apply_plan(stored)


def _act_on_news(stored: StoredSubject) -> None:
    for operation in stored.open_operations:
        if operation.waiting_for and operation.news_seen != stored.row.news:
            entry = stored.entry_for(operation.name)
            if operation.status is Status.WAITING:
                wake(stored, operation)
            elif entry and operation.status is Status.DEAD and _is_a_question(entry):
                entry.replaying = True  # what it waited for may have come after all
                wake(stored, operation)
    if not stored.is_held:  # the events that the shop sends again may answer them
        questions.ask(stored)


def _is_a_question(entry: Entry) -> bool:
    """Expired work is a decision too, but one that only a person may make."""
    return entry.kind is Kind.DECISION and entry.cause != EXPIRED


def _open(stored: StoredSubject, work: Work) -> Operation:
    request, fact, flow = stored.row.cancellation, stored.facts.get(work.instance), stored.flow
    origin = fact.origin if fact else request.origin if request and stored.reason else stored.record.origin
    undo = flow.step_of[work.task.name].undo
    fresh = Operation(
        task=work.task.name,
        instance=work.instance,
        version=stored.version,
        origin=origin,
        status=Status.PENDING,
        published_at=stored.now,
        due_at=stored.now,
        undo=undo.name if undo and undo is not work.task else None,
    )
    # One that was withdrawn goes on from where it was: its messages may still be about.
    operation = stored.operations.setdefault(work.name, fresh)
    operation.version, operation.origin, operation.published_at = stored.version, origin, stored.now
    operation.unwanted, operation.result = False, None
    if not flow.is_main(operation.task):
        operation.side, operation.overdue_at = True, stored.now + stored.policy.overdue
    return operation


def _withdraw(stored: StoredSubject, operation: Operation) -> None:
    """An attempt that is under way is left to end first."""
    operation.unwanted = True
    if operation.lease:
        if operation.lease.until > stored.now:
            return
        operation.unsure = True
    operation.status, operation.lease, operation.parked_at = Status.WITHDRAWN, None, None
    stored.close_entry(operation.name, "cancelled" if stored.reason else "amended")


def _enter(stored: StoredSubject, state: str) -> None:
    order = stored.record
    if state == order.state:
        return
    if order.state in FINISHED:
        stored.tally[order.state] -= 1
    if state in FINISHED:
        stored.tally[state] += 1
    if any(step.waits_as == state for step in stored.flow.steps):
        stored.announce(stored.flow.waiting_event)
    order.state, order.finished_at = state, stored.now if state in FINISHED else None


def _report_undos_that_are_gone(stored: StoredSubject) -> None:
    for done in list(stored.operations.values()):
        undo = done.undo if done.started_at and done.undo not in stored.flow.tasks else None
        known = stored.operation(undo, done.instance) if undo else None
        # A worker that still had the task may have withdrawn it, to wait for its step.
        if undo and (not known or known.status is Status.WITHDRAWN):
            operation = known or Operation(
                task=undo,
                instance=done.instance,
                version=stored.version,
                origin=done.origin,
                status=Status.DEAD,
                published_at=stored.now,
                due_at=stored.now,
                side=True,
            )
            stored.operations[operation.name], operation.unwanted = operation, False
            failures.report_gone(stored, operation)

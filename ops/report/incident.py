"""Gathers what a report tells: the cases in its scope, what people did, and what `reconcile` finds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from app.settings import SettingError, Settings
from app.wiring import System
from consumers.flow import FLOW
from consumers.inventory import RESERVE
from ops.reconcile import Finding, Reconciliation, reconcile
from ops.report.cases import Case, cases_of
from ops.report.scope import EVERYTHING, Scope
from ops.report.stops import Stop, stops_in
from shared.domain.ids import key_part
from shared.domain.outcomes import Action, Failure
from shared.engine.store import keys
from shared.engine.store.rows import FAILED, Note, Operation
from shared.engine.store.stored_order import StoredOrder

MOST_LISTED = 20
"""With more cases than this, a report lists groups, and a CSV lists the cases."""

# Erasing and unmasking are left out: they mend nothing, and their reasons tend to name a customer.
_TOLD = {FAILED, "cancel", *Action}


@dataclass(frozen=True, slots=True)
class Undo:
    order_id: str
    operation: Operation
    event_id: str | None


@dataclass(frozen=True)
class Incident:
    scope: Scope
    settings: Settings
    at: datetime
    cases: list[Case]
    """The oldest first."""
    stops: list[Stop]
    actions: list[Note]
    reconciliation: Reconciliation | None
    why_unreconciled: str | None

    @property
    def is_large(self) -> bool:
        return len(self.cases) > MOST_LISTED

    @cached_property
    def stored_orders(self) -> list[StoredOrder]:
        """Of the affected orders, whether or not they were ever accepted."""
        return list({case.stored.id: case.stored for case in self.cases if case.order_id}.values())

    @cached_property
    def groups(self) -> list[list[Case]]:
        """Cases of the same task, route, kind and cause. The largest first."""
        groups = defaultdict(list)
        for case in self.cases:
            groups[case.task, case.route, case.kind, case.cause].append(case)
        return sorted(groups.values(), key=len, reverse=True)

    @cached_property
    def findings(self) -> list[Finding]:
        """Those that may be this incident's. One that names no order cannot be ruled out."""
        found = self.reconciliation.findings if self.reconciliation else []
        concerned = {None, self.scope.order_id, *(stored.id for stored in self.stored_orders)}
        return [it for it in found if self.scope == EVERYTHING or it.order_id in concerned]

    @cached_property
    def undos(self) -> list[Undo]:
        """Of cancelled orders only: the release of stock for an amendment compensates nothing."""
        return [
            Undo(stored.id, operation, _event_id(stored, operation))
            for stored in self.stored_orders
            if stored.row.order and stored.order.reason
            for operation in sorted(_known_operations(stored), key=_in_order)
            if operation.task in FLOW.undoes and operation.published_at >= _cancelled_at(stored)
        ]


def investigate(system: System, scope: Scope = EVERYTHING) -> Incident:
    system_journal = list(system.control.journal())
    stops = stops_in(system_journal)
    cases: list[Case] = []
    actions: list[Note] = []
    for stored, journal in _histories(system, scope):
        cancellations = [note for note in journal if note.what == "cancel"]
        own = [it for it in cases_of(stored, journal, stops) if _is_in(scope, it, cancellations, stops)]
        cases += own
        actions += (note for case in own for note in case.notes if note.what != FAILED)
        actions += cancellations if own else ()
    cases.sort(key=lambda case: (case.began, case.stored.id))
    stops = [stop for stop in stops if _concerns(scope, stop, cases)]
    actions += (note for stop in stops for note in stop.notes)
    actions += (note for note in system_journal if _may_have_mended(note, cases))
    actions.sort(key=lambda note: note.at)
    try:
        reconciliation, why_not = reconcile(system), None
    except (Failure, SettingError) as error:  # a report is most needed while a provider is down
        reconciliation, why_not = None, str(error)
    now = system.clock.now()
    return Incident(scope, system.settings, now, cases, stops, actions, reconciliation, why_not)


def _histories(system: System, scope: Scope) -> Iterator[tuple[StoredOrder, list[Note]]]:
    ledger = system.ledger
    if scope.order_id is not None:
        yield ledger.read(scope.order_id), [it for it in ledger.journal(scope.order_id) if it.what in _TOLD]
        return
    # One scan, where a query for each order would take minutes on Table Storage.
    journals: dict[str, list[Note]] = defaultdict(list)
    for row, note in ledger.readable(ledger.rows(keys.JOURNAL), Note):
        if note.what in _TOLD:
            journals[row.key.split("|")[1]].append(note)
    for stored in ledger.stored_orders():
        yield stored, journals.pop(key_part(stored.id), [])


def _is_in(scope: Scope, case: Case, cancellations: list[Note], stops: list[Stop]) -> bool:
    if scope.task not in (None, case.task) or not scope.overlaps(case.began, case.ended):
        return False
    if scope.ticket is None:
        return True
    pausing = (note for stop in stops if not case.entry and _held_up(stop, case) for note in stop.notes)
    return any(note.ticket == scope.ticket for note in (*case.notes, *cancellations, *pausing))


def _held_up(stop: Stop, case: Case) -> bool:
    return stop.task == case.task and stop.overlaps(case.began, case.ended)


def _concerns(scope: Scope, stop: Stop, cases: list[Case]) -> bool:
    if scope.task not in (None, stop.task) or not scope.overlaps(stop.began, stop.ended):
        return False
    named = scope.ticket is None or any(note.ticket == scope.ticket for note in stop.notes)
    return (named and scope.order_id is None) or any(_held_up(stop, case) for case in cases)


def _may_have_mended(note: Note, cases: list[Case]) -> bool:
    """A stock count, made while a reservation was held up."""
    return note.what == "count" and any(
        case.task == RESERVE.name and case.began <= note.at <= (case.ended or note.at) for case in cases
    )


def _known_operations(stored: StoredOrder) -> Iterator[Operation]:
    return (it for it in stored.operations.values() if it.task in FLOW.tasks)


def _in_order(operation: Operation) -> tuple[datetime, int]:
    return operation.published_at, list(FLOW.tasks).index(operation.task)


def _cancelled_at(stored: StoredOrder) -> datetime:
    """No earlier than this: once an order is cancelled, no forward task is queued."""
    forward = (it.published_at for it in stored.operations.values() if FLOW.moves_forward(it.task))
    return max(forward, default=stored.order.accepted_at)


def _event_id(stored: StoredOrder, undo: Operation) -> str | None:
    undone = stored.operation(FLOW.undoes[undo.task], undo.instance)
    return undone.compensation_event_id if undone else None

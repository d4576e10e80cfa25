"""A subject as tasks, plans and reports see it, with rows and keys out of sight."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any, Self, TypeVar

import msgspec
from pydantic import BaseModel, ValidationError

from daicho.bad_rows import UNREADABLE
from daicho.domain.messages import operation_name
from daicho.domain.outcomes import DOES_NOT_FIT, Permanent
from daicho.domain.policy import Policy
from daicho.domain.problems import problems_of, summary
from daicho.domain.text import Money
from daicho.engine.flow import Flow, Task
from daicho.engine.store.rows import Entry, Fact, Operation, Status, SubjectRecord, SubjectRow, unpacked

T = TypeVar("T")
E = TypeVar("E", bound=BaseModel)

EVENT = "event"
"""Facts of this kind hold an application's own events. Erasure leaves each an empty string."""


class Subject:
    """Until it is accepted there may be only entries, facts or a cancellation under its id."""

    def __init__(self, row: SubjectRow, flow: Flow, policy: Policy, now: datetime) -> None:
        self.id = row.id
        self.row = row
        self.flow = flow
        self.policy = policy
        self.now = now
        self.operations: dict[str, Operation] = {}
        self.entries: dict[str, Entry] = {}
        self.facts: dict[str, Fact] = {}
        """This has the facts by their instances."""
        self.read_details: Callable[[], bytes | None] = lambda: None
        self._details: BaseModel | None = None
        self._derived: dict[Callable[..., object], tuple[object, Any]] = {}

    @property
    def is_accepted(self) -> bool:
        return self.row.order is not None

    @property
    def record(self) -> SubjectRecord:
        assert self.row.order is not None
        return self.row.order

    @property
    def state(self) -> str:
        return self.record.state

    @property
    def version(self) -> int:
        return self.record.version

    @property
    def reason(self) -> str | None:
        """This says why it is cancelled, if it is."""
        return self.record.reason

    @property
    def stake(self) -> Money | None:
        return self.record.stake

    @property
    def details(self) -> Any:
        """This is the application's model of the subject, or None once that has been erased."""
        # Before Python 3.12, a cached_property would hold one lock for all subjects while it reads.
        if (
            self._details is None
            and self.row.order
            and self.record.detail_parts
            and (as_json := self.read_details())
        ):
            try:
                self._details = self._decode(as_json)
            except ValidationError as error:
                raise Permanent(DOES_NOT_FIT, summary(problems_of(error, model=self.flow.model))) from None
        return self._details

    @property
    def is_erased(self) -> bool:
        return self.is_accepted and not self.record.detail_parts

    def ask(self, question: Callable[[Any], T], *, if_erased: T) -> T:
        """Calls one of the flow's functions, which need not allow for details that have been erased."""
        try:
            return question(self)
        except (AttributeError, TypeError):
            if self.is_erased:
                return if_erased
            raise

    def pass_over_damaged_details(self) -> None:
        """From now on, details that cannot be read count as erased."""
        try:
            self.read_details()
        except Permanent as failure:
            if failure.cause != UNREADABLE:
                raise
            self.read_details = lambda: None

    @property
    def details_if_readable(self) -> Any:
        try:
            return self.details
        except Permanent:
            return None

    def _decode(self, as_json: bytes) -> BaseModel:
        assert self.flow.model is not None
        return self.flow.model.model_validate_json(as_json)

    @property
    def awaits_approval(self) -> bool:
        """Someone has asked to cancel it, and nobody has answered."""
        return bool(self.row.cancellation and self.row.cancellation.waits)

    @property
    def cancellation_stands(self) -> bool:
        """Someone has asked to cancel it, and nobody can turn that down any more."""
        return bool(self.row.cancellation and not self.row.cancellation.waits)

    @property
    def is_held(self) -> bool:
        """Says whether a restore has stopped it, until a person lets it go on."""
        return bool(self.row.restored and self.row.restored.held_because)

    @property
    def document_series(self) -> str | None:
        """Returns the series of new documents. There is one only if a restore found that files were lost."""
        return self.row.restored.series if self.row.restored else None

    def derived(self, work_out: Callable[[Self], T], tasks: Collection[str]) -> T:
        """Returns `work_out(self)`, which is called again only once the order has changed.

        It may read the facts, the observations, the bill and the details, the operations of `tasks`
        that have been attempted, and how entries were closed.
        """
        record = self.record
        version = (
            (self.row.news, *self.row.observed.values(), record.version, record.reason, record.detail_parts),
            [
                (operation.completed_at, operation.checkpoint)
                for operation in self.operations.values()
                if operation.started_at and operation.task in tasks
            ],
            [entry.closed for entry in self.entries.values() if not entry.is_question],
        )
        if (known := self._derived.get(work_out)) is None or known[0] != version:
            known = self._derived[work_out] = version, work_out(self)
        value: T = known[1]
        return value

    def observation(self, name: str, shape: type[T]) -> T | None:
        packed = self.row.observed.get(name)
        return unpacked(packed, shape) if packed else None

    # Operations

    def operation(self, task: Task | str, instance: str = "") -> Operation | None:
        return self.operations.get(operation_name(task, instance))

    def operations_of(self, task: Task | str) -> list[Operation]:
        """Returns the task's operations, the oldest first."""
        name = str(task)
        found = (operation for operation in self.operations.values() if operation.task == name)
        return sorted(found, key=lambda operation: (len(operation.instance), operation.instance))

    @property
    def open_operations(self) -> list[Operation]:
        return [operation for operation in self.operations.values() if operation.is_open]

    def attempted(self, task: Task | str) -> bool:
        return any(operation.started_at for operation in self.operations_of(task))

    def is_done(self, task: Task | str, instance: str = "") -> bool:
        operation = self.operation(task, instance)
        return bool(operation and operation.status is Status.DONE)

    def took_effect(self, task: Task | str, instance: str = "") -> bool:
        operation = self.operation(task, instance)
        return bool(operation and operation.took_effect)

    def stands(self, task: Task | str) -> bool:
        """Says whether the task's effect has happened, and has not been undone."""
        return any(
            operation.took_effect
            and not self.took_effect(self.flow.step_of[operation.task].undo or "", operation.instance)
            for operation in self.operations_of(task)
        )

    def by_hand(self, task: Task | str, instance: str = "") -> bool:
        """Says whether a person has done this by hand, and given a reference for it."""
        operation = self.operation(task, instance)
        return bool(operation and operation.reference)

    def started(self, task: Task | str, instance: str = "") -> datetime:
        """Returns when a task was first attempted. Documents bear this date, so it is the same each time."""
        operation = self.operation(task, instance)
        assert operation is not None
        assert operation.started_at is not None
        return operation.started_at

    def checkpoint(self, task: Task | str, shape: type[T], instance: str = "") -> T | None:
        operation = self.operation(task, instance)
        stored = operation.checkpoint if operation else None
        # A struct that has only its defaults is stored as an empty mapping, and counts as none.
        return None if stored in (None, {}) else msgspec.convert(stored, shape)

    # Facts and entries

    def facts_of(self, kind: str) -> list[Fact]:
        """Returns the facts of this kind, in the order of their arrival."""
        return sorted(
            (fact for fact in self.facts.values() if fact.kind == kind), key=lambda fact: fact.number
        )

    def fact(self, kind: str, fact_id: str) -> Fact | None:
        return next((fact for fact in self.facts.values() if (fact.kind, fact.id) == (kind, fact_id)), None)

    def received(self, model: type[E]) -> list[E]:
        """Returns the events of this type, oldest first, even if they came before the subject did."""
        facts = (fact for fact in self.facts_of(EVENT) if fact.id.partition(":")[0] == model.__name__)
        in_turn = sorted(facts, key=lambda fact: fact.origin.published_at or fact.at)
        try:
            return [model.model_validate_json(text) for fact in in_turn if (text := fact.data(str))]
        except ValidationError as error:
            raise Permanent(DOES_NOT_FIT, summary(problems_of(error, model=model))) from None

    def entry_for(self, subject: str) -> Entry | None:
        return next((entry for entry in self.entries.values() if entry.subject == subject), None)

    def was_discarded(self, subject: str) -> bool:
        entry = self.entry_for(subject)
        return entry is not None and entry.closed is not None and entry.closed.how == "discarded"

    @property
    def open_entries(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if not entry.closed]

    @property
    def has_open_work(self) -> bool:
        return bool(self.open_operations or self.open_entries)

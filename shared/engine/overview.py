"""How things stand, read from the live rows alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from shared.domain.catalogue import Task
from shared.domain.machine import State
from shared.domain.outcomes import Kind
from shared.engine.control import HEARTBEAT, Control, Mark
from shared.engine.pauses import Pause, Pauses
from shared.engine.store import keys
from shared.engine.store.ledger import Ledger
from shared.engine.store.rows import DUPLICATES, Entry, OutboxItem, Status, Tally, Unfinished, load

SILENCE = timedelta(minutes=3)
"""Three missed heartbeats."""


@dataclass(slots=True)
class Group:
    """Open entries with the same task, kind and cause."""

    task: str
    kind: Kind
    cause: str
    example: Entry
    first_at: datetime
    last_at: datetime
    entries: int = 0
    replaying: int = 0
    attempts: int = 0
    orders: set[str] = field(default_factory=set)
    customers: set[str] = field(default_factory=set)
    money: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    def add(self, entry: Entry) -> None:
        if self.example.replaying or (
            entry.first_failed_at < self.example.first_failed_at and not entry.replaying
        ):
            self.example = entry
        self.first_at = min(self.first_at, entry.first_failed_at)
        self.last_at = max(self.last_at, entry.last_failed_at)
        self.entries += 1
        self.replaying += entry.replaying
        self.attempts += entry.attempts
        if entry.customer:
            self.customers.add(entry.customer)
        if entry.order_id and entry.order_id not in self.orders:
            self.orders.add(entry.order_id)
            if entry.currency and entry.total:
                self.money[entry.currency] += entry.total


@dataclass(slots=True)
class Overview:
    at: datetime
    pauses: list[Pause]
    heartbeat: datetime | None
    orders: Counter[str] = field(default_factory=Counter)
    duplicates: int = 0
    groups: list[Group] = field(default_factory=list)
    """The largest first."""
    unfinished: list[Unfinished] = field(default_factory=list)
    outbox_rows: int = 0
    outbox_age: timedelta = timedelta()
    outbox_error: str | None = None
    first_action_at: datetime | None = None
    """The first thing that a person did after `first_failure_at`."""

    @property
    def open_entries(self) -> int:
        return sum(group.entries for group in self.groups)

    @property
    def first_failure_at(self) -> datetime | None:
        tripped = (pause.since for pause in self.pauses if pause.by_breaker)
        return min((*(group.first_at for group in self.groups), *tripped), default=None)

    @property
    def overdue(self) -> list[Unfinished]:
        """The oldest first."""
        return sorted(
            (it for it in self.unfinished if it.state and it.overdue_at <= self.at), key=lambda it: it.since
        )

    @property
    def early_cancellations(self) -> list[Unfinished]:
        return [it for it in self.unfinished if it.state is None]

    def at_task(self, task: Task) -> Counter[Status]:
        return Counter(it.status for it in self.unfinished if it.task is task)

    @property
    def retrying(self) -> Counter[tuple[Task, str]]:
        """Orders whose last attempt failed and that will be tried again, by task and cause."""
        pending = (it for it in self.unfinished if it.status is not Status.DEAD)
        return Counter((it.task, it.failure.partition(":")[0]) for it in pending if it.task and it.failure)

    @property
    def in_motion(self) -> int:
        """How many orders will move on without a person."""
        held = {pause.task for pause in self.pauses if not pause.by_breaker}
        return sum(
            it.state is not None
            and it.status is not Status.DEAD
            and not (it.status is Status.PARKED and (it.awaits_approval or it.task in held))
            for it in self.unfinished
        )

    @property
    def outbox_is_stuck(self) -> bool:
        return self.outbox_age >= timedelta(minutes=1)

    @property
    def is_unattended(self) -> bool:
        """There is work to do, and no sign of a worker."""
        return bool(self.in_motion) and (not self.heartbeat or self.at - self.heartbeat > SILENCE)

    @property
    def needs_a_person(self) -> bool:
        return bool(self.groups) or any(it.status is Status.PARKED for it in self.unfinished)


def overview(ledger: Ledger, control: Control, pauses: Pauses) -> Overview:
    beat = control.get(HEARTBEAT, Mark)
    view = Overview(ledger.clock.now(), list(pauses.all().values()), beat.at if beat else None)
    groups: dict[tuple[str, Kind, str], Group] = {}
    counts: Counter[str] = Counter()
    for row in ledger.rows(keys.LIVE):
        if row.key.startswith(keys.DEAD):
            entry = load(row.body, Entry)
            key = (entry.task, entry.kind, entry.cause)
            if key not in groups:
                groups[key] = Group(*key, entry, entry.first_failed_at, entry.last_failed_at)
            groups[key].add(entry)
        elif row.key.startswith(keys.OPEN):
            view.unfinished.append(load(row.body, Unfinished))
        elif row.key.startswith(keys.OUTBOX):
            item = load(row.body, OutboxItem)
            view.outbox_rows += 1
            view.outbox_age = max(view.outbox_age, view.at - item.created_at)
            view.outbox_error = view.outbox_error or item.last_error
        else:
            counts.update(load(row.body, Tally).counts)
    counts.update(order.state for order in view.unfinished if order.state)
    view.orders = Counter({state.value: counts[state] for state in State if counts[state]})
    view.duplicates = counts[DUPLICATES]
    view.groups = sorted(groups.values(), key=lambda group: (-group.entries, group.task, group.cause))
    if first_failure_at := view.first_failure_at:
        view.first_action_at = control.first_attended(first_failure_at)
    return view

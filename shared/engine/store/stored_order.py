"""An order's row, operations and entries, read and written as one.

Code changes a stored order in memory, and `Ledger.change` commits the difference in a single transaction.
"""

import zlib
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from msgspec import UNSET

from shared.domain.catalogue import Task
from shared.domain.ids import digest, key_part
from shared.domain.messages import OrderStatus, OutboundEvent, TaskMessage, operation_name
from shared.domain.outcomes import Kind
from shared.domain.policy import Policy
from shared.engine.actor import Actor
from shared.engine.store import keys
from shared.engine.store.indexes import index_rows
from shared.engine.store.rows import (
    DUPLICATES,
    Closing,
    DetailsPart,
    Entry,
    Note,
    Operation,
    OrderRecord,
    OrderRow,
    Origin,
    OutboxItem,
    Received,
    Record,
    Repeats,
    Status,
    Tally,
    dump,
    load,
)
from shared.ports import ABSENT, Row, Write
from shared.telemetry import Properties, Signal

_STAMPS_KEPT = 6
_DETAIL_PART_BYTES = 24_000  # in base64, just under what a row holds
_MAX_REASON = 2_000


class StoredOrder:
    def __init__(self, owner_id: str, partition: str, rows: Iterable[Row], policy: Policy, now: datetime):
        self.id = owner_id
        self.partition = partition
        self.policy = policy
        self.now = now
        self.row = OrderRow(id=owner_id)
        self.operations: dict[str, Operation] = {}
        self.entries: dict[str, Entry] = {}
        self._prefix = keys.under(keys.ORDER, owner_id)
        self._etag = ABSENT
        for row in rows:
            self._take(row)
        self._committed = self._render()
        self._begin()

    def _take(self, row: Row) -> None:
        name = row.key.removeprefix(self._prefix)
        if name.startswith(keys.OPERATION):
            self.operations[name.removeprefix(keys.OPERATION)] = load(row.body, Operation)
        elif name.startswith(keys.ENTRY):
            self.entries[name.removeprefix(keys.ENTRY)] = load(row.body, Entry)
        else:
            self.row, self._etag = load(row.body, OrderRow), row.etag

    def _begin(self) -> None:
        self.outbox: dict[str, OutboxItem] = {}
        self.signals: list[tuple[Signal, Properties]] = []
        self.tally: Counter[str] = Counter()
        self.extra: dict[str, Write] = {}
        """Writes to rows that the stored order does not read."""
        self.action_key: str | None = None
        """The journal row of the operator's action among the writes, if there is one."""
        self._notes: list[Note] = []

    @property
    def exists(self) -> bool:
        return self._etag != ABSENT

    @property
    def order(self) -> OrderRecord:
        assert self.row.order is not None
        return self.row.order

    @property
    def outstanding(self) -> Operation | None:
        if not self.row.order or not (progress := self.row.order.progress).task:
            return None
        return self.operations[operation_name(progress.task, progress.task_version)]

    def operation(self, task: Task) -> Operation | None:
        """The task's operation for the order's present version, if there is one."""
        return self.operations.get(operation_name(task, self.order.progress.version))

    @property
    def open_entries(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if not entry.closed]

    @property
    def has_open_work(self) -> bool:
        return bool(self.outstanding or self.open_entries)

    # Sending

    def dispatch(self, operation: Operation, due_at: datetime | None = None) -> None:
        """Send the operation's message. The new number makes every earlier message for it stale."""
        operation.status, operation.lease, operation.parked_at = Status.PENDING, None, None
        operation.dispatch += 1
        operation.due_at = due_at or self.now
        message = TaskMessage(
            self.id, operation.task, operation.version, operation.dispatch, self.order.traceparent
        )
        item = OutboxItem(order_id=self.id, created_at=self.now, message=message, due_at=due_at)
        self.outbox[keys.OUTBOX + message.message_id] = item

    def announce(self, event_type: str, *, skipped: bool = False) -> str:
        """Publish the order's state as an outbound event, and return the event's id."""
        self.row.sequence += 1
        order, progress = self.order, self.order.progress
        event = OutboundEvent(
            id=f"{key_part(self.id)}:{self.row.sequence:04d}",
            type=event_type,
            subject=self.id,
            time=self.now,
            correlationid=order.origin.correlation_id,
            sequence=f"{self.row.sequence:04d}",
            traceparent=order.traceparent or UNSET,
            data=OrderStatus(self.id, progress.version, progress.state, progress.reason, skipped),
        )
        self.outbox[keys.OUTBOX + event.id] = OutboxItem(order_id=self.id, created_at=self.now, event=event)
        return event.id

    # Evidence

    def receive(self, received: Received) -> None:
        key = f"{keys.under(keys.RECEIVED, self.id)}{self.row.revision:08d}|{len(self.extra)}"
        self.extra[key] = Write(key, dump(received))

    def note(self, note: Note) -> None:
        note.order_id = None if keys.is_anonymous(self.id) else self.id
        self._notes.append(note)

    def sign(
        self,
        by: Actor,
        action: str,
        *,
        entry: Entry | None = None,
        origin: Origin | None = None,
        detail: str | None = None,
    ) -> None:
        """Journal an operator's action."""
        note = by.note(action, self.now, task=entry.task if entry else None, detail=detail)
        note.entry_id = entry.id if entry else None
        self.note(note)
        properties = {"actor": by.name, "ticket": by.ticket, "task": note.task, "entry_id": note.entry_id}
        self.signal(Signal.ACTION, origin, action=action, **properties)

    def signal(self, signal: Signal, origin: Origin | None, **properties: str | float | None) -> None:
        """Telemetry to emit once the change has committed."""
        properties |= {"order_id": None if keys.is_anonymous(self.id) else self.id}
        properties |= {"customer": self.row.customer}
        if origin:
            properties |= {"event_id": origin.event_id, "event_type": origin.event_type}
            properties |= {"correlation_id": origin.correlation_id}
        self.signals.append((signal, properties))

    def count_duplicate(self, of: OrderRow | Operation, origin: Origin | None, task: str) -> None:
        count, first_at = (of.duplicates.count, of.duplicates.first_at) if of.duplicates else (0, self.now)
        of.duplicates = Repeats(count + 1, first_at, self.now)
        self.tally[DUPLICATES] += 1
        self.signal(Signal.DUPLICATE, origin, task=task)

    # The register

    def entry_for(self, subject: str) -> Entry | None:
        return next((entry for entry in self.entries.values() if entry.subject == subject), None)

    def open_entry(
        self,
        subject: str,
        task: str,
        kind: Kind,
        cause: str,
        reason: str,
        origin: Origin | None,
        attempts: int = 0,
    ) -> Entry:
        """One subject has one entry, however often it fails."""
        entry = self.entry_for(subject) or Entry(
            id=f"{self.partition}-{digest(self.id, subject, length=12)}",
            owner=self.id,
            subject=subject,
            task=task,
            kind=kind,
            cause=cause,
            reason=reason,
            first_failed_at=self.now,
            last_failed_at=self.now,
            opened_at=self.now,
        )
        entry.kind, entry.cause, entry.reason, entry.origin = kind, cause, reason[:_MAX_REASON], origin
        entry.last_failed_at, entry.replaying, entry.closed = self.now, False, None
        entry.failures, entry.attempts = entry.failures + 1, attempts
        entry.customer = self.row.customer
        if order := self.row.order:
            entry.total, entry.currency = order.bill.total, order.bill.currency
        self.entries[entry.id] = entry
        self.signal(
            Signal.DEAD_LETTER, origin, task=task, attempt=attempts, kind=kind, cause=cause, entry_id=entry.id
        )
        return entry

    def close_entry(self, subject: str, how: str, actor: str | None = None) -> None:
        if (entry := self.entry_for(subject)) and not entry.closed:
            entry.closed, entry.replaying = Closing(self.now, how, actor), False

    # Details

    def store_details(self, details: bytes | None) -> None:
        """Replace the order's lines, customer and address, or with None erase them."""
        packed = zlib.compress(details) if details else b""
        parts = [packed[at : at + _DETAIL_PART_BYTES] for at in range(0, len(packed), _DETAIL_PART_BYTES)]
        for number in range(max(len(parts), self.order.detail_parts)):
            key = f"{keys.under(keys.DETAILS, self.id)}{number:02d}"
            if number < len(parts):
                self.extra[key] = Write(key, dump(DetailsPart(data=parts[number])))
            else:
                self.extra[key] = Write(key, None)
        self.order.detail_parts = len(parts)

    # Committing

    def writes(self, stamp: str) -> list[Write]:
        """What has changed since the stored order was read, with the order row first."""
        if (
            self.has_open_work
            or self.row.erased_at
            or not (self.row.order or self.row.cancellation or self.entries)
        ):
            self.row.idle_since = None
        else:
            self.row.idle_since = self.row.idle_since or self.now
        self._rendered = rendered = self._render()
        writes = [Write(key, body) for key, body in rendered.items() if self._committed.get(key) != body]
        writes += [Write(key, None) for key in self._committed if key not in rendered]
        writes += [Write(key, dump(item)) for key, item in self.outbox.items()]
        writes += self.extra.values()
        for number, note in enumerate(self._notes):
            key = f"{keys.under(keys.JOURNAL, self.id)}{keys.instant(self.now)}"
            key += f"|{self.row.revision:08d}|{stamp}|{number}"
            writes.append(Write(key, dump(note)))
            if note.actor:
                self.action_key = key
        if any(self.tally.values()):
            writes.append(Write(keys.TALLY + stamp, dump(Tally(counts=self.tally))))
        if not writes:
            return []
        self.row.revision += 1
        self.row.stamps = (*self.row.stamps[1 - _STAMPS_KEPT :], stamp)
        rendered[self._prefix] = head = dump(self.row)
        return [Write(self._prefix, head, self._etag), *(it for it in writes if it.key != self._prefix)]

    def committed(self, etag: str) -> None:
        """The writes landed, so the stored order can be changed again without being read again."""
        self._etag, self._committed = etag, self._rendered
        self._begin()

    def _render(self) -> dict[str, str]:
        rows: dict[str, Record] = {self._prefix: self.row}
        rows |= {f"{self._prefix}{keys.OPERATION}{name}": it for name, it in self.operations.items()}
        rows |= {f"{self._prefix}{keys.ENTRY}{name}": it for name, it in self.entries.items()}
        rows |= index_rows(self.row, self.outstanding, self.entries.values(), self.policy)
        return {key: dump(record) for key, record in rows.items()}

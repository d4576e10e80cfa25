"""The ledger's rows. Each is stored as JSON that states its format version."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import TypeVar

from msgspec import DecodeError, Struct, field, json

from shared.domain.catalogue import Task
from shared.domain.machine import Progress, State
from shared.domain.messages import OutboundEvent, TaskMessage, operation_name
from shared.domain.money import Bill
from shared.domain.outcomes import Kind, Permanent, Reason
from shared.engine.store import keys

FORMAT = 1

# What an entry names as its task when no task of the catalogue failed.
INTAKE = "intake"
CANCEL = "cancel"
OUTBOX = "outbox"


class Record(Struct, kw_only=True, omit_defaults=True, tag=FORMAT, tag_field="format"):
    pass


R = TypeVar("R", bound=Record)


def dump(record: Record) -> str:
    return json.encode(record).decode()


def load(body: str, record_type: type[R]) -> R:
    try:
        return json.decode(body, type=record_type)
    except DecodeError as error:
        raise Permanent("unreadable row", f"it is damaged, or from a newer Daicho ({error})") from None


class Origin(Struct, frozen=True, omit_defaults=True):
    """The inbound event, or the operator's command, that set work going."""

    event_id: str
    event_type: str
    correlation_id: str
    source: str
    published_at: datetime | None = None


class Repeats(Struct, frozen=True):
    count: int
    first_at: datetime
    last_at: datetime


class OrderRecord(Struct, kw_only=True, omit_defaults=True):
    progress: Progress
    bill: Bill
    content_hash: str
    origin: Origin
    accepted_at: datetime
    overdue_at: datetime
    expires_at: datetime
    finished_at: datetime | None = None
    payment_id: str | None = None
    unused_authorisations: tuple[str, ...] = ()
    """Holds on the customer's card that earlier versions named. Billing lifts them."""
    paid_outside: bool = False
    detail_parts: int = 0
    """How many rows hold the details. Zero once they are erased."""
    traceparent: str | None = None


class CancelRequest(Struct, kw_only=True, omit_defaults=True):
    at: datetime
    origin: Origin
    requester: str
    reason: Reason
    remark: str | None = None
    """The shop's own words, which may be personal."""
    waits: bool = False
    """For approval. Until then the order does not move forward."""
    approved_by: str | None = None


class OrderRow(Record, kw_only=True):
    """The order row. Every change to any of an order's rows rewrites it, conditional on its ETag."""

    id: str
    order: OrderRecord | None = None
    cancellation: CancelRequest | None = None
    turned_down: tuple[str, ...] = ()
    """The event ids of cancellations that a person refused. The broker may deliver them again."""
    customer: str | None = None
    email: str | None = None
    """Like `customer`, a pseudonym."""
    duplicates: Repeats | None = None
    sequence: int = 0
    """The number of the last outbound event."""
    revision: int = 0
    stamps: tuple[str, ...] = ()
    """The latest changes, so that a writer whose reply was lost can tell whether its write landed."""
    idle_since: datetime | None = None
    """Since when nothing is open, as long as there is personal data to purge."""
    erased_at: datetime | None = None
    paid_with: str | None = None
    """The payment that a restore found at the gateway. Every version of the order uses it."""


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    PARKED = "parked"
    """Pending, with no message on its way: the task is paused, or a cancellation waits for approval."""
    DEAD = "dead"
    DONE = "done"
    WITHDRAWN = "withdrawn"


class Lease(Struct, frozen=True):
    token: str
    holder: str
    until: datetime


class Operation(Record, kw_only=True):
    """One run of a task: the idempotency record, and the evidence."""

    task: Task
    version: int
    origin: Origin
    status: Status
    published_at: datetime
    due_at: datetime
    dispatch: int = 0
    resends: int = 0
    lease: Lease | None = None
    attempts: int = 0
    spent: int = 0
    """The attempts that count against the limit: those since the last replay, less probes."""
    window_from: datetime | None = None
    parked_at: datetime | None = None
    probe: bool = False
    unsure: bool = False
    """An attempt ended without saying whether its effect happened."""
    approved_by: str | None = None

    received_at: datetime | None = None
    started_at: datetime | None = None
    last_attempt_at: datetime | None = None
    completed_at: datetime | None = None
    result: str | None = None
    took_effect: bool = False
    """It ended, and was neither skipped nor declined."""
    reference: str | None = None
    """The evidence of the person who did this by hand."""
    failure: str | None = None
    first_failed_at: datetime | None = None
    dead_lettered_at: datetime | None = None
    replayed_at: datetime | None = None
    replayed_by: str | None = None
    compensation_event_id: str | None = None
    duplicates: Repeats | None = None

    @property
    def name(self) -> str:
        return operation_name(self.task, self.version)


class Closing(Struct, frozen=True, omit_defaults=True):
    at: datetime
    how: str
    actor: str | None = None


class Entry(Record, kw_only=True):
    """A line of the register: business that is not done, and will not be without a person."""

    id: str
    owner: str = field(name="folio")
    task: str
    kind: Kind
    cause: str
    reason: str
    first_failed_at: datetime
    last_failed_at: datetime
    opened_at: datetime
    origin: Origin | None = None
    subject: str
    """What failed: an operation's name, an outbox row's key, or a word for a kind of input."""
    failures: int = 0
    """How often it came to the register."""
    attempts: int = 0
    version: int | None = None
    fingerprints: tuple[str, ...] = ()
    """Of the inputs that it stands for. Each names a kept payload, unless that was erased."""
    customer: str | None = None
    total: Decimal | None = None
    currency: str | None = None
    replaying: bool = False
    replayed_at: datetime | None = None
    first_action_at: datetime | None = None
    tickets: tuple[str, ...] = ()
    closed: Closing | None = None

    @property
    def order_id(self) -> str | None:
        return None if keys.is_anonymous(self.owner) else self.owner


class Received(Record, kw_only=True):
    """A version of the order, or a request to cancel it. The order row holds only the latest of each."""

    at: datetime
    origin: Origin
    version: int | None = None
    requester: str | None = None


class Note(Record, kw_only=True):
    """A line of the journal: a failed attempt or an operator's action. Never changed once written."""

    at: datetime
    what: str
    """`FAILED`, or the name of the action."""
    reason: str
    order_id: str | None = None
    task: str | None = None
    entry_id: str | None = None
    kind: Kind | None = None
    cause: str | None = None
    attempt: int | None = None
    actor: str | None = None
    ticket: str | None = None
    detail: str | None = None


FAILED = "failed"


class OutboxItem(Record, kw_only=True):
    """An outbox row: a task message or an event that has yet to be sent."""

    order_id: str
    created_at: datetime
    message: TaskMessage | None = None
    due_at: datetime | None = None
    event: OutboundEvent | None = None
    attempts: int = 0
    last_error: str | None = None
    reported: bool = False
    """Whether it has been stuck long enough to have an entry."""


class Unfinished(Record, kw_only=True):
    """The index of unfinished orders. `state` is None for a cancellation that waits for its order."""

    order_id: str
    since: datetime
    overdue_at: datetime
    state: State | None = None
    task: Task | None = None
    status: Status = Status.PENDING
    """Running counts as pending, so that a claim need not write this row."""
    awaits_approval: bool = False
    due_at: datetime | None = None
    parked_at: datetime | None = None
    check_at: datetime | None = None
    """When the sweep should look at it."""
    failure: str | None = None
    """The last attempt's, while it retries."""
    customer: str | None = None


class AwaitingPurge(Record, kw_only=True):
    """The index, by time, of orders with nothing open that still have personal data."""

    order_id: str
    since: datetime


class Tally(Record, kw_only=True):
    """Counts of finished orders and of duplicates: either a shard's total, or one change to it."""

    counts: dict[str, int]


DUPLICATES = "duplicates"


class DetailsPart(Record, kw_only=True):
    data: bytes

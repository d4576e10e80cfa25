"""What Daicho needs from the world. Each port has one contract suite, which all its adapters pass.

An adapter reports trouble as `Transient`, `Permanent` or `InDoubt`, never as its library's own errors, and
bounds every call with a timeout. After `Transient`, a write may or may not have landed. All are thread-safe.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from shared.domain.messages import OutboundEvent
from shared.domain.outcomes import Reason

if TYPE_CHECKING:
    from shared.domain.orders import Payment


class Clock(Protocol):
    def now(self) -> datetime:
        """The time in UTC."""

    def sleep(self, seconds: float) -> None: ...


class Presence(Protocol):
    """Names this process in the leases that it takes."""

    name: str

    def has_died(self, name: str) -> bool:
        """True only if that process is known to be gone."""


# Table

TABLES = ("ledger", "stock", "control", "audit")
MAX_KEY_LENGTH = 512
MAX_BODY_UNITS = 32_768
"""A body is one string property, which Azure measures in UTF-16 code units."""
MAX_WRITES = 100
MAX_TRANSACTION_BYTES = 4 * 1024 * 1024

ABSENT = "absent"
"""As a write's condition: the row must not exist."""


class Row(NamedTuple):
    partition: str
    key: str
    body: str
    etag: str


class Write(NamedTuple):
    """Stores `body`, or deletes the row if that is None. Deleting a row that is not there is a conflict."""

    key: str
    body: str | None
    condition: str | None = None
    """The ETag that the row must have, or ABSENT, or None to write whatever is there."""


class Conflict(Exception):
    """A write's condition did not hold. The SDK may have collided with its own, earlier, successful try."""


class Table(Protocol):
    """Keys are printable ASCII without / \\ # or ?. Breaking one of the limits above is `Permanent`."""

    def get(self, partition: str, keys: Sequence[str]) -> dict[str, Row]:
        """Those of the rows that exist, by key."""

    def query(self, partition: str, prefix: str = "", after: str = "") -> Iterator[Row]:
        """Rows whose key starts with `prefix` and sorts after `after`, in key order, a page at a time.

        The caller may write to the table while it iterates.
        """

    def commit(self, partition: str, writes: Sequence[Write]) -> list[str]:
        """Apply all the writes or none, and return the new ETag of each ("" for a delete)."""

    def everything(self) -> Iterator[Row]:
        """Every row of every partition, by partition and key."""


# Queue and topic

MAX_MESSAGE_BYTES = 256 * 1024


class Message(NamedTuple):
    id: str
    """A second message with this id inside the duplicate window is dropped."""
    body: bytes
    due: datetime | None = None
    traceparent: str | None = None


class Delivery(Protocol):
    """A message under a lock. Settling after the lock is lost raises `Transient`."""

    @property
    def queue(self) -> str: ...
    @property
    def message(self) -> Message: ...
    @property
    def count(self) -> int:
        """1 on the first delivery."""

    @property
    def dead_letter_reason(self) -> str | None: ...
    def complete(self) -> None: ...
    def abandon(self) -> None: ...
    def dead_letter(self, reason: str, description: str) -> None: ...


class Queues(Protocol):
    def send(self, queue: str, message: Message) -> None: ...

    def receive(
        self, queue: str, limit: int, *, dead: bool = False
    ) -> AbstractContextManager[Sequence[Delivery]]:
        """Lock up to `limit` due messages, or dead letters, with at most a brief wait. Settle them inside."""

    def depth(self, queue: str, *, dead: bool = False) -> int:
        """How many messages are there, locked and scheduled ones included. Takes no lock."""


class Topic(Protocol):
    def publish(self, events: Sequence[OutboundEvent]) -> None: ...


# Files


class Files(Protocol):
    """Names come from `shared.domain.paths`. A reader never sees half a file."""

    def create(self, name: str, content: bytes) -> bool:
        """Write the file only if it is absent, and say whether it was."""

    def replace(self, name: str, content: bytes) -> None: ...
    def read(self, name: str) -> bytes | None: ...
    def delete(self, name: str) -> None:
        """Deleting a file that is absent is no error."""

    def sizes(self, folder: str) -> Iterator[tuple[str, int]]:
        """The whole name and the size of each file at any depth under one of the folders."""


# Stock


class Stock(Protocol):
    def reserve(self, key: str, goods: Mapping[str, int]) -> list[str]:
        """Hold the goods once per key, or return the SKUs that are short.

        After a shortage or a failure, part may be held until `release`. An unknown SKU is `Permanent`, and
        so is a key that was released.
        """

    def release(self, key: str) -> None:
        """Give back whatever the key holds, and refuse that key for good, even if it was never seen."""

    def held(self, key: str) -> dict[str, int]:
        """What the key holds now."""


class Level(NamedTuple):
    sku: str
    available: int
    held: int
    counted: bool
    """False for a SKU that is only assumed to be in stock."""


class Shelves(Stock, Protocol):
    """Stock that Daicho keeps itself, and so must be told about."""

    def count(self, quantities: Mapping[str, int], at: datetime, version: int | None = None) -> int:
        """Set what was free to promise at that time. Returns how many counts were newer than those known."""

    def assume(self, assumed: bool) -> None:
        """Say whether a SKU that was never counted is in stock, or unknown."""

    def is_assumed(self) -> bool: ...
    def levels(self) -> Iterator[Level]: ...
    def reservations(self) -> Iterator[tuple[str, dict[str, int]]]:
        """Each key that holds something, with what it holds."""


# Payments


@dataclass(frozen=True, slots=True)
class Charge:
    order_id: str
    amount: Decimal
    currency: str
    payment: Payment | None


class PaymentStatus(StrEnum):
    OPEN = "open"
    """Prepared or authorised: `confirm` can take the money."""
    PROCESSING = "processing"
    """The gateway has not finished taking or refunding the money."""
    DECLINED = "declined"
    TAKEN = "taken"
    CANCELLED = "cancelled"


@dataclass(frozen=True, slots=True)
class PaymentRecord:
    """A payment as the gateway's own books show it."""

    id: str
    status: PaymentStatus
    order_id: str | None = None
    """Set by `prepare` and `confirm`. None for an authorisation that no order has used."""
    currency: str | None = None
    taken: Decimal = Decimal()
    refunded: Decimal = Decimal()
    """Refunds that succeeded."""
    decline: Reason | None = None


class Payments(Protocol):
    """A gateway may forget a `key`, or answer it with the same error for ever, so each attempt brings a new
    one. What makes a charge happen once is that one payment can be taken only once.
    """

    def prepare(self, charge: Charge, key: str) -> str:
        """Create a payment without taking money, and return its id."""

    def confirm(self, payment_id: str, charge: Charge, key: str) -> PaymentRecord:
        """Take the money of an open payment, prepared or authorised. A decline is returned, not raised."""

    def cancel(self, payment_id: str, key: str) -> PaymentRecord:
        """Make sure that an open or declined payment can never be taken."""

    def refund(self, payment_id: str, key: str) -> PaymentRecord:
        """Give back all that was taken and is not yet refunded.

        Like `confirm` and `cancel`, it changes nothing in a payment that is in another state, and returns it.
        """

    def look_up(self, payment_id: str) -> PaymentRecord:
        """The payment and its refunds as they are now. An unknown id is `Permanent`."""

    def books(self) -> Iterable[PaymentRecord]:
        """Every payment that names an order."""


# Mail


@dataclass(frozen=True, slots=True)
class Letter:
    message_id: str
    """With its angle brackets. The same for every attempt."""
    sender: str
    recipient: str
    subject: str
    text: str
    date: datetime
    attachments: tuple[tuple[str, bytes], ...] = ()


class Mail(Protocol):
    def send(self, letter: Letter) -> None:
        """`Transient` and `Permanent` mean that the letter has not left. `InDoubt` means that it may have."""

    def has_sent(self, message_id: str) -> bool | None:
        """None if this adapter cannot look."""

    def erase(self, message_id: str) -> bool:
        """Remove any copy of the letter, but not the fact that it was sent. Says whether there was one."""

"""A payment gateway."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol

from shared.domain.outcomes import Reason

if TYPE_CHECKING:
    from shared.domain.orders import Payment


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

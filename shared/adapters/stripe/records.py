"""What a PaymentIntent means to Daicho, and the metadata that ties it to an order."""

from collections.abc import Callable, Sequence

import stripe

from shared.adapters.stripe.amounts import from_units
from shared.domain.outcomes import Reason
from shared.ports.payments import Charge, PaymentRecord, PaymentStatus, RefundRecord, RefundStatus

# Metadata keys. A shop's checkout may well have its own use for plain `order_id`.
ORDER_ID = "daicho_order_id"
LEDGER_ID = "daicho_ledger_id"
CLAIMED = "daicho_claimed"
"""On an intent that names an order, although Daicho did not prepare it."""
REFUND_TAG = "daicho_refund"

_REFUND_STATUSES = {
    "succeeded": RefundStatus.SUCCEEDED,
    "failed": RefundStatus.FAILED,
    "canceled": RefundStatus.FAILED,
}


def owner_metadata(charge: Charge) -> dict[str, str]:
    return {ORDER_ID: charge.order_id, LEDGER_ID: charge.ledger_id}


def latest_charge(intent: stripe.PaymentIntent) -> stripe.Charge | None:
    return intent.latest_charge if isinstance(intent.latest_charge, stripe.Charge) else None


def payment_record(
    intent: stripe.PaymentIntent, refunds: Sequence[stripe.Refund], checkout_is_open: Callable[[], bool]
) -> PaymentRecord:
    """`refunds` come newest first, as Stripe lists them. `checkout_is_open` costs a request."""
    currency, charge = intent.currency.upper(), latest_charge(intent)
    status, decline = _state(intent, checkout_is_open)
    transfer = getattr(intent.next_action, "display_bank_transfer_instructions", None)
    remaining = getattr(transfer, "amount_remaining", None)
    return PaymentRecord(
        intent.id,
        status,
        order_id=getattr(intent.metadata, ORDER_ID, None),
        ledger_id=getattr(intent.metadata, LEDGER_ID, None),
        currency=currency,
        amount=from_units(intent.amount, currency),
        taken=from_units(intent.amount_received, currency),
        funded=from_units(0 if remaining is None else intent.amount - remaining, currency),
        refunds=tuple(map(refund_record, reversed(refunds))),
        disputed=charge is not None and charge.disputed,
        decline=decline,
    )


def refund_record(refund: stripe.Refund) -> RefundRecord:
    return RefundRecord(
        refund.id,
        from_units(refund.amount, refund.currency.upper()),
        _REFUND_STATUSES.get(refund.status or "", RefundStatus.PENDING),
        tag=getattr(refund.metadata, REFUND_TAG, None),
    )


def _state(
    intent: stripe.PaymentIntent, checkout_is_open: Callable[[], bool]
) -> tuple[PaymentStatus, Reason | None]:
    # No customer is present to finish an intent that Daicho prepared.
    is_prepared = ORDER_ID in intent.metadata and CLAIMED not in intent.metadata
    match intent.status:
        case "succeeded":
            return PaymentStatus.TAKEN, None
        case "canceled":
            return PaymentStatus.CANCELLED, _expiry(intent)
        case "requires_capture":
            return PaymentStatus.OPEN, None
        case "requires_confirmation":
            return PaymentStatus.OPEN if is_prepared else PaymentStatus.AWAITING, None
        case "requires_payment_method" | "requires_action" if is_prepared:
            return PaymentStatus.DECLINED, _decline(intent)
        case "requires_payment_method" if intent.last_payment_error and not checkout_is_open():
            return PaymentStatus.DECLINED, _decline(intent)
        case "requires_payment_method" | "requires_action":
            return PaymentStatus.AWAITING, None
        case _:
            return PaymentStatus.PROCESSING, None


def _expiry(intent: stripe.PaymentIntent) -> Reason | None:
    if intent.cancellation_reason not in ("expired", "automatic"):
        return None
    charge = latest_charge(intent)
    was_authorised = charge is not None and charge.status == "succeeded"
    return Reason.AUTHORISATION_LAPSED if was_authorised else Reason.NOT_PAID


def _decline(intent: stripe.PaymentIntent) -> Reason:
    error = intent.last_payment_error
    codes = (getattr(error, "code", None), getattr(error, "decline_code", None))
    if "payment_intent_payment_attempt_expired" in codes:
        return Reason.NOT_PAID
    if error is None or "authentication_required" in codes:
        return Reason.PAYMENT_NEEDS_CUSTOMER
    return Reason.CARD_DECLINED

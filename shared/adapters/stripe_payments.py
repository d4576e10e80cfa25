"""Payments as Stripe's PaymentIntents.

Every change starts from a fresh read, and a refusal is followed by another: Stripe refuses what a racing
attempt has already done, and answers a decline with an error.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import stripe

from shared.adapters.http_failures import failure_for
from shared.adapters.http_urls import base_url
from shared.adapters.stripe_amounts import from_units, to_units
from shared.domain.ids import digest
from shared.domain.outcomes import UNKNOWN_PAYMENT, Failure, Permanent, Reason, Transient
from shared.ports.payments import Charge, PaymentRecord, PaymentStatus

ORDER_ID = "daicho_order_id"
"""The metadata key. A shop's checkout may well have its own use for plain `order_id`."""

_CONNECT_SECONDS = 5
_WORD = re.compile(r"\w{1,255}", re.ASCII)


class StripePayments:
    def __init__(self, api_key: str, *, api_base: str | None = None, timeout: float = 15) -> None:
        # The SDK would keep a tracking id in the home folder, and log replies that can name a customer.
        stripe.enable_telemetry = False
        logging.getLogger("stripe").setLevel(logging.WARNING)
        base = base_url(api_base or stripe.DEFAULT_API_BASE, "DAICHO_STRIPE_URL", gets_secret=True)
        client = stripe.StripeClient(
            api_key.strip(),
            base_addresses={"api": base},
            max_network_retries=0,
            http_client=stripe.RequestsClient(timeout=(min(timeout, _CONNECT_SECONDS), timeout)),
        )
        self._intents = client.v1.payment_intents
        self._refunds = client.v1.refunds

    def prepare(self, charge: Charge, key: str) -> str:
        payment = charge.payment
        if payment and payment.kind == "capture" and payment.id:
            return payment.id
        if not payment or not payment.method:
            raise Permanent("no payment to take", "Stripe needs the order's payment: a capture or a charge")
        params: stripe.params.PaymentIntentCreateParams = {
            "amount": to_units(charge.amount, charge.currency),
            "currency": charge.currency.lower(),
            "payment_method": payment.method,
            "metadata": {ORDER_ID: charge.order_id},
        }
        if payment.customer:
            params["customer"] = payment.customer
        with _translated():
            return self._intents.create(params, _once("prepare", key)).id

    def confirm(self, payment_id: str, charge: Charge, key: str) -> PaymentRecord:
        with _translated():
            intent = self._intent(payment_id)
            record = self._record(intent)
            if record.status != PaymentStatus.OPEN or record.order_id not in (None, charge.order_id):
                return record
            try:
                return self._change(record, lambda: self._take(intent, charge, _once("confirm", key)))
            except stripe.StripeError as error:
                if error.error and error.error.type == "card_error":  # which left the authorisation open
                    return replace(record, status=PaymentStatus.DECLINED, decline=Reason.CARD_DECLINED)
                raise

    def cancel(self, payment_id: str, key: str) -> PaymentRecord:
        record = self.look_up(payment_id)
        if record.status not in (PaymentStatus.OPEN, PaymentStatus.DECLINED):
            return record
        with _translated():
            return self._change(record, lambda: self._intents.cancel(payment_id, {}, _once("cancel", key)))

    def refund(self, payment_id: str, key: str) -> PaymentRecord:
        def give_back() -> stripe.PaymentIntent:
            # Without an amount, Stripe refunds whatever is left, so racing attempts cannot refund too much.
            refund = self._refunds.create({"payment_intent": payment_id}, _once("refund", key))
            if refund.status in ("failed", "canceled"):
                raise Permanent("refund failed", f"see {refund.id} in Stripe, and repay in another way")
            return self._intent(payment_id)

        record = self.look_up(payment_id)
        if record.status != PaymentStatus.TAKEN or record.refunded >= record.taken:
            return record
        with _translated():
            return self._change(record, give_back)

    def look_up(self, payment_id: str) -> PaymentRecord:
        with _translated():
            return self._record(self._intent(payment_id))

    def books(self) -> Iterator[PaymentRecord]:
        refunds = defaultdict(list)
        with _translated():
            for refund in self._refunds.list({"limit": 100}).auto_paging_iter():
                refunds[refund.payment_intent].append(refund)
            for intent in self._intents.list({"limit": 100}).auto_paging_iter():
                if ORDER_ID in intent.metadata:
                    yield _as_record(intent, refunds[intent.id])

    def check(self) -> None:
        """Read with the key, and change nothing."""
        with _translated():
            self._intents.list({"limit": 1})
            self._refunds.list({"limit": 1})

    def _take(
        self, intent: stripe.PaymentIntent, charge: Charge, options: stripe.RequestOptions
    ) -> stripe.PaymentIntent:
        units = to_units(charge.amount, charge.currency)
        authorised = intent.status == "requires_capture"
        fits = units <= intent.amount_capturable if authorised else units == intent.amount
        if not fits or intent.currency.upper() != charge.currency:
            currency = intent.currency.upper()
            raise Permanent(
                "payment does not match the order",
                f"{intent.id} is for {from_units(intent.amount, currency)} {currency},"
                f" and the order comes to {charge.amount} {charge.currency}",
            )
        if authorised:
            return self._intents.capture(
                intent.id, {"amount_to_capture": units, "metadata": {ORDER_ID: charge.order_id}}, options
            )
        # The method is not named again, so a stalled attempt cannot retry a card that has been declined.
        return self._intents.confirm(intent.id, {"off_session": True}, options)

    def _change(self, before: PaymentRecord, request: Callable[[], stripe.PaymentIntent]) -> PaymentRecord:
        try:
            return self._record(request())
        except (stripe.CardError, stripe.InvalidRequestError):
            after = self._record(self._intent(before.id))
            if after == before:
                raise
            return after

    def _intent(self, payment_id: str) -> stripe.PaymentIntent:
        try:
            if _WORD.fullmatch(payment_id):
                return self._intents.retrieve(payment_id)
        except stripe.InvalidRequestError as error:
            if error.code != "resource_missing":
                raise
        raise Permanent(UNKNOWN_PAYMENT, "check that it is a PaymentIntent of this key's account and mode")

    def _record(self, intent: stripe.PaymentIntent) -> PaymentRecord:
        if intent.status != "succeeded":
            return _as_record(intent, [])
        refunds = self._refunds.list({"payment_intent": intent.id, "limit": 100})
        return _as_record(intent, list(refunds.auto_paging_iter()))


def _as_record(intent: stripe.PaymentIntent, refunds: Sequence[stripe.Refund]) -> PaymentRecord:
    currency = intent.currency.upper()
    status = _status(intent, refunds)
    return PaymentRecord(
        intent.id,
        status,
        order_id=getattr(intent.metadata, ORDER_ID, None),
        currency=currency,
        taken=from_units(intent.amount_received, currency),
        refunded=from_units(sum(it.amount for it in refunds if it.status == "succeeded"), currency),
        decline=_decline(intent) if status == PaymentStatus.DECLINED else None,
    )


def _status(intent: stripe.PaymentIntent, refunds: Sequence[stripe.Refund]) -> PaymentStatus:
    match intent.status:
        case "succeeded" if all(it.status in ("succeeded", "failed", "canceled") for it in refunds):
            return PaymentStatus.TAKEN
        case "canceled":
            return PaymentStatus.CANCELLED
        case "requires_capture":
            return PaymentStatus.OPEN
        # One that Daicho did not prepare is a checkout that the customer never finished.
        case "requires_confirmation" if ORDER_ID in intent.metadata:
            return PaymentStatus.OPEN
        case "requires_confirmation" | "requires_payment_method" | "requires_action":
            return PaymentStatus.DECLINED
        case _:
            return PaymentStatus.PROCESSING


def _decline(intent: stripe.PaymentIntent) -> Reason:
    error = intent.last_payment_error
    codes = (getattr(error, "code", None), getattr(error, "decline_code", None))
    if error is None or "authentication_required" in codes:
        return Reason.PAYMENT_NEEDS_CUSTOMER
    return Reason.CARD_DECLINED


def _once(verb: str, key: str) -> stripe.RequestOptions:
    """Stripe refuses a key that it has seen on another endpoint."""
    return {"idempotency_key": f"daicho-{verb}-{digest(key)}"}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except stripe.StripeError as error:
        raise _failure(error) from None  # Stripe's message can quote a customer's details


def _failure(error: stripe.StripeError) -> Failure:
    if error.http_status is None or error.http_status < 300:
        return Transient("Stripe unavailable", "no usable reply")
    status = 429 if isinstance(error, stripe.RateLimitError) else error.http_status
    words = (error.code, getattr(error, "param", None), error.request_id)
    note = " ".join(word for word in words if word and _WORD.fullmatch(word))
    return failure_for("Stripe", status, error.headers or {}, note)

"""Reads payments from Stripe: one request brings an intent, its dispute and its last ten refunds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TypeVar

import stripe

from shared.adapters.stripe.errors import WORD
from shared.adapters.stripe.records import LEDGER_ID, ORDER_ID, latest_charge, payment_record
from shared.domain.outcomes import UNKNOWN_PAYMENT, Permanent
from shared.domain.text import Phrase
from shared.ports import Clock
from shared.ports.payments import PaymentRecord

WITH_REFUNDS = "latest_charge.refunds"

_SECONDS_BETWEEN_TRIES = (1, 2, 4, 8, 16)

T = TypeVar("T")


class Reader:
    """Raises the SDK's own errors."""

    def __init__(self, client: stripe.StripeClient, clock: Clock) -> None:
        self._api = client.v1
        self._clock = clock

    def intent(self, payment_id: str) -> stripe.PaymentIntent:
        try:
            if WORD.fullmatch(payment_id):
                return self._api.payment_intents.retrieve(payment_id, {"expand": [WITH_REFUNDS]})
        except stripe.InvalidRequestError as error:
            if error.code != "resource_missing":
                raise
        raise Permanent(
            UNKNOWN_PAYMENT, Phrase("check that it is a PaymentIntent of this key's account and mode")
        )

    def payment(self, payment_id: str) -> PaymentRecord:
        return self.record(self.intent(payment_id))

    def record(self, intent: stripe.PaymentIntent) -> PaymentRecord:
        """The intent must have been expanded WITH_REFUNDS."""
        return payment_record(intent, self._refunds(intent), partial(self._checkout_is_open, intent.id))

    def checkout_session(self, payment_id: str) -> stripe.checkout.Session | None:
        return next(iter(self._api.checkout.sessions.list({"payment_intent": payment_id}).data), None)

    def books(self, ledger_id: str, since: datetime) -> Iterator[PaymentRecord]:
        params: stripe.params.PaymentIntentListParams = {
            "created": {"gte": max(0, int(since.timestamp()))},
            "expand": [f"data.{WITH_REFUNDS}"],
            "limit": 100,
        }
        while True:
            page = self._patiently(partial(self._api.payment_intents.list, params))
            for intent in page.data:
                if (
                    ORDER_ID in intent.metadata
                    and getattr(intent.metadata, LEDGER_ID, ledger_id) == ledger_id
                ):
                    yield self._patiently(partial(self.record, intent))
            if not page.has_more:
                return
            params["starting_after"] = page.data[-1].id

    def _refunds(self, intent: stripe.PaymentIntent) -> list[stripe.Refund]:
        if intent.status != "succeeded":
            return []
        included: stripe.ListObject[stripe.Refund] | None = getattr(latest_charge(intent), "refunds", None)
        if included is not None and not included.has_more:
            return included.data
        return list(self._api.refunds.list({"payment_intent": intent.id, "limit": 100}).auto_paging_iter())

    def _checkout_is_open(self, payment_id: str) -> bool:
        with suppress(stripe.PermissionError):  # a shop that has no Checkout need not let its key read it
            session = self.checkout_session(payment_id)
            return session is not None and session.status == "open"
        return False

    def _patiently(self, read: Callable[[], T]) -> T:
        """Waits out a rate limit, so that a long listing need not start again."""
        for seconds in _SECONDS_BETWEEN_TRIES:
            with suppress(stripe.RateLimitError):
                return read()
            self._clock.sleep(seconds)
        return read()

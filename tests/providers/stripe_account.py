"""A made-up Stripe account, in which a test plays the shop's checkout, the customer and the dashboard.

Amounts are in Stripe's units. A method that starts a payment returns its intent's id, which the others take.
"""

from tests.providers.stripe_api import Refusal, StripeApi

_THREE_DAYS = 3 * 24 * 3600


class StripeAccount(StripeApi):
    @property
    def charges(self):
        """The amount of each payment that was taken."""
        return [it["amount_received"] for it in self.intents.values() if it["status"] == "succeeded"]

    @property
    def money_held(self):
        """All that customers cannot spend: taken or authorised, and not given back."""
        held = sum(it["amount_received"] + it["amount_capturable"] for it in self.intents.values())
        return held - sum(it["amount"] for it in self.refunds if it["status"] == "succeeded")

    # The shop's checkout

    def start_payment(self, amount, currency="gbp", *, checkout=False):
        """A payment form that the customer has not finished: the shop's own, or a Checkout session."""
        intent_id = self.create({"amount": amount, "currency": currency})["id"]
        if checkout:
            session = self._new("cs", "checkout.session", status="open", payment_intent=intent_id)
            self.sessions[session["id"]] = session
        return intent_id

    def authorise(self, amount, currency="gbp", *, checkout=False):
        intent = self._submit(self.start_payment(amount, currency, checkout=checkout), "pm_card_visa")
        self._charge(intent, "succeeded")
        intent.update(status="requires_capture", amount_capturable=amount)
        return intent["id"]

    def paid_in_checkout(self, amount, currency="gbp"):
        intent_id = self.start_payment(amount, currency, checkout=True)
        self.pay_by_card(intent_id)
        return intent_id

    def konbini(self, amount, *, checkout=False):
        if not 120 <= amount <= 300_000:
            raise Refusal(400, "amount_too_small" if amount < 120 else "amount_too_large", param="amount")
        intent = self._submit(self.start_payment(amount, "jpy", checkout=checkout), "konbini")
        voucher = {
            "expires_at": intent["created"] + _THREE_DAYS,
            "hosted_voucher_url": "https://pay.example/v",
        }
        return self._await(intent, "konbini_display_details", voucher)

    def bank_transfer(self, amount, currency="jpy", *, checkout=False):
        intent = self._submit(self.start_payment(amount, currency, checkout=checkout), "customer_balance")
        details = {"amount_remaining": amount, "currency": currency}
        return self._await(intent, "display_bank_transfer_instructions", details)

    # The customer, and time

    def pay_by_card(self, intent_id):
        intent = self._submit(intent_id, "pm_card_visa")
        self._succeed(intent, intent["amount"])

    def card_is_declined(self, intent_id):
        """A Checkout session stays open for another card."""
        intent = self._in_state(intent_id, "requires_payment_method")
        self._fail(intent, type="card_error", code="card_declined", decline_code="generic_decline")

    def go_to_the_till(self, intent_id):
        """From now until the customer has paid, the voucher cannot be cancelled."""
        self._at_the_till.add(intent_id)

    def pay_at_konbini(self, intent_id):
        intent = self._in_state(intent_id, "requires_action")
        self._at_the_till.discard(intent_id)
        self._succeed(intent, intent["amount"])

    def voucher_expires(self, intent_id):
        intent = self._in_state(intent_id, "requires_action")
        self._fail(intent, type="invalid_request_error", code="payment_intent_payment_attempt_expired")

    def transfer(self, intent_id, amount):
        """A surplus stays in the customer's balance, and the intent does not show it."""
        intent = self._in_state(intent_id, "requires_action")
        details = intent["next_action"]["display_bank_transfer_instructions"]
        if amount >= details["amount_remaining"]:
            self._succeed(intent, intent["amount"])
        else:
            details["amount_remaining"] -= amount
            self._tell("payment_intent.partially_funded", intent)

    def debit_clears(self, intent_id):
        intent = self._in_state(intent_id, "processing")
        self._succeed(intent, intent["amount"])

    def debit_bounces(self, intent_id):
        self._fail(self._in_state(intent_id, "processing"), type="card_error", code="insufficient_funds")

    def expire(self, intent_id):
        """An authorisation lapses."""
        self._close(self._in_state(intent_id, "requires_capture"), "expired")

    def session_expires(self, intent_id):
        self.expire_session({}, self._session_of(intent_id)["id"])

    def dispute(self, intent_id):
        charge = self._charges[self._in_state(intent_id, "succeeded")["latest_charge"]]
        charge["disputed"] = True
        dispute = self._new("dp", "dispute", charge=charge["id"], payment_intent=intent_id)
        self._open_disputes[intent_id] = dispute
        self._tell("charge.dispute.created", dispute)

    def win_dispute(self, intent_id):
        """The charge stays `disputed`, and can be refunded again."""
        self._tell("charge.dispute.closed", self._open_disputes.pop(intent_id))

    # The dashboard, and the banks

    def refund_in_dashboard(self, intent_id, amount=None):
        """Returns the refund's id."""
        return self.refund({"payment_intent": intent_id} | ({"amount": amount} if amount else {}))["id"]

    def settle_refunds(self, status="succeeded"):
        for refund in self.refunds:
            if refund["status"] in ("pending", "requires_action"):
                self._move_refund(refund["id"], status, "pending", "requires_action")

    def give_bank_details(self, refund_id):
        self._move_refund(refund_id, "pending", "requires_action")

    def fail_refund(self, refund_id):
        self._move_refund(refund_id, "failed", "requires_action", "pending", "succeeded")

    def cancel_refund(self, refund_id):
        self._move_refund(refund_id, "canceled", "requires_action", "pending")

    def _move_refund(self, refund_id, status, *sources):
        [refund] = (it for it in self.refunds if it["id"] == refund_id and it["status"] in sources)
        refund["status"] = status
        self._tell("refund.failed" if status == "failed" else "refund.updated", refund)

    def _submit(self, intent_id, method):
        intent = self._in_state(intent_id, "requires_payment_method")
        intent["payment_method"] = method
        if session := self._session_of(intent_id):
            if session["status"] != "open":
                raise Refusal(400, None)
            session["status"] = "complete"
            self._tell("checkout.session.completed", session)
        return intent

    def _await(self, intent, action, details):
        intent.update(status="requires_action", next_action={"type": action, action: details})
        self._tell("payment_intent.requires_action", intent)
        return intent["id"]

"""The PaymentIntents and refunds of a made-up Stripe account, and the rules by which they change."""

import itertools

_CAN_BE_CANCELLED = (
    "requires_payment_method",
    "requires_confirmation",
    "requires_action",
    "requires_capture",
)
_CARD_ERRORS = {
    "pm_card_chargeDeclined": {"code": "card_declined", "decline_code": "generic_decline"},
    "pm_card_authenticationRequired": {"code": "authentication_required"},
}
_UNFINISHED = {"pm_slow_debit": "processing", "pm_needs_redirect": "requires_action"}


class Refusal(Exception):
    def __init__(self, status, code, type="invalid_request_error", **more):
        self.status = status
        # Stripe's messages can quote a customer, and tests look for this address where it must not be.
        self.body = {"error": {"type": type, "code": code, "message": "About hanako@example.com", **more}}


class StripeAccount:
    """Any method pays, except those named above. `refund_status` is what new refunds get."""

    def __init__(self):
        self.intents = {}
        self.refunds = []
        self.refund_status = "succeeded"
        self._numbers = itertools.count(1)

    def authorise(self, amount, currency="gbp", status="requires_capture"):
        """Do what a shop's checkout does, and return the id. The amount is in Stripe's units."""
        intent = self.create({"amount": amount, "currency": currency, "payment_method": "pm_card_visa"})
        intent.update(status=status, amount_capturable=amount if status == "requires_capture" else 0)
        return intent["id"]

    def expire(self, intent_id):
        self.cancel({}, intent_id)["cancellation_reason"] = "expired"

    def settle_refunds(self, status):
        for refund in self.refunds:
            if refund["status"] == "pending":
                refund["status"] = status

    @property
    def charges(self):
        """The amount of each payment that was taken."""
        return [it["amount_received"] for it in self.intents.values() if it["status"] == "succeeded"]

    @property
    def money_held(self):
        """All that customers cannot spend: taken or authorised, and not given back."""
        held = sum(it["amount_received"] + it["amount_capturable"] for it in self.intents.values())
        return held - sum(it["amount"] for it in self.refunds if it["status"] == "succeeded")

    def create(self, params):
        if int(params["amount"]) < 30:
            raise Refusal(400, "amount_too_small", param="amount")
        intent = {
            "id": f"pi_{next(self._numbers)}",
            "object": "payment_intent",
            "status": "requires_confirmation",
            "amount": int(params["amount"]),
            "amount_capturable": 0,
            "amount_received": 0,
            "currency": params["currency"],
            "customer": params.get("customer"),
            "payment_method": params["payment_method"],
            "last_payment_error": None,
            "metadata": _metadata(params),
        }
        self.intents[intent["id"]] = intent
        return intent

    def retrieve(self, params, intent_id):
        if intent_id not in self.intents:
            raise Refusal(404, "resource_missing", param="intent")
        return self.intents[intent_id]

    def confirm(self, params, intent_id):
        intent = self._in_state(intent_id, "requires_confirmation")
        if error := _CARD_ERRORS.get(intent["payment_method"]):
            intent.update(status="requires_payment_method", payment_method=None, last_payment_error=error)
            raise Refusal(402, type="card_error", payment_intent=intent, **error)
        intent["status"] = _UNFINISHED.get(intent["payment_method"], "succeeded")
        if intent["status"] == "succeeded":
            intent["amount_received"] = intent["amount"]
        return intent

    def capture(self, params, intent_id):
        intent = self._in_state(intent_id, "requires_capture")
        amount = int(params.get("amount_to_capture", intent["amount"]))
        if amount > intent["amount_capturable"]:
            raise Refusal(400, "amount_too_large", param="amount_to_capture")
        intent.update(status="succeeded", amount_received=amount, amount_capturable=0)
        intent["metadata"] |= _metadata(params)
        return intent

    def cancel(self, params, intent_id):
        intent = self._in_state(intent_id, *_CAN_BE_CANCELLED)
        intent.update(status="canceled", amount_capturable=0, last_payment_error=None)
        return intent

    def refund(self, params):
        intent = self._in_state(params["payment_intent"], "succeeded")
        earlier = (it for it in self.refunds if it["payment_intent"] == intent["id"])
        left = intent["amount_received"] - sum(it["amount"] for it in earlier if it["status"] != "failed")
        if not left:
            raise Refusal(400, "charge_already_refunded")
        refund = {
            "id": f"re_{next(self._numbers)}",
            "object": "refund",
            "payment_intent": intent["id"],
            "amount": int(params.get("amount", left)),
            "status": self.refund_status,
        }
        self.refunds.append(refund)
        return refund

    def list_intents(self, params):
        return _page("/v1/payment_intents", list(self.intents.values()), params)

    def list_refunds(self, params):
        wanted = [it for it in self.refunds if params.get("payment_intent") in (None, it["payment_intent"])]
        return _page("/v1/refunds", wanted, params)

    def _in_state(self, intent_id, *states):
        intent = self.retrieve({}, intent_id)
        if intent["status"] not in states:
            raise Refusal(400, "payment_intent_unexpected_state", payment_intent=intent)
        return intent


def _metadata(params):
    return {name[len("metadata[") : -1]: it for name, it in params.items() if name.startswith("metadata[")}


def _page(url, items, params):
    items = items[::-1]
    if after := params.get("starting_after"):
        items = items[[it["id"] for it in items].index(after) + 1 :]
    limit = int(params.get("limit", 10))
    return {"object": "list", "url": url, "data": items[:limit], "has_more": len(items) > limit}

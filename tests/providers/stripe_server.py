"""Enough of Stripe's API for the real SDK, with its rules for idempotency keys.

A key's first answer is stored and replayed, even a 500. The same key with another request is an error. A
request that fails validation is not stored. A forgotten key executes again.
"""

import copy
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from shared.adapters.stripe_payments import StripePayments
from tests.providers.http_server import HttpStandIn, Reply
from tests.providers.stripe_account import Refusal, StripeAccount

_ROUTES = {
    "create": "POST /v1/payment_intents",
    "retrieve": "GET /v1/payment_intents/([^/]+)",
    "confirm": "POST /v1/payment_intents/([^/]+)/confirm",
    "capture": "POST /v1/payment_intents/([^/]+)/capture",
    "cancel": "POST /v1/payment_intents/([^/]+)/cancel",
    "refund": "POST /v1/refunds",
    "list_intents": "GET /v1/payment_intents",
    "list_refunds": "GET /v1/refunds",
}


class StripeServer(HttpStandIn):
    """Operations: the keys of `_ROUTES`. The money is in `account`."""

    api_key = "sk_test_stand_in"

    def __init__(self):
        super().__init__()
        self.account = StripeAccount()
        self._answers = {}

    def adapter(self, **options):
        return StripePayments(self.api_key, api_base=self.url, **options)

    @property
    def environment(self):
        return {"DAICHO_STRIPE_KEY": self.api_key, "DAICHO_STRIPE_URL": self.url}

    def forget_keys(self):
        self._answers.clear()

    def replay_500(self, on, *, took_effect=True):
        """Answer the next such request with a 500, and every later one that brings its key."""

        def fault(exchange):
            if took_effect:
                self._answer(exchange)
            return self._remember(exchange, Reply(500, self.error_body(500)))

        self._faults.add(fault, on, 1)

    def error_body(self, status):
        return Refusal(status, None, "api_error" if status >= 500 else "invalid_request_error").body

    def operation_of(self, exchange):
        return _route(exchange)[0]

    def answer(self, exchange):
        if exchange.headers["Authorization"] != f"Bearer {self.api_key}":
            return Reply(401, self.error_body(401))
        key = exchange.headers["Idempotency-Key"]
        if len(key or "") > 255:
            return Reply(400, self.error_body(400))
        if key in self._answers:
            request, reply = self._answers[key]
            if request != (exchange.target, exchange.body):
                return Reply(400, Refusal(400, None, "idempotency_error").body)
            return replace(reply, headers={"Idempotent-Replayed": "true"})
        operation, ids = _route(exchange)
        params = dict(parse_qsl(exchange.body.decode() or urlsplit(exchange.target).query))
        try:
            return self._remember(exchange, Reply(200, getattr(self.account, operation)(params, *ids)))
        except Refusal as refusal:
            reply = Reply(refusal.status, refusal.body, {"Request-Id": f"req_{len(self.exchanges)}"})
            return reply if "param" in refusal.body["error"] else self._remember(exchange, reply)

    def _remember(self, exchange, reply):
        reply = copy.deepcopy(reply)
        if exchange.method == "POST" and (key := exchange.headers["Idempotency-Key"]):
            self._answers[key] = ((exchange.target, exchange.body), reply)
        return reply


def _route(exchange):
    line = f"{exchange.method} {urlsplit(exchange.target).path}"
    [route] = ((name, match.groups()) for name, it in _ROUTES.items() if (match := re.fullmatch(it, line)))
    return route

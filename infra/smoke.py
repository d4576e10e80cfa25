"""Sends one order through every forward queue of a deployment."""

from datetime import UTC, datetime
from typing import Any

import httpx

from infra.tools import DeployError, NotYet, patiently
from shared.domain.machine import State


def harmless_order() -> dict[str, Any]:
    """A free fee, paid elsewhere, for nobody: it takes no stock, calls no gateway and sends no mail."""
    return {
        "order_id": f"smoke-{datetime.now(UTC):%Y%m%d-%H%M%S}",
        "currency": "USD",
        "lines": [{"sku": "SMOKE-TEST", "kind": "fee", "quantity": 1, "unit_price": "0"}],
        "payment": {"kind": "external"},
    }


def run(orders_url: str, key: str) -> str:
    """Returns the order's id once it has completed."""
    order = harmless_order()
    order_id: str = order["order_id"]

    def check() -> None:
        state = _state(client, "GET", f"{orders_url}/{order_id}")
        if state == State.CANCELLED:
            raise DeployError(f"The smoke order was cancelled. See why: daicho trace {order_id}")
        if state != State.COMPLETED:
            raise NotYet(f"The smoke order is {state}.")

    with httpx.Client(headers={"x-functions-key": key}, timeout=60) as client:
        patiently(
            lambda: _state(client, "POST", orders_url, order),
            "Run the saved query Exceptions in the workspace, then daicho doctor.",
        )
        patiently(check, f"See what holds it up: daicho trace {order_id}")
    return order_id


def _state(client: httpx.Client, method: str, url: str, body: object = None) -> object:
    try:
        response = client.request(method, url, json=body)
    except httpx.TransportError as error:
        raise NotYet(f"{method} {url} got no answer ({type(error).__name__}).") from None
    answer = f"{method} {url} answered {response.status_code}."
    # A host that is still starting knows neither its functions nor its keys.
    if response.is_server_error or response.status_code in (401, 404, 408, 429):
        raise NotYet(answer)
    try:
        return response.raise_for_status().json()["state"]
    except (httpx.HTTPStatusError, ValueError, KeyError):
        raise DeployError(f"{answer} It said: {response.text[:500]}") from None

"""Shows that personal data is there without showing it. Unmasking is journalled first."""

import re
from typing import Any

from ops.reading.headings import ORDERS
from shared.domain.events import load_json
from shared.domain.fields import fold
from shared.domain.orders import Order
from shared.ledger.folio import Folio
from shared.ledger.rows import Entry
from shared.ledger.signature import Signature
from shared.wiring import System

MASK = "•••"

# A rejected payload can hold anything anywhere, so a value shows only under a name known to be harmless.
_HARMLESS_FIELDS = {
    *("specversion", "type", "eventtype", "time", "eventtime", "order_id", "version", "currency"),
    *("expected_total", "prices_include_tax", "sku", "quantity", "unit_price", "kind", "tax_rate"),
}
_HARMLESS_VALUE = re.compile(r"[A-Za-z0-9_.,:/%+-]{0,40}")


def mask(text: str | None) -> str | None:
    """Keeps the first character, which is enough to check it against what a customer says."""
    return text and text[0] + MASK


def contact(system: System, folio: Folio, unmasked_by: Signature | None = None) -> dict[str, str | None]:
    """Who the order is for. Empty once that is erased."""
    personal: dict[str, str | None] = {}
    if details := system.ledger.details(folio.id):
        order = Order.model_validate_json(details)
        personal = {"customer_id": order.customer_id, "email": order.email}
        personal |= order.ship_to.model_dump() if order.ship_to else {}
    if folio.head.cancellation:
        personal["cancellation_remark"] = folio.head.cancellation.remark
    if unmasked_by:
        _journal(system, folio.id, unmasked_by)
        return personal
    # The shop's id for the customer is how an operator finds them there, unless it is their mail address.
    return {
        name: it if name == "customer_id" and "@" not in (it or "") else mask(it)
        for name, it in personal.items()
    }


def payloads(system: System, entry: Entry, unmasked_by: Signature | None = None) -> dict[str, Any]:
    """The entry's kept payloads, by file name."""
    if unmasked_by:
        _journal(system, entry.folio, unmasked_by)
    kept = system.rejects.payloads(entry)
    return {name: _readable(payload, masked=not unmasked_by) for name, payload in kept.items()}


def _journal(system: System, folio_id: str, by: Signature) -> None:
    system.ledger.change(folio_id, lambda folio: folio.sign(by, "unmask"))


def _readable(payload: bytes, *, masked: bool) -> Any:
    try:
        value = load_json(payload)
        return _masked(value) if masked else value
    except (ValueError, RecursionError):
        return (
            f"{MASK} ({len(payload):,} bytes that are not JSON)"
            if masked
            else payload.decode(errors="replace")
        )


def _masked(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, name) for item in value]
    field, _ = ORDERS.recognise(name) or (fold(name), 0)
    harmless = field in _HARMLESS_FIELDS and _HARMLESS_VALUE.fullmatch(str(value))
    return value if harmless or value in (None, "") else MASK

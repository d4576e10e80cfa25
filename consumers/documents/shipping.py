"""The CSV files that the warehouse reads."""

from datetime import UTC, datetime

from shared.domain.orders import Order, Party
from shared.spreadsheet import render_csv

_HEADINGS = ("order_id", "sku", "quantity", "description", "name", "postcode", "address", "phone")


def render_instruction(order: Order) -> bytes:
    """One row for each SKU of the goods."""
    to = order.ship_to or Party()
    descriptions: dict[str, str] = {}
    for line in order.lines:
        if line.kind == "goods" and line.description:
            descriptions.setdefault(line.sku, line.description)
    recipient = (to.name, to.postcode, to.address, to.phone)
    rows = (
        (order.order_id, sku, str(units), descriptions.get(sku), *recipient)
        for sku, units in order.goods.items()
    )
    return render_csv(_HEADINGS, rows)


def render_void(order_id: str, at: datetime) -> bytes:
    moment = at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return render_csv(("order_id", "status", "voided_at"), [(order_id, "void", moment)])

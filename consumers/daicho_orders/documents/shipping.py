"""The CSV files that the warehouse reads."""

import csv
import io
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal

from daicho.spreadsheet import cell_of, render_csv
from daicho_orders.domain.orders import Delivery, Order, Party
from daicho_orders.particulars import goods_lines

# Warehouses read the columns by position, so a new one goes at the end.
_HEADINGS = (
    *("order_id", "sku", "quantity", "description", "name", "postcode", "address", "phone"),
    *("company", "address2", "city", "region", "country"),
    *("delivery_date", "delivery_time_slot", "delivery_note", "collect_amount", "currency", "version"),
)


def render_instruction(order: Order, goods: Mapping[str, int], collect: Decimal | None) -> bytes:
    """There is one row for each SKU of the goods, and each states the whole amount to collect."""
    to, wishes, lines = order.ship_to or Party(), order.delivery or Delivery(), goods_lines(order)
    to_collect = None if collect is None else f"{collect:f}"
    on_every_row = (
        *(to.name, to.postcode, to.address, to.phone),
        *(to.company, to.address2, to.city, to.region, to.country),
        *(wishes.date.isoformat() if wishes.date else None, wishes.time_slot, wishes.note),
        *(to_collect, order.currency, str(order.version)),
    )
    rows = (
        (order.order_id, sku, str(units), lines[sku].description, *on_every_row)
        for sku, units in goods.items()
    )
    return render_csv(_HEADINGS, rows)


def read_instruction(file: bytes) -> tuple[dict[str, str], str]:
    """Returns its quantities and its amount to collect, as they are written. Format 1 had no amount."""
    rows = list(csv.DictReader(io.StringIO(file.decode("utf-8-sig", errors="replace"), newline="")))
    goods = {row.get("sku", ""): row.get("quantity", "") for row in rows}
    return goods, rows[0].get("collect_amount", "") if rows else ""


def render_replacement(order: Order, standing: bytes, collect: Decimal | None) -> bytes:
    """The goods and the amount to collect stay as they are written. `collect` is for a file that has none."""
    goods, amount = read_instruction(standing)
    skus = {cell_of(sku): sku for sku in order.goods}
    quantities = {skus.get(cell, cell): int(units) for cell, units in goods.items()}
    return render_instruction(order, quantities, Decimal(amount) if amount else collect)


def render_void(order_id: str, at: datetime) -> bytes:
    moment = at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return render_csv(("order_id", "status", "voided_at"), [(order_id, "void", moment)])

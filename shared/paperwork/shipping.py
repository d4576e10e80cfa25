"""The CSV files that the warehouse reads."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from shared.domain.orders import Order, ShipTo

# Where a spreadsheet may start a cell (some split on semicolons or tabs, and then ignore the quotes),
# if a formula follows. An apostrophe is escaped too, so that the escape can be undone.
_BEFORE_A_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?='|[\s"\x00]*[-=+@－＝＋＠])""")


def render_instruction(order: Order) -> bytes:
    """One row for each SKU of the goods."""
    to = order.ship_to or ShipTo()
    descriptions: dict[str, str] = {}
    for line in order.lines:
        if line.kind == "goods" and line.description:
            descriptions.setdefault(line.sku, line.description)
    return _csv(
        ("order_id", "sku", "quantity", "description", "name", "postcode", "address", "phone"),
        (
            (
                order.order_id,
                sku,
                str(units),
                descriptions.get(sku),
                to.name,
                to.postcode,
                to.address,
                to.phone,
            )
            for sku, units in order.goods.items()
        ),
    )


def render_void(order_id: str, at: datetime) -> bytes:
    moment = at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return _csv(("order_id", "status", "voided_at"), [(order_id, "void", moment)])


def _csv(header: Iterable[str], rows: Iterable[Iterable[str | None]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows([_BEFORE_A_FORMULA.sub("'", value or "") for value in row] for row in rows)
    # Without the byte order mark, Excel reads the file in the local code page.
    return text.getvalue().encode("utf-8-sig")

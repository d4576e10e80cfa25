"""Shipments from the warehouse's table, with a row for each parcel or for each SKU in it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from daicho.domain.events import Event, InvalidInput
from daicho.domain.fields import tidy
from daicho.domain.ids import digest
from daicho.domain.problems import Path
from daicho.domain.text import Phrase
from daicho_orders.domain.events import ORDER_SHIPPED, read_event, rejected
from daicho_orders.reading.batch import Batch
from daicho_orders.reading.cells import Row, id_of, is_absent, listed
from daicho_orders.reading.grid import OVERFLOW, read_table
from daicho_orders.reading.headings import SHIPMENTS
from daicho_orders.reading.options import ReadOptions
from daicho_orders.reading.order_cells import OrderCells
from daicho_orders.reading.rejects import with_rows
from daicho_orders.reading.shipment_statuses import BLANK, VOIDED, lacks_proof, refuse_unread, why_not_shipped
from daicho_orders.reading.table import Table
from daicho_orders.reading.values import Values
from daicho_orders.shipments import stand_in

# The shipping instruction puts an apostrophe before what a spreadsheet would take for a formula.
_ESCAPE = re.compile(r"^'(?=['=+@－＝＋＠-])")
_MOST_NAMED = 20
_ADVICE = {
    VOIDED: " If an earlier file reported one as shipped, that shipment stands until you withdraw it.",
    BLANK: " If they have left, add a column status that says shipped on each row that has.",
}


def table_shipments(name: str, content: str | bytes, options: ReadOptions) -> Batch:
    table = read_table(name, content, SHIPMENTS, options)
    if "sku" not in table.columns:
        table.columns.pop("quantity", None)  # a carrier's 個数 counts parcels
    refuse_unread(table, options)
    values = Values(table, options)
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in table.rows:
        order_id = _text(table, row, "order_id")
        groups[order_id, _own_id(table, row) if order_id else str(row.number)].append(row)
    numbered = {order_id for order_id, own_id in groups if own_id}
    left_out: dict[str, list[Row]] = defaultdict(list)
    shipments = []
    for (order_id, own_id), rows in groups.items():
        cells = OrderCells(table, values, rows)
        for reason, row in _leave_out_unshipped(cells, lacks_its_number=not own_id and order_id in numbered):
            left_out[reason].append(row)
        if cells.rows:
            shipments.append(cells)
    return Batch(shipments, _shipment, [*table.notes, *_notes(table, shipments, left_out)])


def _leave_out_unshipped(cells: OrderCells, lacks_its_number: bool) -> list[tuple[str, Row]]:
    """Keep only the rows that have left, or that have a fault. Returns the others, each with its reason."""
    table, reasons = cells.table, {}
    for row in cells.rows:
        if row.number in table.overflowing:
            cells.fault(row, "", OVERFLOW)
        elif reason := why_not_shipped(cells, row):
            reasons[row.number] = reason
        elif lacks_its_number:
            field = "shipment_id" if "shipment_id" in table.columns else "tracking_number"
            message = Phrase("is blank, and other rows of the order have one. Fill it in, or remove the row")
            cells.fault(row, field, message)
        elif lacks_proof(table, row):
            reasons[row.number] = BLANK
    left_out = [(reasons[row.number], row) for row in cells.rows if row.number in reasons]
    cells.rows = [row for row in cells.rows if row.number not in reasons]
    # Some exports mark only a label's first row, and others cancel single lines of a parcel.
    if cells.rows and VOIDED in reasons.values() and _own_id(table, cells.rows[0]):
        message = Phrase("is of a parcel that another row calls voided. Remove the rows that did not leave")
        cells.fault(cells.rows[0], "", message)
    return left_out


def _notes(table: Table, shipments: list[OrderCells], left_out: dict[str, list[Row]]) -> Iterator[str]:
    if not table.rows:
        yield f"{table.name} holds no shipments."
    for reason, rows in left_out.items():
        places = listed([f"row {row.number}" for row in sorted(rows)], _MOST_NAMED)
        yield f"{table.name}: {reason} ({len(rows):,}): {places}.{_ADVICE.get(reason, '')}"
    if any(not _own_id(table, cells.rows[0]) and not cells.problems for cells in shipments):
        yield (
            f"{table.name}: a parcel with no tracking number is known by its order and its goods, so a "
            "second one like it counts as a duplicate. To record that one, give it a column shipment_id."
        )


def _own_id(table: Table, row: Row) -> str:
    return _text(table, row, "shipment_id") or _text(table, row, "tracking_number")


def _text(table: Table, row: Row, field: str) -> str:
    return "" if is_absent(cell := table.cell(row, field)) else id_of(cell)


def _shipment(checked: OrderCells) -> Event | InvalidInput:
    cells = replace(checked, problems=list(checked.problems))  # a batch may be read more than once
    table, rows = cells.table, cells.rows
    data: dict[str, Any] = {}
    for field in table.keys_of("order_id", "shipment_id", "carrier", "tracking_number"):
        for value, row in cells.stated(field):
            if data.setdefault(field, _unescaped(value)) != _unescaped(value):
                cells.fault(row, field, Phrase("differs from another row of the same shipment"))
    lines = [
        ({field: _unescaped(cells.value(row, field)) for field in ("sku", "quantity")}, row) for row in rows
    ]
    lines = sorted(
        lines if any(any(line.values()) for line, _ in lines) else [], key=lambda pair: str(pair[0])
    )
    data["lines"] = [line for line, _ in lines]
    goods = [f"{line['sku']}={line['quantity'] and int(line['quantity'])}" for line in data["lines"]]
    number = data.get("tracking_number")
    data.setdefault(
        "shipment_id",
        stand_in(tidy(number)) if number else digest(data.get("order_id", ""), *goods, length=12),
    )

    def locate(path: Path) -> str:
        row = lines[path[1]][1] if len(path) > 1 and isinstance(path[1], int) else rows[0]
        return table.place(row, str(path[-1]) if path else "")

    # An event's id is logged, so nothing in it follows from the tracking number.
    event_id = digest(data.get("order_id", ""), str(rows[0].number), *goods, length=20)
    event = {"id": event_id, "type": ORDER_SHIPPED, "source": "daicho", "data": data}
    result = read_event(event, locate=locate)
    if cells.problems:
        if any(row.number in table.overflowing for row in rows):
            data.pop("order_id", None)  # part of an address may have slipped into its column
        result = rejected(tuple(cells.problems), data, ORDER_SHIPPED)
    if isinstance(result, InvalidInput):
        return with_rows(replace(result, envelope=None), table.headings, rows)
    return result


def _unescaped(value: Any) -> Any:
    return _ESCAPE.sub("", value) if isinstance(value, str) else value

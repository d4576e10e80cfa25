"""Shipments from the warehouse's table, with a row for each parcel or for each SKU in it."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from consumers.shipments import stand_in
from ops.reading.batch import Batch
from ops.reading.cells import Row, id_of, is_absent
from ops.reading.grid import OVERFLOW, read_table
from ops.reading.headings import SHIPMENTS
from ops.reading.options import ReadOptions
from ops.reading.order_cells import OrderCells
from ops.reading.rejects import with_rows
from ops.reading.statuses import USUAL_WORDS
from ops.reading.table import Table
from ops.reading.values import Values
from shared.domain.events import ORDER_SHIPPED, Event, InvalidInput, dump_json, read_event, rejected
from shared.domain.fields import tidy
from shared.domain.ids import digest
from shared.domain.problems import Path
from shared.domain.text import Phrase

# The shipping instruction puts an apostrophe before what a spreadsheet would take for a formula.
_ESCAPE = re.compile(r"^'(?=['=+@－＝＋＠-])")


def table_shipments(name: str, content: str | bytes, options: ReadOptions) -> Batch:
    table = read_table(name, content, SHIPMENTS, options)
    if "sku" not in table.columns:
        table.columns.pop("quantity", None)  # a carrier's 個数 counts parcels
    shipments: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in table.rows:
        order_id = _text(table, row, "order_id")
        own_id = _text(table, row, "shipment_id") or _text(table, row, "tracking_number")
        shipments[order_id, own_id if order_id else str(row.number)].append(row)
    numbered = {order_id for order_id, own_id in shipments if own_id}
    items = [(rows, not own_id and order_id in numbered) for (order_id, own_id), rows in shipments.items()]
    notes = table.notes if items else [f"{name} holds no shipments."]
    return Batch(items, partial(_shipment, table, Values(table, options)), notes)


def _text(table: Table, row: Row, field: str) -> str:
    return "" if is_absent(cell := table.cell(row, field)) else id_of(cell)


def _shipment(table: Table, values: Values, item: tuple[list[Row], bool]) -> Event | InvalidInput:
    rows, lacks_its_number = item
    cells = OrderCells(table, values, rows)
    _check_rows(cells, lacks_its_number)
    data: dict[str, Any] = {}
    for field in table.keys_of("order_id", "shipment_id", "carrier", "tracking_number"):
        for value, row in cells.stated(field):
            if data.setdefault(field, _unescaped(value)) != _unescaped(value):
                cells.fault(row, field, Phrase("differs from another row of the same shipment"))
    lines = [({it: _unescaped(cells.value(row, it)) for it in ("sku", "quantity")}, row) for row in rows]
    lines = sorted(lines if any(any(line.values()) for line, _ in lines) else [], key=lambda it: str(it[0]))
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

    event_id = digest(dump_json(data, sort_keys=True), length=20)
    event = {"id": event_id, "type": ORDER_SHIPPED, "source": "daicho", "data": data}
    result = read_event(event, locate=locate)
    if cells.problems:
        if any(row.number in table.overflowing for row in rows):
            data.pop("order_id", None)  # part of an address may have slipped into its column
        result = rejected(tuple(cells.problems), data, ORDER_SHIPPED)
    if isinstance(result, InvalidInput):
        return with_rows(replace(result, envelope=None), table.headings, rows)
    return result


def _check_rows(cells: OrderCells, lacks_its_number: bool) -> None:
    table = cells.table
    if lacks_its_number:
        field = "shipment_id" if "shipment_id" in table.columns else "tracking_number"
        cells.fault(
            cells.rows[0],
            field,
            Phrase("is blank, and other rows of the order have one. Fill it in, or remove the row"),
        )
    for row in cells.rows:
        if row.number in table.overflowing:
            cells.fault(row, "", OVERFLOW)
        for key in table.keys_of("status"):
            if USUAL_WORDS.meaning(table.cell(row, key)) not in ("shipped", "partly_shipped"):
                cells.fault(
                    row,
                    key,
                    Phrase("does not say shipped. Remove the row, or leave the column out: --map status="),
                )


def _unescaped(value: Any) -> Any:
    return _ESCAPE.sub("", value) if isinstance(value, str) else value

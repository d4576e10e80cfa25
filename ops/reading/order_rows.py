"""Orders from a table with one row per line."""

import unicodedata
from dataclasses import replace
from functools import cache, lru_cache
from itertools import zip_longest
from typing import Any

from ops.reading.batch import Batch
from ops.reading.grid import OVERFLOW, read_table
from ops.reading.grouping import by_order
from ops.reading.headings import ORDERS, is_address_part, plain
from ops.reading.options import ReadOptions, UnreadableFile
from ops.reading.table import Cell, Row, Table, listed
from ops.reading.values import Values, id_of, is_absent, text_of
from shared.domain.events import Event, InvalidInput, Path, Problem, dump_json, read_event, rejected
from shared.domain.ids import MAX_ID_LENGTH, digest
from shared.domain.orders import MAX_LINES, Line

_NESTED = {
    f"{parent}_{name}": (parent, name)
    for parent, names in {
        "ship_to": ("name", "postcode", "address", "phone"),
        "payment": ("kind", "id", "customer", "method"),
    }.items()
    for name in names
}


def table_orders(name: str, content: str | bytes, options: ReadOptions) -> Batch:
    table = read_table(name, content, ORDERS, options)
    if "payment_kind" not in table.columns:
        # Without a kind, a shop's `Payment Method` is a word for people, such as "Visa".
        for field in ("payment_method", "payment_customer"):
            table.columns.pop(field, None)
    if not table.rows:
        table.notes.append(f"{name} holds no orders.")
    elif not options.currency and not _states_currency(table):
        raise UnreadableFile(f"{name} states no currency. Add a currency column, or name one: --currency GBP")
    orders = by_order(table)
    if too_long := {row.number for rows in orders if len(rows) > MAX_LINES for row in rows}:
        # They are refused whatever they hold, so no time goes into their values.
        table = replace(table, rows=[row for row in table.rows if row.number not in too_long])
    _note_lookalikes(table, "order_id")
    _note_lookalikes(table, "sku")
    return Batch(orders, _OrderReader(table, options).read, table.notes)


def _states_currency(table: Table) -> bool:
    at = table.columns.get("currency")
    return at is not None and any(row.cells[at] for row in table.rows)


def _note_lookalikes(table: Table, field: str) -> None:
    at = table.columns[field]
    seen: dict[str, str] = {}
    for text in dict.fromkeys(map(id_of, dict.fromkeys(row.cells[at] for row in table.rows))):
        folded = unicodedata.normalize("NFKC", text[:MAX_ID_LENGTH]).casefold()
        if (first := seen.setdefault(folded, text)) != text:
            both = listed([first, text])
            table.notes.append(f"{table.name}: {both} look alike, but each is its own {field}.")
            return


class _OrderReader:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table, self._options = table, options
        self._read_cell = lru_cache(maxsize=65_536)(Values(table, options).read)
        self._line_columns = {name: at for name, at in table.columns.items() if name in Line.model_fields}
        self._order_columns = {
            name: at for name, at in table.columns.items() if name not in Line.model_fields
        }
        self._address_columns = _address_columns(table)
        if len(self._address_columns) > 1:
            parts = listed([table.headings[at] for at in self._address_columns])
            table.notes.append(f"{table.name}: the address is joined from {parts}.")
        table.note_unused([*table.columns.values(), *self._address_columns])

    def read(self, rows: list[Row]) -> Event | InvalidInput:
        problems = self._misshapen(rows)
        if problems:
            first = next(filter(self._has_id, rows), rows[0])
            cells = {name: first.cells[at] for name, at in self._order_columns.items()}
            order = {name: id_of(cell) for name, cell in cells.items() if not is_absent(cell)}
            if self._order_columns["order_id"] and all(row.number in self._table.overflowing for row in rows):
                order.pop("order_id", None)  # part of an address may have slipped into its column
            return self._with_rows(rejected(tuple(problems), order), rows)
        order, sources = self._order_fields(rows, problems)
        lines = [self._line(row, order.get("currency", ""), problems) for row in rows]
        if problems:
            return self._with_rows(rejected(tuple(problems), order), rows)

        def locate(path: Path) -> str:
            if len(path) > 1 and isinstance(path[1], int):
                return self._table.place(rows[path[1]], "".join(map(str, path[2:])))
            field = "_".join(map(str, path))
            return self._table.place(sources.get(field, rows[0]), field)

        result = read_event({**_nested(order), "lines": lines}, self._options.conventions, locate)
        return self._with_rows(result, rows) if isinstance(result, InvalidInput) else result

    def _misshapen(self, rows: list[Row]) -> list[Problem]:
        table = self._table
        if len(rows) > MAX_LINES:
            message = f"there are {len(rows):,}, and the limit is {MAX_LINES:,} lines an order"
            return [Problem("lines", message, table.place(rows[0], "lines"))]
        if unnamed := [row for row in rows if not self._has_id(row)]:
            message = "is missing" if unnamed == rows else "is missing, and the row seems to be this order's"
            return [Problem("order_id", message, table.place(row, "order_id")) for row in unnamed]
        return [Problem("", OVERFLOW, table.place(row)) for row in rows if row.number in table.overflowing]

    def _has_id(self, row: Row) -> bool:
        return not is_absent(row.cells[self._order_columns["order_id"]])

    def _order_fields(
        self, rows: list[Row], problems: list[Problem]
    ) -> tuple[dict[str, Any], dict[str, Row]]:
        """What the rows say about the whole order, and the row that says each thing."""
        order: dict[str, Any] = {}
        sources: dict[str, Row] = {}
        currency = self._options.currency or ""
        for field in sorted(self._order_columns, key=lambda name: name != "currency"):
            for cell, row in self._stated(field, rows).items():
                try:
                    value: Any = self._read_cell(field, cell, order.get("currency", currency))
                except ValueError as error:
                    problems.append(Problem(field, str(error), self._table.place(row, field)))
                    continue
                if field not in order or (field == "placed_at" and value < order[field]):
                    order[field], sources[field] = value, row
                elif field != "placed_at" and value != order[field]:
                    message = f"differs from row {sources[field].number} of the same order"
                    problems.append(Problem(field, message, self._table.place(row, field)))
        return {"currency": currency, **order}, sources

    def _stated(self, field: str, rows: list[Row]) -> dict[Cell, Row]:
        """Each spelling of the field among the rows, with the first row that has it."""
        at = self._order_columns[field]
        stated: dict[Cell, Row] = {}
        for row in rows:
            if not is_absent(cell := row.cells[at]):
                stated.setdefault(self._address(row) if field == "ship_to_address" else cell, row)
        return stated

    def _address(self, row: Row) -> str:
        parts = [text_of(row.cells[at]) for at in self._address_columns if at < len(row.cells)]
        is_japanese = not self._table.headings[self._address_columns[0]].isascii()
        return (" " if is_japanese else ", ").join(filter(None, parts))

    def _line(self, row: Row, currency: str, problems: list[Problem]) -> dict[str, object]:
        line = {}
        for field, at in self._line_columns.items():
            if not is_absent(cell := row.cells[at]):
                try:
                    line[field] = self._read_cell(field, cell, currency)
                except ValueError as error:
                    problems.append(Problem(field, str(error), self._table.place(row, field)))
        return line

    def _with_rows(self, result: InvalidInput, rows: list[Row]) -> InvalidInput:
        """Keep the rows as the file has them, unused columns too."""
        records = [_record(self._table.headings, row) for row in rows]
        name_of = cache(plain)
        contents = sorted(
            "\t".join(sorted([f"{name_of(heading)}={text!a}" for heading, text in record.items() if text]))
            for record in records
        )
        return replace(result, payload=dump_json(records), fingerprint=digest(*contents))


def _address_columns(table: Table) -> list[int]:
    if (address := table.columns.get("ship_to_address")) is None:
        return []
    taken = set(table.columns.values())
    parts = [at for at, heading in enumerate(table.headings) if at not in taken and is_address_part(heading)]
    if [plain(table.headings[at]) for at in parts] == ["state"]:  # with no city, it is the order's state
        parts = []
    return sorted([address, *parts])


def _nested(order: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for field, value in order.items():
        if field in _NESTED:
            parent, name = _NESTED[field]
            nested.setdefault(parent, {})[name] = value
        else:
            nested[field] = value
    return nested


def _record(headings: list[str], row: Row) -> dict[str, str]:
    record: dict[str, str] = {}
    for at, (heading, cell) in enumerate(zip_longest(headings, row.cells, fillvalue=""), 1):
        if heading and heading not in record:
            record[heading] = text_of(cell)
        elif cell != "":
            record[f"{heading} (column {at})".lstrip()] = text_of(cell)
    return record

"""One order from its rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from daicho.domain.events import Event, InvalidInput
from daicho.domain.problems import Path, Problem
from daicho.domain.text import Phrase
from daicho_orders.domain.events import rejected
from daicho_orders.domain.orders import MAX_LINES, PARTS
from daicho_orders.reading.addresses import restore_numbers
from daicho_orders.reading.advice import amount_field
from daicho_orders.reading.amounts import Draft, add_amounts
from daicho_orders.reading.cells import Column, Row, id_of, is_absent, listed
from daicho_orders.reading.columns import field_in, map_option
from daicho_orders.reading.grid import OVERFLOW
from daicho_orders.reading.headings import AMOUNTS, SEVERAL
from daicho_orders.reading.line_amounts import postage_rate, refinements
from daicho_orders.reading.lines import LINE_FIELDS, RowLine, read_lines
from daicho_orders.reading.options import ReadOptions
from daicho_orders.reading.order_cells import OrderCells
from daicho_orders.reading.rejects import with_rows
from daicho_orders.reading.statuses import Verdict
from daicho_orders.reading.table import Table
from daicho_orders.reading.unread import is_an_amount
from daicho_orders.reading.values import Values

_NESTED = {f"{part}_{name}": (part, name) for part, model in PARTS.items() for name in model.model_fields}


def shape_problems(table: Table, rows: list[Row]) -> list[Problem]:
    """Returns the problems, such as a row with no id, that make all of the order's cells doubtful."""
    if len(rows) > MAX_LINES:
        message = Phrase(
            "there are {n:,}, and the limit is {limit:,} lines an order", n=len(rows), limit=MAX_LINES
        )
        return [Problem("lines", message, table.place(rows[0], "lines"))]
    if unnamed := [row for row in rows if is_absent(table.cell(row, "order_id"))]:
        message = (
            Phrase("is missing")
            if unnamed == rows
            else Phrase("is missing, and the row seems to be this order's")
        )
        return [Problem("order_id", message, table.place(row, "order_id")) for row in unnamed]
    return [Problem("", OVERFLOW, table.place(row)) for row in rows if row.number in table.overflowing]


class OrderReader:
    def __init__(self, table: Table, options: ReadOptions, needing_a_total: list[Column]) -> None:
        self._table, self._options, self._needing_a_total = table, options, needing_a_total
        self._values = Values(table, options)
        not_the_orders = {*LINE_FIELDS, *SEVERAL, "paid_by", "currency"}
        self._order_keys = [key for key in table.columns if field_in(key) not in not_the_orders]
        self._has_amounts = bool(table.profile or table.keys_of(*AMOUNTS))

    def read(self, item: tuple[list[Row], Verdict]) -> Event | InvalidInput:
        rows, verdict = item
        problems = shape_problems(self._table, rows)
        result = self._refused(rows, problems) if problems else self._order(rows, verdict)
        return with_rows(result, self._table.headings, rows) if isinstance(result, InvalidInput) else result

    def placed_at(self, rows: list[Row]) -> datetime | None:
        cells = OrderCells(self._table, self._values, rows)
        stated = cells.stated("placed_at") if "placed_at" in self._table.columns else []
        return min((moment for moment, _ in stated), default=None)

    def _refused(self, rows: list[Row], problems: list[Problem]) -> InvalidInput:
        table = self._table
        first = next((row for row in rows if not is_absent(table.cell(row, "order_id"))), rows[0])
        order = {
            key: id_of(cell)
            for key in ("order_id", "version")
            if not is_absent(cell := table.cell(first, key))
        }
        if table.columns["order_id"].positions != (0,) and all(
            row.number in table.overflowing for row in rows
        ):
            order.pop("order_id", None)  # part of an address may have slipped into its column
        return rejected(tuple(problems), order)

    def _order(self, rows: list[Row], verdict: Verdict) -> Event | InvalidInput:
        cells = OrderCells(self._table, self._values, rows, self._options.currency or "")
        cells.problems += [verdict.problem] if verdict.problem else []
        order, sources = self._order_fields(cells)
        self._settle_payment(cells, order, verdict)
        self._require_total(cells, order)
        lines = read_lines(cells)
        draft, can_be_added_up = Draft(order, lines), _can_be_added_up(lines)
        if self._has_amounts and can_be_added_up:
            draft = add_amounts(cells, order, lines, self._options.tax_rounding)
        result = self._validated(draft, sources, rows[0])
        if can_be_added_up and not cells.problems:
            result = self._refined(draft, result, sources)
        if isinstance(result, InvalidInput) and "expected_total" in order and not result.problems[0].field:
            result = replace(result, problems=(*result.problems, *self._unread_amounts(rows)))
        if not cells.problems:
            return result
        if isinstance(result, Event):
            return rejected(tuple(cells.problems), order)
        # A faulty cell was left blank, so the model would call it missing, and the sum wrong.
        named = {problem.place for problem in cells.problems}
        others = (problem for problem in result.problems if problem.field and problem.place not in named)
        return replace(result, problems=(*cells.problems, *others))

    def _unread_amounts(self, rows: list[Row]) -> Iterator[Problem]:
        """Yields a problem for each unread column that may be why the order does not come to its total."""
        table = self._table
        for column in self._needing_a_total:
            field = amount_field(column.heading)
            if table.profile or field == "line_total" or column in table.columns.values():
                continue
            if row := next((row for row in rows if is_an_amount(column.cell(row))), None):
                option = map_option(field, column.heading)
                message = Phrase("is not read. If it is part of the total, add {option}", option=option)
                yield Problem("", message, table.place(row, listed([column.heading])))

    def _refined(
        self, pooled: Draft, result: Event | InvalidInput, sources: dict[str, Row]
    ) -> Event | InvalidInput:
        """Returns the fullest reading that is valid, or else `result`, which is what `pooled` gave."""
        if not pooled.amounts and "discount_rate" not in self._table.columns:
            return result
        for draft in refinements(pooled, self._table.profile, self._options.tax_rounding):
            refined = self._validated(draft, sources, pooled.lines[0].row)
            if isinstance(refined, Event):
                if isinstance(result, Event):
                    vars(refined.data)["pooled"] = result.data
                return refined
        return result

    def _validated(self, draft: Draft, sources: dict[str, Row], first_row: Row) -> Event | InvalidInput:
        def locate(path: Path) -> str:
            if len(path) > 1 and isinstance(path[1], int):
                return self._table.place(draft.lines[path[1]].row, "".join(map(str, path[2:])))
            key = "_".join(map(str, path))
            return self._table.place(sources.get(key, first_row), key)

        data = {**self._nested(draft.fields), "lines": [line.fields for line in draft.lines]}
        return self._options.inbound.read_event(data, self._options.conventions, locate)

    def note_unknown_postage_rate(self, orders: list[list[Row]]) -> None:
        """Adds a note that names the first order whose postage or fee can be given no tax rate."""
        table = self._table
        if "tax_rate" not in table.columns or (table.profile and table.profile.fee_tax_rate is not None):
            return
        keys = table.keys_of("shipping", "fee", "line_shipping", "line_fee")
        for rows in orders:
            charged = [key for key in keys if any(is_an_amount(table.cell(row, key)) for row in rows)]
            if not charged or shape_problems(table, rows):
                continue
            cells = OrderCells(table, self._values, rows, self._options.currency or "")
            self._order_fields(cells)  # it settles the currency
            rates = {line.fields.get("tax_rate") for line in read_lines(cells) if line.is_goods}
            if len(rates) > 1 and postage_rate(rates, cells.currency) is None:
                heading = listed([table.columns[charged[0]].heading])
                table.notes.append(
                    f"{table.place(rows[0])}: the tax rate of {heading} is not known, since the goods have "
                    "several rates. Such orders show it with no rate and no tax. To state a rate, give it a "
                    "row of kind fee, or set fee_tax_rate in a --profile."
                )
                return

    def _order_fields(self, cells: OrderCells) -> tuple[dict[str, Any], dict[str, Row]]:
        """What the rows say about the whole order, and the row that says each thing."""
        order: dict[str, Any] = {}
        sources: dict[str, Row] = {}
        for key in [*self._table.keys_of("currency"), *self._order_keys]:
            for value, row in cells.stated(key):
                if key not in order or (key == "placed_at" and value < order[key]):
                    order[key], sources[key] = value, row
                elif key != "placed_at" and value != order[key]:
                    cells.fault(
                        row,
                        key,
                        Phrase("differs from row {number} of the same order", number=sources[key].number),
                    )
            cells.currency = order.get("currency", cells.currency)
        return {"currency": cells.currency, **order}, sources

    def _settle_payment(self, cells: OrderCells, order: dict[str, Any], verdict: Verdict) -> None:
        if self._table.profile:
            order.setdefault("send_mail", False)
        if kind := verdict.payment_kind or (self._table.profile and "paid"):
            stated = order.setdefault("payment_kind", kind).lower()
            if verdict.payment_kind == "paid" and stated not in ("paid", "external"):
                cells.fault(
                    cells.rows[0], "payment_kind", Phrase("must be paid, since the order's status is")
                )
        elif "payment_id" in order and "payment_kind" not in order:
            message = Phrase(
                "is missing beside the payment's id. Add that column, or if the money was taken outside "
                "Daicho's gateway, add {options}",
                options="--map payment_kind==paid --map payment_id=",
            )
            cells.fault(cells.rows[0], "payment_kind", message)

    def _require_total(self, cells: OrderCells, order: dict[str, Any]) -> None:
        if "expected_total" in order or "expected_total" not in self._table.columns or cells.problems:
            return
        amounts = (column.cell(row) for column in self._needing_a_total for row in cells.rows)
        if self._table.profile or any(map(is_an_amount, amounts)):
            cells.fault(
                cells.rows[0], "expected_total", Phrase("is missing, so nothing confirms the order's amounts")
            )

    def _nested(self, order: dict[str, Any]) -> dict[str, Any]:
        nested: dict[str, Any] = {}
        for key, value in order.items():
            if key in _NESTED:
                part, name = _NESTED[key]
                nested.setdefault(part, {})[name] = value
            else:
                nested[key] = value
        for part in nested.keys() & {"ship_to", "bill_to"} if self._table.profile else ():
            restore_numbers(nested[part])
        return nested


def _can_be_added_up(lines: list[RowLine]) -> bool:
    return all("quantity" in line.fields and "unit_price" in line.fields for line in lines)

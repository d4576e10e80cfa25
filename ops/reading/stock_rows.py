"""A stock count from a table with one row per SKU."""

from pydantic import ValidationError

from ops.reading.cells import Row
from ops.reading.grid import OVERFLOW, read_table
from ops.reading.headings import STOCK
from ops.reading.options import ReadOptions, UnreadableFile
from ops.reading.table import Table
from ops.reading.values import Values
from shared.domain.orders import StockCount
from shared.domain.problems import problems_of


def table_stock(name: str, content: str | bytes, options: ReadOptions) -> dict[str, int]:
    table = read_table(name, content, STOCK, options)
    if not table.rows:
        raise UnreadableFile(f"{name} has headings but no rows. Add a row for each SKU.")
    values = Values(table, options)
    stock: dict[str, int] = {}
    first_rows: dict[str, int] = {}
    for row in table.rows:
        count = _count(table, values, row)
        # Two rows may be two shelves or a correction, so neither their sum nor the last is safe.
        if (first := first_rows.setdefault(count.sku, row.number)) != row.number:
            raise _bad_row(table.place(row, "sku"), f"is also in row {first}, and a SKU has one row")
        stock[count.sku] = count.quantity
    return stock


def _count(table: Table, values: Values, row: Row) -> StockCount:
    if row.number in table.overflowing:
        raise _bad_row(table.place(row), OVERFLOW)
    fields: dict[str, object] = {"version": 0}
    for field, column in table.columns.items():
        try:
            fields[field] = values.read(field, cell) if (cell := column.cell(row)) != "" else None
        except ValueError as error:
            raise _bad_row(table.place(row, field), str(error)) from None
    try:
        return StockCount.model_validate(fields)
    except ValidationError as error:
        problem = problems_of(error)[0]
        raise _bad_row(table.place(row, problem.field), problem.message) from None


def _bad_row(place: str, message: str) -> UnreadableFile:
    return UnreadableFile(f"{place}: {message}. Correct the row; no stock was set.")

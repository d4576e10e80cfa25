"""Which rows of a table make one order."""

from collections import defaultdict
from itertools import groupby, pairwise

from ops.reading.options import UnreadableFile
from ops.reading.table import Cell, Row, Table
from ops.reading.values import id_of, is_absent

_BUYER = ("customer_id", "email", "ship_to_name")


def by_order(table: Table) -> list[list[Row]]:
    """Each order's rows.

    A line that seems to have lost its order's id goes with that order and makes it invalid, or the order
    would be charged and shipped without it. Any other row with no id stands alone, but for its exact copies.
    """
    at = table.columns["order_id"]
    _refuse_ids_on_first_rows_only(table)
    orders: dict[str | tuple[Cell, ...], list[Row]] = defaultdict(list)
    runs = [list(run) for _, run in groupby(table.rows, key=lambda row: is_absent(row.cells[at]))]
    for position, run in enumerate(runs):
        above = runs[position - 1][-1] if position else None
        below = runs[position + 1][0] if position + 1 < len(runs) else None
        for row in run:
            named = _row_of_same_order(table, row, above, below) if is_absent(row.cells[at]) else row
            orders[id_of(named.cells[at]) if named else row.cells].append(row)
    return list(orders.values())


def _row_of_same_order(table: Table, row: Row, above: Row | None, below: Row | None) -> Row | None:
    at = table.columns["order_id"]
    if is_absent(row.cells[table.columns["sku"]]):
        return None
    if above and below and id_of(above.cells[at]) == id_of(below.cells[at]):
        return above
    buyer = _buyer(table, row)
    # Some exports name the buyer on an order's first row only.
    if above and _buyer(table, above) and buyer <= _buyer(table, above):
        return above
    return below if below and buyer and buyer <= _buyer(table, below) else None


def _buyer(table: Table, row: Row) -> set[tuple[str, str]]:
    cells = {field: row.cells[table.columns[field]] for field in _BUYER if field in table.columns}
    return {(field, id_of(cell)) for field, cell in cells.items() if not is_absent(cell)}


def _refuse_ids_on_first_rows_only(table: Table) -> None:
    """Read row by row, such a file would ship and charge the first line of each order."""
    at, sku = table.columns["order_id"], table.columns["sku"]
    followers = [
        row
        for above, row in pairwise(table.rows)
        if row.cells[at] == "" and above.cells[at] != "" and row.cells[sku] != ""
    ]
    if len(followers) < 2:
        return
    ids = [id_of(row.cells[at]) for row in table.rows if not is_absent(row.cells[at])]
    if len(set(ids)) == len(ids):
        raise UnreadableFile(
            f"{table.place(followers[0], 'order_id')}: is missing, and the file seems to give the id on each "
            "order's first row only. Fill it in on every row."
        )

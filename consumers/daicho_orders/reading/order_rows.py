"""Orders from a table with one row per line."""

import unicodedata
from dataclasses import replace
from zoneinfo import ZoneInfo

from daicho.domain.ids import MAX_ID_LENGTH
from daicho_orders.domain.orders import MAX_LINES
from daicho_orders.reading.addresses import take_address_parts
from daicho_orders.reading.batch import Batch, Reading
from daicho_orders.reading.cells import Column, Row, column_at, constant, id_of, listed
from daicho_orders.reading.columns import field_in, mapped_fields
from daicho_orders.reading.grid import read_table
from daicho_orders.reading.grouping import by_order
from daicho_orders.reading.headings import AMOUNTS, ORDERS, plain
from daicho_orders.reading.options import ReadOptions, UnreadableFile
from daicho_orders.reading.order_reader import OrderReader, shape_problems
from daicho_orders.reading.statuses import LeftOut, Statuses, Verdict
from daicho_orders.reading.table import Table
from daicho_orders.reading.unread import not_waived, refuse_unread, settle_plain_amounts


def table_orders(name: str, content: str | bytes, options: ReadOptions) -> Batch:
    table = read_table(name, content, ORDERS, options)
    _take_added_fields(table, options)
    orders = by_order(table)
    if too_long := {row.number for rows in orders if len(rows) > MAX_LINES for row in rows}:
        # They are refused whatever they hold, so no time goes into their values.
        table = replace(table, rows=[row for row in table.rows if row.number not in too_long])
    if profile := table.profile:
        zone = ZoneInfo(profile.timezone) if profile.timezone else options.zone
        options = replace(options, currency=profile.currency or options.currency, zone=zone)
    needing_a_total = _settle_columns(table, [rows for rows in orders if len(rows) <= MAX_LINES], options)
    if not orders:
        table.notes.append(f"{name} holds no orders.")
    elif not options.currency and table.rows and not any(table.cell(row, "currency") for row in table.rows):
        raise UnreadableFile(f"{name} states no currency. Add a currency column, or name one: --currency GBP")
    _note_lookalikes(table, "order_id")
    _note_lookalikes(table, "sku")
    unused = [table.headings[at] for at in table.unused()]
    if unused and not profile:
        table.notes.append(f"{name}: not used: {listed(unused)}. To use one: --map field=Column")
    reader = OrderReader(table, options, needing_a_total)
    wanted, left_out = _sorted_by_status(table, orders, reader)
    columns = [(field_in(key), column.heading) for key, column in table.columns.items()]
    reading = Reading(name, profile.name if profile else None, columns, unused)
    reader.note_unknown_postage_rate([rows for rows, _ in wanted])
    return Batch(wanted, reader.read, table.notes, reading, left_out)


def _take_added_fields(table: Table, options: ReadOptions) -> None:
    """Reads each field that the application's model adds from the column of its name, or as --map says."""
    ignored = set(map(plain, options.ignored))
    for field in options.added_fields:
        wanted = options.columns.get(field, field)
        found = [at for at, heading in enumerate(table.headings) if plain(heading) == plain(wanted)]
        if wanted.startswith("=") and wanted not in table.headings:
            table.columns[field] = constant(wanted.removeprefix("="))
        elif not wanted or plain(wanted) in ignored:
            continue
        elif len(found) > 1:
            raise UnreadableFile(f"{table.name} has {len(found)} columns for {field}. Keep only one.")
        elif found:
            table.columns[field] = column_at(table.headings, found[0])
        elif field in options.columns:
            raise UnreadableFile(f"{table.name} has no column {wanted}, which --map names.")


def _settle_columns(table: Table, orders: list[list[Row]], options: ReadOptions) -> list[Column]:
    """Returns the columns of money that are safe only in an order that states its total."""
    if not table.profile:
        if "payment_kind" not in table.columns:
            # Without a kind, a shop's `Payment Method` is a word for people, such as "Visa".
            for field in ("payment_method", "payment_customer", "payment_gateway"):
                table.columns.pop(field, None)
        take_address_parts(table, not_waived(table, options))
        settle_plain_amounts(table, orders, options)
    mapped = mapped_fields(ORDERS, options)
    unconfirmed = (key for key in table.keys_of(*AMOUNTS, "discount_rate") if field_in(key) not in mapped)
    return [*refuse_unread(table, orders, options), *(table.columns[key] for key in unconfirmed)]


def _sorted_by_status(
    table: Table, orders: list[list[Row]], reader: OrderReader
) -> tuple[list[tuple[list[Row], Verdict]], list[LeftOut]]:
    statuses, wanted, left_out = Statuses(table), [], []
    for rows in orders:
        verdict = statuses.of(rows)
        if verdict.reason and not shape_problems(table, rows):
            order_id = id_of(table.cell(rows[0], "order_id"))
            left_out.append(LeftOut(order_id, verdict.reason, table.place(rows[0]), reader.placed_at(rows)))
        else:
            wanted.append((rows, verdict))
    return wanted, left_out


def _note_lookalikes(table: Table, field: str) -> None:
    seen: dict[str, str] = {}
    for text in dict.fromkeys(map(id_of, dict.fromkeys(map(table.columns[field].cell, table.rows)))):
        folded = unicodedata.normalize("NFKC", text[:MAX_ID_LENGTH]).casefold()
        if (first := seen.setdefault(folded, text)) != text:
            both = listed([first, text])
            table.notes.append(f"{table.name}: {both} look alike, but each is its own {field}.")
            return

"""xlsx. The sheet is the one that has the headings."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from io import BytesIO
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ops.reading.headings import Layout
from ops.reading.options import ReadOptions, UnreadableFile
from ops.reading.table import Cell, Row, Table, find_heading, listed, make_table

MAX_UNPACKED_BYTES = 400 * 1024 * 1024
MAX_CELLS = 20_000_000

_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*+(?<!/)>""")


def read_workbook(name: str, data: bytes, layout: Layout, options: ReadOptions) -> Table:
    try:
        _check_size(name, data)
        with CalamineWorkbook.from_filelike(BytesIO(data)) as book:
            return _table(name, book, layout, options)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OverflowError):
        raise UnreadableFile(f"{name} is damaged, or is no workbook. Save it again as xlsx.") from None


def _table(name: str, book: CalamineWorkbook, layout: Layout, options: ReadOptions) -> Table:
    found = []
    best = None
    sheet_names = _sheet_names(name, book, options.sheet)
    for sheet_name in sheet_names:
        sheet = book.get_sheet_by_name(sheet_name)
        heading = find_heading(_rows(sheet), layout, options)
        if heading.required_fields == len(layout.required):
            found.append(sheet_name)
        if heading.row.cells and (best is None or heading.required_fields > best[1].required_fields):
            best = sheet, heading
    if len(found) > 1:
        raise UnreadableFile(
            f'{name} has {len(found)} sheets that fit: {listed(found)}. Name one: --sheet "{found[0]}"'
        )
    if best is None:
        raise UnreadableFile(f"{name} has only empty cells. Export it again.")
    sheet, heading = best
    table = make_table(name, heading.row, _rows(sheet), None, layout, options)
    if others := [other for other in sheet_names if other != sheet.name]:
        table.notes.append(f"{name}: read the sheet {sheet.name}, and not {listed(others)}.")
    _fill_merged(table, sheet)
    return table


def _sheet_names(name: str, book: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if same := [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]:
        return same
    names = listed([sheet.name for sheet in sheets])
    raise UnreadableFile(f"{name} has no sheet {wanted}. Give --sheet one of {names}.")


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is None:
        return
    # iter_rows starts at the sheet's first row, but at its first filled column.
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = tuple(map(_cell, values))
        if cells.count("") < len(cells):
            yield Row(number, cells)


@lru_cache(maxsize=65_536, typed=True)
def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Decimal(f"{value:.15g}")  # the digits that Excel shows, without binary noise
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    return str(value).strip()


def _fill_merged(table: Table, sheet: CalamineSheet) -> None:
    """An order id merged down its rows belongs to each of them, though only the first holds it."""
    merged = sheet.merged_cell_ranges or []
    positions = {row.number: at for at, row in enumerate(table.rows)} if merged else {}
    for (top, left), (bottom, _) in merged:
        column = left - (sheet.start or (0, 0))[1]
        if top + 1 not in positions or column != table.columns.get("order_id"):
            continue
        first = positions[top + 1]
        for at in range(first + 1, len(table.rows)):
            number, cells = table.rows[at]
            if number > bottom + 1 or cells[column] != "":
                break
            filled = (*cells[:column], table.rows[first].cells[column], *cells[column + 1 :])
            table.rows[at] = Row(number, filled)


def _check_size(name: str, data: bytes) -> None:
    """Calamine allocates the whole rectangle around a sheet's cells, and aborts the process if it cannot."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnreadableFile(f"{name} is an archive, but not xlsx. Unpack it, or save it as xlsx or CSV.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UnreadableFile(f"{name} unpacks to more than the limit of 400 MB. Split it, or use CSV.")
        for member in archive.infolist():
            with archive.open(member) as part:
                _check_span(name, part)


def _check_span(name: str, part: IO[bytes]) -> None:
    width = height = 0
    tail = b""
    while chunk := part.read(1024 * 1024):
        if cells := _FILLED_CELL.findall(tail + chunk):
            letters, numbers = zip(*cells, strict=True)
            width = max(width, *map(_column_number, set(letters)))
            height = max(height, *map(int, set(numbers)))
        if width * height > MAX_CELLS:
            raise UnreadableFile(
                f"{name} has a sheet that spans {height:,} rows and {width:,} columns, over the limit of "
                f"{MAX_CELLS:,} cells. Delete the stray cells (Ctrl+End finds the last), or use CSV."
            )
        tail = chunk[-1024:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))

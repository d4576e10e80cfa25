"""Finds the heading row of a grid of cells, and the column of each field."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from ops.reading.headings import Layout, plain
from ops.reading.options import ReadOptions, UnreadableFile

Cell = str | Decimal | datetime
"""Text is stripped, and a blank cell is "". Only a workbook has numbers and times."""

_TITLE_ROWS = 50
_TOTAL = re.compile(r"(grand )?totals?:?|sum|合計|総合?計|計", re.IGNORECASE)


class Row(NamedTuple):
    number: int
    cells: tuple[Cell, ...]


@dataclass
class Table:
    name: str
    headings: list[str]
    columns: dict[str, int]
    """The position of each field that the file has."""
    delimiter: str | None
    rows: list[Row] = field(default_factory=list)
    overflowing: set[int] = field(default_factory=set)
    """Rows with more cells than there are headings, whose values may have slipped a column."""
    notes: list[str] = field(default_factory=list)

    def place(self, row: Row, field: str = "") -> str:
        return f"{self.name}, row {row.number}" + (f", {field}" if field else "")

    def note_unused(self, used: Iterable[int]) -> None:
        taken = set(used)
        if unused := [heading for at, heading in enumerate(self.headings) if heading and at not in taken]:
            self.notes.append(f"{self.name}: not used: {listed(unused)}. To use one: --map field=Column")


def listed(names: Sequence[str], limit: int = 30) -> str:
    shown = ", ".join("".join(filter(str.isprintable, name[:40])) for name in names[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


class Heading(NamedTuple):
    """The row that looks most like the headings."""

    required_fields: int
    row: Row


def find_heading(rows: Iterator[Row], layout: Layout, options: ReadOptions) -> Heading:
    mapped = {plain(heading): name for name, heading in _mapped(layout, options).items() if heading}
    best, best_score = Heading(0, Row(0, ())), (0, 0, False)
    for row in islice(rows, _TITLE_ROWS):
        names = [cell for cell in row.cells[:1000] if isinstance(cell, str) and 0 < len(cell) < 200]
        fields = {mapped.get(plain(name)) or (layout.recognise(name) or ("",))[0] for name in names} - {""}
        score = (len(fields.intersection(layout.required)), len(fields), len(names) > 1)
        if score > best_score or not best.row.cells:
            best, best_score = Heading(score[0], row), score
        if best.required_fields == len(layout.required):
            break
    return best


def make_table(
    name: str, heading: Row, rows: Iterable[Row], delimiter: str | None, layout: Layout, options: ReadOptions
) -> Table:
    headings = [str(cell) for cell in heading.cells]
    table = Table(name, headings, _columns(name, headings, layout, options), delimiter)
    names = set(headings) - {""}
    for row in rows:
        if row.number <= heading.number or row.cells == heading.cells:  # joined exports repeat the headings
            continue
        if not names.isdisjoint(row.cells) and len(names.intersection(row.cells)) >= len(layout.required):
            raise UnreadableFile(
                f"{table.place(row)} starts a table with other columns. Give it its own file."
            )
        table.rows.append(row)
    if heading.number > 1:
        table.notes.append(f"{name}: the headings are in row {heading.number}; nothing above them was read.")
    _square(table)
    _drop_total(table)
    return table


def _mapped(layout: Layout, options: ReadOptions) -> dict[str, str]:
    """The pairs of --map that concern this kind of file."""
    known = ((layout.recognise(name), heading) for name, heading in options.columns.items())
    return {found[0]: heading for found, heading in known if found}


def _columns(name: str, headings: list[str], layout: Layout, options: ReadOptions) -> dict[str, int]:
    its_columns = f"Its columns are {listed([heading for heading in headings if heading])}."
    mapped = _mapped(layout, options)
    candidates: dict[str, list[tuple[int, int]]] = {}
    for field_name, wanted in mapped.items():
        if wanted:
            same = [at for at, heading in enumerate(headings) if plain(heading) == plain(wanted)]
            if same:
                candidates[field_name] = [(int(headings[at] != wanted), at) for at in same]
            elif layout.maps_are_binding:
                raise UnreadableFile(f"{name} has no column {wanted}, which --map names. {its_columns}")
    taken = {min(found)[1] for found in candidates.values()}
    settled = {*candidates, *(field_name for field_name, wanted in mapped.items() if not wanted)}
    for at, heading in enumerate(headings):
        if at not in taken and (found := layout.recognise(heading)) and found[0] not in settled:
            candidates.setdefault(found[0], []).append((found[1], at))

    if missing := [field_name for field_name in layout.required if field_name not in candidates]:
        taken = {at for found in candidates.values() for _, at in found}
        spare = [heading for at, heading in enumerate(headings) if heading and at not in taken]
        example = _map_option(missing[0], spare[0] if len(spare) == 1 else "Column")
        raise UnreadableFile(
            f"{name} has no column for {', '.join(missing)}. {its_columns} Name one: {example}"
        )
    return {
        field_name: _surest(name, field_name, found, headings) for field_name, found in candidates.items()
    }


def _surest(name: str, field_name: str, found: list[tuple[int, int]], headings: list[str]) -> int:
    rank, first = min(found)
    rivals = [headings[at] for other, at in found if other == rank]
    if len(rivals) > 1:
        remedy = f"Name one: {_map_option(field_name, rivals[0])}"
        if len(set(rivals)) == 1:
            remedy = "Remove or rename all but one."
        raise UnreadableFile(f"{name} has {len(rivals)} columns for {field_name}: {listed(rivals)}. {remedy}")
    return first


def _map_option(field_name: str, heading: str) -> str:
    pair = f"{field_name}={listed([heading])}"
    return f"--map {pair}" if heading.isalnum() else f'--map "{pair}"'


def _square(table: Table) -> None:
    """Pad short rows as far as the fields reach, and mark long ones."""
    width, reach = len(table.headings), max(table.columns.values()) + 1
    # Some programs end every row but the first with a delimiter.
    usual = max(width, min((len(row.cells) for row in table.rows), default=0))
    last_is_required = width - 1 in (table.columns.get(name) for name in ("quantity", "unit_price"))
    for at, (number, cells) in enumerate(table.rows):
        if len(cells) < reach:
            table.rows[at] = Row(number, cells + ("",) * (reach - len(cells)))
        elif len(cells) > width and (any(cells[width:]) or (len(cells) > usual and not last_is_required)):
            table.overflowing.add(number)


def _drop_total(table: Table) -> None:
    """A last row whose only word is `Total` is the sheet's sum, not a line."""
    if len(table.rows) > 1:
        last = table.rows[-1]
        words = [cell for cell in last.cells if isinstance(cell, str) and any(map(str.isalpha, cell))]
        ids = [last.cells[table.columns[name]] for name in ("order_id", "sku") if name in table.columns]
        if len(words) == 1 and _TOTAL.fullmatch(words[0]) and set(ids) <= {"", words[0]}:
            table.notes.append(f"{table.place(table.rows.pop())} was left out as a row of totals.")

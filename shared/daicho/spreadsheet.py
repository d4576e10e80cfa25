"""CSV that a spreadsheet opens correctly, and in which no value is a formula."""

import csv
import io
import re
from collections.abc import Iterable
from decimal import Decimal

# Where a spreadsheet may start a cell (some split on semicolons or tabs, and then ignore the quotes),
# if a formula follows. An apostrophe is escaped too, so that the escape can be undone.
_BEFORE_A_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?='|[\s"\x00]*[-=+@－＝＋＠])""")


def render_csv(header: Iterable[str], rows: Iterable[Iterable[str | Decimal | None]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(cell_of, row) for row in rows)
    # Without the byte order mark, Excel reads the file in the local code page.
    return text.getvalue().encode("utf-8-sig")


def cell_of(value: str | Decimal | None) -> str:
    """A number keeps its minus sign, so that a spreadsheet can add it up."""
    return f"{value:f}" if isinstance(value, Decimal) else _BEFORE_A_FORMULA.sub("'", value or "")

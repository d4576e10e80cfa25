"""What must be done to a workbook's XML before Calamine sees it."""

import re
from io import BytesIO
from typing import IO
from zipfile import ZipFile

from ops.reading.options import UnreadableFile

MAX_UNPACKED_BYTES = 400 * 1024 * 1024
MAX_CELLS = 20_000_000
UNCALCULATED = "#UNCALCULATED"

_FILLED_CELL = re.compile(rb"""c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*+(?<!/)>""")
_MAY_HOLD_FAULTS = re.compile(rb' t="e"|</f>(?:<v ?/>|<v></v>)?</c>')
_ERROR = re.compile(rb'(<c [^<>]{0,200}?)t="e"')
_NO_RESULT = re.compile(rb'<c (r="\w+")(?: s="\d+"| t="n")*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>')


def prepared(name: str, data: bytes) -> bytes:
    """The workbook, if it is within the limits, with failed formulas turned into text."""
    with ZipFile(BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnreadableFile(f"{name} is an archive, but not xlsx. Unpack it, or save it as xlsx or CSV.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UnreadableFile(f"{name} unpacks to more than the limit of 400 MB. Split it, or use CSV.")
        has_faults = False
        for member in archive.infolist():
            with archive.open(member) as part:
                has_faults |= _scan(name, part)
        return _with_faults_as_text(archive) if has_faults else data


def _scan(name: str, part: IO[bytes]) -> bool:
    """Check the part's span, and tell whether it may hold failed formulas.

    Calamine allocates the whole rectangle around a sheet's cells, and aborts the process if it cannot.
    """
    width = height = 0
    has_faults = False
    tail = b""
    while chunk := part.read(1024 * 1024):
        xml, tail = tail + chunk, chunk[-1024:]
        has_faults = has_faults or ((b'"e"' in xml or b"</f>" in xml) and bool(_MAY_HOLD_FAULTS.search(xml)))
        if cells := _FILLED_CELL.findall(xml):
            width = max(width, *map(_column_number, {letters for letters, _ in cells}))
            height = max(height, *map(int, {number for _, number in cells}))
        if width * height > MAX_CELLS:
            raise UnreadableFile(
                f"{name} has a sheet that spans {height:,} rows and {width:,} columns, over the limit of "
                f"{MAX_CELLS:,} cells. Delete the stray cells (Ctrl+End finds the last), or use CSV."
            )
    return has_faults


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _with_faults_as_text(archive: ZipFile) -> bytes:
    """Calamine reads `#N/A` as a blank, which would turn a failed look-up of a tax rate into no tax."""
    no_result = rb'<c \1 t="str"><v>%b</v></c>' % UNCALCULATED.encode()
    buffer = BytesIO()
    with ZipFile(buffer, "w") as copy:
        for member in set(archive.namelist()):
            copy.writestr(member, _NO_RESULT.sub(no_result, _ERROR.sub(rb'\1t="str"', archive.read(member))))
    return buffer.getvalue()

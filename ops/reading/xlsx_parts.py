"""What must be done to a workbook's XML before Calamine sees it."""

import re
from collections.abc import Mapping
from io import BytesIO
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

from ops.reading.options import UnreadableFile

MAX_UNPACKED_BYTES = 400 * 1024 * 1024
MAX_CELLS = 20_000_000
UNCALCULATED = "#UNCALCULATED"

_FILLED_CELL = re.compile(rb"""c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*+(?<!/)>""")
_MAY_HOLD_FAULTS = re.compile(rb' t="e"|</f>(?:<v ?/>|<v></v>)?</c>')
_ERROR = re.compile(rb'(<c [^<>]{0,200}?)t="e"')
_NO_RESULT = re.compile(rb'<c (r="\w+")(?: s="\d+"| t="n")*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>')
_STYLED_NUMBER = re.compile(rb'<c (r="\w+") s="(\d+)"(?: t="n")?><v>(\d{1,15})(?:\.0)?</v></c>')
# Such as 00000 and 000-0000. Excel's own format for Japanese postcodes has shorter forms before it.
_PADDED = re.compile(r"(?:\[<=9+\][0-]+;)*(0[0-]{0,30}0)")
_STYLES = "xl/styles.xml"


def prepared(name: str, data: bytes) -> bytes:
    """The workbook, if it is within the limits, with failed formulas and padded numbers turned into text."""
    with ZipFile(BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnreadableFile(f"{name} is an archive, but not xlsx. Unpack it, or save it as xlsx or CSV.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UnreadableFile(f"{name} unpacks to more than the limit of 400 MB. Split it, or use CSV.")
        has_faults = False
        for member in archive.infolist():
            with archive.open(member) as part:
                has_faults |= _scan(name, part)
        padded = _padded_styles(archive)
        return _rewritten(archive, padded) if has_faults or padded else data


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


def _padded_styles(archive: ZipFile) -> dict[bytes, str]:
    """The formats that show a whole number with leading zeros, by the number of the cell's style."""
    if _STYLES not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read(_STYLES))
    formats = {
        it.get("numFmtId"): match[1]
        for it in styles.iterfind("{*}numFmts/{*}numFmt")
        if (match := _PADDED.fullmatch(re.sub(r'["\\]', "", it.get("formatCode", ""))))
    }
    used = (it.get("numFmtId") for it in styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % style: formats[it] for style, it in enumerate(used) if it in formats}


def _as_shown(number: str, padded_format: str) -> str:
    digits = list(number.zfill(padded_format.count("0")))
    from_the_right = [digits.pop() if it == "0" else it for it in reversed(padded_format)]
    return "".join([*digits, *reversed(from_the_right)])


def _rewritten(archive: ZipFile, padded: Mapping[bytes, str]) -> bytes:
    """Calamine reads the postcode 060-0001 as 600001, and a tax rate whose look-up failed as no tax."""

    def as_text(cell: re.Match[bytes]) -> bytes:
        if cell[2] not in padded:
            return cell[0]
        shown = _as_shown(cell[3].decode(), padded[cell[2]])
        return b'<c %b t="str"><v>%b</v></c>' % (cell[1], shown.encode())

    no_result = rb'<c \1 t="str"><v>%b</v></c>' % UNCALCULATED.encode()
    buffer = BytesIO()
    with ZipFile(buffer, "w") as copy:
        for member in set(archive.namelist()):
            xml = _NO_RESULT.sub(no_result, _ERROR.sub(rb'\1t="str"', archive.read(member)))
            copy.writestr(member, _STYLED_NUMBER.sub(as_text, xml) if padded else xml)
    return buffer.getvalue()

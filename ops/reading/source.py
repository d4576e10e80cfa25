"""A file's content: text, or the bytes of a workbook."""

import math
from pathlib import Path

from ops.reading.options import ReadOptions, UnreadableFile

MAX_FILE_BYTES = 200 * 1024 * 1024

# With ascii among them, charset-normalizer takes clean UTF-8 without weighing the rest.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp932", "cp1252"]
_LEGACY = {"cp932": "Shift_JIS", "cp1252": "Windows-1252"}
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def load(path: Path, options: ReadOptions) -> tuple[str | bytes, list[str]]:
    """The content, and notes on how it was decoded."""
    data = _bytes(path)
    if data.startswith(_ZIP):
        return data, []
    if data.startswith(_OLD_OFFICE):
        raise UnreadableFile(
            f"{path.name} is an old Excel file (xls), or has a password. Save it as xlsx without one."
        )
    text, encoding = _decode(path.name, data, options)
    text = text.removeprefix("\ufeff").removesuffix("\x1a")
    if not text or text.isspace():
        raise UnreadableFile(f"{path.name} is empty. Export it again.")
    if encoding in _LEGACY and not options.encoding:
        return text, [f"{path.name} was read as {_LEGACY[encoding]}. If it is not, name its --encoding."]
    return text, []


def _bytes(path: Path) -> bytes:
    too_large = UnreadableFile(f"{path.name} is over the limit of 200 MB a file. Split it between orders.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size to check first
    except OSError as error:
        raise UnreadableFile(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large
    return data


def _decode(name: str, data: bytes, options: ReadOptions) -> tuple[str, str]:
    from charset_normalizer import from_bytes

    if encoding := options.encoding:
        try:
            return data.decode(encoding), encoding
        except LookupError:
            raise UnreadableFile(f"--encoding {encoding} is not known. Try utf-8, cp932 or cp1252.") from None
        except UnicodeError:
            raise UnreadableFile(f"{name} is not {encoding} text. Name another --encoding.") from None
    # A table of codes and figures is messier than prose, so there is no threshold.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    # The ranking is by looks, where English headings outvote a few kanji.
    likely = "cp932" if _is_in_yen(data, options) else None
    match = min(matches, key=lambda it: (it.encoding != "utf_8", it.encoding != likely), default=None)
    if match is None:
        raise UnreadableFile(
            f"{name} is not text in UTF-8, UTF-16, Shift_JIS or Windows-1252. "
            "Save it as CSV UTF-8 or xlsx, or name its --encoding."
        )
    return str(match), match.encoding


def _is_in_yen(data: bytes, options: ReadOptions) -> bool:
    stated = {code for code in ("JPY", "EUR", "GBP", "USD") if code.encode() in data}
    return options.currency == "JPY" or stated == {"JPY"}

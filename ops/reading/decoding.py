"""Bytes to text."""

import math
from contextlib import suppress

from ops.reading.options import UnreadableFile

LEGACY = {"cp932": "Shift_JIS", "cp1252": "Windows-1252"}

_ENCODINGS = ["utf_16", "utf_32", *LEGACY]
_CHUNK, _MOST_CHUNKS = 512, 256
_USUAL_CHAOS = 2
"""How much chaos the library commonly finds for each two-byte character of sound Japanese names."""


def decode(name: str, data: bytes) -> tuple[str, str]:
    """The text, and its encoding. benchmarks/encodings.py measures how often that is right."""
    # Valid UTF-8 is never put to the library, which judges by looks and can prefer its garbled twin.
    with suppress(UnicodeDecodeError):
        return data.decode(), "utf_8"
    from charset_normalizer import from_bytes

    readings = from_bytes(
        data,
        steps=max(5, min(_MOST_CHUNKS, (len(data) - 1) // _CHUNK)),
        chunk_size=_CHUNK,
        cp_isolation=_ENCODINGS,
        threshold=math.inf,  # a table of codes and figures is messier than prose
        preemptive_behaviour=False,
    )
    if (best := readings.best()) is None:
        raise UnreadableFile(
            f"{name} is not text in UTF-8, UTF-16, Shift_JIS or Windows-1252. "
            "Save it as CSV UTF-8 or xlsx, or name its --encoding."
        )
    # Between readings that look as good, the library goes by the language of the whole, which English
    # headings decide whatever the names are in.
    for other in readings:
        two_byte_share = other.multi_byte_usage - best.multi_byte_usage
        if two_byte_share >= 0 and other.chaos - best.chaos < _USUAL_CHAOS * two_byte_share:
            raise UnreadableFile(
                f"{name} may be Shift_JIS or Windows-1252, and the wrong one would garble its names. "
                "Save it as CSV UTF-8, or say which: --encoding cp932 (Japanese) or --encoding cp1252"
            )
    return str(best), best.encoding

"""Bytes to text."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatches

_ENCODINGS = ["utf_16", "utf_32", "cp932", "cp1252"]


def decodings(data: bytes) -> "CharsetMatches":
    """For bytes that are not UTF-8: the text in each encoding that shops use and they allow, best first."""
    from charset_normalizer import from_bytes

    # A table of codes and figures is messier than prose, so there is no threshold.
    return from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)

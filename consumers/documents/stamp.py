"""A PDF's creation date. It is in the zone of the dates on the page, so it tells the date that it bears."""

import re
from datetime import datetime

# Earlier releases wrote UTC, as `Z`, whatever the page said. Such a stamp tells nothing, and does not match.
_STAMP = re.compile(rb"/CreationDate \(D:(\d{14}[+-]\d\d)'(\d\d)'\)")


def stamp(at: datetime) -> str:
    offset = f"{at:%z}"
    return f"D:{at:%Y%m%d%H%M%S}{offset[:3]}'{offset[3:5]}'"


def stamped_at(pdf: bytes) -> datetime | None:
    found = _STAMP.search(pdf)
    return datetime.strptime((found[1] + found[2]).decode(), "%Y%m%d%H%M%S%z") if found else None

"""Azure's limits on a transaction, checked alike by every table adapter. Azurite checks only some."""

import re
from collections.abc import Sequence

from shared.domain.outcomes import Permanent
from shared.ports import MAX_BODY_UNITS, MAX_KEY_LENGTH, MAX_TRANSACTION_BYTES, MAX_WRITES, Write

_KEY = re.compile(rf"[ -\"$-.0->@-\[\]-~]{{1,{MAX_KEY_LENGTH}}}")  # printable ASCII without # / ? \


def check_transaction(partition: str, writes: Sequence[Write]) -> None:
    if len(writes) > MAX_WRITES:
        raise _broken(f"{len(writes)} rows in one transaction")
    keys = {write.key for write in writes}
    if len(keys) < len(writes):
        raise _broken("a row appears twice in one transaction")
    if not (_KEY.fullmatch(partition) and all(map(_KEY.fullmatch, keys))):
        raise _broken("a key is too long, or holds a character that keys cannot")
    total = 0
    for write in writes:
        body = write.body or ""
        size = 2 * len(body) if body.isascii() else len(body.encode("utf-16-le"))
        if size > 2 * MAX_BODY_UNITS:
            raise _broken(f"a row of {size:,} bytes")
        total += size
    if total > MAX_TRANSACTION_BYTES:
        raise _broken(f"a transaction of {total:,} bytes")


def _broken(detail: str) -> Permanent:
    return Permanent("table limit", detail)

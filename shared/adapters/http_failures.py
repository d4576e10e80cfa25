"""What an HTTP error means for the attempt that met it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from shared.domain.outcomes import Failure, Permanent, Transient

_PASSING = {408, 409, 424, 425}


def failure_for(service: str, status: int, headers: Mapping[str, str], note: str = "") -> Failure:
    detail = f"HTTP {status}, {note}" if note else f"HTTP {status}"
    if status == 429:
        return Transient(f"{service} is throttling", detail, retry_after=_retry_after(headers))
    if status in _PASSING or status >= 500:
        return Transient(f"{service} unavailable", detail, retry_after=_retry_after(headers))
    if status in (401, 403):
        return Permanent(f"{service} refused the credentials", detail)
    return Permanent(f"{service} refused the request", detail)


def _retry_after(headers: Mapping[str, str]) -> timedelta | None:
    value = headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        if value.isdigit():
            return timedelta(seconds=int(value))
        return max(parsedate_to_datetime(value).replace(tzinfo=UTC) - datetime.now(UTC), timedelta())
    return None

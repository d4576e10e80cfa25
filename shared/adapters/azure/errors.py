"""The errors of Azure's HTTP services, as failures. Only the status of a reply is passed on."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from azure.core.exceptions import AzureError, ClientAuthenticationError, ResourceNotFoundError

from shared.domain.outcomes import Failure, Permanent, Transient


@contextmanager
def translated(service: str) -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        raise _failure(service, error) from None
    except AttributeError as error:
        # The table SDK's insert trips over any error that came without a reply.
        if not isinstance(error.__context__, AzureError):
            raise
        raise _failure(service, error.__context__) from None


def sign_in_failed() -> Transient:
    """Transient, because a managed identity's endpoint has outages like any other service."""
    return Transient("sign-in failed", "no token from Entra ID: run `az login`, or check AZURE_CLIENT_ID")


def _failure(service: str, error: AzureError) -> Failure:
    # The Event Grid SDK's 404 has lost its status.
    status = 404 if isinstance(error, ResourceNotFoundError) else getattr(error, "status_code", None)
    if status is None and isinstance(error, ClientAuthenticationError):
        return sign_in_failed()
    if status in (401, 403):
        return Permanent(f"{service} access denied", f"HTTP {status}: check the roles, key and firewall")
    # A 409 that gets this far is a table or container that is still being deleted.
    if status and 400 <= status < 500 and status not in (408, 409, 429):
        return Permanent(f"{service} refused the request", f"HTTP {status}")
    detail = f"HTTP {status}" if status else "no reply"
    return Transient(f"{service} unavailable", detail, retry_after=_retry_after(error))


def _retry_after(error: AzureError) -> timedelta | None:
    response = getattr(error, "response", None)
    seconds = "" if response is None else response.headers.get("Retry-After", "")
    return timedelta(seconds=int(seconds)) if seconds.isdecimal() else None

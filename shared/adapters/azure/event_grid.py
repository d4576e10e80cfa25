"""An Event Grid topic that takes CloudEvents."""

from collections.abc import Sequence
from typing import Any

import msgspec
from azure.core.credentials import AzureKeyCredential, TokenCredential
from azure.core.exceptions import HttpResponseError
from azure.eventgrid import EventGridPublisherClient

from shared.adapters.azure import credentials
from shared.adapters.azure.errors import translated
from shared.adapters.azure.transport import CONNECT_SECONDS, READ_SECONDS
from shared.domain.messages import OutboundEvent

# A request may hold 1 MB. An event has ids only, and stays under 8 KB however JSON must escape them.
_BATCH = 100
# Given with each call, because the client drops the options that it is built with. The outbox retries.
_CALL: dict[str, Any] = {
    "retry_total": 0,
    "connection_timeout": CONNECT_SECONDS,
    "read_timeout": READ_SECONDS,
}


class EventGridTopic:
    def __init__(self, endpoint: str, credential: TokenCredential | AzureKeyCredential | None = None) -> None:
        self._client = EventGridPublisherClient(endpoint, credential or credentials.credential())

    def publish(self, events: Sequence[OutboundEvent]) -> None:
        for start in range(0, len(events), _BATCH):
            with translated("topic"):
                self._client.send(msgspec.to_builtins(list(events[start : start + _BATCH])), **_CALL)

    def check(self) -> None:
        """Send an empty batch. A topic that objects to it has at least let the caller in."""
        with translated("topic"):
            try:
                self._client.send([], **_CALL)
            except HttpResponseError as error:
                if error.status_code != 400:
                    raise

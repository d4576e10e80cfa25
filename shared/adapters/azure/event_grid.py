"""An Event Grid topic that takes CloudEvents."""

from collections.abc import Sequence

import msgspec
from azure.core.credentials import AzureKeyCredential, TokenCredential
from azure.eventgrid import EventGridPublisherClient

from shared.adapters.azure import credentials
from shared.adapters.azure.errors import translated
from shared.adapters.azure.transport import transport
from shared.domain.messages import OutboundEvent

# A request may hold 1 MB. An event has ids only, and stays under 8 KB however JSON must escape them.
_BATCH = 100


class EventGridTopic:
    def __init__(self, endpoint: str, credential: TokenCredential | AzureKeyCredential | None = None) -> None:
        self._client = EventGridPublisherClient(
            endpoint,
            credential or credentials.credential(),
            transport=transport(),
            # One retry replaces a dropped connection. When the topic is busy, the outbox does the waiting.
            retry_total=1,
            retry_status=0,
        )

    def publish(self, events: Sequence[OutboundEvent]) -> None:
        for start in range(0, len(events), _BATCH):
            with translated("topic"):
                self._client.send(msgspec.to_builtins(list(events[start : start + _BATCH])))

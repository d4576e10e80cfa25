"""Sends the messages and events that a transaction left in the outbox."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from msgspec import json

from shared.domain.outcomes import Failure
from shared.engine.store.rows import OutboxItem
from shared.ports import Conflict, Files, Message, Queues, Table, Topic, Write
from shared.telemetry import log


class Outside(Protocol):
    """What a commit reaches beyond the table. Each is connected to on first use."""

    @property
    def files(self) -> Files: ...
    @property
    def queues(self) -> Queues: ...
    @property
    def topic(self) -> Topic: ...


class Outbox:
    def __init__(self, table: Table, adapters: Outside) -> None:
        self._table = table
        self.adapters = adapters

    def flush(self, partition: str, outbox: Mapping[str, OutboxItem]) -> None:
        """Send and delete rows that have just committed. Whatever this leaves, the relay sends."""
        sent = []
        for key, item in outbox.items():
            try:
                self.send(item)
                sent.append(Write(key, None))
            except Failure as failure:
                log.warning("Left for the relay: %s", failure, extra={"order_id": item.order_id})
        if sent:
            with suppress(Conflict, Failure):
                self._table.commit(partition, sent)

    def send(self, item: OutboxItem) -> None:
        if message := item.message:
            body = json.encode(message)
            self.adapters.queues.send(
                message.task, Message(message.message_id, body, item.due_at, message.traceparent)
            )
        if item.event:
            self.adapters.topic.publish([item.event])

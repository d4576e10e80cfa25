"""Sends the messages and events that a transaction left in the outbox, and has their rows deleted.

Deleting them would cost a round trip for each step. So when a transaction starts another task, its message
goes last and names the rows. It proves that all of them were sent, and its claim deletes them.

Publishing would cost another. So while one task quickly follows another, the events travel in their messages,
and the last task publishes them in one request. Their rows stay until then, so that a crash loses none.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime, timedelta
from typing import Protocol

from msgspec import json
from msgspec.structs import replace

from daicho.domain.ids import key_part
from daicho.domain.messages import OutboundEvent, Sent, TaskMessage
from daicho.domain.outcomes import Failure
from daicho.engine.store import keys
from daicho.engine.store.formats import dump
from daicho.engine.store.rows import HANDED_ON_FOR, OutboxItem
from daicho.ports import Conflict, Files, Message, Queues, Table, Topic, Write
from daicho.telemetry import log

GRACE = timedelta(seconds=20)
"""The relay leaves a younger row alone, because a worker is most likely seeing to it."""

_CLOCK_MARGIN = timedelta(minutes=1)
_EVENTS_TRAVEL_FOR = timedelta(seconds=2)
_EVENTS_IN_A_MESSAGE = 10

Items = Mapping[str, OutboxItem]
"""The keys are those of their rows."""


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
        self._thread = threading.local()

    @contextmanager
    def within(self, transaction: AbstractContextManager[None]) -> Iterator[None]:
        """For a transaction that holds the ledger, the queues and the topic alike, and so needs no rows."""
        with transaction:
            self._thread.is_atomic = True
            try:
                yield
            finally:
                self._thread.is_atomic = False

    @contextmanager
    def gathering_payloads(self) -> Iterator[dict[str, bytes]]:
        """Leaves the payloads to the caller, who must store them before its transaction commits."""
        self._thread.payloads = {}
        try:
            yield self._thread.payloads
        finally:
            del self._thread.payloads

    def keep_payload(self, name: str, payload: bytes) -> None:
        if (gathered := getattr(self._thread, "payloads", None)) is None:
            self.adapters.files.create(name, payload)
        else:
            gathered.setdefault(name, payload)

    @property
    def is_atomic(self) -> bool:
        return getattr(self._thread, "is_atomic", False)

    def rows(self, new: Items, taken_over: Items) -> list[Write]:
        """Returns the writes that must commit with the change. The events `taken_over` have their rows."""
        if self.is_atomic:
            return []
        items = {**taken_over, **new}
        handed_on = items.keys() - _travelling(items).keys() if _carrier(items) else set()
        return [Write(key, dump(replace(item, handed_on=key in handed_on))) for key, item in new.items()]

    def flush(self, partition: str, new: Items, taken_over: Items) -> None:
        """Sends what has just committed. Whatever this leaves, the relay sends."""
        if self.is_atomic:
            if unsent := self._try(new):
                self._table.commit(partition, [Write(key, dump(new[key])) for key in unsent])
            return
        items = {**taken_over, **new}
        carrier, travelling = _carrier(items), _travelling(items)
        due = {key: item for key, item in items.items() if key not in travelling}
        unsent = self._try({key: item for key, item in due.items() if key != carrier})
        if carrier:
            unsent += self._try({carrier: _carrying(items[carrier], () if unsent else due, travelling)})
            if not unsent:
                return
        # Written again, they are no longer handed on, so the relay need not wait.
        left = [Write(key, dump(new[key])) for key in unsent if carrier and key in new]
        if writes := left + [Write(key, None) for key in due if key not in unsent]:
            with suppress(Conflict, Failure):
                self._table.commit(partition, writes)

    def send(self, items: Sequence[OutboxItem]) -> None:
        for item in items:
            if message := item.message:
                body = json.encode(message)
                self.adapters.queues.send(
                    message.task, Message(message.message_id, body, item.due_at, message.traceparent)
                )
        if events := [item.event for item in items if item.event]:
            self.adapters.topic.publish(events)

    def _try(self, items: Items) -> list[str]:
        """Sends each message by itself and the events together, and returns the keys of those that failed."""
        requests = [[key] for key, item in items.items() if item.message]
        requests.append([key for key, item in items.items() if item.event])
        unsent = []
        for request in filter(None, requests):
            try:
                self.send([items[key] for key in request])
            except Failure as failure:
                log.warning("Left for the relay: %s", failure, extra={"order_id": items[request[0]].order_id})
                unsent += request
        return unsent


def items_of(events: Iterable[OutboundEvent]) -> dict[str, OutboxItem]:
    return {
        keys.OUTBOX + event.id: OutboxItem(order_id=event.subject, created_at=event.time, event=event)
        for event in events
    }


def not_yet_the_relays(events: Iterable[OutboundEvent], now: datetime) -> dict[str, OutboxItem]:
    """Returns those of a message's events that its handler is still to publish."""
    return items_of(event for event in events if now - event.time < GRACE)


def rows_proven_sent(message: TaskMessage, now: datetime) -> list[str]:
    """Those that its claim may delete. Once the relay may have deleted them, trying would fail the claim."""
    if not message.sent or now - message.sent.at >= HANDED_ON_FOR - _CLOCK_MARGIN:
        return []
    return [f"{keys.OUTBOX}{key_part(message.order_id)}:{name}" for name in message.sent.rows]


def _carrier(items: Items) -> str | None:
    """Returns the key of the first message that is due at once."""
    return next((key for key, item in items.items() if item.message and not item.due_at), None)


def _travelling(items: Items) -> Items:
    """Returns the events that go on in the carrier, which are all or none."""
    events = {key: item for key, item in items.items() if item.event}
    if not (carrier := _carrier(items)) or len(events) > _EVENTS_IN_A_MESSAGE:
        return {}
    since = items[carrier].created_at - _EVENTS_TRAVEL_FOR
    return events if all(item.created_at > since for item in events.values()) else {}


def _carrying(item: OutboxItem, sent_keys: Iterable[str], travelling: Items) -> OutboxItem:
    assert item.message is not None
    rows = tuple(key.partition(":")[2] for key in sent_keys)
    events = tuple(other.event for other in travelling.values() if other.event)
    sent = Sent(item.created_at, rows) if rows else None
    return replace(item, message=replace(item.message, sent=sent, unpublished=events))

"""The control table: what is about the whole system, and look-ups from other ids to orders."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from shared.domain.ids import key_part
from shared.engine.store import keys
from shared.engine.store.rows import Note, R, Record, dump, load
from shared.ports import ABSENT, Conflict, Table, Write
from shared.telemetry import Signal, emit

SYSTEM = "system"
HEARTBEAT = "heartbeat"
DEPLOYMENT = "deployment"
WORKED_WITH = "worked-with"

_ATTENDED = "attended|"
_LOOKUP = "lookup|"


class Mark(Record, kw_only=True):
    at: datetime


class Cursor(Record, kw_only=True):
    partition: str = ""
    after: str = ""


class Deployment(Record, kw_only=True):
    """Which real parts this ledger is worked with, by the names of their settings."""

    settings: tuple[str, ...]


class Lookup(Record, kw_only=True):
    order_id: str


class Control:
    def __init__(self, table: Table) -> None:
        self.table = table

    def get(self, key: str, record_type: type[R]) -> R | None:
        row = self.table.get(SYSTEM, [key]).get(key)
        return load(row.body, record_type) if row else None

    def put(self, key: str, record: Record) -> None:
        self.table.commit(SYSTEM, [Write(key, dump(record))])

    def first_seen(self, name: str, now: datetime) -> datetime:
        """The time at which any process first asked about this name."""
        key = f"seen|{name}"
        with suppress(Conflict):
            self.table.commit(SYSTEM, [Write(key, dump(Mark(at=now)), ABSENT)])
        mark = self.get(key, Mark)
        assert mark is not None
        return mark.at

    def record(self, note: Note, effect: Sequence[Write] = ()) -> None:
        """Journal an action that concerns no one order, in one transaction with its effect."""
        key = f"{keys.JOURNAL}{keys.instant(note.at)}|{secrets.token_hex(4)}"
        self.table.commit(SYSTEM, [Write(key, dump(note)), *effect])
        emit(Signal.ACTION, action=note.what, actor=note.actor, ticket=note.ticket, task=note.task)

    def journal(self) -> Iterator[Note]:
        return (load(row.body, Note) for row in self.table.query(SYSTEM, keys.JOURNAL))

    def mark_attended(self, now: datetime) -> None:
        """A person is at work. Unlike the orders' journals, these marks can be searched by time."""
        self.put(_ATTENDED + keys.instant(now), Mark(at=now))

    def first_attended(self, since: datetime) -> datetime | None:
        row = next(self.table.query(SYSTEM, _ATTENDED, after=_ATTENDED + keys.instant(since)[:-1]), None)
        return load(row.body, Mark).at if row else None

    def link(self, other_id: str, order_id: str) -> None:
        """Let an event id or a correlation id lead to its order."""
        write = Write(keys.under(_LOOKUP, other_id) + key_part(order_id), dump(Lookup(order_id=order_id)))
        self.table.commit(keys.shard(key_part(other_id)), [write])

    def linked(self, other_id: str) -> list[str]:
        rows = self.table.query(keys.shard(key_part(other_id)), keys.under(_LOOKUP, other_id))
        return [load(row.body, Lookup).order_id for row in rows]

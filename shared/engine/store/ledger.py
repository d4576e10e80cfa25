"""Reading the ledger, and the one way to change it."""

import secrets
import zlib
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Generic, NamedTuple, TypeVar

from shared.contention import until_no_conflict
from shared.domain.ids import key_part
from shared.domain.outcomes import Transient
from shared.domain.policy import Policy
from shared.engine.outbox import Outbox
from shared.engine.store import keys
from shared.engine.store.rows import DetailsPart, Note, OrderRow, R, Received, load
from shared.engine.store.stored_order import StoredOrder
from shared.ports import Clock, Conflict, Row, Table
from shared.telemetry import emit

T = TypeVar("T")

_TRIES_AFTER_A_LOST_REPLY = 2


class Changed(NamedTuple, Generic[T]):
    result: T
    stored: StoredOrder


class Ledger:
    def __init__(self, table: Table, outbox: Outbox, clock: Clock, policy: Policy, shards: int = keys.SHARDS):
        self.table = table
        self.outbox = outbox
        self.clock = clock
        self.policy = policy
        self.partitions = [f"{shard:02d}" for shard in range(shards)]

    def partition(self, owner_id: str) -> str:
        return keys.shard(key_part(owner_id), len(self.partitions))

    def read(self, owner_id: str) -> StoredOrder:
        partition = self.partition(owner_id)
        rows = list(self.table.query(partition, keys.under(keys.ORDER, owner_id)))
        return StoredOrder(owner_id, partition, rows, self.policy, self.clock.now())

    def change(
        self, owner_id: str, decide: Callable[[StoredOrder], T], known: StoredOrder | None = None
    ) -> Changed[T]:
        """Let `decide` change the stored order, commit that atomically, and send what it put in the outbox.

        After a conflict, `decide` runs again on the stored order as it then is. `known` saves the first read.
        """
        tried: dict[str, Changed[T]] = {}
        unanswered = 0

        def read_and_write() -> Changed[T]:
            nonlocal known, unanswered
            stored, known = known or self.read(owner_id), None
            # A conflict can be our own write, resent by the SDK after a lost reply.
            for stamp, earlier in tried.items():
                stamped = stamp in stored.row.stamps
                if stamped or self._is_journalled(earlier.stored):
                    self._publish(earlier.stored)
                    return Changed(earlier.result, stored if stamped else self.read(owner_id))
            stored.now = self.clock.now()
            stamp = secrets.token_hex(6)
            changed = tried[stamp] = Changed(decide(stored), stored)
            if writes := stored.writes(stamp):
                try:
                    etags = self.table.commit(stored.partition, writes)
                except Transient as failure:
                    unanswered += 1
                    if unanswered > _TRIES_AFTER_A_LOST_REPLY:
                        raise
                    raise Conflict from failure
                self._publish(stored)
                stored.committed(etags[0])
            return changed

        return until_no_conflict(self.clock, read_and_write)

    def _is_journalled(self, tried: StoredOrder) -> bool:
        """A stamp is missed if later changes pushed it out, or if the write landed in the middle of the read.

        Other changes can safely be decided again, but an operator's action would be refused, or taken twice.
        """
        return bool(tried.action_key and self.table.get(tried.partition, [tried.action_key]))

    def _publish(self, stored: StoredOrder) -> None:
        for signal, properties in stored.signals:
            emit(signal, **properties)
        self.outbox.flush(stored.partition, stored.outbox)

    def details(self, order_id: str) -> bytes | None:
        """The order as JSON, unless it was erased."""
        rows = self.table.query(self.partition(order_id), keys.under(keys.DETAILS, order_id))
        packed = b"".join(load(row.body, DetailsPart).data for row in rows)
        return zlib.decompress(packed) if packed else None

    def journal(self, owner_id: str) -> list[Note]:
        rows = self.table.query(self.partition(owner_id), keys.under(keys.JOURNAL, owner_id))
        return [load(row.body, Note) for row in rows]

    def received(self, owner_id: str) -> list[Received]:
        rows = self.table.query(self.partition(owner_id), keys.under(keys.RECEIVED, owner_id))
        return [load(row.body, Received) for row in rows]

    def rows(self, prefix: str) -> Iterator[Row]:
        for partition in self.partitions:
            yield from self.table.query(partition, prefix)

    def scan(self, prefix: str, record_type: type[R]) -> Iterator[R]:
        return (load(row.body, record_type) for row in self.rows(prefix))

    def stored_orders(self) -> Iterator[StoredOrder]:
        """All history, one stored order at a time."""
        for _, group in groupby(self.rows(keys.ORDER), lambda row: row.key.split("|")[1]):
            rows = list(group)
            yield StoredOrder(
                load(rows[0].body, OrderRow).id, rows[0].partition, rows, self.policy, self.clock.now()
            )

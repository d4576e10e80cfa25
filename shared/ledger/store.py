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
from shared.ledger import keys
from shared.ledger.folio import Folio
from shared.ledger.outbox import Outbox
from shared.ledger.rows import DetailsPart, Head, Note, R, Received, load
from shared.ports import Clock, Conflict, Row, Table
from shared.telemetry import emit

T = TypeVar("T")

_TRIES_AFTER_A_LOST_REPLY = 2


class Changed(NamedTuple, Generic[T]):
    result: T
    folio: Folio


class Ledger:
    def __init__(self, table: Table, outbox: Outbox, clock: Clock, policy: Policy, shards: int = keys.SHARDS):
        self.table = table
        self.outbox = outbox
        self.clock = clock
        self.policy = policy
        self.partitions = [f"{shard:02d}" for shard in range(shards)]

    def partition(self, folio_id: str) -> str:
        return keys.shard(key_part(folio_id), len(self.partitions))

    def read(self, folio_id: str) -> Folio:
        partition = self.partition(folio_id)
        rows = list(self.table.query(partition, keys.under(keys.FOLIO, folio_id)))
        return Folio(folio_id, partition, rows, self.policy, self.clock.now())

    def change(self, folio_id: str, decide: Callable[[Folio], T], known: Folio | None = None) -> Changed[T]:
        """Let `decide` change the folio, commit that atomically, and send what it put in the outbox.

        After a conflict, `decide` runs again on the folio as it then is. `known` saves the first read.
        """
        tried: dict[str, Changed[T]] = {}
        unanswered = 0

        def read_and_write() -> Changed[T]:
            nonlocal known, unanswered
            folio, known = known or self.read(folio_id), None
            # A conflict can be our own write, resent by the SDK after a lost reply.
            for stamp, earlier in tried.items():
                stamped = stamp in folio.head.stamps
                if stamped or self._is_journalled(earlier.folio):
                    self._publish(earlier.folio)
                    return Changed(earlier.result, folio if stamped else self.read(folio_id))
            folio.now = self.clock.now()
            stamp = secrets.token_hex(6)
            changed = tried[stamp] = Changed(decide(folio), folio)
            if writes := folio.writes(stamp):
                try:
                    etags = self.table.commit(folio.partition, writes)
                except Transient as failure:
                    unanswered += 1
                    if unanswered > _TRIES_AFTER_A_LOST_REPLY:
                        raise
                    raise Conflict from failure
                self._publish(folio)
                folio.committed(etags[0])
            return changed

        return until_no_conflict(self.clock, read_and_write)

    def _is_journalled(self, tried: Folio) -> bool:
        """A stamp is missed if later changes pushed it out, or if the write landed in the middle of the read.

        Other changes can safely be decided again, but an operator's action would be refused, or taken twice.
        """
        return bool(tried.action_key and self.table.get(tried.partition, [tried.action_key]))

    def _publish(self, folio: Folio) -> None:
        for signal, properties in folio.signals:
            emit(signal, **properties)
        self.outbox.flush(folio.partition, folio.parcels)

    def details(self, order_id: str) -> bytes | None:
        """The order as JSON, unless it was erased."""
        rows = self.table.query(self.partition(order_id), keys.under(keys.DETAILS, order_id))
        packed = b"".join(load(row.body, DetailsPart).data for row in rows)
        return zlib.decompress(packed) if packed else None

    def journal(self, folio_id: str) -> list[Note]:
        rows = self.table.query(self.partition(folio_id), keys.under(keys.JOURNAL, folio_id))
        return [load(row.body, Note) for row in rows]

    def received(self, folio_id: str) -> list[Received]:
        rows = self.table.query(self.partition(folio_id), keys.under(keys.RECEIVED, folio_id))
        return [load(row.body, Received) for row in rows]

    def rows(self, prefix: str) -> Iterator[Row]:
        for partition in self.partitions:
            yield from self.table.query(partition, prefix)

    def scan(self, prefix: str, record_type: type[R]) -> Iterator[R]:
        return (load(row.body, record_type) for row in self.rows(prefix))

    def folios(self) -> Iterator[Folio]:
        """All history, one folio at a time."""
        for _, group in groupby(self.rows(keys.FOLIO), lambda row: row.key.split("|")[1]):
            rows = list(group)
            yield Folio(load(rows[0].body, Head).id, rows[0].partition, rows, self.policy, self.clock.now())

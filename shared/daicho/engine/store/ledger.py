"""Reading the ledger, and the one way to change it."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Generic, NamedTuple, cast

from typing_extensions import TypeVar

from daicho.contention import until_no_conflict
from daicho.domain.ids import key_part
from daicho.domain.outcomes import Transient
from daicho.domain.policy import Policy
from daicho.engine import isolation
from daicho.engine.flow import Flow
from daicho.engine.outbox import Outbox
from daicho.engine.store import keys
from daicho.engine.store.details import unpack
from daicho.engine.store.formats import R, load
from daicho.engine.store.rows import Note, OpenWork, Received, Unfinished
from daicho.engine.store.stored_subject import StoredSubject
from daicho.engine.workflow import apply_plan
from daicho.ports import ABSENT, Clock, Conflict, Row, Table, Write
from daicho.telemetry import Signal, emit, is_listened_to

T = TypeVar("T")
S = TypeVar("S", bound=StoredSubject, covariant=True, default=StoredSubject)
Stored = TypeVar("Stored", bound=StoredSubject)

_TRIES_AFTER_A_LOST_REPLY = 2


class Changed(NamedTuple, Generic[T, S]):
    result: T
    stored: S


class Ledger(Generic[S]):
    def __init__(
        self,
        table: Table,
        outbox: Outbox,
        clock: Clock,
        flow: Flow,
        policy: Callable[[], Policy],
        shards: int = keys.SHARDS,
        subject_type: type[S] | None = None,
        for_telemetry: Callable[[str], str | None] = lambda pseudonym: None,
    ) -> None:
        self.table = table
        self.outbox = outbox
        self.clock = clock
        self.flow = flow
        self.subject_type = subject_type or cast("type[S]", StoredSubject)
        self._policy = policy
        self._for_telemetry = for_telemetry
        self.partitions = [f"{shard:02d}" for shard in range(shards)]

    @property
    def policy(self) -> Policy:
        """It is asked for each time, because the shop's rules can change while a process runs."""
        return self._policy()

    def partition(self, owner_id: str) -> str:
        return keys.shard(key_part(owner_id), len(self.partitions))

    def read(self, owner_id: str) -> S:
        partition = self.partition(owner_id)
        return self._subject(
            owner_id, partition, self.table.query(partition, keys.under(keys.ORDER, owner_id))
        )

    def _subject(self, owner_id: str, partition: str, rows: Iterable[Row]) -> S:
        stored = self.subject_type(owner_id, partition, list(rows), self.flow, self.policy, self.clock.now())
        if stored.is_accepted and stored.record.details_apart:
            stored.read_details = lambda: self._details_kept_apart(owner_id)
        return stored

    def _details_kept_apart(self, owner_id: str) -> bytes | None:
        """An amendment moves them to the subject's own rows, and may have done so since those were read."""
        rows = self.table.query(self.partition(owner_id), keys.under(keys.DETAILS, owner_id))
        if details := unpack(row.body for row in rows):
            return details
        latest = self.read(owner_id)
        return latest.read_details() if latest.is_accepted and not latest.record.details_apart else None

    def rehearse(self, owner_id: str, decide: Callable[[S], T]) -> Changed[T, S]:
        """What `change` would do, in memory only."""
        return _decided(self.read(owner_id), decide)

    def change_as_if_new(self, owner_id: str, decide: Callable[[S], T]) -> Changed[T, S]:
        """Does what `change` does, but tries to insert the subject before it reads.

        That saves a round trip if the subject is new, and costs one if it is not. So `decide` must write
        something when it is shown a subject with no rows. A home reads first, since there that is cheap.
        """
        blank = None if self.outbox.is_atomic else self._subject(owner_id, self.partition(owner_id), ())
        return self.change(owner_id, decide, blank)

    def change(
        self, owner_id: str, decide: Callable[[S], T], known: StoredSubject | None = None
    ) -> Changed[T, S]:
        """Let `decide` change the order, apply the plan, commit that atomically, and send its outbox.

        After a conflict, `decide` runs again on the order as it then is. `known` saves the first read.
        """
        tried: dict[str, Changed[T, S]] = {}
        unanswered = 0

        def read_and_write() -> Changed[T, S]:
            nonlocal known, unanswered
            stored = cast("S", known) if known and known.is_worth_trying(self.table) else self.read(owner_id)
            is_assumed_new, known = stored is known and not stored.exists, None
            # A conflict can be our own write, resent by the SDK after a lost reply.
            for stamp, earlier in tried.items():
                stamped = stamp in stored.row.stamps
                if stamped or self._is_journalled(earlier.stored):
                    self._publish(earlier.stored)
                    return Changed(earlier.result, stored if stamped else self.read(owner_id))
            stored.now = self.clock.now()
            stamp = secrets.token_hex(6)
            changed = tried[stamp] = _decided(stored, decide)
            if is_assumed_new and stored.payloads:
                raise Conflict  # a refused commit would not take the files back, so read first after all
            for name, payload in stored.payloads.items():
                self.outbox.keep_payload(name, payload)
            if writes := stored.writes(stamp):
                if is_assumed_new:
                    writes = list(map(_only_if_absent, writes))
                writes += self.outbox.rows(stored.outbox, stored.taken_over)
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

    def _is_journalled(self, tried: StoredSubject) -> bool:
        """A stamp is missed if later changes pushed it out, or if the write landed in the middle of the read.

        Other changes can safely be decided again, but an operator's action would be refused, or taken twice.
        """
        return bool(tried.action_key and self.table.get(tried.partition, [tried.action_key]))

    def _publish(self, stored: StoredSubject) -> None:
        for signal, properties in stored.signals if is_listened_to() else ():
            customer = stored.row.customer and self._for_telemetry(stored.row.customer)
            emit(
                signal, **properties, customer=customer, state=stored.state if signal is Signal.STEP else None
            )
        self.outbox.flush(stored.partition, stored.outbox, stored.taken_over)

    def journal(self, owner_id: str) -> list[Note]:
        rows = self.table.query(self.partition(owner_id), keys.under(keys.JOURNAL, owner_id))
        return [note for _, note in self.readable(rows, Note)]

    def received(self, owner_id: str) -> list[Received]:
        rows = self.table.query(self.partition(owner_id), keys.under(keys.RECEIVED, owner_id))
        return [received for _, received in self.readable(rows, Received)]

    # Each scan goes past a row that it cannot read, and has the register name it.

    def rows(self, prefix: str, partitions: Iterable[str] = ()) -> Iterator[Row]:
        for partition in partitions or self.partitions:
            yield from self.table.query(partition, prefix)

    def readable(self, rows: Iterable[Row], record_type: type[R]) -> Iterator[tuple[Row, R]]:
        for row in rows:
            if record := self.decode(row, record_type):
                yield row, record

    def decode(self, row: Row, record_type: type[R]) -> R | None:
        try:
            return load(row.body, record_type)
        except Exception as error:
            isolation.report_row(self, "ledger", row, error)
        return None

    def scan(self, prefix: str, record_type: type[R]) -> Iterator[R]:
        return (record for _, record in self.readable(self.rows(prefix), record_type))

    def unfinished(self) -> Iterator[Unfinished]:
        return (item for work in self.scan(keys.OPEN, OpenWork) for item in work.items)

    def read_each(self, owner_ids: Iterable[str]) -> Iterator[S]:
        for owner_id in owner_ids:
            with self.isolating(owner_id):
                yield self.read(owner_id)

    def stored_orders(self, partitions: Iterable[str] = ()) -> Iterator[S]:
        """All history, or that of some partitions, one order at a time."""
        for key, group in groupby(self.rows(keys.ORDER, partitions), lambda row: row.key.split("|")[1]):
            rows, stored = list(group), None
            with self.isolating(keys.id_in(key)):
                stored = self._subject(
                    load(rows[0].body, self.subject_type.row_type).id, rows[0].partition, rows
                )
            if stored:
                yield stored

    @contextmanager
    def isolating(self, order_id: str) -> Iterator[None]:
        """Trouble with this one order's rows ends the block, and goes to the register."""
        try:
            yield
        except Exception as error:
            isolation.report_order(self, order_id, error)


def _only_if_absent(write: Write) -> Write:
    """Keeps an insert from overwriting the operations of a subject whose first row has gone missing."""
    return write._replace(condition=ABSENT) if write.key.startswith(keys.ORDER) else write


def _decided(stored: Stored, decide: Callable[[Stored], T]) -> Changed[T, Stored]:
    result = decide(stored)
    if stored.needs_plan:
        apply_plan(stored)
    return Changed(result, stored)

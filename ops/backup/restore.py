"""Puts an export back. The ledger and the stock go back in time, and the rest of the world does not.

So files, the sandbox's books, the audit trail and the control table are only added to.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from app.erasure import entry_id_of
from app.settings import BROKERS, PROVIDERS
from app.wiring import System
from ops.backup.archive import FOLDERS, Archive, Line
from ops.backup.catch_up import CaughtUp, catch_up
from ops.backup.export import AT_ONCE, file_names, keeper, running
from shared.adapters import table_stock
from shared.domain import paths
from shared.domain.ids import key_part
from shared.domain.outcomes import Permanent
from shared.engine import register
from shared.engine.actor import Actor, Refused
from shared.engine.control import DEPLOYMENT, HEARTBEAT, IDENTITY, SYSTEM, Lookup
from shared.engine.store import keys
from shared.engine.store.formats import Record, dump, load
from shared.engine.store.rows import OrderRow
from shared.ports import MAX_WRITES, Conflict, Row, Table, Write
from shared.ports.payments import SANDBOX

RESTORING = "restoring"

_MOVED = f"{RESTORING}|"
_THE_TARGETS_OWN = ("pause|", "cursor|", DEPLOYMENT, HEARTBEAT, RESTORING)
_BATCH_CHARACTERS = 500_000  # within a transaction's size, however they are spelt


class Restoring(Record, kw_only=True):
    """In the control table from a restore's first write to its last."""

    exported_at: datetime
    paused: tuple[str, ...]
    """By the restore itself."""


@dataclass(frozen=True, slots=True)
class Restored:
    exported_at: datetime
    rows: int
    files: int
    orders: CaughtUp
    erasures_to_repeat: list[str]
    """The ticket, or else the time, of each erasure that the target has journalled since the export."""
    paused: list[str]


def check_target(system: System, archive: Archive, *, replace: bool) -> None:
    system.require(*BROKERS, *PROVIDERS)
    begun, is_paused = system.control.get(RESTORING, Restoring), not running(system)
    if begun and begun.exported_at == archive.manifest.exported_at and is_paused:
        return
    if not any(system.ledger.rows(keys.ORDER)) and not any(system.adapters.table("stock").everything()):
        return
    if not replace:
        raise Refused("The target has orders or stock. Restore to an empty one, or add --replace.")
    if not is_paused:
        raise Refused('Replacing a ledger needs every task paused: daicho pause --all --reason "restore"')


def restore(system: System, archive: Archive, by: Actor, *, replace: bool = False) -> Restored:
    check_target(system, archive, replace=replace)
    manifest, control, operator = archive.manifest, system.control, system.operator(by)
    exported = f"the export of {manifest.exported_at.isoformat(timespec='seconds')}"
    begun = control.get(RESTORING, Restoring)
    paused = (*(begun.paused if begun else ()), *running(system))
    mark = Write(RESTORING, dump(Restoring(exported_at=manifest.exported_at, paused=paused)))
    control.record(by.note("restore", system.clock.now(), detail=f"began, from {exported}"), [mark])
    for task in paused:
        operator.pause(task)
    if paused:
        system.pauses.let_workers_notice()

    _add_files(system, archive)
    _write(control.table, SYSTEM, (it for it in archive.rows("control") if it.key == IDENTITY))
    vars(control).pop("ledger_id", None)
    _add_rows(system.adapters.table("audit"), archive.rows("audit"))
    _add_rows(
        control.table, (it for it in archive.rows("control") if not it.key.startswith(_THE_TARGETS_OWN))
    )
    if manifest.tables.get(SANDBOX):
        _add_rows(system.adapters.table(SANDBOX), archive.rows(SANDBOX))
    _replace_rows(system, archive, "stock", [table_stock.PARTITION])
    _replace_rows(system, archive, "ledger", system.ledger.partitions)
    moved = list(control.table.query(SYSTEM, _MOVED))
    orders = catch_up(system, {load(row.body, Lookup).order_id for row in moved}, manifest.exported_at, by)
    _drop_unclaimed_payloads(system, archive)

    finished = by.note("restore", system.clock.now(), detail=f"finished, from {exported}")
    control.record(finished, [Write(RESTORING, None)])
    _delete(control.table, SYSTEM, (row.key for row in moved))
    # If the world has moved on, a person should reconcile first.
    for task in () if orders.moved_on else dict.fromkeys(paused):
        operator.resume(task)
    erasures = (it for it in control.journal() if it.what == "erase" and it.at > manifest.exported_at)
    return Restored(
        manifest.exported_at,
        sum(manifest.tables.values()),
        manifest.files,
        orders,
        [it.ticket or it.at.isoformat(timespec="seconds") for it in erasures],
        list(system.pauses.all()),
    )


def _add_files(system: System, archive: Archive) -> None:
    names = sorted(set(archive.files).difference(file_names(system, FOLDERS)))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for at in range(0, len(names), AT_ONCE):
            batch = names[at : at + AT_ONCE]
            for done in [pool.submit(keeper(system, it).create, it, archive.read(it)) for it in batch]:
                done.result()


def _drop_unclaimed_payloads(system: System, archive: Archive) -> None:
    """No purge would ever reach the payload of an entry that is gone."""
    for name in set(file_names(system, (paths.REJECTED,))).difference(archive.files):
        if not register.find(system.ledger, entry_id_of(name)):
            system.adapters.files.delete(name)


def _add_rows(table: Table, rows: Iterable[Line]) -> None:
    for partition, group in groupby(rows, lambda row: row.partition):
        there = {row.key for row in table.query(partition)}
        _write(table, partition, (row for row in group if row.key not in there))


def _replace_rows(system: System, archive: Archive, name: str, partitions: list[str]) -> None:
    """Writes before it deletes, so that a resend never finds its order missing."""
    table = system.adapters.table(name)

    def replace_partition(partition: str, wanted: list[Line]) -> None:
        with nullcontext() if system.settings.storage else system.adapters.database:
            there = list(table.query(partition))
            _note_moved(system, there, wanted)
            bodies = {row.key: row.body for row in there}
            _write(table, partition, (row for row in wanted if bodies.get(row.key) != row.body))
            _delete(table, partition, bodies.keys() - {row.key for row in wanted})

    left = set(partitions)
    for partition, group in groupby(archive.rows(name), lambda row: row.partition):
        replace_partition(partition, list(group))
        left.discard(partition)
    for partition in left:
        replace_partition(partition, [])


def _note_moved(system: System, there: list[Row], wanted: list[Line]) -> None:
    """Which orders the target knew more of. Stored, because a second run could no longer tell."""
    exported = dict(_orders(wanted))
    moved = (it for it, progress in _orders(there) if it not in exported or exported[it] != progress)
    notes = (Line(SYSTEM, _MOVED + key_part(it), dump(Lookup(order_id=it))) for it in moved)
    _write(system.control.table, SYSTEM, notes)


def _orders(rows: Iterable[Row | Line]) -> Iterator[tuple[str, object]]:
    """An order that an earlier restore lost has operations, and no progress."""
    own = (row for row in rows if row.key.startswith(keys.ORDER))
    for _, group in groupby(own, lambda row: row.key.split("|")[1]):
        first, *rest = group
        with suppress(Permanent):  # a damaged ledger is what a restore is for
            order_row = load(first.body, OrderRow)
            if order_row.order or any(f"|{keys.OPERATION}" in row.key for row in rest):
                yield (
                    order_row.id,
                    (
                        order_row.order and (order_row.order.state, order_row.order.version),
                        order_row.sequence,
                    ),
                )


def _write(table: Table, partition: str, rows: Iterable[Line]) -> None:
    batch: list[Write] = []
    size = 0
    for row in rows:
        batch.append(Write(row.key, row.body))
        size += len(row.body)
        if len(batch) == MAX_WRITES or size >= _BATCH_CHARACTERS:
            table.commit(partition, batch)
            batch, size = [], 0
    if batch:
        table.commit(partition, batch)


def _delete(table: Table, partition: str, order_rowkeys: Iterable[str]) -> None:
    deletes = [Write(key, None) for key in sorted(order_rowkeys)]
    for batch in (deletes[at : at + MAX_WRITES] for at in range(0, len(deletes), MAX_WRITES)):
        try:
            table.commit(partition, batch)
        except Conflict:  # a timer has deleted one of them
            for delete in batch:
                with suppress(Conflict):
                    table.commit(partition, [delete])

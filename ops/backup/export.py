"""Writes the tables and the files to an archive, as they were at one moment."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from app.adapters import DATABASE
from app.wiring import System
from ops.backup.archive import FILE_NAME, Manifest, Writer, folders_of, writing
from shared.adapters import table_stock
from shared.adapters.embedded import mail, payments
from shared.adapters.embedded.database import Database
from shared.adapters.embedded.table import SqliteTable
from shared.domain.ids import digest
from shared.domain.outcomes import Permanent
from shared.engine.actor import Refused
from shared.ports import TABLES, Files, Row, Table
from shared.ports.payments import SANDBOX

T = TypeVar("T")

_FILES_AT_ONCE = 16
_READINGS = 6


def export(system: System, path: Path, *, tables_only: bool = False) -> Manifest:
    with writing(path) as archive:
        return export_to(system, archive, tables_only=tables_only)


def export_to(system: System, archive: Writer, *, tables_only: bool = False) -> Manifest:
    sandbox = system.gateways.for_new_orders() == SANDBOX
    tables = {name: system.adapters.table(name) for name in (*TABLES, *([SANDBOX] if sandbox else []))}
    folders, started_at = () if tables_only else folders_of(system.flow), system.clock.now()
    # Reading the id makes it. Payments will bear it, so a restore needs it to find those that come later.
    with suppress(Permanent):  # a viewer may not write
        _ = system.control.ledger_id
    copy_tables = _from_home if isinstance(tables["ledger"], SqliteTable) else _from_azure
    names = copy_tables(system, tables, folders, archive)
    contents = for_each_file(system, lambda name: keeper(system, name).read(name), names)
    for name, content in zip(names, contents, strict=True):
        if content is not None:  # or else it has just been erased
            archive.add_file(name, content)
    return archive.finish(started_at)


def for_each_file(system: System, work: Callable[[str], T], names: list[str]) -> Iterator[T]:
    """Each blob is a round trip, so on Azure several are under way at once."""
    if not system.settings.storage:
        yield from map(work, names)
        return
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        for at in range(0, len(names), _FILES_AT_ONCE):
            yield from pool.map(work, names[at : at + _FILES_AT_ONCE])


def keeper(system: System, name: str) -> Files:
    """The mail folder is in the home, wherever the other files are."""
    return system.adapters.home_files if name.partition("/")[0] == mail.FOLDER else system.adapters.files


def file_names(system: System, folders: tuple[str, ...]) -> list[str]:
    names = (name for folder in folders for name, _ in keeper(system, folder).sizes(folder))
    return sorted(filter(FILE_NAME.fullmatch, names))


def running(system: System) -> list[str]:
    """The tasks that no person has paused. The breaker would lift its own pause."""
    pauses = system.pauses.all()
    return [task for task in system.flow.tasks if task not in pauses or pauses[task].by_breaker]


def _from_home(
    system: System, tables: dict[str, Table], folders: tuple[str, ...], archive: Writer
) -> list[str]:
    """Workers wait only while the files are listed. A connection of its own then keeps that moment."""
    with closing(Database(system.settings.home / DATABASE)) as snapshot:
        frozen = {name: SqliteTable(snapshot, name) for name in tables}
        with system.adapters.database:
            snapshot.write("BEGIN")
            snapshot.read("SELECT count(*) FROM sqlite_schema")
            names = file_names(system, folders)
        for name, table in frozen.items():
            archive.add_table(name, table.everything())
    return names


def _from_azure(
    system: System, tables: dict[str, Table], folders: tuple[str, ...], archive: Writer
) -> list[str]:
    """Table Storage has no snapshot. The ledger goes first, so that it claims nothing that the rest lack."""
    partitions = {
        "ledger": system.ledger.partitions,
        "stock": [table_stock.PARTITION],
        SANDBOX: [payments.PARTITION],
    }
    was_running = running(system)
    copied: dict[tuple[str, str], str] = {}

    def steady_rows(name: str) -> Iterator[Row]:
        for partition in partitions[name]:
            rows = _steady(tables[name], partition)
            copied[name, partition] = _version(rows)
            yield from rows

    for name, table in tables.items():
        archive.add_table(name, steady_rows(name) if name in partitions else table.everything())
    names = file_names(system, folders)
    if (was_running or running(system)) and any(
        _version(list(tables[name].query(partition))) != version
        for (name, partition), version in copied.items()
    ):
        raise Refused('Orders moved during the export. First run: daicho pause --all --reason "export"')
    return names


def _steady(table: Table, partition: str) -> list[Row]:
    """A transaction stays within a partition, so two equal readings show that none was seen in part."""
    previous = None
    for _ in range(_READINGS):
        rows = list(table.query(partition))
        if (version := _version(rows)) == previous:
            return rows
        previous = version
    raise Refused("Orders keep changing. Pause every task, have the shop hold its orders, and export again.")


def _version(rows: list[Row]) -> str:
    return digest(*(f"{row.key} {row.etag}" for row in rows))

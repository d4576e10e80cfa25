"""Writes the tables and the files to an archive while work goes on. Each subject is whole."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path

from daicho.adapters.embedded.database import Database
from daicho.adapters.embedded.table import SqliteTable
from daicho.backup.archive import Manifest, Writer, writing
from daicho.backup.backup import Backup
from daicho.domain import paths
from daicho.domain.outcomes import Permanent
from daicho.engine.store import keys
from daicho.ports import Row, Table
from daicho.runtime.adapters import DATABASE
from daicho.runtime.wiring import System


def export(system: System, path: Path, *, tables_only: bool = False) -> Manifest:
    with writing(path) as archive:
        return export_to(system, archive, tables_only=tables_only)


def export_to(system: System, archive: Writer, *, tables_only: bool = False) -> Manifest:
    backup, started_at = Backup.of(system), system.clock.now()
    prepare(system)
    earlier_tombstones = backup.tombstones()
    folders = () if tables_only else backup.folders
    is_embedded = isinstance(system.ledger.table, SqliteTable)
    names = (_from_home if is_embedded else _from_azure)(backup, folders, archive)
    for name, content in backup.read_files(names):
        archive.add_file(name, content)
    return archive.finish(started_at, system.ownership.owner() or system.app.name, earlier_tombstones)


def prepare(system: System) -> None:
    """Leaves in the storage what a restore of this export will look for."""
    system.ownership.require()
    # Reading the id makes it. Other systems will bear it, so a restore needs it to find their later work.
    with suppress(Permanent):  # a viewer may not write
        _ = system.control.ledger_id
        system.adapters.files.create(paths.EXPORTED, paths.PLACEHOLDER)


def _from_home(backup: Backup, folders: tuple[str, ...], archive: Writer) -> list[str]:
    """Workers wait only while the files are listed. A connection of its own then keeps that moment."""
    with closing(Database(backup.system.settings.home / DATABASE)) as snapshot:
        frozen = {name: SqliteTable(snapshot, name) for name in backup.tables_in_use()}
        with backup.system.adapters.database:
            snapshot.write("BEGIN")
            snapshot.read("SELECT count(*) FROM sqlite_schema")
            names = backup.file_names(folders)
        for name, table in frozen.items():
            archive.add_table(name, table.everything())
    return names


def _from_azure(backup: Backup, folders: tuple[str, ...], archive: Writer) -> list[str]:
    """Table Storage has no snapshot."""
    ledger = backup.system.ledger
    for name in backup.tables_in_use():
        if name == "ledger":
            rows = (row for partition in ledger.partitions for row in whole_subjects(ledger.table, partition))
            archive.add_table(name, rows)
        else:
            archive.add_table(name, backup.system.adapters.table(name).everything())
    return backup.file_names(folders)


def whole_subjects(table: Table, partition: str) -> Iterator[Row]:
    """A long query can see part of a change, so a subject counts as whole once two readings of it agree."""
    rows = list(table.query(partition))
    again = dict(_by_subject(table.query(partition, keys.ORDER)))
    for prefix, reading in _by_subject(rows):
        yield from _steady(table, partition, prefix) if prefix and reading != again.get(prefix) else reading


def _by_subject(rows: Iterable[Row]) -> Iterator[tuple[str, list[Row]]]:
    """Groups the rows by their subject's prefix, which is empty for those of no subject."""

    def prefix_of(row: Row) -> str:
        return f"{keys.ORDER}{row.key.split('|')[1]}|" if row.key.startswith(keys.ORDER) else ""

    return ((prefix, list(group)) for prefix, group in groupby(rows, prefix_of))


def _steady(table: Table, partition: str, prefix: str) -> list[Row]:
    """A subject changes only so often before it finishes or waits, so this ends."""
    previous = None
    while (rows := list(table.query(partition, prefix))) != previous:
        previous = rows
    return rows

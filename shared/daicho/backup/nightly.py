"""Exports the tables and the tombstones to the backup storage, in parts that can be written hours apart."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from io import BytesIO
from pathlib import Path

from msgspec import DecodeError, Struct, json

from daicho.backup.archive import BadArchive, Line, Manifest, writing
from daicho.backup.backup import Backup
from daicho.backup.export import prepare, whole_subjects
from daicho.engine.store import keys
from daicho.ports import Files, Row
from daicho.runtime.wiring import System

FOLDER = "exports"
_EARLIER_TOMBSTONES, _TOMBSTONES, _CONTENTS = "earlier-tombstones", "tombstones", "contents"


class Contents(Struct, frozen=True):
    """This is written last, so an export without it is unfinished."""

    app: str
    tables: dict[str, list[str]]
    """These are the names of each table's parts."""


def parts(system: System) -> list[str]:
    of_tables = (part for table in _tables(system).values() for part in table)
    return [_EARLIER_TOMBSTONES, *of_tables, _TOMBSTONES, _CONTENTS]


def _tables(system: System) -> dict[str, list[str]]:
    """The two that grow fastest have a part for each partition."""
    divided = {"ledger": system.ledger.partitions, "audit": [f"{shard:02d}" for shard in range(keys.SHARDS)]}
    return {
        table: [f"{table}-{partition}" for partition in divided.get(table, [""])]
        for table in Backup.of(system).tables_in_use()
    }


def write_part(system: System, began_at: datetime, part: str) -> None:
    backup, content = Backup.of(system), BytesIO()
    with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=1) as packed:
        if part == _CONTENTS:
            packed.write(json.encode(Contents(system.ownership.owner() or system.app.name, _tables(system))))
        elif part in (_EARLIER_TOMBSTONES, _TOMBSTONES):
            prepare(system)
            packed.write(json.encode(backup.tombstones()))
        else:
            packed.writelines(json.encode(Line(*row[:3])) + b"\n" for row in _rows(system, part))
    store, name = system.adapters.backups, _name(began_at, part)
    if part == _EARLIER_TOMBSTONES:
        store.create(name, content.getvalue())  # a slow second run may have read them after the tables
    else:
        store.replace(name, content.getvalue())


def _rows(system: System, part: str) -> Iterable[Row]:
    name, _, partition = part.rpartition("-")
    table = system.adapters.table(name)
    if name == "ledger":
        return whole_subjects(table, partition)
    if name == "control":
        prepare(system)  # it makes the ledger's id
    return table.query(partition) if partition else table.everything()


def remove_expired(store: Files, now: datetime, retention: timedelta) -> None:
    """Even the only export goes when its time is up, because an erasure depends on that."""
    for name, began_at, _ in _listed(store):
        if began_at + retention <= now:
            store.delete(name)


def fetch(store: Files, path: Path, day: date | None, zone: tzinfo) -> Manifest:
    """Writes the export of that day, or else the latest, as a file that can be restored."""
    listed = _listed(store)
    finished = {
        began_at.astimezone(zone).date(): began_at for _, began_at, part in listed if part == _CONTENTS
    }
    if not finished:
        raise BadArchive("The backup storage has no finished export.")
    if not (exported_at := finished.get(day or max(finished))):
        days = ", ".join(map(str, finished))
        raise BadArchive(f"The backup storage has no finished export of {day}. It has those of {days}.")
    try:
        contents = json.decode(_read(store, _name(exported_at, _CONTENTS)), type=Contents)
        earlier = _read_tombstones(store, _name(exported_at, _EARLIER_TOMBSTONES))
        tombstones = _read_tombstones(store, _name(exported_at, _TOMBSTONES))
        for name, began_at, part in listed:  # whoever was erased on a later day stays erased too
            if part == _TOMBSTONES and began_at > exported_at:
                tombstones |= _read_tombstones(store, name)
        with writing(path) as archive:
            for table, table_parts in contents.tables.items():
                archive.add_table(table, _lines(store, (_name(exported_at, part) for part in table_parts)))
            for name, content in tombstones.items():
                archive.add_file(name, content)
            return archive.finish(exported_at, contents.app, earlier)
    except (DecodeError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BadArchive(f"That export is damaged: {error}. Name another day.") from None


def _lines(store: Files, names: Iterable[str]) -> Iterator[Line]:
    return (json.decode(line, type=Line) for name in names for line in _read(store, name).splitlines())


def _read_tombstones(store: Files, name: str) -> dict[str, bytes]:
    return json.decode(_read(store, name), type=dict[str, bytes])


def _read(store: Files, name: str) -> bytes:
    if not (content := store.read(name)):
        raise BadArchive(f"The backup storage lacks {name}. Name another day.")
    return gzip.decompress(content)


def _name(began_at: datetime, part: str) -> str:
    return f"{FOLDER}/{keys.instant(began_at)}/{part}.gz"


def _listed(store: Files) -> list[tuple[str, datetime, str]]:
    """Returns each file's name, the start of its export, and its part. The oldest come first."""
    found = []
    for name, _ in sorted(store.sizes(FOLDER)):
        try:
            _, instant, file_name = name.split("/")
            began_at = datetime.strptime(instant, "%Y%m%dT%H%M%S.%f").replace(tzinfo=UTC)
        except ValueError:
            continue  # Daicho did not write it
        found.append((name, began_at, file_name.removesuffix(".gz")))
    return found

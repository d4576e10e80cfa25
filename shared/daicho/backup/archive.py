"""An export's format: a zip of `tables/NAME.jsonl`, `files/FOLDER/NAME` and `manifest.json`."""

import glob
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from filelock import FileLock
from msgspec import DecodeError, Meta, Struct, json

from daicho.adapters.table_limits import check_transaction
from daicho.domain.outcomes import Permanent
from daicho.engine.control import IDENTITY, Identity
from daicho.engine.store import formats
from daicho.ports import MAX_BODY_UNITS, TABLES, Row, Write
from daicho.runtime.ownership import PLAIN_ORDERS

FORMAT = 1
FILE_NAME = re.compile(r"([a-z0-9-]+)/[\w~-][\w.~-]{0,199}", re.ASCII)

_MANIFEST, _FILES = "manifest.json", "files/"
_DRAFT, _LOCK = ".daicho.part", ".lock"
_MAX_LINE_BYTES = 8 * MAX_BODY_UNITS
_MAX_FILE_BYTES = 256 * 1024 * 1024
# What zipfile raises for a member that is cut short, altered, encrypted or packed in an unknown way.
_DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, DecodeError, Permanent)


class BadArchive(Exception):
    """The file cannot be written or read as an export. Nothing was changed."""


class Line(NamedTuple):
    partition: str
    key: str
    body: str


class _Versioned(Struct):
    format: int = formats.FORMAT


class Manifest(Struct, frozen=True, omit_defaults=True):
    format: int
    exported_at: Annotated[datetime, Meta(tz=True)]
    tables: dict[str, int]
    """How many rows each has."""
    files: int
    app: str = PLAIN_ORDERS
    """This names the application. The releases that did not say had no other."""
    earlier_tombstones: dict[str, bytes] | None = None
    """These were there before it read the first table. The releases that did not say left that to clocks."""


class Writer:
    def __init__(self, zipped: ZipFile) -> None:
        self._zip = zipped
        self._tables: dict[str, int] = {}
        self._files = 0

    def add_table(self, name: str, rows: Iterable[Row | Line]) -> None:
        self._tables[name] = 0
        with self._zip.open(_member(name), "w", force_zip64=True) as member:
            for row in rows:
                member.write(json.encode(Line(row.partition, row.key, row.body)) + b"\n")
                self._tables[name] += 1

    def add_file(self, name: str, content: bytes) -> None:
        self._zip.writestr(_FILES + name, content)
        self._files += 1

    def finish(self, exported_at: datetime, app: str, earlier_tombstones: dict[str, bytes]) -> Manifest:
        manifest = Manifest(FORMAT, exported_at, self._tables, self._files, app, earlier_tombstones)
        self._zip.writestr(_MANIFEST, json.format(json.encode(manifest)))
        return manifest


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears whole or not at all, and only its owner can read it."""
    if path.exists() and not _may_be_overwritten(path):
        raise BadArchive(f"{path} exists, and is not an export. Name another file.")
    try:
        _remove_abandoned_drafts(path)
        descriptor, draft = tempfile.mkstemp(_DRAFT, f".{path.name}.", path.parent)
    except OSError as error:
        raise BadArchive(f"{path} cannot be written: {error.strerror}.") from None
    try:
        with FileLock(draft + _LOCK), os.fdopen(descriptor, "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
                yield Writer(zipped)
            file.flush()
            os.fsync(file.fileno())
        Path(draft).replace(path)
    finally:
        _remove_draft(Path(draft))


def _remove_abandoned_drafts(path: Path) -> None:
    """Those that killed exports left beside it, under any name. They hold personal data."""
    # The second pattern is that of format 1.
    for draft in {*path.parent.glob(f".*{_DRAFT}"), *path.parent.glob(f".{glob.escape(path.name)}.*.part")}:
        with suppress(OSError):  # an export that is still running holds the lock
            with FileLock(f"{draft}{_LOCK}", blocking=False):
                draft.unlink(missing_ok=True)
            _remove_draft(draft)


def _remove_draft(draft: Path) -> None:
    draft.unlink(missing_ok=True)
    Path(f"{draft}{_LOCK}").unlink(missing_ok=True)


def _may_be_overwritten(path: Path) -> bool:
    """A workbook is a zip too."""
    if path.is_file() and not path.stat().st_size:
        return True
    with suppress(*_DAMAGE), ZipFile(path) as zipped:
        return {_MANIFEST, _member("ledger")} <= set(zipped.namelist())
    return False


class Archive:
    """Making one reads and checks all of it."""

    def __init__(self, zipped: ZipFile) -> None:
        self._zip = zipped
        self.manifest = self._read_manifest()
        members = zipped.namelist()
        self.files = [name.removeprefix(_FILES) for name in members if name.startswith(_FILES)]
        expected = {_MANIFEST, *map(_member, self.manifest.tables)}
        expected |= {_FILES + name for name in self.files if FILE_NAME.fullmatch(name)}
        if strangers := set(members) - expected:
            raise ValueError(f"it holds {min(strangers)[:80]!a}, which no export does")
        if sorted(members) != sorted(expected) or len(self.files) != self.manifest.files:
            raise ValueError("it does not hold what its manifest lists")
        for table in self.manifest.tables:
            self._check_table(table)
        for name in self.files:
            self.read(name)

    def require_only(self, tables: Iterable[str], folders: Iterable[str]) -> None:
        """Raises if it holds anything that the application would not have exported."""
        prefixes = tuple(f"{folder}/" for folder in folders)
        strangers = [_member(table) for table in set(self.manifest.tables).difference(tables)]
        strangers += [_FILES + name for name in self.files if not name.startswith(prefixes)]
        if strangers:
            raise BadArchive(
                f"The export holds {min(strangers)[:80]!a}, which no export does. Use another copy."
            )

    def rows(self, table: str) -> Iterator[Line]:
        if table in self.manifest.tables:
            decode = json.Decoder(Line).decode
            with self._zip.open(_member(table)) as member:
                while line := member.readline(_MAX_LINE_BYTES):
                    yield decode(line)

    @cached_property
    def identity(self) -> Identity | None:
        """The ledger's own id, from its row or the spare. Format 1 had none."""
        for line in (line for line in self.rows("control") if line.key.startswith(IDENTITY)):
            with suppress(Permanent):
                return formats.load(line.body, Identity)
        return None

    def read(self, name: str) -> bytes:
        return self._read(_FILES + name)

    def _read(self, member: str) -> bytes:
        if self._zip.getinfo(member).file_size > _MAX_FILE_BYTES:
            raise ValueError(f"{member} is over the limit of 256 MB")
        return self._zip.read(member)

    def _read_manifest(self) -> Manifest:
        if _MANIFEST not in self._zip.namelist():
            raise ValueError(f"it has no {_MANIFEST}")
        text = self._read(_MANIFEST)
        _check_version(text, FORMAT)
        manifest = json.decode(text, type=Manifest)
        if not manifest.tables.keys() >= set(TABLES):
            raise ValueError("its manifest does not list Daicho's tables")
        return manifest

    def _check_table(self, table: str) -> None:
        count, previous = 0, ("", "")
        for partition, key, body in self.rows(table):
            check_transaction(partition, [Write(key, body)])
            _check_version(body, formats.FORMAT)
            if (partition, key) <= previous:
                raise ValueError(f"the rows of {table} are out of order")
            count, previous = count + 1, (partition, key)
        if count != self.manifest.tables[table]:
            raise ValueError(f"{table} has {count:,} of its {self.manifest.tables[table]:,} rows")


@contextmanager
def reading(path: Path) -> Iterator[Archive]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadArchive(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        try:
            archive = Archive(ZipFile(file))
        except _DAMAGE as error:
            raise BadArchive(f"{path} is damaged, or is not an export: {error}. Use another copy.") from None
        yield archive


def _check_version(text: bytes | str, newest: int) -> None:
    try:
        version = json.decode(text, type=_Versioned).format
    except DecodeError:
        return  # a row that was already damaged when it was exported must not cost all the others
    if version > newest:
        raise BadArchive(f"The export has format {version}, and this Daicho reads {newest}. Upgrade Daicho.")


def _member(table: str) -> str:
    return f"tables/{table}.jsonl"

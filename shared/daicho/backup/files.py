"""Puts back the export's files, except those that have been erased since."""

from datetime import datetime

from daicho.backup.archive import Archive
from daicho.backup.backup import Backup
from daicho.domain import paths
from daicho.domain.ids import digest
from daicho.domain.outcomes import Action, Kind
from daicho.engine import register
from daicho.engine.restored import FILES_LOST
from daicho.engine.store import keys
from daicho.engine.store.rows import INTAKE
from daicho.engine.store.stored_subject import StoredSubject
from daicho.runtime.erasure import entry_id_of


class Tombstones:
    """These are the tombstones since the export. An export holds those that were left while it ran."""

    def __init__(self, backup: Backup, archive: Archive) -> None:
        self._files, self._manifest = backup.system.adapters.files, archive.manifest
        self._names = set(backup.file_names([paths.ERASED]))
        for name in (name for name in archive.files if name.startswith(paths.ERASED)):
            if name not in self._names:
                self._files.create(name, archive.read(name))
                self._names.add(name)

    def has(self, name: str) -> bool:
        if name not in self._names or not (left_at := self._files.read(name)):
            return False
        if (earlier := self._manifest.earlier_tombstones) is None:
            return left_at.decode() >= keys.instant(self._manifest.exported_at)
        return left_at != earlier.get(name)


def files_are_lost(backup: Backup, archive: Archive) -> bool:
    """Each export leaves a file among the tombstones, so there is always one that should have lasted."""
    there = set(backup.file_names(set(backup.folders) - {paths.SEALS}))  # the seals outlive any loss
    lasting = (name for name in archive.files if name.startswith(backup.lasting_folders))
    return not there or not there.issuperset(lasting)


def new_series(
    backup: Backup, tombstones: Tombstones, exported_at: datetime, *, are_lost: bool
) -> str | None:
    """If the files are lost, this asks for erasures to be repeated, and returns a name for the new files."""
    system, files = backup.system, backup.system.adapters.files
    if not tombstones.has(paths.FILES_LOST):
        if not are_lost:
            return None
        files.replace(paths.FILES_LOST, keys.instant(system.clock.now()).encode())
    series = (files.read(paths.FILES_LOST) or b"").decode()[2:15].replace("T", "")
    reason = backup.what_lost_files_mean(exported_at.isoformat(timespec="seconds"), series)

    def ask(stored: StoredSubject) -> None:
        if not stored.entry_for(FILES_LOST):
            stored.open_entry(FILES_LOST, INTAKE, Kind.DECISION, FILES_LOST, reason, (Action.RESOLVE,), None)

    system.ledger.change(keys.anonymous(digest(FILES_LOST, series)), ask)
    return series


def add_files(
    backup: Backup, archive: Archive, *, emptied: set[str], payloads: set[str], entries: set[str]
) -> None:
    """Those that are `emptied` come back as placeholders, and of the rejected inputs only `payloads` do."""

    def add(name: str) -> None:
        backup.keeper(name).create(name, paths.PLACEHOLDER if name in emptied else archive.read(name))

    there = set(backup.file_names(backup.folders))
    wanted = (name for name in archive.files if not name.startswith(paths.REJECTED) or name in payloads)
    list(backup.for_each_file(add, [name for name in wanted if name not in there]))
    # No purge would ever reach the payload of an entry that is gone.
    for name in sorted(name for name in there if name.startswith(paths.REJECTED)):
        if entry_id_of(name) not in entries and not register.find(backup.system.ledger, entry_id_of(name)):
            backup.keeper(name).delete(name)

"""What an application stores, and where a restore looks for the traces of its subjects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from daicho.backup.archive import FILE_NAME, Archive
from daicho.backup.tables import add_missing
from daicho.backup.traces import Traces
from daicho.domain import paths
from daicho.domain.text import Phrase
from daicho.engine.flow import Task
from daicho.engine.store import keys
from daicho.ports import TABLES, Files

if TYPE_CHECKING:
    from daicho.runtime.wiring import System

T = TypeVar("T")

_FILES_AT_ONCE = 16


class Backup:
    """One of these serves one export or restore. An application that stores more has a subclass."""

    tables: ClassVar[tuple[str, ...]] = TABLES
    """An export may hold these. The ledger goes first, so that it claims nothing that the rest lack."""
    lasting_folders: ClassVar[tuple[str, ...]] = (paths.ERASED,)
    """Nothing is ever removed from these, so a file that is missing from one was lost."""

    def __init__(self, system: System) -> None:
        self.system = system

    @staticmethod
    def of(system: System) -> Backup:
        return system.app.part(Backup)(system)

    def tables_in_use(self) -> Iterable[str]:
        return self.tables

    @property
    def folders(self) -> tuple[str, ...]:
        return (*self.system.flow.folders, paths.REJECTED, paths.ERASED, paths.SEALS)

    def keeper(self, name: str) -> Files:
        """Returns the store that has this file or folder."""
        return self.system.adapters.files

    def file_names(self, folders: Iterable[str]) -> list[str]:
        names = (name for folder in folders for name, _ in self.keeper(folder).sizes(folder))
        return sorted(filter(FILE_NAME.fullmatch, names))

    def for_each_file(self, work: Callable[[str], T], names: list[str]) -> Iterator[T]:
        """Each blob is a round trip, so on Azure several are under way at once."""
        if not self.system.settings.storage:
            yield from map(work, names)
            return
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            for start in range(0, len(names), _FILES_AT_ONCE):
                yield from pool.map(work, names[start : start + _FILES_AT_ONCE])

    def read_files(self, names: list[str]) -> Iterator[tuple[str, bytes]]:
        """Returns each name with its content, and leaves out a file that has just been erased."""
        contents = self.for_each_file(lambda name: self.keeper(name).read(name), names)
        return ((name, content) for name, content in zip(names, contents, strict=True) if content is not None)

    def tombstones(self) -> dict[str, bytes]:
        return dict(self.read_files(self.file_names([paths.ERASED])))

    # Restoring

    def what_the_target_has(self) -> str | None:
        """Returns the words for what a restore would write over, or None if the target is empty."""
        return self.system.app.noun.many if any(self.system.ledger.rows(keys.ORDER)) else None

    def restore_records(self, archive: Archive) -> None:
        """Puts back the tables in which traces will be looked for."""
        add_missing(self.system.adapters.table("audit"), archive.rows("audit"))

    def traces(self, first_subject_at: datetime) -> Traces:
        return Traces(self.system)

    def note(self, subject: Any, *, is_newer: bool) -> None:
        """This is called with each accepted subject first. `is_newer` means than the export's copy."""

    def placeholders(self, erased: Any) -> Iterable[str]:
        """Returns the files of an erased subject that must come back empty."""
        return ()

    def tasks_that_erase_again(self) -> list[Task]:
        """Only a task knows which of its files are personal, so it is asked once they are back."""
        return [task for task in self.system.flow.tasks.values() if task.folders]

    def restore_tables(self, archive: Archive) -> None:
        """Puts back the application's other tables, once every subject has been noted."""

    def what_lost_files_mean(self, exported_at: str, series: str) -> Phrase:
        return Phrase(
            "the files since the export of {time} are lost, with the record of who was erased",
            time=exported_at,
        )

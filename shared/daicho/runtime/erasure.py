"""Removes a subject's personal data. A resend is still a duplicate, and a late cancellation still works."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from daicho.domain import paths
from daicho.domain.text import Phrase
from daicho.engine.actor import Actor
from daicho.engine.control import Control
from daicho.engine.store import keys
from daicho.engine.store.ledger import Ledger
from daicho.engine.store.rows import Entry
from daicho.engine.store.stored_subject import StoredSubject
from daicho.engine.subject import Subject
from daicho.ports import Files
from daicho.runtime.personal_data import PersonalData

_FACTS_AT_ONCE = 20
"""So many of the largest fit in one transaction."""


@dataclass(slots=True)
class Erased:
    """This says what was removed for one subject."""

    order_id: str
    details: bool = False
    letters: int = 0
    files: list[str] = field(default_factory=list)
    invoices: list[str] = field(default_factory=list)
    """These files are business records, so they stay."""


def is_in_use(subject: Subject) -> bool:
    subject.pass_over_damaged_details()  # they must be erased all the same
    return subject.has_open_work or bool(PersonalData.of(subject).why_still_needed(subject))


class Eraser:
    def __init__(
        self,
        ledger: Ledger,
        control: Control,
        files: Files,
        erase_files: Callable[[Subject], Iterable[str]],
        erase_letters: Callable[[Subject], int],
    ) -> None:
        self._ledger = ledger
        self._control = control
        self._files = files
        self._erase_files = erase_files
        self._erase_letters = erase_letters

    def erase(self, owner_id: str, by: Actor, action: str = "erase") -> Erased | None:
        """Returns None, and removes nothing, if the subject is still in use.

        The details go first, so that no new copy can be made from them. The pseudonyms go last, so that an
        interrupted erasure can find the subject again.
        """

        def drop_details(stored: StoredSubject) -> tuple[Erased | None, StoredSubject]:
            if is_in_use(stored):
                return None, stored
            erased = Erased(stored.id, details=_has_details(stored))
            if erased.details:
                PersonalData.of(stored).keep_what_is_not_personal(stored)
                stored.store_details(None)
            stored.sign(by, action, origin=stored.record.origin if stored.row.order else None)
            return erased, stored

        # After a lost reply, `latest` may hold what has arrived since, which is not to be erased.
        (erased, idle), latest = self._ledger.change(owner_id, drop_details)
        if erased:
            # What was purged is simply purged again after a restore.
            with self._tombstone(paths.erased_order(owner_id)) if action == "erase" else nullcontext():
                self._remove_copies(idle, erased)
                latest = self._redact_facts(latest)
                payloads = _payloads(idle)
                self._ledger.change(owner_id, lambda stored: _forget(stored, payloads), latest)
        return erased

    def erase_payload(self, entry: Entry, name: str, by: Actor) -> bool:
        """Removes one rejected payload, and nothing else. Returns False if its entry is open."""

        def sign(stored: StoredSubject) -> bool:
            if closed := stored.entries[entry.id].closed:
                stored.sign(by, "erase", entry=entry, origin=entry.origin, detail=name)
            return closed is not None

        if signed := self._ledger.change(entry.owner, sign).result:
            with self._tombstone(paths.erased_payload(name)):
                self._files.delete(name)
        return signed

    def erase_remark(self, owner_id: str, by: Actor) -> None:
        """Removes the sender's words about a cancellation, which no task needs."""

        def drop(stored: StoredSubject) -> None:
            if (request := stored.row.cancellation) and request.remark:
                request.remark = None
                stored.sign(by, "erase", origin=request.origin, detail=Phrase("the cancellation's remark"))

        with self._tombstone(paths.erased_remark(owner_id)):
            self._ledger.change(owner_id, drop)

    @contextmanager
    def _tombstone(self, name: str) -> Iterator[None]:
        """Leaves it among the files, because they can outlive the ledger.

        It is renewed at the end, because an export that began meanwhile may hold what had not yet gone.
        """
        self._files.replace(name, keys.instant(self._ledger.clock.now()).encode())
        yield
        self._files.replace(name, keys.instant(self._ledger.clock.now()).encode())

    def _remove_copies(self, stored: StoredSubject, erased: Erased) -> None:
        for name in (*_payloads(stored), *self._unlisted_payloads(stored)):
            if self._files.read(name) is not None:
                self._files.delete(name)
                erased.files.append(name)
        if not (stored.row.order or stored.row.restored):
            return
        erased.files += self._erase_files(stored)
        erased.letters = self._erase_letters(stored)
        written = (name for task in stored.flow.tasks.values() if task.files for name in task.files(stored))
        records = filter(PersonalData.of(stored).is_a_business_record, written)
        erased.invoices = [name for name in records if self._files.read(name)]

    def _redact_facts(self, stored: StoredSubject) -> StoredSubject:
        personal = PersonalData.of(stored)

        def redact_some(stored: StoredSubject) -> None:
            for fact in personal.facts(stored)[:_FACTS_AT_ONCE]:
                personal.redact(fact)

        for personal_id in personal.links(stored):
            self._control.unlink(personal_id, stored.id)
        while personal.facts(stored):
            stored = self._ledger.change(stored.id, redact_some, stored).stored
        return stored

    def _unlisted_payloads(self, stored: StoredSubject) -> list[str]:
        """An entry that has failed very often lists only its latest inputs."""
        crowded = {
            entry.id for entry in stored.entries.values() if 0 < len(entry.fingerprints) < entry.failures
        }
        names = (name for name, _ in self._files.sizes(paths.REJECTED)) if crowded else ()
        return [name for name in names if entry_id_of(name) in crowded]


def entry_id_of(payload_name: str) -> str:
    return payload_name.removeprefix(f"{paths.REJECTED}/").partition(".")[0]


def _has_details(subject: Subject) -> bool:
    return subject.is_accepted and not subject.is_erased


def _payloads(stored: StoredSubject) -> list[str]:
    return [
        paths.rejected(entry.id, fingerprint)
        for entry in stored.entries.values()
        for fingerprint in entry.fingerprints
    ]


def _forget(stored: StoredSubject, removed_payloads: list[str]) -> None:
    if _payloads(stored) != removed_payloads or _has_details(stored):
        return  # something personal has arrived meanwhile
    forget_person(stored)


def forget_person(stored: StoredSubject) -> None:
    stored.row.customer = stored.row.email = None
    stored.row.found_by = ()
    stored.row.erased_at = stored.now
    if stored.row.cancellation:
        stored.row.cancellation.remark = None
    for entry in stored.entries.values():
        entry.customer = None
    personal = PersonalData.of(stored)
    for fact in personal.facts(stored):
        personal.redact(fact)

"""Inputs that cannot be processed: an entry in the register, and the payload kept whole beside it."""

from dataclasses import dataclass

from shared.domain import paths
from shared.domain.outcomes import Kind
from shared.engine.store.rows import FAILED, Entry, Note, Origin
from shared.engine.store.stored_order import StoredOrder
from shared.ports import Files

_FINGERPRINTS_KEPT = 200


@dataclass(frozen=True, slots=True)
class Quarantined:
    subject: str
    task: str
    kind: Kind
    cause: str
    reason: str
    fingerprint: str
    payload: bytes
    origin: Origin | None = None
    version: int | None = None
    attempts: int = 0


class Quarantine:
    def __init__(self, files: Files) -> None:
        self._files = files

    def file(self, stored: StoredOrder, reject: Quarantined) -> tuple[Entry, bool]:
        """Returns the entry, and whether the input is new to it. A repeat never reopens a closed entry."""
        if (entry := stored.entry_for(reject.subject)) and reject.fingerprint in entry.fingerprints:
            return entry, False
        entry = stored.open_entry(
            reject.subject,
            reject.task,
            reject.kind,
            reject.cause,
            reject.reason,
            reject.origin,
            reject.attempts,
        )
        entry.fingerprints = (*entry.fingerprints[1 - _FINGERPRINTS_KEPT :], reject.fingerprint)
        entry.version = max(entry.version or 0, reject.version or 0) or None
        stored.row.erased_at = None  # there is something to purge again
        stored.note(
            Note(
                at=stored.now,
                what=FAILED,
                reason=entry.reason,
                task=entry.task,
                kind=entry.kind,
                cause=entry.cause,
                entry_id=entry.id,
            )
        )
        # Written before the entry commits, so that no entry is ever without its payload.
        self._files.create(paths.rejected(entry.id, reject.fingerprint), reject.payload)
        return entry, True

    def payloads(self, entry: Entry) -> dict[str, bytes]:
        """Those that have not been erased, by file name, oldest first."""
        names = (paths.rejected(entry.id, fingerprint) for fingerprint in entry.fingerprints)
        return {name: payload for name in names if (payload := self._files.read(name)) is not None}

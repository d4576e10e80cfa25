"""Keeps one bad row from stopping other work: the register names it, and the work goes on."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from shared.domain.ids import digest, key_part
from shared.domain.outcomes import TABLE_LIMIT, Action, Failure, Permanent
from shared.domain.text import Cause, Phrase
from shared.engine.store import keys
from shared.engine.store.formats import UNREADABLE
from shared.engine.store.rows import FAILED, LEDGER, Entry, Note
from shared.engine.store.stored_order import StoredOrder
from shared.ports import Row
from shared.telemetry import place_of

if TYPE_CHECKING:
    from shared.engine.store.ledger import Ledger

UNEXPECTED = Cause("unexpected error")

_ORDER = "its rows"
_OF_ONE_ROW = (UNREADABLE, TABLE_LIMIT)


def owner_of_trouble(order_id: str) -> str:
    """Where the entry is for an order whose own rows cannot hold it."""
    return keys.anonymous(digest(LEDGER, key_part(order_id)))


def report(ledger: Ledger, error: Exception, *, order_id: str | None = None, row: Row | None = None) -> None:
    """Raises the error again if it is an outage, which is no one row's fault."""
    if isinstance(error, Failure) and error.cause not in _OF_ONE_ROW:
        raise error
    failure = error if isinstance(error, Failure) else Permanent(UNEXPECTED, place_of(error))
    subject = f"{row.partition} {row.key}" if row else _ORDER
    owner = owner_of_trouble(order_id or subject)
    reason = (
        Phrase(
            "row {key} in partition {partition}: {failure}",
            key=row.key,
            partition=row.partition,
            failure=failure.phrase,
        )
        if row
        else Phrase("order {order_id}: {failure}", order_id=order_id, failure=failure.phrase)
    )

    def open_entry(stored: StoredOrder) -> None:
        known = stored.entry_for(subject)
        if known and (not known.closed or (known.closed.actor and known.cause == failure.cause)):
            return  # it is in the register, or a person has chosen to leave it
        entry = stored.open_entry(
            subject, LEDGER, failure.kind, failure.cause, reason, (Action.DISCARD,), None
        )
        entry.about = None if not order_id or keys.is_anonymous(order_id) else order_id
        note = Note(at=stored.now, what=FAILED, reason=reason, task=LEDGER, entry_id=entry.id)
        note.kind, note.cause = failure.kind, failure.cause
        stored.note(note)

    with suppress(Permanent):  # a viewer may not write, and this entry's own row may be the damaged one
        ledger.change(owner, open_entry)


def close_if_mended(ledger: Ledger, entry: Entry) -> None:
    """Once an order can be read again, as after a restore or an upgrade."""
    if entry.about and entry.cause == UNREADABLE:
        with suppress(Permanent):
            ledger.read(entry.about)
            ledger.change(entry.owner, lambda stored: stored.close_entry(entry.subject, "succeeded"))

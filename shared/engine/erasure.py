"""Removes an order's personal data. A resend is still a duplicate, and a late cancellation still refunds."""

from dataclasses import dataclass, field

from shared.domain import paths
from shared.domain.catalogue import CATALOGUE
from shared.domain.ids import letter_id
from shared.engine.actor import Actor
from shared.engine.store.ledger import Ledger
from shared.engine.store.rows import Entry
from shared.engine.store.stored_order import StoredOrder
from shared.ports import Files
from shared.ports.mail import Mail


@dataclass(slots=True)
class Erased:
    """What was removed for one order."""

    order_id: str
    details: bool = False
    letters: int = 0
    files: list[str] = field(default_factory=list)
    invoices: list[str] = field(default_factory=list)
    """Business records, which stay."""


class Eraser:
    def __init__(self, ledger: Ledger, files: Files, mail: Mail) -> None:
        self._ledger = ledger
        self._files = files
        self._mail = mail

    def erase(self, owner_id: str, by: Actor, action: str = "erase") -> Erased | None:
        """Returns None, and removes nothing, if the order has open work.

        The details go first, so that no new copy can be made from them. The pseudonyms go last, so that an
        interrupted erasure can find the order again.
        """

        def drop_details(stored: StoredOrder) -> tuple[Erased | None, StoredOrder]:
            if stored.has_open_work:
                return None, stored
            erased = Erased(stored.id, details=bool(stored.row.order and stored.order.detail_parts))
            if erased.details:
                stored.store_details(None)
            stored.sign(by, action, origin=stored.order.origin if stored.row.order else None)
            return erased, stored

        # After a lost reply, `latest` may hold what has arrived since, which is not to be erased.
        (erased, idle), latest = self._ledger.change(owner_id, drop_details)
        if erased:
            self._remove_copies(idle, erased)
            payloads = _payloads(idle)
            self._ledger.change(owner_id, lambda stored: _forget(stored, payloads), latest)
        return erased

    def erase_payload(self, entry: Entry, name: str, by: Actor) -> bool:
        """Remove one rejected payload, and nothing else of its order. False if its entry is open."""

        def sign(stored: StoredOrder) -> bool:
            if closed := stored.entries[entry.id].closed:
                stored.sign(by, "erase", entry=entry, origin=entry.origin, detail=name)
            return closed is not None

        if signed := self._ledger.change(entry.owner, sign).result:
            self._files.delete(name)
        return signed

    def erase_remark(self, owner_id: str, by: Actor) -> None:
        """Remove the shop's words about a cancellation, which no task needs."""

        def drop(stored: StoredOrder) -> None:
            if (request := stored.row.cancellation) and request.remark:
                request.remark = None
                stored.sign(by, "erase", origin=request.origin, detail="the cancellation's remark")

        self._ledger.change(owner_id, drop)

    def _remove_copies(self, stored: StoredOrder, erased: Erased) -> None:
        for name in (*_payloads(stored), *self._unlisted_payloads(stored)):
            if self._files.read(name) is not None:
                self._files.delete(name)
                erased.files.append(name)
        if not stored.row.order:
            return
        if self._files.read(shipping := paths.shipping_instruction(stored.id)):
            self._files.replace(shipping, paths.PLACEHOLDER)
            erased.files.append(shipping)
        mailed = (
            it.task for it in stored.operations.values() if CATALOGUE[it.task].consumer == "notification"
        )
        erased.letters = sum(
            self._mail.erase(letter_id(task, stored.id, stored.order.accepted_at)) for task in mailed
        )
        invoices = (paths.invoice(stored.id), paths.return_invoice(stored.id))
        erased.invoices = [name for name in invoices if self._files.read(name)]

    def _unlisted_payloads(self, stored: StoredOrder) -> list[str]:
        """An entry that has failed very often lists only its latest inputs."""
        crowded = {it.id for it in stored.entries.values() if 0 < len(it.fingerprints) < it.failures}
        names = (name for name, _ in self._files.sizes(paths.REJECTED)) if crowded else ()
        return [name for name in names if entry_id_of(name) in crowded]


def entry_id_of(payload_name: str) -> str:
    return payload_name.removeprefix(f"{paths.REJECTED}/").partition(".")[0]


def _payloads(stored: StoredOrder) -> list[str]:
    return [paths.rejected(entry.id, it) for entry in stored.entries.values() for it in entry.fingerprints]


def _forget(stored: StoredOrder, removed_payloads: list[str]) -> None:
    if _payloads(stored) != removed_payloads or (stored.row.order and stored.order.detail_parts):
        return  # something personal has arrived meanwhile
    stored.row.customer = stored.row.email = None
    stored.row.erased_at = stored.now
    if stored.row.cancellation:
        stored.row.cancellation.remark = None
    for entry in stored.entries.values():
        entry.customer = None

"""Removes an order's personal data. A resend is still a duplicate, and a late cancellation still refunds."""

from dataclasses import dataclass, field

from shared.domain import paths
from shared.domain.catalogue import CATALOGUE
from shared.domain.ids import letter_id
from shared.ledger.folio import Folio
from shared.ledger.rows import Entry
from shared.ledger.signature import Signature
from shared.ledger.store import Ledger
from shared.ports import Files, Mail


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

    def erase(self, folio_id: str, by: Signature, action: str = "erase") -> Erased | None:
        """Returns None, and removes nothing, if the order has open work.

        The details go first, so that no new copy can be made from them. The pseudonyms go last, so that an
        interrupted erasure can find the order again.
        """

        def drop_details(folio: Folio) -> tuple[Erased | None, Folio]:
            if folio.has_open_work:
                return None, folio
            erased = Erased(folio.id, details=bool(folio.head.order and folio.order.detail_parts))
            if erased.details:
                folio.store_details(None)
            folio.sign(by, action, origin=folio.order.origin if folio.head.order else None)
            return erased, folio

        # After a lost reply, `latest` may hold what has arrived since, which is not to be erased.
        (erased, idle), latest = self._ledger.change(folio_id, drop_details)
        if erased:
            self._remove_copies(idle, erased)
            payloads = _payloads(idle)
            self._ledger.change(folio_id, lambda folio: _forget(folio, payloads), latest)
        return erased

    def erase_payload(self, entry: Entry, name: str, by: Signature) -> bool:
        """Remove one rejected payload, and nothing else of its order. False if its entry is open."""

        def sign(folio: Folio) -> bool:
            if closed := folio.entries[entry.id].closed:
                folio.sign(by, "erase", entry=entry, origin=entry.origin, detail=name)
            return closed is not None

        if signed := self._ledger.change(entry.folio, sign).result:
            self._files.delete(name)
        return signed

    def erase_remark(self, folio_id: str, by: Signature) -> None:
        """Remove the shop's words about a cancellation, which no task needs."""

        def drop(folio: Folio) -> None:
            if (request := folio.head.cancellation) and request.remark:
                request.remark = None
                folio.sign(by, "erase", origin=request.origin, detail="the cancellation's remark")

        self._ledger.change(folio_id, drop)

    def _remove_copies(self, folio: Folio, erased: Erased) -> None:
        for name in (*_payloads(folio), *self._unlisted_payloads(folio)):
            if self._files.read(name) is not None:
                self._files.delete(name)
                erased.files.append(name)
        if not folio.head.order:
            return
        if self._files.read(shipping := paths.shipping_instruction(folio.id)):
            self._files.replace(shipping, paths.PLACEHOLDER)
            erased.files.append(shipping)
        mailed = (
            it.task for it in folio.operations.values() if CATALOGUE[it.task].consumer == "notification"
        )
        erased.letters = sum(
            self._mail.erase(letter_id(task, folio.id, folio.order.accepted_at)) for task in mailed
        )
        invoices = (paths.invoice(folio.id), paths.return_invoice(folio.id))
        erased.invoices = [name for name in invoices if self._files.read(name)]

    def _unlisted_payloads(self, folio: Folio) -> list[str]:
        """An entry that has failed very often lists only its latest inputs."""
        crowded = {it.id for it in folio.entries.values() if 0 < len(it.fingerprints) < it.failures}
        names = (name for name, _ in self._files.sizes(paths.REJECTED)) if crowded else ()
        return [name for name in names if entry_id_of(name) in crowded]


def entry_id_of(payload_name: str) -> str:
    return payload_name.removeprefix(f"{paths.REJECTED}/").partition(".")[0]


def _payloads(folio: Folio) -> list[str]:
    return [paths.rejected(entry.id, it) for entry in folio.entries.values() for it in entry.fingerprints]


def _forget(folio: Folio, removed_payloads: list[str]) -> None:
    if _payloads(folio) != removed_payloads or (folio.head.order and folio.order.detail_parts):
        return  # something personal has arrived meanwhile
    folio.head.customer = folio.head.email = None
    folio.head.erased_at = folio.now
    if folio.head.cancellation:
        folio.head.cancellation.remark = None
    for entry in folio.entries.values():
        entry.customer = None

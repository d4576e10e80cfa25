"""Passes the files' events through intake, and says what became of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Self

from app.wiring import System
from consumers.intake.admission import Admission
from ops import worker
from ops.cli.screen import Screen
from ops.reading import Batch
from ops.words import count
from shared.engine import register

if TYPE_CHECKING:
    from ops.cli.run_screen import Progress

_NOUNS = {
    Admission.ACCEPTED: "new order",
    Admission.AMENDED: "amendment",
    Admission.CANCELLATION: "cancellation",
    Admission.COUNTED: "stock count",
    Admission.CONFLICT: "conflict",
    Admission.TOO_LATE: "late amendment",
    Admission.INVALID: "invalid input",
    Admission.DUPLICATE: "duplicate",
}


@dataclass(slots=True)
class Submitted:
    admissions: Counter[Admission] = field(default_factory=Counter)
    orders: set[str] = field(default_factory=set)
    """Those that this submission has changed."""
    entries: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, system: System, batches: Sequence[Batch], progress: "Progress") -> Self:
        for note in chain.from_iterable(batch.notes for batch in batches):
            progress.screen.warn(note)
        submitted, total = cls(), sum(map(len, batches))
        for done, receipt in enumerate(worker.submit(system, chain.from_iterable(batches)), 1):
            submitted.admissions[Admission.DUPLICATE if receipt.repeat else receipt.admission] += 1
            if receipt.entry_id:
                submitted.entries.add(receipt.entry_id)
            elif receipt.order_id and not receipt.repeat:
                submitted.orders.add(receipt.order_id)
            progress.submitting(done, total)
        return submitted

    def open_entries(self, system: System) -> int:
        return sum(entry.id in self.entries for entry in register.entries(system.ledger))

    def show(self, screen: Screen) -> None:
        counts = (count(self.admissions[it], noun) for it, noun in _NOUNS.items() if self.admissions[it])
        screen.fact("Received", ", ".join(counts) or "nothing")

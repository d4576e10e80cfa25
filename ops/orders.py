"""Finds orders, and describes them without personal data."""

from collections.abc import Iterator
from typing import Any

from shared.domain.catalogue import CATALOGUE, Task
from shared.domain.ids import pseudonym
from shared.domain.machine import State
from shared.ledger import keys
from shared.ledger.folio import Folio
from shared.wiring import System


def matching(
    system: System, state: State | None = None, customer: str | None = None, email: str | None = None
) -> Iterator[Folio]:
    for folio in system.ledger.folios():
        head = folio.head
        if (
            head.order
            and state in (None, head.order.progress.state)
            and (customer is None or head.customer == pseudonym(customer))
            and (email is None or head.email == pseudonym(email))
        ):
            yield folio


def describe(folio: Folio) -> dict[str, Any]:
    """An input that was never accepted has an id at most."""
    order = folio.head.order
    return {
        "id": None if keys.is_anonymous(folio.id) else folio.id,
        "state": order and order.progress.state,
        "total": order and order.bill.total,
        "currency": order and order.bill.currency,
        "version": order and order.progress.version,
        "reason": order and order.progress.reason,
        "task": order and order.progress.task,
        "accepted_at": order and order.accepted_at,
        "finished_at": order and order.finished_at,
        "open_entries": [entry.id for entry in folio.open_entries],
    }


def took_effect(folio: Folio, task: Task) -> bool:
    operation = folio.operation(task)
    return bool(operation and operation.took_effect)


def stands(folio: Folio, task: Task) -> bool:
    """Whether the task's effect has happened, and has not been undone."""
    undo = CATALOGUE[task].undo
    return took_effect(folio, task) and not (undo and took_effect(folio, undo))

"""Finds orders, and describes them without personal data."""

from collections.abc import Iterator
from typing import Any

from app.wiring import System
from shared.domain.catalogue import CATALOGUE, Task
from shared.domain.ids import pseudonym
from shared.domain.machine import State
from shared.engine.store import keys
from shared.engine.store.stored_order import StoredOrder


def matching(
    system: System, state: State | None = None, customer: str | None = None, email: str | None = None
) -> Iterator[StoredOrder]:
    for stored in system.ledger.stored_orders():
        head = stored.row
        if (
            head.order
            and state in (None, head.order.progress.state)
            and (customer is None or head.customer == pseudonym(customer))
            and (email is None or head.email == pseudonym(email))
        ):
            yield stored


def describe(stored: StoredOrder) -> dict[str, Any]:
    """An input that was never accepted has an id at most."""
    order = stored.row.order
    return {
        "id": None if keys.is_anonymous(stored.id) else stored.id,
        "state": order and order.progress.state,
        "total": order and order.bill.total,
        "currency": order and order.bill.currency,
        "version": order and order.progress.version,
        "reason": order and order.progress.reason,
        "task": order and order.progress.task,
        "accepted_at": order and order.accepted_at,
        "finished_at": order and order.finished_at,
        "open_entries": [entry.id for entry in stored.open_entries],
    }


def took_effect(stored: StoredOrder, task: Task) -> bool:
    operation = stored.operation(task)
    return bool(operation and operation.took_effect)


def stands(stored: StoredOrder, task: Task) -> bool:
    """Whether the task's effect has happened, and has not been undone."""
    undo = CATALOGUE[task].undo
    return took_effect(stored, task) and not (undo and took_effect(stored, undo))

"""The first four invariants, as rules over the ledger and the facts. An order in mid-flight breaks none."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from ops.orders import took_effect
from ops.reconcile.books import Books, Facts
from shared.domain import paths
from shared.domain.catalogue import Task
from shared.domain.machine import State
from shared.domain.messages import reservation_key
from shared.engine.store.rows import Operation, Status
from shared.engine.store.stored_order import StoredOrder
from shared.ports.payments import PaymentStatus


class Invariant(StrEnum):
    ONCE = "once"
    IN_ORDER = "in_order"
    NOTHING_SILENT = "nothing_silent"
    BALANCED = "balanced"


@dataclass(frozen=True, slots=True)
class Finding:
    invariant: Invariant
    system: str
    """Where to look: stock, payments, documents, mail or ledger."""
    problem: str
    order_id: str | None = None


Problems = Iterator[tuple[Invariant, str]]


def check_order(stored: StoredOrder, facts: Facts) -> list[Finding]:
    rules = {"stock": _stock, "payments": _payments, "documents": _documents, "mail": _mail}
    return [
        Finding(invariant, system, problem, stored.id)
        for system, rule in {"ledger": _ledger, **(rules if stored.row.order else {})}.items()
        for invariant, problem in rule(stored, facts)
    ]


def check_rest(books: Books, states: Counter[str]) -> Iterator[Finding]:
    """What no order has claimed, and the totals."""
    silent = Invariant.NOTHING_SILENT
    for order_id, payments in books.payments.items():
        for payment in (it for it in payments if it.taken > it.refunded):
            yield Finding(silent, "payments", f"{payment.id} took money for an unknown order", order_id)
    for key in (key for held in books.holdings.values() for key in held):
        yield Finding(silent, "stock", f"reservation {key} belongs to no order")
    for name, size in books.files.items():
        if size and name.endswith((".pdf", ".csv", ".eml")):
            system = "mail" if name.endswith(".eml") else "documents"
            yield Finding(Invariant.ONCE, system, f"{name} is a second copy, or belongs to no order")
    on_shelves = {level.sku: level.held for level in books.levels}
    for sku in sorted(on_shelves.keys() | books.reserved.keys()):
        if (held := on_shelves.get(sku, 0)) != books.reserved[sku]:
            problem = f"{sku} has {held:,} units taken off, and reservations for {books.reserved[sku]:,}"
            yield Finding(Invariant.BALANCED, "stock", problem)
    for state in State:
        if (off := books.counts[state] - states[state]) != 0:
            yield Finding(silent, "ledger", f"the count of {state} orders is off by {off:+,}")


def _ledger(stored: StoredOrder, facts: Facts) -> Problems:
    if operation := stored.outstanding:
        entry = stored.entry_for(operation.name)
        if not facts.listed:
            yield Invariant.NOTHING_SILENT, "it is unfinished, and the sweep cannot see it"
        if operation.status is Status.DEAD and (not entry or entry.closed):
            yield Invariant.NOTHING_SILENT, f"{operation.task} is dead, and has no open entry"
    for entry in stored.open_entries:
        if entry.id not in facts.registered:
            yield Invariant.NOTHING_SILENT, f"entry {entry.id} is open, and the register does not list it"


def _stock(stored: StoredOrder, facts: Facts) -> Problems:
    progress = stored.order.progress
    by_hand = {
        reservation_key(stored.id, it.version)
        for it in stored.operations.values()
        if it.task is Task.RELEASE_STOCK and _by_hand(it)
    }
    held = {key: goods for key, goods in facts.held.items() if key not in by_hand}
    own = reservation_key(stored.id, progress.reservation) if progress.reservation else None
    if len(held) > 1:
        yield Invariant.ONCE, f"it holds {len(held)} reservations"
    elif held and own not in held:
        if progress.state is State.CANCELLED:
            yield Invariant.BALANCED, "it is cancelled, and still holds stock"
        else:
            yield Invariant.BALANCED, "it holds stock that it never reserved"
    if took_effect(stored, Task.RESERVE_STOCK) and not progress.reason:
        if own not in held:
            charged = any(payment.taken for payment in facts.payments)
            problem = "it was charged, and holds no stock" if charged else "its reservation is gone"
            yield Invariant.IN_ORDER, problem
        elif facts.goods not in (None, held[own]):
            yield Invariant.BALANCED, "the stock that it holds differs from its lines"


def _payments(stored: StoredOrder, facts: Facts) -> Problems:
    bill, progress = stored.order.bill, stored.order.progress
    taken = [payment for payment in facts.payments if payment.taken]
    kept = [payment for payment in taken if payment.taken > payment.refunded]
    if len(kept) > 1:
        yield Invariant.ONCE, f"it was charged {len(kept)} times: {', '.join(sorted(it.id for it in kept))}"
    if any(payment.refunded > payment.taken for payment in taken):
        yield Invariant.ONCE, "more was refunded than was charged"
    if any(it.order_id for it in kept) and Task.CHARGE_PAYMENT not in progress.attempted:
        yield Invariant.IN_ORDER, "it was charged before billing had its turn"
    if took_effect(stored, Task.CHARGE_PAYMENT):
        if not taken:
            yield Invariant.IN_ORDER, "the ledger says that it was charged, and the gateway took nothing"
        elif not progress.reason and len(kept) < 2:
            net = sum(it.taken - it.refunded for it in kept if it.currency == bill.currency)
            if net != bill.total:
                problem = f"the gateway holds {bill.currency} {net} of a total of {bill.total}"
                yield Invariant.BALANCED, problem
    if progress.state is State.CANCELLED and not _by_hand(stored.operation(Task.REFUND_PAYMENT)):
        if kept:
            yield Invariant.BALANCED, "it is cancelled, and the gateway still holds its money"
        if any(it.id == stored.order.payment_id and it.status is PaymentStatus.OPEN for it in facts.payments):
            yield Invariant.BALANCED, "it is cancelled, and its payment can still be taken"


def _documents(stored: StoredOrder, facts: Facts) -> Problems:
    order = stored.order
    invoice, shipping = (facts.files.get(it(stored.id)) for it in (paths.invoice, paths.shipping_instruction))
    unpaid = order.bill.total and not order.paid_outside and not any(it.taken for it in facts.payments)
    if (invoice or shipping) and (unpaid or Task.ISSUE_DOCUMENTS not in order.progress.attempted):
        yield Invariant.IN_ORDER, "it has documents, and was not paid for"
    if took_effect(stored, Task.ISSUE_DOCUMENTS):
        if not invoice:
            yield Invariant.IN_ORDER, "its invoice is missing"
        if not shipping and (shipping is None or facts.goods is not None):  # erasing leaves it empty
            yield Invariant.IN_ORDER, "its shipping instruction is missing"
    notices = [facts.files.get(notice(stored.id)) for notice in (paths.return_invoice, paths.shipping_void)]
    if order.progress.state is State.CANCELLED and (invoice or shipping) and not all(notices):
        if not _by_hand(stored.operation(Task.VOID_DOCUMENTS)):
            yield Invariant.BALANCED, "it is cancelled, and its documents still stand"
    elif any(notices) and not order.progress.reason:
        yield Invariant.BALANCED, "its documents are void, and it is not cancelled"


def _mail(stored: StoredOrder, facts: Facts) -> Problems:
    if facts.mailed[Task.SEND_CONFIRMATION] and not facts.files.get(paths.invoice(stored.id)):
        yield Invariant.IN_ORDER, "it was confirmed, and has no invoice"
    for task, sent in facts.mailed.items():
        if sent and task not in stored.order.progress.attempted:
            yield Invariant.IN_ORDER, f"the mail of {task} left before that task had its turn"
        if sent is False and took_effect(stored, task):
            problem = f"the ledger says that {task} succeeded, and there is no such mail"
            yield Invariant.NOTHING_SILENT, problem


def _by_hand(operation: Operation | None) -> bool:
    """A person has given evidence of doing this, where Daicho cannot look."""
    return bool(operation and operation.reference)

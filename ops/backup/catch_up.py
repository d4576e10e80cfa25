"""Makes a restored ledger safe in a world that may have gone on charging and mailing after the export.

What a task must know when its turn comes is left for it as a withdrawn operation, which it starts from.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from app.wiring import System
from consumers.billing.charge import CHARGE
from consumers.billing.gateway import payment_id_of
from consumers.billing.payments import TAKEN_BY_DAICHO
from consumers.billing.refunds import granted_amount
from consumers.notification.tasks import CONFIRM
from ops.reconcile.books import payments_of
from shared.domain.outcomes import Action, Kind
from shared.engine.actor import Actor
from shared.engine.store.rows import INTAKE, Operation, Origin, Status
from shared.engine.store.stored_order import StoredOrder
from shared.ports.payments import PaymentRecord, PaymentStatus

LOST = "lost in a restore"


@dataclass(slots=True)
class CaughtUp:
    unfinished: int = 0
    moved_on: list[str] = field(default_factory=list)
    """The ids of orders that had got further than the export shows, the next two kinds included."""
    adopted: list[str] = field(default_factory=list)
    """Those that now have the payment that the gateway shows for them."""
    lost: list[str] = field(default_factory=list)
    """Those that came after the export. Each has an entry."""


def catch_up(system: System, moved: set[str], exported_at: datetime, by: Actor) -> CaughtUp:
    """`moved` are the orders that the replaced ledger knew more of. Every task must be paused."""
    books: dict[str, list[PaymentRecord]] = defaultdict(list)
    for it in payments_of(system):
        books[it.order_id or ""].append(it)
    payments = {order_id: max(found, key=_weight) for order_id, found in books.items()}
    moved = moved | _ahead_at_the_gateway(system, payments)
    unfinished = {it.order_id for it in system.ledger.unfinished() if it.state}
    result = CaughtUp(len(unfinished))
    for order_id in sorted(unfinished | moved):
        decide = partial(
            _catch_up, payment=payments.get(order_id), has_moved=order_id in moved, since=exported_at, by=by
        )
        adopted, stored = system.ledger.change(order_id, decide)
        if adopted or order_id in moved:
            result.moved_on.append(order_id)
        if adopted:
            result.adopted.append(order_id)
        if not stored.row.order:
            result.lost.append(order_id)
    return result


def _weight(payment: PaymentRecord) -> tuple[bool, ...]:
    """An attempt that died can leave a second payment, which was never confirmed."""
    status = payment.status
    return (
        payment.taken > payment.refunded,
        status is PaymentStatus.PROCESSING,
        status is not PaymentStatus.OPEN,
    )


def _ahead_at_the_gateway(system: System, payments: dict[str, PaymentRecord]) -> set[str]:
    ahead = {it for it, paid in payments.items() if paid.taken or paid.status is PaymentStatus.PROCESSING}
    for stored in system.ledger.stored_orders():
        if stored.id in ahead and stored.is_accepted:
            payment = payments[stored.id]
            is_billed = stored.attempted(CHARGE) and payment.refunded == granted_amount(stored)
            if payment_id_of(stored) == payment.id and (is_billed or stored.reason):
                ahead.remove(stored.id)
    return ahead


def _catch_up(
    stored: StoredOrder, payment: PaymentRecord | None, has_moved: bool, since: datetime, by: Actor
) -> bool:
    order, adopted = stored.row.order, False
    if payment and payment.taken:
        stored.row.paid_with = payment.id
    if order is None:
        _report_lost(stored, payment)
    elif payment and payment_id_of(stored) != payment.id and (payment.taken or not payment_id_of(stored)):
        # As with an authorisation, a cancellation now gives the money back even before billing has run.
        order.terms, adopted = replace(order.terms, payment_id=payment.id), True
        for operation in stored.operations_of(CHARGE):
            operation.checkpoint = None
    # A confirmation follows payment, so the gateway can vouch that none has left.
    is_unpaid = (
        order
        and order.bill.total
        and order.terms.payment_kind in TAKEN_BY_DAICHO
        and not (payment and payment.taken)
    )
    for task in filter(stored.flow.is_main, stored.flow.tasks):
        unsure = not stored.flow.tasks[task].repeat_is_safe and not (task == CONFIRM.name and is_unpaid)
        if unsure or has_moved:
            _operation(stored, task).unsure |= unsure
    for operation in stored.operations.values():
        if operation.status is not Status.DONE:
            # Above any number that was sent since, which the broker would drop as a duplicate.
            operation.dispatch = int(stored.now.timestamp() * 1000)
        if operation.status in (Status.PENDING, Status.RUNNING):
            stored.park(operation, since)
    stored.sign(by, "restore", detail=f"adopted {payment.id}" if payment and adopted else None)
    return adopted


def _operation(stored: StoredOrder, task: str) -> Operation:
    order = stored.row.order
    version = order.version if order else 1
    placeholder = Operation(
        task=task,
        instance=f"v{order.terms.goods_version if order else 1}" if stored.flow.step_of[task].each else "",
        version=version,
        origin=order.origin if order else Origin("restore", "operator", stored.id, "daicho"),
        status=Status.WITHDRAWN,
        published_at=stored.now,
        due_at=stored.now,
        result="may have run after the export",
    )
    return stored.operations.setdefault(placeholder.name, placeholder)


def _report_lost(stored: StoredOrder, payment: PaymentRecord | None) -> None:
    paid = f", and was paid with {payment.id}" if payment and payment.taken else ""
    reason = f"it came after the export{paid}. Have the shop send it again"
    # With a version, the entry closes when the order arrives.
    stored.open_entry(LOST, INTAKE, Kind.DECISION, LOST, reason, (Action.DISCARD,), None).version = 1

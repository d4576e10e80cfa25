"""Takes an order's money once, or waits for it.

A gateway forgets idempotency keys, so they cannot be what prevents a second charge. Instead the order has one
payment, whose id is in the ledger before any money moves, and every attempt starts from what that shows.
"""

from datetime import timedelta
from decimal import Decimal

from consumers.billing import payments
from consumers.billing.check import check
from consumers.billing.gateway import CHARGE_NAME, Gateways, OrderPayment, next_poll
from shared.domain.money import Bill
from shared.domain.outcomes import Action, Decision, Declined, Done, Outcome, Permanent, Reason, Skipped, Wait
from shared.domain.text import Cause, Money, Phrase
from shared.engine.flow import Task
from shared.engine.job import Job
from shared.ports.payments import PaymentRecord, PaymentStatus

PARTLY_PAID = Cause("partly paid")

_LAST_CHANCE = timedelta(days=3)
"""A slip that was printed in time can be paid after the deadline. A transfer never expires by itself."""


def charge(job: Job, gateways: Gateways) -> Outcome:
    terms, total = job.order.terms, job.order.bill.total
    unused = [*terms.replaced_payments, *([terms.payment_id] if terms.payment_id and not total else [])]
    for payment_id in unused:
        OrderPayment(job, gateways).lift(payment_id)
    if not total:
        return Skipped(Phrase("nothing to pay"))
    if terms.payment_id or terms.payment_kind in payments.TAKEN_BY_DAICHO:
        return _through_the_gateway(job, OrderPayment(job, gateways))
    if terms.payment_kind == "awaiting":
        return _await(job)
    return Skipped(
        Phrase("to be paid on delivery")
        if terms.payment_kind == "on_delivery"
        else Phrase("paid outside the gateway")
    )


def _through_the_gateway(job: Job, gateway: OrderPayment) -> Outcome:
    payment = gateway.open()
    if (
        payment.status is not PaymentStatus.OPEN
        or job.order.terms.payment_kind not in payments.TAKEN_BY_DAICHO
    ):
        payment = gateway.claimed(payment)
    if payment.status is PaymentStatus.OPEN and gateway.is_ours(payment):
        payment = gateway.confirm(payment)
    if not gateway.is_ours(payment := gateway.claimed(payment) if payment.taken else payment):
        raise Permanent("payment belongs to another order", payment.id)
    match payment.status:
        case PaymentStatus.TAKEN:
            return _taken(job, gateway, payment)
        case PaymentStatus.DECLINED | PaymentStatus.CANCELLED if job.order.terms.payment_kind != "awaiting":
            return Declined(payment.decline or Reason.CARD_DECLINED)
        case PaymentStatus.OPEN | PaymentStatus.PROCESSING:
            return Wait("payment", next_poll(job))
        case _:
            return _await_at_the_gateway(job, gateway, payment)


def _taken(job: Job, gateway: OrderPayment, payment: PaymentRecord) -> Outcome:
    bill = job.order.bill
    if (payment.refundable, payment.currency) != (bill.total, bill.currency):
        detail = Phrase("{id} holds {money}", id=payment.id, money=payment.money(payment.refundable))
        raise Permanent("payment differs from the total", detail)
    if job.order.terms.payment_kind in payments.TAKEN_BY_DAICHO:
        return Done(Phrase("charged {money}", money=Money(bill.currency, bill.total)))
    gateway.remember(payment)  # from now on, any other money that is reported is surplus
    return _received(bill)


def _received(bill: Bill) -> Done:
    return Done(Phrase("received {money}", money=Money(bill.currency, bill.total)))


def _await(job: Job) -> Outcome:
    bill, reported = job.order.bill, payments.reported(job.order)
    if reported == bill.total:
        return _received(bill)
    if job.now < payments.due_at(job.order):
        return Wait("payment", payments.due_at(job.order))
    if reported:
        raise _partly_paid(job, reported)
    return Declined(Reason.NOT_PAID)


def _await_at_the_gateway(job: Job, gateway: OrderPayment, payment: PaymentRecord) -> Outcome:
    due_at, is_reported = payments.due_at(job.order), payments.reported(job.order) == job.order.bill.total
    if not is_reported:
        if payment.funded and job.now >= due_at:
            raise _partly_paid(job, payment.funded)
        if job.now < due_at + (_LAST_CHANCE if payment.status is PaymentStatus.AWAITING else timedelta()):
            return Wait("payment", min(next_poll(job), due_at) if job.now < due_at else next_poll(job))
    # Whether it was paid in another way or is too late, it must not be paid after all.
    payment = gateway.cancel(payment)
    if payment.status is PaymentStatus.TAKEN:
        return _taken(job, gateway, payment)
    if payment.status in (PaymentStatus.AWAITING, PaymentStatus.PROCESSING):
        if not is_reported:
            return Wait("payment", next_poll(job))
        gateway.remember(payment, left_open=True)
    return _await(job)


def _partly_paid(job: Job, received: Decimal) -> Decision:
    bill = job.order.bill
    detail = Phrase(
        "{received} of {total:bare} came in time. Record the rest, or discard to cancel",
        received=Money(bill.currency, received),
        total=Money(bill.currency, bill.total),
    )
    return Decision(PARTLY_PAID, detail).settled_by(Action.REPLAY, Action.DISCARD)


CHARGE = Task(
    CHARGE_NAME,
    charge,
    event="PaymentCharged",
    words=("payment", "決済"),
    so_far=("charged", "決済"),
    owner="billing",
    may_have_happened=lambda operation: operation.checkpoint is not None,
    check=check,
    system="payments",
)

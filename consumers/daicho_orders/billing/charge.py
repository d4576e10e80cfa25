"""Takes an order's money once, or waits for it.

A gateway forgets idempotency keys, so they cannot be what prevents a second charge. Instead the order has one
payment, whose id is in the ledger before any money moves, and every attempt starts from what that shows.
"""

from datetime import timedelta

from daicho.domain.money import ZERO
from daicho.domain.outcomes import Action, Decision, Declined, Done, Outcome, Permanent, Skipped, Wait
from daicho.domain.text import Cause, Money, Phrase
from daicho.engine.flow import Task
from daicho_orders.account import Account, account_of, names
from daicho_orders.billing import happened, payments
from daicho_orders.billing.check import check
from daicho_orders.billing.gateway import Gateways, OrderPayment, next_poll
from daicho_orders.domain.reasons import OrderReason
from daicho_orders.ports.payments import PaymentRecord, PaymentStatus
from daicho_orders.stored import OrderJob

PARTLY_PAID = Cause("partly paid")
NEVER_PAID = Cause("payment cannot be ended")

_AT_THE_TILL = timedelta(days=1)
"""A payment cannot be cancelled while the customer is making it."""


def charge(job: OrderJob, gateways: Gateways) -> Outcome:
    terms, total = job.order.terms, job.order.bill.total
    unused = [*terms.replaced_payments, *([terms.payment_id] if terms.payment_id and not total else [])]
    for payment_id in unused:
        OrderPayment(job, gateways).lift(payment_id)
    if not total:
        return Skipped(Phrase("nothing to pay"))
    if terms.payment_id or terms.payment_kind in payments.TAKEN_BY_DAICHO:
        return _through_the_gateway(job, OrderPayment(job, gateways))
    if terms.payment_kind == "awaiting":
        return _await(job, account_of(job.order))
    if terms.payment_kind == "on_delivery":
        return Skipped(Phrase("to be paid on delivery"))
    return Skipped(Phrase("paid outside the gateway"))


def _through_the_gateway(job: OrderJob, gateway: OrderPayment) -> Outcome:
    payment, kind = gateway.open(), job.order.terms.payment_kind
    if payment.status is not PaymentStatus.OPEN or kind not in payments.TAKEN_BY_DAICHO:
        payment = gateway.claimed(payment)
    if payment.status is PaymentStatus.OPEN and gateway.is_ours(payment):
        payment = gateway.confirm(payment)
    if payment.taken:
        payment = gateway.claimed(payment)
    if not gateway.is_ours(payment):
        raise Permanent("payment belongs to another order", payment.id)
    match payment.status:
        case PaymentStatus.TAKEN:
            return _taken(job, payment)
        case PaymentStatus.DECLINED | PaymentStatus.CANCELLED if kind != "awaiting":
            return Declined(payment.decline or OrderReason.CARD_DECLINED)
        case PaymentStatus.OPEN | PaymentStatus.PROCESSING:
            return Wait("payment", next_poll(job))
        case _:
            return _await_at_the_gateway(job, gateway, payment)


def _taken(job: OrderJob, payment: PaymentRecord) -> Outcome:
    bill = job.order.bill
    if (payment.refundable, payment.currency) != (bill.total, bill.currency):
        detail = Phrase("{id} holds {money}", id=payment.id, money=payment.money(payment.refundable))
        raise Permanent("payment differs from the total", detail)
    if job.order.terms.payment_kind in payments.TAKEN_BY_DAICHO:
        return Done(Phrase("charged {money}", money=Money(bill.currency, bill.total)))
    return _received(job)


def _received(job: OrderJob) -> Done:
    return Done(Phrase("received {money}", money=Money(job.order.bill.currency, job.order.bill.total)))


def _await(job: OrderJob, account: Account) -> Outcome:
    if account.balance <= 0:
        return _received(job)
    if job.now < payments.cancel_at(job.order):
        return Wait("payment", payments.cancel_at(job.order))
    if account.received:
        raise _partly_paid(job, account)
    return Declined(OrderReason.NOT_PAID)


def _await_at_the_gateway(job: OrderJob, gateway: OrderPayment, payment: PaymentRecord) -> Outcome:
    account, due_at = gateway.take_note(), payments.cancel_at(job.order)
    is_paid = account.balance <= 0
    last_chance = max(due_at, payments.shops_deadline(job.order)) + payments.LAST_CHANCE
    # Cancelling a transfer that has begun to arrive would move that money out of the shop's sight.
    if account.payment and account.payment.funded:
        if is_paid:
            return _received(job)
        if job.now >= due_at or payment.status is not PaymentStatus.AWAITING:
            raise _partly_paid(job, account)
    if not is_paid and job.now < (last_chance if payment.status is PaymentStatus.AWAITING else due_at):
        return Wait("payment", min(next_poll(job), due_at) if job.now < due_at else next_poll(job))
    # Whether it was paid in another way or is too late, it must not be paid after all.
    payment = gateway.cancel(payment)
    if payment.status is PaymentStatus.TAKEN:
        return _taken(job, payment)
    if is_paid or payment.status not in (PaymentStatus.AWAITING, PaymentStatus.PROCESSING):
        return _await(job, gateway.take_note())
    if payment.status is PaymentStatus.PROCESSING or job.now < last_chance + _AT_THE_TILL:
        return Wait("payment", next_poll(job))
    detail = Phrase(
        "{id} is overdue, and the gateway will not cancel it. Discard to cancel the order, "
        "or replay to look again",
        id=payment.id,
    )
    raise Decision(NEVER_PAID, detail).settled_by(Action.DISCARD, Action.REPLAY).until("payment")


def _partly_paid(job: OrderJob, account: Account) -> Decision:
    """What a refund or a lost dispute has taken back does not count, so that "the rest" is the balance."""
    detail = Phrase(
        "{received} of {total:bare} came in time. Record the rest, or discard to cancel",
        received=account.money(max(job.order.bill.total - account.balance, ZERO)),
        total=account.money(job.order.bill.total),
    )
    return Decision(PARTLY_PAID, detail).settled_by(Action.REPLAY, Action.DISCARD).until("payment")


CHARGE = Task(
    names.CHARGE,
    charge,
    event="PaymentCharged",
    words=("payment", "決済"),
    so_far=("charged", "決済"),
    owner="billing",
    happened=happened.was_charged,
    may_have_happened=lambda operation: operation.checkpoint is not None,
    check=check,
    system="payments",
)

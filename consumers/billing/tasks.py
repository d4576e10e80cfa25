"""Takes an order's money once, and gives it back.

A gateway forgets idempotency keys, so they cannot be what prevents a second charge. Instead the order has one
payment, whose id is in the ledger before any money moves, and every attempt starts from what that shows.
"""

from collections.abc import Mapping
from decimal import Decimal

from shared.domain.catalogue import Task
from shared.domain.outcomes import (
    NEEDS_APPROVAL,
    REFUND_BY_HAND,
    UNKNOWN_PAYMENT,
    Decision,
    Declined,
    Done,
    Outcome,
    Permanent,
    Reason,
    Skipped,
    Transient,
)
from shared.engine.job import Job
from shared.ports.payments import Charge, PaymentRecord, Payments, PaymentStatus


def charge(job: Job, payments: Payments) -> Outcome:
    bill = job.order.bill
    _lift_unused_authorisations(job, payments)
    if not bill.total:
        return Skipped("nothing to pay")
    if job.order.paid_outside:
        return Skipped("paid outside the gateway")
    due = Charge(job.order_id, bill.total, bill.currency, job.details.payment)
    if payment_id := job.order.payment_id:
        payment = payments.look_up(payment_id)
    else:
        payment = PaymentRecord(payments.prepare(due, f"{job.attempt_key}:prepare"), PaymentStatus.OPEN)
        job.checkpoint_payment(payment.id)
    if payment.status is PaymentStatus.OPEN and _is_ours(payment, job):
        payment = payments.confirm(payment.id, due, f"{job.attempt_key}:confirm")
    if not _is_ours(payment, job):
        raise Permanent("payment belongs to another order", payment.id)
    held = payment.taken - payment.refunded
    match payment.status:
        case PaymentStatus.TAKEN if payment.order_id is None:
            # Nothing ties it to this order, so it could pay for any number of them.
            raise Permanent("payment was captured elsewhere", f"{payment.id}: send such orders as external")
        case PaymentStatus.TAKEN if held == due.amount and payment.currency == due.currency:
            return Done(f"charged {bill.currency} {bill.total}")
        case PaymentStatus.TAKEN:
            raise Permanent("payment differs from the total", f"{payment.id} holds {payment.currency} {held}")
        case PaymentStatus.DECLINED | PaymentStatus.CANCELLED:
            return Declined(payment.decline or Reason.CARD_DECLINED)
        case _:
            raise Transient("payment is processing", payment.id)


def refund(job: Job, payments: Payments, approval_above: Mapping[str, Decimal]) -> Outcome:
    bill, billing = job.order.bill, job.earlier(Task.CHARGE_PAYMENT)
    _lift_unused_authorisations(job, payments)
    if job.order.paid_outside and bill.total and billing and billing.attempts:
        raise Decision(REFUND_BY_HAND, f"{bill.currency} {bill.total} was to be paid outside the gateway")
    if not job.order.payment_id:
        return Skipped("no payment was made")
    payment = payments.look_up(job.order.payment_id)
    if not _is_ours(payment, job):
        return Skipped("the payment belongs to another order")
    if billing and billing.took_effect and not payment.taken:
        raise Permanent(UNKNOWN_PAYMENT, f"{payment.id} was charged, and this gateway shows no such charge")
    if payment.status in (PaymentStatus.OPEN, PaymentStatus.DECLINED):
        # Even an unpaid one: a stalled worker could still confirm it.
        payment = payments.cancel(payment.id, f"{job.attempt_key}:cancel")
    if payment.status is PaymentStatus.TAKEN and payment.refunded < payment.taken and _is_ours(payment, job):
        if payment.order_id is None:
            raise Decision(REFUND_BY_HAND, f"{payment.id} was captured elsewhere")
        limit = approval_above.get(bill.currency)
        if limit is not None and payment.taken > limit and not job.is_approved:
            raise Decision(NEEDS_APPROVAL, f"a refund of {bill.currency} {payment.taken} is above {limit}")
        payment = payments.refund(payment.id, f"{job.attempt_key}:refund")
    if payment.status is PaymentStatus.CANCELLED:
        return Skipped("cancelled the payment before any money was taken")
    if payment.status is PaymentStatus.TAKEN and payment.refunded >= payment.taken:
        return Done(f"refunded {payment.currency} {payment.refunded}")
    raise Transient("refund is not complete", payment.id)


def _lift_unused_authorisations(job: Job, payments: Payments) -> None:
    """Those that an amendment replaced, and the order's own if there is nothing to pay."""
    unused = list(job.order.unused_authorisations)
    if job.order.payment_id and not job.order.bill.total:
        unused.append(job.order.payment_id)
    for payment_id in unused:
        try:
            payment = payments.look_up(payment_id)
        except Permanent as failure:
            if failure.cause != UNKNOWN_PAYMENT:  # a mistyped id may be just what was amended
                raise
        else:
            if payment.status is PaymentStatus.OPEN and _is_ours(payment, job):
                payments.cancel(payment_id, f"{job.attempt_key}:lift:{payment_id}")


def _is_ours(payment: PaymentRecord, job: Job) -> bool:
    """The shop names the payment to capture, and may name the same one in two orders."""
    return payment.order_id in (None, job.order_id)

"""Gives money back: part of it on request, or all the rest when an order is cancelled."""

from decimal import Decimal

from consumers.billing import dashboard, payments, refunds, valuation
from consumers.billing.gateway import (
    CHARGE_NAME,
    REFUND_NAME,
    Gateways,
    OrderPayment,
    is_taken,
    next_poll,
    payment_id_of,
    used_by,
)
from consumers.billing.refunds import Grant, Request
from shared.domain.money import ZERO, rounded
from shared.domain.outcomes import (
    NEEDS_APPROVAL,
    REFUND_BY_HAND,
    REFUND_FAILED,
    UNKNOWN_PAYMENT,
    Action,
    Decision,
    Done,
    Kind,
    Outcome,
    Permanent,
    Skipped,
    Wait,
)
from shared.domain.text import Money, Phrase, phrase_of
from shared.engine.flow import Task
from shared.engine.job import Job
from shared.engine.restored import may_have_run
from shared.engine.store.rows import Entry
from shared.engine.view import OrderView
from shared.ports.payments import PaymentRecord, PaymentStatus, RefundStatus


def refund_part(job: Job, gateways: Gateways) -> Outcome:
    grant = refunds.grants(job.order).get(job.instance) or job.checkpoint(lambda order: _grant(job, order))
    amount, currency = grant.bill.total, grant.bill.currency
    if job.fact.data(Request).made_outside:
        return Done(Phrase("refunded {money} at the gateway, outside Daicho", money=Money(currency, amount)))
    if not amount:
        return Skipped(Phrase("nothing to give back"))
    if payment_id_of(job.order):
        gateway = OrderPayment(job, gateways)
        if (payment := gateway.open()).taken:
            return _through_the_gateway(job, gateway, payment, refunds.tag(job.fact), amount)
    raise _by_hand(job, amount)


def _grant(job: Job, order: OrderView) -> Grant:
    """Raises, and so stores nothing, if a person must first decide."""
    if granted := refunds.grants(order).get(job.instance):  # by this attempt, whose reply was lost
        return granted
    if order.reason:
        raise Permanent("order is cancelled")
    try:
        bill = valuation.value(order, job.fact)
    except valuation.CannotRefund as refusal:
        detail = Phrase("{subject}: {problem}", subject=job.fact.id, problem=phrase_of(refusal))
        raise Decision(refunds.REFUSED, detail).settled_by(Action.DISCARD) from None
    if not job.is_approved and not job.fact.data(Request).made_outside:
        _require_approval(order, refunds.granted_amount(order) + bill.total, otherwise=Action.DISCARD)
        if may_have_run(order, job.operation) and refunds.tag(job.fact) not in refunds.found(order):
            detail = Phrase("{id} may have been refused or repaid before the restore", id=job.fact.id)
            raise Decision(NEEDS_APPROVAL, detail).settled_by(Action.APPROVE, Action.DISCARD)
    return Grant(refunds.next_number(order, job.fact), bill)


def refund_the_rest(job: Job, gateways: Gateways) -> Outcome:
    order, outcome = job.order, Skipped(Phrase("no payment was made"))
    for payment_id in order.terms.replaced_payments:
        OrderPayment(job, gateways).lift(payment_id)
    if payment_id_of(order):
        gateway = OrderPayment(job, gateways)
        gateway.remember(payment := _closed(job, gateway, gateway.open()))
        if not gateway.is_ours(payment):
            outcome = Skipped(Phrase("the payment belongs to another order"))
        elif payment.status is PaymentStatus.TAKEN:
            return _rest_through_the_gateway(job, gateway, payment)
        elif payment.status not in (PaymentStatus.CANCELLED, PaymentStatus.DECLINED):
            return Wait("payment", next_poll(job))
        elif order.took_effect(CHARGE_NAME) and not payments.reported(order):
            raise Permanent(
                UNKNOWN_PAYMENT,
                Phrase("{id} was charged, and this gateway shows no such charge", id=payment.id),
            )
        else:
            outcome = Skipped(Phrase("cancelled the payment before any money was taken"))
    if owed := owed_by_hand(job.order):
        raise _by_hand(job, owed)
    return outcome


def _closed(job: Job, gateway: OrderPayment, payment: PaymentRecord) -> PaymentRecord:
    """Even an unpaid payment is cancelled: the customer, or a stalled worker, could still pay it."""
    if gateway.is_ours(payment) and job.order.terms.payment_kind not in payments.TAKEN_BY_DAICHO:
        payment = gateway.claimed(payment)
    is_open = payment.status in (PaymentStatus.OPEN, PaymentStatus.AWAITING, PaymentStatus.DECLINED)
    if is_open and gateway.is_ours(payment):
        gateway.remember(payment)  # cancelling hides what had arrived of a transfer
        payment = gateway.cancel(payment)
    return gateway.claimed(payment) if payment.taken else payment


def _rest_through_the_gateway(job: Job, gateway: OrderPayment, payment: PaymentRecord) -> Outcome:
    order, request = job.order, job.order.row.cancellation
    rest = payment.taken - refunds.granted_amount(order)
    amount = min(rest, dashboard.still_owed(order, payment))
    if amount <= 0 and not payment.refund_tagged(refunds.OF_THE_REST):
        if any(it.status is RefundStatus.PENDING for it in payment.refunds):
            return Wait("refund", next_poll(job))
        if rest > 0:  # someone has refunded it in the dashboard
            return Done(Phrase("refunded {money}", money=payment.money(rest)))
        return Skipped(Phrase("nothing was left to give back"))
    if not job.is_approved and not (request and request.approved_by):
        _require_approval(order, payment.taken, otherwise=Action.RESOLVE)
    if not job.is_approved and not payment.refund_tagged(refunds.OF_THE_REST):
        _require_approval_if_repaid_unseen(order, payment)
    return _through_the_gateway(job, gateway, payment, refunds.OF_THE_REST, amount)


def _through_the_gateway(
    job: Job, gateway: OrderPayment, payment: PaymentRecord, tag: str, amount: Decimal
) -> Outcome:
    if not (refund := payment.refund_tagged(tag)):
        if amount > (left := dashboard.still_owed(job.order, payment)):
            raise payment.only_has(max(left, ZERO), amount)
        if may_have_run(job.order, job.operation) and not job.is_approved:
            detail = Phrase("a refund of {money} is not at the gateway", money=payment.money(amount))
            raise Decision(NEEDS_APPROVAL, detail).settled_by(Action.APPROVE, Action.RESOLVE)
        job.require_lease()  # a gateway that has forgotten the key would let a stalled worker refund again
        refund = gateway.refund(payment, tag, amount).refund_tagged(tag)
    if refund is None or refund.status is RefundStatus.PENDING:
        return Wait("refund", next_poll(job))
    money = payment.money(refund.amount)
    if refund.status is RefundStatus.FAILED:
        detail = Phrase("{id}, of {money}. Repay it in another way", id=refund.id, money=money)
        raise Decision(REFUND_FAILED, detail)
    return Done(Phrase("refunded {money}", money=money))


def _require_approval(order: OrderView, in_all: Decimal, *, otherwise: Action) -> None:
    currency = order.bill.currency
    limit = order.policy.refund_approval_above.get(currency)
    if limit is not None and in_all > limit:
        detail = Phrase(
            "a refund of {money} is above {limit:bare}",
            money=Money(currency, in_all),
            limit=Money(currency, limit),
        )
        raise Decision(NEEDS_APPROVAL, detail).settled_by(Action.APPROVE, otherwise)


def _require_approval_if_repaid_unseen(order: OrderView, payment: PaymentRecord) -> None:
    """A person repays a refund that fails, and only the ledger that was lost knew whether they had."""
    unknown = refunds.found(order).keys() - {refunds.tag(order.facts[it]) for it in refunds.granted(order)}
    for refund in payment.refunds:
        if refund.status is RefundStatus.FAILED and (refund.tag or refunds.tag_of(refund.id)) in unknown:
            detail = Phrase("{id} failed, and may have been repaid before the restore", id=refund.id)
            raise Decision(NEEDS_APPROVAL, detail).settled_by(Action.APPROVE, Action.RESOLVE)


def _by_hand(job: Job, amount: Decimal) -> Decision:
    owed = Money(job.order.bill.currency, amount)
    detail = Phrase("{money} is owed, outside the gateway", money=owed)
    if job.order.terms.payment_kind == "on_delivery" and not payments.reported(job.order):
        detail = Phrase(
            "{money} is owed if the carrier has collected it. No such payment has been reported", money=owed
        )
    return Decision(REFUND_BY_HAND, detail)


def owed_by_hand(order: OrderView) -> Decimal:
    """What a cancellation must give back that no gateway can."""
    used = used_by(order)
    paid = max(payments.paid_outside_the_gateway(order), used.funded if used else ZERO)
    return max(paid - refunds.granted_amount(order) + refunds.waived_amount(order), ZERO)


def given_back_on_cancelling(order: OrderView) -> Decimal:
    if not order.took_effect(REFUND):
        return ZERO
    if (refund := order.operation(REFUND)) and refund.amount:
        return refund.amount
    if (used := used_by(order)) and used.taken:
        return max(used.taken - refunds.granted_amount(order), ZERO)
    return (order.by_hand(REFUND) and owed_by_hand(order)) or valuation.rest(order).total


def _amount_is_unknown(order: OrderView, entry: Entry) -> bool:
    """The shop began the payment, and Daicho has not read how it ended. A decision names its amount."""
    is_the_shops = order.terms.payment_kind not in payments.TAKEN_BY_DAICHO
    is_known = entry.kind is Kind.DECISION or order.took_effect(CHARGE_NAME) or is_taken(order)
    return bool(is_the_shops and order.terms.payment_id and not is_known)


def refunded(order: OrderView) -> Decimal:
    """All that has been given back."""
    parts = (
        it.bill.total for name, it in refunds.grants(order).items() if order.took_effect(REFUND_PART, name)
    )
    return rounded(sum(parts, given_back_on_cancelling(order)), order.bill.currency)


REFUND = Task(
    REFUND_NAME,
    refund_the_rest,
    event="PaymentRefunded",
    words=("refund", "返金"),
    owner="billing",
    needs_amount=_amount_is_unknown,
)
REFUND_PART = Task(
    refunds.REFUND_PART_NAME,
    refund_part,
    event="RefundMade",
    words=("partial refund", "一部返金"),
    owner="billing",
    # So a refund that has no grant is never resolved by hand, which would leave its amount uncounted.
    may_have_happened=lambda operation: operation.checkpoint is not None,
)

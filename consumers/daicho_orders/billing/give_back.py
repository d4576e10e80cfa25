"""Gives money back: part of it on request, or all the rest when an order is cancelled.

Either way the account says how much. The gateway pays as much as it holds, and a person pays the rest.
"""

from datetime import datetime, timedelta

from daicho.domain.outcomes import Action, Decision, Done, Failure, Outcome, Permanent, Skipped, Wait
from daicho.domain.text import Cause, Money, Phrase, Series
from daicho.engine.flow import Task
from daicho_orders.account import Account, account_of, names
from daicho_orders.account.movement import Channel, MovementState
from daicho_orders.account.readings import payment_id_of
from daicho_orders.account.records import TAG_OF_THE_REST
from daicho_orders.billing import grants, happened, payments
from daicho_orders.billing.gateway import Gateways, OrderPayment, next_poll
from daicho_orders.billing.wording import how_it_failed, where_it_came_from
from daicho_orders.domain.reasons import REFUND_BY_HAND, REFUND_FAILED, UNKNOWN_PAYMENT
from daicho_orders.ports.payments import PAYMENT_DISPUTED, PaymentRecord, PaymentStatus, RefundStatus
from daicho_orders.stored import OrderJob, OrderView

UNANSWERED = Cause("refund got no answer", urgent=True)

_ANSWER = "answer"
_PATIENCE = timedelta(days=3)
_KEY_LASTS = timedelta(hours=23)
"""A gateway may forget a request's key after a day, and would then take the same request for a new one."""
_CAN_BE_CANCELLED = (PaymentStatus.OPEN, PaymentStatus.AWAITING, PaymentStatus.DECLINED)


def refund_part(job: OrderJob, gateways: Gateways) -> Outcome:
    gateway = payment = None
    try:
        _look_at_replaced_payments(job, gateways)
        if payment_id_of(job.order):
            payment = (gateway := OrderPayment(job, gateways)).look_up()
            gateway.take_note()
    except Failure:
        if not account_of(job.order).refund(job.instance).is_made_by_others:
            grants.grant(job)  # its goods can then be restocked, and a person can pay it by hand
        raise
    refund = account_of(job.order).refund(job.instance)
    if not refund.is_wanted:
        return Skipped(Phrase("the account has this refund already"))
    if refund.request.made_outside and refund.at_the_gateway and not refund.grant:
        if refund.at_the_gateway.status is RefundStatus.PENDING:
            return Wait("refund", next_poll(job))
        if refund.at_the_gateway.status is RefundStatus.FAILED:
            return Skipped(Phrase("it failed at the gateway, so nothing is credited"))
    if account_of(job.order).unexplained and not refund.at_the_gateway:
        return _until_explained(job)
    if not grants.grant(job).bill.total:
        return Skipped(Phrase("nothing to give back"))
    if gateway and payment and not refund.is_made_by_others:
        return _through_the_gateway(job, gateway, payment, refund.tag)
    return _conclude(job)


def refund_the_rest(job: OrderJob, gateways: Gateways) -> Outcome:
    _look_at_replaced_payments(job, gateways)
    if not payment_id_of(job.order):
        return _conclude(job, Phrase("no payment was made"))
    gateway, known = OrderPayment(job, gateways), account_of(job.order).payment
    payment = _closed(job, gateway, gateway.open())
    if known and known.taken and not payment.taken:
        detail = Phrase("{id} was charged, and this gateway shows no such charge", id=payment.id)
        raise Permanent(UNKNOWN_PAYMENT, detail)
    account = gateway.take_note()
    if not gateway.is_ours(payment):
        return _conclude(job, Phrase("the payment belongs to another order"))
    if payment.status is PaymentStatus.TAKEN:
        if account.unexplained and account.owed_back(account.currency):
            return _until_explained(job)
        return _through_the_gateway(job, gateway, payment, TAG_OF_THE_REST)
    if payment.status in (PaymentStatus.CANCELLED, PaymentStatus.DECLINED):
        return _conclude(job, Phrase("cancelled the payment before any money was taken"))
    last_chance = (payment.expires_at or job.started_at) + payments.LAST_CHANCE
    if payment.status is not PaymentStatus.AWAITING or job.now < last_chance:
        return Wait("payment", next_poll(job))
    return _conclude(job, Phrase("the gateway will not cancel the payment, and nothing has come of it"))


def is_waiting_for_the_customer(order: OrderView) -> bool:
    """A konbini refund can wait weeks for bank details, and a slip that cannot be voided weeks to expire."""
    refund = order.operation(names.REFUND_REST)
    if not (refund and refund.waiting_for):
        return False
    account = account_of(order)
    if refund.waiting_for == "payment":
        return bool(account.payment and account.payment.status is PaymentStatus.AWAITING)
    return bool(account.paid_back_for(refund.name)) and not owed_by_hand(order, refund.name)


def _look_at_replaced_payments(job: OrderJob, gateways: Gateways) -> None:
    """What is owed depends on them too, and news of their refunds and disputes may not have come yet."""
    for payment_id in job.order.terms.replaced_payments:
        OrderPayment(job, gateways).lift(payment_id)


def _closed(job: OrderJob, gateway: OrderPayment, payment: PaymentRecord) -> PaymentRecord:
    """Even an unpaid payment is cancelled: the customer, or a stalled worker, could still pay it."""
    if gateway.is_ours(payment) and job.order.terms.payment_kind not in payments.TAKEN_BY_DAICHO:
        payment = gateway.claimed(payment)
    if payment.status in _CAN_BE_CANCELLED and gateway.is_ours(payment):
        payment = gateway.cancel(payment)
    return gateway.claimed(payment) if payment.taken else payment


def _until_explained(job: OrderJob) -> Wait:
    """The register asks about a refund at the gateway, which may be this very one."""
    return Wait("explanation", job.now + timedelta(days=1))


def _through_the_gateway(job: OrderJob, gateway: OrderPayment, payment: PaymentRecord, tag: str) -> Outcome:
    account = account_of(job.order)
    currency = payment.currency or account.currency
    money = Money(currency, min(account.to_pay_back(job.operation.name, currency), payment.refundable))
    if money.amount > 0 and not payment.refund_tagged(tag) and not account.in_dispute(currency):
        if job.operation.waiting_for == _ANSWER and job.now >= _first_asked_at(job) + _KEY_LASTS:
            return _until_the_gateway_answers(job, money)
        if tag == TAG_OF_THE_REST:
            _require_approval_of_the_rest(job, payment, money)
        is_answered = gateway.refund(payment, tag, money).refund_tagged(tag)
        gateway.take_note()
        if not is_answered:
            return _until_the_gateway_answers(job, money)
    return _conclude(job)


def _require_approval_of_the_rest(job: OrderJob, payment: PaymentRecord, money: Money) -> None:
    request = job.order.row.cancellation
    if not job.is_approved and not (request and request.approved_by):
        requester = grants.requester(job.operation.origin)
        what = Phrase("the cancellation by {requester} refunds {money}", requester=requester, money=money)
        grants.require_approval(job.order, what, payment.taken, otherwise=Action.RESOLVE)


def _until_the_gateway_answers(job: OrderJob, money: Money) -> Wait:
    """A request that ended in a server's error may still take effect, so no other is made in its place."""
    if job.now < _first_asked_at(job) + _PATIENCE:
        return Wait(_ANSWER, next_poll(job))
    detail = Phrase("the gateway has not said whether it made the refund of {money}. Ask it", money=money)
    raise Decision(UNANSWERED, detail).settled_by(Action.REPLAY, Action.RESOLVE).until(_ANSWER)


def _first_asked_at(job: OrderJob) -> datetime:
    return job.operation.replayed_at or job.started_at


def owed_by_hand(order: OrderView, operation: str) -> Money | None:
    account = account_of(order)
    owed = (
        Money(currency, account.to_pay_back(operation, currency, if_paid=account.unconfirmed(operation)))
        for currency in account.currencies
    )
    return next((money for money in owed if money.amount), None)


def _conclude(job: OrderJob, if_nothing: Phrase | None = None) -> Outcome:
    """All that the gateway can do has been done."""
    account, name = account_of(job.order), job.operation.name
    if name == names.REFUND_REST and account.unexplained and account.owed_back(account.currency):
        return _until_explained(job)
    if owed := owed_by_hand(job.order, name):
        if job.order.reason and account.unexplained:
            return _until_explained(job)  # until then, the balance may count one repayment twice
        raise _left_to_a_person(job, account, owed).until("refund")
    paid_back = account.paid_back_for(name)
    if any(movement.state is MovementState.PENDING for movement in paid_back):
        return Wait("refund", next_poll(job))
    if not paid_back:
        return Skipped(if_nothing or _why_nothing_went_back(job, account))
    money, *others = account.sums_paid_back_for(name)
    if not job.instance or not account.refund(job.instance).is_made_by_others:
        return Done(Phrase("refunded {money}", money=Series(map(str, (money, *others))) if others else money))
    if all(movement.channel is Channel.GATEWAY for movement in paid_back):
        return Done(Phrase("refunded {money} at the gateway, outside Daicho", money=money))
    return Done(Phrase("the shop had already refunded {money}", money=money))


def _why_nothing_went_back(job: OrderJob, account: Account) -> Phrase:
    if job.instance in account.taken_off_the_cash:
        return Phrase("taken off the amount to collect on delivery")
    return Phrase("nothing was left to give back")


def _left_to_a_person(job: OrderJob, account: Account, owed: Money) -> Decision:
    name = job.operation.name
    if account.in_dispute(owed.currency):
        detail = Phrase(
            "do not repay the {money} that is owed. It waits for the dispute's outcome", money=owed
        )
        return Decision(PAYMENT_DISPUTED, detail).settled_by(Action.REPLAY, Action.RESOLVE)
    failures = (refund for refund in account.movements if refund.state is MovementState.FAILED)
    if failed := [refund.id for refund in failures if refund.purpose == name]:
        return Decision(REFUND_FAILED, how_it_failed(failed, owed))
    if job.order.terms.payment_kind == "on_delivery" and account.to_pay_back(name) < owed.amount:
        detail = Phrase(
            "{money} is owed if the carrier has collected it. No such payment has been reported", money=owed
        )
    elif places := where_it_came_from(account, owed.currency):
        detail = Phrase("{money} is owed, and Daicho cannot refund it. {places}", money=owed, places=places)
    else:
        detail = Phrase("{money} is owed, outside the gateway", money=owed)
    return Decision(REFUND_BY_HAND, detail)


REFUND = Task(
    names.REFUND_REST,
    refund_the_rest,
    event="PaymentRefunded",
    words=("refund", "返金"),
    owner="billing",
    happened=happened.was_the_rest_refunded,
)
REFUND_PART = Task(
    names.REFUND_PART,
    refund_part,
    event="RefundMade",
    words=("partial refund", "一部返金"),
    owner="billing",
    happened=happened.was_refunded,
    # So a refund that has no grant is never resolved by hand, which would leave its amount uncounted.
    may_have_happened=lambda operation: operation.checkpoint is not None,
)

"""Answers for billing after a restore. Billing is safe to repeat, but people may have moved money too."""

from daicho.domain.outcomes import NEEDS_APPROVAL, Action, Decision
from daicho.domain.text import Phrase
from daicho.engine.restored import may_have_run
from daicho_orders.account import account_of, names
from daicho_orders.account.movement import MovementState
from daicho_orders.account.readings import payment_id_of
from daicho_orders.account.records import TAG_OF_THE_REST, tag_of
from daicho_orders.account.refunds import CannotRefund
from daicho_orders.billing import grants, payments
from daicho_orders.billing.gateway import Gateways, OrderPayment
from daicho_orders.stored import OrderJob


def was_charged(job: OrderJob) -> bool | None:
    """The gateway knows of all the money that Daicho takes, and of no other."""
    order, payment = job.order, account_of(job.order).payment
    if order.row.paid_with and (not payment or payment.taken):
        return True if payment and payment.taken == order.bill.total else None
    is_taken_by_daicho = order.terms.payment_kind in payments.TAKEN_BY_DAICHO and bool(order.bill.total)
    if not is_taken_by_daicho or job.is_approved:
        return None
    found = order.row.restored
    if found and found.series and order.version > (found.version or 1):
        detail = Phrase(
            "an earlier version may have been paid for in another way before the restore. "
            "Approve to charge this one, or resolve this if the order has been paid for"
        )
        raise Decision(NEEDS_APPROVAL, detail).settled_by(Action.APPROVE, Action.RESOLVE, Action.DISCARD)
    return False


def was_refunded(job: OrderJob, gateways: Gateways) -> None:
    """A refund by hand leaves no trace until it has its return invoice, so a person must say."""
    if job.is_approved or not (may_have_run(job.order, job.operation) or _is_the_next(job)):
        return
    if _is_at_the_gateway(job, gateways, tag_of(job.fact.id)):
        return
    refund = (account := account_of(job.order)).refund(job.instance)
    if not refund.is_wanted or refund.is_made_by_others or account.twins_of(refund):
        return
    try:
        what = grants.in_words(refund, account.money(account.worth(refund).total))
    except CannotRefund:
        return  # the task says why
    detail = Phrase("{what}. This or another refund may have been made before the restore", what=what)
    otherwise = Action.RESOLVE if refund.grant else Action.DISCARD
    raise Decision(NEEDS_APPROVAL, detail).settled_by(Action.APPROVE, otherwise)


def was_the_rest_refunded(job: OrderJob, gateways: Gateways) -> None:
    """A person may have repaid in another way what the gateway still holds, above all if a refund failed."""
    if job.is_approved or _is_at_the_gateway(job, gateways, TAG_OF_THE_REST):
        return
    account = account_of(job.order)
    money = min(account.to_pay_back(names.REFUND_REST), account.held_at_the_gateway(account.currency))
    has_a_failure = any(movement.state is MovementState.FAILED for movement in account.movements)
    if money > 0 and (has_a_failure or may_have_run(job.order, job.operation)):
        detail = Phrase("a refund of {money} is not at the gateway", money=account.money(money))
        raise Decision(NEEDS_APPROVAL, detail).settled_by(Action.APPROVE, Action.RESOLVE)


def _is_at_the_gateway(job: OrderJob, gateways: Gateways, tag: str) -> bool:
    if not payment_id_of(job.order):
        return False
    payment = (gateway := OrderPayment(job, gateways)).look_up()
    gateway.take_note()
    return payment.refund_tagged(tag) is not None


def _is_the_next(job: OrderJob) -> bool:
    """Whether nobody has decided about a refund of this order since the restore."""
    assert job.order.row.restored is not None
    since = job.order.row.restored.at
    entries = (entry for entry in job.order.entries.values() if entry.task == names.REFUND_PART)
    return not any(entry.closed and entry.closed.at >= since for entry in entries)

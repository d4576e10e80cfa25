"""Holds an order against the gateway's own books. An order in mid-flight breaks no rule."""

from consumers.billing import notices, payments, refunds
from consumers.billing.gateway import CHARGE_NAME, REFUND_NAME, payment_id_of
from consumers.evidence import Evidence
from shared.domain.money import ZERO
from shared.domain.outcomes import REFUND_FAILED, explained
from shared.domain.states import State
from shared.domain.text import Money, Phrase, Series
from shared.engine.flow import Invariant, Problems
from shared.engine.view import OrderView
from shared.ports.payments import PaymentRecord, PaymentStatus


def check(order: OrderView, evidence: Evidence) -> Problems:
    taken = [payment for payment in evidence.payments if payment.taken]
    kept = [payment for payment in taken if payment.taken > payment.refunded]
    own = next((it for it in evidence.payments if it.id == payment_id_of(order)), None)
    news = notices.unrecorded(order, own) if own else {}
    for notice in news.values():
        yield Invariant.NOTHING_SILENT, explained(notice.cause, notice.reason)
    if len(kept) > 1:
        yield (
            Invariant.ONCE,
            Phrase("it was charged {n} times: {ids}", n=len(kept), ids=Series(sorted(it.id for it in kept))),
        )
    if any(payment.refunded > payment.taken for payment in taken):
        yield Invariant.ONCE, Phrase("more was refunded than was charged")
    if any(it.order_id for it in kept) and not order.attempted(CHARGE_NAME) and not order.reason:
        yield Invariant.IN_ORDER, Phrase("it was charged before billing had its turn")
    if order.took_effect(CHARGE_NAME) and not taken and not payments.paid_outside_the_gateway(order):
        yield Invariant.IN_ORDER, Phrase("the ledger says that it was charged, and the gateway took nothing")
    if news or _is_with_a_person(order):
        return
    if order.state is State.CANCELLED:
        yield from _check_cancelled(own, kept)
    elif order.took_effect(CHARGE_NAME) and taken and len(kept) < 2 and not order.reason:
        bill, due = order.bill, order.bill.total - refunds.granted_amount(order)
        net = sum((it.taken - it.refunded for it in kept if it.currency == bill.currency), ZERO)
        if net != due:
            held, total = Money(bill.currency, net), Money(bill.currency, due)
            problem = Phrase("the gateway holds {held} of a total of {total:bare}", held=held, total=total)
            yield Invariant.BALANCED, problem


def _check_cancelled(own: PaymentRecord | None, kept: list[PaymentRecord]) -> Problems:
    if kept:
        yield Invariant.BALANCED, Phrase("it is cancelled, and the gateway still holds its money")
    if own and own.status in (PaymentStatus.OPEN, PaymentStatus.AWAITING):
        yield Invariant.BALANCED, Phrase("it is cancelled, and its payment can still be taken")


def _is_with_a_person(order: OrderView) -> bool:
    """Whether a refund is with a person, or under way, so that the gateway need not agree with the ledger."""
    parts = order.operations_of(refunds.REFUND_PART_NAME)
    failed = (it.data(notices.Notice).cause == REFUND_FAILED for it in order.facts_of(notices.GATEWAY))
    made_there = (it for it in order.facts_of(refunds.REFUND) if it.data(refunds.Request).made_outside)
    is_unvalued = len(parts) < len(refunds.requested(order))
    return (
        order.by_hand(REFUND_NAME)
        or is_unvalued
        or any(it.is_open or it.reference for it in parts)
        or any(failed)
        or any(refunds.is_turned_down(order, it) for it in made_there)
    )

"""Tells what a refund in the gateway's dashboard stands for.

A refund that failed, or that Daicho could not make, is left to a person, who repays it in the dashboard or by
other means. Only the amount can show which.
"""

from collections.abc import Iterator
from decimal import Decimal

from consumers.billing import refunds
from shared.engine.store.rows import Status
from shared.engine.view import OrderView
from shared.ports.payments import PaymentRecord, RefundRecord, RefundStatus


def made_unasked(order: OrderView, payment: PaymentRecord) -> list[RefundRecord]:
    """The refunds in the dashboard that the ledger has not counted in any form."""
    return _match(order, payment)[0]


def still_owed(order: OrderView, payment: PaymentRecord) -> Decimal:
    """The most that the customer has yet to get back. The gateway knows nothing of other means."""
    return payment.refundable - sum(_match(order, payment)[1])


def _match(order: OrderView, payment: PaymentRecord) -> tuple[list[RefundRecord], list[Decimal]]:
    """The dashboard's refunds that repay nothing, and the amounts that none of them repays."""
    unasked, to_repay = [], list(_left_to_a_person(order, payment))
    for refund in payment.refunds:
        if refund.tag or refund.status is RefundStatus.FAILED or order.fact(refunds.REFUND, refund.id):
            continue
        if refund.amount in to_repay:
            to_repay.remove(refund.amount)
        elif refund.amount == sum(to_repay):
            to_repay.clear()
        else:
            unasked.append(refund)
    return unasked, to_repay


def _left_to_a_person(order: OrderView, payment: PaymentRecord) -> Iterator[Decimal]:
    for instance, grant in refunds.grants(order).items():
        fact, operation = order.facts[instance], order.operation(refunds.REFUND_PART_NAME, instance)
        assert operation is not None
        if made := next((it for it in payment.refunds if refunds.is_made_for(it, fact)), None):
            if made.status is RefundStatus.FAILED:
                yield grant.bill.total
        elif operation.reference or operation.status is Status.DEAD:
            yield grant.bill.total

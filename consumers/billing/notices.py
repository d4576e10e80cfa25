"""What happens to a payment at the gateway without Daicho: disputes, and refunds made or failed there."""

from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct

from consumers.billing import dashboard, refunds
from consumers.billing.gateway import CHARGE_NAME, REFUND_NAME, payment_id_of
from consumers.billing.refunds import REFUND_PART_NAME, Request
from shared.domain.outcomes import REFUND_FAILED, Action
from shared.domain.text import Cause, Money, Phrase
from shared.engine.flow import Question
from shared.engine.store.rows import Origin
from shared.engine.store.stored_order import StoredOrder
from shared.engine.view import OrderView
from shared.ports.payments import PaymentRecord, RefundRecord, RefundStatus

GATEWAY = "gateway"

DISPUTED = Cause("payment is disputed")
REFUNDED_OUTSIDE = Cause("refunded outside Daicho")


class Notice(Struct, frozen=True):
    cause: str
    about: str
    """The id of the payment that is disputed, or of the refund."""
    currency: str
    amount: Decimal

    @property
    def reason(self) -> Phrase:
        if self.cause == DISPUTED:
            return Phrase("the customer disputes {id}. Answer that at the gateway", id=self.about)
        refund = {"id": self.about, "money": Money(self.currency, self.amount)}
        if self.cause == REFUND_FAILED:
            return Phrase(
                "{id}, of {money}, failed after it had been made. Repay it in another way", **refund
            )
        return Phrase(
            "{id}, of {money}, was made at the gateway. If the goods should not leave, cancel the order",
            **refund,
        )


def unrecorded(order: OrderView, payment: PaymentRecord) -> dict[str, Notice]:
    """By the id that each has as a fact."""
    known = {fact.id for fact in order.facts_of(GATEWAY)}
    return {name: notice for name, notice in _notices(order, payment) if name not in known}


def take_note(stored: StoredOrder, payment: PaymentRecord) -> None:
    """Record what is new, and wake what waits for this payment."""
    if not stored.is_accepted or payment_id_of(stored) != payment.id:
        return
    origin = Origin(payment.id, GATEWAY, stored.order.origin.correlation_id, GATEWAY, stored.now)
    news = unrecorded(stored, payment)
    for name, notice in news.items():
        stored.add_fact(stored.new_fact(GATEWAY, name, notice, origin))
    for refund in (it for it in dashboard.made_unasked(stored, payment) if it.id in news):
        made = Request(amount=refund.amount, made_outside=True)
        stored.add_fact(stored.new_fact(refunds.REFUND, refund.id, made, origin))
    stored.row.news += any(
        it.task in (CHARGE_NAME, REFUND_NAME, REFUND_PART_NAME) for it in stored.open_operations
    )


def questions(order: OrderView) -> Iterator[Question]:
    for fact in order.facts_of(GATEWAY):
        notice = fact.data(Notice)
        actions = (Action.RESOLVE,) if notice.cause == REFUND_FAILED else (Action.RESOLVE, Action.DISCARD)
        yield Question(f"{GATEWAY} {fact.number}", GATEWAY, notice.cause, notice.reason, actions)


def _notices(order: OrderView, payment: PaymentRecord) -> Iterator[tuple[str, Notice]]:
    if payment.disputed:
        yield "dispute", Notice(DISPUTED, payment.id, *payment.money(payment.taken))
    for refund in payment.refunds:
        if refund.status is RefundStatus.FAILED and _was_counted(order, refund):
            yield f"{refund.id} failed", Notice(REFUND_FAILED, refund.id, *payment.money(refund.amount))
        elif refund.status is not RefundStatus.FAILED and refund.tag is None and _is_a_sale(order):
            yield refund.id, Notice(REFUNDED_OUTSIDE, refund.id, *payment.money(refund.amount))


def _is_a_sale(order: OrderView) -> bool:
    """Before billing has ended, billing itself finds the difference, and after a cancellation it is due."""
    return order.is_done(CHARGE_NAME) and not order.reason


def _was_counted(order: OrderView, refund: RefundRecord) -> bool:
    """Whether the ledger holds that this refund reached the customer."""
    for fact in order.facts_of(refunds.REFUND):
        if refunds.is_made_for(refund, fact):
            name = (REFUND_PART_NAME, fact.instance)
            return order.took_effect(*name) and not order.by_hand(*name)
    is_the_rest = refund.tag == refunds.OF_THE_REST or (refund.tag is None and order.terms.from_format_1)
    return is_the_rest and order.took_effect(REFUND_NAME) and not order.by_hand(REFUND_NAME)

"""What a person must decide about an order's money. Each question lasts as long as the account gives it."""

from collections.abc import Iterator

from daicho.domain.outcomes import Action, first_ten
from daicho.domain.text import Cause, Money, Phrase
from daicho.engine.flow import Question
from daicho_orders.account import Account, account_of, names
from daicho_orders.account.movement import Channel, Movement, MovementKind, MovementState
from daicho_orders.account.readings import payment_id_of
from daicho_orders.account.records import GATEWAY, PAYMENT, Notice
from daicho_orders.billing.notices import REFUNDED_OUTSIDE, repayment
from daicho_orders.billing.wording import how_it_failed, where_it_came_from
from daicho_orders.domain.reasons import REFUND_BY_HAND, REFUND_FAILED
from daicho_orders.ports.payments import PAYMENT_DISPUTED, DisputeStatus
from daicho_orders.stored import OrderView

SURPLUS = Cause("surplus payment")
LATE = Cause("payment for a cancelled order")
OTHER_CURRENCY = Cause("payment in another currency")
SHORT = Cause("payment is short")
DISPUTE_LOST = Cause("dispute lost")
MAY_COME_TWICE = Cause("payment may come twice")
UNFINISHED = Cause("money in an unfinished payment")

BALANCE = "balance"
"""With a currency after it, this is the subject of the entry that follows the balance."""

_NOTED = (Action.RESOLVE, Action.DISCARD)


def questions(order: OrderView) -> Iterator[Question]:
    account = account_of(order)
    for currency in account.currencies:
        if difference := account.difference(currency):
            owed = Money(currency, abs(difference))
            yield _customer_owes(account, owed) if difference > 0 else _shop_owes(order, account, owed)
    yield from _about_an_open_payment(order, account)
    yield from _about_disputes(order, account)
    yield from _about_refunds_at_the_gateway(order, account)


def likely_mistake(account: Account, currency: str) -> Movement | None:
    """Returns the reported payment that best explains why the shop owes money."""
    surplus = -account.difference(currency)
    reported = [payment for payment in account.counted(MovementKind.RECEIVED, currency) if payment.source]
    return max(reversed(reported), key=lambda it: (it.amount == surplus, it.amount > surplus), default=None)


def _shop_owes(order: OrderView, account: Account, owed: Money) -> Question:
    currency, actions = owed.currency, (Action.RESOLVE,)
    subject = f"{BALANCE} {currency}"
    if account.in_dispute(currency):
        reason = Phrase(
            "do not repay the {money} that is owed. It waits for the dispute's outcome", money=owed
        )
        return Question(subject, PAYMENT, PAYMENT_DISPUTED, reason, actions, recurs=True)
    billed = account.total(MovementKind.BILLED, currency) - account.instruction.deducted
    is_overpaid = account.total(MovementKind.RECEIVED, currency) > billed
    failures = (refund for refund in account.movements if refund.state is MovementState.FAILED)
    failed = [
        refund.id for refund in failures if refund.purpose and not account.paid_back_for(refund.purpose)
    ]
    if failed and not is_overpaid:
        return Question(subject, PAYMENT, REFUND_FAILED, how_it_failed(failed, owed), actions, recurs=True)
    reason = Phrase(
        "{money} is owed to the customer. {places}. Give it back",
        money=owed,
        places=where_it_came_from(account, currency),
    )
    cause = _why_it_is_owed(order, account, currency, is_overpaid=is_overpaid)
    if cause != REFUND_BY_HAND and (mistake := likely_mistake(account, currency)):
        reason = Phrase("{reason}, or discard this if {id} was a mistake", reason=reason, id=mistake.id)
        return Question(subject, PAYMENT, cause, reason, _NOTED, recurs=True)
    return Question(subject, PAYMENT, cause, reason, actions, recurs=True)


def _why_it_is_owed(order: OrderView, account: Account, currency: str, *, is_overpaid: bool) -> Cause:
    if currency != account.currency:
        return OTHER_CURRENCY
    if is_overpaid and not order.reason:
        return SURPLUS
    taken_back = (movement for movement in account.movements if movement.state is MovementState.WITHDRAWN)
    was_not_repaid = any(movement.kind is not MovementKind.RECEIVED for movement in taken_back)
    return LATE if order.reason and not was_not_repaid else REFUND_BY_HAND


def _customer_owes(account: Account, owed: Money) -> Question:
    cause, reason = SHORT, Phrase("the customer owes {money}", money=owed)
    if lost := account.counted(MovementKind.DISPUTED, owed.currency):
        ids = first_ten([dispute.id for dispute in lost])
        cause, reason = DISPUTE_LOST, Phrase("{ids} was lost, so {reason}", ids=ids, reason=reason)
    reason = Phrase("{reason}. Record the payment when it comes, or waive it", reason=reason)
    return Question(f"{BALANCE} {owed.currency}", PAYMENT, cause, reason, (Action.RESOLVE,), recurs=True)


def _about_an_open_payment(order: OrderView, account: Account) -> Iterator[Question]:
    """Billing has ended, and has not seen the gateway's payment taken or closed."""
    payment, payment_id = account.payment, payment_id_of(order)
    if not payment_id or not order.is_done(names.REFUND_REST if order.reason else names.CHARGE):
        return
    if payment and payment.funded:
        if not order.reason and not account.difference(account.currency):
            reason = Phrase(
                "{money} of what was paid lies in {id}, which is not complete. Collect it at the gateway",
                money=Money(payment.currency, payment.funded),
                id=payment_id,
            )
            yield Question("unfinished payment", PAYMENT, UNFINISHED, reason, _NOTED)
    elif not payment or payment.can_be_paid:
        if report := order.fact(PAYMENT, payment_id):
            reason = Phrase(
                "the shop reports {id} as paid, and Daicho has not seen that. Run reconcile", id=report.id
            )
            yield Question("reported as paid", PAYMENT, MAY_COME_TWICE, reason, _NOTED)
        elif account.received:
            reason = Phrase(
                "{id} could not be cancelled. If it is paid after all, give back what was paid to the shop",
                id=payment_id,
            )
            yield Question("left open", PAYMENT, MAY_COME_TWICE, reason, _NOTED)


def _about_disputes(order: OrderView, account: Account) -> Iterator[Question]:
    """A dispute's id may be learnt late, so its entry goes by its payment and its place among that one's."""
    # Format 2 stored a notice of a payment's first, and its entry goes by that.
    notices = {f"{GATEWAY} {fact.number}": fact.data(Notice) for fact in order.facts_of(GATEWAY)}
    of_format_2 = {
        (notice.about, 1): subject for subject, notice in notices.items() if notice.cause == PAYMENT_DISPUTED
    }
    for payment in account.readings:
        for number, dispute in enumerate(payment.disputes, 1):
            if dispute.status is DisputeStatus.OPEN:
                reason = Phrase("the customer disputes {id}. Answer that at the gateway", id=dispute.id)
                subject = of_format_2.get((payment.id, number), f"dispute {number} of {payment.id}")
                yield Question(subject, GATEWAY, PAYMENT_DISPUTED, reason, _NOTED)


def _about_refunds_at_the_gateway(order: OrderView, account: Account) -> Iterator[Question]:
    unexplained = account.unexplained
    reported = {
        refund.at_the_gateway.id
        for refund in account.refunds
        if refund.at_the_gateway and not refund.request.made_outside
    }
    failed = {refund.id for refund in account.movements if refund.state is MovementState.FAILED}
    for fact in order.facts_of(GATEWAY):
        notice, subject = fact.data(Notice), f"{GATEWAY} {fact.number}"
        refund = {"id": notice.about, "money": Money(notice.currency, notice.amount)}
        if notice in unexplained:
            reason = Phrase(
                "{id}, of {money}, was made at the gateway. "
                "Resolve this if that was {repayment}, or approve it as a refund of its own",
                repayment=_repayment_in_words(order, account, notice),
                **refund,
            )
            yield Question(
                subject, GATEWAY, notice.cause, reason, (Action.RESOLVE, Action.APPROVE), recurs=True
            )
        elif notice.cause == REFUNDED_OUTSIDE and notice.about not in reported | failed:
            reason = Phrase(
                "{id}, of {money}, was made at the gateway. If the goods should not leave, cancel the order",
                **refund,
            )
            yield Question(subject, GATEWAY, notice.cause, reason, _NOTED)


def _repayment_in_words(order: OrderView, account: Account, notice: Notice) -> Phrase:
    match = repayment(order, notice)
    by_hand = (part for part in account.movements if part.channel is not Channel.GATEWAY)
    if references := [part.id for part in by_hand if part.source in match.replaces]:
        return Phrase("the refund by hand that is recorded as {ids}", ids=first_ten(references))
    if refund := next((refund for refund in account.refunds if refund.operation == match.purpose), None):
        return Phrase("to pay the refund {id}", id=refund.fact.id)
    return Phrase("to pay what the shop owes")

"""Money that the shop has reported, and what an order's kind of payment means."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from consumers.billing import refunds
from consumers.billing.gateway import CHARGE_NAME, REFUND_NAME, is_taken, payment_id_of, used_by
from shared.domain.money import ZERO, rounded
from shared.domain.outcomes import Action, Kind
from shared.domain.text import Cause, Money, Phrase
from shared.engine.flow import Question
from shared.engine.view import OrderView

PAYMENT = "payment"

SURPLUS = Cause("surplus payment")
LATE = Cause("payment for a cancelled order")
MAY_COME_TWICE = Cause("payment may come twice")
OTHER_CURRENCY = Cause("payment in another currency")

TAKEN_BY_DAICHO = ("capture", "charge")
PAID_LATER = ("awaiting", "on_delivery")
TAKEN_BY_THE_SHOP = ("paid", "external")
"""`external`, which only stored orders have, may or may not have been paid."""


class Received(Struct, frozen=True, omit_defaults=True):
    amount: Decimal
    currency: str | None = None


def reported(order: OrderView) -> Decimal:
    """What has been reported towards the total. Anything more, or later, is put to a person."""
    currency = order.bill.currency
    payments = (it.data(Received) for it in order.facts_of(PAYMENT) if not it.after_cancellation)
    amount = sum((it.amount for it in payments if it.currency in (None, currency)), ZERO)
    return min(rounded(amount, currency), order.bill.total)


def paid_outside_the_gateway(order: OrderView) -> Decimal:
    kind = order.terms.payment_kind
    if kind in TAKEN_BY_THE_SHOP and not order.terms.payment_id:
        return order.bill.total
    return ZERO if kind in (*TAKEN_BY_DAICHO, "paid") else reported(order)


def outstanding(order: OrderView) -> Decimal:
    """What the customer, or the carrier that collects for them, has yet to pay."""
    kind = order.terms.payment_kind
    if kind not in PAID_LATER or (kind == "awaiting" and order.took_effect(CHARGE_NAME)):
        return ZERO
    return max(order.bill.total - refunds.waived_amount(order) - reported(order), ZERO)


def due_at(order: OrderView) -> datetime:
    return order.terms.due_at or order.order.accepted_at + order.policy.pay_within


def is_awaited(order: OrderView) -> bool:
    """Billing has looked, and found that the customer has yet to pay."""
    if order.terms.payment_kind != "awaiting":
        return False
    billing = order.operation(CHARGE_NAME)
    return bool(billing and billing.waiting_for)


def may_hold_money(order: OrderView) -> bool:
    """Whether the customer has paid, or has money on hold, even if billing never runs."""
    return bool(order.terms.payment_id or order.terms.replaced_payments or paid_outside_the_gateway(order))


def questions(order: OrderView) -> Iterator[Question]:
    if not order.reason and not order.attempted(CHARGE_NAME):
        return  # an amendment may yet change the total
    if reason := _why_it_may_come_twice(order):
        yield Question("left open", PAYMENT, MAY_COME_TWICE, reason, (Action.RESOLVE, Action.DISCARD))
    bill, so_far = order.bill, ZERO
    is_paid_there = is_taken(order) or bool(order.terms.payment_kind == "paid" and order.terms.payment_id)
    is_the_gateways = order.terms.payment_kind in TAKEN_BY_DAICHO or is_paid_there
    for fact in order.facts_of(PAYMENT):
        received = fact.data(Received)
        is_settled = fact.after_cancellation or order.took_effect(CHARGE_NAME) or is_paid_there
        if fact.id == payment_id_of(order) and is_settled:
            continue  # the gateway shows this one, so billing sees to it
        amount = rounded(received.amount, currency := received.currency or bill.currency)
        if currency != bill.currency:
            cause, problem = OTHER_CURRENCY, Phrase("the order is in {currency}", currency=bill.currency)
        elif fact.after_cancellation:
            cause, problem = LATE, Phrase("the order was already cancelled")
        elif is_the_gateways:
            cause, problem = SURPLUS, Phrase("the order is charged through the gateway")
        elif (so_far := so_far + amount) > bill.total:
            surplus = Money(currency, min(so_far - bill.total, amount))
            cause, problem = SURPLUS, Phrase("{money:bare} of it is beyond the total", money=surplus)
        else:
            continue
        reason = Phrase(
            "payment {id} brought {money}, and {problem}. Give that back",
            id=fact.id,
            money=Money(currency, amount),
            problem=problem,
        )
        yield Question(f"{PAYMENT} {fact.number}", PAYMENT, cause, reason, (Action.RESOLVE, Action.DISCARD))


def _why_it_may_come_twice(order: OrderView) -> Phrase | None:
    """The shop has been paid, and Daicho has not seen the gateway's payment closed."""
    if (used := used_by(order)) and used.left_open and order.took_effect(CHARGE_NAME):
        return Phrase(
            "{id} could not be cancelled. If it is paid after all, give back what was paid to the shop",
            id=used.payment_id,
        )
    # Any decision about the refund comes after the payment was read and closed.
    entry = order.entry_for(REFUND_NAME)
    is_unread = entry and entry.kind is not Kind.DECISION and not order.took_effect(CHARGE_NAME)
    if (
        is_unread
        and order.by_hand(REFUND_NAME)
        and order.terms.payment_id
        and paid_outside_the_gateway(order)
    ):
        return Phrase(
            "{id} may have been paid as well as the shop. See that both went back", id=order.terms.payment_id
        )
    return None

"""A person records a payment, or asks for a refund. The command line and the console both come here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from pydantic import Field, ValidationError

from app.wiring import System
from consumers.billing import payments, refunds, valuation
from consumers.billing.charge import CHARGE
from consumers.intake import facts
from ops import recovery
from shared.domain.events import dump_json
from shared.domain.facts import PaymentReceived, RefundedLine, RefundRequest, units
from shared.domain.fields import Amount, Model
from shared.domain.ids import digest
from shared.domain.money import ZERO, rounded
from shared.domain.problems import problems_of, summary
from shared.domain.text import Money
from shared.engine.actions import payable
from shared.engine.actor import Actor, Refused
from shared.engine.store.rows import Fact, Origin
from shared.engine.store.stored_order import StoredOrder
from shared.engine.view import OrderView

M = TypeVar("M", bound=Model)

_BALANCE = "balance"
"""The id of a payment of all that was outstanding."""


@dataclass(frozen=True, slots=True)
class Recorded:
    id: str
    """Of the payment or the refund."""
    is_new: bool
    """If not, it was there already, and nothing has changed."""
    amount: Decimal
    currency: str

    @property
    def money(self) -> Money:
        return Money(self.currency, self.amount)


class _Typed(Model):
    amount: Amount = Field(gt=0)


def read_amount(text: str | None) -> Decimal | None:
    return None if text is None else _valid(_Typed, amount=text).amount


def record_payment(
    system: System,
    by: Actor,
    order_id: str,
    *,
    amount: Decimal | str | None = None,
    payment_id: str | None = None,
    rehearsal: bool = False,
) -> Recorded:
    """By default, all that is outstanding. Without an id, the same amount again is the same payment."""

    def act(stored: StoredOrder, origin: Origin) -> Recorded:
        own_id, currency = payment_id or _BALANCE, stored.bill.currency
        if amount is None and (known := stored.fact(payments.PAYMENT, own_id.strip())):
            return Recorded(
                known.id, False, rounded(known.data(payments.Received).amount, currency), currency
            )
        paid = _outstanding(stored) if amount is None else amount
        report = _valid(PaymentReceived, order_id=order_id, payment_id=own_id, amount=paid)
        exact = payable(report.amount, currency)
        if amount is not None and not payment_id:
            report = report.model_copy(update={"payment_id": f"{currency} {exact}"})
        return Recorded(report.payment_id, facts.record(stored, report, origin), exact, currency)

    return _act(system, by, order_id, "paid", act, rehearsal=rehearsal)


def refund(
    system: System,
    by: Actor,
    order_id: str,
    *,
    amount: Decimal | str | None = None,
    lines: Iterable[RefundedLine] = (),
    refund_id: str | None = None,
    rehearsal: bool = False,
) -> Recorded:
    """Without an id, the same lines and amount again are the same refund. A `rehearsal` only values it."""
    request = _valid(
        RefundRequest, order_id=order_id, refund_id=refund_id or "-", lines=[*lines], amount=amount
    )
    if not refund_id:
        content = [units(request.lines), request.amount is not None and f"{request.amount.normalize():f}"]
        own_id = f"manual-{digest(dump_json(content, sort_keys=True), length=8)}"
        request = request.model_copy(update={"refund_id": own_id})

    def act(stored: StoredOrder, origin: Origin) -> Recorded:
        if not stored.reason and not stored.is_done(CHARGE):
            raise Refused(
                "Order {order_id} has not been paid yet. Amend or cancel it instead.", order_id=order_id
            )
        is_new = facts.record(stored, request, origin)
        fact = stored.fact(refunds.REFUND, request.refund_id)
        assert fact is not None
        return Recorded(fact.id, is_new, _worth(stored, fact), stored.bill.currency)

    return _act(system, by, order_id, "refund", act, rehearsal=rehearsal)


def _act(
    system: System,
    by: Actor,
    order_id: str,
    action: str,
    act: Callable[[StoredOrder, Origin], Recorded],
    *,
    rehearsal: bool = False,
) -> Recorded:
    """It is rehearsed first, so that the journal names the amount, and has no line for a repeat."""
    operator = recovery.operator(system, by)
    foreseen = system.operator(by, rehearsal=True).on_order(order_id, action, act).result
    if rehearsal or not foreseen.is_new:
        return foreseen
    return operator.on_order(order_id, action, act, str(foreseen.money)).result


def _outstanding(order: OrderView) -> Decimal:
    if amount := payments.outstanding(order):
        return amount
    raise Refused(
        "Order {order_id} has nothing outstanding. If money has come all the same, give its amount.",
        order_id=order.id,
    )


def _worth(order: OrderView, fact: Fact) -> Decimal:
    """Nothing, for a refund that was turned down, or that a cancellation has overtaken."""
    if grant := refunds.grants(order).get(fact.instance):
        return grant.bill.total
    if order.reason or order.is_done(refunds.REFUND_PART_NAME, fact.instance):
        return rounded(ZERO, order.bill.currency)
    try:
        return valuation.value(order, fact).total
    except valuation.CannotRefund as refusal:
        raise Refused(*refusal.args) from None


def _valid(model: type[M], **fields: object) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise Refused(summary(problems_of(error))) from None

"""A person records a payment, asks for a refund, or withdraws a report, by command or in the console."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import TypeVar, cast

from pydantic import Field, ValidationError

from daicho.domain.events import dump_json
from daicho.domain.fields import Amount, Model
from daicho.domain.ids import digest
from daicho.domain.money import ZERO, rounded, smallest_unit
from daicho.domain.outcomes import first_ten
from daicho.domain.problems import problems_of, summary
from daicho.domain.text import Money, Phrase
from daicho.engine.actor import Actor, NotFound, Refused
from daicho.engine.store.rows import Entry, Fact, Origin
from daicho.operations import recovery
from daicho_orders.account import account_of
from daicho_orders.account.movement import Channel, Movement, MovementKind
from daicho_orders.account.records import BY_HAND, PAYMENT, REFUND, SHIPMENT, ByHand, Received
from daicho_orders.account.refunds import CannotRefund, Refund
from daicho_orders.billing.answers import owed_for, payable
from daicho_orders.billing.charge import CHARGE
from daicho_orders.domain.facts import PaymentReceived, RefundedLine, RefundRequest, units
from daicho_orders.intake import facts
from daicho_orders.reading.numbers import is_sign_of, parse_number
from daicho_orders.statement import REPORTED_AS
from daicho_orders.stored import OrderView, StoredOrder
from daicho_orders.system import OrderSystem

M = TypeVar("M", bound=Model)

_BALANCE = "balance"
"""A payment of all that was outstanding has this id."""


@dataclass(frozen=True, slots=True)
class Recorded:
    id: str
    """This is the id of the payment or the refund."""
    is_new: bool
    """If not, it was there already, and nothing has changed."""
    amount: Decimal
    currency: str
    credit: Decimal = ZERO
    """Points or a gift card paid for this much of a refund, besides its amount."""
    outstanding: Decimal = ZERO
    """The customer owed this before a payment."""

    @property
    def is_more_than_was_owed(self) -> bool:
        return self.is_new and self.amount > self.outstanding

    @property
    def money(self) -> Money:
        return Money(self.currency, self.amount)


class _Typed(Model):
    amount: Amount = Field(gt=0)


def read_amount(typed: Decimal | str, currency: str) -> Decimal:
    """Reads an amount above zero as people type it, such as `3,000` or `3000円`."""
    return _valid(_Typed, amount=_number(typed, currency)).amount


def amount_for(system: OrderSystem, entry: Entry, typed: str | None) -> Decimal | None:
    """Reads an amount in the currency that the entry is about."""
    if typed is None:
        return None
    owed = owed_for(system.ledger.read(entry.owner), entry)
    if not (currency := owed.currency if owed else entry.currency):
        raise Refused("Only money that is owed takes an amount, or can be waived.")
    return read_amount(typed, currency)


def _number(typed: Decimal | str, currency: str) -> Decimal:
    number = parse_number(typed.strip() if isinstance(typed, str) else typed)
    if (amount := number.readings.get(".")) is None:
        raise Refused("amount: write it as a number, such as 3000, 3,000 or 4.50")
    if number.unit and not is_sign_of(number.unit, currency):
        raise Refused("amount: it must be in {currency}", currency=currency)
    with_a_comma = number.readings.get(",", amount)
    places = -min(int(with_a_comma.as_tuple().exponent), 0)
    if with_a_comma != amount and places <= -smallest_unit(currency).adjusted():
        raise Refused(
            "amount: it could be {one} or {other}. Write it with no separator of thousands",
            one=f"{amount.normalize():f}",
            other=f"{with_a_comma.normalize():f}",
        )
    return amount


def record_payment(
    system: OrderSystem,
    by: Actor,
    order_id: str,
    *,
    amount: Decimal | str | None = None,
    payment_id: str | None = None,
    shown_as_outstanding: Decimal | None = None,
    rehearsal: bool = False,
) -> Recorded:
    """Records the amount, or else all that is outstanding. Without an id, the same amount is a repeat."""

    def act(stored: StoredOrder, origin: Origin) -> Recorded:
        own_id, currency = payment_id or _BALANCE, stored.bill.currency
        outstanding = account_of(stored).outstanding
        if shown_as_outstanding not in (None, outstanding):
            raise Refused(
                "The order has changed since this form was shown, and {money} is now to come. "
                "Check that this payment is not recorded already.",
                money=Money(currency, outstanding),
            )
        if amount is None and (known := _standing(stored, PAYMENT, own_id.strip())):
            return Recorded(known.id, False, rounded(known.data(Received).amount, currency), currency)
        paid = _outstanding(stored) if amount is None else read_amount(amount, currency)
        report = _valid(PaymentReceived, order_id=order_id, payment_id=own_id, amount=paid)
        exact = payable(report.amount, currency)
        if amount is not None and not payment_id:
            report = report.model_copy(update={"payment_id": f"{currency} {exact}"})
        is_new = facts.record(stored, report, origin)
        return Recorded(report.payment_id, is_new, exact, currency, outstanding=outstanding)

    return _act(system, by, order_id, "paid", act, rehearsal=rehearsal)


def refund(
    system: OrderSystem,
    by: Actor,
    order_id: str,
    *,
    amount: Decimal | str | None = None,
    lines: Iterable[RefundedLine] = (),
    refund_id: str | None = None,
    already_made: bool = False,
    rehearsal: bool = False,
) -> Recorded:
    """Without an id, the same lines and amount again are the same refund. A `rehearsal` only values it."""
    if isinstance(amount, str) and (order := system.ledger.read(order_id)).is_accepted:
        amount = _number(amount, order.bill.currency)
    request = _valid(
        RefundRequest,
        order_id=order_id,
        refund_id=refund_id or "-",
        lines=[*lines],
        amount=amount,
        already_made=already_made,
    )
    if not refund_id:
        content: list[object] = [
            units(request.lines),
            request.amount is not None and f"{request.amount.normalize():f}",
        ]
        content += sorted([line.sku, line.line] for line in request.lines if line.line)
        own_id = f"manual-{digest(dump_json(content, sort_keys=True), length=8)}"
        request = request.model_copy(update={"refund_id": own_id})

    def act(stored: StoredOrder, origin: Origin) -> Recorded:
        if not stored.reason and not stored.is_done(CHARGE):
            raise Refused(
                "Order {order_id} has not been paid yet. Amend or cancel it instead.", order_id=order_id
            )
        is_new = facts.record(stored, request, origin)
        total, credit = _worth(stored, request.refund_id)
        return Recorded(request.refund_id, is_new, total, stored.bill.currency, credit)

    return _act(system, by, order_id, "refund", act, rehearsal=rehearsal)


def another_id(order: OrderView, refund_id: str) -> str:
    """Returns a free id for a refund that is like this one."""
    taken = {fact.id for fact in order.facts_of(REFUND)}
    return next(own_id for number in count(2) if (own_id := f"{refund_id}-{number}") not in taken)


def withdraw(
    system: OrderSystem, by: Actor, order_id: str, kind: str, report_id: str, *, rehearsal: bool = False
) -> StoredOrder:
    """Stops a mistaken payment, shipment or refund by hand from counting. Nothing is deleted."""

    def act(stored: StoredOrder, origin: Origin) -> None:
        stored.withdraw_fact(_to_withdraw(stored, kind, report_id.strip(), origin))

    operator = system.operator(by, rehearsal=True) if rehearsal else recovery.operator(system, by)
    # A shipment's id can be its tracking number, which the journal would keep for good.
    what = Phrase("{fact}", fact=kind) if kind == SHIPMENT else Phrase("{fact} {id}", fact=kind, id=report_id)
    return cast("StoredOrder", operator.on_order(order_id, "withdraw", act, what).stored)


def _to_withdraw(stored: StoredOrder, kind: str, report_id: str, origin: Origin) -> Fact:
    account = account_of(stored)
    if kind == SHIPMENT:
        for shipment in account.goods.standing:
            if report_id in (shipment.fact.id, shipment.parcel.tracking_number):
                return shipment.fact
        known = [shipment.fact.id for shipment in account.goods.standing]
    else:
        movements = [
            movement
            for movement in account.movements
            if REPORTED_AS.get(movement.kind) == kind and movement.counts
        ]
        reported = {
            movement.id: movement for movement in movements if movement.channel is not Channel.GATEWAY
        }
        asked_for = {
            refund.fact.id: refund.fact
            for refund in account.refunds
            if kind == REFUND and _may_be_called_off(refund)
        }
        if movement := reported.get(report_id):
            return stored.facts.get(movement.source) or _as_a_fact(stored, movement, origin)
        if report_id in asked_for:
            return asked_for[report_id]
        if report_id in (movement.id for movement in movements):
            raise Refused("The gateway shows {id}, so it cannot be withdrawn.", id=report_id)
        known = [*reported, *asked_for]
    if not known:
        raise NotFound("Order {order_id} has no {fact} that can be withdrawn.", order_id=stored.id, fact=kind)
    raise NotFound(
        "{fact} {id} cannot be withdrawn. These can: {ids}", fact=kind, id=report_id, ids=first_ten(known)
    )


def _may_be_called_off(refund: Refund) -> bool:
    return refund.is_wanted and not (
        refund.grant or refund.request.made_outside or refund.fact.after_cancellation
    )


def _as_a_fact(stored: StoredOrder, movement: Movement, origin: Origin) -> Fact:
    """The word of a `paid` order, and what format 2 settled by hand, have no fact to withdraw."""
    paid_back = movement.amount if movement.kind is MovementKind.PAID_BACK else ZERO
    waived = movement.amount if movement.kind is MovementKind.WAIVED else ZERO
    fact = stored.new_fact(
        BY_HAND, movement.id, ByHand(movement.source, movement.currency, paid_back, waived), origin
    )
    stored.add_fact(fact)
    return fact


def _standing(order: OrderView, kind: str, fact_id: str) -> Fact | None:
    return next(
        (fact for fact in reversed(order.facts_of(kind)) if fact.id == fact_id and not fact.withdrawn_at),
        None,
    )


def _act(
    system: OrderSystem,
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
    if amount := account_of(order).outstanding:
        return amount
    raise Refused(
        "Order {order_id} has nothing outstanding. If money has come all the same, give its amount.",
        order_id=order.id,
    )


def _worth(order: OrderView, refund_id: str) -> tuple[Decimal, Decimal]:
    """Returns its money and its credit. A refund that was turned down or overtaken is worth nothing."""
    account = account_of(order)
    if not (fact := _standing(order, REFUND, refund_id)):
        amounts = (movement.amount for movement in account.movements if movement.id == refund_id)
        return next(amounts, rounded(ZERO, account.currency)), ZERO
    try:
        bill = account.worth(account.refund(fact.instance))
    except CannotRefund as refusal:
        raise Refused(*refusal.args) from None
    return bill.total, bill.credit


def _valid(model: type[M], **fields: object) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise Refused(summary(problems_of(error))) from None

"""Takes what a gateway shows into an order's account, whoever has read it and whoever has moved the money."""

from collections.abc import Iterator
from decimal import Decimal

from daicho.domain.money import ZERO
from daicho.domain.text import Cause
from daicho.engine.store.rows import Origin
from daicho_orders.account import Account, account_of, names
from daicho_orders.account.account import UNEXPLAINED
from daicho_orders.account.movement import Channel, Movement, MovementKind
from daicho_orders.account.readings import OBSERVATION, Reading, payment_id_of, stored_readings, with_reading
from daicho_orders.account.records import GATEWAY, MATCH, REFUND, Match, Notice, Request
from daicho_orders.ports.payments import DisputeStatus, PaymentRecord
from daicho_orders.stored import OrderView, StoredOrder

REFUNDED_OUTSIDE = Cause("refunded outside Daicho")

_REFUNDS_AT_ONCE = 8
"""So many fit in one transaction with the work that they start. The next ones follow as that work is done."""


def take_note(
    stored: StoredOrder, payment: PaymentRecord, ledger_id: str, *, in_a_task: bool = False
) -> None:
    """Stores what the payment shows. The flow's conclusions then explain its refunds."""
    if not stored.is_accepted or payment.id not in (payment_id_of(stored), *stored.terms.replaced_payments):
        return
    known, own_id = stored_readings(stored), payment_id_of(stored)
    readings = with_reading(stored, known, payment, is_ours=payment.is_for(ledger_id, stored.id))
    if readings != known:
        # An ordinary charge is no news, which spares every later step from working out the account.
        is_ordinary = not (payment.refunds or payment.all_disputes or payment.funded) and payment.id == own_id
        is_news = not (is_ordinary and in_a_task) or bool(stored.reason)
        stored.observe(OBSERVATION, readings, is_news=is_news)
        if _lost_disputes(readings) > _lost_disputes(known):
            stored.index_by_time()  # the books find an order by the months in which it matters to them


def explain_refunds(stored: StoredOrder) -> None:
    """Says what each refund at the gateway is, as far as the account shows that by now."""
    if not any(reading.refunds for reading in account_of(stored).readings):
        return
    for _ in range(_REFUNDS_AT_ONCE):
        if not (strangers := list(_strangers(stored))):
            break
        _take_in(stored, strangers)
    _settle_what_can_repay_nothing(stored)


def _lost_disputes(readings: tuple[Reading, ...]) -> int:
    return sum(dispute.status is DisputeStatus.LOST for reading in readings for dispute in reading.disputes)


def _strangers(order: OrderView) -> Iterator[Movement]:
    """These are the gateway's refunds that nothing else in the account stands for yet."""
    if not (order.reason or order.is_done(names.CHARGE)):
        return  # billing itself finds that the payment is short
    account = account_of(order)
    known = {fact.id for fact in order.facts_of(REFUND)}
    known |= {fact.data(Match).refund_id for fact in order.facts_of(MATCH)}
    known |= {notice.about for notice in account.unexplained}
    own = account.own_refund_ids
    for currency in account.currencies:
        records = account.paid_back_by_hand(currency)
        by_hand = {record.purpose for record in records}
        for refund in account.movements:
            is_a_refund = refund.kind is MovementKind.PAID_BACK and refund.currency == currency
            if (
                not is_a_refund
                or refund.channel is not Channel.GATEWAY
                or not refund.id
                or refund.id in known
            ):
                continue
            # One that has failed matters only if a person has recorded it as their refund by hand.
            if not refund.counts and not any(refund.id in record.id for record in records):
                continue
            # Its attempt had no reply, and a person has settled the same refund meanwhile.
            may_be_double = refund.purpose in by_hand and _has_too_much_gone_back(account, currency)
            if refund.id not in own or may_be_double:
                yield refund


def _has_too_much_gone_back(account: Account, currency: str) -> bool:
    owed_for_other_reasons = account.uncollected + account.total(MovementKind.DISPUTED, currency)
    return account.agreed_balance(currency) > owed_for_other_reasons


def _take_in(stored: StoredOrder, strangers: list[Movement]) -> None:
    """Decides, once, what the first of them is."""
    refund, account = strangers[0], account_of(stored)
    by_hand = account.paid_back_by_hand(refund.currency)
    untold = sum((other.effect for other in strangers if other.currency == refund.currency), ZERO)
    owed = untold - account.agreed_balance(refund.currency)
    is_of_the_sale = account.payment and any(seen.id == refund.id for seen in account.payment.refunds)
    is_due = bool(stored.reason) or not is_of_the_sale
    may_be_recorded = refund.amount <= sum(movement.amount for movement in by_hand)
    if named := [movement for movement in by_hand if refund.id in movement.id]:
        _add(stored, MATCH, refund.id, _match(refund.id, refund.amount, named))
    elif stored.fact(GATEWAY, refund.id):  # format 2 took it for the refund that a person owed
        _add(stored, MATCH, refund.id, _match(refund.id, refund.amount - max(owed, ZERO), by_hand))
    elif is_due and (not by_hand or (refund.amount <= owed and not may_be_recorded)):
        _add(stored, MATCH, refund.id, Match(refund.id, refund.purpose))
    elif owed > 0 or may_be_recorded or is_due:
        _add(stored, GATEWAY, refund.id, Notice(UNEXPLAINED, refund.id, refund.currency, refund.amount))
    elif refund.purpose in stored.operations:  # Daicho made it, and no record by hand can be it
        _add(stored, MATCH, refund.id, Match(refund.id, refund.purpose))
    else:
        _add(stored, GATEWAY, refund.id, Notice(REFUNDED_OUTSIDE, refund.id, refund.currency, refund.amount))
        credit(stored, refund.id, refund.amount)


def _settle_what_can_repay_nothing(stored: StoredOrder) -> None:
    """A refund is in question only while there is a debt, or a record by hand, that it could stand for."""
    account = account_of(stored)
    # One with a tag is Daicho's own.
    payment_of = {seen.id: paid for paid in account.readings for seen in paid.refunds if not seen.tag}
    for notice in account.unexplained[:_REFUNDS_AT_ONCE]:
        could_repay = account.owed_back(notice.currency) or account.paid_back_by_hand(notice.currency)
        if could_repay or notice.about not in payment_of:
            continue
        if payment_of[notice.about] is account.payment and not stored.reason:
            credit(stored, notice.about, notice.amount)
        else:  # there is no sale left to credit
            _add(stored, MATCH, notice.about, repayment(stored, notice))


def credit(stored: StoredOrder, refund_id: str, amount: Decimal) -> None:
    """Makes a refund at the gateway one of the order's own, with a return invoice and an email."""
    _add(stored, REFUND, refund_id, Request(amount=amount, made_outside=True))


def repayment(order: OrderView, notice: Notice) -> Match:
    """Returns what an unexplained refund is, if it is no refund of its own.

    It is most likely the record by hand that has its amount. Failing that, it is what is still owed.
    """
    account = account_of(order)
    by_hand, owed = account.paid_back_by_hand(notice.currency), account.owed_back(notice.currency)
    unpaid = {refund.operation: account.to_pay_back(refund.operation) for refund in account.granted}
    if equal := [movement for movement in by_hand if movement.amount == notice.amount]:
        return _match(notice.about, notice.amount, equal)
    if by_hand and owed < notice.amount and notice.amount not in unpaid.values():
        return _match(notice.about, notice.amount - owed, by_hand)
    closest_first = sorted(
        (name for name in unpaid if unpaid[name]), key=lambda it: unpaid[it] != notice.amount
    )
    return Match(notice.about, next(iter(closest_first), names.REFUND_REST if order.reason else ""))


def _match(refund_id: str, doubled: Decimal, by_hand: list[Movement]) -> Match:
    replaces, purpose = {}, ""
    for movement in reversed(by_hand):
        if (part := min(movement.amount, doubled)) > 0:
            replaces[movement.source], doubled, purpose = part, doubled - part, purpose or movement.purpose
    return Match(refund_id, purpose, replaces=replaces)


def _add(stored: StoredOrder, kind: str, refund_id: str, data: object) -> None:
    origin = Origin(refund_id, GATEWAY, stored.order.origin.correlation_id, GATEWAY, stored.now)
    stored.add_fact(stored.new_fact(kind, refund_id, data, origin))

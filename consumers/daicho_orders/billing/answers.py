"""Enters in the account what a person answers about an order's money."""

from decimal import Decimal

from msgspec.structs import replace

from daicho.domain.money import ZERO, rounded
from daicho.domain.outcomes import Action
from daicho.domain.text import Money, Phrase
from daicho.engine.actor import Refused
from daicho.engine.flow import Answer, Next
from daicho.engine.store.rows import Entry
from daicho_orders.account import account_of, names
from daicho_orders.account.account import UNEXPLAINED
from daicho_orders.account.movement import MovementKind
from daicho_orders.account.records import BY_HAND, GATEWAY, MATCH, PAYMENT, ByHand, Match, Notice
from daicho_orders.billing import notices, payments, questions
from daicho_orders.billing.give_back import owed_by_hand
from daicho_orders.domain.reasons import REFUND_FAILED
from daicho_orders.stored import OrderView, StoredOrder

_REFUND_TASKS = (names.REFUND_PART, names.REFUND_REST)
_OF_THE_BALANCE = (questions.SURPLUS, questions.LATE, questions.OTHER_CURRENCY, REFUND_FAILED)
"""Format 2 opened an entry with such a cause for each payment or refund, and some may still be open."""


def take_answer(stored: StoredOrder, entry: Entry, answer: Answer) -> Next | None:
    if entry.cause == UNEXPLAINED and answer.action is not Action.DISCARD:
        if answer.amount or answer.waive or answer.needless:
            return None
        return (
            _about_a_request(stored, entry, answer)
            if entry.holds_up_a_task
            else _explain(stored, entry, answer)
        )
    if _is_a_refund(entry) and answer.action is Action.DISCARD:
        stored.row.news += 1  # this may change what the other refunds' entries say is owed
    if _is_a_refund(entry) and answer.action is Action.RESOLVE:
        return _settle_a_refund(stored, entry, answer)
    if _is_the_balance(entry):
        return _settle_the_balance(stored, entry, answer)
    return None


def takes_money(entry: Entry) -> bool:
    """Says whether resolving the entry may state an amount, or waive one."""
    return entry.cause != UNEXPLAINED and (_is_a_refund(entry) or _is_the_balance(entry))


def owed_for(order: OrderView, entry: Entry) -> Money | None:
    """Returns what the entry leaves to a person. It is positive if the customer owes it, like a balance."""
    if not (order.is_accepted and takes_money(entry)):
        return None
    if _is_a_refund(entry):
        owed = owed_by_hand(order, entry.subject)
        return Money(owed.currency, -owed.amount) if owed else None
    account = account_of(order)
    differences = [Money(currency, account.difference(currency)) for currency in account.currencies]
    unsettled = [difference for difference in differences if difference.amount]
    named = (difference for difference in unsettled if entry.subject.endswith(difference.currency))
    return next(named, unsettled[0] if unsettled else None)


def payable(amount: Decimal, currency: str) -> Decimal:
    """Gives a typed amount the currency's digits. One that is too fine is refused, never rounded."""
    if (exact := rounded(amount, currency)) != amount:
        raise Refused(Phrase("amount: it is finer than {currency} can be paid", currency=currency))
    return exact


def _is_a_refund(entry: Entry) -> bool:
    return entry.holds_up_a_task and entry.task in _REFUND_TASKS


def _is_the_balance(entry: Entry) -> bool:
    is_of_format_2 = entry.task in (PAYMENT, GATEWAY) and entry.cause in _OF_THE_BALANCE
    return entry.subject.startswith(f"{questions.BALANCE} ") or is_of_format_2


def _about_a_request(stored: StoredOrder, entry: Entry, answer: Answer) -> Next:
    account = account_of(stored)
    refund = account.refund(stored.operations[entry.subject].instance)
    is_the_same = answer.action is Action.RESOLVE
    for twin, amount in account.not_yet_compared_with(refund).items():
        # Another report may have claimed the one that this entry names. The request then goes on by itself.
        if f" {twin}," in entry.reason and not (is_the_same and twin in account.reported_refund_ids):
            replaces = {refund.fact.instance: amount} if is_the_same else {}
            _add(stored, MATCH, twin, Match(twin, refund.operation, is_the_same, replaces), answer)
    return Next.RUN_AGAIN


def _explain(stored: StoredOrder, entry: Entry, answer: Answer) -> Next:
    fact = next(fact for fact in stored.facts_of(GATEWAY) if entry.subject == f"{GATEWAY} {fact.number}")
    notice = fact.data(Notice)
    if answer.action is Action.RESOLVE:
        _add(stored, MATCH, notice.about, notices.repayment(stored, notice), answer)
    elif stored.reason:  # all is credited already, so the balance shows it as paid back once too often
        _add(stored, MATCH, notice.about, Match(notice.about, "", is_the_same=False), answer)
    else:
        notices.credit(stored, notice.about, notice.amount)
    return Next.CLOSE


def _settle_a_refund(stored: StoredOrder, entry: Entry, answer: Answer) -> Next:
    name = entry.subject
    was_at_the_gateway = _match_the_reference(stored, name, answer)
    account, stated = account_of(stored), owed_by_hand(stored, name)
    currency = stated.currency if stated else account.currency
    known = account.to_pay_back(name, currency)
    most = account.to_pay_back(name, currency, if_paid=account.unconfirmed(name) + account.unread)
    if answer.needless and known:
        raise _was_paid(Money(currency, known))
    is_unread = not stated and bool(most) and answer.amount is None and answer.reference is not None
    if is_unread and stored.terms.payment_kind not in payments.TAKEN_BY_DAICHO and not answer.needless:
        raise Refused("Daicho could not read what was paid, so give the amount that went back as well.")
    usual = ZERO if was_at_the_gateway else stated.amount if stated else most
    paid_back = _paid_back(stored, answer, Money(currency, most), usual)
    waived = max(stated.amount - paid_back, ZERO) if stated and answer.waive else ZERO
    _record(stored, answer, ByHand(name, currency, paid_back, -waived))
    if owed_by_hand(stored, name) and not answer.needless:
        return Next.RUN_AGAIN
    return Next.CLOSE if account_of(stored).paid_back_for(name) else Next.SKIP


def _settle_the_balance(stored: StoredOrder, entry: Entry, answer: Answer) -> Next:
    was_at_the_gateway = _match_the_reference(stored, "", answer)
    if not (unsettled := owed_for(stored, entry)):
        return Next.CLOSE
    account, (currency, difference) = account_of(stored), unsettled
    if answer.action is Action.DISCARD:
        if mistake := questions.likely_mistake(account, currency):
            stored.withdraw_fact(stored.facts[mistake.source])
    elif difference > 0:
        if not answer.waive or answer.amount:
            raise Refused(
                "The customer owes {money}. Record their payment, or waive it.",
                money=Money(currency, difference),
            )
        _record(stored, answer, ByHand(entry.subject, currency, waived=difference))
    elif answer.needless:
        raise _was_paid(Money(currency, -difference))
    else:
        owed = Money(currency, -difference)
        paid_back = _paid_back(stored, answer, owed, ZERO if was_at_the_gateway else owed.amount)
        waived = owed.amount - paid_back if answer.waive else ZERO
        _record(stored, answer, ByHand(entry.subject, currency, paid_back, -waived))
    return Next.CLOSE


def _match_the_reference(stored: StoredOrder, purpose: str, answer: Answer) -> bool:
    """A reference that names a refund at the gateway explains that, and stands for no other money."""
    named = [notice for notice in account_of(stored).unexplained if notice.about in (answer.reference or "")]
    for notice in named:
        _add(stored, MATCH, notice.about, Match(notice.about, purpose), answer)
    return bool(named)


def _paid_back(order: OrderView, answer: Answer, most: Money, usual: Decimal) -> Decimal:
    """Returns what the person says that they have paid back, which is `usual` unless they state an amount."""
    if answer.needless or not answer.reference:
        if answer.amount:
            raise Refused("Give the reference of what was paid back, together with its amount.")
        return ZERO
    amount = usual if answer.amount is None else payable(answer.amount, most.currency)
    if amount > most.amount:
        raise Refused(
            "Only {owed} is owed, so {money} cannot have been refunded for it. Check the amount.",
            owed=most,
            money=Money(most.currency, amount),
        )
    if amount and account_of(order).in_dispute(most.currency):
        raise Refused("The payment is disputed, and repaying it could pay twice. Wait for the outcome.")
    return amount


def _was_paid(owed: Money) -> Refused:
    return Refused(
        "The account shows that it was paid, and {money} is owed. "
        "Withdraw the payment if it never came, or waive what is owed.",
        money=owed,
    )


def _record(stored: StoredOrder, answer: Answer, settled: ByHand) -> None:
    if settled.waived:
        stored.index_by_time()
        settled = replace(settled, received=account_of(stored).total(MovementKind.RECEIVED, settled.currency))
    _add(stored, BY_HAND, answer.reference or f"waiver-{len(stored.facts_of(BY_HAND)) + 1}", settled, answer)


def _add(stored: StoredOrder, kind: str, fact_id: str, data: object, answer: Answer) -> None:
    stored.add_fact(stored.new_fact(kind, fact_id, data, answer.origin))

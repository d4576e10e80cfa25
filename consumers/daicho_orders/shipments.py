"""What follows from an order's shipments: the notices to send, and the questions for a person."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from daicho.domain.ids import digest
from daicho.domain.outcomes import Action, first_ten
from daicho.domain.text import Cause, Phrase
from daicho.engine.actor import Refused
from daicho.engine.flow import Answer, Next, Question
from daicho.engine.store.rows import Entry, Fact, Origin
from daicho_orders.account import Account, account_of, names
from daicho_orders.account.goods import Shipment
from daicho_orders.account.records import REFUND, SHIPMENT, GivenBack, Parcel, Request
from daicho_orders.billing import payments
from daicho_orders.stored import OrderView, StoredOrder

OF_A_CANCELLED_ORDER = Cause("shipment of a cancelled order", urgent=True)
OF_AN_UNPAID_ORDER = Cause("shipment of an unpaid order", urgent=True)
TOO_MUCH = Cause("shipped more than was ordered", urgent=True)
REFUNDED_GOODS = Cause("shipment of refunded goods", urgent=True)
LEFT_OUT = Cause("goods left out of the instruction")
TO_STOP = Cause("refunded goods may still ship")

_OWN_ID = "tracked-"
_NOTED = (Action.RESOLVE, Action.DISCARD)
_SUBJECTS = {
    TOO_MUCH: "shipment",
    OF_A_CANCELLED_ORDER: "cancelled shipment",
    OF_AN_UNPAID_ORDER: "unpaid shipment",
    REFUNDED_GOODS: "refunded shipment",
}
"""With a shipment's number after it, each is the subject of an entry."""


def stand_in(tracking_number: str) -> str:
    """Returns a hash to keep in the number's place, since a carrier can find the recipient by the number."""
    return digest("tracking", tracking_number, length=12)


def own_id(shipment: Fact) -> str:
    """Ids are published and kept for good, and a tracking number could be guessed even from its hash."""
    return f"{_OWN_ID}{shipment.number}"


def is_the_same_parcel(known: Fact, new: Fact) -> bool:
    """Says whether Daicho has given `known` its id for the same tracking number, which may be erased."""
    numbers = {fact.data(Parcel).tracking_number for fact in (known, new)}
    return known.id.startswith(_OWN_ID) and (len(numbers) == 1 or known.content_hash == new.content_hash)


def tracked(order: OrderView) -> list[Fact]:
    return [fact for fact in order.facts_of(SHIPMENT) if fact.data(Parcel).tracking_number]


def forget_tracking(fact: Fact) -> None:
    fact.redact(replace(fact.data(Parcel), tracking_number=None))


def shipped(order: OrderView) -> Literal["no", "partly", "yes"]:
    return account_of(order).goods.progress if order.facts and order.is_accepted else "no"


def has_goods(order: OrderView) -> bool:
    return account_of(order).goods.has_any


def to_announce(order: OrderView) -> list[str]:
    shipments = account_of(order).goods.shipments if order.facts_of(SHIPMENT) else []
    return [shipment.fact.instance for shipment in shipments if shipment.adds_up]


def expected_by(order: OrderView) -> datetime | None:
    within, finished_at = order.policy.ship_within, order.order.finished_at
    if within and finished_at and order.terms.units and account_of(order).goods.is_more_to_come:
        return finished_at + within
    return None


def questions(order: OrderView) -> Iterator[Question]:
    account = account_of(order)
    yield from _about_each_shipment(order, account)
    if not order.reason and order.took_effect(names.ISSUE):
        yield from _about_the_instruction(order, account)


def _about_each_shipment(order: OrderView, account: Account) -> Iterator[Question]:
    goods, is_unpaid = account.goods, payments.is_awaited(order) and account.balance > 0
    refunded, still_out = goods.sent_though_refunded, goods.out
    for shipment in reversed(goods.standing):
        shipment_id = shipment.fact.id
        if order.reason:
            if shipment.goods & still_out or not shipment.goods:
                yield _of_a_cancelled_order(order, shipment)
        elif shipment.excess or shipment.is_empty:
            yield _ask(TOO_MUCH, shipment, _why_it_is_too_much(shipment))
        elif is_unpaid:
            reason = Phrase(
                "shipment {id} has left, and the order is not paid. Discard this if it has not left",
                id=shipment_id,
            )
            yield _ask(OF_AN_UNPAID_ORDER, shipment, reason)
        elif skus := shipment.goods & refunded:
            refunded -= skus
            reason = Phrase(
                "shipment {id} has {skus}, refunded as not sent. "
                "Unless that has come back, get it back or bill it",
                id=shipment_id,
                skus=first_ten(list(skus)),
            )
            yield _ask(REFUNDED_GOODS, shipment, reason)


def _why_it_is_too_much(shipment: Shipment) -> Phrase:
    if shipment.is_empty:
        return Phrase(
            "shipment {id} lists no goods, and none remained. Nobody was mailed. "
            "Discard this if it is a mistake",
            id=shipment.fact.id,
        )
    return Phrase(
        "shipment {id} has more of {skus} than remained. Nobody was mailed. Discard this if it is a mistake",
        id=shipment.fact.id,
        skus=first_ten(shipment.excess),
    )


def _of_a_cancelled_order(order: OrderView, shipment: Shipment) -> Question:
    releases = [operation for operation in order.operations_of(names.RELEASE) if operation.took_effect]
    kept = [order.checkpoint(names.RELEASE, GivenBack, release.instance) for release in releases]
    reservation = f"v{order.terms.goods_version}"
    was_released = any(release.instance == reservation for release in releases)
    if was_released and not any(given and shipment.fact.instance in given.shipments for given in kept):
        reason = Phrase(
            "shipment {id} has left, and the order is cancelled: get the goods back, or bill them. "
            "They were put back on sale, so count the stock again",
            id=shipment.fact.id,
        )
        question = _ask(OF_A_CANCELLED_ORDER, shipment, reason)
        # Format 2 asked this under another subject. Nobody is asked twice.
        earlier = order.entry_for(f"{SHIPMENT} {shipment.fact.number}")
        if earlier and earlier.cause == OF_A_CANCELLED_ORDER:
            return question._replace(subject=earlier.subject)
        return question
    reason = Phrase(
        "shipment {id} has left, and the order is cancelled. Approve this once its goods have come back "
        "fit to sell, resolve it if they stay out of stock, or discard it if they never left",
        id=shipment.fact.id,
    )
    return _ask(OF_A_CANCELLED_ORDER, shipment, reason, (Action.RESOLVE, Action.APPROVE, Action.DISCARD))


def _ask(cause: Cause, shipment: Shipment, reason: Phrase, actions: tuple[Action, ...] = _NOTED) -> Question:
    return Question(_subject(cause, shipment), SHIPMENT, cause, reason, actions)


def _subject(cause: Cause, shipment: Shipment) -> str:
    return f"{_SUBJECTS[cause]} {shipment.fact.number}"


def _about_the_instruction(order: OrderView, account: Account) -> Iterator[Question]:
    goods, allowed_for = account.goods, set(account.instruction.allows_for)
    fallen = [refund.fact for refund in account.refunds if not refund.stands]
    fallen += [shipment.fact for shipment in goods.shipments if shipment.is_withdrawn]
    overlooked = goods.to_ship & account.instruction.left_out
    for fact in (fact for fact in fallen if fact.instance in allowed_for):
        if skus := goods.named_by([fact.instance]) & overlooked:
            reason = Phrase(
                "{fact} {id} no longer stands, so have the warehouse ship {skus} after all",
                fact=fact.kind,
                id=fact.id,
                skus=first_ten(list(skus)),
            )
            subject = f"left out {fact.number if fact.kind == REFUND else fact.instance}"
            yield Question(subject, SHIPMENT, LEFT_OUT, reason, _NOTED)
    have_left, instructed = goods.sent_though_refunded, account.instructed
    for refund, called_off in goods.called_off_by.items():
        fact = refund.fact
        # An operator is told on the spot. What format 2 stored, which has no sequence, is long past stopping.
        is_untold = fact.origin.event_type != Origin.OPERATOR and fact.sequence
        if is_untold and fact.instance not in allowed_for and (skus := (called_off - have_left) & instructed):
            reason = Phrase(
                "refund {id} has {skus}, which the warehouse was told to ship and has not reported. "
                "If that has not left, stop it",
                id=fact.id,
                skus=first_ten(list(skus)),
            )
            yield Question(f"stop {fact.number}", SHIPMENT, TO_STOP, reason, _NOTED)


def asked_about(order: OrderView, entry: Entry) -> Shipment | None:
    """Returns the shipment that the entry is a question about, if it is about one."""
    if entry.task != SHIPMENT or entry.cause not in _SUBJECTS:
        return None
    number = int(entry.subject.rpartition(" ")[2])
    return next(
        (shipment for shipment in account_of(order).goods.shipments if shipment.fact.number == number), None
    )


def take_answer(stored: StoredOrder, entry: Entry, answer: Answer) -> Next | None:
    """Discarding a shipment's entry withdraws it. Approving one says that its goods have come back."""
    if answer.action is Action.RESOLVE or not (shipment := asked_about(stored, entry)):
        return None
    if answer.action is Action.DISCARD:
        stored.withdraw_fact(shipment.fact)
    elif returned := dict(shipment.goods & account_of(stored).goods.out):
        request = Request(goods=returned, restock=returned)
        stored.add_fact(
            stored.new_fact(REFUND, f"return of {shipment.fact.instance}", request, answer.origin)
        )
    else:
        raise Refused(
            "It is not known what shipment {id} held. Count the stock, and resolve this.", id=shipment.fact.id
        )
    return Next.CLOSE

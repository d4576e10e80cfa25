"""Which of an order's goods are to leave, and what the warehouse has reported of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from consumers.billing import refunds, valuation
from shared.domain.ids import digest
from shared.domain.outcomes import Action, first_ten
from shared.domain.text import Cause, Phrase
from shared.engine.flow import Question
from shared.engine.store.rows import Fact
from shared.engine.view import OrderView

SHIPMENT = "shipment"

OF_A_CANCELLED_ORDER = Cause("shipment of a cancelled order")
LEFT_OUT = Cause("goods left out of the instruction")
TOO_MUCH = Cause("shipped more than was ordered")


class Parcel(Struct, frozen=True, omit_defaults=True):
    goods: dict[str, int]
    """Empty if all that remained has left."""
    carrier: str | None = None
    tracking_number: str | None = None


def stand_in(tracking_number: str) -> str:
    """For wherever an id is kept for good, because a carrier can find the recipient by the number itself."""
    return digest("tracking", tracking_number, length=12)


def tracked(order: OrderView) -> list[Fact]:
    return [fact for fact in order.facts_of(SHIPMENT) if fact.data(Parcel).tracking_number]


def forget_tracking(fact: Fact) -> None:
    fact.redact(replace(fact.data(Parcel), tracking_number=None))


def to_announce(order: OrderView) -> list[str]:
    return [fact.instance for fact, excess in _with_excess(order) if not excess]


def shipped(order: OrderView) -> Literal["no", "partly", "yes"]:
    if not order.facts_of(SHIPMENT):
        return "no"
    return "partly" if _is_more_to_come(order) else "yes"


def remaining(order: OrderView) -> dict[str, int]:
    """The goods that no shipment has listed, and no refund has called off."""
    left = Counter(order.details.goods if order.details else {}) - _called_off(
        order, _standing_refunds(order)
    )
    for fact in order.facts_of(SHIPMENT):
        left -= Counter(fact.data(Parcel).goods)
    return dict(left)


def left_out(order: OrderView, instructed_at: datetime) -> Counter[str]:
    """The goods that were called off in time for the shipping instruction."""
    return _called_off(order, (it for it in _standing_refunds(order) if it.at <= instructed_at))


def called_off_by(order: OrderView, refund: Fact) -> Counter[str]:
    """Those of its goods that had not been reported shipped."""
    return _called_off(order, [refund]) & Counter(order.details.goods if order.details else {})


def has_goods(order: OrderView) -> bool:
    return bool(order.details.goods if order.terms.units is None and order.details else order.terms.units)


def expected_by(order: OrderView) -> datetime | None:
    within = order.policy.ship_within
    if within and order.terms.units and order.order.finished_at and _is_more_to_come(order):
        return order.order.finished_at + within
    return None


def questions(order: OrderView) -> Iterator[Question]:
    request = order.row.cancellation
    for fact, excess in _with_excess(order):
        subject, actions = f"{SHIPMENT} {fact.number}", (Action.RESOLVE, Action.DISCARD)
        # Whoever approved a cancellation could see the shipments that were known then.
        if order.reason and (fact.after_cancellation or not (request and request.approved_by)):
            reason = Phrase(
                "shipment {id} has left, and the order is cancelled: get the goods back, or bill them",
                id=fact.id,
            )
            yield Question(subject, SHIPMENT, OF_A_CANCELLED_ORDER, reason, actions)
        elif excess:
            reason = Phrase(
                "shipment {id} has more of {skus} than remained. Nobody was mailed",
                id=fact.id,
                skus=first_ten(excess),
            )
            yield Question(subject, SHIPMENT, TOO_MUCH, reason, actions)


def left_out_in_vain(order: OrderView, instructed_at: datetime) -> Iterator[Question]:
    """Goods were kept from the instruction for a refund, and then a person turned that down."""
    for fact in (it for it in _refunds_of_goods(order) if it.at <= instructed_at):
        if refunds.is_turned_down(order, fact) and (goods := called_off_by(order, fact)):
            reason = Phrase(
                "refund {id} was turned down, so have the warehouse ship {skus} after all",
                id=fact.id,
                skus=first_ten(list(goods)),
            )
            actions = (Action.RESOLVE, Action.DISCARD)
            yield Question(f"left out {fact.number}", SHIPMENT, LEFT_OUT, reason, actions)


def _is_more_to_come(order: OrderView) -> bool:
    parcels = [fact.data(Parcel).goods for fact in order.facts_of(SHIPMENT)]
    if not all(parcels):
        return False
    if order.details:
        return bool(remaining(order))
    # Once the details are erased, only the number of units is left to go by.
    settled = sum(map(Counter, parcels), _called_off(order, _standing_refunds(order)))
    return settled.total() < (order.terms.units or 0)


def _standing_refunds(order: OrderView) -> list[Fact]:
    return [it for it in _refunds_of_goods(order) if not refunds.is_turned_down(order, it)]


def _refunds_of_goods(order: OrderView) -> Iterator[Fact]:
    """Less those that name what was never sold, which are refused in their turn."""
    facts = order.facts_of(refunds.REFUND)
    sold = valuation.sold(order.details) if facts and order.details else None
    for fact in facts:
        goods = Counter(fact.data(refunds.Request).goods)
        if goods and (sold is None or goods <= sold):
            yield fact


def _called_off(order: OrderView, requests: Iterable[Fact]) -> Counter[str]:
    """Refunded goods are returns as far as they had been shipped by then. The rest are not to leave."""
    out, called_off = Counter[str](), Counter[str]()
    for fact in sorted(
        (*order.facts_of(SHIPMENT), *requests), key=lambda it: it.origin.published_at or it.at
    ):
        if fact.kind == refunds.REFUND:
            goods = Counter(fact.data(refunds.Request).goods)
            out, called_off = out - goods, called_off + (goods - out)
        elif listed := fact.data(Parcel).goods:
            out.update(listed)
        else:
            break
    return called_off


def _with_excess(order: OrderView) -> Iterator[tuple[Fact, list[str]]]:
    """Each shipment, with the SKUs of which it has too many. One that lists no goods never has."""
    facts = order.facts_of(SHIPMENT)
    left = Counter(order.details.goods) if facts and order.details else None
    for fact in facts:
        goods = fact.data(Parcel).goods
        excess = [] if left is None else [sku for sku, units in goods.items() if units > left[sku]]
        if left is not None and not excess:
            left.subtract(goods)
        yield fact, excess

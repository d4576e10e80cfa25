"""What the warehouse has reported of an order's goods."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct

from shared.domain.outcomes import Action, first_ten
from shared.domain.text import Cause, Phrase
from shared.engine.flow import Question
from shared.engine.store.rows import Fact
from shared.engine.view import OrderView

SHIPMENT = "shipment"

OF_A_CANCELLED_ORDER = Cause("shipment of a cancelled order")
TOO_MUCH = Cause("shipped more than was ordered")


class Parcel(Struct, frozen=True, omit_defaults=True):
    goods: dict[str, int]
    """Empty if all that remained has left."""
    carrier: str | None = None
    tracking_number: str | None = None


def to_announce(order: OrderView) -> list[str]:
    return [fact.instance for fact, excess in _with_excess(order) if not excess]


def shipped(order: OrderView) -> Literal["no", "partly", "yes"]:
    parcels = [fact.data(Parcel) for fact in order.facts_of(SHIPMENT)]
    if not parcels:
        return "no"
    if any(not it.goods for it in parcels):
        return "yes"
    if order.details:
        return "partly" if remaining(order) else "yes"
    return "yes" if sum(sum(it.goods.values()) for it in parcels) >= (order.terms.units or 0) else "partly"


def remaining(order: OrderView) -> dict[str, int]:
    """The goods that no shipment has listed."""
    left = Counter(order.details.goods if order.details else {})
    for fact in order.facts_of(SHIPMENT):
        left -= Counter(fact.data(Parcel).goods)
    return dict(left)


def has_goods(order: OrderView) -> bool:
    return bool(order.details.goods if order.terms.units is None and order.details else order.terms.units)


def expected_by(order: OrderView) -> datetime | None:
    within = order.policy.ship_within
    if within and order.terms.units and order.order.finished_at and shipped(order) != "yes":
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

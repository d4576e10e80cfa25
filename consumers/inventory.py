"""Holds an order's goods, and gives them back."""

from collections import Counter
from collections.abc import Mapping

from consumers.billing import refunds, valuation
from consumers.evidence import Evidence
from shared.domain.ids import key_part
from shared.domain.outcomes import Declined, Done, Outcome, Reason, Skipped, first_ten
from shared.domain.states import State
from shared.domain.text import Phrase, Series
from shared.engine.flow import Invariant, Problems, Task
from shared.engine.job import Job
from shared.engine.view import OrderView
from shared.ports.stock import OwnStock, Stock


def reservations(order: OrderView) -> list[str]:
    """One for the version that last changed the goods."""
    return [f"v{order.terms.goods_version}"]


def reservation_key(order_id: str, instance: str) -> str:
    return f"{key_part(order_id)}:{instance}"


def reserve(job: Job, stock: Stock, own_stock: OwnStock | None) -> Outcome:
    goods, key = job.details.goods, reservation_key(job.order.id, job.instance)
    if not goods:
        return Skipped(Phrase("no goods"))
    earlier = _earlier_reservations(job, stock)
    short = _take_over(own_stock, earlier, key, goods) if earlier and own_stock else stock.reserve(key, goods)
    if short and not own_stock and all(any(sku in held for held in earlier.values()) for sku in short):
        # A shop's service cannot pass goods on, and may be short only of what this order holds.
        for old_key in earlier:
            stock.release(old_key)
        short = stock.reserve(key, goods)
    if short:
        return Declined(Reason.OUT_OF_STOCK, first_ten(short))
    return Done(Phrase("reserved {n:,} units", n=sum(goods.values())))


def _earlier_reservations(job: Job, stock: Stock) -> dict[str, dict[str, int]]:
    """The goods that superseded versions still hold, by key, the oldest first."""
    attempted = (it.instance for it in job.order.operations_of(RESERVE) if it.started_at)
    keys = (reservation_key(job.order.id, it) for it in attempted if it != job.instance)
    return {key: held for key in keys if (held := stock.held(key))}


def _take_over(
    stock: OwnStock, earlier: dict[str, dict[str, int]], key: str, goods: dict[str, int]
) -> list[str]:
    """Each SKU passes from the latest version that holds it. An older one has only what that did not want."""
    holder = dict.fromkeys(goods, next(iter(earlier)))
    holder |= {sku: old_key for old_key, held in earlier.items() for sku in held}
    for old_key, held in earlier.items():
        if unwanted := {sku: units for sku, units in held.items() if holder[sku] != old_key}:
            stock.restock(old_key, key, unwanted)
    parts = ((it, {sku: units for sku, units in goods.items() if holder[sku] == it}) for it in earlier)
    return [sku for old_key, part in parts if part for sku in stock.replace(old_key, key, part)]


def release(job: Job, stock: Stock) -> Outcome:
    """A release gives back all that a key holds, so it will not do once a refund has settled part of that."""
    order, key = job.order, reservation_key(job.order.id, job.instance)
    settled = _settled_by_refunds(order) if key == _own_key(order) else None
    if not settled or not (held := Counter(stock.held(key))) & settled:
        stock.release(key)
        return Done(Phrase("released"))
    # A restock may land at any moment and change what is held. None is open once the details are erased.
    rest = valuation.rest_of_the_lines(order) if order.details else held - settled
    stock.restock(key, refunds.OF_THE_REST, _without_fees(order, rest or {}))
    return Done(Phrase("released all but the goods that were refunded"))


def _settled_by_refunds(order: OrderView) -> Counter[str]:
    """Refunded goods that the reservation may still hold: not for resale, or yet to be restocked."""
    goods: Counter[str] = Counter()
    for instance in refunds.granted(order):
        request = order.facts[instance].data(refunds.Request)
        is_restocked = order.took_effect(RESTOCK, instance) and not order.by_hand(RESTOCK, instance)
        goods += Counter(request.goods) - Counter(request.restock if is_restocked else {})
    return goods


def restock(job: Job, stock: Stock) -> Outcome:
    goods = _without_fees(job.order, job.fact.data(refunds.Request).restock)
    stock.restock(_own_key(job.order), refunds.tag(job.fact), goods)
    return Done(Phrase("restocked {n:,} units", n=sum(goods.values())))


def _without_fees(order: OrderView, lines: Mapping[str, int]) -> dict[str, int]:
    return dict(Counter(lines) & Counter(order.details.goods if order.details else lines))


def short_skus(order: OrderView) -> list[str]:
    """What an order that is cancelled as out of stock was short of, up to ten."""
    operation = order.operation(RESERVE, *reservations(order))
    result = operation.result if operation and order.reason is Reason.OUT_OF_STOCK else None
    skus = result.value_of("skus") if isinstance(result, Phrase) else None
    return list(skus) if isinstance(skus, Series) else []


def _own_key(order: OrderView) -> str:
    return reservation_key(order.id, *reservations(order))


def check(order: OrderView, evidence: Evidence) -> Problems:
    attempted = {it.instance for it in order.operations_of(RESERVE) if it.started_at}
    for key, goods in evidence.held.items():
        instance = key.rpartition(":")[2]
        if instance not in attempted:
            yield Invariant.BALANCED, Phrase("it holds stock that it never reserved")
        elif order.is_done(RELEASE, instance) and not order.by_hand(RELEASE, instance):
            if key == _own_key(order) and Counter(goods) <= _settled_by_refunds(order):
                continue
            if order.state is State.CANCELLED:
                yield Invariant.BALANCED, Phrase("it is cancelled, and still holds stock")
            else:
                yield Invariant.ONCE, Phrase("it still holds the stock of an earlier version")
    restocks = order.operations_of(RESTOCK)
    if order.reason or not order.took_effect(RESERVE, *reservations(order)):
        return
    held = evidence.held.get(_own_key(order), {})
    if not held and not restocks:
        charged = any(payment.taken for payment in evidence.payments)
        yield (
            Invariant.IN_ORDER,
            Phrase("it was charged, and holds no stock") if charged else Phrase("its reservation is gone"),
        )
    elif order.details and all(it.took_effect and not it.reference for it in restocks):
        left = Counter(order.details.goods)
        for it in restocks:
            left -= Counter(order.facts[it.instance].data(refunds.Request).restock)
        if held != left:
            yield Invariant.BALANCED, Phrase("the stock that it holds differs from its lines")


_OWN_STOCK = "own_stock"  # attempts take turns on it, so that the last unit goes to the earliest order

RESERVE = Task(
    "reserve-stock",
    reserve,
    event="StockReserved",
    words=("stock reservation", "在庫引当"),
    so_far=("reserved", "在庫引当"),
    owner="inventory",
    rate=200,
    takes_turns_on=_OWN_STOCK,
    check=check,
    system="stock",
)
RELEASE = Task(
    "release-stock",
    release,
    event="StockReleased",
    words=("stock release", "在庫引当解除"),
    owner="inventory",
    rate=200,
    takes_turns_on=_OWN_STOCK,
)
RESTOCK = Task(
    "restock-goods",
    restock,
    event="GoodsRestocked",
    words=("restocking returns", "返品の在庫戻し"),
    owner="inventory",
    rate=200,
    takes_turns_on=_OWN_STOCK,
)

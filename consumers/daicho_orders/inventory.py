"""Holds an order's goods, and gives them back."""

from collections import Counter

from daicho.domain.ids import key_part
from daicho.domain.outcomes import Declined, Done, Outcome, Skipped, first_ten
from daicho.domain.text import Phrase, Series
from daicho.engine.flow import Invariant, Problems, Task
from daicho_orders.account import account_of, names
from daicho_orders.account.records import SHIPMENT, TAG_OF_THE_REST, GivenBack
from daicho_orders.domain.reasons import OrderReason
from daicho_orders.evidence import Evidence
from daicho_orders.ports.stock import OwnStock, Stock
from daicho_orders.stored import OrderJob, OrderView


def reservations(order: OrderView) -> list[str]:
    """Returns the one reservation, which is that of the version that last changed the goods."""
    return [f"v{order.terms.goods_version}"]


def reservation_key(order_id: str, instance: str) -> str:
    return f"{key_part(order_id)}:{instance}"


def reserve(job: OrderJob, stock: Stock, own_stock: OwnStock | None) -> Outcome:
    goods, key = job.details.goods, reservation_key(job.order.id, job.instance)
    if not goods:
        return Skipped(Phrase("no goods"))
    earlier = _earlier_reservations(job, stock)
    while short := _hold(stock, own_stock, earlier, key, goods):
        # A stalled worker may have reserved for a superseded version meanwhile. Those goods are this order's.
        known, earlier = earlier, _earlier_reservations(job, stock)
        if all(Counter(held) <= Counter(known.get(old_key)) for old_key, held in earlier.items()):
            return Declined(OrderReason.OUT_OF_STOCK, first_ten(short))
    return Done(Phrase("reserved {n:,} units", n=sum(goods.values())))


def _hold(
    stock: Stock,
    own_stock: OwnStock | None,
    earlier: dict[str, dict[str, int]],
    key: str,
    goods: dict[str, int],
) -> list[str]:
    """Returns the SKUs that are short, even with what the earlier reservations hold."""
    short = _take_over(own_stock, earlier, key, goods) if earlier and own_stock else stock.reserve(key, goods)
    if short and not own_stock and all(any(sku in held for held in earlier.values()) for sku in short):
        # A shop's service cannot pass goods on, and may be short only of what this order holds.
        for old_key in earlier:
            stock.release(old_key)
        return stock.reserve(key, goods)
    return short


def _earlier_reservations(job: OrderJob, stock: Stock) -> dict[str, dict[str, int]]:
    """Returns the goods that superseded versions still hold, by key, the oldest first."""
    attempted = (operation.instance for operation in job.order.operations_of(RESERVE) if operation.started_at)
    keys = (reservation_key(job.order.id, instance) for instance in attempted if instance != job.instance)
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
    parts = (
        (old_key, {sku: units for sku, units in goods.items() if holder[sku] == old_key})
        for old_key in earlier
    )
    return [sku for old_key, part in parts if part for sku in stock.replace(old_key, key, part)]


def release(job: OrderJob, stock: Stock, own_stock: OwnStock | None) -> Outcome:
    """A release gives back all that a key holds, which is too much once some has left or is refunded."""
    order, key = job.order, reservation_key(job.order.id, job.instance)
    goods = account_of(order).goods
    is_touched = key == _own_key(order) and bool(goods.standing or goods.called_off or goods.returned)
    if is_touched:
        _stop_reserving(order, own_stock)
    held = Counter(stock.held(key)) if is_touched else Counter()
    # A restock may land at any moment and change what is held. None is open once the details are erased.
    free = goods.never_left(goods.ordered or held + goods.restocked(by_hand_too=False))
    # If only what stays out is left, the rest may have gone back already, under the same tag.
    is_all_free = held <= free and not (held and held <= goods.off_the_shelf)
    if is_all_free and not order.checkpoint(RELEASE, GivenBack, job.instance):
        stock.release(key)
        return Done(Phrase("released"))
    _give_back(job, stock, TAG_OF_THE_REST, free)
    return Done(Phrase("released all but the goods that were shipped or refunded"))


def _stop_reserving(order: OrderView, own_stock: OwnStock | None) -> None:
    """A stalled worker must not add to a reservation once part of it has been given back."""
    if own_stock and not order.took_effect(RESERVE, *reservations(order)):
        own_stock.close(_own_key(order))


def restocks(order: OrderView) -> list[str]:
    """Goods go back for a refund that says so, and for a shipment that is withdrawn after the release."""
    if not order.facts:
        return []
    account = account_of(order)
    returns = [refund for refund in account.refunds if refund.stands and not refund.is_pending]
    kept_out = {instance for given in _given_back(order).values() for instance in given.shipments}
    withdrawn = [shipment.fact.instance for shipment in account.goods.shipments if shipment.is_withdrawn]
    return [
        *(refund.fact.instance for refund in returns if refund.request.restock),
        *(instance for instance in withdrawn if instance in kept_out),
    ]


def restock(job: OrderJob, stock: Stock, own_stock: OwnStock | None) -> Outcome:
    order, account = job.order, account_of(job.order)
    if order.reason:
        _stop_reserving(order, own_stock)
    if job.fact.kind == SHIPMENT:
        goods = account.goods
        free = goods.never_left(goods.ordered or goods.named_by([job.instance]) | _once_held(order, stock))
        units = _give_back(job, stock, f"shipment-{job.fact.number}", free)
    else:
        refund = account.refund(job.instance)
        stock.restock(_own_key(order), refund.tag, returned := account.goods.to_restock(refund))
        units = returned.total()
    return Done(Phrase("restocked {n:,} units", n=units))


def _once_held(order: OrderView, stock: Stock) -> Counter[str]:
    """Returns an erased order's goods, as far as its reservation shows them."""
    shares = (share for name, share in _given_back(order).items() if not order.operations[name].is_open)
    given = sum((Counter(share.goods) for share in shares), Counter[str]())
    return Counter(stock.held(_own_key(order))) + given + account_of(order).goods.restocked(by_hand_too=False)


def _give_back(job: OrderJob, stock: Stock, tag: str, free: Counter[str]) -> int:
    """Gives back those of a cancelled order's free goods that no other operation has. Returns how many."""

    def settle_on(order: OrderView) -> GivenBack:
        given = _given_back(order)
        others = sum((Counter(share.goods) for share in given.values()), Counter[str]())
        shipments = tuple(shipment.fact.instance for shipment in account_of(job.order).goods.standing)
        return given.get(job.operation.name) or GivenBack.of(free - others, shipments)

    if goods := job.checkpoint(settle_on).goods:
        stock.restock(_own_key(job.order), tag, goods)
    return Counter(goods).total()


def _given_back(order: OrderView) -> dict[str, GivenBack]:
    """Returns the share of a cancelled order's goods that each operation has settled on, by its name."""
    operations = (*order.operations_of(RELEASE), *order.operations_of(RESTOCK)) if order.reason else ()
    return {
        operation.name: given
        for operation in operations
        if (given := order.checkpoint(operation.task, GivenBack, operation.instance))
    }


def short_skus(order: OrderView) -> list[str]:
    """Returns up to ten SKUs that an order was short of, if it is cancelled as out of stock."""
    operation = order.operation(RESERVE, *reservations(order))
    result = operation.result if operation and order.reason == OrderReason.OUT_OF_STOCK else None
    skus = result.value_of("skus") if isinstance(result, Phrase) else None
    return list(skus) if isinstance(skus, Series) else []


def _own_key(order: OrderView) -> str:
    return reservation_key(order.id, *reservations(order))


def check(order: OrderView, evidence: Evidence) -> Problems:
    attempted = {operation.instance for operation in order.operations_of(RESERVE) if operation.started_at}
    for key in evidence.held:
        instance = key.rpartition(":")[2]
        if instance not in attempted:
            yield Invariant.BALANCED, Phrase("it holds stock that it never reserved")
        elif (
            key != _own_key(order)
            and order.is_done(RELEASE, instance)
            and not order.by_hand(RELEASE, instance)
        ):
            yield Invariant.ONCE, Phrase("it still holds the stock of an earlier version")
    held, (reservation,) = Counter(evidence.held.get(_own_key(order), {})), reservations(order)
    is_settled = all(
        operation.took_effect and not operation.reference for operation in order.operations_of(RESTOCK)
    )
    if order.reason:
        if is_settled and order.is_done(RELEASE, reservation) and not order.by_hand(RELEASE, reservation):
            yield from _check_cancelled(order, held)
    elif order.took_effect(RESERVE, reservation):
        goods = account_of(order).goods
        if not held and not order.operations_of(RESTOCK):
            is_charged = any(payment.taken for payment in evidence.payments)
            problem = (
                Phrase("it was charged, and holds no stock")
                if is_charged
                else Phrase("its reservation is gone")
            )
            yield Invariant.IN_ORDER, problem
        elif order.details and is_settled and held != goods.ordered - goods.restocked():
            yield Invariant.BALANCED, Phrase("the stock that it holds differs from its lines")


def _check_cancelled(order: OrderView, held: Counter[str]) -> Problems:
    goods = account_of(order).goods
    if (goods.ordered or not goods.standing) and not held <= goods.off_the_shelf:
        yield Invariant.BALANCED, Phrase("it is cancelled, and still holds stock")
    # Whoever is asked about a shipment that came after the release is told to count the stock.
    is_told = any(entry.task == SHIPMENT for entry in order.entries.values())
    if order.took_effect(RESERVE, *reservations(order)) and not is_told and (skus := goods.out - held):
        yield Invariant.BALANCED, Phrase("{skus} has left, and is on sale again", skus=first_ten(list(skus)))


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
    names.RELEASE,
    release,
    event="StockReleased",
    words=("stock release", "在庫引当解除"),
    owner="inventory",
    rate=200,
    takes_turns_on=_OWN_STOCK,
)
RESTOCK = Task(
    names.RESTOCK,
    restock,
    event="GoodsRestocked",
    words=("restocking returns", "返品の在庫戻し"),
    owner="inventory",
    rate=200,
    takes_turns_on=_OWN_STOCK,
)

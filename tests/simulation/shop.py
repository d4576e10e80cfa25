"""The shop: makes up orders and what happens to them, and remembers all that it has sent."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from msgspec import json

from tests.simulation.providers import DECLINES
from tests.simulation.scheduler import MINUTE

PRICES = {"BAG": 7, "CUP": 3, "HAT": 11, "MUG": 5, "PEN": 2}
UNKNOWN_SKU = "GHOST"


@dataclass(frozen=True, slots=True)
class Sent:
    """One version of an order, as the shop meant it."""

    event_id: str
    at: float
    order_id: str
    version: int
    goods: dict[str, int]
    total: Decimal
    by_gateway: bool
    has_email: bool
    valid: bool


class Shop:
    def __init__(self, world):
        self._world = world
        self._scheduler = scheduler = world.scheduler
        self._events = 0
        self.order_ids = [f"A-{number}" for number in range(1, scheduler.random.randint(4, 8) + 1)]
        self.orders = {}
        """By event id, which is also the order's customer id, so that every copy of it can be traced."""
        self.cancellations = {}
        """The event's id, by order."""
        self.counts = {
            sku: [(scheduler.random.choice((4, 12, 60, 60, 60)), scheduler.time(-MINUTE))] for sku in PRICES
        }
        """Each SKU's quantities and times, by version."""
        world.weather.on_stall = self._lose_patience

    def open(self):
        scheduler, choose = self._scheduler, self._scheduler.random.choice
        for sku, ((quantity, at),) in self.counts.items():
            self._world.direct.adapters.own_stock.count({sku: quantity}, at, 0)
        for order_id in self.order_ids:
            scheduler.after(scheduler.span(0.5, 8 * MINUTE), partial(self._begin, order_id))
        for _ in range(choose((0, 2, 4))):
            scheduler.after(scheduler.span(0.5, 15 * MINUTE), partial(self._count, choose(("CUP", "MUG"))))

    def _begin(self, order_id):
        scheduler = self._scheduler
        place = partial(self._place, order_id, self._payment(order_id))
        sequels = (
            (0.92, 0.1, partial(place, 1)),
            (0.35, 5 * MINUTE, partial(place, 2)),
            (0.12, 10 * MINUTE, partial(place, 3)),
            (0.1, 10 * MINUTE, partial(place, 1)),  # with other content
            (0.12, MINUTE, partial(place, scheduler.random.choice((1, 2)), valid=False)),
            (0.3, 15 * MINUTE, partial(self._cancel, order_id)),
        )
        for probability, within, send in sequels:
            if scheduler.chance(probability):
                scheduler.after(scheduler.span(0.05, within), send)

    def _payment(self, order_id):
        (kind,) = self._scheduler.random.choices(("charge", "capture", "external", "decline"), (5, 3, 1, 1))
        self._scheduler.seen[f"payment: {kind}"] += 1
        if kind == "capture":
            return {"kind": kind, "id": self._world.gateway.authorise(order_id)}
        if kind == "decline":
            return {"kind": "charge", "method": self._scheduler.random.choice(list(DECLINES))}
        return {"kind": kind, "method": "pm_card"}

    def _place(self, order_id, payment, version, valid=True):
        scheduler, random = self._scheduler, self._scheduler.random
        skus = random.choices(list(PRICES), k=random.choice((1, 2, 4, 6)))
        skus += [UNKNOWN_SKU] * scheduler.chance(0.03)
        free = scheduler.chance(0.04)
        lines = [
            {"sku": sku, "quantity": random.randint(1, 2), "unit_price": 0 if free else PRICES.get(sku, 1)}
            for sku in skus
        ]
        goods = Counter()
        for line in lines:
            goods[line["sku"]] += line["quantity"]
        total = Decimal(sum(line["quantity"] * line["unit_price"] for line in lines))
        event_id, has_email = self._next_id(), scheduler.chance(0.9)
        by_gateway = payment["kind"] != "external" and not free
        self.orders[event_id] = Sent(
            event_id, scheduler.now, order_id, version, dict(goods), total, by_gateway, has_email, valid
        )
        data = {
            "order_id": order_id,
            "version": version,
            "currency": "GBP",
            "customer_id": event_id,
            "email": "buyer@example.com" if has_email else None,
            "payment": payment,
            "lines": lines,
            "expected_total": total if valid else total + 1,
        }
        detail = f"{order_id} v{version} {dict(goods)} GBP {total} {payment}{'' if valid else ' invalid'}"
        self._post(event_id, "OrderPlaced" if version == 1 else "OrderAmended", data, detail)

    def _cancel(self, order_id):
        """A second cancellation of an order is the first, sent again."""
        event_id = self.cancellations.setdefault(order_id, self._next_id())
        self._post(event_id, "OrderCancelled", {"order_id": order_id}, order_id)

    def _lose_patience(self, order_id):
        """The worst moment for a cancellation is while a worker is stalled, so make it a likely one."""
        if order_id and self._scheduler.chance(0.5):
            self._scheduler.after(self._scheduler.span(1, 3 * MINUTE), partial(self._cancel, order_id))

    def _count(self, sku):
        quantity, version = self._scheduler.random.choice((0, 2, 10, 40)), len(self.counts[sku])
        self.counts[sku].append((quantity, self._scheduler.time()))
        data = {"sku": sku, "quantity": quantity, "version": version}
        self._post(self._next_id(), "StockCounted", data, f"{sku} v{version}: {quantity}")

    def _next_id(self):
        self._events += 1
        return f"e-{self._events}"

    def _post(self, event_id, event_type, data, detail):
        self._scheduler.log(event_type, f"{event_id} {detail}")
        envelope = {"specversion": "1.0", "id": event_id, "source": "/shop", "type": event_type}
        self._world.grid.post(
            "intake", json.encode(envelope | {"time": self._scheduler.time(), "data": data})
        )

"""The shop makes up orders and what happens to them, and remembers all that it has sent."""

import itertools
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from functools import partial

from msgspec import json

from tests.simulation.events import as_event
from tests.simulation.gateway import DECLINES, refundable
from tests.simulation.inputs import (
    CATALOGUE,
    EMAILS,
    OTHER_CURRENCY,
    POSTAGE,
    STREET,
    TAXES,
    UNKNOWN_SKU,
    Cancelled,
    Line,
    Paid,
    Payment,
    Placed,
    Refund,
    Returned,
    Shipped,
)
from tests.simulation.scheduler import MINUTE, at
from tests.simulation.world import PAY_WITHIN

SKUS = [sku for sku in CATALOGUE if sku not in (UNKNOWN_SKU, POSTAGE)]
WAYS_TO_PAY = {"charge": 4, "capture": 3, "decline": 0.8, "checkout": 2, "paid": 1, "on delivery": 2}
WAYS_TO_PAY_LATER = {"bank": 5, "voucher": 3, "transfer": 4}
_NONE, _HALF = Decimal(), Decimal("0.5")
_AMOUNTS = tuple(map(Decimal, ("1", "1", "2.50", "8", "15")))
"""They are few, so that unrelated refunds often have the same amount."""


def _as_format_1_knew_it(order):
    lines = tuple(line._replace(discount=_NONE) for line in order.lines)
    tax = "added" if order.tax == "stated" else order.tax
    return replace(order, lines=lines, tax=tax, discount=_NONE, credit=_NONE)


class Shop:
    def __init__(self, world):
        self._world = world
        self._scheduler = scheduler = world.scheduler
        self._random = scheduler.random
        self._numbers = itertools.count(1)
        self._latest = {}
        self._corrections = []
        self.order_ids = [f"A-{number}" for number in range(1, self._random.choice((1, 2, 2, 3)) + 1)]
        self.sent = {}
        """This says what each event about an order meant, by its id."""
        self.sent_at = {}
        self.mistakes = []
        """These reports are untrue, as whoever looks into them will find."""
        self.have_typed = lambda report: None
        shelves = (1, 2, 3, 4, 6, 60) if "scarcity" in world.features else (60,)
        self.counts = {sku: [(self._random.choice(shelves), -MINUTE)] for sku in SKUS}
        """These are each SKU's quantities and times, by version."""
        self.under_way = 0
        world.weather.on_stall, world.gateway.meddle = self._lose_patience, self._refund_in_the_dashboard
        world.weather.is_last_minute = self._is_last_minute

    def open(self):
        scheduler = self._scheduler
        quantities = {sku: counts[0][0] for sku, counts in self.counts.items()}
        self._world.direct.adapters.own_stock.count(quantities, at(-MINUTE), 0)
        for order_id in self.order_ids:
            begin = self._sell_as_usual if self._world.is_ordinary else self._begin
            self._soon(scheduler.span(0.5, 6 * MINUTE), partial(begin, order_id))
        for _ in range(3 * ("counts" in self._world.features)):
            self._soon(scheduler.span(5, 15 * MINUTE), partial(self._count, self._random.choice(SKUS)))

    def send_again(self, order_id):
        for event_id, meant in list(self.sent.items()):
            if meant.order_id == order_id:
                self._post(meant, event_id)

    def correct(self, withdrawn):
        """The mistake comes once more, and then what should have been reported under its id."""
        for mistake, correction in self._corrections:
            if mistake == withdrawn and mistake in self.sent.values():
                self._scheduler.log("report corrected", correction)
                self._post(mistake)
                self._post(correction)

    def _begin(self, order_id):
        scheduler, features = self._scheduler, self._world.features
        first = self._latest[order_id] = self._first_version(order_id)
        sequels = (
            (None, 0.95, 0.1, lambda: self._send(first)),
            ("amendments", 0.7, 5 * MINUTE, partial(self._amend, order_id)),
            ("amendments", 0.4, 10 * MINUTE, partial(self._amend, order_id)),
            ("mistakes", 0.5, 10 * MINUTE, lambda: self._send(self._changed(self._latest[order_id]))),
            ("mistakes", 0.3, MINUTE, lambda: self._send(replace(self._latest[order_id], valid=False))),
            ("cancellations", 0.5, 15 * MINUTE, partial(self._send, Cancelled(order_id))),
            *[("shipments", 0.5, 15 * MINUTE, partial(self._ship, order_id))] * 2,
            *[("refunds", 0.45, 20 * MINUTE, partial(self._refund, order_id))] * 3,
            ("paying later", 0.1, 15 * MINUTE, partial(self._report_payment, order_id, Decimal(3))),
        )
        for feature, probability, within, send in sequels:
            if (feature is None or feature in features) and scheduler.chance(probability):
                # A shipment or a return mostly comes well after its order.
                soonest = 20 if feature in ("shipments", "refunds") and scheduler.chance(0.6) else 0.05
                self._soon(scheduler.span(soonest, within), send)

    def _sell_as_usual(self, order_id):
        """The customer pays in full and on time, and then all the goods leave."""
        scheduler, gateway, order = self._scheduler, self._world.gateway, self._unpaid_order(order_id)
        way = self._random.choice([way for way in WAYS_TO_PAY | WAYS_TO_PAY_LATER if way != "decline"])
        scheduler.log(f"ordinary: {way}", order_id)
        if way in ("voucher", "transfer"):
            payment = Payment("awaiting", gateway.await_prompt_payment(order.total))
        elif way in ("bank", "on delivery"):
            payment = Payment("awaiting" if way == "bank" else "on_delivery")
            paid = Paid(order_id, f"bank-{next(self._numbers)}", order.total)
            self._soon(2 * MINUTE if way == "bank" else 15 * MINUTE, partial(self._send, paid))
        else:
            payment = self._payment(order, {way: 1})
        self._send(replace(order, payment=payment))
        self._soon(10 * MINUTE, partial(self._send, Shipped(order_id, "box", {}, "T")))

    def _lose_patience(self, order_id):
        """The worst moment for a change is while a worker is stalled, so make it a likely one."""
        scheduler, features = self._scheduler, self._world.features
        if not (order_id and self._world.is_stormy):
            return
        if self._is_last_minute():
            pay = partial(self._report_payment, order_id, self._latest[order_id].total)
            self._soon(scheduler.span(0.05, 5), pay)
        elif "impatience" in features:
            self._soon(scheduler.aside.uniform(1, 20), partial(self._send, Cancelled(order_id)))
        elif scheduler.chance(0.5):
            is_amended = "amendments" in features and scheduler.chance(0.4)
            change = (
                partial(self._amend, order_id) if is_amended else partial(self._send, Cancelled(order_id))
            )
            self._soon(scheduler.span(1, 3 * MINUTE), change)

    def _soon(self, delay, action):
        """What the shop does later may come after the faults have stopped, so the run must wait for it."""

        def act():
            self.under_way -= 1
            action()

        self.under_way += 1
        self._scheduler.after(delay, act)

    def _is_last_minute(self):
        errand = self._scheduler.errand
        order = self._latest[errand.order_id] if errand.purpose == "charge-payment" else None
        is_awaited = order and order.total and order.payment.kind == "awaiting"
        return is_awaited and self._scheduler.now > (order.payment.due or PAY_WITHIN)

    # Orders

    def _first_version(self, order_id):
        scheduler = self._scheduler
        prepaid = [
            order for order in self._latest.values() if order.payment.kind == "paid" and order.payment.id
        ]
        if prepaid and self._makes_a_mistake(0.5):
            scheduler.log("one payment for two orders", order_id)
            return replace(prepaid[0], order_id=order_id, version=1)
        order = self._unpaid_order(order_id)
        ways = WAYS_TO_PAY | (WAYS_TO_PAY_LATER if "paying later" in self._world.features else {})
        return replace(order, payment=self._payment(order, ways))

    def _unpaid_order(self, order_id):
        scheduler, choose = self._scheduler, self._random.choice
        is_free = not self._world.is_ordinary and scheduler.chance(0.03)
        order = Placed(
            order_id,
            version=1,
            lines=self._lines(),
            tax=choose(TAXES),
            discount=Decimal(1) if is_free else choose((_NONE, _HALF)),
            credit=choose((_NONE, _NONE, _HALF)),
            payment=None,
            address=self._address(),
            email=choose(EMAILS) if scheduler.chance(0.9) else None,
        )
        if "older formats" in self._world.features and scheduler.aside.chance(0.7):
            order = _as_format_1_knew_it(order)
        scheduler.seen[f"tax: {order.tax}"] += 1
        return order

    def _lines(self):
        random, chance = self._random, self._scheduler.chance
        skus = random.choices(SKUS, k=random.choice((1, 2, 4))) + [UNKNOWN_SKU] * self._makes_a_mistake(0.06)
        goods = (
            Line(sku, random.randint(1, 2), Decimal("1.60") * chance(0.3), _HALF * chance(0.25))
            for sku in skus
        )
        return tuple(sorted((*goods, *[Line(POSTAGE, 1)] * chance(0.5))))

    def _address(self):
        return f"{next(self._numbers)} {STREET}"

    def _changed(self, order):
        """It changes in one respect only, so that overlooking any one shows."""
        match self._random.choice(("lines", "one line", "address", "address", "email", "payment", "payment")):
            case "lines":
                return replace(order, lines=self._lines())
            case "one line":
                kept = order.lines[self._random.randint(0, 1) :]
                return replace(order, lines=tuple(sorted((*kept, Line(self._random.choice(SKUS), 1)))))
            case "address":
                return replace(order, address=self._address())
            case "email":
                return replace(order, email=EMAILS[order.email == EMAILS[0]])
            case _:
                return replace(order, payment=self._payment(order, {"charge": 1, "capture": 2, "paid": 0.5}))

    def _amend(self, order_id):
        latest = self._latest[order_id]
        self._latest[order_id] = amended = replace(self._changed(latest), version=latest.version + 1)
        self._send(amended)

    # Payments

    def _payment(self, order, ways):
        scheduler, gateway, total = self._scheduler, self._world.gateway, order.total
        (way,) = self._random.choices(list(ways), list(ways.values())) if total else ("capture",)
        scheduler.seen[f"payment: {way}"] += 1
        due = round(scheduler.now + scheduler.span(MINUTE, 20 * MINUTE)) if scheduler.chance(0.5) else None
        match way:
            case "charge":
                return Payment("charge", method="pm_card")
            case "decline":
                return Payment("charge", method=self._random.choice(list(DECLINES)))
            case "capture":
                return Payment("capture", gateway.authorise(total))
            case "checkout":
                return Payment("paid", gateway.check_out(total))
            case "paid":
                return Payment("paid")
            case "on delivery":
                self._pay_the_shop(order)
                return Payment("on_delivery")
            case "bank":
                self._pay_the_shop(order)
                return Payment("awaiting", due=due)
        pays_there = scheduler.chance(0.65)
        payment_id = gateway.await_payment(total, way, pays_there, partial(self._echo, order.order_id))
        if not pays_there or scheduler.chance(0.3):
            self._pay_the_shop(order)
        if self._makes_a_mistake(0.3):
            scheduler.log("unpaid payment reported", payment_id)
            self._soon(
                scheduler.span(1, MINUTE), partial(self._send, Paid(order.order_id, payment_id, total))
            )
        return Payment("awaiting", payment_id, due=due)

    def _pay_the_shop(self, order):
        total, half = order.total, round(order.total / 2, 2)
        instalments = ((), (), (total,), (total,), (half, total - half), (half,), (total, half))
        for amount in self._random.choice(instalments):
            report = partial(self._report_payment, order.order_id, amount)
            self._soon(self._scheduler.span(0.05, 20 * MINUTE), report)

    def _report_payment(self, order_id, amount):
        paid = Paid(order_id, f"bank-{next(self._numbers)}", amount)
        slips = (
            {"amount": amount * 100},
            {"amount": amount + 1},
            {"amount": Decimal(1800), "currency": OTHER_CURRENCY},
        )
        self._report(paid, replace(paid, **self._random.choice(slips)))

    def _echo(self, order_id, payment):
        """Some shops also report what the gateway has received."""
        if self._scheduler.chance(0.3):
            self._send(Paid(order_id, payment.id, payment.taken))

    # Shipments and refunds

    def _ship(self, order_id):
        number, ordered = next(self._numbers), self._latest[order_id].goods
        goods = {
            sku: self._random.randint(1, ordered[sku]) for sku in self._random.choices(list(ordered), k=2)
        }
        shipped = Shipped(
            order_id, f"box-{number}", goods if self._scheduler.chance(0.7) else {}, f"T{number}"
        )
        self._report(shipped, replace(shipped, goods=dict(Counter(goods) + Counter(goods))))

    def _refund(self, order_id):
        chance = self._scheduler.chance
        lines = self._returned_lines(order_id) if chance(0.65) else ()
        amount = self._random.choice(_AMOUNTS) if not lines or chance(0.2) else None
        refund = Refund(order_id, f"back-{next(self._numbers)}", lines, amount, already_made=chance(0.15))
        self._report(refund, replace(refund, amount=Decimal("0.75")))

    def _returned_lines(self, order_id):
        random, chance, numbered = self._random, self._scheduler.chance, self._latest[order_id].numbered
        return tuple(
            Returned(
                numbered[number].sku,
                random.randint(1, numbered[number].units),
                restock=chance(0.6),
                line=number if chance(0.5) else None,
                never_sent=random.choice((None, None, None, True, False)),
            )
            for number in sorted(set(random.choices(list(numbered), k=2)))
        )

    def _refund_in_the_dashboard(self, payment_id):
        """The shop may then report it: under the gateway's id, as already made, or as a plain request."""
        scheduler, gateway = self._scheduler, self._world.gateway
        payment = gateway.payments[payment_id]
        if not (amount := min(self._random.choice((*_AMOUNTS, Decimal(500))), refundable(payment))):
            return
        made = gateway.give_back(payment_id, amount)
        scheduler.log("refund in the dashboard", payment_id, made.id, amount)
        if payment.order_id and scheduler.chance(0.5):
            lines = self._returned_lines(payment.order_id) if scheduler.chance(0.4) else ()
            refund_id = made.id if scheduler.chance(0.4) else f"back-{next(self._numbers)}"
            report = Refund(payment.order_id, refund_id, lines, amount, scheduler.chance(0.5), made.id)
            self._soon(scheduler.span(0.05, 5 * MINUTE), partial(self._send, report))

    def _report(self, report, mistyped):
        """A mistake is sent beside the report, with which it then conflicts, or else in its place."""
        scheduler = self._scheduler
        if self._makes_a_mistake(0.15):
            self._soon(scheduler.span(0.05, MINUTE), partial(self._send, mistyped))
            self.mistakes.append(mistyped)
        elif self._makes_a_mistake(0.25):
            self._corrections.append((mistyped, report))
            self.mistakes.append(report := mistyped)
        can_be_typed = isinstance(report, Refund) or (
            isinstance(report, Paid) and report.currency != OTHER_CURRENCY
        )
        if can_be_typed and "operators" in self._world.features and scheduler.chance(0.3):
            self.have_typed(report)
        else:
            self._send(report)

    def _makes_a_mistake(self, probability):
        return "mistakes" in self._world.features and self._scheduler.chance(probability)

    # Sending

    def _count(self, sku):
        quantity, version = self._random.choice((0, 2, 10, 40)), len(self.counts[sku])
        self.counts[sku].append((quantity, self._scheduler.now))
        data = {"sku": sku, "quantity": quantity, "version": version}
        self._publish(f"e-{next(self._numbers)}", "StockCounted", data, f"{sku} v{version}: {quantity}")

    def _send(self, meant):
        self._post(meant)
        if self._scheduler.chance(0.15):
            self._scheduler.log("sent under a new id", meant.order_id)
            again = replace(meant, is_reversed=True) if isinstance(meant, Placed) else meant
            self._soon(self._scheduler.span(0.05, 3 * MINUTE), partial(self._post, again))

    def _post(self, meant, event_id=None):
        event_id = event_id or f"e-{next(self._numbers)}"
        self.sent[event_id] = meant
        event_type, data = as_event(meant)
        self._publish(event_id, event_type, {"order_id": meant.order_id} | data, meant)

    def _publish(self, event_id, event_type, data, meant):
        self._scheduler.log(event_type, event_id, meant)
        sent_at = self.sent_at.setdefault(event_id, self._scheduler.now)
        envelope = {"specversion": "1.0", "id": event_id, "source": "/shop", "type": event_type}
        self._world.grid.post("intake", json.encode(envelope | {"time": at(sent_at), "data": data}))

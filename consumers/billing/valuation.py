"""What a refund is worth, by tax rate, and what remains of an order after its refunds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal, localcontext
from itertools import takewhile

from consumers.billing import refunds
from consumers.billing.refunds import Request
from shared.domain.money import EXACT, ZERO, Bill, TaxBand, apportion, rounded, rounded_tax
from shared.domain.orders import Order
from shared.domain.outcomes import first_ten
from shared.domain.text import Money, Phrase
from shared.engine.store.rows import Fact
from shared.engine.view import OrderView

Rate = Decimal | None


class CannotRefund(Exception):
    """The message names the field at fault."""


def rest(order: OrderView) -> Bill:
    """What a cancellation credits."""
    bills = [grant.bill for grant in refunds.grants(order).values()]
    return _less(order.bill, bills) if bills else order.bill


def with_tax(bill: Bill) -> Bill:
    """The same bill, with the tax included in each rate's amount."""
    return _less(bill, ())


def rest_of_the_lines(order: OrderView) -> Counter[str] | None:
    """The goods and fees that no refund has named. None if nothing was refunded before."""
    if not (granted := refunds.granted(order)):
        return None
    left = sold(order.details) if order.details else Counter()
    for instance in granted:
        left -= Counter(order.facts[instance].data(Request).goods)
    return left


def sold(details: Order) -> Counter[str]:
    """The units of each SKU that a refund can name: goods and fees."""
    units: Counter[str] = Counter()
    for line in (it for it in details.lines if it.kind in ("goods", "fee")):
        units[line.sku] += line.quantity
    return units


def value(order: OrderView, fact: Fact) -> Bill:
    """Refunds already made go first, and then the earlier requests, whichever worker is quickest."""
    grants, taken, goods = refunds.grants(order), list[Bill](), Counter[str]()
    for instance, grant in grants.items():
        taken.append(grant.bill)
        goods.update(order.facts[instance].data(Request).goods)
    in_turn = sorted(order.facts_of(refunds.REFUND), key=lambda it: not it.data(Request).made_outside)
    for earlier in takewhile(lambda it: it.number != fact.number, in_turn):
        if earlier.instance not in grants and not order.is_done(refunds.REFUND_PART_NAME, earlier.instance):
            with suppress(CannotRefund):
                taken.append(_value(order, request := earlier.data(Request), taken, goods))
                goods.update(request.goods)
    return _value(order, fact.data(Request), taken, goods)


def _value(order: OrderView, request: Request, taken: list[Bill], returned: Counter[str]) -> Bill:
    currency, left = order.bill.currency, _less(order.bill, taken)
    if request.currency not in (None, currency):
        raise CannotRefund(Phrase("currency: the order is in {currency}", currency=currency))
    if request.amount is not None and request.amount != rounded(request.amount, currency):
        raise CannotRefund(Phrase("amount: it is finer than {currency} can be paid", currency=currency))
    with localcontext(EXACT):
        weights, total, credit = dict[Rate, Decimal](), ZERO, ZERO
        if request.goods:
            weights, total, credit = _of_lines(order, request.goods, returned)
        if request.amount is not None:
            total, credit = rounded(request.amount, currency), ZERO
        if total > left.total:
            raise CannotRefund(
                Phrase(
                    "amount: it comes to {money}, and only {left:bare} remains",
                    money=Money(currency, total),
                    left=Money(currency, left.total),
                )
            )
        credit = min(credit, left.credit)
        room = {band.rate: band.amount for band in left.bands}
        parts = apportion(total + credit, weights or room, currency)
        if any(amount > room[rate] for rate, amount in parts.items()):
            parts = apportion(total + credit, room, currency)
        bands = tuple(_part(order, it, parts[it.rate]) for it in left.bands if parts.get(it.rate))
    return Bill(currency, total, True, bands, credit or ZERO)


def _of_lines(
    order: OrderView, goods: Mapping[str, int], returned: Counter[str]
) -> tuple[dict[Rate, Decimal], Decimal, Decimal]:
    """Their worth by rate, then the parts of it that money and credits paid for."""
    if not (details := order.details):
        raise CannotRefund(Phrase("lines: the order's details are erased, so give only an amount"))
    ordered = sold(details)
    if unknown := [sku for sku in goods if sku not in ordered]:
        raise CannotRefund(Phrase("lines: the order has no goods or fee {skus}", skus=first_ten(unknown)))
    if excess := [sku for sku, units in goods.items() if units > ordered[sku] - returned[sku]]:
        raise CannotRefund(
            Phrase("lines: more of {skus} than was ordered and remains", skus=first_ten(excess))
        )
    # Format 1 kept a discount with no rate in a band of its own, so the lines can exceed the bill.
    whole, before, after = (
        sum(_worth(details, units, ordered).values(), ZERO)
        for units in (ordered, returned, returned + Counter(goods))
    )
    # Rounded as running totals, so that refunds of all the lines come to exactly what was paid.
    bill, weights = order.bill, _worth(details, goods, ordered)
    total, credit = (
        rounded(after * part / whole, bill.currency) - rounded(before * part / whole, bill.currency)
        if whole
        else part
        for part in (bill.total, bill.credit)
    )
    return weights, total, credit


def _worth(details: Order, goods: Mapping[str, int], ordered: Mapping[str, int]) -> dict[Rate, Decimal]:
    """The goods' share of each rate's amount, after discounts and with tax."""
    listed: dict[Rate, Decimal] = defaultdict(Decimal)
    chosen: dict[Rate, Decimal] = defaultdict(Decimal)
    for line in (it for it in details.lines if it.kind in ("goods", "fee")):
        listed[line.tax_rate] += line.amount
        chosen[line.tax_rate] += line.amount * goods.get(line.sku, 0) / ordered[line.sku]
    bands = with_tax(details.bill).bands
    return {it.rate: it.amount * chosen[it.rate] / listed[it.rate] for it in bands if chosen[it.rate]}


def _part(order: OrderView, left: TaxBand, amount: Decimal) -> TaxBand:
    """The last refund at a rate takes all the tax that remains."""
    if amount == left.amount:
        return left
    exact = amount * left.rate / (1 + left.rate) if left.rate else amount * left.tax / left.amount
    tax = rounded_tax(exact, order.bill.currency, order.policy.tax_rounding)
    # However the earlier ones were rounded, the tax that remains must fit in the amount that remains.
    return TaxBand(left.rate, amount, min(max(tax, left.tax - (left.amount - amount)), left.tax))


def _less(bill: Bill, refunded: Iterable[Bill]) -> Bill:
    """What is left of a bill, with the tax included in each rate's amount."""
    with localcontext(EXACT):
        with_tax = {band.rate: bill.with_tax(band) for band in bill.bands}
        amounts = apportion(bill.total + bill.credit, with_tax, bill.currency)
        taxes, total, credit = {band.rate: band.tax for band in bill.bands}, bill.total, bill.credit
        for refund in refunded:
            total, credit = total - refund.total, credit - refund.credit
            for band in refund.bands:
                amounts[band.rate] -= band.amount
                taxes[band.rate] -= band.tax
    bands = tuple(TaxBand(rate, amount, taxes[rate]) for rate, amount in amounts.items())
    return Bill(bill.currency, total, True, bands, credit)

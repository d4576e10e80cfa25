"""What a refund is worth, by tax rate, and what remains of an order's bill after its refunds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal, localcontext
from typing import NamedTuple

from daicho.domain.money import EXACT, ZERO, rounded
from daicho.domain.text import Money, Phrase
from daicho_orders.account.refunds import CannotRefund, Refund, sold_lines, units_alone
from daicho_orders.domain.bills import Bill, TaxBand, apportion, rounded_tax
from daicho_orders.domain.orders import Line, Order
from daicho_orders.stored import OrderView

Rate = Decimal | None


class Worth(NamedTuple):
    """This is what a whole line cost, with its tax and its share of the order's discounts."""

    rate: Rate
    amount: Decimal
    tax: Decimal | None
    """It is None unless a line at this rate states its own."""


def line_worths(details: Order) -> dict[int, Worth]:
    by_rate: dict[Rate, dict[int, Line]] = defaultdict(dict)
    for number, line in sold_lines(details).items():
        by_rate[line.tax_rate][number] = line
    bill, worths = details.bill, {}
    with localcontext(EXACT):
        for band in bill.bands:
            lines = by_rate[band.rate]
            amounts = _shares(band.amount, {number: line.amount for number, line in lines.items()})
            taxes = _taxes(band.tax, lines)
            is_stated = any(line.tax is not None for line in lines.values())
            for number, amount in amounts.items():
                added_tax = ZERO if bill.prices_include_tax else taxes[number]
                worths[number] = Worth(band.rate, amount + added_tax, taxes[number] if is_stated else None)
    return worths


def _taxes(whole: Decimal, lines: Mapping[int, Line]) -> dict[int, Decimal]:
    """A line keeps the tax that it states, and the others share the rest."""
    stated = {number: line.tax for number, line in lines.items() if line.tax is not None}
    others = {number: line.amount for number, line in lines.items() if line.tax is None}
    rest = max(whole - sum(stated.values(), ZERO), ZERO) if any(others.values()) else ZERO
    return _shares(whole - rest, stated) | _shares(rest, others)


def _shares(amount: Decimal, weights: Mapping[int, Decimal]) -> dict[int, Decimal]:
    whole = sum(weights.values(), ZERO)
    return {key: amount * weight / whole if whole else ZERO for key, weight in weights.items()}


def with_tax(bill: Bill) -> Bill:
    """Returns the same bill, with the tax included in each rate's amount."""
    return less(bill, ())


def less(bill: Bill, refunded: Iterable[Bill]) -> Bill:
    """Returns what is left of a bill, with the tax included in each rate's amount."""
    with localcontext(EXACT):
        taxed = {band.rate: bill.with_tax(band) for band in bill.bands}
        amounts = apportion(bill.total + bill.credit, taxed, bill.currency)
        taxes, total, credit = {band.rate: band.tax for band in bill.bands}, bill.total, bill.credit
        for refund in refunded:
            total, credit = total - refund.total, credit - refund.credit
            for band in refund.bands:
                amounts[band.rate] -= band.amount
                taxes[band.rate] -= band.tax
    bands = tuple(TaxBand(rate, amount, taxes[rate]) for rate, amount in amounts.items())
    return Bill(bill.currency, total, True, bands, credit)


def foresee(order: OrderView, refunds: list[Refund]) -> Iterator[tuple[Refund, Bill | CannotRefund]]:
    """Values each refund that is not yet granted, as if those before it had been."""
    remainder = _Remainder(order, [refund for refund in refunds if refund.grant])
    for refund in (refund for refund in refunds if refund.is_pending):
        if refund.request.made_outside and refund.has_failed:
            continue  # its task will find that there is nothing to credit
        try:
            yield refund, remainder.take(refund)
        except CannotRefund as refusal:
            yield refund, refusal


def as_granted_now(order: OrderView, refunds: list[Refund], refund: Refund, foreseen: Bill) -> Bill:
    """An earlier request keeps its share of the money, but no tax rate's, since it may be turned down."""
    remainder = _Remainder(order, [other for other in refunds if other.grant])
    return remainder.by_rate(refund, foreseen.total, foreseen.credit)


def worth_alone(order: OrderView, refund: Refund) -> Decimal:
    """Returns what the refund would come to if it were the order's first, or zero if it would be refused."""
    if refund.refusal:
        try:
            refund = replace(refund, units=units_alone(order, refund))
        except CannotRefund:
            return ZERO
    return _Remainder(order, []).value(refund)[0]


class _Remainder:
    """This is what can still be refunded of an order."""

    def __init__(self, order: OrderView, granted: list[Refund]) -> None:
        self._order = order
        self._currency = order.bill.currency
        self._left = less(order.bill, (refund.grant.bill for refund in granted if refund.grant))
        self._returned = _units_by_line(granted)
        self._worths: dict[int, Worth] = {}

    def take(self, refund: Refund) -> Bill:
        currency, left, request = self._currency, self._left, refund.request
        if request.currency not in (None, currency):
            raise CannotRefund(Phrase("currency: the order is in {currency}", currency=currency))
        if request.amount is not None and request.amount != rounded(request.amount, currency):
            raise CannotRefund(Phrase("amount: it is finer than {currency} can be paid", currency=currency))
        total, credit = self.value(refund)
        if total > left.total:
            raise CannotRefund(
                Phrase(
                    "amount: it comes to {money}, and only {left:bare} remains",
                    money=Money(currency, total),
                    left=Money(currency, left.total),
                )
            )
        bill = self.by_rate(refund, total, min(credit, left.credit))
        self._left = less(left, [bill])
        self._returned.update(_units_by_line([refund]))
        return bill

    def by_rate(self, refund: Refund, total: Decimal, credit: Decimal) -> Bill:
        with localcontext(EXACT):
            bands = self._bands(total + credit, _units_by_line([refund]))
        return Bill(self._currency, total, True, bands, credit or ZERO)

    def value(self, refund: Refund) -> tuple[Decimal, Decimal]:
        """Returns the part that money paid for, and the part that points or a gift card did."""
        bill, currency = self._order.bill, self._currency
        amount = refund.at_the_gateway.amount if refund.at_the_gateway else refund.request.amount
        if refund.is_credited_elsewhere:
            return rounded(ZERO, currency), ZERO
        if amount is not None:
            return rounded(amount, currency), ZERO
        with localcontext(EXACT):
            before, after = (
                sum((worth.amount for worth in self._of(units)), ZERO)
                for units in (self._returned, self._returned + _units_by_line([refund]))
            )
            # Format 1 kept a discount with no rate in a band of its own, so the lines can exceed the bill.
            whole = sum(worth.amount for worth in self._worths.values())
            # They are rounded as running totals, so that all the lines come to exactly what was paid.
            total, credit = (
                rounded(after * part / whole, currency) - rounded(before * part / whole, currency)
                if whole
                else part
                for part in (bill.total, bill.credit)
            )
        return total, credit

    def _of(self, units: Mapping[int, int]) -> Iterator[Worth]:
        if not (details := self._order.details):
            return
        self._worths = self._worths or line_worths(details)
        for number, quantity in sorted(units.items()):
            (rate, amount, tax), ordered = self._worths[number], details.lines[number - 1].quantity
            yield Worth(rate, amount * quantity / ordered, tax and tax * quantity / ordered)

    def _bands(self, amount: Decimal, units: Mapping[int, int]) -> tuple[TaxBand, ...]:
        """The lines' own rates take all that they have room for, and the other rates share any more."""
        weights: dict[Rate, Decimal] = defaultdict(Decimal)
        taxes: dict[Rate, Decimal] = defaultdict(Decimal)
        for worth in (worth for worth in self._of(units) if worth.amount):
            weights[worth.rate] += worth.amount
            if worth.tax is not None:
                taxes[worth.rate] += worth.tax
        room = {band.rate: band.amount for band in self._left.bands}
        in_turn = {rate: weights[rate] for rate in room if rate in weights}  # the higher rate wins a tie
        wanted = apportion(amount, in_turn or room, self._currency)
        parts = {rate: min(wanted.get(rate, ZERO), room[rate]) if weights else wanted[rate] for rate in room}
        if beyond := amount - sum(parts.values()):
            spare = {rate: room[rate] - parts[rate] for rate in room}
            for rate, more in apportion(beyond, spare, self._currency).items():
                parts[rate] += more
        tax_shares = {rate: tax / weights[rate] for rate, tax in taxes.items()}
        bands = (band for band in self._left.bands if parts[band.rate])
        return tuple(self._part(band, parts[band.rate], tax_shares.get(band.rate)) for band in bands)

    def _part(self, left: TaxBand, amount: Decimal, stated_share: Decimal | None) -> TaxBand:
        """The last refund at a rate takes all the tax that remains."""
        if amount == left.amount:
            return left
        if stated_share is not None:
            tax = rounded(amount * stated_share, self._currency)
        else:
            exact = amount * left.rate / (1 + left.rate) if left.rate else amount * left.tax / left.amount
            tax = rounded_tax(exact, self._currency, self._order.policy.tax_rounding)
        # However the earlier ones were rounded, the tax that remains must fit in the amount that remains.
        return TaxBand(left.rate, amount, min(max(tax, left.tax - (left.amount - amount)), left.tax))


def _units_by_line(refunds: Iterable[Refund]) -> Counter[int]:
    by_line: Counter[int] = Counter()
    for units in (units for refund in refunds for units in refund.units):
        if units.line:
            by_line[units.line] += units.quantity
    return by_line

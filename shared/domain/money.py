"""Decimal money and tax."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from decimal import ROUND_DOWN, ROUND_HALF_UP, ROUND_UP, Context, Decimal, localcontext
from functools import cache
from typing import Literal, TypeVar

from msgspec import Struct

from shared.domain.text import Phrase

# Wide enough that sums of the largest, finest prices allowed are exact.
EXACT = Context(prec=80)
ZERO = Decimal()

TaxRounding = Literal["down", "half_up", "up"]
_ROUNDINGS = {"down": ROUND_DOWN, "half_up": ROUND_HALF_UP, "up": ROUND_UP}

# ISO 4217's minor units, where they are not 2. Babel's are those of everyday cash, and drop HUF's fillér.
_DECIMALS = {
    code: places
    for places, codes in {
        0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
        3: "BHD IQD JOD KWD LYD OMR TND",
        4: "CLF UYW",
    }.items()
    for code in codes.split()
}

K = TypeVar("K")


class TaxBand(Struct, frozen=True, forbid_unknown_fields=True):
    """All lines at one rate. `amount` includes the tax only if the order's prices do."""

    rate: Decimal | None
    amount: Decimal
    tax: Decimal


class Bill(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What an order, or a refund, comes to. It holds nothing personal, so it outlives the order's details."""

    currency: str
    total: Decimal
    """The amount to pay, after `credit`."""
    prices_include_tax: bool
    bands: tuple[TaxBand, ...]
    credit: Decimal = ZERO
    """The part that points or a gift card cover."""

    def with_tax(self, band: TaxBand) -> Decimal:
        return band.amount if self.prices_include_tax else EXACT.add(band.amount, band.tax)


@cache
def is_currency(code: str) -> bool:
    from babel import numbers

    return numbers.is_currency(code)


@cache
def smallest_unit(currency: str) -> Decimal:
    return Decimal(1).scaleb(-_DECIMALS.get(currency, 2))


def rounded(amount: Decimal, currency: str, rounding: str = ROUND_HALF_UP) -> Decimal:
    result = amount.quantize(smallest_unit(currency), rounding, EXACT)
    return result if result else result.copy_abs()  # Decimal has a negative zero


def rounded_tax(tax: Decimal, currency: str, rounding: TaxRounding | None = None) -> Decimal:
    return rounded(tax, currency, _ROUNDINGS[rounding or ("down" if currency == "JPY" else "half_up")])


def apportion(amount: Decimal, weights: Mapping[K, Decimal], currency: str) -> dict[K, Decimal]:
    """Split a rounded amount in proportion, so that the parts add up. Weights that are all zero are equal."""
    with localcontext(EXACT):
        weights = weights if any(weights.values()) else dict.fromkeys(weights, Decimal(1))
        whole, unit = sum(weights.values()), smallest_unit(currency)
        exact = {key: amount * weight / whole for key, weight in weights.items()}
        parts = {key: rounded(share, currency, ROUND_DOWN) for key, share in exact.items()}
        spare_units = int((amount - sum(parts.values())) / unit)
        for key in sorted(parts, key=lambda key: parts[key] - exact[key])[:spare_units]:
            parts[key] += unit
    return parts


def make_bill(
    amounts: Iterable[tuple[Decimal | None, Decimal]],
    currency: str,
    *,
    prices_include_tax: bool,
    credits: Iterable[Decimal] = (),
    tax: Decimal | None = None,
    taxes: Mapping[Decimal, Decimal] | None = None,
    rounding: TaxRounding | None = None,
) -> Bill:
    """Add up (tax rate, amount) pairs. Tax is rounded once for each rate, and the total half up, once.

    `tax`, and `taxes` by rate, are the shop's own figures, which win. Raises ValueError if no bill results.
    """
    with localcontext(EXACT):
        total, by_rate = _by_rate(amounts, currency)
        exact = {rate: _tax(rate, amount, prices_include_tax) for rate, amount in by_rate.items()}
        due = {rate: rounded_tax(it, currency, rounding) for rate, it in exact.items()}
        if strangers := [rate for rate, it in (taxes or {}).items() if it and rate not in by_rate]:
            raise ValueError(Phrase("taxes has the rate {rate}, and no line does", rate=strangers[0]))
        due |= {rate: rounded(it, currency) for rate, it in (taxes or {}).items() if rate in by_rate}
        if tax is not None and rounded(tax, currency) != sum(due.values()):
            if taxes:
                raise ValueError(
                    Phrase("tax is {tax}, but taxes come to {sum}", tax=tax, sum=sum(due.values()))
                )
            # Where the rates give no tax, the stated tax belongs to the lines that have no rate.
            unrated = {rate: Decimal(rate is None) for rate in by_rate}
            due = apportion(rounded(tax, currency), exact if any(exact.values()) else unrated, currency)
        if prices_include_tax and any(due[rate] > amount for rate, amount in by_rate.items()):
            raise ValueError(Phrase("tax is more than the prices that are said to include it"))
        credit = rounded(sum(credits, ZERO), currency)
        total = rounded(total + (0 if prices_include_tax else sum(due.values())), currency) - credit
        if total < 0:
            raise ValueError(
                Phrase("the total is negative ({total}): the credits exceed the other lines", total=total)
            )
    bands = tuple(TaxBand(rate, amount, due[rate]) for rate, amount in by_rate.items())
    return Bill(currency, total, prices_include_tax, bands, credit or ZERO)


def _by_rate(
    amounts: Iterable[tuple[Decimal | None, Decimal]], currency: str
) -> tuple[Decimal, dict[Decimal | None, Decimal]]:
    """The exact sum, and its rounded parts, which add up, highest rate first. Spreads unrated discounts."""
    sums: dict[Decimal | None, Decimal] = defaultdict(Decimal)
    discount = ZERO
    for rate, amount in amounts:
        if rate is None and amount < 0:
            discount -= amount
        else:
            sums[rate] += amount
    total = sum(sums.values(), ZERO) - discount
    if total < 0:
        raise ValueError(
            Phrase("the total is negative ({total}): the discounts exceed the other lines", total=total)
        )
    if negative := [rate for rate, amount in sums.items() if amount < 0]:
        raise ValueError(
            Phrase("the discounts at tax_rate {rate} exceed the other lines at that rate", rate=negative[0])
        )
    rates = sorted(sums, key=lambda rate: -1 if rate is None else rate, reverse=True)
    return total, apportion(rounded(total, currency), {rate: sums[rate] for rate in rates}, currency)


def _tax(rate: Decimal | None, amount: Decimal, is_included: bool) -> Decimal:
    share = rate or ZERO
    return amount * share / (1 + share) if is_included else amount * share

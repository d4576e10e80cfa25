"""Decimal money and tax."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal, localcontext
from functools import cache

from msgspec import Struct

# Wide enough that sums of the largest, finest prices allowed are exact.
EXACT = Context(prec=80)


class TaxBand(Struct, frozen=True):
    """All lines at one rate. `amount` includes the tax only if the order's prices do."""

    rate: Decimal | None
    amount: Decimal
    tax: Decimal


class Bill(Struct, frozen=True):
    """What an order comes to. It holds nothing personal, so it outlives the order's details."""

    currency: str
    total: Decimal
    prices_include_tax: bool
    bands: tuple[TaxBand, ...]


@cache
def is_currency(code: str) -> bool:
    from babel import numbers

    return numbers.is_currency(code)


@cache
def smallest_unit(currency: str) -> Decimal:
    from babel import numbers

    return Decimal(1).scaleb(-numbers.get_currency_precision(currency))


def rounded(amount: Decimal, currency: str, rounding: str = ROUND_HALF_UP) -> Decimal:
    result = amount.quantize(smallest_unit(currency), rounding, EXACT)
    return result if result else abs(result)  # Decimal has a negative zero


def make_bill(
    amounts: Iterable[tuple[Decimal | None, Decimal]], currency: str, *, prices_include_tax: bool
) -> Bill:
    """Add up (tax rate, amount) pairs. Tax is rounded down once per rate, and the total half up, once."""
    with localcontext(EXACT):
        by_rate: dict[Decimal | None, Decimal] = defaultdict(Decimal)
        for rate, amount in amounts:
            by_rate[rate] += amount
        bands = tuple(
            _band(rate, rounded(by_rate[rate], currency), currency, prices_include_tax)
            for rate in sorted(by_rate, key=lambda rate: -1 if rate is None else rate, reverse=True)
        )
        total = sum(by_rate.values(), Decimal())
        if not prices_include_tax:
            total += sum(band.tax for band in bands)
    return Bill(currency, rounded(total, currency), prices_include_tax, bands)


def _band(rate: Decimal | None, amount: Decimal, currency: str, includes_tax: bool) -> TaxBand:
    share = rate or Decimal()
    tax = amount * share / (1 + share) if includes_tax else amount * share
    return TaxBand(rate, amount, rounded(tax, currency, ROUND_DOWN))

"""Money, numbers and dates, as the reader of one language writes them."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal, localcontext
from functools import lru_cache
from typing import Self

from babel import Locale, dates, numbers

from shared.domain.money import EXACT
from shared.domain.shop import Language, Shop

# International English says which dollar it means, and puts the day before the month.
_LOCALES = {"en": Locale("en", "001"), "ja": Locale("ja")}


@dataclass(frozen=True, slots=True)
class Formats:
    language: Language
    currency: str
    zone: tzinfo

    @classmethod
    def of(cls, shop: Shop, currency: str) -> Self:
        return cls(shop.language_for(currency), currency, shop.zone or UTC)

    def money(self, amount: Decimal) -> str:
        """Never rounds: an amount finer than the currency keeps its digits."""
        return _money(amount, self.currency, self.language)

    def date(self, moment: datetime) -> str:
        return dates.format_date(moment.astimezone(self.zone).date(), "long", _LOCALES[self.language])


def percent(rate: Decimal) -> str:
    return f"{rate.copy_abs().scaleb(2, EXACT).normalize(EXACT):f}%"


@lru_cache(maxsize=4096)
def _money(amount: Decimal, currency: str, language: Language) -> str:
    # Babel computes in the current context, whose 28 digits would round the largest amounts.
    with localcontext(EXACT):
        signed = amount or abs(amount)  # Decimal has a negative zero
        return numbers.format_currency(
            signed, currency, locale=_LOCALES[language], decimal_quantization=False
        )

"""What the shop means by its events. Two are equal if they say the same, whatever their event ids."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

PRICES = {"BAG": 7, "CUP": 3, "HAT": 11, "MUG": 5, "PEN": 2, "GHOST": 1}
UNKNOWN_SKU = "GHOST"
POSTAGE = 4
EMAIL = "buyer@example.com"
STREET = "Example Street"


@dataclass(frozen=True)
class Payment:
    kind: str
    id: str | None = None
    method: str | None = None
    due: float | None = None


@dataclass(frozen=True)
class Placed:
    """One version of an order."""

    order_id: str
    version: int
    lines: tuple[tuple[str, int], ...]
    postage: int
    share_to_pay: Decimal
    """What a discount leaves of the listed prices."""
    payment: Payment
    address: str
    has_email: bool
    valid: bool = True

    @cached_property
    def goods(self):
        goods = Counter()
        for sku, units in self.lines:
            goods[sku] += units
        return goods

    @property
    def listed(self):
        return sum(PRICES[sku] * units for sku, units in self.lines) + self.postage

    @property
    def total(self):
        return self.listed * self.share_to_pay

    @property
    def goods_and_money(self):
        return self.lines, self.postage, self.share_to_pay, self.payment

    def __str__(self):
        how = " ".join(str(it) for it in vars(self.payment).values() if it)
        return (
            f"{self.order_id} v{self.version} {dict(self.goods)} GBP {self.total} {how}, to {self.address}"
            + " (invalid)" * (not self.valid)
        )


@dataclass(frozen=True)
class Cancelled:
    order_id: str


@dataclass(frozen=True)
class Paid:
    order_id: str
    id: str
    amount: Decimal


@dataclass(frozen=True)
class Shipped:
    order_id: str
    id: str
    goods: dict[str, int]
    """Empty for all that remains."""
    tracking_number: str


@dataclass(frozen=True)
class Refund:
    order_id: str
    id: str
    goods: dict[str, int]
    restock: bool
    amount: Decimal | None
    in_dashboard: bool = False
    """Somebody made it at the gateway, so it is no request."""

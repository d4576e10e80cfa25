"""What a shop sends: an order, a cancellation or a stock count."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import BeforeValidator, Field, field_validator, model_validator

from shared.domain.fields import Amount, Count, Id, Model, Moment, Positive, Text
from shared.domain.ids import digest
from shared.domain.money import EXACT, Bill, is_currency, make_bill

MAX_LINES = 5_000
MAX_EVENT_BYTES = 1024 * 1024

# One address and nothing else, so that it cannot add a recipient or a header to a mail.
_EMAIL = re.compile(r"[^\s\x00-\x1f\x7f@<>(),;:\\\"\[\]]+@[\w-]+(\.[\w-]+)+")

_AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Line(Model):
    sku: Id
    quantity: Positive
    unit_price: Amount = Field(description="May be finer than the currency. Zero is valid.")
    description: Text | None = None
    kind: Annotated[Literal["goods", "fee", "discount"], _AnyCase] = Field(
        "goods", description="Only goods take stock. A discount subtracts."
    )
    tax_rate: Amount | None = Field(None, description="A fraction: 0.10 is 10%.")

    @field_validator("tax_rate")
    @classmethod
    def _is_a_fraction(cls, rate: Decimal) -> Decimal:
        if rate >= 1:
            raise ValueError("must be a fraction: write 10% as 0.10")
        return rate

    @property
    def amount(self) -> Decimal:
        return EXACT.multiply(self.unit_price, -self.quantity if self.kind == "discount" else self.quantity)


class ShipTo(Model):
    name: Text | None = None
    postcode: Text | None = None
    address: Text | None = None
    phone: Text | None = None


class Payment(Model):
    kind: Annotated[Literal["capture", "charge", "external"], _AnyCase] = Field(
        description="Capture an authorised payment, charge a saved method, or leave the money to the shop."
    )
    id: Id | None = Field(None, description="For capture: the gateway's id of the authorised payment.")
    customer: Id | None = Field(None, description="For charge: the gateway's id of the customer.")
    method: Id | None = Field(None, description="For charge: the gateway's id of the saved method.")

    @model_validator(mode="after")
    def _names_what_to_take(self) -> Self:
        if self.kind == "capture" and not self.id:
            raise ValueError("a capture needs id, the authorised payment")
        if self.kind == "charge" and not self.method:
            raise ValueError("a charge needs method, the saved payment method")
        return self


class Order(Model):
    """The data of `OrderPlaced` and `OrderAmended`: always the whole order."""

    order_id: Id
    currency: str = Field(description="An ISO 4217 code.")
    lines: list[Line] = Field(min_length=1, max_length=MAX_LINES)
    version: Positive = Field(1, description="Raise it to amend the order.")
    customer_id: Id | None = None
    email: str | None = Field(None, max_length=254, description="Without it, no mail is sent.")
    placed_at: Moment | None = None
    ship_to: ShipTo | None = None
    payment: Payment | None = None
    expected_total: Amount | None = Field(None, description="If the lines differ, the order is invalid.")
    prices_include_tax: bool = True

    @field_validator("currency")
    @classmethod
    def _is_a_currency(cls, code: str) -> str:
        if len(code) != 3 or not is_currency(code.upper()):
            raise ValueError("must be an ISO 4217 code, such as GBP or JPY")
        return code.upper()

    @field_validator("email")
    @classmethod
    def _is_one_address(cls, email: str) -> str:
        if not _EMAIL.fullmatch(email):
            raise ValueError("must be one mail address, such as name@example.com")
        return email

    @field_validator("lines", mode="before")
    @classmethod
    def _within_the_limit(cls, lines: Any) -> Any:
        if isinstance(lines, list) and len(lines) > MAX_LINES:
            raise ValueError(f"there are {len(lines):,}, and the limit is {MAX_LINES:,} lines an order")
        return lines

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        total = self.bill.total
        if total < 0:
            raise ValueError(f"the total is negative ({total}): the discounts exceed the other lines")
        if self.expected_total is not None and self.expected_total != total:
            raise ValueError(f"expected_total is {self.expected_total}, but the lines come to {total}")
        if len(self.as_json) > MAX_EVENT_BYTES:
            raise ValueError("the order is over the limit of 1 MB")
        return self

    @classmethod
    def from_stored(cls, as_json: bytes) -> "Order":
        """Checks nothing again, so that an order once accepted still opens when the rules have changed."""
        fields = msgspec.json.decode(as_json)
        fields["lines"] = [Line.model_construct(**_revived(line)) for line in fields["lines"]]
        return cls.model_construct(**_revived(fields))

    @cached_property
    def bill(self) -> Bill:
        amounts = ((line.tax_rate, line.amount) for line in self.lines)
        return make_bill(amounts, self.currency, prices_include_tax=self.prices_include_tax)

    @cached_property
    def as_json(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()

    @property
    def goods(self) -> dict[str, int]:
        """Units to take from stock, by SKU."""
        units: Counter[str] = Counter()
        for line in self.lines:
            if line.kind == "goods":
                units[line.sku] += line.quantity
        return dict(units)

    @cached_property
    def content_hash(self) -> str:
        """The same for the same order, whatever the order of its lines and the spelling of its numbers.

        Hashes are stored for good, so what goes into one can never change.
        """
        lines = sorted(
            (it.sku, it.kind, it.quantity, _plain(it.unit_price), _plain(it.tax_rate), it.description or "")
            for it in self.lines
        )
        rest = self.model_dump(exclude={"lines", "version", "expected_total"}, exclude_defaults=True)
        stated = {name: value for name, value in rest.items() if value != {}}
        return digest(msgspec.json.encode([stated, lines], order="sorted"))


class Cancellation(Model):
    """The data of `OrderCancelled`."""

    order_id: Id
    reason: Text | None = None


class StockCount(Model):
    """The data of `StockCounted`: what was free to promise at the event's time."""

    sku: Id
    quantity: Count
    version: Count = Field(description="Rises with each count of this SKU. An older version is ignored.")


_STORED_AS_OTHER_TYPES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("unit_price", "tax_rate", "expected_total"), Decimal),
    "placed_at": datetime.fromisoformat,
    "ship_to": lambda fields: ShipTo.model_construct(**fields),
    "payment": lambda fields: Payment.model_construct(**fields),
}


def _revived(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {
        name: _STORED_AS_OTHER_TYPES[name](fields[name])
        for name in fields.keys() & _STORED_AS_OTHER_TYPES.keys()
    }


def _plain(number: Decimal | None) -> str:
    return "" if number is None else f"{number.copy_abs().normalize(EXACT):f}"

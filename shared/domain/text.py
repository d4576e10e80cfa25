"""Words for people that can be stored, and shown later in any language."""

from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, Self


class Money(NamedTuple):
    currency: str
    amount: Decimal

    def __str__(self) -> str:
        return f"{self.currency} {self.amount}"


class Phrase(str):
    """It is its English, and remembers the code and the values that gave it.

    The code is the English template, which is also its id in the translation catalogues. A value that is
    itself a phrase is translated too.
    """

    __slots__ = ("code", "values")
    code: str
    values: Mapping[str, object]

    def __new__(cls, code: str, /, **values: object) -> Self:
        phrase = super().__new__(cls, code.format_map(values) if values else code)
        phrase.code, phrase.values = code, values
        return phrase

    def __reduce__(self) -> tuple[Any, ...]:
        return from_stored, (to_stored(self),)


# As a row's field, either kind of text may be stored, and both are read back as phrases.
if TYPE_CHECKING:
    Wording = str
else:
    Wording = Phrase


def to_stored(value: object) -> Any:
    match value:
        case Phrase() if value.values:
            return {"code": value.code, "values": {name: to_stored(it) for name, it in value.values.items()}}
        case Phrase():
            return {"code": value.code}
        case Money(currency, amount):
            return {"currency": currency, "amount": str(amount)}
        case int():
            return value
        case _:
            return str(value)


def from_stored(stored: Any) -> Any:
    match stored:
        case {"code": str(code)}:
            return Phrase(code, **{name: from_stored(it) for name, it in stored.get("values", {}).items()})
        case {"currency": str(currency), "amount": str(amount)}:
            return Money(currency, Decimal(amount))
        case _:
            return stored


def decode_phrase(kind: type, stored: Any) -> Phrase:
    """msgspec's hook. Plain text, as format 1 stored, becomes a phrase with no values."""
    phrase = Phrase(stored) if isinstance(stored, str) else from_stored(stored)
    if kind is not Phrase or not isinstance(phrase, Phrase):
        raise TypeError("expected a text, or a code with its values")
    return phrase

"""Where goods are held for orders."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple, Protocol


class Stock(Protocol):
    def reserve(self, key: str, goods: Mapping[str, int]) -> list[str]:
        """Hold the goods once per key, or return the SKUs that are short.

        After a shortage or a failure, part may be held until `release`. An unknown SKU is `Permanent`, and
        so is a key that was released.
        """

    def release(self, key: str) -> None:
        """Give back whatever the key holds, and refuse that key for good, even if it was never seen."""

    def held(self, key: str) -> dict[str, int]:
        """What the key holds now."""


class Level(NamedTuple):
    sku: str
    available: int
    held: int
    counted: bool
    """False for a SKU that is only assumed to be in stock."""


class OwnStock(Stock, Protocol):
    """Stock that Daicho keeps itself, and so must be told about."""

    def count(self, quantities: Mapping[str, int], at: datetime, version: int | None = None) -> int:
        """Set what was free to promise at that time. Returns how many counts were newer than those known."""

    def assume(self, assumed: bool) -> None:
        """Say whether a SKU that was never counted is in stock, or unknown."""

    def is_assumed(self) -> bool: ...
    def levels(self) -> Iterator[Level]: ...
    def reservations(self) -> Iterator[tuple[str, dict[str, int]]]:
        """Each key that holds something, with what it holds."""

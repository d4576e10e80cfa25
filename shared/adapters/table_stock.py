"""Stock kept in one partition of a table.

A reservation is a chain of chunks. Each is one transaction: its SKUs, a marker that stores their quantities,
and a movement that later counts use. Reserve writes the chunks in order. Release follows the same order and
ends the chain with a tombstone, which a stalled reserve cannot get past.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct, json
from msgspec.structs import replace

from shared.contention import until_no_conflict
from shared.domain.ids import key_part
from shared.domain.outcomes import UNKNOWN_SKU, Permanent, first_ten
from shared.ports import ABSENT, MAX_WRITES, Clock, Conflict, Row, Table, Write
from shared.ports.stock import Level

PARTITION = "stock"
SKUS_PER_CHUNK = MAX_WRITES - 2

_SKU, _MARKER, _MOVEMENT, _ASSUMED = "sku|", "marker|", "movement|", "assumed"


class _Shelf(Struct, frozen=True):
    sku: str
    supply: int | None = None
    """Units free plus units held. None until the SKU is counted."""
    held: int = 0
    counted_at: datetime | None = None
    version: int | None = None
    counted_by_hand: bool = False
    format: int = 1

    @property
    def available(self) -> int:
        return max(0, (self.supply or 0) - self.held)

    def is_older_than(self, at: datetime, version: int | None) -> bool:
        if version is not None and self.version is not None:
            if version <= self.version:
                return False
            if not self.counted_by_hand:
                return True
        return self.counted_at is None or self.counted_at < at


class _Marker(Struct, frozen=True):
    goods: dict[str, int]
    released: bool = False
    format: int = 1


class _Movement(Struct, frozen=True):
    taken: dict[str, int]
    format: int = 1


class TableStock:
    def __init__(self, table: Table, clock: Clock) -> None:
        self._table = table
        self._clock = clock

    def reserve(self, key: str, goods: Mapping[str, int]) -> list[str]:
        skus = sorted(goods)
        chunks = [skus[at : at + SKUS_PER_CHUNK] for at in range(0, len(skus), SKUS_PER_CHUNK)]
        return until_no_conflict(self._clock, partial(self._reserve, key, goods, chunks))

    def _reserve(self, key: str, goods: Mapping[str, int], chunks: list[list[str]]) -> list[str]:
        markers = [_marker_key(key, number) for number in range(len(chunks) or 1)]
        rows = self._table.get(PARTITION, [*markers, _ASSUMED, *map(_sku_key, goods)])
        if any(json.decode(rows[it].body, type=_Marker).released for it in markers if it in rows):
            raise Permanent("reservation already released")
        to_hold = {
            marker: chunk for marker, chunk in zip(markers, chunks, strict=False) if marker not in rows
        }
        shelves = [_shelf(sku, rows) for chunk in to_hold.values() for sku in chunk]
        if _ASSUMED not in rows and (unknown := [it.sku for it in shelves if it.supply is None]):
            raise Permanent(UNKNOWN_SKU, first_ten(unknown))
        if short := [it.sku for it in shelves if it.supply is not None and it.available < goods[it.sku]]:
            # The rows were not read at one instant, so it may be this very key that has just taken the goods.
            if self._table.get(PARTITION, list(to_hold)):
                raise Conflict(key)
            return short
        for marker, chunk in to_hold.items():
            taken = {sku: goods[sku] for sku in chunk}
            self._move(Write(marker, _dump(_Marker(taken)), ABSENT), taken, rows, "hold")
        return []

    def release(self, key: str) -> None:
        for number in itertools.count():
            if not until_no_conflict(self._clock, partial(self._release, _marker_key(key, number))):
                return

    def _release(self, marker_key: str) -> bool:
        """Tombstone one chunk, and say whether another may follow it."""
        row = self._table.get(PARTITION, [marker_key]).get(marker_key)
        if row is None:
            self._table.commit(PARTITION, [Write(marker_key, _dump(_Marker({}, released=True)), ABSENT)])
            return False
        marker = json.decode(row.body, type=_Marker)
        if not marker.released:
            rows = self._table.get(PARTITION, [_sku_key(sku) for sku in marker.goods])
            tombstone = Write(marker_key, _dump(replace(marker, released=True)), row.etag)
            self._move(tombstone, {sku: -units for sku, units in marker.goods.items()}, rows, "release")
        return bool(marker.goods)

    def _move(self, marker: Write, taken: dict[str, int], rows: Mapping[str, Row], verb: str) -> None:
        movement = Write(
            f"{_MOVEMENT}{_instant(self._clock.now())}|{marker.key}|{verb}", _dump(_Movement(taken))
        )
        shelves = (_shelf(sku, rows) for sku in taken)
        writes = [_put(replace(it, held=it.held + taken[it.sku]), rows) for it in shelves]
        self._table.commit(PARTITION, [marker, movement, *writes])

    def held(self, key: str) -> dict[str, int]:
        return dict(self._holdings(f"{_MARKER}{key}|")).get(key, {})

    def reservations(self) -> Iterator[tuple[str, dict[str, int]]]:
        return self._holdings(_MARKER)

    def _holdings(self, prefix: str) -> Iterator[tuple[str, dict[str, int]]]:
        rows = self._table.query(PARTITION, prefix)
        for key, chunks in itertools.groupby(
            rows, lambda row: row.key.removeprefix(_MARKER).rpartition("|")[0]
        ):
            markers = (json.decode(row.body, type=_Marker) for row in chunks)
            if goods := {sku: n for it in markers if not it.released for sku, n in it.goods.items()}:
                yield key, goods

    def count(self, quantities: Mapping[str, int], at: datetime, version: int | None = None) -> int:
        skus = list(quantities)
        batches = (skus[start : start + MAX_WRITES] for start in range(0, len(skus), MAX_WRITES))
        return sum(
            until_no_conflict(
                self._clock, partial(self._count, {sku: quantities[sku] for sku in batch}, at, version)
            )
            for batch in batches
        )

    def _count(self, quantities: Mapping[str, int], at: datetime, version: int | None) -> int:
        rows = self._table.get(PARTITION, [_sku_key(sku) for sku in quantities])
        shelves = [it for sku in quantities if (it := _shelf(sku, rows)).is_older_than(at, version)]
        if not shelves:
            return 0
        # Read after the shelves: a movement that is missed here changes a shelf's ETag.
        taken_since: Counter[str] = Counter()
        for row in self._table.query(PARTITION, _MOVEMENT, after=f"{_MOVEMENT}{_instant(at)}|~"):
            taken_since.update(json.decode(row.body, type=_Movement).taken)
        counted = (
            replace(
                it,
                supply=quantities[it.sku] + it.held - taken_since[it.sku],
                counted_at=at,
                version=it.version if version is None else version,
                counted_by_hand=version is None,
            )
            for it in shelves
        )
        self._table.commit(PARTITION, [_put(it, rows) for it in counted])
        return len(shelves)

    def assume(self, assumed: bool) -> None:
        if assumed != self.is_assumed():
            with suppress(Conflict):  # another process has just done the same
                self._table.commit(PARTITION, [Write(_ASSUMED, '{"format":1}' if assumed else None)])

    def is_assumed(self) -> bool:
        return bool(self._table.get(PARTITION, [_ASSUMED]))

    def levels(self) -> Iterator[Level]:
        for row in self._table.query(PARTITION, _SKU):
            shelf = json.decode(row.body, type=_Shelf)
            yield Level(shelf.sku, shelf.available, shelf.held, counted=shelf.supply is not None)


def _sku_key(sku: str) -> str:
    return _SKU + key_part(sku)


def _marker_key(key: str, chunk: int) -> str:
    return f"{_MARKER}{key}|{chunk:02d}"


def _instant(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%S.%f}"


def _shelf(sku: str, rows: Mapping[str, Row]) -> _Shelf:
    row = rows.get(_sku_key(sku))
    return json.decode(row.body, type=_Shelf) if row else _Shelf(sku)


def _put(shelf: _Shelf, rows: Mapping[str, Row]) -> Write:
    key = _sku_key(shelf.sku)
    return Write(key, _dump(shelf), rows[key].etag if key in rows else ABSENT)


def _dump(value: Struct) -> str:
    return json.encode(value).decode()

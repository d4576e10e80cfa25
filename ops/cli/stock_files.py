"""Applies a stock file so that sending it again, whole or in part, refills no shelf."""

from datetime import UTC, datetime

from msgspec import json

from app.wiring import System
from shared.contention import commit_in_batches
from shared.domain.ids import digest, key_part
from shared.domain.outcomes import Permanent
from shared.engine.control import SYSTEM
from shared.engine.store.formats import Record, dump, load
from shared.ports import Row, Write
from shared.ports.stock import OwnStock

_PREFIX = "stock-row|"
_BEFORE_ANY_COUNT = datetime(2000, 1, 1, tzinfo=UTC)


class _LastRow(Record, kw_only=True):
    """What the newest stock file said of one SKU."""

    quantity: int
    at: datetime


def count_changed_rows(system: System, stock: OwnStock, counted: dict[str, int]) -> int:
    """Returns how many rows were counts. A file is dated when first seen, so an old one is no news."""
    at = _first_seen(system, counted, system.clock.now())
    rows = system.control.table.query(SYSTEM, _PREFIX)
    last = {row.key: _last_in(system, row, at) for row in rows}
    changed = {
        sku: quantity
        for sku, quantity in counted.items()
        if not (before := last.get(_key(sku))) or (before.quantity != quantity and before.at < at)
    }
    applied = stock.count(changed, at)
    _remember(system, changed, at)
    return applied


def count_afresh(system: System, stock: OwnStock, counted: dict[str, int], now: datetime) -> None:
    _first_seen(system, counted, now)
    stock.count(counted, now)
    _remember(system, counted, now)


def _last_in(system: System, row: Row, at: datetime) -> _LastRow:
    """A row that cannot be read is taken to be as new as the file, so that it refills no shelf."""
    try:
        return load(row.body, _LastRow)
    except Permanent as failure:
        system.control.report(row, failure)
        return _LastRow(quantity=0, at=at)


def _first_seen(system: System, counted: dict[str, int], now: datetime) -> datetime:
    """A file whose date cannot be read has been seen before, so it counts only SKUs that nothing else has."""
    name = f"stock-{digest(json.encode(counted, order='sorted'))}"
    return system.control.first_seen(name, now) or _BEFORE_ANY_COUNT


def _remember(system: System, counted: dict[str, int], at: datetime) -> None:
    writes = [Write(_key(sku), dump(_LastRow(quantity=units, at=at))) for sku, units in counted.items()]
    commit_in_batches(system.control.table, system.clock, SYSTEM, writes)


def _key(sku: str) -> str:
    return _PREFIX + key_part(sku)

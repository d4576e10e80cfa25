"""The checker's own stock book, kept from the transactions that land in the stock table."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from msgspec import json

from tests.simulation.faults import MAX_SKEW
from tests.simulation.scheduler import require


class Warehouse:
    def __init__(self, scheduler, counts, on_hold):
        self._scheduler = scheduler
        self._counts = counts
        self._on_hold = on_hold
        self._chunks = defaultdict(dict)
        self._moves = []
        self.free = Counter()
        self.versions = {}

    def holdings(self, order_id):
        """The goods that each version of the order holds."""
        held = defaultdict(Counter)
        for (version, _), goods in self._chunks[order_id].items():
            held[version].update(goods)
        return {version: dict(goods) for version, goods in held.items() if goods}

    def watch(self, writes):
        rows = defaultdict(list)
        for write in writes:
            kind, _, name = write.key.partition("|")
            rows[kind].append((name, json.decode(write.body)))
        for name, marker in rows["marker"]:
            self._move(name, marker, rows["movement"])
        for sku, shelf in rows["sku"]:
            if not rows["marker"]:
                self._count(sku, shelf["version"], datetime.fromisoformat(shelf["counted_at"]))
            stated = shelf["supply"] - shelf["held"]
            require(stated == self.free[sku], "balanced", f"{sku} shows {stated} free, not {self.free[sku]}")

    def _move(self, name, marker, movements):
        key, _, chunk = name.partition("|")
        order_id, _, version = key.partition(":v")
        chunks, place = self._chunks[order_id], (int(version), chunk)
        taken = Counter({} if marker["released"] else marker["goods"])
        before, chunks[place] = chunks.get(place, {}), dict(taken)
        taken.subtract(before)
        self.free.subtract(taken)
        for movement, _ in movements:
            at = datetime.strptime(movement.partition("|")[0], "%Y%m%dT%H%M%S.%f").replace(tzinfo=UTC)
            self._moves.append((at, taken))
        if marker["released"]:
            self._scheduler.log("stock released" if before else "tombstone", f"{name} {before or ''}")
            return
        self._scheduler.log("stock held" if chunk == "00" else "further chunk held", f"{name} {dict(taken)}")
        require(all(self.free[sku] >= 0 for sku in taken), "balanced", f"{key} took stock below zero")
        self._on_hold(order_id, int(version))

    def _count(self, sku, version, as_of):
        require(version > self.versions.get(sku, -1), "never backwards", f"an old count of {sku} was applied")
        quantity, counted_at = self._counts[sku][version]
        # A worker whose clock is slow takes the count to be from the future, and dates it to its own present.
        require(
            0 <= (counted_at - as_of).total_seconds() <= MAX_SKEW, "balanced", f"{sku}'s count is misdated"
        )
        self.versions[sku] = version
        self.free[sku] = quantity - sum(taken[sku] for at, taken in self._moves if at > as_of)
        self._scheduler.log("count applied", f"{sku} v{version}: {self.free[sku]} free")

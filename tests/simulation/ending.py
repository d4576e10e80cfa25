"""What must be true once the faults have stopped and the register has been worked."""

from collections import Counter

from msgspec import json

from ops.reconcile import reconcile
from shared.domain import paths
from shared.domain.states import State
from shared.engine.store import keys
from shared.engine.store.rows import CANCEL
from tests.simulation.scheduler import require
from tests.tasks import Task

SILENT = "nothing silent"


def unfinished(world):
    """What is still going on, if anything."""
    ledger = world.direct.ledger
    return (
        [row.key for row in ledger.rows(keys.LIVE) if not row.key.startswith(keys.TALLY)]
        + [f"pause of {task}" for task in world.direct.pauses.all()]
        + [f"message {stored.message.id}" for stored in world.bus.stored]
        + [name for name, _ in world.files.sizes(paths.DEAD_LETTERS)]
        + ["events under way"] * bool(world.grid.under_way)
        + [f"{errand.who} {errand.purpose}" for errand in world.scheduler.threads.values()]
    )


class Ending:
    def __init__(self, world, shop, people, records, effects):
        self._world, self._shop, self._people = world, shop, people
        self._records, self._effects = records, effects
        self._stored_orders = {stored.id: stored for stored in world.direct.ledger.stored_orders()}
        self._orders = [stored for stored in self._stored_orders.values() if stored.row.order]

    def check(self):
        for stored in self._orders:
            self._order_is_finished(stored)
            self._events_are_audited(stored)
        for order in self._shop.orders.values():
            self._order_is_accounted_for(order)
        for order_id, event_id in self._shop.cancellations.items():
            self._cancellation_is_accounted_for(order_id, event_id)
        for sku, counts in self._shop.counts.items():
            applied = self._effects.warehouse.versions[sku] == len(counts) - 1
            require(applied, SILENT, f"the last count of {sku} was not applied")
        for reason, taken in self._people.told.items():
            journalled = self._records.actions[reason]
            said = "taken" if taken else "refused"
            require(journalled == taken, "accountable", f"{reason} was {said}, and has {journalled} notes")
        self._overview_is_true()
        findings = reconcile(self._world.direct).findings
        require(not findings, "reconcile", findings)

    def _order_is_finished(self, stored):
        order_id, state, effects = stored.id, stored.order.state, self._effects
        order = self._records.content(order_id)
        require(state in (State.COMPLETED, State.CANCELLED), SILENT, f"{order_id} is left {state}")
        if state is State.CANCELLED:
            effects.require_undone(order_id)
        else:
            stocked = effects.warehouse.holdings(order_id) == {order.version: order.goods}
            paid = effects.money(order_id) == (order.total if order.by_gateway else 0)
            issued = effects.done[order_id, "invoiced"] and effects.done[order_id, "shipping instructed"]
            voided = self._world.files.read(paths.shipping_void(order_id))
            require(stocked and paid and issued and not voided, "balanced", f"{order_id} is not all there")
        letter = Task.SEND_CORRECTION if state is State.CANCELLED else Task.SEND_CONFIRMATION
        waived = not order.has_email or any(it.task == letter for it in self._records.discarded[order_id])
        waived |= state is State.CANCELLED and self._records.is_erased(order_id)
        require(effects.done[order_id, letter] or waived, SILENT, f"{order_id}: {letter} never happened")

    def _events_are_audited(self, stored):
        """An event may be missing only if a person discarded it."""
        audited = {it.event.id: it.event for it in self._world.direct.trail.of_order(stored.id)}
        require(audited == self._world.grid.published[stored.id], SILENT, f"{stored.id}: the audit differs")
        discarded = [entry.subject for entry in self._records.discarded[stored.id]]
        for event_id in (f"{stored.id}:{number + 1:04d}" for number in range(stored.row.sequence)):
            require(event_id in audited or keys.OUTBOX + event_id in discarded, SILENT, f"{event_id} is lost")

    def _order_is_accounted_for(self, order):
        """It ran, or was superseded, or came after a cancellation, or is kept with an entry."""
        stored = self._stored_orders.get(order.order_id)
        require(stored, SILENT, f"{order.event_id} left no trace")
        if order.valid and stored.row.order:
            known = self._records.content(stored.id)
            if known is order or known.version > order.version:
                return
            if known.version < order.version and stored.row.cancellation:
                return
        names = (
            paths.rejected(entry.id, it) for entry in stored.entries.values() for it in entry.fingerprints
        )
        kept = [json.decode(self._world.files.history[name])["id"] for name in names]
        require(order.event_id in kept, SILENT, f"{order.event_id} left no trace")

    def _cancellation_is_accounted_for(self, order_id, event_id):
        """The order is cancelled, or a person saw this very request and decided."""
        stored = self._stored_orders.get(order_id)
        cancelled = stored and stored.row.order and stored.order.state is State.CANCELLED
        decided = [it.origin.event_id for it in self._records.discarded[order_id] if it.task == CANCEL]
        require(cancelled or event_id in decided, SILENT, f"{event_id} did not cancel {order_id}")

    def _overview_is_true(self):
        view = self._world.direct.overview()
        states = Counter(stored.order.state for stored in self._orders)
        require(view.orders == states, SILENT, f"the overview counts {view.orders}, not {states}")
        counters = (
            it.duplicates
            for stored in self._stored_orders.values()
            for it in (stored.row, *stored.operations.values())
        )
        duplicates = sum(counter.count for counter in counters if counter)
        require(view.duplicates == duplicates, SILENT, f"{view.duplicates} duplicates shown of {duplicates}")
        left = [entry.id for stored in self._stored_orders.values() for entry in stored.open_entries]
        require(not left and not view.open_entries, SILENT, f"{left} are open, and not in the register")

"""Checks each transaction at the instant it lands in the ledger or the control table."""

from collections import Counter, defaultdict

from shared.domain import paths
from shared.domain.states import State
from shared.engine.pauses import BREAKER
from shared.engine.store import keys
from shared.engine.store.formats import load
from shared.engine.store.rows import FAILED, Entry, Note, Operation, OrderRow, Status
from tests.simulation.faults import MAX_SKEW
from tests.simulation.people import NAMES
from tests.simulation.scheduler import require

_RANK = {state: rank for rank, state in enumerate(State)}


class Records:
    def __init__(self, world, shop):
        self._world = world
        self._scheduler = world.scheduler
        self._shop = shop
        self._heads = {}
        self._entries = {}
        self.go_ahead = {}
        """When each order was accepted, or a person last sent its work again."""
        self.approved = set()
        self._erased = set()
        self.erasable = set()
        """The kept payloads that were there when a person asked for an erasure."""
        self.actions = Counter()
        """How often each reason was journalled."""
        self.discarded = defaultdict(list)
        """The entries that a person discarded, as they then were, by order."""
        self.on_cancelled = lambda order_id: None
        world.tables["ledger"].watcher, world.tables["control"].watcher = self._on_ledger, self._on_control

    def state(self, order_id):
        return self._heads[order_id].order.state

    def is_erased(self, order_id):
        return order_id in self._erased and not self._heads[order_id].order.detail_parts

    def content(self, order_id):
        """The version of the order that the ledger has taken in."""
        return self._shop.orders[self._heads[order_id].order.origin.event_id]

    def _on_control(self, writes):
        if any(write.key.startswith("pause|") for write in writes):
            who, signed = self._scheduler.errand.who, _notes(writes)
            for note in signed:
                self._scheduler.log(
                    f"{note.what} by {'breaker' if note.actor == BREAKER else 'a person'}", note.task
                )
            if who in NAMES:
                require([it.actor for it in signed] == [who], "accountable", "a pause changed unsigned")

    def _on_ledger(self, writes):
        if not writes[0].key.startswith(keys.ORDER):
            return
        head = load(writes[0].body, OrderRow)
        before, self._heads[head.id] = self._heads.get(head.id), head
        notes = _notes(writes)
        for note in notes:
            self._on_note(head.id, note)
        entries = [load(it.body, Entry) for it in writes if it.key.startswith(writes[0].key + keys.ENTRY)]
        for entry in entries:
            self._on_entry(entry)
        if self._scheduler.errand.who in NAMES:
            signed = any(note.what != FAILED for note in notes)
            signed |= (
                head.id in self._erased and bool(before) and head.erased_at != before.erased_at
            )  # an erasure's last step
            require(
                signed or _only_resumes(writes, before, head), "accountable", f"{head.id} changed unsigned"
            )
        if head.order and (not before or not before.order or before.order.progress != head.order.progress):
            self._on_progress(head, before.order.progress if before and before.order else None)

    def _on_note(self, order_id, note):
        if note.what == FAILED:
            self._scheduler.log(f"failure: {note.cause}", f"{order_id} {note.task}")
            require(note.cause != "unexpected error", "no bug", note.reason)
            return
        who = self._scheduler.errand.who
        require(note.actor == who and note.reason.startswith(who), "accountable", f"{who} signed {note}")
        self.actions[note.reason] += 1
        if note.what == "replay" or note.detail == "not sent":
            self.go_ahead[order_id] = self._scheduler.now
        if note.what == "approve":
            self.approved.add(order_id)
        if note.what == "erase":
            self._erased.add(order_id)
            own = (entry for entry in self._entries.values() if entry.owner == order_id)
            self.erasable |= {paths.rejected(entry.id, it) for entry in own for it in entry.fingerprints}

    def _on_entry(self, entry):
        before, self._entries[entry.id] = self._entries.get(entry.id), entry
        if not before or before.failures != entry.failures:
            self._scheduler.log(f"entry: {entry.kind}", f"{entry.owner} {entry.subject}: {entry.cause}")
            self._scheduler.seen[f"entry for {entry.task}: {entry.cause}"] += 1
        if entry.closed and entry.closed.how == "discarded" and not before.closed:
            self._scheduler.seen[f"discarded: {entry.task}"] += 1
            self.discarded[entry.owner].append(entry)

    def _on_progress(self, head, before):
        order_id, now = head.id, head.order.progress
        if not before or (before.state, before.version) != (now.state, now.version):
            self._scheduler.log(f"order {now.state}", f"{order_id} v{now.version} {now.reason or ''}")
        if not before:
            self.go_ahead[order_id] = self._scheduler.now
        if not before or now.version != before.version:
            self._on_version(order_id)
        if before:
            onward = (now.version, _RANK[now.state]) >= (before.version, _RANK[before.state])
            irreversible = before.reason in (None, now.reason)
            require(onward and irreversible, "never backwards", f"{order_id} went from {before} to {now}")
        if now.reason and not (before and before.reason):
            self._scheduler.seen[f"cancelled: {now.reason}"] += 1
            if before and before.cancelling_needs_approval:
                request = head.cancellation
                approved = order_id in self.approved and request.approved_by not in (None, request.requester)
                require(approved, "accountable", f"no second person approved cancelling {order_id}")
        if now.state is State.CANCELLED:
            self.on_cancelled(order_id)

    def _on_version(self, order_id):
        order, errand = self.content(order_id), self._scheduler.errand
        require(order.valid, "nothing silent", f"{order.event_id} is invalid, and was accepted")
        if errand.purpose == "collect":
            in_time = errand.started - order.at <= self._world.settings.expiry.total_seconds() + MAX_SKEW
            require(in_time, "never backwards", f"the dead letter {order.event_id} had expired, and ran")


def _notes(writes):
    return [load(write.body, Note) for write in writes if write.key.startswith(keys.JOURNAL)]


def _only_resumes(writes, before, head):
    """A resume is journalled with the pause that it lifts. Sending on the parked work follows from that."""
    rows = [write for write in writes[1:] if write.key.startswith(keys.ORDER)]
    return (before.order, before.cancellation) == (head.order, head.cancellation) and all(
        keys.OPERATION in it.key and load(it.body, Operation).status is Status.PENDING for it in rows
    )

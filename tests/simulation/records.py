"""Checks each transaction at the instant it lands in the ledger or the control table, and tells the model."""

from collections import Counter
from dataclasses import replace

from daicho.domain.outcomes import Kind
from daicho.domain.states import FINISHED
from daicho.engine.cancellation import APPROVAL
from daicho.engine.pauses import BREAKER
from daicho.engine.store import keys
from daicho.engine.store.formats import load
from daicho.engine.store.rows import FAILED, PARKED, Entry, Fact, Note, Operation, Status
from daicho_orders.domain import paths
from daicho_orders.domain.states import State
from daicho_orders.stored import OrderRow
from tests.simulation.bookkeeper import Bookkeeper
from tests.simulation.inputs import Refund, Shipped
from tests.simulation.limits import Limits
from tests.simulation.people import NAMES
from tests.simulation.scheduler import require

_RANK = {state: rank for rank, state in enumerate(State)}
_NOTICED_WITHIN = 3
"""Seconds for which a worker may not know of a pause."""


class Records:
    def __init__(self, world, shop, models, reasons, deeds):
        self._world = world
        self._scheduler = world.scheduler
        self._shop = shop
        self._models = models
        self._reasons = reasons
        self._deeds = deeds
        self._bookkeeper = Bookkeeper(world, shop)
        self._limits = Limits(world)
        self._heads = {}
        self._operations = {}
        self._paused_since = {}
        self.entries = {}
        self._erasable = set()
        """The kept payloads that were there when a person asked for an erasure."""
        self.actions = Counter()
        """How often each reason was journalled."""
        self.on_finished = self.on_entry = self.on_change = lambda *_: None
        world.tables["ledger"].watcher, world.tables["control"].watcher = self._on_ledger, self._on_control

    def may_be_deleted(self, payload_name):
        listed = (
            paths.rejected(entry.id, it) for entry in self.entries.values() for it in entry.fingerprints
        )
        return payload_name in self._erasable or payload_name not in listed

    def forget_readings(self, order_id):
        """The order's row is now of a format that held none."""
        self._heads[order_id].observed = {}

    def _on_control(self, writes):
        if writes[0].key.startswith("turn|"):
            self._limits.turns_taken[writes[0].key.removeprefix("turn|")] += 1
        if not any(write.key.startswith("pause|") for write in writes):
            return
        who, signed = self._scheduler.errand.who, _notes(writes)
        for note in signed:
            self._scheduler.log(
                f"{note.what} by {'breaker' if note.actor == BREAKER else 'a person'}", note.task
            )
            if note.actor == BREAKER:
                require(
                    note.task not in self._paused_since, "accountable", "the breaker undid a person's pause"
                )
                failed = any(task == note.task for _, task in self._world.weather.troubled)
                require(failed, "justified", f"the breaker paused {note.task}, which had not failed")
            elif note.what == "pause":
                self._paused_since[note.task] = self._scheduler.now
            else:
                self._paused_since.pop(note.task, None)
        if who in NAMES:
            require([it.actor for it in signed] == [who], "accountable", "a pause changed unsigned")

    def _on_ledger(self, writes):
        prefix = writes[0].key
        if not prefix.startswith(keys.ORDER):
            return
        head = load(writes[0].body, OrderRow)
        before, self._heads[head.id] = self._heads.get(head.id) or OrderRow(id=head.id), head
        model, notes, errand = self._models.get(head.id), _notes(writes), self._scheduler.errand

        def rows(section, record_type):
            return [load(it.body, record_type) for it in writes if it.key.startswith(prefix + section)]

        for note in notes:
            self._on_note(head.id, model, note)
        entries = rows(keys.ENTRY, Entry)
        if not model:
            for entry in entries:
                self._on_entry(None, entry)
            return
        if errand.who in NAMES and errand.purpose not in ("resume", "erase"):
            require(any(it.actor for it in notes), "accountable", f"{head.id} changed unsigned")
        # Of an action, the model takes in what the person meant by it, and not what Daicho made of it.
        meant = [self._deeds[note.reason]() for note in notes if note.actor and note.reason in self._deeds]
        operations = rows(keys.OPERATION, Operation)
        if head.order and (not before.order or head.order.origin != before.order.origin):
            self._on_version(model, head.order.origin.event_id)
        if head.observed.get("payments") != before.observed.get("payments"):
            self._bookkeeper.on_readings(model, head.observed["payments"])
        facts = rows(keys.FACT, Fact)
        # A refund that is found at the gateway follows from all else that the commit has done.
        found = [fact for fact in facts if fact.kind == "refund" and fact.origin.event_type == "gateway"]
        for fact in (fact for fact in facts if fact not in found):
            self._bookkeeper.on_fact(model, fact, next(filter(None, meant), None))
        if head.cancellation != before.cancellation:
            self._on_request(model, head.cancellation, before)
        for entry in entries:
            self._on_closing(model, entry)
        for operation in operations:
            self._bookkeeper.on_operation(model, operation)
        for fact in found:
            self._bookkeeper.on_fact(model, fact, None)
        if head.order and head.order.reason and not model.reason:
            self._on_cancellation(model, head.order.reason)
        self._bookkeeper.on_entries(model, entries)
        for entry in entries:
            self._on_entry(model, entry)
        for operation in operations:
            self._on_operation(model, operation)
        if head.order:
            self._on_state(model, head.order, before.order)
            self._waits_for_something(model)
            self.on_change(model.id)

    def _on_note(self, owner_id, model, note):
        if note.what == PARKED:
            return
        if note.what == FAILED:
            self._scheduler.log(f"failure: {note.cause}", owner_id, note.task)
            require(note.cause != "unexpected error", "no bug", note.reason)
            if note.kind is Kind.TRANSIENT:
                self._reasons.check_failure(model, note.task, note.cause)
            return
        who = self._scheduler.errand.who
        require(note.actor == who and note.reason.startswith(who), "accountable", f"{who} signed {note}")
        self.actions[note.reason] += 1
        if note.what == "approve":
            model.approvers.add(who)
        if note.what == "erase":
            own = (entry for entry in self.entries.values() if entry.owner == owner_id)
            self._erasable |= {paths.rejected(entry.id, it) for entry in own for it in entry.fingerprints}
            if model and model.versions and not model.erased_at:
                self._reasons.check_erasure(model)
                model.erased_at = self._scheduler.now

    def _on_version(self, model, event_id):
        order, errand = self._shop.sent[event_id], self._scheduler.errand
        self._scheduler.log("version taken in", order)
        require(order.valid, "nothing silent", f"{event_id} is invalid, and was accepted")
        if errand.purpose == "collect":
            age = errand.started - self._shop.sent_at[event_id]
            in_time = age <= self._world.expiry + self._world.weather.skew
            require(in_time, "never backwards", f"the dead letter {event_id} had expired, and ran")
        if model.versions:
            is_newer = order.version > model.order.version and not model.reason
            require(is_newer, "never backwards", f"{event_id} replaced version {model.order.version}")
        else:
            model.accepted_between = model.go_ahead_between = errand.started, self._scheduler.now
        if (
            model.order
            and model.known.of_kind(Refund)
            and order.goods_and_money == model.order.goods_and_money
        ):
            order = replace(
                order, is_reversed=model.order.is_reversed
            )  # the refunds' lines keep their numbers
        model.versions.append(order)
        model.update(order=order, payment_ids=model.known.payment_ids | {order.payment.id})

    def _on_request(self, model, request, before):
        who = self._scheduler.errand.who
        if request is None:
            require(who in NAMES, "nothing silent", f"nobody turned down the cancellation of {model.id}")
            model.request, model.needs_approval = None, False
        elif not before.cancellation or request.origin != before.cancellation.origin:
            model.request = who if who in NAMES else self._shop.sent[request.origin.event_id]
            may_have_left = self._world.files.history.get(paths.shipping_instruction(model.id))
            model.needs_approval = bool(before.order and (may_have_left or model.known.standing(Shipped)))

    def _on_cancellation(self, model, reason):
        self._scheduler.log(f"cancelled: {reason}", model.id)
        self._reasons.check_cancellation(model, reason)
        model.reason, model.cancelled_at = reason, self._scheduler.now
        model.was_reserved = _RANK.get(model.state, 0) >= _RANK[State.STOCK_RESERVED]
        model.update(is_cancelled=True)

    def _on_closing(self, model, entry):
        before = self.entries.get(entry.id)
        if not entry.closed or (before and before.closed):
            return
        if entry.closed.how in ("discarded", "resolved"):
            self._scheduler.seen[f"{entry.closed.how}: {entry.task}"] += 1
            model.settled.append(entry)
        if entry.subject == APPROVAL and entry.closed.how == "approved":
            model.needs_approval = self._scheduler.errand.who == model.request

    def _on_entry(self, model, entry):
        before, self.entries[entry.id] = self.entries.get(entry.id), entry
        if not before or (before.failures, before.reason) != (entry.failures, entry.reason):
            self._scheduler.log(f"entry: {entry.kind}", entry.owner, entry.subject, entry.reason)
            self._scheduler.seen[f"entry for {entry.task}: {entry.cause}"] += 1
            self._reasons.check_entry(model, entry)
            if model:
                model.entries.append(entry)
                self.on_entry(entry)

    def _on_operation(self, model, operation):
        errand, task = self._scheduler.errand, operation.task
        before, self._operations[model.id, operation.name] = (
            self._operations.get((model.id, operation.name)),
            operation,
        )
        if not before:
            return
        if before.status is Status.DONE:
            is_same = (operation.status, operation.completed_at) == (before.status, before.completed_at)
            require(is_same, "once", f"{operation.name} of {model.id} ended twice")
        if operation.lease and operation.lease != before.lease:
            model.attempts.setdefault(task, []).append(errand.started)
            self._limits.on_attempt(task)
            noticed_at = self._paused_since.get(task, errand.started) + _NOTICED_WITHIN
            require(errand.started < noticed_at, "accountable", f"{task} ran for {model.id} under a pause")
        if operation.turn_at and operation.turn_at != before.turn_at:
            self._scheduler.log("put off to its turn", model.id, operation.name)
            turn = self._limits.on_put_off(task, operation.turn_at)
            if not operation.side:  # like any wait, this one does not count towards the expiry
                model.go_ahead_between = errand.started, turn
                return
        if (
            operation.status is Status.PENDING
            and operation.dispatch != before.dispatch
            and not operation.side
        ):
            woke = before.status is Status.WAITING or operation.waits > before.waits
            entry = next((it for it in reversed(model.entries) if it.subject == operation.name), None)
            if before.status is Status.DEAD or (
                entry and entry.failures and entry.last_failed_at == operation.due_at
            ):
                woke = errand.who in NAMES or entry.cause != "expired"
            if woke:
                model.go_ahead_between = errand.started, self._scheduler.now

    def _waits_for_something(self, model):
        """A payment ends the wait at once, and not only when the deadline comes."""
        billing, order = self._operations.get((model.id, "charge-payment")), model.order
        if (
            billing
            and billing.status is Status.WAITING
            and not order.payment.id
            and order.payment.kind == "awaiting"
        ):
            require(model.known.owed() < 0, "nothing silent", f"{model.id} is paid, and waits on")

    def _on_state(self, model, record, before):
        require(record.reason == model.reason, "never backwards", f"{model.id} changed its reason")
        if record.state == model.state:
            return
        self._scheduler.log(f"order {record.state}", model.id)
        if before:
            is_amended = record.version > before.version and before.state not in FINISHED
            onward = is_amended or _RANK[record.state] > _RANK[before.state]
            require(onward, "never backwards", f"{model.id} went from {before.state} to {record.state}")
        if record.state == State.BILLED and model.order.payment.kind != "on_delivery":
            standings = model.since(self._scheduler.errand.started)
            is_paid = model.known.is_word_withdrawn or any(
                it.received() >= model.order.total for it in standings
            )
            require(is_paid, "in order", f"{model.id} counts as paid, and is not")
        model.state = record.state
        model.entered.setdefault(record.state, self._scheduler.now)
        if record.state in FINISHED:
            self.on_finished(model)


def _notes(writes):
    return [load(write.body, Note) for write in writes if write.key.startswith(keys.JOURNAL)]

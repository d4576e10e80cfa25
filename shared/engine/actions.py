"""Operator actions. Each is journalled with its signature, in the transaction that carries it out."""

import secrets
from collections.abc import Callable

from consumers.intake.admission import admit_order
from shared.domain.catalogue import CATALOGUE, Task
from shared.domain.events import Event, read_body
from shared.domain.orders import Order
from shared.domain.outcomes import NEEDS_APPROVAL, Done, Failure, Kind, Reason, Skipped
from shared.engine import workflow
from shared.engine.actor import Actor, NotFound, Refused
from shared.engine.control import Control
from shared.engine.pauses import Pauses
from shared.engine.quarantine import Quarantine
from shared.engine.rate_limiter import RateLimiter
from shared.engine.remedies import Action, advice, failed_task, remedies
from shared.engine.store.ledger import Ledger
from shared.engine.store.rows import OUTBOX, CancelRequest, Entry, Origin, OutboxItem, Status, load
from shared.engine.store.stored_order import StoredOrder
from shared.engine.sweep import release_parked
from shared.ports import Write


class Operator:
    """One person, acting for one reason. Every method raises `Refused` rather than do something unsafe."""

    def __init__(self, ledger: Ledger, control: Control, pauses: Pauses, quarantine: Quarantine, by: Actor):
        self._ledger = ledger
        self._control = control
        self._pauses = pauses
        self._quarantine = quarantine
        self._by = by
        self._limiter = RateLimiter(ledger.policy.rates)
        self._attending = False

    def replay(self, entry: Entry) -> None:
        def act(stored: StoredOrder, entry: Entry) -> None:
            entry.replayed_at = stored.now
            if failed_task(entry):
                self._run_again(stored, entry)
                return
            stored.close_entry(entry.subject, "replayed", self._by.name)
            if entry.task == OUTBOX:
                self._send_stuck(stored, entry)
            else:
                self._admit_expired(stored, entry)

        self._on_entry(entry, Action.REPLAY, act)

    def discard(self, entry: Entry) -> None:
        def act(stored: StoredOrder, entry: Entry) -> None:
            stored.close_entry(entry.subject, "discarded", self._by.name)
            task = failed_task(entry)
            if task and CATALOGUE[task].skippable:
                workflow.settle(stored, stored.operations[entry.subject], Skipped("discarded"))
            elif task:
                workflow.park(stored.operations[entry.subject], stored.now)
                if not stored.row.cancellation:
                    workflow.request_cancellation(stored, self._request(stored, Reason.DISCARDED))
            elif entry.subject == workflow.APPROVAL:
                _turn_down_cancellation(stored)
            elif entry.task == OUTBOX:
                self._take_stuck(stored, entry)

        self._on_entry(entry, Action.DISCARD, act)

    def resolve(self, entry: Entry, *, sent: bool | None = None, reference: str | None = None) -> None:
        """Say whether mail in doubt was sent, or give the reference of an undo that was done by hand."""
        reference = (reference or "").strip()[:200] or None

        def act(stored: StoredOrder, entry: Entry) -> None:
            operation = stored.operations[entry.subject]
            if entry.cause == NEEDS_APPROVAL:
                self._refuse_the_requester(stored)
            if entry.kind is Kind.IN_DOUBT and sent is None:
                raise Refused("Say whether the mail was sent or not sent.")
            if entry.kind is not Kind.IN_DOUBT and (sent is not None or not reference):
                raise Refused("This is not mail in doubt. Give the reference of what was done by hand.")
            operation.unsure = False
            if sent is False:
                self._run_again(stored, entry)
                return
            operation.reference = reference
            stored.close_entry(entry.subject, "resolved", self._by.name)
            workflow.settle(stored, operation, Done("sent, as a person found" if sent else "done by hand"))

        self._on_entry(entry, Action.RESOLVE, act, {True: "sent", False: "not sent", None: reference}[sent])

    def approve(self, entry: Entry) -> None:
        def act(stored: StoredOrder, entry: Entry) -> None:
            self._refuse_the_requester(stored)
            if failed_task(entry):
                stored.operations[entry.subject].approved_by = self._by.name
                self._run_again(stored, entry)
                return
            request = stored.row.cancellation
            assert request is not None
            request.waits, request.approved_by = False, self._by.name
            stored.close_entry(entry.subject, "approved", self._by.name)
            workflow.start_undo(stored)

        self._on_entry(entry, Action.APPROVE, act)

    def cancel(self, order_id: str) -> StoredOrder:
        def act(stored: StoredOrder) -> None:
            if not stored.row.order:
                raise NotFound(f"There is no order {order_id}.")
            if stored.row.cancellation or stored.order.progress.reason:
                raise Refused(f"Order {order_id} is already cancelled, or its cancellation was requested.")
            request = self._request(stored, Reason.REQUESTED)
            stored.sign(self._by, "cancel", origin=request.origin)
            workflow.request_cancellation(stored, request)

        self._attend()
        return self._ledger.change(order_id, act).stored

    def pause(self, task: Task) -> bool:
        self._attend()
        return self._pauses.pause(task, self._by)

    def resume(self, task: Task) -> tuple[bool, int]:
        """Says whether the task was paused, and how many waiting orders were sent on."""
        self._attend()
        return self._pauses.resume(task, self._by), release_parked(self._ledger, task, self._limiter)

    def _on_entry(
        self,
        seen: Entry,
        action: Action,
        act: Callable[[StoredOrder, Entry], None],
        detail: str | None = None,
    ) -> None:
        def decide(stored: StoredOrder) -> None:
            entry = stored.entries[seen.id]
            if action not in remedies(entry):
                raise Refused(f"Cannot {action} {entry.id}. {advice(entry)}")
            if entry.failures != seen.failures:
                raise Refused(f"{entry.id} has failed again since it was read. Look at it once more.")
            entry.first_action_at = entry.first_action_at or stored.now
            if self._by.ticket and self._by.ticket not in entry.tickets:
                entry.tickets = (*entry.tickets[-19:], self._by.ticket)
            stored.sign(self._by, action, entry=entry, origin=entry.origin, detail=detail)
            act(stored, entry)

        self._attend()
        self._ledger.change(seen.owner, decide)

    def _refuse_the_requester(self, stored: StoredOrder) -> None:
        request = stored.row.cancellation
        if request and request.requester.strip().casefold() == self._by.name.strip().casefold():
            raise Refused(f"{request.requester} asked for this, so someone else must approve it.")

    def _attend(self) -> None:
        if not self._attending:
            self._control.mark_attended(self._ledger.clock.now())
            self._attending = True

    def _run_again(self, stored: StoredOrder, entry: Entry) -> None:
        """The entry stays open until the work succeeds. All three clocks start again."""
        operation, order, policy = stored.operations[entry.subject], stored.order, stored.policy
        due_at = self._limiter.slot(operation.task, stored.now)
        operation.spent, operation.resends, operation.window_from = 0, 0, None
        operation.replayed_at, operation.replayed_by = stored.now, self._by.name
        order.overdue_at, order.expires_at = due_at + policy.overdue, due_at + policy.expiry
        entry.replaying, entry.replayed_at = True, stored.now
        stored.dispatch(operation, due_at)

    def _admit_expired(self, stored: StoredOrder, entry: Entry) -> None:
        events = [
            item for payload in self._quarantine.payloads(entry).values() for item in read_body(payload)
        ]
        orders = [
            (it.data, it.envelope) for it in events if isinstance(it, Event) and isinstance(it.data, Order)
        ]
        if not orders:
            raise Refused(f"The payload of {entry.id} is gone. Send the order again, or discard the entry.")
        # The newest version supersedes the rest. Of two that conflict, one comes back to the register.
        newest = max(order.version for order, _ in orders)
        for order, envelope in {it[0].content_hash: it for it in orders if it[0].version == newest}.values():
            admit_order(stored, order, envelope, self._quarantine)

    def _send_stuck(self, stored: StoredOrder, entry: Entry) -> None:
        if item := self._take_stuck(stored, entry):
            try:
                self._ledger.outbox.send(item)
            except Failure as failure:
                raise Refused(f"{entry.id} still cannot be sent: {failure}") from failure

    def _take_stuck(self, stored: StoredOrder, entry: Entry) -> OutboxItem | None:
        row = self._ledger.table.get(stored.partition, [entry.subject]).get(entry.subject)
        if row is None:
            return None
        stored.extra[row.key] = Write(row.key, None)
        return load(row.body, OutboxItem)

    def _request(self, stored: StoredOrder, reason: Reason) -> CancelRequest:
        origin = Origin(
            f"cancel-{secrets.token_hex(6)}",
            "operator",
            stored.order.origin.correlation_id,
            "daicho",
            stored.now,
        )
        return CancelRequest(at=stored.now, origin=origin, requester=self._by.name, reason=reason)


def _turn_down_cancellation(stored: StoredOrder) -> None:
    request, operation = stored.row.cancellation, stored.outstanding
    assert request is not None
    stored.row.turned_down = (*stored.row.turned_down[-19:], request.origin.event_id)
    stored.row.cancellation = None
    if operation and operation.status is Status.PARKED:
        workflow.unpark(stored, operation, stored.now)

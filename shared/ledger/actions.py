"""Operator actions. Each is journalled with its signature, in the transaction that carries it out."""

import secrets
from collections.abc import Callable

from shared.domain.catalogue import CATALOGUE, Task
from shared.domain.events import Event, read_body
from shared.domain.orders import Order
from shared.domain.outcomes import NEEDS_APPROVAL, Done, Failure, Kind, Reason, Skipped
from shared.ledger import workflow
from shared.ledger.admission import admit_order
from shared.ledger.control import Control
from shared.ledger.folio import Folio
from shared.ledger.pace import Pace
from shared.ledger.pauses import Pauses
from shared.ledger.rejects import Rejects
from shared.ledger.remedies import Action, advice, failed_task, remedies
from shared.ledger.rows import OUTBOX, CancelRequest, Entry, Origin, Parcel, Status, load
from shared.ledger.signature import NotFound, Refused, Signature
from shared.ledger.store import Ledger
from shared.ledger.sweep import release_parked
from shared.ports import Write


class Operator:
    """One person, acting for one reason. Every method raises `Refused` rather than do something unsafe."""

    def __init__(self, ledger: Ledger, control: Control, pauses: Pauses, rejects: Rejects, by: Signature):
        self._ledger = ledger
        self._control = control
        self._pauses = pauses
        self._rejects = rejects
        self._by = by
        self._pace = Pace(ledger.policy.rates)
        self._attending = False

    def replay(self, entry: Entry) -> None:
        def act(folio: Folio, entry: Entry) -> None:
            entry.replayed_at = folio.now
            if failed_task(entry):
                self._run_again(folio, entry)
                return
            folio.close_entry(entry.subject, "replayed", self._by.actor)
            if entry.task == OUTBOX:
                self._send_stuck(folio, entry)
            else:
                self._admit_expired(folio, entry)

        self._on_entry(entry, Action.REPLAY, act)

    def discard(self, entry: Entry) -> None:
        def act(folio: Folio, entry: Entry) -> None:
            folio.close_entry(entry.subject, "discarded", self._by.actor)
            task = failed_task(entry)
            if task and CATALOGUE[task].skippable:
                workflow.settle(folio, folio.operations[entry.subject], Skipped("discarded"))
            elif task:
                workflow.park(folio.operations[entry.subject], folio.now)
                if not folio.head.cancellation:
                    workflow.request_cancellation(folio, self._request(folio, Reason.DISCARDED))
            elif entry.subject == workflow.APPROVAL:
                _turn_down_cancellation(folio)
            elif entry.task == OUTBOX:
                self._take_stuck(folio, entry)

        self._on_entry(entry, Action.DISCARD, act)

    def resolve(self, entry: Entry, *, sent: bool | None = None, reference: str | None = None) -> None:
        """Say whether mail in doubt was sent, or give the reference of an undo that was done by hand."""
        reference = (reference or "").strip()[:200] or None

        def act(folio: Folio, entry: Entry) -> None:
            operation = folio.operations[entry.subject]
            if entry.cause == NEEDS_APPROVAL:
                self._refuse_the_requester(folio)
            if entry.kind is Kind.IN_DOUBT and sent is None:
                raise Refused("Say whether the mail was sent or not sent.")
            if entry.kind is not Kind.IN_DOUBT and (sent is not None or not reference):
                raise Refused("This is not mail in doubt. Give the reference of what was done by hand.")
            operation.unsure = False
            if sent is False:
                self._run_again(folio, entry)
                return
            operation.reference = reference
            folio.close_entry(entry.subject, "resolved", self._by.actor)
            workflow.settle(folio, operation, Done("sent, as a person found" if sent else "done by hand"))

        self._on_entry(entry, Action.RESOLVE, act, {True: "sent", False: "not sent", None: reference}[sent])

    def approve(self, entry: Entry) -> None:
        def act(folio: Folio, entry: Entry) -> None:
            self._refuse_the_requester(folio)
            if failed_task(entry):
                folio.operations[entry.subject].approved_by = self._by.actor
                self._run_again(folio, entry)
                return
            request = folio.head.cancellation
            assert request is not None
            request.waits, request.approved_by = False, self._by.actor
            folio.close_entry(entry.subject, "approved", self._by.actor)
            workflow.start_undo(folio)

        self._on_entry(entry, Action.APPROVE, act)

    def cancel(self, order_id: str) -> Folio:
        def act(folio: Folio) -> None:
            if not folio.head.order:
                raise NotFound(f"There is no order {order_id}.")
            if folio.head.cancellation or folio.order.progress.reason:
                raise Refused(f"Order {order_id} is already cancelled, or its cancellation was requested.")
            request = self._request(folio, Reason.REQUESTED)
            folio.sign(self._by, "cancel", origin=request.origin)
            workflow.request_cancellation(folio, request)

        self._attend()
        return self._ledger.change(order_id, act).folio

    def pause(self, task: Task) -> bool:
        self._attend()
        return self._pauses.pause(task, self._by)

    def resume(self, task: Task) -> tuple[bool, int]:
        """Says whether the task was paused, and how many waiting orders were sent on."""
        self._attend()
        return self._pauses.resume(task, self._by), release_parked(self._ledger, task, self._pace)

    def _on_entry(
        self, seen: Entry, action: Action, act: Callable[[Folio, Entry], None], detail: str | None = None
    ) -> None:
        def decide(folio: Folio) -> None:
            entry = folio.entries[seen.id]
            if action not in remedies(entry):
                raise Refused(f"Cannot {action} {entry.id}. {advice(entry)}")
            if entry.failures != seen.failures:
                raise Refused(f"{entry.id} has failed again since it was read. Look at it once more.")
            entry.first_action_at = entry.first_action_at or folio.now
            if self._by.ticket and self._by.ticket not in entry.tickets:
                entry.tickets = (*entry.tickets[-19:], self._by.ticket)
            folio.sign(self._by, action, entry=entry, origin=entry.origin, detail=detail)
            act(folio, entry)

        self._attend()
        self._ledger.change(seen.folio, decide)

    def _refuse_the_requester(self, folio: Folio) -> None:
        request = folio.head.cancellation
        if request and request.requester.strip().casefold() == self._by.actor.strip().casefold():
            raise Refused(f"{request.requester} asked for this, so someone else must approve it.")

    def _attend(self) -> None:
        if not self._attending:
            self._control.mark_attended(self._ledger.clock.now())
            self._attending = True

    def _run_again(self, folio: Folio, entry: Entry) -> None:
        """The entry stays open until the work succeeds. All three clocks start again."""
        operation, order, policy = folio.operations[entry.subject], folio.order, folio.policy
        due_at = self._pace.slot(operation.task, folio.now)
        operation.spent, operation.resends, operation.window_from = 0, 0, None
        operation.replayed_at, operation.replayed_by = folio.now, self._by.actor
        order.overdue_at, order.expires_at = due_at + policy.overdue, due_at + policy.expiry
        entry.replaying, entry.replayed_at = True, folio.now
        folio.dispatch(operation, due_at)

    def _admit_expired(self, folio: Folio, entry: Entry) -> None:
        events = [item for payload in self._rejects.payloads(entry).values() for item in read_body(payload)]
        orders = [
            (it.data, it.envelope) for it in events if isinstance(it, Event) and isinstance(it.data, Order)
        ]
        if not orders:
            raise Refused(f"The payload of {entry.id} is gone. Send the order again, or discard the entry.")
        # The newest version supersedes the rest. Of two that conflict, one comes back to the register.
        newest = max(order.version for order, _ in orders)
        for order, envelope in {it[0].content_hash: it for it in orders if it[0].version == newest}.values():
            admit_order(folio, order, envelope, self._rejects)

    def _send_stuck(self, folio: Folio, entry: Entry) -> None:
        if parcel := self._take_stuck(folio, entry):
            try:
                self._ledger.outbox.send(parcel)
            except Failure as failure:
                raise Refused(f"{entry.id} still cannot be sent: {failure}") from failure

    def _take_stuck(self, folio: Folio, entry: Entry) -> Parcel | None:
        row = self._ledger.table.get(folio.partition, [entry.subject]).get(entry.subject)
        if row is None:
            return None
        folio.extra[row.key] = Write(row.key, None)
        return load(row.body, Parcel)

    def _request(self, folio: Folio, reason: Reason) -> CancelRequest:
        origin = Origin(
            f"cancel-{secrets.token_hex(6)}",
            "operator",
            folio.order.origin.correlation_id,
            "daicho",
            folio.now,
        )
        return CancelRequest(at=folio.now, origin=origin, requester=self._by.actor, reason=reason)


def _turn_down_cancellation(folio: Folio) -> None:
    request, operation = folio.head.cancellation, folio.outstanding
    assert request is not None
    folio.head.turned_down = (*folio.head.turned_down[-19:], request.origin.event_id)
    folio.head.cancellation = None
    if operation and operation.status is Status.PARKED:
        workflow.unpark(folio, operation, folio.now)

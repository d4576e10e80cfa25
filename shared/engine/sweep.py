"""Finds the orders that nothing else would move: lost messages, dead workers, pauses that have ended."""

from datetime import datetime
from functools import partial

from shared.domain.catalogue import Task
from shared.domain.outcomes import UNMATCHED_CANCELLATION, Kind
from shared.engine import failures, workflow
from shared.engine.pauses import Pauses
from shared.engine.rate_limiter import RateLimiter
from shared.engine.scan import ResumableScan
from shared.engine.store import keys
from shared.engine.store.indexes import resend_at
from shared.engine.store.ledger import Ledger
from shared.engine.store.rows import CANCEL, Status, Unfinished, load
from shared.engine.store.stored_order import StoredOrder


def sweep(ledger: Ledger, pauses: Pauses, scan: ResumableScan) -> None:
    paused, limiter = pauses.all(), RateLimiter(ledger.policy.rates)
    longest_parked: dict[Task, tuple[datetime, str]] = {}
    for row in scan.rows(keys.OPEN):
        order = load(row.body, Unfinished)
        if order.task and order.parked_at and not order.awaits_approval:
            if order.task in paused:
                waiting = (order.parked_at, order.order_id)
                longest_parked[order.task] = min(longest_parked.get(order.task, waiting), waiting)
            else:
                ledger.change(order.order_id, partial(_unpark, task=order.task, limiter=limiter))
        elif order.check_at and order.check_at <= ledger.clock.now():
            ledger.change(order.order_id, _look_into)
    for task in (task for task, pause in paused.items() if pause.by_breaker):
        if not pauses.take_probe(task, ledger.policy.probe_gap):
            continue
        if task in longest_parked:
            ledger.change(longest_parked[task][1], partial(_unpark, task=task, limiter=limiter, probe=True))
        elif scan.saw_everything:
            pauses.lift(task, "no order is waiting")


def release_parked(ledger: Ledger, task: Task, limiter: RateLimiter) -> int:
    """Send on all that waits for a task that has been resumed, without waiting for the sweep."""
    parked = (it for it in ledger.scan(keys.OPEN, Unfinished) if it.task is task and it.parked_at)
    return sum(
        ledger.change(it.order_id, partial(_unpark, task=task, limiter=limiter)).result for it in parked
    )


def _unpark(stored: StoredOrder, task: Task, limiter: RateLimiter, *, probe: bool = False) -> bool:
    operation, request = stored.outstanding, stored.row.cancellation
    if (
        not operation
        or (operation.task, operation.status) != (task, Status.PARKED)
        or (request and request.waits)
    ):
        return False
    operation.probe = probe
    workflow.unpark(stored, operation, limiter.slot(task, stored.now))
    return True


def _look_into(stored: StoredOrder) -> None:
    operation, request = stored.outstanding, stored.row.cancellation
    if operation and (operation.lease or resend_at(operation, stored.policy) <= stored.now):
        # Only a message that never came may be in a backlog, so only that widens the gap.
        operation.resends += operation.status is Status.PENDING
        failures.resend(stored, operation)
    elif request and not stored.row.order and not stored.entry_for(workflow.UNMATCHED):
        reason = "the order that it cancels has not arrived. If it ever does, it will be cancelled"
        stored.open_entry(
            workflow.UNMATCHED, CANCEL, Kind.DECISION, UNMATCHED_CANCELLATION, reason, request.origin
        )

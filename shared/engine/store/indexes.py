"""The rows that follow from an order's other rows. They commit with them, so they are never stale."""

from collections.abc import Iterable
from datetime import datetime

from shared.domain.ids import key_part
from shared.domain.policy import Policy
from shared.engine.store import keys
from shared.engine.store.rows import (
    CANCEL,
    AwaitingPurge,
    Entry,
    Operation,
    OrderRow,
    Record,
    Status,
    Unfinished,
)


def index_rows(
    head: OrderRow, operation: Operation | None, entries: Iterable[Entry], policy: Policy
) -> dict[str, Record]:
    """`operation` is the outstanding one."""
    rows: dict[str, Record] = {}
    reported = False
    for entry in entries:
        rows[(keys.CLOSED if entry.closed else keys.DEAD) + entry.id] = entry
        reported |= entry.task == CANCEL
    if operation:
        rows[keys.OPEN + key_part(head.id)] = _unfinished(head, operation, policy)
    elif head.cancellation and not head.order and not reported:
        since, overdue_at = head.cancellation.at, head.cancellation.at + policy.overdue
        rows[keys.OPEN + key_part(head.id)] = Unfinished(
            order_id=head.id, since=since, overdue_at=overdue_at, check_at=overdue_at
        )
    if head.idle_since:
        key = f"{keys.AWAITING_PURGE}{keys.instant(head.idle_since)}|{key_part(head.id)}"
        rows[key] = AwaitingPurge(order_id=head.id, since=head.idle_since)
    return rows


def resend_at(operation: Operation, policy: Policy) -> datetime:
    """When to take its message for lost. The gap grows, so that a long backlog is not sent over and over."""
    return operation.due_at + policy.resend_gap * 2.0 ** min(operation.resends, 7)


def _unfinished(head: OrderRow, operation: Operation, policy: Policy) -> Unfinished:
    assert head.order is not None
    in_flight = operation.status in (Status.PENDING, Status.RUNNING)
    check_at = resend_at(operation, policy) if in_flight else None
    if head.cancellation and operation.lease:  # the undo must start when the lease ends
        check_at = operation.lease.until
    return Unfinished(
        order_id=head.id,
        since=head.order.accepted_at,
        overdue_at=head.order.overdue_at,
        state=head.order.progress.state,
        task=operation.task,
        status=Status.PENDING if in_flight else operation.status,
        awaits_approval=bool(head.cancellation and head.cancellation.waits),
        due_at=operation.due_at,
        parked_at=operation.parked_at,
        check_at=check_at,
        failure=operation.failure if operation.spent else None,
        customer=head.customer,
    )

"""What a consumer is given: one attempt at one operation, with the ledger out of sight."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from shared.domain.catalogue import Task
from shared.domain.ids import key_part
from shared.domain.messages import reservation_key
from shared.domain.orders import Order
from shared.domain.outcomes import Outcome, Permanent, Transient
from shared.engine.store.ledger import Ledger
from shared.engine.store.rows import Lease, Operation
from shared.engine.store.stored_order import StoredOrder


class Job:
    def __init__(self, ledger: Ledger, stored: StoredOrder, operation: Operation, lease: Lease) -> None:
        self._ledger = ledger
        self._lease = lease
        self.stored = stored
        self.order_id = stored.id
        self.order = stored.order
        self.operation = operation

    @property
    def reservation_key(self) -> str:
        return reservation_key(self.order_id, self.operation.version)

    @property
    def attempt_key(self) -> str:
        """The business operation, and which attempt at it this is."""
        return f"{key_part(self.order_id)}:{self.operation.name}:{self.operation.attempts}"

    @property
    def is_approved(self) -> bool:
        request = self.stored.row.cancellation
        return bool(self.operation.approved_by or (request and request.approved_by))

    @cached_property
    def details_if_kept(self) -> Order | None:
        details = self._ledger.details(self.order_id)
        return Order.from_stored(details, self.order.bill) if details else None

    @property
    def details(self) -> Order:
        if self.details_if_kept is None:
            raise Permanent("details erased")
        return self.details_if_kept

    def earlier(self, task: Task) -> Operation | None:
        """The order's operation for another task, if there was one."""
        return self.stored.operation(task)

    def started(self, task: Task) -> datetime:
        """When a task was first attempted. Documents bear this date, so every attempt draws the same."""
        operation = self.earlier(task)
        assert operation is not None
        assert operation.started_at is not None
        return operation.started_at

    def checkpoint_payment(self, payment_id: str) -> None:
        """Store the one payment that may be confirmed. Raises if this attempt no longer holds the lease."""

        def store(stored: StoredOrder) -> None:
            if not self.operation_in(stored):
                raise Transient("lease lost")
            stored.order.payment_id = payment_id

        self.stored = self._ledger.change(self.order_id, store, self.stored).stored

    def require_lease(self) -> None:
        """Stop a worker that has stalled, before an effect that nothing else would stop."""
        if self._ledger.clock.now() >= self._lease.until - self._ledger.policy.lease / 2:
            raise Transient("lease ran out")

    def operation_in(self, stored: StoredOrder) -> Operation | None:
        """This job's operation as `stored` has it, if the attempt's token is still the one that counts."""
        operation = stored.operations.get(self.operation.name)
        return operation if operation and operation.lease == self._lease else None


Effect = Callable[[Job], Outcome]

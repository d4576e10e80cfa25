"""What a consumer is given: one attempt at one operation, with the ledger out of sight."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from shared.domain.catalogue import Task
from shared.domain.ids import key_part
from shared.domain.messages import reservation_key
from shared.domain.orders import Order
from shared.domain.outcomes import Outcome, Permanent, Transient
from shared.ledger.folio import Folio
from shared.ledger.rows import Lease, Operation
from shared.ledger.store import Ledger


class Job:
    def __init__(self, ledger: Ledger, folio: Folio, operation: Operation, lease: Lease) -> None:
        self._ledger = ledger
        self._lease = lease
        self.folio = folio
        self.order_id = folio.id
        self.order = folio.order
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
        request = self.folio.head.cancellation
        return bool(self.operation.approved_by or (request and request.approved_by))

    @cached_property
    def details_if_kept(self) -> Order | None:
        stored = self._ledger.details(self.order_id)
        return Order.from_stored(stored) if stored else None

    @property
    def details(self) -> Order:
        if self.details_if_kept is None:
            raise Permanent("details erased")
        return self.details_if_kept

    def earlier(self, task: Task) -> Operation | None:
        """The order's operation for another task, if there was one."""
        return self.folio.operation(task)

    def started(self, task: Task) -> datetime:
        """When a task was first attempted. Documents bear this date, so every attempt draws the same."""
        operation = self.earlier(task)
        assert operation is not None
        assert operation.started_at is not None
        return operation.started_at

    def checkpoint_payment(self, payment_id: str) -> None:
        """Store the one payment that may be confirmed. Raises if this attempt no longer holds the lease."""

        def store(folio: Folio) -> None:
            if not self.operation_in(folio):
                raise Transient("lease lost")
            folio.order.payment_id = payment_id

        self.folio = self._ledger.change(self.order_id, store, self.folio).folio

    def require_lease(self) -> None:
        """Stop a worker that has stalled, before an effect that nothing else would stop."""
        if self._ledger.clock.now() >= self._lease.until - self._ledger.policy.lease / 2:
            raise Transient("lease ran out")

    def operation_in(self, folio: Folio) -> Operation | None:
        """This job's operation as `folio` has it, if the attempt's token is still the one that counts."""
        operation = folio.operations.get(self.operation.name)
        return operation if operation and operation.lease == self._lease else None


Effect = Callable[[Job], Outcome]

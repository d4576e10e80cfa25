"""What Daicho itself sends: task messages and outbound events. Both carry ids only."""

from datetime import datetime

from msgspec import UNSET, Struct, UnsetType

from shared.domain.catalogue import CATALOGUE, Task
from shared.domain.ids import key_part
from shared.domain.machine import State
from shared.domain.outcomes import Reason

ORDER_ACCEPTED = "OrderAccepted"
AMENDMENT_ACCEPTED = "AmendmentAccepted"
CANCELLATION_STARTED = "CancellationStarted"
OUTBOUND = (
    ORDER_ACCEPTED,
    AMENDMENT_ACCEPTED,
    CANCELLATION_STARTED,
    *(it.event for it in CATALOGUE.values()),
)


def operation_name(task: Task, version: int) -> str:
    """Names an operation within its order."""
    return f"{task}:v{version}" if CATALOGUE[task].per_version else str(task)


def reservation_key(order_id: str, version: int) -> str:
    return f"{key_part(order_id)}:v{version}"


class TaskMessage(Struct, frozen=True, omit_defaults=True):
    order_id: str
    task: Task
    version: int
    dispatch: int
    traceparent: str | None = None
    drill: bool = False

    @property
    def operation(self) -> str:
        return operation_name(self.task, self.version)

    @property
    def message_id(self) -> str:
        """New for each dispatch, so that the broker's duplicate detection lets a retry through."""
        return f"{key_part(self.order_id)}:{self.operation}:{self.dispatch}"


class OrderStatus(Struct, frozen=True):
    order_id: str
    version: int
    state: State
    reason: Reason | None = None
    skipped: bool = False
    """The task that the event announces had nothing to do, or a person skipped it."""


class OutboundEvent(Struct, frozen=True, kw_only=True):
    """A CloudEvent that announces one change to an order. `sequence` rises with each."""

    specversion: str = "1.0"
    id: str
    source: str = "/daicho"
    type: str
    subject: str
    time: datetime
    correlationid: str
    sequence: str
    traceparent: str | UnsetType = UNSET
    data: OrderStatus

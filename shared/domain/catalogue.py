"""The one list of tasks. Functions, queues and the generated documents all derive from it."""

from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum

from shared.domain.retry import RetryPolicy


class Task(StrEnum):
    """A task's value is also the name of its queue."""

    RESERVE_STOCK = "reserve-stock"
    CHARGE_PAYMENT = "charge-payment"
    ISSUE_DOCUMENTS = "issue-documents"
    SEND_CONFIRMATION = "send-confirmation"
    VOID_DOCUMENTS = "void-documents"
    RELEASE_STOCK = "release-stock"
    REFUND_PAYMENT = "refund-payment"
    SEND_CORRECTION = "send-correction"

    @property
    def function_name(self) -> str:
        return self.value.replace("-", "_")


@dataclass(frozen=True, slots=True)
class TaskSpec:
    consumer: str
    event: str
    """The outbound event that announces its success."""
    rate: float
    """Messages a second at which a replay or a resume schedules it."""
    undo: Task | None = None
    repeat_is_safe: bool = True
    per_version: bool = False
    """Whether each version of an order runs it anew."""
    skippable: bool = False
    """Whether the order can go on without it."""
    retry: RetryPolicy = field(default_factory=RetryPolicy)


CATALOGUE = {
    Task.RESERVE_STOCK: TaskSpec("inventory", "StockReserved", 200, Task.RELEASE_STOCK, per_version=True),
    Task.CHARGE_PAYMENT: TaskSpec("billing", "PaymentCharged", 20, Task.REFUND_PAYMENT),
    Task.ISSUE_DOCUMENTS: TaskSpec("documents", "DocumentsIssued", 100, Task.VOID_DOCUMENTS),
    Task.SEND_CONFIRMATION: TaskSpec(
        "notification", "ConfirmationSent", 10, Task.SEND_CORRECTION, repeat_is_safe=False, skippable=True
    ),
    Task.VOID_DOCUMENTS: TaskSpec("documents", "DocumentsVoided", 100),
    Task.RELEASE_STOCK: TaskSpec("inventory", "StockReleased", 200, per_version=True),
    Task.REFUND_PAYMENT: TaskSpec("billing", "PaymentRefunded", 20),
    Task.SEND_CORRECTION: TaskSpec(
        "notification", "CorrectionSent", 10, repeat_is_safe=False, skippable=True
    ),
}

UNDOES = {spec.undo: task for task, spec in CATALOGUE.items() if spec.undo}
"""For each undo, the task that it undoes."""

# What every queue is created with. The delivery limit only catches crashes and ledger outages.
QUEUE_LOCK = timedelta(minutes=5)
QUEUE_DELIVERY_LIMIT = 10
QUEUE_TIME_TO_LIVE = timedelta(days=14)
QUEUE_DUPLICATE_WINDOW = timedelta(minutes=10)

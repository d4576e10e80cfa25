"""The order's state machine. Each function takes the progress so far, and names the next task."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from shared.domain.catalogue import UNDOES, Task
from shared.domain.outcomes import Declined, Outcome, Reason


class State(StrEnum):
    ACCEPTED = "accepted"
    STOCK_RESERVED = "stock_reserved"
    BILLED = "billed"
    SHIPPING_INSTRUCTED = "shipping_instructed"
    COMPLETED = "completed"
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"


class Progress(Struct, frozen=True):
    state: State = State.ACCEPTED
    version: int = 1
    task: Task | None = Task.RESERVE_STOCK
    """The one outstanding task."""
    attempted: tuple[Task, ...] = ()
    reservation: int | None = None
    """The version for which stock may be held."""
    authorised: bool = False
    """Whether the customer's money was already on hold when the order arrived."""
    reason: Reason | None = None

    @property
    def task_version(self) -> int:
        """The version that the outstanding task works on."""
        releasing = self.task is Task.RELEASE_STOCK
        return self.reservation if releasing and self.reservation else self.version

    @property
    def can_amend(self) -> bool:
        return self.reason is None and Task.CHARGE_PAYMENT not in self.attempted

    @property
    def cancelling_needs_approval(self) -> bool:
        """The warehouse may have the shipping instruction."""
        return Task.ISSUE_DOCUMENTS in self.attempted


FORWARD = {
    Task.RESERVE_STOCK: (State.STOCK_RESERVED, Task.CHARGE_PAYMENT),
    Task.CHARGE_PAYMENT: (State.BILLED, Task.ISSUE_DOCUMENTS),
    Task.ISSUE_DOCUMENTS: (State.SHIPPING_INSTRUCTED, Task.SEND_CONFIRMATION),
    Task.SEND_CONFIRMATION: (State.COMPLETED, None),
}
_UNDO = (Task.VOID_DOCUMENTS, Task.RELEASE_STOCK, Task.REFUND_PAYMENT, Task.SEND_CORRECTION)


def attempt(progress: Progress) -> Progress:
    """The outstanding task starts. From now on it must be undone, whether or not it reports success."""
    task = progress.task
    assert task is not None
    if task is Task.RESERVE_STOCK:
        progress = replace(progress, reservation=progress.version)
    return (
        progress if task in progress.attempted else replace(progress, attempted=(*progress.attempted, task))
    )


def advance(progress: Progress, outcome: Outcome) -> Progress:
    """The outstanding task ended with this outcome."""
    task = progress.task
    assert task is not None
    if isinstance(outcome, Declined):
        return cancel(progress, outcome.reason)
    if task in FORWARD:
        state, next_task = FORWARD[task]
        return replace(progress, state=state, task=next_task)
    if task is Task.RELEASE_STOCK:
        progress = replace(progress, reservation=None)
    if progress.state is State.ACCEPTED:  # an amendment has released the old version's stock
        return replace(progress, task=Task.RESERVE_STOCK)
    return _next_undo(progress, _UNDO[_UNDO.index(task) + 1 :])


def cancel(progress: Progress, reason: Reason) -> Progress:
    return progress if progress.reason else _next_undo(replace(progress, reason=reason), _UNDO)


def amend(progress: Progress, version: int, *, authorised: bool) -> Progress:
    assert progress.can_amend
    task = Task.RELEASE_STOCK if progress.reservation else Task.RESERVE_STOCK
    return replace(progress, state=State.ACCEPTED, version=version, task=task, authorised=authorised)


def _next_undo(progress: Progress, candidates: tuple[Task, ...]) -> Progress:
    task = next((undo for undo in candidates if _is_owed(progress, undo)), None)
    return replace(progress, state=State.CANCELLING if task else State.CANCELLED, task=task)


def _is_owed(progress: Progress, undo: Task) -> bool:
    match undo:
        case Task.SEND_CORRECTION:
            return True
        case Task.RELEASE_STOCK:
            return progress.reservation is not None
        case Task.REFUND_PAYMENT if progress.authorised:
            return True
        case _:
            return UNDOES[undo] in progress.attempted

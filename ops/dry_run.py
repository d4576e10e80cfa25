"""What a replay or a discard would do to each order, worked out without changing anything."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

from app.wiring import System
from shared.domain import machine
from shared.domain.catalogue import CATALOGUE, Task
from shared.domain.machine import Progress
from shared.domain.orders import Order
from shared.domain.outcomes import UNKNOWN_SKU, Done, Kind, Reason
from shared.engine import workflow
from shared.engine.remedies import Action, advice, failed_task, remedies
from shared.engine.store.rows import OUTBOX, Entry, Status
from shared.engine.store.stored_order import StoredOrder


class Safety(StrEnum):
    SAFE = "safe"
    NEEDS_FIX = "needs_fix"
    NEEDS_DECISION = "needs_decision"


class SoFar(StrEnum):
    NO = "no"
    UNCONFIRMED = "unconfirmed"
    """Attempted, with no answer. The next attempt finds out before it does anything."""
    YES = "yes"
    UNDONE = "undone"


class Plan(StrEnum):
    NOTHING = "nothing"
    """The action does not apply."""
    RUN = "run"
    ADMIT = "admit"
    SEND = "send"
    CANCEL = "cancel"
    ASK_APPROVAL = "ask_approval"
    SKIP_MAIL = "skip_mail"
    KEEP_ORDER = "keep_order"
    CLOSE = "close"


@dataclass(frozen=True, slots=True)
class Forecast:
    entry: Entry
    safety: Safety
    reserved: SoFar
    charged: SoFar
    documents: SoFar
    mailed: SoFar
    plan: Plan
    tasks: tuple[Task, ...] = ()
    """What would run, if all goes well."""
    stale: bool = False
    """The order is past its expiry, so the customer may no longer expect it."""

    def left_alone(self) -> Self:
        return replace(self, plan=Plan.NOTHING, tasks=())

    @property
    def will(self) -> str:
        tasks = ", ".join(self.tasks)
        return {
            Plan.NOTHING: f"nothing. {advice(self.entry)}",
            Plan.RUN: f"run {tasks}" + (" (the order is past its expiry)" if self.stale else ""),
            Plan.ADMIT: "take the order in, and fulfil it",
            Plan.SEND: "send the message that is stuck",
            Plan.CANCEL: f"cancel the order: {tasks}",
            Plan.ASK_APPROVAL: "ask for approval to cancel the order",
            Plan.SKIP_MAIL: "finish the order without this mail",
            Plan.KEEP_ORDER: "turn the cancellation down, and let the order stand",
            Plan.CLOSE: "close the entry, and do nothing with its input",
        }[self.plan]


class DryRun:
    def __init__(self, system: System, action: Action) -> None:
        self._system = system
        self._action = action

    def of(self, entry: Entry) -> Forecast:
        stored = self._system.ledger.read(entry.owner)
        reserved, charged, documents, mailed = (_so_far(stored, task) for task in machine.FORWARD)
        plan, tasks = self._plan(stored, entry)
        stale = (
            plan is Plan.RUN and not stored.order.progress.reason and stored.order.expires_at <= stored.now
        )
        return Forecast(entry, self._safety(entry), reserved, charged, documents, mailed, plan, tasks, stale)

    def _plan(self, stored: StoredOrder, entry: Entry) -> tuple[Plan, tuple[Task, ...]]:
        task = failed_task(entry)
        if self._action not in remedies(entry):
            return Plan.NOTHING, ()
        if self._action is Action.REPLAY:
            if task:
                return Plan.RUN, tasks_from(stored.order.progress)
            return Plan.SEND if entry.task == OUTBOX else Plan.ADMIT, ()
        if task is None:
            return Plan.KEEP_ORDER if entry.subject == workflow.APPROVAL else Plan.CLOSE, ()
        if CATALOGUE[task].skippable:
            return Plan.SKIP_MAIL, ()
        if stored.order.progress.cancelling_needs_approval:
            return Plan.ASK_APPROVAL, ()
        return Plan.CANCEL, tasks_from(machine.cancel(stored.order.progress, Reason.DISCARDED))

    def _safety(self, entry: Entry) -> Safety:
        if entry.kind in (Kind.DECISION, Kind.IN_DOUBT):
            return Safety.NEEDS_DECISION
        return Safety.SAFE if entry.kind is Kind.TRANSIENT or self._is_mended(entry) else Safety.NEEDS_FIX

    def _is_mended(self, entry: Entry) -> bool:
        """Of the permanent causes, only an unknown SKU can be checked without trying again."""
        own_stock = self._system.adapters.own_stock
        if entry.cause != UNKNOWN_SKU or not own_stock:
            return False
        if not (details := self._system.ledger.details(entry.owner)):
            return False
        return (
            Order.from_stored(details, self._system.ledger.read(entry.owner).order.bill).goods.keys()
            <= self._counted
            or own_stock.is_assumed()
        )

    @cached_property
    def _counted(self) -> set[str]:
        own_stock = self._system.adapters.own_stock
        return {level.sku for level in own_stock.levels() if level.counted} if own_stock else set()


def _so_far(stored: StoredOrder, task: Task) -> SoFar:
    operation, undo = stored.row.order and stored.operation(task), CATALOGUE[task].undo
    if not operation or not operation.attempts:
        return SoFar.NO
    undoing = stored.operation(undo) if undo and task is not Task.SEND_CONFIRMATION else None
    if undoing and undoing.status is Status.DONE:
        return SoFar.UNDONE
    if operation.status is Status.DONE:
        return SoFar.YES if operation.took_effect else SoFar.NO
    if task is Task.CHARGE_PAYMENT and not stored.order.payment_id:
        return SoFar.NO
    return SoFar.NO if task is Task.SEND_CONFIRMATION and not operation.unsure else SoFar.UNCONFIRMED


def tasks_from(progress: Progress) -> tuple[Task, ...]:
    """What is still to run, if all goes well."""
    tasks = []
    while progress.task:
        tasks.append(progress.task)
        progress = machine.advance(machine.attempt(progress), Done())
    return tuple(tasks)

"""An action as it was shown to the operator. Carrying it out touches what was shown, and nothing newer."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple

from app.wiring import System
from ops import recovery
from ops.recovery import Acted, Selection
from shared.domain.outcomes import Action
from shared.engine.actor import Actor
from shared.engine.store.rows import Entry, Status


class Subject(NamedTuple):
    """An order, or a rejected input, whose outcome the operator is waiting for."""

    owner: str
    entry: Entry | None = None


class Taken(NamedTuple):
    subjects: list[Subject]
    acted: Acted | None = None


@dataclass(frozen=True, slots=True)
class OnEntries:
    verb: Action
    selection: Selection
    at: datetime
    limit: int | None = None
    source: dict[str, str] | None = None
    """The filter that chose the entries, unless one was named."""
    sent: bool | None = None
    reference: str | None = None

    def take(self, system: System, by: Actor) -> Taken:
        operator = recovery.operator(system, by)
        actions: dict[Action, Callable[[Entry], object]] = {
            Action.REPLAY: operator.replay,
            Action.DISCARD: operator.discard,
            Action.APPROVE: operator.approve,
            Action.RESOLVE: partial(operator.resolve, sent=self.sent, reference=self.reference),
        }
        acted = recovery.act(self.selection.chosen, actions[self.verb])
        return Taken([Subject(it.owner, it) for it in (*acted.done, *self.selection.under_way)], acted)


@dataclass(frozen=True, slots=True)
class Cancel:
    order_id: str
    verb = "cancel"

    def take(self, system: System, by: Actor) -> Taken:
        recovery.operator(system, by).cancel(self.order_id)
        return Taken([Subject(self.order_id)])


@dataclass(frozen=True, slots=True)
class Pause:
    tasks: list[str]
    verb = "pause"

    def take(self, system: System, by: Actor) -> Taken:
        operator = system.operator(by)
        for task in self.tasks:
            operator.pause(task)
        return Taken([])


@dataclass(frozen=True, slots=True)
class Resume:
    tasks: list[str]
    verb = "resume"

    def take(self, system: System, by: Actor) -> Taken:
        operator = recovery.operator(system, by)
        held = (it for it in system.overview().unfinished if it.task in self.tasks)
        waiting = [Subject(it.order_id) for it in held if it.status is not Status.DEAD]
        for task in self.tasks:
            operator.resume(task)
        return Taken(waiting)


Proposal = OnEntries | Cancel | Pause | Resume

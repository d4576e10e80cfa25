"""The overview's figures, arranged along the flow."""

from collections import Counter
from dataclasses import dataclass

from shared.domain.catalogue import CATALOGUE, UNDOES, Task
from shared.engine.overview import Overview
from shared.engine.store.rows import Status

FORWARD = [task for task in CATALOGUE if task not in UNDOES]
UNDO = [task for task in CATALOGUE if task in UNDOES]


@dataclass(frozen=True, slots=True)
class Step:
    """The orders that stand at one task."""

    task: Task
    paused: bool
    orders: int
    failed: int
    waiting: int
    retrying: int

    @property
    def moving(self) -> int:
        return self.orders - self.failed - self.waiting - self.retrying


def steps(view: Overview, tasks: list[Task]) -> list[Step]:
    paused = {pause.task for pause in view.pauses}
    retrying = Counter(it.task for it in view.unfinished if it.status is Status.PENDING and it.failure)
    found = []
    for task in tasks:
        at = view.at_task(task)
        found.append(
            Step(task, task in paused, at.total(), at[Status.DEAD], at[Status.PARKED], retrying[task])
        )
    return found


def entries_by_task(view: Overview) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in view.groups:
        counts[group.task] += group.entries
    return counts

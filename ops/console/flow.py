"""The overview's figures, arranged along the flow."""

from collections import Counter
from dataclasses import dataclass

from consumers.flow import FLOW
from shared.engine.overview import Overview
from shared.engine.store.rows import Status

FORWARD = list(filter(FLOW.moves_forward, FLOW.tasks))
UNDO = sorted(filter(FLOW.is_main, FLOW.undoes), key=lambda it: len(FLOW.step_of[it].undo_after))
SIDE = [task for task in FLOW.tasks if not FLOW.is_main(task)]


@dataclass(frozen=True, slots=True)
class Step:
    """The orders that stand at one task."""

    task: str
    paused: bool
    orders: int
    failed: int
    waiting: int
    retrying: int

    @property
    def moving(self) -> int:
        return self.orders - self.failed - self.waiting - self.retrying


def steps(view: Overview, tasks: list[str]) -> list[Step]:
    paused = {pause.task for pause in view.pauses}
    retrying = Counter(it.task for it in view.unfinished if it.status is Status.PENDING and it.failure)
    found = []
    for task in tasks:
        at = view.at_task(task)
        found.append(
            Step(
                task,
                task in paused,
                at.total(),
                at[Status.DEAD],
                at[Status.PARKED] + at[Status.WAITING],
                retrying[task],
            )
        )
    return found


def entries_by_task(view: Overview) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in view.groups:
        counts[group.task] += group.entries
    return counts

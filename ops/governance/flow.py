"""The order of the tasks, as the state machine has it, and the diagram of that."""

from dataclasses import dataclass

from ops.dry_run import tasks_from
from ops.report.markdown import Markdown, fenced
from ops.words import Words
from shared.domain import machine
from shared.domain.catalogue import CATALOGUE, Task
from shared.domain.machine import Progress, State
from shared.domain.outcomes import Done, Reason


@dataclass(frozen=True, slots=True)
class Cancelling:
    """What a cancellation does once `after` was attempted."""

    after: Task
    undos: list[Task]
    needs_approval: bool


def cancellings() -> list[Cancelling]:
    found, progress = [], Progress()
    while task := progress.task:
        progress = machine.attempt(progress)
        undos = list(tasks_from(machine.cancel(progress, Reason.REQUESTED)))
        found.append(Cancelling(task, undos, progress.cancelling_needs_approval))
        progress = machine.advance(progress, Done())
    return found


def forward() -> list[Task]:
    return list(tasks_from(Progress()))


def undos() -> list[Task]:
    return cancellings()[-1].undos


def diagram(words: Words) -> Markdown:
    def chain(tasks: list[Task], end: State) -> str:
        nodes = (f'{it.function_name}["{words.task(it)}<br>{CATALOGUE[it].event}"]' for it in tasks)
        return " --> ".join([*nodes, f'{end}(["{words.state(end)}"])'])

    lines = (
        "flowchart TD",
        f'shop["{words("shop", "ショップ")}"] -- "HTTP / inbound" --> intake["{words.task("intake")}"]',
        "intake --> orders",
        f'subgraph orders["{words("one queue for each task", "処理ごとのキュー")}"]',
        "direction LR",
        chain(forward(), State.COMPLETED),
        f'cancel{{"{words.task("cancel")}"}} --> {chain(undos(), State.CANCELLED)}',
        "end",
        f'orders -- outbound --> audit["{words("audit, and subscribers", "監査記録・購読先")}"]',
        f'orders -. "{words("given up", "打ち切り")}" .-> register["{words("register", "障害台帳")}"]',
        f'register -. "{words.action("replay")}" .-> orders',
    )
    return fenced("\n  ".join(lines), "mermaid")

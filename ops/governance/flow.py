"""The order of the tasks, found by playing a sample order through the plan, and the diagram of that."""

from dataclasses import dataclass
from datetime import UTC, datetime

from consumers.flow import FLOW
from ops.report.markdown import Markdown, fenced
from ops.words import Words
from shared.domain.money import ZERO, Bill
from shared.domain.outcomes import Reason
from shared.domain.policy import Policy
from shared.domain.states import State
from shared.domain.terms import Terms
from shared.engine import cancellation
from shared.engine.flow import Task
from shared.engine.store.rows import OrderRecord, Origin
from shared.engine.store.stored_order import StoredOrder
from shared.engine.workflow import foresee


@dataclass(frozen=True, slots=True)
class Cancelling:
    """What a cancellation does once `after` was attempted."""

    after: str
    undos: list[str]
    needs_approval: bool


def cancellings() -> list[Cancelling]:
    found = []
    for task in foresee(_sample()):
        order = _sample()
        next(it for it in foresee(order) if it == task)
        needs_approval = FLOW.cancelling_needs_approval(order)
        cancellation.begin(order, Reason.REQUESTED)
        found.append(Cancelling(task, list(foresee(order)), needs_approval))
    return found


def _sample() -> StoredOrder:
    now = datetime.now(UTC)
    order = StoredOrder("sample", "", (), FLOW, Policy(), now)
    order.row.order = OrderRecord(
        state=State.ACCEPTED,
        version=1,
        bill=Bill("JPY", ZERO, True, ()),
        terms=Terms(),
        content_hash="",
        origin=Origin("", "", "", ""),
        accepted_at=now,
        overdue_at=now,
        expires_at=now,
    )
    return order


def diagram(words: Words) -> Markdown:
    def node(task: Task) -> str:
        return f'{task.function_name}["{words.task(task.name)}<br>{task.event}"]'

    lines = [
        "flowchart TD",
        f'shop["{words("shop", "ショップ")}"] -- "HTTP / inbound" --> intake["{words.task("intake")}"]',
        "intake --> orders",
        f'subgraph orders["{words("one queue for each task", "処理ごとのキュー")}"]',
        "direction LR",
        *map(node, FLOW.tasks.values()),
    ]
    for step in FLOW.steps:
        lines += (
            f"{it.function_name} {'-.->' if step.side else '-->'} {step.task.function_name}"
            for it in step.after
        )
        if step.undo:
            earlier = [it.function_name for it in step.undo_after] or [f'cancel{{"{words.task("cancel")}"}}']
            lines += (f"{it} --> {step.undo.function_name}" for it in earlier)
    lines += (
        "end",
        f'orders -- outbound --> audit["{words("audit, and subscribers", "監査記録・購読先")}"]',
        f'orders -. "{words("given up", "打ち切り")}" .-> register["{words("register", "障害台帳")}"]',
        f'register -. "{words.action("replay")}" .-> orders',
    )
    return fenced("\n  ".join(lines), "mermaid")

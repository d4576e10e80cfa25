"""Deploys that add steps under open orders, or remove them. Old and new workers overlap."""

from dataclasses import dataclass

from daicho.domain.outcomes import Done
from daicho.engine.flow import Flow, Step, Task
from daicho_orders.billing.charge import CHARGE
from daicho_orders.documents.tasks import ISSUE
from daicho_orders.flow import FLOW
from tests.simulation.scheduler import MINUTE

WORKERS = 3


def _task(name, verb, event):
    def effect(job, partner):
        getattr(partner, verb)(job.order.id)
        return Done()

    return Task(name, effect, event=event, words=(name, name), owner="partner")


INSPECT = _task("inspect-order", "inspect", "OrderInspected")
AWARD = _task("award-points", "award", "PointsAwarded")
REVOKE = _task("revoke-points", "revoke", "PointsRevoked")
LONGER_FLOW = FLOW.with_steps(
    Step(INSPECT, after=[ISSUE]), Step(AWARD, after=[CHARGE], undo=REVOKE, side=True)
)


@dataclass(frozen=True, slots=True)
class Deploy:
    flow: Flow
    times: tuple[float, ...]
    """When it reaches each worker."""


def draw_deploys(scheduler, any_at_all):
    """The first is there from the start."""
    histories = ((FLOW, LONGER_FLOW), (LONGER_FLOW, FLOW), (FLOW, LONGER_FLOW, FLOW))
    first, *later = scheduler.random.choice(histories) if any_at_all else (FLOW,)
    deploys = [Deploy(first, (0,) * WORKERS)]
    for flow in later:
        start = max(deploys[-1].times) + scheduler.span(1, 5 * MINUTE)
        deploys.append(Deploy(flow, tuple(start + scheduler.span(0.1, 6 * MINUTE) for _ in range(WORKERS))))
    return deploys

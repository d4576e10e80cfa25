"""How many cases were held up at each moment, worked out from when each began and ended."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from ops.report.incident import Incident


class Level(NamedTuple):
    at: datetime
    cases: int


def held_up(incident: Incident) -> list[Level]:
    return _levels(incident, ((case.began, case.ended) for case in incident.cases))


def in_register(incident: Incident) -> list[Level]:
    return _levels(incident, ((it.entry.opened_at, it.ended) for it in incident.cases if it.entry))


def peak(levels: list[Level]) -> Level | None:
    return max(levels, key=lambda level: level.cases, default=None)


def _levels(incident: Incident, spans: Iterable[tuple[datetime, datetime | None]]) -> list[Level]:
    """Each change within the period. A case that begins and ends in one instant still shows."""
    since, until = incident.scope.since, incident.scope.until
    changes: Counter[tuple[datetime, int]] = Counter()
    for began, ended in spans:
        began = max(began, since or began)
        changes[began, 0] += 1
        if ended:
            changes[ended, -1 if ended > began else 1] -= 1
    levels, cases = [], 0
    for (at, _), change in sorted(changes.items()):
        cases += change
        if until is None or at <= until:
            levels.append(Level(at, cases))
    return levels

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
    """Each change within the period. Of one instant, what begins comes before what ends."""
    since, until = incident.scope.since, incident.scope.until
    changes: Counter[tuple[datetime, bool]] = Counter()
    for began, ended in spans:
        changes[max(began, since or began), False] += 1
        if ended:
            changes[ended, True] -= 1
    levels, cases = [], 0
    for (at, _), change in sorted(changes.items()):
        cases += change
        if until is None or at <= until:
            levels.append(Level(at, cases))
    return levels

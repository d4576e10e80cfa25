"""When each task stood paused, from the journal of pauses and resumptions."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from shared.engine.store.rows import Note


@dataclass(slots=True)
class Stop:
    task: str
    began: datetime
    notes: list[Note]
    ended: datetime | None = None

    def overlaps(self, began: datetime, ended: datetime | None) -> bool:
        return (self.ended is None or began <= self.ended) and (ended is None or ended >= self.began)


def stops_in(journal: Iterable[Note]) -> list[Stop]:
    stops: list[Stop] = []
    standing: dict[str, Stop] = {}
    for note in journal:
        if note.task and note.what == "pause":
            if note.task not in standing:  # a person may take over the breaker's pause
                stops.append(standing.setdefault(note.task, Stop(note.task, note.at, [])))
            standing[note.task].notes.append(note)
        elif note.task and note.what == "resume" and (stop := standing.pop(note.task, None)):
            stop.ended = note.at
            stop.notes.append(note)
    return stops

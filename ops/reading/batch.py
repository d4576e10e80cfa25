"""The events of one file."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from shared.domain.events import Event, InvalidInput

Item = TypeVar("Item")


class Batch:
    """Builds each event as it is iterated, since models take many times the memory of their rows."""

    def __init__(
        self, items: Collection[Item], read: Callable[[Item], Event | InvalidInput], notes: list[str]
    ) -> None:
        self._size = len(items)
        self._events: Callable[[], Iterator[Event | InvalidInput]] = lambda: map(read, items)
        self.notes = notes
        """What a person should be told, such as which columns were not used."""

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Event | InvalidInput]:
        return self._events()

"""Optimistic concurrency on the table port."""

import random
from collections.abc import Callable
from typing import TypeVar

from shared.domain.outcomes import Transient
from shared.ports import Clock, Conflict

TRIES = 40

T = TypeVar("T")


def until_no_conflict(clock: Clock, read_and_write: Callable[[], T]) -> T:
    """Run it again, after a short random wait, for as long as other writers get in between."""
    for tries in range(TRIES):
        try:
            return read_and_write()
        except Conflict:
            clock.sleep(random.uniform(0, min(0.002 * 2**tries, 0.5)))
    raise Transient("table is contended")

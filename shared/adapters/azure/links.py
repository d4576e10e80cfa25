"""Open Service Bus senders and receivers. Each is slow to open, and serves one thread at a time."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from azure.servicebus import ServiceBusReceiver, ServiceBusSender

Link = TypeVar("Link", ServiceBusSender, ServiceBusReceiver)

# The broker drops a silent connection after some minutes, and a send on it would wait out its timeout.
_IDLE_SECONDS = 100


class Links(Generic[Link]):
    """Links to one queue, lent out and kept for the next caller."""

    def __init__(self, create: Callable[[], Link]) -> None:
        self._create: Callable[[], Link] = create
        self._idle: deque[tuple[Link, float]] = deque()
        self._lock = threading.Lock()

    def take(self) -> Link:
        self._close_idle_since(time.monotonic() - _IDLE_SECONDS)
        with self._lock:
            return self._idle.pop()[0] if self._idle else self._create()

    def give_back(self, link: Link, *, reusable: bool) -> None:
        if not reusable:
            _close(link)
            return
        with self._lock:
            self._idle.append((link, time.monotonic()))

    @contextmanager
    def borrowed(self) -> Iterator[Link]:
        link, worked = self.take(), False
        try:
            yield link
            worked = True
        finally:
            self.give_back(link, reusable=worked)

    def close(self) -> None:
        self._close_idle_since(time.monotonic())

    def _close_idle_since(self, moment: float) -> None:
        stale = []
        with self._lock:
            while self._idle and self._idle[0][1] <= moment:
                stale.append(self._idle.popleft()[0])
        for link in stale:
            _close(link)


def _close(link: ServiceBusSender | ServiceBusReceiver) -> None:
    # Saying goodbye on a broken connection raises the SDK's private errors, and nothing depends on it.
    with suppress(Exception):
        link.close()

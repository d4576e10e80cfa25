"""A clock that moves only when told to."""

from datetime import UTC, datetime, timedelta

START = datetime(2026, 4, 1, 9, tzinfo=UTC)


class FakeClock:
    def __init__(self, now=START):
        self._now = now

    def now(self):
        return self._now

    def sleep(self, seconds):
        self.advance(seconds=seconds)

    def advance(self, **duration):
        self._now += timedelta(**duration)

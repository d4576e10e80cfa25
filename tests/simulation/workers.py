"""The function app's instances. Each runs many threads, which a crash ends together."""

from functools import partial

from msgspec import json

from app import timers
from shared.domain.events import read_body
from shared.domain.outcomes import Failure
from shared.engine.step import DeadLetter
from tests.harness import Crash
from tests.simulation.scheduler import MINUTE, Errand

WORKERS = 3
TIMERS = [timer for timer, interval in timers.TIMERS.items() if interval == timers.MINUTE]


class Workers:
    def __init__(self, world):
        self._world = world
        self._scheduler = world.scheduler
        self._systems = [world.start_process() for _ in range(WORKERS)]
        world.bus.handler, world.grid.handler = self._on_message, self._on_event
        for timer in TIMERS:
            self._schedule(timer)

    def _on_message(self, stored, lock):
        def handle(system):
            settle = partial(system.adapters.queues.settle, stored, lock)
            try:
                verdict = system.steps.handle(stored.queue, stored.message)
            except Failure:
                settle("abandon")
            else:
                settle("dead_letter" if isinstance(verdict, DeadLetter) else "complete")

        self._run(stored.queue, handle, json.decode(stored.message.body)["order_id"])

    def _on_event(self, subscriber, body, report):
        def handle(system):
            if subscriber == "audit":
                system.audit.record(body)
                return
            for item in read_body(body):
                receipt = system.intake.accept(item)
                self._scheduler.log(f"intake: {receipt.admission}", receipt.order_id or "")

        self._run(subscriber, handle, report=report)

    def _schedule(self, timer):
        """The gaps vary, and a timer does not wait for its last run: two may be at work at once."""

        def tick():
            self._run(timer.__name__, timer)
            self._schedule(timer)

        slow = timer is timers.heartbeat or not self._world.weather.faults
        self._scheduler.after(self._scheduler.random.uniform(0, (8 if slow else 3) * MINUTE), tick)

    def _run(self, purpose, work, order_id=None, report=lambda succeeded: None):
        number = self._scheduler.random.randrange(WORKERS)
        if not self._systems[number].clock.alive:
            self._systems[number] = self._world.start_process()
        system = self._systems[number]

        def thread():
            try:
                work(system)
            except (Crash, Failure):
                report(False)
            else:
                report(True)

        self._scheduler.spawn(Errand(f"worker-{number}", purpose, self._scheduler.now, order_id), thread)

"""Does on this machine what the function app does in Azure: handles messages, and runs the timers."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime, timedelta
from itertools import islice

from app import timers
from app.settings import BROKERS, PROVIDERS
from app.wiring import System
from consumers.intake.receipt import Receipt
from shared.adapters.embedded.queues import AUDIT_QUEUE
from shared.domain.events import Event, InvalidInput
from shared.domain.outcomes import Failure, Transient
from shared.engine.job import Job
from shared.engine.overview import Overview
from shared.engine.step import Complete, DeadLetter, Verdict
from shared.engine.store.rows import Status, Unfinished
from shared.ports import Delivery
from shared.telemetry import log

BATCH = 64
THREADS = 8

_IDLE_SECONDS = 0.1
_IDLE_SWEEP = timedelta(seconds=5)


def is_all_embedded(system: System) -> bool:
    return not system.settings.given("storage", *BROKERS, *PROVIDERS)


def submit(system: System, items: Iterable[Event | InvalidInput]) -> Iterator[Receipt]:
    """Pass inputs through intake. A receipt is given only once its input is stored."""
    system.require(*BROKERS)
    items = iter(items)
    while batch := list(islice(items, BATCH)):
        with _together(system):
            receipts = [system.intake.accept(item) for item in batch]
        yield from receipts


def last_progress(unfinished: Iterable[Unfinished], since: datetime) -> datetime:
    """When an order last got to a new task, or will get its turn at the task's rate. Retries do not count."""
    return max(
        [
            since,
            *(it.due_at for it in unfinished if it.due_at and it.status is Status.PENDING and not it.failure),
        ]
    )


class Worker:
    def __init__(self, system: System) -> None:
        system.begin_work()
        self._system = system
        self._handle = self._in_batch if is_all_embedded(system) else self._in_threads
        self._due: dict[Callable[[System], None], datetime] = {}
        self._swept_at = self._roll_call_at = system.clock.now()

    def drain(
        self, watch: Callable[[Overview], None] = lambda view: None, patience: timedelta | None = None
    ) -> Overview:
        """Work until every order is finished or needs a person, or none has moved for `patience`."""
        system, clock = self._system, self._system.clock
        timers.relay(system, grace=timedelta())
        since = watch_at = clock.now()
        while True:
            busy = self.turn()
            if busy and clock.now() < watch_at:
                continue
            started = clock.now()
            watch(view := system.overview())
            # However many orders are open, looking at them takes a twentieth of the time at most.
            watch_at = clock.now() + max((clock.now() - started) * 20, timedelta(seconds=0.25))
            if busy:
                continue
            since = last_progress(view.unfinished, since)
            if not view.in_motion or (patience and clock.now() - since >= patience):
                break
            self._idle()
        timers.collect(system)
        timers.heartbeat(system)
        return system.overview()

    def serve(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if not self.turn():
                    self._idle()
            except Failure as failure:
                log.warning("%s. Trying again in a moment.", failure)
                stop.wait(5)

    def turn(self) -> bool:
        """Run the timers that are due, and handle some messages from each queue. False if there were none."""
        for timer, interval in timers.TIMERS.items():
            if (now := self._system.clock.now()) >= self._due.get(timer, now):
                self._due[timer] = now + interval
                self._run_timer(timer)
        settings, adapters = self._system.settings, self._system.adapters
        self._take_over_from_the_dead()
        tasks = self._system.flow.tasks
        ready = (
            []
            if settings.service_bus and settings.event_grid
            else adapters.home_queues.ready((*tasks, AUDIT_QUEUE))
        )
        handled = sum(self._handle(task) for task in tasks if settings.service_bus or task in ready)
        return bool(handled + (self._audit() if AUDIT_QUEUE in ready else 0))

    def _run_timer(self, timer: Callable[[System], None]) -> None:
        try:
            timer(self._system)
        except Failure as failure:
            if timer is not timers.watch_payments:  # a gateway's outage must not stop the other work
                raise
            log.warning("Could not look for disputes and refunds: %s", failure)

    def _idle(self) -> None:
        clock = self._system.clock
        if clock.now() - self._swept_at >= _IDLE_SWEEP:
            timers.relay(self._system, grace=_IDLE_SWEEP)
            timers.collect(self._system)
            timers.sweep(self._system)
            self._swept_at = clock.now()
        clock.sleep(_IDLE_SECONDS)

    def _take_over_from_the_dead(self) -> None:
        adapters, now = self._system.adapters, self._system.clock.now()
        if adapters.presence and now >= self._roll_call_at:
            self._roll_call_at = now + timedelta(seconds=2)
            for holder in filter(adapters.presence.has_died, adapters.home_queues.holders()):
                adapters.home_queues.unlock(holder)

    def _in_batch(self, task: str) -> int:
        """A batch waits for the disk as often as one message would: the claims, the effects, the commits."""
        steps, adapters = self._system.steps, self._system.adapters
        with adapters.database, adapters.queues.receive(task, BATCH) as deliveries:
            begun = [steps.begin(task, delivery.message) for delivery in deliveries]
        # Drawing an invoice is slow and touches no table, so it must not keep other processes from writing.
        writes_tables = self._system.flow.tasks[task].owner in ("inventory", "billing")
        with adapters.database if writes_tables else nullcontext():
            endings = {job: steps.perform(job) for job in begun if isinstance(job, Job)}
        with adapters.database:
            for delivery, job in zip(deliveries, begun, strict=True):
                _settle(delivery, steps.finish(job, endings[job]) if isinstance(job, Job) else job)
        return len(deliveries)

    def _in_threads(self, task: str) -> int:
        """Each claim is made just before its effect, so that a crash leaves little in doubt."""
        steps, adapters = self._system.steps, self._system.adapters
        # Reservations in Daicho's own table would only collide with each other.
        threads = 1 if self._system.flow.tasks[task].owner == "inventory" and adapters.own_stock else THREADS
        with adapters.queues.receive(task, 2 * THREADS) as deliveries, ThreadPoolExecutor(threads) as pool:
            verdicts = pool.map(lambda delivery: steps.handle(task, delivery.message), deliveries)
            for delivery, verdict in zip(deliveries, verdicts, strict=True):
                _settle(delivery, verdict)
        return len(deliveries)

    def _audit(self) -> int:
        system = self._system
        with _together(system), system.adapters.home_queues.receive(AUDIT_QUEUE, 8 * BATCH) as deliveries:
            for delivery in deliveries:
                system.audit.record(delivery.message.body)
                _settle(delivery, Complete())
        return len(deliveries)


def _together(system: System) -> AbstractContextManager[None]:
    """One transaction, where the home holds everything."""
    return system.adapters.database if is_all_embedded(system) else nullcontext()


def _settle(delivery: Delivery, verdict: Verdict) -> None:
    with suppress(Transient):  # the lock is lost, so the message comes again and is a duplicate
        if isinstance(verdict, DeadLetter):
            delivery.dead_letter(verdict.reason, verdict.description)
        else:
            delivery.complete()

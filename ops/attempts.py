"""Keeps attempts running side by side on threads, so that a slow provider holds up only its own task."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from queue import Empty, SimpleQueue

from app.settings import BROKERS
from app.wiring import System
from consumers.inventory import RESERVE
from shared.domain.outcomes import Failure, Outcome, Transient
from shared.engine.job import Job
from shared.engine.step import DeadLetter, Verdict
from shared.ports import Delivery

_WAIT_SECONDS = 0.1

_Claim = tuple[Delivery, Job]


def is_at_home(system: System) -> bool:
    """Whether one SQLite file holds the ledger, the queues and the topic. The providers may be anywhere."""
    return not system.settings.given("storage", *BROKERS)


def together(system: System) -> AbstractContextManager[None]:
    return system.ledger.outbox.within(system.adapters.database) if is_at_home(system) else nullcontext()


def settle(delivery: Delivery, verdict: Verdict) -> None:
    with suppress(Transient):  # the lock is lost, so the message comes again and is a duplicate
        if isinstance(verdict, DeadLetter):
            delivery.dead_letter(verdict.reason, verdict.description)
        else:
            delivery.complete()


class AttemptsAtHome:
    """One transaction commits the attempts that have ended, and claims as many as there are threads for.

    So every claim is durable just before its effect starts, and yet many share a wait for the disk.
    """

    def __init__(self, system: System) -> None:
        self._system = system
        self._at_once = system.settings.concurrency
        self._pool = ThreadPoolExecutor(self._at_once * len(system.flow.tasks))
        self._in_turn = ThreadPoolExecutor(1)
        self._running: Counter[str] = Counter()
        self._ended: SimpleQueue[tuple[Delivery, Job, Outcome | BaseException]] = SimpleQueue()

    def turn(self, ready: Iterable[str]) -> bool:
        """`ready` are the tasks with messages that are due. False if there was nothing to do or wait for."""
        steps, queues = self._system.steps, self._system.adapters.queues
        ready = [task for task in ready if self._running[task] < self._at_once]
        if not ready and not self._running.total():
            return False
        ended, claimed = self._collect(wait=not ready), []
        with together(self._system):
            for delivery, job, ending in ended:
                if not isinstance(ending, Outcome | Failure):
                    raise ending
                settle(delivery, steps.finish(job, ending))
            for task in ready:
                with queues.receive(task, self._at_once - self._running[task]) as deliveries:
                    for delivery in deliveries:
                        if isinstance(begun := steps.begin(task, delivery.message), Job):
                            claimed.append((delivery, begun))
                        else:
                            settle(delivery, begun)
        self._start(claimed)
        return True

    def finish(self) -> None:
        """Let the attempts that are under way end, and start no more."""
        while self.turn(()):
            pass

    def _start(self, claimed: Sequence[_Claim]) -> None:
        on_stock = []
        for delivery, job in claimed:
            self._running[delivery.queue] += 1
            if _shares_a_table(self._system, delivery.queue):
                on_stock.append((delivery, job))
            else:
                self._pool.submit(self._perform, [(delivery, job)], nullcontext())
        if on_stock:
            self._in_turn.submit(self._perform, on_stock, self._system.adapters.database)

    def _collect(self, *, wait: bool) -> Sequence[tuple[Delivery, Job, Outcome | BaseException]]:
        ended = []
        with suppress(Empty):
            ended.append(self._ended.get(wait, _WAIT_SECONDS))
            while True:
                ended.append(self._ended.get_nowait())
        self._running.subtract(delivery.queue for delivery, _, _ in ended)
        return ended

    def _perform(self, claimed: Sequence[_Claim], transaction: AbstractContextManager[None]) -> None:
        endings: list[Outcome | BaseException]
        try:
            with transaction:
                endings = [self._system.steps.perform(job) for _, job in claimed]
        except BaseException as error:  # it is raised again on the worker's own thread
            endings = [error] * len(claimed)
        for (delivery, job), ending in zip(claimed, endings, strict=True):
            self._ended.put((delivery, job, ending))


class RemoteAttempts:
    """Where the ledger or the queues are across a network, each message has a thread from claim to commit."""

    def __init__(self, system: System) -> None:
        self._system = system

    def turn(self, ready: Iterable[str]) -> bool:
        return bool(sum(map(self._handle, ready)))

    def finish(self) -> None:
        """Nothing outlasts its turn."""

    def _handle(self, task: str) -> int:
        system, at_once = self._system, self._system.settings.concurrency
        threads = 1 if _shares_a_table(system, task) else at_once
        with (
            system.adapters.queues.receive(task, 2 * at_once) as deliveries,
            ThreadPoolExecutor(threads) as pool,
        ):
            verdicts = pool.map(lambda delivery: system.steps.handle(task, delivery.message), deliveries)
            for delivery, verdict in zip(deliveries, verdicts, strict=True):
                settle(delivery, verdict)
        return len(deliveries)


def _shares_a_table(system: System, task: str) -> bool:
    """Attempts on Daicho's own stock take turns, so that the last unit goes to the earliest order."""
    return system.flow.tasks[task].owner == RESERVE.owner and system.adapters.own_stock is not None

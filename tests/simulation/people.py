"""Operators. While faults last they do anything at any moment, but they never lie. Then they tidy up."""

from collections import Counter
from contextlib import suppress
from functools import partial

from shared.domain.ids import letter_id
from shared.domain.messages import reservation_key
from shared.domain.outcomes import Action, Failure, Kind
from shared.engine import register
from shared.engine.actor import Actor, Refused
from shared.engine.remedies import remedies
from tests.harness import Crash
from tests.simulation.scheduler import MINUTE, Errand
from tests.tasks import Task

NAMES = ("aoi", "ben")


class People:
    def __init__(self, world, order_ids):
        self._world = world
        self._scheduler = world.scheduler
        self._order_ids = order_ids
        self._commands = Counter()
        self.told = {}
        """Whether the product said that an action on an order was taken, by the action's unique reason."""

    def meddle(self, duration):
        scheduler, random = self._scheduler, self._scheduler.random
        for _ in range(random.choice((0, 12, 30, 30))):
            self._start(self._poke_at_register, random.uniform(0, duration))
        for _ in range(random.choice((0, 2, 5))):
            self._start(self._cancel, scheduler.span(5, duration))
        for _ in range(random.choice((0, 0, 4))):
            self._start(self._erase, scheduler.span(5, duration))
        for _ in range(random.choice((0, 0, 1, 3))):
            task, at = random.choice(list(Task)), scheduler.span(0.5, duration / 2)
            self._start(partial(self._switch, "pause", task), at)
            self._start(partial(self._switch, "resume", task), at + scheduler.span(0.5, duration / 2))

    def tidy_up(self):
        self._start(self._work_register, 0)

    def _poke_at_register(self, system):
        random = self._scheduler.random
        for entry in list(register.entries(system.ledger)):
            system.clock.sleep(self._scheduler.span(0.1, MINUTE))  # so what they saw may be out of date
            sensible = remedies(entry) if self._scheduler.chance(0.85) else ()
            self._act(system, entry, random.choice(sensible[:1] + sensible or list(Action)))

    def _work_register(self, system):
        for task, pause in system.pauses.all().items():
            if not pause.by_breaker:  # the breaker must lift its own
                self._switch("resume", task, system)
        for entry in list(register.entries(system.ledger)):
            if actions := remedies(entry):
                self._act(system, entry, Action.DISCARD if entry.cause == "unknown SKU" else actions[0])

    def _act(self, system, entry, action):
        evidence = self._evidence(system, entry) if action is Action.RESOLVE else {}
        if evidence is not None:
            self._command(system, action, f"{entry.owner} {entry.subject}", entry, **evidence)

    def _evidence(self, system, entry):
        """What a person can truthfully say, after doing the work by hand if need be. None if nothing yet."""
        world = self._world
        if entry.kind is Kind.IN_DOUBT:
            accepted_at = world.direct.ledger.read(entry.owner).order.accepted_at
            letter = letter_id(entry.task, entry.owner, accepted_at)
            # Nothing can stop a letter that a stalled worker is handing over, so they wait for that worker.
            return None if world.relay.in_hand[letter] else {"sent": world.relay.log[letter] > 0}
        if entry.task == Task.REFUND_PAYMENT:
            return {"reference": "dashboard"} if world.gateway.undo_by_hand(entry.owner) else None
        if entry.task == Task.RELEASE_STOCK:
            system.adapters.stock.release(reservation_key(entry.owner, int(entry.subject.partition(":v")[2])))
            return {"reference": "warehouse"}
        return {}

    def _cancel(self, system):
        order_id = self._scheduler.random.choice(self._order_ids)
        self._command(system, "cancel", order_id, order_id)

    def _erase(self, system):
        order_id = self._scheduler.random.choice(self._order_ids)
        if system.eraser.erase(order_id, self._signature()):
            self._scheduler.log("operator: erase", order_id)

    def _switch(self, verb, task, system):
        self._scheduler.log(f"operator: {verb}", task)
        getattr(system.operator(self._signature()), verb)(task)

    def _command(self, system, verb, detail, target, **options):
        by = self._signature()
        try:
            getattr(system.operator(by), verb)(target, **options)
        except Refused as refusal:
            self.told[by.reason] = False
            self._scheduler.log("operator refused", f"to {verb} {detail} ({by.reason}): {refusal}")
        else:
            self.told[by.reason] = True
            self._scheduler.log(f"operator: {verb}", f"{detail} {options or ''} ({by.reason})")

    def _signature(self):
        name = self._scheduler.errand.who
        self._commands[name] += 1
        return Actor(name, f"{name} #{self._commands[name]}")

    def _start(self, work, delay):
        """Each sitting is a process of its own, as on the command line."""

        def thread():
            with suppress(Crash, Failure):
                work(self._world.start_process(frailty=3))

        self._scheduler.spawn(Errand(self._scheduler.random.choice(NAMES)), thread, delay)

"""Loses the ledger in the middle of the storm, with or without the files, and follows docs/backup.md.

The models follow one ledger's history, so this judges only by what reaches the world outside: nothing may
be charged, repaid, shipped, mailed or numbered twice. People answer truly, from what they remember.
"""

from collections import Counter
from contextlib import suppress

from daicho.domain.outcomes import NEEDS_APPROVAL, Action, Kind
from daicho.engine import register
from daicho.engine.actor import Actor, Refused
from daicho.engine.isolation import UNEXPECTED
from daicho.engine.restored import FILES_LOST, MOVED_ON
from daicho_orders.account import account_of
from daicho_orders.account.records import TAG_OF_THE_REST, tag_of
from daicho_orders.books.documents import documents_of
from daicho_orders.documents.credits import record_in
from daicho_orders.domain import paths
from daicho_orders.domain.paths import TABLES
from tests.simulation.scheduler import MINUTE, require
from tests.simulation.stand_ins import said_in

LOSSES_IN_FLIGHT = ("ledger", "tables", "ledger and files", "tables and files")
_RESTORED = "restored"
_BY = Actor("dai", "the ledger was lost")


class LossInFlight:
    def __init__(self, world, shop, models, workers, disaster):
        self._world, self._shop, self._models = world, shop, models
        self._workers, self._disaster, self._scheduler = workers, disaster, world.scheduler
        self._loss = self._scheduler.random.choice(LOSSES_IN_FLIGHT)
        self._done = Counter()
        """This counts each effect in the world outside, over both ledgers."""
        self._repaid_by_hand, self._cancelled, self._erased = set(), set(), set()
        self._stopped_at = None
        self._listen(world.gateway, "on_charge", self._on_charge)
        self._listen(world.relay, "watcher", self._on_letter)
        self._listen(world.files, "watcher", self._on_file)

    def play(self):
        scheduler = self._scheduler
        scheduler.run_for(scheduler.span(5, 10 * MINUTE))
        self._disaster.export()
        scheduler.run_for(scheduler.span(0.1, 14 * MINUTE))
        handlers = self._stop_everything()
        self._lose()
        self._disaster.as_a_person(self._disaster.restore)
        self._workers.restart()
        self._world.bus.handler, self._world.grid.handler, self._world.gateway.on_webhook = handlers
        for order_id in self._models:
            self._shop.send_again(order_id)
        scheduler.run_for(MINUTE)
        self._disaster.as_a_person(self._disaster.resume)
        for _ in range(8):
            self._workers.run_timers()
            scheduler.run_for(4 * MINUTE)
            self._disaster.as_a_person(self._work_the_register)
        for order_id in self._models:
            self._check(self._world.direct.ledger.read(order_id))

    def _listen(self, fake, hook, also):
        first = getattr(fake, hook)
        setattr(fake, hook, lambda *arguments: (first(*arguments), also(*arguments)))

    def _stop_everything(self):
        """Every process dies where it stands, and the shop holds its events. Returns the handlers."""
        world, scheduler = self._world, self._scheduler
        handlers = world.bus.handler, world.grid.handler, world.gateway.on_webhook
        self._stopped_at = scheduler.now
        world.weather.clear()
        world.stop()
        scheduler.stop()
        scheduler.threads.clear()
        for model in self._models.values():
            self._remember(model)
        for table in world.tables.values():
            table.watcher = lambda writes: None
        world.gateway.on_charge, world.gateway.on_refund = self._on_charge, self._on_refund
        world.relay.watcher, world.files.watcher = self._on_letter, self._on_file
        world.gateway.on_cancel = world.partner.watcher = self._shop.have_typed = lambda *_: None
        world.bus.handler = world.gateway.on_webhook = lambda *_: None
        world.grid.handler = lambda subscriber, body, report: report(True)
        scheduler.run_for(30 * MINUTE)  # requests that were on their way still land
        return handlers

    def _remember(self, model):
        if model.reason:
            self._cancelled.add(model.id)
        order = self._world.direct.ledger.read(model.id)
        if order.is_accepted and not order.details and order.row.erased_at:
            self._erased.add(model.id)
        ids = {
            report.instance: report.meant.id
            for report in model.known.reports.values()
            if hasattr(report.meant, "id")
        }
        for settlement in (settlement for settlement in model.known.settlements if settlement.paid_back):
            task, _, instance = settlement.purpose.partition(":")
            if task.startswith("refund-"):
                self._repaid_by_hand.add((model.id, tag_of(ids[instance]) if instance else TAG_OF_THE_REST))

    def _lose(self):
        self._scheduler.log(f"lost in flight: {self._loss}")
        for name in TABLES if self._loss.startswith("tables") else ["ledger"]:
            self._world.tables[name].clear()
        if self._loss.endswith("files"):
            self._world.files.contents.clear()

    # What reaches the world outside

    def _once(self, *effect):
        self._done[effect] += 1
        require(self._done[effect] == 1, _RESTORED, f"twice: {effect}")

    def _on_charge(self, payment):
        self._once("charged", payment.order_id)

    def _on_refund(self, payment, refund):
        is_repaid = (payment.order_id, refund.tag) in self._repaid_by_hand
        is_the_lost_ledgers = self._scheduler.errand.started < self._stopped_at  # its request lands late
        require(
            not is_repaid or is_the_lost_ledgers,
            _RESTORED,
            f"{refund.id} of {payment.order_id} had been repaid by hand",
        )

    def _on_letter(self, letter):
        errand = self._scheduler.errand
        self._once(*self._letter(errand.order_id, errand.purpose, errand.instance))

    def _letter(self, order_id, task, instance):
        """The two ledgers may number an order's reports differently, and the customer knows no numbers."""
        if not instance:
            return "mailed", order_id, task, instance
        order = self._world.direct.ledger.read(order_id)
        if task != "notify-refund":
            report = order.facts[instance]  # a corrected one has the id of the one that was withdrawn
            return "mailed", order_id, task, report.id, report.content_hash
        refund = account_of(order).refund(instance)
        made = refund.at_the_gateway
        return "mailed", order_id, task, (made.tag or made.id) if made else refund.tag

    def _on_file(self, name, before, content):
        if not content or before is not None or self._scheduler.errand.purpose == "restore":
            return
        if record := record_in(content):
            self._once("numbered", record.number)
        elif name.startswith(paths.SHIPPING) and ".void." not in name:
            self._once("shipped", name)

    # People

    def _work_the_register(self, system):
        for entry in list(register.entries(system.ledger)):
            with suppress(Refused):
                self._answer(system.operator(_BY), entry)

    def _answer(self, operator, entry):
        task, _, instance = entry.subject.partition(":")
        if entry.cause == FILES_LOST:
            operator.resolve(entry, reference="repeated")
        elif entry.cause == MOVED_ON:
            # Where the void notice survives, Daicho must find the cancellation by itself.
            is_told = entry.owner in self._cancelled and not self._world.files.read(
                paths.shipping_void(entry.owner)
            )
            self._scheduler.log("released in flight", entry.owner, "to cancel" * is_told, entry.reason)
            (operator.discard if is_told else operator.replay)(entry)
        elif entry.kind is Kind.IN_DOUBT:
            is_mail = task != "issue-documents"
            effect = self._letter(entry.owner, task, instance) if is_mail else _shipped(entry.owner)
            self._scheduler.log(f"asked after a loss: {'mail' if is_mail else 'documents'}", effect)
            operator.resolve(entry, sent=bool(self._done[effect]))
        elif entry.cause == NEEDS_APPROVAL:
            facts = self._world.direct.ledger.read(entry.owner).facts
            tag = tag_of(facts[instance].id) if instance else TAG_OF_THE_REST
            if entry.task == "cancel" or (entry.owner, tag) not in self._repaid_by_hand:
                self._world.direct.operator(Actor("eri", "asked again")).approve(entry)
        elif entry.kind is not Kind.DECISION and Action.REPLAY in entry.actions and entry.cause != UNEXPECTED:
            operator.replay(entry)

    def _check(self, order):
        files, entries = self._world.files, [entry.reason for entry in order.open_entries]
        self._scheduler.log("after the restore", order.id, order.is_accepted and order.state, entries)
        bugs = [entry.reason for entry in order.open_entries if entry.cause == UNEXPECTED]
        require(not bugs, _RESTORED, f"{order.id}: {bugs}")
        if not order.is_accepted:
            return
        has_files = not self._loss.endswith("files")
        require(
            not (has_files and order.id in self._erased and order.details), _RESTORED, f"{order.id} is back"
        )
        if entries:
            return
        require(not order.is_held, _RESTORED, f"{order.id} is held, and no entry says so")
        stuck = [operation.name for operation in order.open_operations if operation.status != "waiting"]
        require(not stuck, _RESTORED, f"{order.id} does not finish {stuck}")
        if files.read(paths.shipping_void(order.id)):
            require(order.reason, _RESTORED, f"{order.id} is void, and not cancelled")
        own = (name for name in files.contents if name.startswith(f"{paths.INVOICES}/invoice-{order.id}."))
        issued = {name: said_in(files.read(name))["total"] for name in own if record_in(files.read(name))}
        documents = documents_of(order, self._world.settings.shop, files)
        booked = {
            document.file: str(document.bill.total) for document in documents if document.file in issued
        }
        require(booked == issued, _RESTORED, f"the books have {booked}, and the documents {issued}")


def _shipped(order_id):
    return "shipped", paths.shipping_instruction(order_id)

"""Checks each effect at the instant it lands, against the books of the other outside systems."""

from collections import Counter, defaultdict

from shared.domain import paths
from shared.domain.states import State
from shared.ports.payments import PaymentStatus
from tests.simulation.faults import MAX_SKEW
from tests.simulation.people import NAMES
from tests.simulation.scheduler import require
from tests.simulation.warehouse import Warehouse
from tests.simulation.world import REFUND_LIMIT
from tests.tasks import Task


class Effects:
    def __init__(self, world, shop, records):
        self._world = world
        self._scheduler = world.scheduler
        self._shop = shop
        self._records = records
        self._ever_held = defaultdict(list)
        self.done = Counter()
        """By order and effect."""
        self.warehouse = Warehouse(world.scheduler, shop.counts, self._on_hold)
        world.tables["stock"].watcher = self.warehouse.watch
        world.gateway.on_charge, world.gateway.on_refund = self._on_charge, self._on_refund
        world.files.watcher, world.relay.watcher = self._on_file, self._on_letter
        records.on_cancelled = self.require_undone

    def money(self, order_id):
        return sum(it.taken - it.refunded for it in self._world.gateway.of_order(order_id))

    def require_undone(self, order_id):
        gateway, read = self._world.gateway, self._world.files.read
        require(not self.warehouse.holdings(order_id), "balanced", f"{order_id} is cancelled and holds stock")
        require(not self.money(order_id), "balanced", f"{order_id} is cancelled and holds money")
        for payment in gateway.of_order(order_id):
            on_hold = payment.status is PaymentStatus.OPEN and payment.id in gateway.authorisations.values()
            unsettled = on_hold or payment.status is PaymentStatus.PROCESSING
            require(
                not unsettled, "balanced", f"{order_id} is cancelled and {payment.id} is {payment.status}"
            )
        for document, notice in (
            (paths.invoice, paths.return_invoice),
            (paths.shipping_instruction, paths.shipping_void),
        ):
            stands = read(document(order_id)) and not read(notice(order_id))
            require(not stands, "balanced", f"{order_id} is cancelled and {document(order_id)} stands")

    def _on_hold(self, order_id, version):
        self._going_forward(order_id, "stock held")
        held = self.warehouse.holdings(order_id)
        require(len(held) == 1, "once", f"{order_id} holds stock for versions {list(held)}")
        self._ever_held[order_id].append((version, held[version]))

    def _on_charge(self, payment):
        order_id, order = payment.order_id, self._records.content(payment.order_id)
        self._once(order_id, "charged", f"GBP {payment.taken} in {payment.id}")
        self._going_forward(order_id, "charged")
        require(payment.taken == order.total, "balanced", f"{order_id} comes to {order.total}")
        # A charge that was under way when its order was cancelled may land after the release. It is refunded.
        cancelling = self._records.state(order_id) is State.CANCELLING
        held = self._ever_held[order_id] if cancelling else self.warehouse.holdings(order_id).items()
        require((order.version, order.goods) in held, "in order", f"{order_id} was charged without its stock")

    def _on_refund(self, payment):
        order_id = payment.order_id
        self._once(order_id, "refunded", f"GBP {payment.refunded} in {payment.id}")
        cancelling = self._records.state(order_id) is State.CANCELLING
        require(cancelling, "in order", f"{order_id} was refunded without being cancelled")
        if payment.refunded > REFUND_LIMIT and self._scheduler.errand.who not in NAMES:
            require(
                order_id in self._records.approved, "accountable", f"nobody approved refunding {order_id}"
            )

    def _on_file(self, name, before, content):
        folder = name.partition("/")[0]
        if folder == paths.REJECTED and content is None:
            require(name in self._records.erasable, "nothing silent", f"{name} was deleted while in use")
        if folder not in (paths.INVOICES, paths.SHIPPING):
            return
        if folder == paths.SHIPPING and before and content == paths.PLACEHOLDER:
            order_id = self._shop.orders[before.decode()].order_id
            require(self._records.is_erased(order_id), "nothing silent", f"{name} was emptied while in use")
            return
        if before == content == paths.PLACEHOLDER:  # by two erasures at once
            return
        require(before is None, "once", f"{name} was overwritten or deleted")
        if content == paths.PLACEHOLDER or ".void." in name:
            self._scheduler.log("void notice" if content else "placeholder", name)
            return
        order = self._shop.orders[content.decode()]
        order_id = order.order_id
        self._once(order_id, "invoiced" if folder == paths.INVOICES else "shipping instructed")
        self._going_forward(order_id, f"{name} written")
        require(order is self._records.content(order_id), "never backwards", f"{name} is of another version")
        paid = self.money(order_id) == (order.total if order.by_gateway else 0)
        require(paid, "in order", f"{name} was written without payment")
        stocked = self.warehouse.holdings(order_id) == {order.version: order.goods}
        require(stocked, "in order", f"{name} was written without stock")

    def _on_letter(self, letter):
        order_id = self._shop.orders[letter.text].order_id
        self._once(order_id, letter.subject)
        if letter.subject == Task.SEND_CORRECTION:
            self.require_undone(order_id)
            return
        self._in_time(order_id, "confirmed")
        issued = self.done[order_id, "invoiced"] and self.done[order_id, "shipping instructed"]
        require(issued and letter.attachments, "in order", f"{order_id} was confirmed without documents")

    def _once(self, order_id, effect, detail=""):
        self._scheduler.log(f"effect: {effect}", f"{order_id} {detail}")
        self.done[order_id, effect] += 1
        require(self.done[order_id, effect] == 1, "once", f"{order_id}: {effect} twice")

    def _going_forward(self, order_id, what):
        cancelled = self._records.state(order_id) is State.CANCELLED
        require(not cancelled, "balanced", f"{what} after {order_id} was cancelled")
        self._in_time(order_id, what)

    def _in_time(self, order_id, what):
        """A worker that took its message in time may finish late."""
        deadline = self._records.go_ahead[order_id] + self._world.settings.expiry.total_seconds()
        in_time = self._scheduler.errand.started <= deadline + 2 * MAX_SKEW + 1
        require(in_time, "never backwards", f"{what} after {order_id} had expired")

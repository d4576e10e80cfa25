"""Checks each effect at the instant it lands, against the model and the other outside systems' books."""

import csv
from collections import Counter
from decimal import Decimal
from functools import reduce
from operator import or_

from daicho_orders.domain import paths
from daicho_orders.domain.states import State
from daicho_orders.ports.payments import DisputeStatus, PaymentStatus
from tests.simulation.deploys import LONGER_FLOW
from tests.simulation.gateway import CAN_BE_TAKEN, refundable
from tests.simulation.inputs import Refund, count
from tests.simulation.model import CHARGED_BY_DAICHO
from tests.simulation.remainder import Figures
from tests.simulation.scheduler import MINUTE, require
from tests.simulation.stand_ins import said_in
from tests.simulation.standing import THE_REST
from tests.simulation.world import REFUND_LIMIT

LEASE = 3 * MINUTE


class Effects:
    def __init__(self, world, models, records, warehouse):
        self._world = world
        self._scheduler = world.scheduler
        self._models = models
        self._records = records
        self._warehouse = warehouse
        self._done = set()
        self.documents = {order_id: {} for order_id in models}
        """These are the figures of each invoice and return invoice, by order and operation."""
        warehouse.on_hold, warehouse.on_release = self._on_hold, self._on_release
        world.gateway.on_charge, world.gateway.on_refund = self._on_charge, self._on_refund
        world.gateway.on_cancel = self._on_cancel
        world.files.watcher, world.partner.watcher = self._on_file, self._on_partner
        records.on_finished = self.check_finished

    def has_happened(self, model, effect):
        return (model.id, effect) in self._done

    def once(self, model, effect, *details):
        self._scheduler.log(f"effect: {effect.partition(':')[0]}", model.id, *details)
        require(not self.has_happened(model, effect), "once", f"{model.id}: {effect} twice")
        self._done.add((model.id, effect))

    def check_finished(self, model):
        if model.reason:
            self.require_undone(model)
            for payment in model.payments:
                # Nobody else knows of a payment that an attempt prepared and did not live to store.
                is_named = any(order.payment.id == payment.id for order in model.versions)
                is_open = payment.status in CAN_BE_TAKEN and (
                    is_named or payment.status is not PaymentStatus.OPEN
                )
                require(
                    not is_open, "balanced", f"{model.id} is cancelled, and {payment.id} is {payment.status}"
                )
            return
        issued = self.has_happened(model, "invoiced") and self.has_happened(model, "shipping instructed")
        voided = self._world.files.read(paths.shipping_void(model.id))
        is_whole = self._is_stocked(model) and issued and not voided
        require(is_whole, "balanced", f"{model.id} is completed, and not all there")

    def require_undone(self, model):
        read, cancelled = self._world.files.read, f"{model.id} is cancelled, and"
        held, ordered = self._warehouse.held(model.id), model.order.goods
        is_released = any(
            held <= ordered - standing.goods.never_left for standing in model.since(model.cancelled_at)
        )
        require(is_released, "balanced", f"{cancelled} holds stock")
        for document, notice in (
            (paths.invoice, paths.return_invoice),
            (paths.shipping_instruction, paths.shipping_void),
        ):
            stands = read(document(model.id)) and not read(notice(model.id))
            require(not stands, "balanced", f"{cancelled} {document(model.id)} stands")

    def require_timely(self, model, what):
        """A worker may finish after the expiry. Only one that overruns its lease outlasts a cancellation."""
        errand, skew = self._scheduler.errand, self._world.weather.skew
        in_time = errand.started <= model.go_ahead_between[1] + self._world.expiry + 2 * skew + 1
        require(in_time, "never backwards", f"{what} after {model.id} had expired")
        if model.reason:
            overran = errand.gave_up or model.cancelled_at >= errand.started + LEASE - 2 * skew
            require(overran, "in order", f"{what} after the cancellation of {model.id} had begun")

    def _going_forward(self, model, what):
        require(model.state != State.CANCELLED, "balanced", f"{what} after {model.id} was cancelled")
        self.require_timely(model, what)

    def _is_stocked(self, model):
        held = self._warehouse.held(model.id)
        return model.order.goods - model.known.restocked <= held <= model.order.goods

    def _on_hold(self, order_id, version, held):
        model = self._models[order_id]
        self._going_forward(model, "stock held")
        # An attempt that was overtaken may have read a later version. It is released either way.
        wanted = reduce(or_, (it.goods for it in model.versions if it.version >= version))
        require(held <= wanted, "balanced", f"version {version} of {order_id} holds {dict(held)}")

    def _on_release(self, order_id, version, before):
        model, errand = self._models[order_id], self._scheduler.errand
        held, report = self._warehouse.held(order_id), model.known.reports.get(errand.instance)
        if report and isinstance(report.meant, Refund):
            is_due = (report.credit or report.is_late) and before - held <= report.meant.restocked
            require(is_due, "balanced", f"{report.meant.id} put {dict(before - held)} back on sale")
        elif model.reason:
            is_instructed = self._world.files.history.get(paths.shipping_instruction(order_id))
            is_void = not is_instructed or self._world.files.read(paths.shipping_void(order_id))
            is_in_order = is_void or errand.purpose != "release-stock"
            require(
                is_in_order, "in order", f"{order_id} lost its stock while its shipping instruction stood"
            )
            require(
                self.must_stay_out(model) & before <= held,
                "balanced",
                f"{order_id} released goods that are gone",
            )
        else:
            wanted = before & model.order.goods - model.known.restocked
            for later in (order for order in model.versions if order.version > version):
                wanted &= later.goods
            require(wanted <= held, "balanced", f"{order_id} lost stock that it wants")

    def must_stay_out(self, model):
        """Returns the goods that had left, or were refunded and not restocked, when the rest was released."""
        if not model.was_reserved:
            return Counter()
        began = min(
            (time for time in model.attempts.get("release-stock", ()) if time >= model.cancelled_at),
            default=model.cancelled_at,
        )
        free = reduce(
            or_, (standing.goods.never_left for standing in model.since(began) if standing.is_cancelled)
        )
        return model.order.goods - free - model.known.restocked

    def _on_charge(self, payment):
        model = self._models[payment.order_id]
        order = model.order
        self.once(model, "charged", f"GBP {payment.amount} in {payment.id}")
        self._going_forward(model, "charged")
        is_named = order.payment.kind in CHARGED_BY_DAICHO and order.payment.id in (None, payment.id)
        require(is_named, "justified", f"{model.id} does not ask for {payment.id} to be taken")
        require(payment.amount == order.total, "balanced", f"{model.id} comes to {order.total}")
        # A charge that was under way when its order was cancelled may land after the release. It is refunded.
        require(
            model.reason or self._is_stocked(model), "in order", f"{model.id} was charged without its stock"
        )

    def _on_cancel(self, payment):
        """Money that arrives while an attempt is under way may escape it."""
        errand = self._scheduler.errand
        was_funded = self._world.gateway.as_it_was(payment.id, errand.started)[0].funded
        is_asked = not was_funded or self._models[errand.order_id].reason
        require(is_asked, "balanced", f"{payment.id} is partly funded, and was cancelled unasked")

    def _on_refund(self, payment, refund):
        if refund.tag is None:
            return
        model, errand = self._models[payment.order_id], self._scheduler.errand
        self.once(model, f"refunded:{errand.operation}", f"GBP {refund.amount} in {refund.id}")
        due = {
            min(standing.share_of(errand.operation), refundable(own))
            for standing in model.since(errand.started)
            if (own := model.own_payment(standing)) and not standing.disputed(DisputeStatus.OPEN)
        }
        problem = f"{errand.operation} of {model.id} paid back {refund.amount}, and owed {due}"
        require(refund.amount in due, "once" if refund.amount > max(due, default=0) else "balanced", problem)
        model.refunded_by.add(errand.operation)
        model.explain(refund.id, errand.operation)
        if errand.operation == THE_REST:
            require(model.reason, "in order", f"{model.id} was refunded uncancelled")
            is_instructed = self.has_happened(model, "shipping instructed")
            is_void = not is_instructed or self._world.files.read(paths.shipping_void(model.id))
            require(is_void, "in order", f"{model.id} was refunded while its shipping instruction stood")
        else:
            require(
                self.has_happened(model, "invoiced"),
                "in order",
                f"{errand.operation} came before the invoice",
            )
        if sum(made.amount for made in payment.refunds if made.tag) > REFUND_LIMIT:
            require(model.approvers, "accountable", f"nobody approved refunding {model.id}")

    def _on_file(self, name, before, content):
        folder = name.partition("/")[0]
        if folder == paths.REJECTED and content is None:
            require(self._records.may_be_deleted(name), "nothing silent", f"{name} was deleted while in use")
        if folder not in (paths.INVOICES, paths.SHIPPING):
            return
        model = self._models[name.partition("-")[2].partition(".")[0]]
        if folder == paths.SHIPPING and before is not None and ".void." not in name:
            if content == paths.PLACEHOLDER:
                require(model.erased_at, "nothing silent", f"{name} was emptied while in use")
            else:
                self._on_new_instruction(model, before, content)
            return
        require(before is None, "once", f"{name} was overwritten or deleted")
        if content == paths.PLACEHOLDER or ".void." in name:
            self._scheduler.log("void notice" if content else "placeholder", name)
            require(model.reason, "justified", f"{model.id} was voided uncancelled")
        if not content:
            return
        if ".void." in name or ".return-" in name:
            if folder == paths.INVOICES:
                self._on_return_invoice(model, said_in(content))
        elif folder == paths.INVOICES:
            self._on_document(model, "invoiced")
            self._require_figures(model, said_in(content), Figures.of_all(model.order), model.order.goods)
        else:
            self._on_document(model, "shipping instructed")
            self._on_instruction(model, content)
            self.version_in(model, content)

    def _on_document(self, model, effect):
        self.once(model, effect)
        self._going_forward(model, effect)
        require(self._is_stocked(model), "in order", f"{model.id}: {effect} without its stock")
        started = self._scheduler.errand.started
        has_the_money = any(standing.has_the_money for standing in model.since(started))
        if self._world.hold and (own := model.own_payment(model.known)):  # Daicho must have looked again
            states = self._world.gateway.as_it_was(own.id, started)
            has_the_money &= any(
                all(it.status is DisputeStatus.WON for it in state.disputes) for state in states
            )
        require(has_the_money or model.may_ship_unpaid, "in order", f"{model.id}: {effect} without its money")
        held_until = model.accepted_between[0] + self._world.hold - 2 * self._world.weather.skew - 1
        require(self._scheduler.now >= held_until, "in order", f"{model.id}: {effect} during the hold")

    def _on_new_instruction(self, model, before, content):
        self._scheduler.log("instruction replaced", model.id)
        require(before and not model.erased_at, "never backwards", f"{model.id} is instructed again")
        require(model.approvers, "accountable", f"nobody approved a new instruction for {model.id}")
        new, old = self.version_in(model, content), _version_of(before)
        is_newer = None in (new, old) or new >= old
        require(is_newer, "never backwards", f"an older instruction for {model.id} replaced a newer one")

    def _on_instruction(self, model, content):
        """An attempt that is to send the whole order stores no checkpoint, and may overtake one that does."""
        said, model.instruction_stored = _goods_and_amount(content), (None, None)
        if model.instructed and said == _as_written(model.instructed.instruction):
            return
        standings = model.since(self._scheduler.errand.started)
        whole = (standing for standing in standings if standing.instruction[0] == model.order.goods)
        found = next((standing for standing in whole if _as_written(standing.instruction) == said), None)
        require(found, "justified", f"{model.id} is instructed to send {said}")
        model.instruct(found)
        model.update(called_off_in_time=None)

    def version_in(self, model, instruction):
        """Requires that the shipping instruction says what that version does. None if it has no rows."""
        rows, version = _rows_of(instruction), _version_of(instruction)
        addresses = [order.address for order in model.versions if order.version == version]
        said, due = _goods_and_amount(instruction), _as_written(model.instructed.instruction)
        is_right = said == due and all([row["address"]] == addresses for row in rows)
        problem = f"{model.id} is instructed to send {said}, not {due}"
        require(is_right, "justified", problem)
        return version

    def _on_return_invoice(self, model, document):
        known, errand = model.known, self._scheduler.errand
        self.once(model, f"credited:{errand.operation}", document)
        if document == "never invoiced":
            require(not self.has_happened(model, "invoiced"), "justified", f"{model.id} has an invoice")
        elif report := known.reports.get(errand.instance):
            self._require_figures(model, document, report.credit, report.meant.goods)
        else:
            left = known.remainder.left
            lines = count((model.order.numbered[number].sku, units) for number, units in left.units.items())
            lines = Counter() if model.erased_at else lines
            self._require_figures(model, document, left, lines if known.granted else None)

    def _require_figures(self, model, document, figures, goods):
        operation = self._scheduler.errand.operation
        bands = [
            (rate and Decimal(rate), Decimal(amount), Decimal(tax)) for rate, amount, tax in document["bands"]
        ]
        amounts, taxes = (
            +count((rate, amount) for rate, amount, _ in bands),
            +count((rate, tax) for rate, _, tax in bands),
        )
        said = Decimal(document["total"]), Decimal(document["gift_card"]), amounts, taxes
        is_right = said == (figures.money, figures.gift_card, figures.amounts, figures.taxes)
        problem = f"{operation} of {model.id} wrote {document}, not {figures}"
        require(is_right and document["goods"] == goods, "justified", problem)
        self.documents[model.id][operation] = figures

    def _on_partner(self, order_id, what):
        model = self._models[order_id]
        self._scheduler.log(what, order_id)
        if what == "points revoked":
            require(model.reason, "justified", f"{order_id} lost its points uncancelled")
            return
        require(State.BILLED in model.entered, "in order", f"{order_id}: {what} before payment")
        added_at = min(min(it.times) for it in self._world.deploys if it.flow is LONGER_FLOW)
        was_finished = model.entered.get(State.COMPLETED, added_at) < added_at
        require(
            not was_finished,
            "never backwards",
            f"{order_id}: {what}, though it had finished before the deploy",
        )


def _rows_of(instruction):
    return list(csv.DictReader(instruction.decode("utf-8-sig").splitlines()))


def _goods_and_amount(instruction):
    rows = _rows_of(instruction)
    goods = Counter({row["sku"]: int(row["quantity"]) for row in rows})
    return goods, {Decimal(row["collect_amount"] or 0) for row in rows}


def _as_written(instruction):
    """An instruction for no goods has no row that could name an amount."""
    goods, to_collect = instruction
    return goods, {to_collect for _ in goods}


def _version_of(instruction):
    return next((int(row["version"]) for row in _rows_of(instruction)), None)

"""Tells an order's model which reports, readings and grants have landed. It takes no figure on trust."""

import zlib
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

from msgspec import json

from daicho.engine.store.rows import Status
from daicho_orders.domain import paths
from daicho_orders.ports.payments import DisputeStatus, RefundStatus
from tests.clock import START
from tests.simulation.entries import UNEXPLAINED, gateway_refund_in
from tests.simulation.inputs import Refund, Shipped
from tests.simulation.scheduler import require
from tests.simulation.standing import THE_REST


class Bookkeeper:
    def __init__(self, world, shop):
        self._world, self._shop = world, shop
        self._scheduler = world.scheduler

    def on_readings(self, model, packed):
        """Each stored reading must be a state that its payment has been in, and no older than the last."""
        payments, before = [], {payment.id: payment for payment in model.known.payments}
        for reading in json.decode(zlib.decompress(packed)):
            history = [payment for _, payment in self._world.gateway.history[reading["id"]]]
            if reading.get("is_another_orders"):
                require(
                    history[-1].order_id not in (None, model.id),
                    "justified",
                    f"{reading} is no other order's",
                )
                model.others_payments.add(reading["id"])
                continue
            seen = next((payment for payment in reversed(history) if _shows(reading, payment)), None)
            require(seen, "justified", f"{model.id} has stored {reading}, which the gateway never showed")
            last = before.get(seen.id)
            require(
                not last
                or not last.taken
                or history.index(seen) >= history.index(replace(last, expires_at=None)),
                "never backwards",
                f"{model.id} has gone back to {reading}",
            )
            slip = next((payment.expires_at for payment in history if payment.expires_at), None)
            payments.append(replace(seen, expires_at=slip if "expires_at" in reading else None))
            model.open_disputes_seen += [
                dispute.id for dispute in seen.disputes if dispute.status is DisputeStatus.OPEN
            ]
        model.update(payments=tuple(payments))

    def on_fact(self, model, fact, typed):
        known = model.known
        if report := known.reports.get(fact.instance):
            if isinstance(report.meant, Shipped) and self._scheduler.errand.purpose == "erase":
                model.untracked.add(fact.instance)
            return
        is_cancelled = model.reason or fact.after_cancellation  # one commit may cancel and then take it in
        is_noticed = fact.kind == "match" and fact.origin.event_type == "gateway" and not is_cancelled
        if is_noticed and fact.id in known.refunds_of_surplus - {part.made_as for part in known.by_hand}:
            model.explain(fact.id, "surplus")  # a later cancellation has no part in it
        if fact.kind not in ("payment", "shipment", "refund"):
            return
        event_id = fact.origin.event_id
        is_found = fact.origin.event_type == "gateway"
        meant = self._found(model, fact.id) if is_found else self._shop.sent.get(event_id, typed)
        for other in known.of_kind(type(meant)):
            is_corrected = other.is_withdrawn and (other.meant != meant or typed)
            is_new = other.meant.id != meant.id or is_corrected or getattr(other.meant, "is_found", False)
            require(is_new, "once", f"{meant.id} was recorded twice")
        model.add_report(
            meant,
            fact.instance,
            self._shop.sent_at.get(event_id, (fact.at - START).total_seconds()),
        )
        if model.erased_at:
            model.untracked.add(fact.instance)
        self._scheduler.log(
            f"{fact.kind} {'late' if model.reason else 'in time' if model.order else 'early'}",
            fact.instance,
            meant,
        )

    def on_operation(self, model, operation):
        is_done, report = operation.status is Status.DONE, model.known.reports.get(operation.instance)
        if operation.task == "charge-payment":
            model.has_chosen_a_payment |= bool(operation.checkpoint)
        elif operation.task == "refund-part":
            if operation.checkpoint and not report.credit:
                self._on_grant(model, report)
            if is_done and not report.is_finished:
                self._on_finished_refund(model, report)
        elif operation.task == "issue-documents":
            self._on_instruction(model, operation)
        elif operation.task == "void-documents" and operation.checkpoint:
            instruction = self._world.direct.adapters.files.read(paths.shipping_instruction(model.id))
            require(not instruction, "justified", f"{model.id} is taken for never instructed")
            model.update(is_never_sent=True)
        elif operation.name == THE_REST and is_done and not model.is_paid_back:
            model.is_paid_back = True
            owed = [known.share_of(THE_REST) for known in model.since(self._scheduler.errand.started)]
            require(not min(owed), "balanced", f"{model.id} is cancelled, and holds GBP {owed[0]}")

    def on_entries(self, model, entries):
        model.latest_entries |= {entry.subject: entry for entry in entries}
        asked = (
            entry for entry in model.open_entries if entry.cause == UNEXPLAINED and not entry.holds_up_a_task
        )
        if (in_question := frozenset(map(gateway_refund_in, asked))) != model.known.in_question:
            model.update(in_question=in_question)

    def _found(self, model, refund_id):
        """Daicho may call a refund at the gateway one of its own only if that repays nothing."""
        known, made = model.known, model.known.gateway_refunds[refund_id]
        is_recorded = any(record.made_as == refund_id for record in known.by_hand)
        repays = (
            is_recorded or made.tag or (refund_id in self._world.dashboard_repayments and known.owed() > 0)
        )
        require(
            not repays or refund_id in model.own_refunds,
            "once",
            f"{refund_id} repays something, and is credited too",
        )
        return Refund(model.id, refund_id, (), made.amount, made_as=refund_id, is_found=True)

    def _on_grant(self, model, report):
        known = model.known
        credit = known.foreseen.get(report.instance)
        require(credit, "once", f"{report.meant.id} was granted, and {model.id} has no room for it")
        self._scheduler.log("refund granted", report.instance, credit)
        made_as = report.meant.made_as
        is_twice = made_as and not report.made_as and any(other.made_as == made_as for other in known.granted)
        is_void = is_twice and known.gateway_refunds[made_as].status is RefundStatus.FAILED
        require(is_void or not is_twice, "once", f"{made_as} is credited again as {report.meant.id}")
        if report.made_as:
            model.explain(report.made_as, report.operation)
        model.change_report(report.instance, credit=credit)

    def _on_finished_refund(self, model, report):
        model.change_report(report.instance, is_finished=True)
        if report.meant.id == report.meant.made_as and model.was_discarded(report.operation):
            model.explain(report.meant.id, "")
        if model.known.reports[report.instance].credit and model.known.paid_back_for(report.operation):
            model.refunds_to_announce[report.instance] = self._scheduler.now

    def _on_instruction(self, model, operation):
        """An instruction for the whole order needs no checkpoint.

        An attempt whose commit had no reply works it out again, which it may do until the file is written.
        """
        known, (lease, checkpoint) = model.known, model.instruction_stored
        is_worked_out_again = lease and lease == operation.lease and checkpoint != operation.checkpoint
        if operation.checkpoint and (model.instructed is None or is_worked_out_again):
            model.instruction_stored = operation.lease, operation.checkpoint
            model.instruct(known)
            model.update(called_off_in_time=frozenset(known.goods.called_off_by))
        elif operation.status is Status.DONE:
            model.update(called_off_in_time=known.called_off_in_time or frozenset())


def _shows(reading, payment):
    reading = SimpleNamespace(**{"taken": "0", "funded": "0", "refunds": [], "disputes": []} | reading)
    return (
        reading.status == payment.status
        and (Decimal(reading.taken), Decimal(reading.funded)) == (payment.taken, payment.funded)
        and [(id_, Decimal(amount), status) for id_, amount, status, *_ in reading.refunds]
        == [(refund.id, refund.amount, refund.status) for refund in payment.refunds]
        and [(id_, Decimal(amount), status) for id_, amount, status, _ in reading.disputes]
        == [(dispute.id, dispute.amount, dispute.status) for dispute in payment.disputes]
    )

"""What a truthful person says to an entry, and what they do as they say it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

from daicho.domain.outcomes import Action, Kind
from daicho_orders.inventory import reservation_key
from daicho_orders.ports.payments import DisputeStatus, RefundStatus
from tests.simulation.entries import (
    BALANCE,
    REFUND_TASKS,
    UNEXPLAINED,
    gateway_refund_in,
    money_in,
    names,
    report_of,
    shipment_of,
)
from tests.simulation.gateway import CAN_BE_TAKEN, refundable
from tests.simulation.inputs import CURRENCY, Paid, Refund, Returned, Shipped
from tests.simulation.scheduler import require
from tests.simulation.standing import THE_REST, Settlement

_PAST_FIXING = {
    "unknown SKU": Action.DISCARD,
    "partly paid": Action.DISCARD,
    "payment belongs to another order": Action.DISCARD,
    "payment differs from the total": Action.DISCARD,
    "payment is disputed": Action.RESOLVE,
    "payment cannot be refunded": Action.RESOLVE,
    "more than is refundable": Action.RESOLVE,
}
_MATTERS_OF_TASTE = ("shipment of a cancelled order", "money is not there", "task is gone")
_SHIPMENT_STANDS = ("shipment ", "cancelled shipment ", "unpaid shipment ", "refunded shipment ")


@dataclass(frozen=True)
class Answer:
    action: Action
    options: dict = field(default_factory=dict)
    deed: Callable = lambda: None
    """It is done as the answer lands, so that one which is refused leaves nothing done.

    It returns the report that the answer amounts to, if any.
    """


class Answers:
    def __init__(self, world, shop, models):
        self._world, self._shop, self._models = world, shop, models
        self._scheduler = world.scheduler
        self._references = (f"by-hand-{number}" for number in range(1, 10_000))

    def usual_action(self, entry):
        if entry.cause in _MATTERS_OF_TASTE:
            return self._scheduler.random.choice(entry.actions)
        return _PAST_FIXING.get(entry.cause, entry.actions[0])

    def to(self, entry, action):
        """Returns None if a truthful person would not take that action yet."""
        model = self._models.get(entry.owner)
        if action not in entry.actions:
            return Answer(action, {"reference": "by hand"} if action is Action.RESOLVE else {})
        if entry.cause == UNEXPLAINED:
            return (
                self._about_a_request(model, entry) if entry.holds_up_a_task else self._explain(model, entry)
            )
        if entry.cause == "money is not there" and action is Action.APPROVE:
            return Answer(action, deed=partial(setattr, model, "may_ship_unpaid", True))
        if entry.task == "shipment" and entry.subject.startswith(_SHIPMENT_STANDS):
            return self._about_a_shipment(model, shipment_of(entry), action)
        if entry.subject.startswith(BALANCE):
            return self._about_the_balance(model, entry, action)
        return self._resolve(model, entry) if action is Action.RESOLVE else Answer(action)

    def withdraw(self, model, instance):
        model.change_report(instance, is_withdrawn=True)
        self._shop.correct(model.known.reports[instance].meant)

    def _resolve(self, model, entry):
        world, instance = self._world, entry.subject.partition(":")[2]
        resolve = partial(Answer, Action.RESOLVE, {"reference": "by hand"})
        # Nothing can stop a request that a stalled worker is handing over, so they wait for that worker.
        if world.weather.in_hand[entry.owner, entry.task]:
            return None
        if entry.kind is Kind.IN_DOUBT:
            return Answer(Action.RESOLVE, {"sent": (entry.owner, entry.subject) in world.relay.log})
        if entry.task in REFUND_TASKS:
            return self._about_a_refund(model, entry)
        if entry.task == "release-stock":
            if model.known.of_kind(Refund) or model.known.of_kind(Shipped):
                return None  # a release would also give back the goods that have left or are unfit to sell
            return resolve(
                lambda: _quietly(world.direct.adapters.stock.release, reservation_key(model.id, instance))
            )
        if entry.task == "revoke-points":
            return resolve(partial(world.partner.revoke, model.id))
        can_be_done = (
            not entry.holds_up_a_task or entry.cause == "task is gone" or entry.task == "award-points"
        )
        return resolve() if can_be_done else Answer(Action.RESOLVE)

    # Goods

    def _about_a_shipment(self, model, instance, action):
        def take_back():
            goods = model.known.goods
            back = goods.in_parcel[instance] & goods.out
            lines = tuple(Returned(sku, units, True, None, None) for sku, units in back.items())
            return Refund(model.id, f"return of {instance}", lines, None)

        if action is Action.DISCARD:
            return Answer(action, deed=partial(self.withdraw, model, instance))
        return (
            Answer(action, deed=take_back)
            if action is Action.APPROVE
            else Answer(action, {"reference": "seen to"})
        )

    # Refunds in the dashboard

    def _about_a_request(self, model, entry):
        request, made_as = report_of(model.known, entry), gateway_refund_in(entry)
        if request.meant.made_as != made_as:
            ruled_out = request.ruled_out | {made_as}
            return Answer(
                Action.APPROVE, deed=partial(model.change_report, request.instance, ruled_out=ruled_out)
            )
        return Answer(
            Action.RESOLVE,
            {"reference": "the same"},
            partial(model.change_report, request.instance, is_explained=True),
        )

    def _explain(self, model, entry):
        """The entry suggests what the refund was for. They agree only if that is so."""
        refund_id = gateway_refund_in(entry)
        recorded = next((part for part in model.known.by_hand if part.made_as == refund_id), None)
        if recorded and not names(entry, recorded.reference):
            return None  # they withdraw their record first, and the question is then put anew
        if recorded:
            purpose = recorded.purpose
        elif "recorded as" in entry.reason:
            purpose = None
        else:
            requests = (report for report in model.known.granted if report.meant.made_as == refund_id)
            purpose = next(
                (report.operation for report in requests), self._world.dashboard_repayments.get(refund_id)
            )
        if purpose and not recorded:  # one debt is as good as another, so the entry may choose
            suggested = (report for report in model.known.granted if names(entry, report.meant.id))
            purpose = next((report.operation for report in suggested), THE_REST if model.reason else purpose)
        if purpose:
            return Answer(
                Action.RESOLVE,
                {"reference": "the same"},
                partial(model.call_it_a_repayment, refund_id, purpose),
            )
        return Answer(Action.APPROVE, deed=partial(model.call_it_a_refund, refund_id))

    def records_to_withdraw(self, model):
        """These say that money went back by hand, and Daicho has not tied them to their dashboard refunds."""
        truth = model.truth
        questions = [
            entry for entry in model.open_entries if entry.cause == UNEXPLAINED and not entry.holds_up_a_task
        ]
        for record in (part for part in truth.by_hand if part.made_as and not truth.is_tied(part)):
            is_misread = any(
                names(entry, record.made_as) and not names(entry, record.reference) for entry in questions
            )
            if is_misread or truth.gateway_refunds[record.made_as].status is RefundStatus.FAILED:
                yield record

    # Money

    def _about_the_balance(self, model, entry, action):
        currency, amount = money_in(entry)
        if action is Action.DISCARD:
            offered = entry.reason.rpartition("discard this if")[2]
            report = next(
                report for report in reversed(model.known.of_kind(Paid)) if f" {report.meant.id} " in offered
            )
            return Answer(action, deed=partial(self.withdraw, model, report.instance))
        if "the customer owes" in entry.reason:
            waiver = Settlement("", entry.subject, currency, waived=amount)
            return Answer(action, {"waive": True}, partial(model.add_settlement, waiver))
        return self._pay_back(model, entry, currency, amount, is_stated=True)

    def _about_a_refund(self, model, entry):
        gateway = self._world.gateway
        if (
            entry.cause in ("refund by hand", "refund failed", "payment is disputed")
            and entry.kind is Kind.DECISION
        ):
            is_uncollected = "if the carrier has collected it" in entry.reason
            if is_uncollected and self._scheduler.chance(0.5):
                return Answer(Action.RESOLVE, {"needless": True})
            return self._pay_back(model, entry, *money_in(entry), is_stated=True)
        # The entry names no amount, so they look in the gateway's dashboard.
        if entry.subject in model.refunded_by or any(
            payment.order_id is None and payment.taken for payment in model.payments
        ):
            return None  # Daicho's own refund is there, or the payment may be another order's
        if entry.subject == THE_REST:
            for payment in model.payments:
                gateway.close(payment.id)
            if any(payment.status in CAN_BE_TAKEN for payment in model.payments):
                return None
        if owed := model.truth.share_of(entry.subject):
            return self._pay_back(model, entry, CURRENCY, owed, is_stated=False)
        return Answer(Action.RESOLVE, {"needless": True})

    def _pay_back(self, model, entry, currency, owed, *, is_stated):
        """They pay all or part, in the dashboard or not. They may waive the rest, or mistype the amount."""
        scheduler, world = self._scheduler, self._world
        if self._has_unrecorded_repayment(model):
            return None
        part = round(owed / 2, 2 if currency == CURRENCY else 0)
        amount = scheduler.random.choice((owed,) * 6 + (part, part, Decimal(), owed * 100))
        waived = owed - amount if is_stated and amount < owed and (not amount or scheduler.chance(0.4)) else 0
        if not amount and not waived:
            return None
        reference, made_as = next(self._references), None
        payable_there = (held for held in model.payments if 0 < amount <= min(refundable(held), owed))
        payment = next(payable_there, None) if currency == CURRENCY else None
        if payment and scheduler.chance(0.6):
            made_as = world.gateway.new_refund_id()
            if not waived and is_stated and scheduler.chance(0.3):  # and they leave it to Daicho to notice
                self._repay_in_the_dashboard(payment.id, amount, made_as, entry)
                return None
            reference = scheduler.random.choice((reference, f"refund {made_as}."))
        options = {"waive": bool(waived)} | ({"reference": reference} if amount else {})
        if amount and not (amount == owed and is_stated and scheduler.chance(0.5)):
            options["amount"] = amount
        settlement = Settlement(reference, entry.subject, currency, amount, -waived, made_as)
        return Answer(Action.RESOLVE, options, partial(self._settle, model, entry, settlement, payment))

    def _settle(self, model, entry, settlement, payment):
        known, amount, currency = model.known, settlement.paid_back, settlement.currency
        unknown = 0 if currency != CURRENCY else model.may_have_been_paid
        owed = known.share_of(entry.subject, currency, also=unknown)
        require(amount <= owed, "once", f"{model.id} is owed {owed}, and {amount} was accepted as paid back")
        is_disputed = currency == CURRENCY and known.disputed(DisputeStatus.OPEN)
        require(not (amount and is_disputed), "once", f"{model.id} was paid back during a dispute")
        self._scheduler.log("paid back by hand" if amount else "waived", settlement)
        if settlement.made_as and amount <= refundable(self._world.gateway.payments[payment.id]):
            self._repay_in_the_dashboard(payment.id, amount, settlement.made_as, entry)
        else:
            settlement = Settlement(**vars(settlement) | {"made_as": None})
        model.add_settlement(settlement)

    def _repay_in_the_dashboard(self, payment_id, amount, refund_id, entry):
        self._scheduler.log("repaid in the dashboard", payment_id, refund_id, amount)
        self._world.dashboard_repayments[refund_id] = entry.subject
        self._world.gateway.give_back(payment_id, amount, refund_id=refund_id)

    def _has_unrecorded_repayment(self, model):
        """They remember what they have paid, so they do not pay it again while Daicho has yet to hear."""
        known, recorded = model.known, {part.made_as for part in model.known.by_hand}
        return any(
            refund.id in self._world.dashboard_repayments
            and refund.status is not RefundStatus.FAILED
            and refund.id not in recorded
            and refund.id not in known.gateway_refunds
            for refund in model.truth.gateway_refunds.values()
        )


def _quietly(act, *arguments):
    act(*arguments)

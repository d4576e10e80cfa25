"""Whether a cancellation, an entry or an erasure is justified by what has really happened."""

import re
from collections import defaultdict
from decimal import Decimal

from shared.domain.outcomes import Kind, Reason
from shared.domain.states import State
from shared.engine.cancellation import APPROVAL
from shared.ports.payments import RefundStatus
from tests.simulation.gateway import CAN_BE_TAKEN
from tests.simulation.inputs import UNKNOWN_SKU, Paid, Placed, Refund, Shipped
from tests.simulation.scheduler import DAY, MINUTE, require
from tests.simulation.world import REFUND_LIMIT

FORWARD = ("reserve-stock", "charge-payment", "issue-documents", "inspect-order")
"""The tasks without which an order cannot go on."""
_FROM_FAULTS = (
    *("refused", "no reply", "throttled", "gateway error", "unavailable"),
    *("worker lost", "lease ran out", "mail may have been sent"),
)
_RETRY_WINDOW = 30 * MINUTE
_LONGEST_RETRY_DELAY = 5 * MINUTE


def amount_in(entry):
    return Decimal(re.search(r"GBP (\d+\.?\d*\d|\d)", entry.reason)[1])


def names(entry, an_id):
    return bool(re.search(rf"\b{re.escape(an_id)}\b", entry.reason))


class Reasons:
    def __init__(self, world, shop, warehouse):
        self._world = world
        self._scheduler = world.scheduler
        self._shop = shop
        self._warehouse = warehouse

    def check_cancellation(self, model, reason):
        problem = f"{model.id} was cancelled as {reason}"
        require(self._is_true(model, reason), "justified", problem)
        if reason in (Reason.REQUESTED, Reason.DISCARDED):
            require(not model.needs_approval, "accountable", f"{problem}, and no second person approved")

    def check_failure(self, model, task, cause):
        require(self._met_a_fault(model, task, cause), "justified", f"{task} failed with no fault: {cause}")

    def check_entry(self, model, entry):
        is_needed = self._is_needed(model, entry) if model else self._world.damaged
        require(is_needed, "justified", f"needless entry for {entry.owner} {entry.subject}: {entry.reason}")

    def check_erasure(self, model):
        is_old = model.is_completed and self._scheduler.now > model.entered[State.COMPLETED] + 13 * DAY
        is_over = model.state is State.CANCELLED or (
            model.is_completed and model.has_all_left(or_was_refunded=True)
        )
        require(is_over or is_old, "nothing silent", f"{model.id} was erased while in use")

    def _is_true(self, model, reason):
        match reason:
            case Reason.REQUESTED:
                return model.request
            case Reason.DISCARDED:
                return any(model.was_discarded(it.subject) for it in model.settled if it.task in FORWARD)
            case Reason.OUT_OF_STOCK:
                return self._warehouse.was_short(model.id, model.order.goods, self._scheduler.errand.started)
            case Reason.NOT_PAID:
                can_pay = any(it.status in CAN_BE_TAKEN for it in model.payments)
                is_awaited = model.order.payment.kind == "awaiting" and model.order.total
                return is_awaited and self._has_passed(model.due[0]) and not model.paid and not can_pay
        declines, named = self._world.gateway.declines, model.order.payment.id
        return any(declines.get(it.id) is reason and named in (None, it.id) for it in model.payments)

    def _has_passed(self, time):
        return self._scheduler.now >= time - self._world.weather.skew - 1

    def _met_a_fault(self, model, task, cause):
        if model.id == self._world.damaged:
            return True
        is_troubled = (model.id, task) in self._world.weather.troubled
        return is_troubled and cause.endswith(_FROM_FAULTS)

    def _is_needed(self, model, entry):
        if entry.task == "intake" and entry.subject != "unmatched event":
            return self._input_is_unfit(model, entry)
        if entry.task == "outbox":
            return self._world.weather.troubled
        if entry.kind is Kind.DECISION:
            return self._is_for_a_person(model, entry)
        order = model.order
        match entry.cause:
            case "unknown SKU":
                return any(UNKNOWN_SKU in it.goods for it in model.versions)
            case "payment belongs to another order":
                return all(it.id != order.payment.id for it in model.payments)
            case "payment differs from the total":
                return any(it.taken != order.total or it.refunds for it in model.payments if it.taken)
            case "payment is disputed":
                return any(it.disputed for it in model.payments)
            case "more than is refundable":
                return model.in_dashboard
            case "task is gone":
                return len(self._world.deploys) > 1 and entry.task.endswith(("-points", "inspect-order"))
        if entry.kind is Kind.TRANSIENT:
            attempts = model.attempts[entry.task]
            is_over = self._has_passed(attempts[0] + _RETRY_WINDOW - _LONGEST_RETRY_DELAY - MINUTE)
            if not is_over and len(attempts) < self._world.settings.retry_attempts:
                return False
        return self._met_a_fault(model, entry.task, entry.cause)

    def _input_is_unfit(self, model, entry):
        event_id = entry.origin.event_id
        meant = self._shop.sent[event_id]
        match entry.cause:
            case "expired":
                return self._has_passed(self._shop.sent_at[event_id] + self._world.expiry)
            case "conflict" if isinstance(meant, Placed):
                return meant.version == model.order.version and meant != model.order
            case "conflict":
                return any(it.id == meant.id and it != meant for it in model.reports.values())
            case "late amendment":
                return meant.version > model.order.version and self._is_too_late(model, meant)
            case "refund refused":
                return model.reason or self._cannot_be_refunded(model, meant)
        return model.id == self._world.damaged or (isinstance(meant, Placed) and not meant.valid)

    def _is_too_late(self, model, amended):
        order = model.order
        if model.reason or "issue-documents" in model.attempts:
            return True
        if "charge-payment" in model.attempts and amended.goods_and_money != order.goods_and_money:
            return True
        may_be_paid = order.payment.kind == "paid" or (order.payment.kind == "awaiting" and order.payment.id)
        return may_be_paid and amended.payment != order.payment

    def _cannot_be_refunded(self, model, refund):
        return model.may_be_too_much(refund) or (model.erased_at and refund.goods)

    def _is_for_a_person(self, model, entry):
        refund = model.reports.get(entry.subject.partition(":")[2])
        match entry.cause:
            case "cancellation without an order" | "event without an order":
                return not model.versions
            case "expired":
                earliest = model.go_ahead_between[0] - self._world.weather.skew
                return not model.reason and self._has_passed(earliest + self._world.expiry)
            case "needs approval" if entry.subject == APPROVAL:
                return model.request and ("issue-documents" in model.attempts or model.of_kind(Shipped))
            case "needs approval" if refund:
                return sum(map(model.worth, model.of_kind(Refund).values())) > REFUND_LIMIT
            case "needs approval":
                return model.reason and model.paid > REFUND_LIMIT
            case "refund refused":
                return self._cannot_be_refunded(model, refund)
            case "refund by hand":
                is_outside = not any(it.taken for it in model.payments)
                return is_outside and amount_in(entry) == (model.worth(refund) if refund else model.kept)
            case "refund failed":
                failed = (it for it in model.refunds if it.status is RefundStatus.FAILED)
                return any(names(entry, it.id) and amount_in(entry) == it.amount for it in failed)
            case "goods left out of the instruction":
                refunds = model.of_kind(Refund).items()
                return any(
                    names(entry, it.id) and model.was_discarded(f"refund-part:{name}") for name, it in refunds
                )
            case "payment may come twice":
                can_be_paid = any(it.status in CAN_BE_TAKEN or it.taken for it in model.payments)
                return (can_be_paid or "refund-payment" in model.by_hand) and model.of_kind(Paid)
            case "partly paid":
                received = model.received(until=self._scheduler.errand.started)
                is_partial = received < model.order.total and model.paid
                return is_partial and self._has_passed(model.due[0])
            case "payment is disputed":
                return any(it.disputed for it in model.payments)
        return any(names(entry, it) for it in questions(model)[entry.cause])


def questions(model):
    """The ids of what a person may have to look at, by the cause that its entry has."""
    shipments = model.of_kind(Shipped).values()
    paid = model.of_kind(Paid).values()
    found = {
        "surplus payment": model.surplus_payments(),
        "payment for a cancelled order": (it for it in paid if it.id in model.late),
        "shipment of a cancelled order": shipments if model.reason else (),
        "shipped more than was ordered": model.excess_shipments(),
        "refunded outside Daicho": (it for it in model.refunds if it.tag is None),
    }
    return defaultdict(list, {cause: [it.id for it in things] for cause, things in found.items()})

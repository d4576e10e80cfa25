"""Says whether a cancellation, an entry or an erasure is justified by what has really happened."""

from collections import Counter
from dataclasses import replace

from daicho.domain.outcomes import Kind
from daicho.engine.cancellation import APPROVAL
from daicho_orders.domain.reasons import OrderReason
from daicho_orders.domain.states import State
from daicho_orders.ports.payments import DisputeStatus, RefundStatus
from tests.simulation.entries import (
    BALANCE,
    UNEXPLAINED,
    gateway_refund_in,
    money_in,
    report_of,
    shipment_of,
)
from tests.simulation.gateway import CAN_BE_TAKEN, refundable
from tests.simulation.inputs import CURRENCY, UNKNOWN_SKU, Placed, Shipped, count
from tests.simulation.scheduler import DAY, MINUTE, at, require
from tests.simulation.standing import THE_REST, Report
from tests.simulation.world import REFUND_LIMIT

FORWARD = ("reserve-stock", "charge-payment", "issue-documents", "inspect-order")
"""An order cannot go on without these tasks."""
_FROM_FAULTS = (
    *("refused", "no reply", "throttled", "gateway error", "unavailable"),
    *("worker lost", "lease ran out", "may have been sent", "may have happened"),
)
_RETRY_WINDOW = 30 * MINUTE
_LONGEST_RETRY_DELAY = 5 * MINUTE


class Reasons:
    def __init__(self, world, shop, warehouse):
        self._world = world
        self._scheduler = world.scheduler
        self._shop = shop
        self._warehouse = warehouse

    def check_cancellation(self, model, reason):
        problem = f"{model.id} was cancelled as {reason}"
        require(self._is_true(model, reason), "justified", problem)
        if reason in (OrderReason.REQUESTED, OrderReason.DISCARDED):
            require(not model.needs_approval, "accountable", f"{problem}, and no second person approved")

    def check_failure(self, model, task, cause):
        require(self._met_a_fault(model, task, cause), "justified", f"{task} failed with no fault: {cause}")

    def check_entry(self, model, entry):
        is_needed = self._is_needed(model, entry) if model else self._world.damaged
        problem = f"needless entry for {entry.owner} {entry.subject}: {entry.reason}"
        require(is_needed and not self._world.is_ordinary, "justified", problem)

    def check_erasure(self, model):
        is_old = model.is_completed and self._scheduler.now > model.entered[State.COMPLETED] + 13 * DAY
        is_over = model.state == State.CANCELLED or (model.is_completed and not model.known.goods.never_left)
        require(is_over or is_old, "nothing silent", f"{model.id} was erased while in use")

    def _is_true(self, model, reason):
        match reason:
            case OrderReason.REQUESTED:
                return model.request
            case OrderReason.DISCARDED:
                return any(
                    model.was_discarded(entry.subject) for entry in model.settled if entry.task in FORWARD
                )
            case OrderReason.OUT_OF_STOCK:
                return self._warehouse.was_short(model.id, model.order.goods, self._scheduler.errand.started)
            case OrderReason.NOT_PAID:
                can_pay = any(payment.status in CAN_BE_TAKEN for payment in model.payments)
                is_awaited = model.order.payment.kind == "awaiting" and model.order.total
                return (
                    is_awaited and self._has_passed(model.due[0]) and not (model.truth.received() or can_pay)
                )
        declines, named = self._world.gateway.declines, model.order.payment.id
        return any(
            declines.get(payment.id) == reason and named in (None, payment.id) for payment in model.payments
        )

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
            return self._is_stuck(entry)
        if entry.cause in ("cancellation without an order", "event without an order"):
            return not model.order
        if entry.kind is Kind.DECISION and entry.holds_up_a_task:
            standings = model.since(self._scheduler.errand.started)
            return any(self._task_needs_a_person(model, standing, entry) for standing in standings)
        if entry.kind is Kind.DECISION:
            return self._is_a_true_question(model, model.known, entry)
        return self._is_a_true_failure(model, entry)

    def _is_stuck(self, entry):
        """The relay itself must have failed to send it, and it must be overdue."""
        errand, weather = self._scheduler.errand, self._world.weather
        overdue_at = (entry.first_failed_at + self._world.settings.overdue - at(0)).total_seconds()
        has_failed = (errand.order_id, errand.purpose) in weather.troubled
        return has_failed and entry.cause.endswith(_FROM_FAULTS) and self._has_passed(overdue_at)

    def _is_a_true_failure(self, model, entry):
        order, payments = model.order, model.payments
        match entry.cause:
            case "unknown SKU":
                return any(UNKNOWN_SKU in version.goods for version in model.versions)
            case "payment belongs to another order":
                return all(payment.id != order.payment.id for payment in payments)
            case "payment differs from the total":
                return any(
                    payment.taken != order.total or payment.refunds for payment in payments if payment.taken
                )
            case "payment is disputed":
                return any(payment.disputes for payment in payments)
            case "payment cannot be refunded":
                return (model.erased_at or not order.email) and any(
                    payment.refund_needs_email for payment in payments
                )
            case "more than is refundable":
                return any(refund.tag is None for refund in model.truth.gateway_refunds.values())
            case "task is gone":
                return len(self._world.deploys) > 1 and entry.task.endswith(("-points", "inspect-order"))
        if entry.kind is Kind.TRANSIENT:
            attempts = model.attempts[entry.task]
            is_over = self._has_passed(attempts[0] + _RETRY_WINDOW - _LONGEST_RETRY_DELAY - MINUTE)
            if not is_over and len(attempts) < self._world.settings.retry_attempts:
                return False
        return self._met_a_fault(model, entry.task, entry.cause)

    # Inputs

    def _input_is_unfit(self, model, entry):
        event_id = entry.origin.event_id
        meant = self._shop.sent[event_id]
        match entry.cause:
            case "expired":
                return self._has_passed(self._shop.sent_at[event_id] + self._world.expiry)
            case "conflict" if isinstance(meant, Placed):
                return meant.version == model.order.version and meant != model.order
            case "conflict":
                standing = (
                    report.meant
                    for report in model.known.reports.values()
                    if report.credit or not report.is_withdrawn
                )
                return any(other.id == meant.id and other != meant for other in standing)
            case "late amendment":
                return meant.version > model.order.version and self._is_too_late(model, meant)
            case "refund refused":
                return self._must_be_refused(model, meant)
        return model.id == self._world.damaged or (isinstance(meant, Placed) and not meant.valid)

    def _is_too_late(self, model, amended):
        order = model.order
        if model.reason or "issue-documents" in model.attempts:
            return True
        if "charge-payment" in model.attempts and amended.goods_and_money != order.goods_and_money:
            return True
        may_be_paid = order.payment.kind == "paid" or (order.payment.kind == "awaiting" and order.payment.id)
        return may_be_paid and amended.payment != order.payment

    def _must_be_refused(self, model, refund):
        """A cancellation that begins in the same transaction comes after the refund was judged."""
        was_cancelled = bool(model.reason) and model.cancelled_at < self._scheduler.now
        known = replace(model.known, is_cancelled=was_cancelled)
        never_sent = count((line.sku, line.units) for line in refund.lines if line.never_sent)
        if (model.erased_at and refund.lines) or not never_sent & model.order.goods <= known.to_ship:
            return True
        if was_cancelled:
            is_a_return = refund.amount is None and refund.restocked and refund.goods <= known.goods.out
            return not (is_a_return and known.can_name(refund.lines))
        with_it = known.reports | {"new": Report(refund, "new", len(known.reports), 0, is_late=False)}
        return replace(known, reports=with_it).foreseen["new"] is None

    # Decisions

    def _task_needs_a_person(self, model, known, entry):
        request = report_of(known, entry)
        match entry.cause:
            case "expired":
                earliest = model.go_ahead_between[0] - self._world.weather.skew
                return not model.reason and self._has_passed(earliest + self._world.expiry)
            case "partly paid":
                has_ended = any(payment.status not in CAN_BE_TAKEN for payment in known.payments)
                is_partial = money_in(entry)[1] == known.still_held < model.order.total
                return is_partial and (has_ended or self._has_passed(model.due[0]))
            case "money is not there":
                return not known.has_the_money
            case "needs approval" if request:
                value = known.foreseen.get(request.instance)
                return (
                    value
                    and money_in(entry)[1] == value.money
                    and known.credited + value.money > REFUND_LIMIT
                )
            case "needs approval":
                return model.reason and any(payment.taken > REFUND_LIMIT for payment in known.payments)
            case "refund refused":
                return known.foreseen.get(request.instance, 0) is None or (
                    model.erased_at and request.meant.lines
                )
            case _ if entry.cause == UNEXPLAINED:
                return gateway_refund_in(entry) in known.twins_of(request)
        return self._is_left_to_a_person(model, known, entry)

    def _is_left_to_a_person(self, model, known, entry):
        """The entry must state just what is owed, and say truly why Daicho does not pay it."""
        currency, amount = money_in(entry)
        unknown = known.uncollected if entry.subject != THE_REST and currency == CURRENCY else 0
        if amount != known.share_of(entry.subject, currency, also=unknown):
            return False
        is_disputed = currency == CURRENCY and known.disputed(DisputeStatus.OPEN)
        match entry.cause:
            case "payment is disputed":
                return is_disputed
            case "refund failed":
                return (
                    not is_disputed
                    and known.gateway_refunds[gateway_refund_in(entry)].status is RefundStatus.FAILED
                )
            case "refund by hand":
                request, own = report_of(known, entry), model.own_payment(known)
                could_pay = (
                    currency == CURRENCY
                    and own
                    and refundable(own)
                    and entry.subject not in model.refunded_by
                )
                return not is_disputed and (not could_pay or (request and request.is_made_by_others))
        return False

    def _is_a_true_question(self, model, known, entry):
        if entry.subject == APPROVAL:
            return model.request and ("issue-documents" in model.attempts or known.of_kind(Shipped))
        if entry.subject.startswith(BALANCE):
            return self._is_the_balance(model, known, entry)
        if entry.task == "shipment":
            return self._is_true_of_the_goods(model, known, entry)
        own = model.own_payment(known)
        match entry.cause:
            case "payment is disputed":
                return known.disputed(DisputeStatus.OPEN)
            case "money in an unfinished payment":
                return own.funded == money_in(entry)[1] and not own.taken
            case "payment may come twice":
                return not own or own.status in CAN_BE_TAKEN
            case "refunded outside Daicho":
                return known.gateway_refunds[gateway_refund_in(entry)].tag is None
            case _ if entry.cause == UNEXPLAINED:
                refund = known.gateway_refunds[gateway_refund_in(entry)]
                return refund.amount == money_in(entry)[1] and (known.by_hand or known.owed() > 0)
        return False

    def _is_the_balance(self, model, known, entry):
        currency, amount = money_in(entry)
        if "the customer owes" not in entry.reason:
            return amount == known.share_of(entry.subject, currency)
        to_credit = sum(
            value.money for name, value in known.foreseen.items() if value and name in known.taken_off
        )
        not_owed = model.may_have_been_paid + to_credit if currency == CURRENCY else 0
        return amount == -known.owed(currency) - not_owed

    def _is_true_of_the_goods(self, model, known, entry):
        goods, shipment = known.goods, shipment_of(entry)
        match entry.cause:
            case "shipment of a cancelled order":
                return model.reason and shipment in goods.in_parcel
            case "shipment of an unpaid order":
                return shipment in goods.in_parcel and State.BILLED not in model.entered
            case "shipped more than was ordered":
                return shipment in goods.too_much
            case "shipment of refunded goods":
                return goods.in_parcel[shipment] & goods.sent_though_refunded
            case "goods left out of the instruction":
                return model.instructed.goods.ordered - model.instructed.instruction[0] & goods.never_left
            case "refunded goods may still ship":
                request = f"r{entry.subject.rpartition(' ')[2]}"
                return goods.called_off_by.get(request, Counter()) & model.instructed.instruction[0]
        return False

"""How an order's money and goods stand at one moment. It shares no code with the product's account."""

from collections import Counter
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from daicho_orders.ports.payments import DisputeStatus, RefundStatus
from tests.simulation.goods import Goods
from tests.simulation.inputs import CURRENCY, Paid, Placed, Refund, Shipped
from tests.simulation.remainder import Figures, Remainder
from tests.simulation.world import REFUND_LIMIT

THE_REST = "refund-payment"
"""This is the operation that pays back what a cancelled order is owed."""


@dataclass(frozen=True)
class Report:
    """This is a payment, a shipment or a refund that has reached the ledger."""

    meant: Paid | Shipped | Refund
    instance: str
    number: int
    """It is the report's place among all of the order's, as they arrived."""
    sent_at: float
    is_late: bool
    """It came after the cancellation."""
    is_withdrawn: bool = False
    credit: Figures | None = None
    """A refund has these once it is granted."""
    is_finished: bool = False
    """The operation that sees to a refund's money has ended."""

    is_explained: bool = False
    """A person has said that this request only reports the refund that the shop made in the dashboard."""

    ruled_out: frozenset[str] = frozenset()
    """A person has said that it is none of these refunds in the dashboard."""

    @property
    def made_as(self):
        """This is the gateway's id for a refund that the shop has made, if Daicho can know it."""
        return self.meant.made_as if self.is_explained or self.meant.id == self.meant.made_as else None

    @property
    def is_made_by_others(self):
        return bool(self.meant.already_made or self.made_as)

    @property
    def turn(self):
        return self.sent_at, self.number

    @property
    def operation(self):
        return f"refund-part:{self.instance}"


@dataclass(frozen=True)
class Settlement:
    """A person has paid this back by hand, or waived it."""

    reference: str
    purpose: str
    currency: str = CURRENCY
    paid_back: Decimal = Decimal()
    waived: Decimal = Decimal()
    """It is positive if the customer need not pay it, and negative if the shop need not."""
    made_as: str | None = None
    """They paid it in the gateway's dashboard, where it has this id."""
    received: Decimal = Decimal()
    """This much counted as received at the time."""


@dataclass(frozen=True)
class Repayment:
    """This is money that has gone back to the customer, or is on its way."""

    purpose: str | None
    """This is the operation or the entry that it settles, or None if the order has yet to account for it."""
    amount: Decimal
    currency: str = CURRENCY
    status: RefundStatus | None = None
    """It is None unless the gateway shows the refund."""


@dataclass(frozen=True)
class Standing:
    order: Placed | None = None
    is_cancelled: bool = False
    reports: dict[str, Report] = field(default_factory=dict)
    payments: tuple = ()
    """These are the order's payments at the gateway, either as they are, or as Daicho last saw them."""
    payment_ids: frozenset = frozenset()
    """The versions of the order that were accepted have named these payments at the gateway."""
    settlements: tuple[Settlement, ...] = ()
    purposes: dict[str, str] = field(default_factory=dict)
    """This says what refunds at the gateway were for, by id, if Daicho made them or a person has said."""
    in_question: frozenset[str] = frozenset()
    """A person has been asked what these refunds at the gateway were for, and has yet to say."""
    is_word_withdrawn: bool = False
    """The shop called the order paid, and a person has found that it was not."""
    called_off_in_time: frozenset[str] | None = None
    """The shipping instruction allows for these refunds. It is None until that is settled."""
    to_collect: Decimal = Decimal()
    """The carrier was told to collect this."""
    is_never_sent: bool = False
    """A cancellation has found that the instruction was never written, so no carrier will collect."""
    taken_off: frozenset[str] = frozenset()
    """These refunds lowered what the carrier collects."""
    received_before: Decimal = Decimal()
    """This much had been received by then."""

    def of_kind(self, kind):
        return [report for report in self.reports.values() if isinstance(report.meant, kind)]

    def standing(self, kind):
        return [report for report in self.of_kind(kind) if not report.is_withdrawn]

    # Refunds

    @cached_property
    def granted(self):
        return [report for report in self.of_kind(Refund) if report.credit]

    @cached_property
    def remainder(self):
        remainder = Remainder(self.order, Figures.of_all(self.order))
        for report in self.granted:
            remainder = remainder.less(report.credit)
        return remainder

    @cached_property
    def foreseen(self):
        """This is what each refund that awaits its turn would credit. It is None if it must be refused."""
        refunds = [report for report in self.standing(Refund) if report.credit or not report.is_finished]
        # The shop's own report of a refund at the gateway says more than Daicho's finding does.
        reported = {report.made_as for report in refunds if not report.meant.is_found}
        waiting = [
            report
            for report in refunds
            if not (
                report.credit or self.is_cancelled or (report.meant.is_found and report.made_as in reported)
            )
        ]
        failed = self.failed_refunds
        waiting = [report for report in waiting if not (report.meant.is_found and report.made_as in failed)]
        credited = {report.made_as for report in self.granted if report.made_as}
        values, remainder = {}, self.remainder
        for report in sorted(waiting, key=self._turn_to_be_valued):
            amount = Decimal() if report.made_as in credited else report.meant.amount
            value = remainder.value(report.meant, amount)
            if not value and self.twins_of(report):  # it may yet turn out to need no money
                value = remainder.value(report.meant, Decimal())
            if value:
                remainder = remainder.less(value)
                value = self.remainder.by_rate(value.money, value.gift_card, value.units)
            values[report.instance] = value
        return values

    def _turn_to_be_valued(self, report):
        """Money that the gateway shows as gone comes first, and then what the shop says has gone."""
        return (0, 0) if report.made_as in self.gateway_refunds else (1, not report.meant.already_made)

    def twins_of(self, report):
        """Returns the ids of the refunds in the dashboard that this request may only be reporting."""
        request, whole = report.meant, Remainder(self.order, Figures.of_all(self.order))
        value = whole.value(request, request.amount)
        others = [other for other in self.standing(Refund) if other.credit or not other.is_finished]
        spoken_for = {other.made_as for other in others if not other.meant.is_found} | report.ruled_out
        failed = self.failed_refunds
        found = (
            other.meant
            for other in self.of_kind(Refund)
            if other.meant.is_found
            and (
                other.credit or (request.already_made if other.meant.id in failed else not other.is_finished)
            )
        )
        amount = request.amount or (value and value.money)
        if report.made_as in self.gateway_refunds or whole.units_for(request.lines) is None:
            return []
        if request.already_made:
            of_surplus = self.refunds_of_surplus - (failed - self.purposes.keys())
            found = (*found, *(self.gateway_refunds[refund_id] for refund_id in of_surplus))
        return [other.id for other in found if other.amount == amount and other.id not in spoken_for]

    def can_name(self, lines):
        """Says whether a cancelled order has these units left to take back."""
        if not any(line.line for line in lines):
            return True
        remainder = self.remainder
        for report in (report for report in self.refunds_of_goods if report.is_late):
            remainder = remainder.less(
                Figures.of(self.order, remainder.units_for(report.meant.lines) or Counter())
            )
        return remainder.units_for(lines) is not None

    # Money

    @cached_property
    def gateway_refunds(self):
        return {refund.id: refund for payment in self.payments for refund in payment.refunds}

    @cached_property
    def failed_refunds(self):
        return {made.id for made in self.gateway_refunds.values() if made.status is RefundStatus.FAILED}

    @cached_property
    def refunds_of_surplus(self):
        """All of a payment that an amendment has replaced is surplus, so any refund of it was due."""
        replaced = self.payment_ids - {self.order.payment.id}
        return {
            refund.id for payment in self.payments if payment.id in replaced for refund in payment.refunds
        }

    @cached_property
    def credited(self):
        return self.order.total - (0 if self.is_cancelled else self.remainder.left.money)

    def received(self, currency=CURRENCY):
        """A report that names a payment at the gateway adds nothing to what the gateway shows."""
        reports = [
            report
            for report in self.of_kind(Paid)
            if report.meant.currency == currency and report.meant.id not in self.payment_ids
        ]
        reported = sum(report.meant.amount for report in reports if not report.is_withdrawn)
        if currency != CURRENCY:
            return reported
        payment = self.order.payment
        if payment.kind == "paid" and not payment.id and not self.is_word_withdrawn:
            # The shop may go on to report the very money that it has called paid.
            in_time = sum(
                report.meant.amount for report in reports if not (report.is_late or report.is_withdrawn)
            )
            reported += max(self.order.total - in_time, 0)
        return reported + sum(payment.taken or payment.funded for payment in self.payments)

    @cached_property
    def by_hand(self):
        """People have recorded these, or the shop has reported them as already made."""
        already_made = (
            report for report in self.granted if report.meant.already_made and not report.is_withdrawn
        )
        return [
            Settlement(
                report.meant.id, report.operation, paid_back=report.credit.money, made_as=report.meant.made_as
            )
            for report in already_made
            if report.credit.money
        ] + [settlement for settlement in self.settlements if settlement.paid_back]

    def is_tied(self, record):
        """Says whether Daicho can tell that a refund by hand is one that the gateway shows."""
        is_told = record.made_as in self.purposes or record.made_as in record.reference.rstrip(".").split()
        return record.made_as in self.gateway_refunds and is_told

    @cached_property
    def repayments(self):
        purposes = {record.made_as: record.purpose for record in self.by_hand if self.is_tied(record)}
        settled = {
            refund_id: purpose or (THE_REST if self.is_cancelled else purpose)
            for refund_id, purpose in self.purposes.items()
        }
        purposes |= settled | dict.fromkeys(self.in_question)
        otherwise = THE_REST if self.is_cancelled else None
        purposes = dict.fromkeys(self.refunds_of_surplus, otherwise or "surplus") | purposes
        # A return that must be refused credits nothing, and its money has gone all the same.
        refused = (self.reports[instance] for instance, value in self.foreseen.items() if not value)
        purposes = {report.made_as: "" for report in refused if report.meant.lines} | purposes
        if self.refunds_of_surplus:  # the shop may say that one was for goods, which are yet to be credited
            reported = (self.reports[instance].made_as for instance, value in self.foreseen.items() if value)
            granted = {report.made_as for report in self.granted}
            purposes |= dict.fromkeys(self.refunds_of_surplus.intersection(reported) - granted)
        return [
            Repayment(record.purpose, record.paid_back, record.currency)
            for record in self.by_hand
            if not self.is_tied(record)
        ] + [
            Repayment(purposes.get(refund.id, otherwise), refund.amount, status=refund.status)
            for refund in self.gateway_refunds.values()
            if refund.status is not RefundStatus.FAILED
        ]

    def paid_back(self, currency=CURRENCY):
        return sum(part.amount for part in self.repayments if part.currency == currency)

    def paid_back_for(self, purpose):
        return [part for part in self.repayments if part.purpose == purpose]

    def waived(self, currency=CURRENCY):
        return sum(part.waived for part in self.waivers(currency))

    def waivers(self, currency=CURRENCY):
        """Returns what stands of each waiver.

        None may make the shop owe money that it does not have, or make the customer owe anything.
        """
        parts = [part for part in self.settlements if part.currency == currency and part.waived]
        if not parts:
            return []
        in_hand = self.received(currency) - self.paid_back(currency) + self.stray(currency)
        to_pay = cash_on_its_way = 0
        if currency == CURRENCY:
            in_hand -= self.disputed(DisputeStatus.LOST)
            to_pay, cash_on_its_way = self.order.total - self.credited, self.uncollected
        forgiven = _up_to(max(to_pay, to_pay - in_hand), [max(part.waived, 0) for part in parts])
        withdrawn_since = (max(part.received - self.received(currency), 0) for part in parts)
        kept = _up_to(
            max(in_hand + cash_on_its_way + sum(forgiven) - to_pay, 0),
            [max(-part.waived - less, 0) for part, less in zip(parts, withdrawn_since, strict=True)],
        )
        return [replace(part, waived=a - b) for part, a, b in zip(parts, forgiven, kept, strict=True)]

    def disputed(self, status):
        disputes = (dispute for payment in self.payments for dispute in payment.disputes)
        return sum(dispute.amount for dispute in disputes if dispute.status is status)

    def balance(self, currency=CURRENCY):
        """It is positive if the customer owes it, and negative if the shop does."""
        billed = self.order.total - self.credited + self.disputed(DisputeStatus.LOST)
        paid = self.received(currency) - self.paid_back(currency) + self.waived(currency)
        return (billed if currency == CURRENCY else 0) - paid

    @property
    def still_held(self):
        """This is what was received, less what refunds and lost disputes have taken back."""
        return max(self.received() - self.paid_back() - self.disputed(DisputeStatus.LOST), 0)

    def owed(self, currency=CURRENCY):
        """The shop owes this. A refund in the dashboard lowers it only once it is known what that was for."""
        return self.stray(currency) - self.balance(currency)

    def stray(self, currency):
        """Nobody has said what this was for. Daicho's own refund is in doubt only as far as a record goes."""
        if currency != CURRENCY:
            return 0
        stray = sum(part.amount for part in self.paid_back_for(None))
        recorded = sum(
            part.amount for part in self.repayments if not part.status and part.currency == currency
        )
        asked_about = (refund for refund in self.gateway_refunds.values() if refund.id in self.in_question)
        own = (refund for refund in asked_about if refund.tag and refund.status is not RefundStatus.FAILED)
        return stray - sum(max(refund.amount - recorded, 0) for refund in own)

    @property
    def uncollected(self):
        if self.is_never_sent:
            return 0
        return min(max(self.to_collect + self.received_before - self.received(), 0), self.to_collect)

    def unpaid(self, report):
        """Returns what a granted refund has neither paid back nor had waived."""
        paid_back = sum(part.amount for part in self.paid_back_for(report.operation))
        waived = sum(part.waived for part in self.waivers() if part.purpose == report.operation)
        return max(report.credit.money - paid_back + waived, 0)

    def share_of(self, operation, currency=CURRENCY, *, also=0):
        """Returns what this operation has to pay back. Earlier refunds go first, and a cancellation last.

        One that lowered the cash to collect has been settled so, and takes only what the others leave.
        """
        owed = self.owed(currency) + also
        in_turn = sorted(self.granted, key=lambda report: report.instance in self.taken_off)
        for report in in_turn if currency == CURRENCY else ():
            share = 0 if report.is_finished else max(min(self.unpaid(report), owed), 0)
            if report.operation == operation:
                return share
            owed -= share
        return max(owed, 0)

    @property
    def has_the_money(self):
        """Says whether the goods may leave unasked."""
        if self.disputed(DisputeStatus.OPEN) or self.disputed(DisputeStatus.LOST):
            return False
        if self.order.payment.kind == "on_delivery":
            return True
        asked_back = sum(value.money for value in self.foreseen.values() if value)
        is_all_asked_back = self.order.total and asked_back >= self.remainder.left.money
        return self.owed() >= 0 and not (is_all_asked_back and self.goods.never_left)

    # Goods

    @cached_property
    def refunds_of_goods(self):
        """These are granted or will be. After a cancellation, goods can still come back."""
        return [
            report
            for report in self.of_kind(Refund)
            if report.meant.lines and (report.credit or report.is_late or self.foreseen.get(report.instance))
        ]

    @cached_property
    def goods(self):
        return Goods(self.order.goods, self.standing(Shipped), self.refunds_of_goods, self.called_off_in_time)

    @property
    def to_ship(self):
        return Counter() if self.is_cancelled else self.goods.never_left

    @property
    def restocked(self):
        back = (report for report in self.refunds_of_goods if report.credit or report.is_late)
        return sum((report.meant.restocked for report in back), Counter())

    @property
    def instruction(self):
        """These are the goods to send now, and what the carrier is to collect for them."""
        if self.order.payment.kind != "on_delivery":
            return self.goods.never_left, 0
        return self.goods.never_left, max(self.balance() - sum(self.deductions.values()), 0)

    @property
    def deductions(self):
        """These refunds lower what the carrier is to collect."""
        deductions = {}
        is_collected = self.order.payment.kind == "on_delivery" and self.balance() > 0
        for instance, value in self.foreseen.items() if is_collected else ():
            if value and not self.reports[instance].is_made_by_others:
                # Goods that stay behind are never collected for. Anything else may yet be turned down.
                is_a_return = self.goods.returned and self.reports[instance].meant.lines
                is_within_the_limit = sum(deductions.values()) + value.money <= REFUND_LIMIT
                if instance in self.goods.called_off_by or (is_within_the_limit and not is_a_return):
                    deductions[instance] = value.money
        return deductions


def _up_to(limit, amounts):
    """Returns as much of each amount, in turn, as keeps their sum within the limit."""
    return [min(amount, max(limit - sum(amounts[:place]), 0)) for place, amount in enumerate(amounts)]

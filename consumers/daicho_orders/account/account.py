"""An order's balance, and who is to settle each part of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from decimal import Decimal, localcontext

from daicho.domain.money import EXACT, ZERO, rounded
from daicho.domain.outcomes import first_ten
from daicho.domain.text import Cause, Money, Phrase
from daicho.engine.store.rows import Fact
from daicho_orders.account import earlier_formats, names, valuation
from daicho_orders.account.goods import Goods, LineAccount, units_by_sku
from daicho_orders.account.movement import Channel, Movement, MovementKind, MovementState
from daicho_orders.account.movements import movements_of
from daicho_orders.account.readings import Reading, SeenRefund, payment_id_of
from daicho_orders.account.records import GATEWAY, MATCH, REFUND, Instruction, Match, Notice, Request, packed
from daicho_orders.account.refunds import CannotRefund, Refund, refunds_of, sold_lines
from daicho_orders.account.waivers import limit_waivers
from daicho_orders.domain.bills import Bill
from daicho_orders.domain.states import State
from daicho_orders.ports.payments import RefundStatus
from daicho_orders.stored import OrderView

UNEXPLAINED = Cause("unexplained refund")
"""A refund at the gateway may or may not be one that the account has in another form."""

PAID_LATER = ("awaiting", "on_delivery")


class Account:
    """Amounts are in the order's currency, unless a method takes another. Use `account_of` to get one."""

    def __init__(self, order: OrderView, readings: Sequence[Reading]) -> None:
        self._order = order
        self.currency = order.bill.currency
        payment_id = payment_id_of(order)
        self.payment = next((reading for reading in readings if reading.id == payment_id), None)
        """This is the order's own payment at the gateway, if it has one that has been read."""
        if not self.payment and (inferred := earlier_formats.inferred_reading(order)):
            self.payment, readings = inferred, (*readings, inferred)
        self.readings = readings
        self.refunds = refunds_of(order, readings, too_much := dict[str, CannotRefund]())
        while refusal := self._first_return_beyond_the_bill():
            too_much |= refusal
            self.refunds = refunds_of(order, readings, too_much)
        self.goods = Goods(order, self.refunds)
        with localcontext(EXACT):
            self.movements = movements_of(order, readings, self.refunds)
            if any(movement.kind is MovementKind.WAIVED for movement in self.movements):
                self._limit_waivers()
        self._by_instance = {refund.fact.instance: refund for refund in self.refunds}

    def _limit_waivers(self) -> None:
        for currency in self.currencies:
            billed = self.total(MovementKind.BILLED, currency) - self.total(MovementKind.CREDITED, currency)
            limit_waivers(
                self._order,
                self.counted(MovementKind.WAIVED, currency),
                billed=billed,
                received=self.total(MovementKind.RECEIVED, currency),
                held=billed - self.agreed_balance(currency) - self.total(MovementKind.WAIVED, currency),
                unknown=self.may_have_been_paid + self.uncollected if currency == self.currency else ZERO,
            )
        self.movements = [
            movement
            for movement in self.movements
            if movement.amount or movement.kind is not MovementKind.WAIVED
        ]

    # The figures

    @property
    def balance(self) -> Decimal:
        """It is positive if the customer owes it, and negative if the shop does."""
        return self.balance_in(self.currency)

    def balance_in(self, currency: str) -> Decimal:
        return _sum(
            (movement.effect for movement in self.movements if movement.currency == currency), currency
        )

    @property
    def currencies(self) -> list[str]:
        """The order's own comes first."""
        return list(dict.fromkeys(movement.currency for movement in self.movements))

    def counted(self, kind: MovementKind, currency: str | None = None) -> list[Movement]:
        currency = currency or self.currency
        of_the_kind = (movement for movement in self.movements if movement.kind is kind)
        return [movement for movement in of_the_kind if movement.counts and movement.currency == currency]

    def paid_back_by_hand(self, currency: str) -> list[Movement]:
        paid_back = self.counted(MovementKind.PAID_BACK, currency)
        return [movement for movement in paid_back if movement.channel is not Channel.GATEWAY]

    def total(self, kind: MovementKind, currency: str | None = None) -> Decimal:
        return _sum((movement.amount for movement in self.counted(kind, currency)), currency or self.currency)

    @property
    def received(self) -> Decimal:
        return self.total(MovementKind.RECEIVED)

    @property
    def refunded(self) -> Decimal:
        """This much has reached the customer again."""
        paid_back = self.counted(MovementKind.PAID_BACK)
        return _sum((part.amount for part in paid_back if part.state is MovementState.DONE), self.currency)

    @property
    def outstanding(self) -> Decimal:
        """The customer, or the carrier that collects for them, has yet to pay this."""
        if self._order.reason or (self._order.terms.payment_kind not in PAID_LATER and not self._is_billed):
            return rounded(ZERO, self.currency)
        return max(self.agreed_balance(self.currency) - self.may_have_been_paid, rounded(ZERO, self.currency))

    def in_dispute(self, currency: str) -> Decimal:
        disputes = (movement for movement in self.movements if movement.state is MovementState.OPEN)
        return _sum((dispute.amount for dispute in disputes if dispute.currency == currency), currency)

    def held_at_the_gateway(self, currency: str) -> Decimal:
        there = (movement for movement in self.movements if movement.channel is Channel.GATEWAY)
        return _sum((-movement.effect for movement in there if movement.currency == currency), currency)

    def money(self, amount: Decimal) -> Money:
        return Money(self.currency, rounded(amount, self.currency))

    @property
    def lines(self) -> list[LineAccount]:
        """There are none once the order's details are erased."""
        return self.goods.by_line()

    # What is not known

    @property
    def may_have_been_paid(self) -> Decimal:
        """Daicho has no way to see this money, or has not managed to read its payment."""
        return self._paid_out_of_sight + self.unread

    @property
    def _paid_out_of_sight(self) -> Decimal:
        is_external = self._order.terms.payment_kind == "external"
        return max(self._order.bill.total - self.received, ZERO) if is_external else ZERO

    @property
    def unread(self) -> Decimal:
        """The gateway may hold this much for a cancelled order, in a payment whose end has not been read."""
        order = self._order
        is_unread = order.reason and payment_id_of(order) and (not self.payment or self.payment.can_be_paid)
        return order.bill.total if is_unread else ZERO

    def unconfirmed(self, operation: str) -> Decimal:
        """Only a person can say whether this was paid. A cancellation takes cash for uncollected."""
        return self._paid_out_of_sight + (ZERO if operation == names.REFUND_REST else self.uncollected)

    @property
    def uncollected(self) -> Decimal:
        """The carrier was told to collect this, and has not reported it."""
        order, instruction = self._order, self.instruction
        is_known_unwritten = order.checkpoint(names.VOID, str) == names.NEVER_INSTRUCTED
        if instruction.collect is None or not order.attempted(names.ISSUE) or is_known_unwritten:
            return ZERO
        unreported = instruction.collect + instruction.received - self.received
        return max(min(instruction.collect, unreported), ZERO)

    @property
    def unexplained(self) -> list[Notice]:
        """These are the refunds at the gateway of which a person has yet to say what they are."""
        notices = (fact.data(Notice) for fact in self._order.facts_of(GATEWAY))
        if not (asked := [notice for notice in notices if notice.cause == UNEXPLAINED]):
            return []
        answered = {fact.data(Match).refund_id for fact in self._order.facts_of(MATCH)}
        answered |= {fact.id for fact in self._order.facts_of(REFUND)}
        answered |= {movement.id for movement in self.movements if movement.state is MovementState.FAILED}
        if not self.paid_back_by_hand(self.currency):
            answered |= self.own_refund_ids  # the record by hand that one might have doubled is withdrawn
        return [notice for notice in asked if notice.about not in answered]

    @property
    def own_refund_ids(self) -> set[str]:
        """Daicho made these refunds at the gateway for this order's operations."""
        tagged = {seen.id for reading in self.readings for seen in reading.refunds if seen.tag}
        return {
            part.id for part in self.movements if part.id in tagged and part.purpose in self._order.operations
        }

    # Who is to settle the balance

    def to_pay_back(self, operation: str, currency: str | None = None, *, if_paid: Decimal = ZERO) -> Decimal:
        """Returns what this refund, or the cancellation, has yet to pay back. It is never more than is owed.

        The amount `if_paid`, in the order's currency, counts as if it had been received too.
        """
        currency = currency or self.currency
        # For a cancellation, all is due, so a refund that nobody has explained counts as part of it.
        owed = -(self.balance_in(currency) if self._order.reason else self.agreed_balance(currency))
        if currency == self.currency:
            owed += if_paid
            for name, unpaid in self._unpaid_refunds():
                share = max(min(unpaid, owed), ZERO)
                if name == operation:
                    return rounded(share, currency)
                owed -= share
        return rounded(max(owed, ZERO) if operation == names.REFUND_REST else ZERO, currency)

    def paid_back_for(self, operation: str) -> list[Movement]:
        paid_back = (movement for movement in self.movements if movement.kind is MovementKind.PAID_BACK)
        unexplained = {notice.about for notice in self.unexplained}  # each may be another of these
        return [
            part
            for part in paid_back
            if part.purpose == operation and part.counts and part.id not in unexplained
        ]

    def sums_paid_back_for(self, operation: str) -> list[Money]:
        """Returns one sum for each currency."""
        parts = self.paid_back_for(operation)
        return [
            Money(currency, _sum((part.amount for part in parts if part.currency == currency), currency))
            for currency in dict.fromkeys(part.currency for part in parts)
        ]

    def owed_back(self, currency: str) -> Decimal:
        """Returns all that the shop owes, whether or not a task is seeing to it."""
        return max(-self.agreed_balance(currency), ZERO)

    def difference(self, currency: str) -> Decimal:
        """Returns the part of the balance that the order should not have, and that no task is seeing to."""
        order, balance = self._order, self.agreed_balance(currency)
        if not self._is_at_rest(currency):
            return ZERO
        if currency != self.currency:
            return balance
        if balance < 0:
            return min(balance + sum(unpaid for _, unpaid in self._unpaid_refunds()), ZERO)
        if not order.reason and not order.is_done(names.ISSUE):
            return ZERO  # the shipping instruction waits for a person instead
        return max(balance - self.may_have_been_paid - self.uncollected - self._yet_to_be_credited, ZERO)

    @property
    def taken_off_the_cash(self) -> set[str]:
        """These are the instances of the refunds that lowered what the carrier is to collect."""
        instruction = self.instruction
        if not instruction.deducted:
            return set()
        # An instruction leaves out the goods of a refund that others have made, but not its money.
        asked_for = {refund.fact.instance for refund in self.refunds if not refund.is_made_by_others}
        return asked_for.intersection(instruction.allows_for)

    @property
    def _yet_to_be_credited(self) -> Decimal:
        """These refunds were taken off what the carrier collects, and have yet to be granted."""
        taken_off = self.taken_off_the_cash
        foreseen = self.foreseen().items() if taken_off else ()
        return _sum(
            (bill.total for refund, bill in foreseen if refund.fact.instance in taken_off), self.currency
        )

    def agreed_balance(self, currency: str) -> Decimal:
        """This leaves out the gateway's refunds that have yet to be credited or explained."""
        unexplained = {notice.about for notice in self.unexplained}
        if not (ids := unexplained | self._awaiting_their_credit):
            return self.balance_in(currency)
        by_hand = _sum((part.amount for part in self.paid_back_by_hand(currency)), currency)
        own = self.own_refund_ids & unexplained
        # Of a refund that Daicho made, all that is in question is whether a record by hand doubles it.
        uncredited = (
            min(part.amount, by_hand) if part.id in own else part.amount
            for part in self.counted(MovementKind.PAID_BACK, currency)
            if part.channel is Channel.GATEWAY and part.id in ids
        )
        return self.balance_in(currency) - _sum(uncredited, currency)

    @property
    def _awaiting_their_credit(self) -> set[str]:
        """Once a person has discarded the credit for a refund at the gateway, no later report holds it up."""
        ids = {
            refund.at_the_gateway.id
            for refund in self.refunds
            if refund.at_the_gateway and refund.is_pending and not refund.is_credited_elsewhere
        }
        found = (refund for refund in self.refunds if refund.request.made_outside and refund.fact.id in ids)
        return ids - {refund.fact.id for refund in found if self._order.was_discarded(refund.operation)}

    def _unpaid_refunds(self) -> Iterator[tuple[str, Decimal]]:
        """Those that were taken off what the carrier collects come last, since they are seldom owed."""
        taken_off = self.taken_off_the_cash
        unfinished = (refund for refund in self.refunds if refund.grant and not refund.is_finished)
        for refund in sorted(unfinished, key=lambda refund: refund.fact.instance in taken_off):
            assert refund.grant is not None
            settled = (movement.effect for movement in self.movements if movement.purpose == refund.operation)
            yield refund.operation, max(refund.grant.bill.total - _sum(settled, self.currency), ZERO)

    @property
    def _is_billed(self) -> bool:
        return self._order.is_done(names.CHARGE)

    def _is_at_rest(self, currency: str) -> bool:
        order = self._order
        if order.reason:
            return order.is_done(names.REFUND_REST) or order.state == State.CANCELLED
        is_billings = currency == self.currency or (self.payment and self.payment.currency == currency)
        return self._is_billed if is_billings else order.attempted(names.CHARGE)

    # Refunds

    def refund(self, instance: str) -> Refund:
        return self._by_instance[instance]

    @property
    def granted(self) -> list[Refund]:
        return [refund for refund in self.refunds if refund.grant]

    def worth(self, refund: Refund) -> Bill:
        """Returns what the refund credits, or would. Raises `CannotRefund`."""
        if refund.grant:
            return refund.grant.bill
        if refund.refusal:
            raise refund.refusal
        for other, worth in valuation.foresee(self._order, self.refunds):
            if other is refund:
                if isinstance(worth, CannotRefund):
                    raise worth
                return valuation.as_granted_now(self._order, self.refunds, refund, worth)
        return Bill(self.currency, rounded(ZERO, self.currency), True, ())

    def _first_return_beyond_the_bill(self) -> dict[str, CannotRefund]:
        """A refund that must be refused calls off no goods. Lines alone always fit the bill."""
        is_stated = any(refund.request.amount or refund.request.currency for refund in self.refunds)
        if is_stated and any(refund.units and refund.is_pending for refund in self.refunds):
            for refund, worth in valuation.foresee(self._order, self.refunds):
                if isinstance(worth, CannotRefund) and refund.units and not self.twins_of(refund):
                    return {refund.fact.instance: worth}
        return {}

    def check_refund(self, fact: Fact) -> None:
        """Raises `CannotRefund` if this request, which is not yet stored, could not be granted."""
        request, order = fact.data(Request), copy(self._order)
        if order.reason and (
            request.amount or not request.restock or Counter(request.goods) - self.goods.out
        ):
            raise CannotRefund(Phrase("the order is cancelled, which gives back all that remained"))
        never_sent = units_by_sku(units for units in request.units if units.never_sent)
        if gone := (never_sent & self.goods.ordered) - self.goods.to_ship:
            raise CannotRefund(
                Phrase("never_sent: {skus} has been reported shipped", skus=first_ten(list(gone)))
            )
        order.facts = order.facts | {fact.instance: fact}
        with_it = Account(order, self.readings)
        if not with_it.twins_of(refund := with_it.refund(fact.instance)):
            with_it.worth(refund)

    def twins_of(self, request: Refund) -> dict[str, Decimal]:
        """Returns the dashboard's refunds that this request may only be reporting, as ids and amounts."""
        if request.at_the_gateway or request.request.made_outside or request.fact.after_cancellation:
            return {}
        if not (candidates := self.not_yet_compared_with(request)):
            return {}
        worth = valuation.worth_alone(self._order, request)
        ruled_out = {other.fact.id for other in self.refunds if other.came_to_nothing_for(request)}
        ruled_out |= self.reported_refund_ids
        return {id_: amount for id_, amount in candidates.items() if amount == worth and id_ not in ruled_out}

    def not_yet_compared_with(self, request: Refund) -> dict[str, Decimal]:
        """Returns the dashboard's refunds of which nobody has said whether they are this request."""
        found = {other.fact.id: other.request.amount for other in self.refunds if other.request.made_outside}
        if request.request.already_made:
            found |= {refund.id: refund.amount for refund in self._refunds_of_a_surplus()}
        matches = (fact.data(Match) for fact in self._order.facts_of(MATCH)) if found else ()
        compared = {match.refund_id for match in matches if match.purpose == request.operation}
        return {id_: amount for id_, amount in found.items() if amount and id_ not in compared}

    @property
    def reported_refund_ids(self) -> set[str]:
        """A report of the shop's stands for each of these refunds at the gateway."""
        reports = (refund for refund in self.refunds if refund.is_wanted and not refund.request.made_outside)
        return {refund.at_the_gateway.id for refund in reports if refund.at_the_gateway}

    def _refunds_of_a_surplus(self) -> Iterator[SeenRefund]:
        """Daicho takes these for repayments unasked, because an amendment has replaced their payment."""
        facts, replaced = self._order.facts_of(MATCH), self._order.terms.replaced_payments
        surplus = (seen for reading in self.readings if reading.id in replaced for seen in reading.refunds)
        assumed = {seen.id for seen in surplus if seen.status is not RefundStatus.FAILED}
        assumed -= {fact.id for kind in (MATCH, GATEWAY) for fact in self._order.facts_of(kind)}
        # One that was counted stays, since a shop that reports it may not know yet that it has failed.
        assumed |= {fact.id for fact in facts if fact.origin.event_type == GATEWAY}
        assumed -= {fact.id for fact in facts if (match := fact.data(Match)).is_the_same and match.purpose}
        return (seen for reading in self.readings for seen in reading.refunds if seen.id in assumed)

    @property
    def withdrawn(self) -> set[str]:
        """These are the instances of the reports that have been withdrawn, and of which nothing stands."""
        instances = {fact.instance for fact in self._order.facts.values() if fact.withdrawn_at}
        instances |= {shipment.fact.instance for shipment in self.goods.shipments if shipment.is_withdrawn}
        return instances - {refund.fact.instance for refund in self.granted}

    def foreseen(self) -> dict[Refund, Bill]:
        """Returns the worth of each refund that is expected to be granted."""
        worths = valuation.foresee(self._order, self.refunds) if self.refunds else ()
        return {refund: worth for refund, worth in worths if isinstance(worth, Bill)}

    @property
    def credited_by_refunds(self) -> Decimal:
        return self._order.bill.total - self.rest.total

    @property
    def is_wholly_refunded(self) -> bool:
        """Refunds that are only asked for so far count too."""
        asked_for = _sum((bill.total for bill in self.foreseen().values()), self.currency)
        return bool(self._order.bill.total) and asked_for >= self.rest.total

    @property
    def rest(self) -> Bill:
        """This is what remains of the bill after its refunds, and so what a cancellation credits."""
        bills = [refund.grant.bill for refund in self.refunds if refund.grant]
        return valuation.less(self._order.bill, bills) if bills else self._order.bill

    @property
    def rest_of_the_lines(self) -> Counter[str] | None:
        """These are the goods and fees that no refund has credited. It is None if there was no refund."""
        if not self.granted:
            return None
        left: Counter[str] = Counter()
        for line in sold_lines(self._order.details).values() if self._order.details else ():
            left[line.sku] += line.quantity
        for refund in self.granted:
            left.subtract(refund.request.goods)
        return +left

    @property
    def next_return_number(self) -> int:
        granted = (refund.grant.number for refund in self.refunds if refund.grant)
        return max((*granted, *self._numbers_found.values()), default=0) + 1

    def return_number_for(self, refund: Refund) -> int:
        tag = refund.at_the_gateway and refund.at_the_gateway.tag
        return self._numbers_found.get(tag or refund.tag) or self.next_return_number

    @property
    def _numbers_found(self) -> dict[str, int]:
        """A restore found return invoices with these numbers. The keys are the tags of their refunds."""
        return self._order.row.restored.refunds if self._order.row.restored else {}

    # The shipping instruction

    @property
    def instruction(self) -> Instruction:
        """Without a checkpoint, it has the whole amount, and lacks only goods that were refunded earlier."""
        order = self._order
        if stored := order.checkpoint(names.ISSUE, Instruction):
            return stored
        issue, collect = order.operation(names.ISSUE), order.bill.total
        # An empty checkpoint says that this release instructed the whole order, whichever one took it in.
        at = issue.started_at if issue and order.terms.before_format_3 and issue.checkpoint is None else None
        # A report with a sequence came after the upgrade, whatever the clock of its worker said.
        earlier = tuple(
            refund.fact.instance
            for refund in self.refunds
            if at and not refund.fact.sequence and refund.fact.at <= at and not refund.refusal
        )
        is_on_delivery = order.terms.payment_kind == "on_delivery"
        left_out = packed(self.goods.named_by(earlier) if earlier else {})
        return Instruction(collect if is_on_delivery else None, ZERO, earlier, left_out)

    @property
    def instructed(self) -> Counter[str]:
        """The shipping instruction lists these goods."""
        return self.goods.ordered - self.instruction.left_out

    def instruction_now(self) -> Instruction:
        """Works out the instruction that is due. Goods that have left without one must not be sent again."""
        order, goods, foreseen = self._order, self.goods, self.foreseen()
        shipments = [shipment.fact.instance for shipment in goods.standing]
        allows_for = {refund.fact.instance: None for refund in goods.called_off_by}
        left_out = packed(goods.ordered - goods.to_ship)
        if order.terms.payment_kind != "on_delivery":
            return Instruction(allows_for=(*allows_for, *shipments), packed_left_out=left_out)
        owed, deducted = max(self.balance, ZERO), ZERO
        limit = order.policy.refund_approval_above.get(self.currency)
        for refund, bill in foreseen.items():
            # Goods that stay behind are never collected for. A bare amount may yet be turned down.
            if limit is None:
                is_within_the_limit = not refund.fact.origin.actor_is_supervised
            else:
                is_within_the_limit = deducted + bill.total <= limit
            is_a_return = bool(refund.units and goods.returned)  # the carrier may have collected for it
            is_sure = refund in goods.called_off_by or (is_within_the_limit and not is_a_return)
            if is_sure and not refund.is_made_by_others:
                allows_for[refund.fact.instance] = None
                deducted = min(deducted + bill.total, owed)
        return Instruction(
            rounded(owed - deducted, self.currency),
            deducted,
            (*allows_for, *shipments),
            left_out,
            self.received,
        )


def _sum(amounts: Iterable[Decimal], currency: str) -> Decimal:
    with localcontext(EXACT):
        return rounded(sum(amounts, ZERO), currency)

"""What has happened to each order, kept apart from the product."""

from dataclasses import replace

from daicho_orders.domain.states import State
from tests.clock import START
from tests.simulation.gateway import CAN_BE_TAKEN
from tests.simulation.standing import THE_REST, Report, Standing
from tests.simulation.world import PAY_WITHIN

CHARGED_BY_DAICHO = ("charge", "capture")


class OrderModel:
    """The ledger tells it only which inputs, readings and actions landed, and in what order.

    Their content comes from the shop and the operators, money from the gateway's books, and times from the
    scheduler.
    """

    def __init__(self, order_id, world):
        self.id = order_id
        self._world = world
        self.known = Standing()
        """This is how the order stands by all that Daicho has been told and shown."""
        self._history = [(0, self.known)]
        self.versions = []
        self.accepted_between = None
        """A worker reads its clock at some time between starting and committing."""
        self.go_ahead_between = None
        """This is the same for when the order was accepted, woke from a wait, or was replayed."""
        self.state = None
        self.entered = {}
        """This says when it first reached each state."""
        self.reason = None
        self.cancelled_at = None
        self.request = None
        """The shop or this operator has asked to cancel it, and has not been turned down."""
        self.needs_approval = False
        self.approvers = set()
        self.may_ship_unpaid = False
        self.own_refunds = set()
        """A person has said that these refunds at the gateway repay nothing."""
        self.refunds_to_announce = {}
        """This says when each refund's money went back, by its instance."""
        self.open_disputes_seen = []
        self.is_paid_back = False
        self.others_payments = set()
        """Daicho has seen that these payments, which the order names, are other orders'."""
        self.has_chosen_a_payment = False
        """An attempt has stored the id of the payment that it prepared, so money may have moved."""
        self.was_reserved = False
        """It held all its goods when it was cancelled."""
        self.untracked = set()
        """These are the shipments whose tracking number was erased."""
        self.attempts = {}
        """This says when each attempt at a task began."""
        self.refunded_by = set()
        """These operations have made their refund at the gateway."""
        self.entries = []
        """This has each entry as it was when it opened or changed."""
        self.latest_entries = {}
        self.settled = []
        """A person has discarded or resolved these entries."""
        self.instructed = None
        """This is how the order stood when its shipping instruction was worked out."""
        self.instruction_stored = None, None
        """Until its file is written, these are the lease under which it was stored, and the checkpoint."""
        self.erased_at = None

    @property
    def order(self):
        return self.known.order

    @property
    def is_completed(self):
        return self.state == State.COMPLETED

    @property
    def open_entries(self):
        return [entry for entry in self.latest_entries.values() if not entry.closed]

    def was_discarded(self, subject):
        return any(entry.subject == subject and entry.closed.how == "discarded" for entry in self.settled)

    # How it stands

    def update(self, **changes):
        self.known, now = replace(self.known, **changes), self._world.scheduler.now
        if self._history[-1][0] == now:  # nobody can see half of a transaction
            self._history.pop()
        self._history.append((now, self.known))

    def since(self, time):
        """Returns each way in which the order has stood since then, the latest first.

        A worker acts on what it has read, and cannot know what has landed while it works.
        """
        standings = []
        for began, standing in reversed(self._history):
            if standing.order:
                standings.append(standing)
            if began < time:
                break
        return standings

    @property
    def truth(self):
        """This is how the order stands by the gateway's own books."""
        return replace(self.known, payments=tuple(self.payments))

    @property
    def payments(self):
        """One that two orders name belongs to whichever has claimed it."""
        named = {order.payment.id for order in self.versions}
        return [
            payment
            for payment in self._world.gateway.payments.values()
            if payment.order_id == self.id or (payment.order_id is None and payment.id in named)
        ]

    def own_payment(self, standing):
        """Returns the order's payment at the gateway, as against any that an amendment has replaced."""
        named = {order.payment.id for order in self.versions}
        own = (seen for seen in standing.payments if seen.id == self.order.payment.id or seen.id not in named)
        return next(own, None)

    @property
    def is_payment_unread(self):
        """Says whether the order is cancelled, and Daicho has not seen how its payment ended."""
        own = self.own_payment(self.known)
        has_one = self.order.payment.id or self.has_chosen_a_payment
        has_one = has_one and self.order.payment.id not in self.others_payments
        return bool(self.reason and has_one and (not own or own.status in CAN_BE_TAKEN))

    @property
    def may_have_been_paid(self):
        """Daicho cannot tell whether this much has been paid."""
        return self.known.uncollected + self.order.total * self.is_payment_unread

    @property
    def due(self):
        """These are the earliest and the latest that the deadline can be."""
        payment, skew = self.order.payment, self._world.weather.skew
        slips = [(seen.expires_at - START).total_seconds() for seen in self.known.payments if seen.expires_at]
        if stated := [deadline for deadline in (payment.due, *slips) if deadline]:
            return min(stated), min(stated)
        earliest, latest = self.accepted_between
        return earliest + PAY_WITHIN - skew, latest + PAY_WITHIN + skew

    # What lands

    def add_report(self, meant, instance, sent_at):
        reports = self.known.reports
        report = Report(meant, instance, len(reports), sent_at, bool(self.reason))
        self.update(reports=reports | {instance: report})

    def change_report(self, instance, **changes):
        reports = self.known.reports
        self.update(reports=reports | {instance: replace(reports[instance], **changes)})

    def instruct(self, standing):
        self.instructed = standing
        self.update(to_collect=standing.instruction[1], received_before=standing.received())
        self.update(taken_off=frozenset(standing.deductions))

    def add_settlement(self, settlement):
        settlement = replace(settlement, received=self.known.received(settlement.currency))
        self.update(settlements=(*self.known.settlements, settlement))

    def explain(self, refund_id, purpose):
        """A refund at the gateway keeps the purpose for which it was first counted, unless it was assumed."""
        purposes = self.known.purposes
        if purposes.get(refund_id) in (None, "", "surplus"):
            self.update(purposes=purposes | {refund_id: purpose})

    def call_it_a_repayment(self, refund_id, purpose):
        """A person says what it has repaid, so it counts for that from this moment."""
        self.explain(refund_id, purpose)
        self.update(in_question=self.known.in_question - {refund_id})

    def call_it_a_refund(self, refund_id):
        """A person says that it repays nothing. On a cancelled order there is nothing left to credit."""
        self.own_refunds.add(refund_id)
        if self.reason:
            self.explain(refund_id, THE_REST)

    def withdraw_record(self, record):
        known = self.known
        self.update(settlements=tuple(part for part in known.settlements if part != record))
        for report in (report for report in known.granted if report.meant.id == record.reference):
            self.change_report(report.instance, is_withdrawn=True)

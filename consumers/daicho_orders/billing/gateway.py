"""An order's one payment, at the gateway that has it."""

from datetime import datetime, timedelta
from typing import Protocol

from daicho.domain.outcomes import Permanent
from daicho.domain.text import Money
from daicho_orders.account import Account, account_of
from daicho_orders.account.readings import chosen_payment, payment_id_of
from daicho_orders.account.records import ChosenPayment
from daicho_orders.billing.notices import take_note
from daicho_orders.domain.reasons import UNKNOWN_PAYMENT
from daicho_orders.ports.payments import Charge, PaymentRecord, Payments, PaymentStatus
from daicho_orders.stored import OrderJob, OrderView, StoredOrder


class Gateways(Protocol):
    @property
    def ledger_id(self) -> str: ...

    def choose(self, order: OrderView) -> str:
        """Returns the gateway for an order that has not yet used one."""

    def named(self, name: str) -> Payments:
        """Raises `Permanent` if this process has no settings for it."""


def gateway_of(order: OrderView, gateways: Gateways) -> str:
    chosen = chosen_payment(order)
    return chosen.gateway if chosen else gateways.choose(order)


class OrderPayment:
    """This makes one attempt's calls to the gateway. All that they show is stored when the attempt ends."""

    def __init__(self, job: OrderJob, gateways: Gateways) -> None:
        self._job = job
        self._ledger_id = gateways.ledger_id
        self._name = gateway_of(job.order, gateways)
        self._gateway = gateways.named(self._name)
        self._seen: list[PaymentRecord] = []
        job.change_at_the_end(self._store_what_was_seen)

    def open(self) -> PaymentRecord:
        """Reads the payment, or makes one without taking money, and ties the order to it for good.

        The tie is the task's checkpoint, so this is only for the charge and its undo.
        """
        if payment_id_of(self._job.order):
            payment = self.look_up()
        else:
            payment_id = self._gateway.prepare(self._charge, self._key("prepare"))
            payment = PaymentRecord(payment_id, PaymentStatus.OPEN)
        if not chosen_payment(self._job.order):
            self._job.checkpoint(lambda _: ChosenPayment(self._name, payment.id))
        return payment

    def look_up(self, payment_id: str | None = None) -> PaymentRecord:
        """Without an id, this reads the order's own payment."""
        payment_id = payment_id or payment_id_of(self._job.order)
        assert payment_id is not None
        return self._saw(self._gateway.look_up(payment_id))

    def take_note(self) -> Account:
        """Stores at once what has been seen so far, and returns the account with that in it."""
        self._job.change(self._store_what_was_seen)
        return account_of(self._job.order)

    def is_ours(self, payment: PaymentRecord) -> bool:
        """The shop names the payment, and may name the same one in two orders."""
        return payment.is_for(self._ledger_id, self._job.order.id)

    def claimed(self, payment: PaymentRecord) -> PaymentRecord:
        """A payment that was made elsewhere could pay for any number of orders until it is tied to one."""
        if payment.order_id is not None:
            return payment
        self._seen = [seen for seen in self._seen if seen.id != payment.id]  # another order may get it
        return self._saw(self._gateway.claim(payment.id, self._charge, self._key(f"claim:{payment.id}")))

    def confirm(self, payment: PaymentRecord) -> PaymentRecord:
        return self._saw(self._gateway.confirm(payment.id, self._charge, self._key("confirm")))

    def cancel(self, payment: PaymentRecord) -> PaymentRecord:
        if payment.funded:
            self.take_note()  # cancelling hides what had arrived of a transfer
        return self._saw(self._gateway.cancel(payment.id, self._key(f"cancel:{payment.id}")))

    def refund(self, payment: PaymentRecord, tag: str, money: Money) -> PaymentRecord:
        # A gateway that has forgotten the key would let a stalled worker refund again.
        self._job.require_lease()
        if payment.refund_needs_email:
            email = self._job.order.details.email if self._job.order.details else None
            return self._saw(self._gateway.refund(payment.id, tag, money.amount, email=email))
        return self._saw(self._gateway.refund(payment.id, tag, money.amount))

    def lift(self, payment_id: str) -> None:
        """Cancels an authorisation that the order will not use. One that was taken is a surplus."""
        try:
            payment = self.look_up(payment_id)
        except Permanent as failure:
            if failure.cause != UNKNOWN_PAYMENT:  # a mistyped id may be just what was amended
                raise
        else:
            if payment.status is PaymentStatus.OPEN and self.is_ours(payment):
                payment = self.cancel(payment)
            if payment.taken:
                self.claimed(payment)  # news of a payment reaches only the order that it names
        self.take_note()  # what was taken changes how much the order waits for, or gives back

    def _saw(self, payment: PaymentRecord) -> PaymentRecord:
        self._seen.append(payment)
        return payment

    def _store_what_was_seen(self, stored: StoredOrder) -> None:
        for payment in self._seen:
            take_note(stored, payment, self._ledger_id, in_a_task=True)

    @property
    def _charge(self) -> Charge:
        order = self._job.order
        payment = order.details.payment if order.details else None
        return Charge(self._ledger_id, order.id, order.bill.total, order.bill.currency, payment)

    def _key(self, verb: str) -> str:
        return f"{self._ledger_id}:{self._job.attempt_key}:{verb}"


def next_poll(job: OrderJob) -> datetime:
    """A webhook usually comes first. The longer a wait has lasted, the less often it is looked at."""
    return job.now + min(max((job.now - job.started_at) / 4, timedelta(minutes=1)), timedelta(hours=1))

"""A payment gateway that behaves like Stripe, and a mail relay. Each keeps its own books."""

from collections import Counter
from dataclasses import replace
from functools import partial

from shared.domain.outcomes import Permanent, Reason, Transient
from shared.ports.payments import PaymentRecord, PaymentStatus

DECLINES = {"pm_declined": Reason.CARD_DECLINED, "pm_needs_customer": Reason.PAYMENT_NEEDS_CUSTOMER}


class Gateway:
    """Answers a known key as it did before, even with an error, until it forgets the key."""

    def __init__(self, scheduler, weather):
        self._scheduler = scheduler
        self._weather = weather
        self._answers = {}
        self.payments = {}
        self.authorisations = {}
        """The payment that the shop's checkout has put on hold, by order."""
        self.on_charge = self.on_refund = lambda payment: None

    def authorise(self, order_id):
        payment_id = self.authorisations[order_id] = self._create(None, None)
        return payment_id

    def prepare(self, charge, key):
        return self._once(key, partial(self._create, charge.order_id, charge.currency))

    def confirm(self, payment_id, charge, key):
        def take(payment):
            if payment.status is not PaymentStatus.OPEN:
                return
            payment = replace(payment, order_id=charge.order_id, currency=charge.currency)
            if decline := DECLINES.get(charge.payment.method):
                self.payments[payment_id] = replace(payment, status=PaymentStatus.DECLINED, decline=decline)
            else:
                self._process(
                    replace(payment, status=PaymentStatus.TAKEN, taken=charge.amount), self.on_charge
                )

        return self._change(payment_id, key, take)

    def cancel(self, payment_id, key):
        return self._change(payment_id, key, self._close)

    def refund(self, payment_id, key):
        return self._change(payment_id, key, self._give_back)

    def look_up(self, payment_id):
        if payment_id not in self.payments:
            raise Permanent("unknown payment")
        return self.payments[payment_id]

    def books(self):
        return [payment for payment in self.payments.values() if payment.order_id]

    def of_order(self, order_id):
        held = self.authorisations.get(order_id)
        return [it for it in self.payments.values() if it.order_id == order_id or it.id == held]

    def undo_by_hand(self, order_id):
        """What a person does in the gateway's dashboard. Says whether the customer has all their money."""
        for payment in self.of_order(order_id):
            self._close(payment)
            self._give_back(payment)
        return all(it.status is not PaymentStatus.PROCESSING for it in self.of_order(order_id))

    def _create(self, order_id, currency):
        payment = PaymentRecord(f"pi_{len(self.payments)}", PaymentStatus.OPEN, order_id, currency)
        self.payments[payment.id] = payment
        return payment.id

    def _close(self, payment):
        if payment.status in (PaymentStatus.OPEN, PaymentStatus.DECLINED):
            self.payments[payment.id] = replace(payment, status=PaymentStatus.CANCELLED, decline=None)

    def _give_back(self, payment):
        if payment.status is PaymentStatus.TAKEN and payment.refunded < payment.taken:
            self._process(replace(payment, refunded=payment.taken), self.on_refund)

    def _process(self, outcome, watcher):
        if self._weather.strikes("payment slow", 0.15, outcome.id):
            before = replace(self.payments[outcome.id], order_id=outcome.order_id)
            self.payments[outcome.id] = replace(before, status=PaymentStatus.PROCESSING)
            self._scheduler.after(
                self._scheduler.span(1, 300), lambda: self.payments.update({outcome.id: outcome})
            )
        else:
            self.payments[outcome.id] = outcome
        watcher(outcome)

    def _change(self, payment_id, key, rule):
        def apply():
            rule(self.look_up(payment_id))
            return self.payments[payment_id]

        return self._once(key, apply)

    def _once(self, key, request):
        if key in self._answers and self._weather.strikes("keys forgotten", 0.5):
            self._answers.clear()
        if key in self._answers:
            self._scheduler.log("error replayed" if self._answers[key] is None else "answer replayed", key)
        elif self._weather.strikes("gateway error", 0.2, key):
            self._answers[key] = None
            if self._scheduler.chance(0.5):  # a 500 does not say that nothing happened
                request()
        else:
            self._answers[key] = request()
        if self._answers[key] is None:
            raise Transient("gateway error")
        return self._answers[key]


class MailRelay:
    """Sends whatever it is handed, again and again. Only a person can read its log."""

    def __init__(self):
        self.log = Counter()
        self.in_hand = Counter()
        """Letters for which a worker has called `send`, and the call has not ended."""
        self.watcher = lambda letter: None

    def send(self, letter):
        self.log[letter.message_id] += 1
        self.watcher(letter)

    def has_sent(self, message_id):
        return None

    def erase(self, message_id):
        return False

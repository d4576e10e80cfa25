"""Brings what happens at a gateway to the ledger: at once by webhook, and daily in case one was lost."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial

from app.wiring import System
from consumers.billing.gateway import gateway_of, payment_id_of
from consumers.billing.notices import take_note, unrecorded
from shared.domain.outcomes import UNKNOWN_PAYMENT, Permanent
from shared.ports.payments import PaymentRecord

_DISPUTABLE_FOR = timedelta(days=180)


def hear_webhook(system: System, gateway: str, body: bytes, headers: Mapping[str, str]) -> None:
    """The event only says where to look: what is true is read from the gateway. Raises `ForgedWebhook`."""
    payments = system.gateways.named(gateway)
    if payment_id := payments.payment_in_webhook(body, headers):
        try:
            _note(system, payments.look_up(payment_id))
        except Permanent as failure:
            if failure.cause != UNKNOWN_PAYMENT:
                raise


def look_for_news(system: System) -> None:
    since = system.clock.now() - _DISPUTABLE_FOR
    for gateway in system.gateways.configured:
        for payment in system.gateways.named(gateway.name).books(system.gateways.ledger_id, since):
            if payment.order_id and (payment.disputed or payment.refunds):
                with system.ledger.isolating(payment.order_id):
                    order = system.ledger.read(payment.order_id)
                    if order.is_accepted and unrecorded(order, payment):
                        _note(system, payment)


def catch_up(system: System, order_ids: Iterable[str]) -> list[str]:
    """Record now what the daily watch would find of these orders. Returns those that had news."""
    gateways, recorded = system.gateways, []
    for order_id in sorted(order_ids):
        with suppress(Permanent):  # a viewer may not write, and the finding may be of an unknown payment
            order = system.ledger.read(order_id)
            if order.is_accepted and (payment_id := payment_id_of(order)):
                payment = gateways.named(gateway_of(order, gateways)).look_up(payment_id)
                if payment.is_for(gateways.ledger_id, order_id) and unrecorded(order, payment):
                    system.ledger.change(order_id, partial(take_note, payment=payment))
                    recorded.append(order_id)
    return recorded


def _note(system: System, payment: PaymentRecord) -> None:
    if payment.order_id and payment.is_for(system.gateways.ledger_id, payment.order_id):
        with system.ledger.isolating(payment.order_id):
            system.ledger.change(payment.order_id, partial(take_note, payment=payment))

"""Finds out how far an order got in a ledger that was lost. It changes only the order, which is held."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import to_builtins

from daicho.domain.outcomes import Permanent
from daicho.engine import restored
from daicho.engine.store.rows import Restored
from daicho.runtime.look_back import ask_each_task
from daicho_orders.account import names
from daicho_orders.account.readings import payment_id_of
from daicho_orders.account.records import TAG_OF_THE_REST
from daicho_orders.backup.return_invoices import take_in_return_invoices
from daicho_orders.billing.gateway import gateway_of
from daicho_orders.billing.notices import take_note
from daicho_orders.billing.payments import TAKEN_BY_DAICHO
from daicho_orders.documents.instructions import other_instruction_in
from daicho_orders.domain import paths
from daicho_orders.domain.reasons import OrderReason
from daicho_orders.notification.tasks import CORRECT
from daicho_orders.ports.payments import PaymentRecord, PaymentStatus
from daicho_orders.stored import StoredOrder

if TYPE_CHECKING:
    from daicho_orders.system import OrderSystem


def look_back(system: OrderSystem, stored: StoredOrder) -> None:
    found, payment = stored.row.restored, None
    assert found is not None
    if payment_id := payment_id_of(stored):
        with suppress(Permanent):  # the tasks meet this too, and report it
            payment = system.gateways.named(gateway_of(stored, system.gateways)).look_up(payment_id)
    take_in_return_invoices(stored, system.adapters.files, payment)
    if payment:
        take_note(stored, payment, system.gateways.ledger_id)
    if written := other_instruction_in(system.adapters.files, stored):
        restored.recall(stored, names.ISSUE).checkpoint = to_builtins(written)
    ask_each_task(system, stored)
    found.cancelled = found.cancelled or _why_it_was_cancelled(system, stored, found, payment)
    restored.record_findings(stored)


def _why_it_was_cancelled(
    system: OrderSystem, stored: StoredOrder, found: Restored, payment: PaymentRecord | None
) -> str | None:
    if payment and stored.row.paid_with:
        kind = stored.terms.payment_kind
        has_ended = payment.status in (PaymentStatus.DECLINED, PaymentStatus.CANCELLED)
        # An order that got its documents was paid in some way, and would show its cancellation in them.
        if kind in TAKEN_BY_DAICHO and has_ended and names.ISSUE not in found.passed:
            # A gateway may forget a decline once the payment has been cancelled.
            return payment.decline or (
                OrderReason.CARD_DECLINED if kind == "charge" else OrderReason.REQUESTED
            )
        if payment.refund_tagged(TAG_OF_THE_REST):
            return OrderReason.REQUESTED
    is_voided = system.adapters.files.read(paths.shipping_void(stored.id))
    ended_early = found.erased and names.ISSUE in found.not_done  # only a finished order is erased
    if is_voided or ended_early or CORRECT.name in found.letters:
        return (payment and payment.decline) or OrderReason.REQUESTED
    return None

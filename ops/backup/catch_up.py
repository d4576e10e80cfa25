"""Holds an order from the export against its traces, and makes it safe to work on.

What is found is only noted on the order. `shared.engine.restored` applies it once a person says so.
"""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from app.erasure import forget_person
from consumers.billing import notices, refunds
from consumers.billing.charge import CHARGE
from consumers.billing.gateway import payment_id_of
from consumers.billing.give_back import REFUND
from consumers.documents.tasks import ISSUE, VOID
from consumers.inventory import RELEASE, RESERVE
from consumers.notification.tasks import CORRECT
from ops.backup.traces import Traces, World
from shared.domain import paths
from shared.domain.outcomes import Reason
from shared.domain.text import Money, Phrase, Series
from shared.engine.restored import UNHEARD_EVENTS, ask_if_held
from shared.engine.store.rows import Restored, Status
from shared.engine.store.stored_order import StoredOrder
from shared.engine.view import OrderView
from shared.ports.payments import PaymentRecord, PaymentStatus, RefundRecord

_RESERVED, _RELEASED = Phrase("its stock was reserved"), Phrase("its stock was released")
_NO_TRACE = Phrase("no trace of this unfinished order, which may have gone on or been cancelled")


def signs(order: OrderView, world: World) -> list[Phrase]:
    """Whatever other systems show of the order that its own rows do not explain."""
    traces = world.of(order)
    found = [*_at_the_gateway(order, traces), *_in_the_folders(order, traces)]
    for instance, is_released in traces.reservations.items():
        operation = order.operation(RELEASE if is_released else RESERVE, instance)
        if not (operation and operation.started_at):
            found.append(_RELEASED if is_released else _RESERVED)
    if traces.heard and traces.heard.sequence > order.row.sequence:
        status = traces.heard.status
        found.append(
            Phrase(
                "the audit trail ends with version {version}, {state}",
                version=status.version,
                state=status.state.value,
            )
        )
    if order.open_operations and is_erased_since(order, world):
        found.append(Phrase("it was finished and erased"))
    return list(dict.fromkeys(found))


def _at_the_gateway(order: OrderView, traces: Traces) -> Iterator[Phrase]:
    payment = _payment(order, traces)
    if not payment or payment.status is PaymentStatus.OPEN:
        return
    if not (order.attempted(CHARGE) or order.attempted(REFUND)) or payment_id_of(order) != payment.id:
        yield Phrase(
            "{payment} took {amount}", payment=payment.id, amount=Money(payment.currency or "", payment.taken)
        )
    for refund in _unknown_refunds(order, payment):
        yield Phrase("{amount} was refunded", amount=Money(payment.currency or "", refund.amount))


def _in_the_folders(order: OrderView, traces: Traces) -> Iterator[Phrase]:
    if traces.files.get(paths.invoice(order.id)) and not order.attempted(ISSUE):
        yield Phrase("its documents were issued")
    if paths.shipping_void(order.id) in traces.files and not order.attempted(VOID):
        yield Phrase("its documents were voided")
    if paths.partial_return_invoice(order.id, len(refunds.granted(order)) + 1) in traces.files:
        yield Phrase("a return invoice was issued")
    for name in traces.letters:
        if not (name in order.operations and order.operations[name].started_at):
            yield Phrase("the letter of {task} was sent", task=name.partition(":")[0])


def _payment(order: OrderView, traces: Traces) -> PaymentRecord | None:
    """An attempt that died can leave a second payment, which was never confirmed."""
    own_id = payment_id_of(order) if order.is_accepted else None
    return max(
        traces.payments,
        key=lambda it: (
            it.refundable > 0,
            _holds_money(it),
            it.status is not PaymentStatus.OPEN,
            it.id == own_id,
        ),
        default=None,
    )


def _holds_money(payment: PaymentRecord | None) -> bool:
    return bool(payment and (payment.taken or payment.status is PaymentStatus.PROCESSING))


def _unknown_refunds(order: OrderView, payment: PaymentRecord) -> list[RefundRecord]:
    known: set[str | None] = {refunds.tag(order.facts[it]) for it in refunds.granted(order)}
    known |= {refunds.OF_THE_REST, None} if order.attempted(REFUND) else set()
    return [it for it in payment.refunds if it.tag not in known and not order.fact(notices.GATEWAY, it.id)]


def is_erased_since(order: OrderView, world: World) -> bool:
    """A purge leaves no tombstone, but it too empties the letters and the shipping instruction."""
    if world.was_erased(paths.erased_order(order.id)):
        return True
    traces = world.of(order)
    is_emptied = traces.files.get(paths.shipping_instruction(order.id)) == 0
    is_emptied &= (
        bool(traces.files.get(paths.invoice(order.id))) and paths.shipping_void(order.id) not in traces.files
    )
    return not order.row.erased_at and (is_emptied or 0 in traces.letters.values())


def catch_up(stored: StoredOrder, world: World, exported_at: datetime, *, world_has_moved: bool) -> None:
    """Does not hold an order that is finished and shows no sign of more."""
    found, is_erased = signs(stored, world), is_erased_since(stored, world)
    if not found and world_has_moved and stored.open_operations:
        found = [_NO_TRACE]
    may_have_more = world_has_moved and stored.is_accepted  # even a finished order ships, or is refunded
    if found or stored.open_operations or may_have_more:
        restored = stored.row.restored = replace(
            stored.row.restored or Restored(at=stored.now), at=stored.now
        )
        restored.in_doubt_until = stored.now if world_has_moved else restored.in_doubt_until
        restored.erased |= is_erased
        if found:
            _hold(stored, restored, world, found)
    if not found and (stored.is_held or may_have_more):
        stored.row.sequence += UNHEARD_EVENTS  # a shipment's event, for one, leaves no other trace
    for operation in stored.operations.values():
        task = stored.flow.tasks.get(operation.task)
        if operation.is_open and task and not task.repeat_is_safe:
            operation.unsure |= world_has_moved or operation.status is not Status.PARKED
        if operation.status in (Status.PENDING, Status.RUNNING):
            stored.park(operation, exported_at)  # its message is gone, and `resume` sends another
    for entry in stored.open_entries:
        stored.warn_if_restored(entry)
    if is_erased:
        if stored.is_accepted and stored.order.detail_parts:
            stored.store_details(None)
        forget_person(stored)
    elif stored.row.cancellation and world.was_erased(paths.erased_remark(stored.id)):
        stored.row.cancellation.remark = None
    ask_if_held(stored)


def _hold(stored: StoredOrder, restored: Restored, world: World, found: list[Phrase]) -> None:
    traces = world.of(stored)
    payment, heard = _payment(stored, traces), traces.heard
    restored.held_because = Phrase("the restore found: {signs}", signs=Series(found[:10]))
    restored.letter_mark, restored.letters = traces.letter_mark, tuple(traces.letters)
    restored.version = world.version_shipped(stored.id) or (heard.status.version if heard else None)
    stored.row.sequence = max(stored.row.sequence, heard.sequence if heard else 0) + UNHEARD_EVENTS
    if payment:
        _adopt(stored, restored, payment)
    _note_progress(stored, restored, traces, payment)


def _adopt(stored: StoredOrder, restored: Restored, payment: PaymentRecord) -> None:
    """Billing then starts from this payment, so it takes nothing more, and a cancellation refunds it."""
    parts = (it for it in _unknown_refunds(stored, payment) if it.tag != refunds.OF_THE_REST)
    tags = (it.tag or refunds.tag_of(it.id) for it in parts)
    restored.refunds = {tag: number for number, tag in enumerate(tags, len(refunds.granted(stored)) + 1)}
    if payment.status is PaymentStatus.OPEN:
        return
    stored.row.paid_with = payment.id
    if stored.is_accepted and payment_id_of(stored) != payment.id:
        stored.order.terms = replace(stored.terms, payment_id=payment.id)
        for operation in stored.operations_of(CHARGE):
            operation.checkpoint = None


def _note_progress(
    stored: StoredOrder, restored: Restored, traces: Traces, payment: PaymentRecord | None
) -> None:
    flow, heard, is_paid = stored.flow, traces.heard, bool(payment and payment.taken)
    # A task with instances, such as the reservation, runs again: the stock may have been lost too.
    single = {name: task for name, task in flow.tasks.items() if not flow.step_of[name].each}
    done = {name: True for name in traces.letters if name in single}
    if heard:
        done |= {
            name: heard.took_effect[it.event] for name, it in single.items() if it.event in heard.took_effect
        }
    tags = {it.tag for it in payment.refunds} if payment else set()
    has_invoice = bool(traces.files.get(paths.invoice(stored.id)))
    has_instruction = has_invoice and paths.shipping_instruction(stored.id) in traces.files
    was_refunded_in_part = bool(tags - {None, refunds.OF_THE_REST})
    if has_instruction or was_refunded_in_part or (restored.erased and payment and payment.refundable):
        done[ISSUE.name] = True
    is_invoiced = has_invoice or ISSUE.name in done
    if is_invoiced:
        done.setdefault(CHARGE.name, is_paid)
    is_released = bool(traces.reservations) and all(traces.reservations.values())
    is_cancelled = (
        paths.shipping_void(stored.id) in traces.files
        or CORRECT.name in done
        or refunds.OF_THE_REST in tags
        or (not is_invoiced and (is_released or restored.erased))
    )
    restored.cancelled = heard.status.reason if heard else None
    if is_cancelled and not restored.cancelled:
        restored.cancelled = (payment and payment.decline) or Reason.REQUESTED
    restored.is_paid_or_shipped = is_invoiced or _holds_money(payment)
    got_past = {
        RESERVE.name: restored.is_paid_or_shipped or bool(restored.cancelled),
        CHARGE.name: is_paid,
        ISSUE.name: is_invoiced,
    }
    restored.done, restored.passed = done, (*done, *(name for name, past in got_past.items() if past))

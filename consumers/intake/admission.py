"""What an inbound order or cancellation does to a stored order, whatever has arrived before it."""

from dataclasses import dataclass
from enum import StrEnum

from shared.domain import machine
from shared.domain.events import ORDER_CANCELLED, Envelope, Event
from shared.domain.ids import digest, pseudonym
from shared.domain.machine import Progress
from shared.domain.messages import AMENDMENT_ACCEPTED, CANCELLATION_STARTED, ORDER_ACCEPTED
from shared.domain.orders import Order
from shared.domain.outcomes import LATE_AMENDMENT, Kind, Reason
from shared.engine import workflow
from shared.engine.quarantine import Quarantine, Quarantined
from shared.engine.store.rows import INTAKE, CancelRequest, OrderRecord, Origin, Received
from shared.engine.store.stored_order import StoredOrder
from shared.telemetry import Signal

_AUTHORISATIONS_KEPT = 20


class Admission(StrEnum):
    ACCEPTED = "accepted"
    AMENDED = "amended"
    CANCELLATION = "cancellation"
    COUNTED = "counted"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"
    TOO_LATE = "too_late"
    INVALID = "invalid"


@dataclass(frozen=True, slots=True)
class Receipt:
    admission: Admission
    order_id: str | None = None
    entry_id: str | None = None
    reason: str | None = None
    repeat: bool = False
    """This very input has been here before."""


def origin_of(envelope: Envelope) -> Origin:
    return Origin(
        envelope.id, envelope.type, envelope.correlation_id or envelope.id, envelope.source, envelope.time
    )


def classify(stored: StoredOrder, order: Order) -> Admission:
    """Placed and amended are one path: the version decides, not the event's type."""
    known, request = stored.row.order, stored.row.cancellation
    if known is None:
        return Admission.ACCEPTED
    if order.version == known.progress.version and order.content_hash != known.content_hash:
        return Admission.CONFLICT
    if order.version <= known.progress.version or (request and not request.waits):
        return Admission.DUPLICATE
    return Admission.AMENDED if known.progress.can_amend else Admission.TOO_LATE


def admit_order(stored: StoredOrder, order: Order, envelope: Envelope, quarantine: Quarantine) -> Receipt:
    admission = classify(stored, order)
    if admission in (Admission.ACCEPTED, Admission.AMENDED):
        _take_in(stored, order, envelope)
        return Receipt(admission, stored.id)
    if admission is Admission.DUPLICATE:
        return _duplicate(stored, envelope)
    if admission is Admission.CONFLICT:
        subject, kind, cause = workflow.CONFLICT, Kind.INVALID, "conflict"
        remedy = (
            "raise the version to amend it" if stored.order.progress.can_amend else "it is too late to amend"
        )
        reason = f"version {order.version} is already here with other content: {remedy}"
    else:
        subject, kind, cause = workflow.LATE, Kind.DECISION, LATE_AMENDMENT
        stage = "the order was cancelled" if stored.order.progress.reason else "billing was attempted"
        reason = f"version {order.version} came after {stage}, and was not applied"
    fingerprint = digest(order.content_hash, str(order.version))
    payload = Event(envelope, order).as_cloud_event()
    reject = Quarantined(
        subject, INTAKE, kind, cause, reason, fingerprint, payload, origin_of(envelope), order.version
    )
    receipt = refuse(stored, admission, reject, quarantine)
    if admission is Admission.TOO_LATE and not receipt.repeat:  # its own entry stands for the faulty tries
        _close_what_it_corrects(stored, order.version)
    return receipt


def refuse(stored: StoredOrder, admission: Admission, reject: Quarantined, quarantine: Quarantine) -> Receipt:
    entry, is_new = quarantine.file(stored, reject)
    if not is_new:
        stored.count_duplicate(stored.row, reject.origin, INTAKE)
    return Receipt(admission, entry.order_id, entry.id, reject.reason, repeat=not is_new)


def _duplicate(stored: StoredOrder, envelope: Envelope) -> Receipt:
    stored.count_duplicate(stored.row, origin_of(envelope), INTAKE)
    return Receipt(Admission.DUPLICATE, stored.id, repeat=True)


def _take_in(stored: StoredOrder, order: Order, envelope: Envelope) -> None:
    """A new order, or an amendment that is in time."""
    previous, request = stored.row.order, stored.row.cancellation
    payment = order.payment
    authorisation = stored.row.paid_with or (payment.id if payment and payment.kind == "capture" else None)
    earlier = (*previous.unused_authorisations, previous.payment_id) if previous else ()
    unused = tuple(it for it in earlier if it and it != authorisation)[-_AUTHORISATIONS_KEPT:]
    progress = Progress(version=order.version, authorised=bool(authorisation or unused))
    stored.row.order = OrderRecord(
        progress=previous.progress if previous else progress,
        bill=order.bill,
        content_hash=order.content_hash,
        origin=origin_of(envelope),
        accepted_at=previous.accepted_at if previous else stored.now,
        overdue_at=previous.overdue_at if previous else stored.now + stored.policy.overdue,
        expires_at=previous.expires_at if previous else stored.now + stored.policy.expiry,
        payment_id=authorisation,
        unused_authorisations=unused,
        paid_outside=bool(payment and payment.kind == "external"),
        detail_parts=previous.detail_parts if previous else 0,
        traceparent=previous.traceparent if previous else envelope.traceparent,
    )
    stored.store_details(order.as_json)
    stored.receive(Received(at=stored.now, origin=stored.order.origin, version=order.version))
    identify(stored, order)
    _close_what_it_corrects(stored, order.version)
    stored.signal(Signal.ACCEPTED, stored.order.origin, version=order.version)
    if previous:
        workflow.move(stored, machine.amend(previous.progress, order.version, authorised=progress.authorised))
        stored.announce(AMENDMENT_ACCEPTED)
        return
    stored.announce(ORDER_ACCEPTED)
    if request:
        stored.close_entry(workflow.UNMATCHED, "the order arrived")
        stored.order.progress = machine.cancel(progress, request.reason)
        stored.announce(CANCELLATION_STARTED)
    workflow.start(stored)


def identify(stored: StoredOrder, order: Order) -> None:
    customer = order.customer_id or order.email
    stored.row.customer = pseudonym(customer) if customer else None
    stored.row.email = pseudonym(order.email) if order.email else None
    stored.row.erased_at = None


def admit_cancellation(stored: StoredOrder, remark: str | None, envelope: Envelope) -> Receipt:
    origin, known = origin_of(envelope), stored.row.cancellation
    # An operator's request that waits may yet be turned down, so it cannot stand for the shop's.
    is_repeat = known and (known.origin.event_type == ORDER_CANCELLED or not known.waits)
    if is_repeat or origin.event_id in stored.row.turned_down:
        return _duplicate(stored, envelope)
    request = CancelRequest(
        at=stored.now,
        origin=origin,
        requester=envelope.source,
        reason=Reason.REQUESTED,
        remark=None if stored.row.erased_at else remark,
    )
    workflow.request_cancellation(stored, request)
    return Receipt(Admission.CANCELLATION, stored.id)


def _close_what_it_corrects(stored: StoredOrder, version: int) -> None:
    for entry in stored.open_entries:
        if (
            entry.task == INTAKE
            and entry.version
            and entry.version <= version
            and entry.subject != workflow.LATE
        ):
            stored.close_entry(entry.subject, "corrected")

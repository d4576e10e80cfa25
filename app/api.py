"""The shop's HTTP interface, whichever server it stands behind. Each function returns a status and a body."""

from http import HTTPStatus
from typing import Any

from app.wiring import System
from consumers.intake.admission import Admission
from shared.domain.events import Event, InvalidInput, read_body
from shared.domain.outcomes import Failure
from shared.engine.store.rows import Status

Reply = tuple[HTTPStatus, Any]

RETRY_LATER = {"Retry-After": "10"}

# The reply to an array has the highest status that any element has.
_STATUS = {
    Admission.DUPLICATE: HTTPStatus.OK,
    Admission.ACCEPTED: HTTPStatus.ACCEPTED,
    Admission.AMENDED: HTTPStatus.ACCEPTED,
    Admission.CANCELLATION: HTTPStatus.ACCEPTED,
    Admission.COUNTED: HTTPStatus.ACCEPTED,
    Admission.CONFLICT: HTTPStatus.CONFLICT,
    Admission.TOO_LATE: HTTPStatus.CONFLICT,
    Admission.INVALID: HTTPStatus.UNPROCESSABLE_ENTITY,
}


def post_orders(system: System, body: bytes, traceparent: str | None = None) -> Reply:
    """Raises `Failure` if the ledger cannot be reached, which the server answers with 503."""
    items = read_body(body, system.settings.conventions)
    if isinstance(first := items[0], InvalidInput) and first.too_large and len(items) == 1:
        return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {"error": first.reason}
    replies = [_post(system, traced(item, traceparent)) for item in items]
    bodies = [reply for _, reply in replies]
    status = max(status for status, _ in replies)
    return status, bodies if body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[") else bodies[0]


def unavailable(failure: Failure) -> Reply:
    """Goes with `RETRY_LATER`."""
    return HTTPStatus.SERVICE_UNAVAILABLE, {"error": f"{failure.cause}: send the request again"}


def traced(item: Event | InvalidInput, traceparent: str | None) -> Event | InvalidInput:
    """Have all the order's work continue this trace."""
    if isinstance(item, InvalidInput) or not traceparent:
        return item
    return Event(item.envelope.model_copy(update={"traceparent": traceparent}), item.data)


def _post(system: System, item: Event | InvalidInput) -> Reply:
    item = system.intake.check(item)
    receipt = system.intake.accept(item)
    reply = {"result": receipt.admission.value, "id": receipt.order_id}
    if receipt.entry_id:
        reply |= {"error": receipt.reason, "entry_id": receipt.entry_id}
    if isinstance(item, InvalidInput):
        fields = [{"field": it.place or it.field, "message": it.message} for it in item.problems[:100]]
        return _STATUS[receipt.admission], {**reply, "fields": fields}
    if receipt.order_id:
        reply |= _status_of(system, receipt.order_id)
    return _STATUS[receipt.admission], reply


def get_order(system: System, order_id: str) -> Reply:
    status = _status_of(system, order_id)
    return (HTTPStatus.OK, status) if status else (HTTPStatus.NOT_FOUND, {"error": "no such order"})


def _status_of(system: System, order_id: str) -> dict[str, Any]:
    """Safe to show the customer: it says that an order is delayed, and never why."""
    stored = system.ledger.read(order_id)
    if not (order := stored.row.order):
        return {}
    operation = stored.outstanding
    return {
        "id": order_id,
        "state": order.progress.state.value,
        "version": order.progress.version,
        "total": str(order.bill.total),
        "currency": order.bill.currency,
        "cancelled_because": order.progress.reason,
        "cancellation_requested": stored.row.cancellation is not None,
        "delayed": bool(operation and (operation.status is Status.DEAD or order.overdue_at <= stored.now)),
    }

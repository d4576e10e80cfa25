"""What a payment, a shipment or a refund request does to the ledger. Each is known by its own id."""

from decimal import Decimal

from consumers import shipments
from consumers.billing import payments, refunds, valuation
from consumers.billing.charge import CHARGE
from consumers.intake.receipt import Admission, Receipt, duplicate, origin_of, refuse
from shared.domain.events import Envelope, Event
from shared.domain.facts import PaymentReceived, RefundRequest, Shipment, units
from shared.domain.ids import digest
from shared.domain.money import EXACT
from shared.domain.outcomes import Kind
from shared.domain.text import Cause, Phrase, phrase_of
from shared.engine.actor import Refused
from shared.engine.quarantine import Quarantined
from shared.engine.store.rows import INTAKE, Fact, Origin
from shared.engine.store.stored_order import StoredOrder

Report = PaymentReceived | Shipment | RefundRequest

KINDS: dict[type, str] = {
    PaymentReceived: payments.PAYMENT,
    Shipment: shipments.SHIPMENT,
    RefundRequest: refunds.REFUND,
}


class Unfit(Refused):
    """The report cannot be recorded."""

    def __init__(self, admission: Admission, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.admission = admission
        self.cause = cause


def subject_of(kind: str, fact_id: str) -> str:
    """Of the entry for a faulty report. A report that is recorded under the same id closes it."""
    return f"invalid {kind} {digest(fact_id, length=12)}"


def admit_report(stored: StoredOrder, report: Report, envelope: Envelope) -> Receipt:
    kind = KINDS[type(report)]
    try:
        is_new = record(stored, report, origin_of(envelope))
    except Unfit as unfit:
        subject, payload = subject_of(kind, _as_fact(report)[0]), Event(envelope, report).as_cloud_event()
        fingerprint, origin = digest(report.model_dump_json()), origin_of(envelope)
        held = Quarantined(
            subject, INTAKE, Kind.INVALID, unfit.cause, unfit.phrase, fingerprint, payload, origin
        )
        return refuse(stored, unfit.admission, held)
    return Receipt(Admission(kind), stored.id) if is_new else duplicate(stored, envelope)


def record(stored: StoredOrder, report: Report, origin: Origin) -> bool:
    """Says whether the report is new. Raises `Unfit`, having changed nothing."""
    kind, (fact_id, data) = KINDS[type(report)], _as_fact(report)
    fact = stored.new_fact(kind, fact_id, data, origin)
    ids = _ids_of(report, fact_id)
    if known := next(filter(None, (stored.fact(kind, it) for it in ids)), None):
        if known.content_hash != fact.content_hash:
            reason = Phrase(
                "{fact} {id} is already here with other content: give another {fact} its own id",
                fact=kind,
                id=fact_id,
            )
            raise Unfit(Admission.CONFLICT, Cause("conflict"), reason)
        return False
    if kind == refunds.REFUND and stored.is_accepted:
        _check_refund(stored, fact)
    if kind == shipments.SHIPMENT and _is_erased(stored):
        shipments.forget_tracking(fact)
    stored.add_fact(fact)
    for it in ids:
        stored.close_entry(subject_of(kind, it), "corrected")
    return True


def _ids_of(report: Report, fact_id: str) -> tuple[str, ...]:
    """A shipment that is known by its tracking number is the same under that number's stand-in."""
    number = report.tracking_number if isinstance(report, Shipment) else None
    both = (number, shipments.stand_in(number)) if number else ()
    return both if fact_id in both else (fact_id,)


def _is_erased(stored: StoredOrder) -> bool:
    if stored.is_accepted:
        return not stored.order.detail_parts
    return bool(stored.row.restored and stored.row.restored.erased)


def _check_refund(stored: StoredOrder, fact: Fact) -> None:
    """Until billing, an amendment may change the order, so an early request is checked in its turn."""
    if stored.reason:
        reason = Phrase("refund {id}: the order is cancelled, which gives back all that remained", id=fact.id)
        raise Unfit(Admission.INVALID, refunds.REFUSED, reason)
    if stored.attempted(CHARGE):
        try:
            valuation.value(stored, fact)
        except valuation.CannotRefund as refusal:
            raise Unfit(
                Admission.INVALID,
                refunds.REFUSED,
                Phrase("refund {id}: {problem}", id=fact.id, problem=phrase_of(refusal)),
            ) from None


def _as_fact(report: Report) -> tuple[str, object]:
    """Its id, and its content in the one spelling by which repeats are told."""
    if isinstance(report, Shipment):
        return report.shipment_id, shipments.Parcel(
            units(report.lines), report.carrier, report.tracking_number
        )
    currency = report.currency.upper() if report.currency else None
    if isinstance(report, PaymentReceived):
        return report.payment_id, payments.Received(_plain(report.amount), currency)
    restock, amount = units(it for it in report.lines if it.restock), report.amount
    return report.refund_id, refunds.Request(
        units(report.lines), restock, None if amount is None else _plain(amount), currency
    )


def _plain(amount: Decimal) -> Decimal:
    return Decimal(f"{amount.normalize(EXACT):f}")

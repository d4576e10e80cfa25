"""What a payment, a shipment or a refund request does to the ledger. Each is known by its own id."""

from decimal import Decimal

from daicho.domain.events import Envelope, Event
from daicho.domain.ids import digest
from daicho.domain.money import EXACT
from daicho.domain.outcomes import Kind
from daicho.domain.text import Phrase, phrase_of
from daicho.engine.actor import Refused
from daicho.engine.quarantine import Quarantined
from daicho.engine.store.rows import INTAKE, Fact, Origin
from daicho.intake.admission import CONFLICT, MAX_EVENTS, TOO_MANY
from daicho.intake.receipt import Admission, Receipt, duplicate, origin_of, refuse
from daicho_orders import shipments
from daicho_orders.account import account_of
from daicho_orders.account.records import (
    GATEWAY,
    PAYMENT,
    REFUND,
    SHIPMENT,
    TAG_OF_THE_REST,
    Parcel,
    Received,
    Request,
    Units,
)
from daicho_orders.account.refunds import CannotRefund
from daicho_orders.billing.charge import CHARGE
from daicho_orders.billing.grants import REFUSED
from daicho_orders.domain.facts import PaymentReceived, RefundRequest, Shipment, units
from daicho_orders.stored import StoredOrder

Report = PaymentReceived | Shipment | RefundRequest

KINDS: dict[type, str] = {
    PaymentReceived: PAYMENT,
    Shipment: SHIPMENT,
    RefundRequest: REFUND,
}


class CannotRecord(Refused):
    """The report cannot be recorded."""

    def __init__(self, admission: Admission, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.admission = admission
        self.cause = cause


def subject_of(kind: str, fact_id: str) -> str:
    """Returns the name of the entry for a faulty report. A valid report with the same id closes it."""
    return f"invalid {kind} {digest(fact_id, length=12)}"


def admit_report(stored: StoredOrder, report: Report, envelope: Envelope) -> Receipt:
    kind = KINDS[type(report)]
    try:
        is_new = record(stored, report, origin_of(envelope))
    except CannotRecord as refusal:
        if isinstance(report, Shipment) and _is_erased(stored):
            report = report.model_copy(update={"tracking_number": None})
        subject, payload = subject_of(kind, _as_fact(report)[0]), Event(envelope, report).as_cloud_event()
        fingerprint, origin = digest(report.model_dump_json()), origin_of(envelope)
        held = Quarantined(
            subject, INTAKE, Kind.INVALID, refusal.cause, refusal.phrase, fingerprint, payload, origin
        )
        return refuse(stored, refusal.admission, held)
    return Receipt(Admission(kind), stored.id) if is_new else duplicate(stored, envelope)


def record(stored: StoredOrder, report: Report, origin: Origin) -> bool:
    """Says whether the report is new. Raises `CannotRecord`, having changed nothing."""
    kind, (fact_id, data) = KINDS[type(report)], _as_fact(report)
    fact, by_number = stored.new_fact(kind, fact_id, data, origin), _ids_of_its_number(report)
    ids = by_number or (fact_id,)
    earlier = [known for known in stored.facts_of(kind) if not _was_found_by_daicho(known)]
    with_its_id = [known for known in earlier if known.id in ids]
    if by_number:
        with_its_id += (known for known in earlier if shipments.is_the_same_parcel(known, fact))
        fact.id = with_its_id[0].id if with_its_id else shipments.own_id(fact)
    if _is_a_repeat(stored, fact, with_its_id):
        return False
    if sum(not known.withdrawn_at for known in earlier) >= MAX_EVENTS:
        reason = Phrase(
            "{fact} {id} is not recorded, because an order has at most {n} of its kind. See to it by hand",
            fact=kind,
            id=fact_id,
            n=MAX_EVENTS,
        )
        raise CannotRecord(Admission.INVALID, TOO_MANY, reason)
    if kind == REFUND and stored.is_accepted:
        _check_refund(stored, fact)
    if kind == SHIPMENT and _is_erased(stored):
        shipments.forget_tracking(fact)
    stored.add_fact(fact)
    for known_id in ids:
        stored.close_entry(subject_of(kind, known_id), "corrected")
    return True


def _was_found_by_daicho(fact: Fact) -> bool:
    return fact.origin.event_type == GATEWAY


def _is_a_repeat(stored: StoredOrder, fact: Fact, with_its_id: list[Fact]) -> bool:
    """The id of a withdrawn report is free for a corrected one. Only a person can bring the same one back."""
    withdrawn = account_of(stored).withdrawn if with_its_id and stored.is_accepted else set()
    standing = [known for known in with_its_id if known.instance not in withdrawn]
    repeatable = standing if fact.origin.event_type == Origin.OPERATOR else with_its_id
    if any(known.content_hash == fact.content_hash for known in repeatable):
        return True
    if standing:
        reason = Phrase(
            "{fact} {id} is already here with other content: give another {fact} its own id",
            fact=fact.kind,
            id=fact.id,
        )
        raise CannotRecord(Admission.CONFLICT, CONFLICT, reason)
    return fact.kind == REFUND and stored.is_accepted and _echoes_the_gateway(stored, fact)


def _echoes_the_gateway(stored: StoredOrder, fact: Fact) -> bool:
    """The shop has heard from the gateway of a refund that the account already has, and says nothing more."""
    account = account_of(stored)
    for seen in (seen for reading in account.readings for seen in reading.refunds if seen.id == fact.id):
        if seen.tag:
            return seen.tag == TAG_OF_THE_REST or any(refund.tag == seen.tag for refund in account.granted)
        return bool(stored.reason) and not fact.data(Request).restock
    return False


def _ids_of_its_number(report: Report) -> tuple[str, ...]:
    """Returns both ids of a shipment that is known only by its tracking number, and none for any other."""
    if not (isinstance(report, Shipment) and (number := report.tracking_number)):
        return ()
    both = number, shipments.stand_in(number)
    return both if report.shipment_id in both else ()


def _is_erased(stored: StoredOrder) -> bool:
    if stored.is_accepted:
        return stored.is_erased
    return bool(stored.row.restored and stored.row.restored.erased)


def _check_refund(stored: StoredOrder, fact: Fact) -> None:
    """Until billing, an amendment may change the order, so an early request is checked in its turn."""
    if not stored.reason and not stored.attempted(CHARGE):
        return
    try:
        account_of(stored).check_refund(fact)
    except CannotRefund as refusal:
        reason = Phrase("refund {id}: {problem}", id=fact.id, problem=phrase_of(refusal))
        raise CannotRecord(Admission.INVALID, REFUSED, reason) from None


def _as_fact(report: Report) -> tuple[str, object]:
    """Returns the report's id, and its content in the one spelling by which repeats are told."""
    if isinstance(report, Shipment):
        return report.shipment_id, Parcel(units(report.lines), report.carrier, report.tracking_number)
    currency = report.currency.upper() if report.currency else None
    if isinstance(report, PaymentReceived):
        return report.payment_id, Received(_plain(report.amount), currency)
    lines = tuple(
        Units(line.sku, line.quantity, line.restock, line.line, line.never_sent) for line in report.lines
    )
    say_more = any(line.line or line.never_sent is not None for line in lines)
    return report.refund_id, Request(
        goods=units(report.lines),
        restock=units(line for line in report.lines if line.restock),
        amount=None if report.amount is None else _plain(report.amount),
        currency=currency,
        already_made=report.already_made,
        lines=lines if say_more else (),
    )


def _plain(amount: Decimal) -> Decimal:
    return Decimal(f"{amount.normalize(EXACT):f}")

"""The one way in, for files, HTTP, the inbound topic and its dead letters alike."""

from functools import partial

from consumers.intake import admission
from consumers.intake.admission import Admission, Receipt, origin_of
from shared.domain.events import Envelope, Event, InvalidInput, Problem
from shared.domain.ids import digest
from shared.domain.orders import Cancellation, Order, StockCount
from shared.domain.outcomes import EXPIRED, Kind
from shared.engine import workflow
from shared.engine.control import Control
from shared.engine.quarantine import Quarantine, Quarantined
from shared.engine.store import keys
from shared.engine.store.ledger import Ledger
from shared.engine.store.rows import INTAKE
from shared.engine.store.stored_order import StoredOrder
from shared.ports.stock import OwnStock

_SUBJECTS: dict[type | None, str] = {
    Order: workflow.INVALID_ORDER,
    Cancellation: workflow.INVALID_CANCELLATION,
    StockCount: workflow.INVALID_COUNT,
    None: workflow.INVALID_EVENT,
}


class Intake:
    """Once a method returns, the input is accounted for. If it raises, the sender must try again."""

    def __init__(
        self,
        ledger: Ledger,
        control: Control,
        quarantine: Quarantine,
        own_stock: OwnStock | None,
        *,
        sandbox: bool,
    ) -> None:
        self._ledger = ledger
        self._control = control
        self._quarantine = quarantine
        self._own_stock = own_stock
        self._sandbox = sandbox

    def accept(self, item: Event | InvalidInput) -> Receipt:
        item = self.check(item)
        if isinstance(item, InvalidInput):
            return self._reject(item)
        envelope, data = item.envelope, item.data
        if isinstance(data, StockCount):
            return self._count(data, envelope)
        self._link(envelope, data.order_id)
        assert isinstance(data, Order | Cancellation)
        if isinstance(data, Cancellation):
            decide = partial(admission.admit_cancellation, remark=data.reason, envelope=envelope)
        else:
            decide = partial(
                admission.admit_order, order=data, envelope=envelope, quarantine=self._quarantine
            )
        return self._ledger.change(data.order_id, decide).result

    def accept_expired(self, order: Order, envelope: Envelope, history: str, attempts: int) -> Receipt:
        """An order that spent too long on its way runs only if a person says so."""
        reason = f"too late to run unless a person says so. {history}"
        fingerprint = digest(order.content_hash, str(order.version), history)
        payload, origin = Event(envelope, order).as_cloud_event(), origin_of(envelope)
        reject = Quarantined(
            workflow.EXPIRED_ORDER,
            INTAKE,
            Kind.DECISION,
            EXPIRED,
            reason,
            fingerprint,
            payload,
            origin,
            order.version,
            attempts,
        )

        def decide(stored: StoredOrder) -> Receipt:
            if admission.classify(stored, order) not in (Admission.ACCEPTED, Admission.AMENDED):
                return admission.admit_order(stored, order, envelope, self._quarantine)
            if not stored.row.order and not stored.row.erased_at:
                admission.identify(stored, order)
            return admission.refuse(stored, Admission.TOO_LATE, reject, self._quarantine)

        self._link(envelope, order.order_id)
        return self._ledger.change(order.order_id, decide).result

    def check(self, item: Event | InvalidInput) -> Event | InvalidInput:
        """Apply the rules that depend on how this deployment is set up."""
        match item:
            case Event(envelope, Order(payment=None) as order) if not self._sandbox:
                problem = Problem("payment", "is missing, and a real gateway needs it")
                fingerprint = digest(order.content_hash, str(order.version))
                return InvalidInput(
                    (problem,), item.as_cloud_event(), fingerprint, envelope, order.order_id, order.version
                )
            case Event(envelope, StockCount() as count) if self._own_stock is None:
                problem = Problem("type", "stock is kept by the shop's own service, so send counts there")
                return InvalidInput(
                    (problem,), item.as_cloud_event(), digest(count.model_dump_json()), envelope
                )
            case _:
                return item

    def _reject(self, item: InvalidInput) -> Receipt:
        reject = Quarantined(
            _SUBJECTS.get(item.meant, workflow.INVALID_EVENT),
            INTAKE,
            Kind.INVALID,
            item.cause,
            item.reason,
            item.fingerprint,
            item.payload,
            origin_of(item.envelope) if item.envelope else None,
            item.version if item.meant is Order else None,
        )
        owner_id = item.order_id or keys.anonymous(item.fingerprint)
        if item.meant is StockCount and item.sku:
            owner_id = _owner_of_counts(item.sku)
        if item.envelope:
            self._link(item.envelope, owner_id)
        refuse = partial(
            admission.refuse, admission=Admission.INVALID, reject=reject, quarantine=self._quarantine
        )
        return self._ledger.change(owner_id, refuse).result

    def _count(self, count: StockCount, envelope: Envelope) -> Receipt:
        assert self._own_stock is not None
        now = self._ledger.clock.now()
        owner_id = _owner_of_counts(count.sku)
        if self._own_stock.count({count.sku: count.quantity}, min(envelope.time or now, now), count.version):
            self._ledger.change(
                owner_id, lambda stored: stored.close_entry(workflow.INVALID_COUNT, "corrected")
            )
            return Receipt(Admission.COUNTED)
        self._ledger.change(owner_id, lambda it: it.count_duplicate(it.row, origin_of(envelope), INTAKE))
        return Receipt(Admission.DUPLICATE, repeat=True)

    def _link(self, envelope: Envelope, owner_id: str) -> None:
        """Before the order commits: a link that leads nowhere does no harm, and a missing one would."""
        for other_id in (envelope.id, envelope.correlation_id):
            if other_id and other_id != owner_id:
                self._control.link(other_id, owner_id)


def _owner_of_counts(sku: str) -> str:
    return keys.anonymous(digest("count", sku))

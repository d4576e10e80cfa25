"""The one way in, for files, HTTP, the inbound topic and its dead letters alike."""

from functools import partial

from shared.domain.events import Envelope, Event, Problem, Rejected
from shared.domain.ids import digest
from shared.domain.orders import Cancellation, Order, StockCount
from shared.domain.outcomes import EXPIRED, Kind
from shared.ledger import admission, keys, workflow
from shared.ledger.admission import Admission, Receipt, origin_of
from shared.ledger.control import Control
from shared.ledger.folio import Folio
from shared.ledger.rejects import Reject, Rejects
from shared.ledger.rows import INTAKE
from shared.ledger.store import Ledger
from shared.ports import Shelves

_SUBJECTS = {
    Order: workflow.INVALID_ORDER,
    Cancellation: workflow.INVALID_CANCELLATION,
    StockCount: workflow.INVALID_COUNT,
    None: workflow.INVALID_EVENT,
}


class Intake:
    """Once a method returns, the input is accounted for. If it raises, the sender must try again."""

    def __init__(
        self, ledger: Ledger, control: Control, rejects: Rejects, shelves: Shelves | None, *, sandbox: bool
    ) -> None:
        self._ledger = ledger
        self._control = control
        self._rejects = rejects
        self._shelves = shelves
        self._sandbox = sandbox

    def accept(self, item: Event | Rejected) -> Receipt:
        item = self.check(item)
        if isinstance(item, Rejected):
            return self._reject(item)
        envelope, data = item.envelope, item.data
        if isinstance(data, StockCount):
            return self._count(data, envelope)
        self._link(envelope, data.order_id)
        if isinstance(data, Cancellation):
            decide = partial(admission.admit_cancellation, remark=data.reason, envelope=envelope)
        else:
            decide = partial(admission.admit_order, order=data, envelope=envelope, rejects=self._rejects)
        return self._ledger.change(data.order_id, decide).result

    def accept_expired(self, order: Order, envelope: Envelope, history: str, attempts: int) -> Receipt:
        """An order that spent too long on its way runs only if a person says so."""
        reason = f"too late to run unless a person says so. {history}"
        fingerprint = digest(order.content_hash, str(order.version), history)
        payload, origin = Event(envelope, order).as_cloud_event(), origin_of(envelope)
        reject = Reject(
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

        def decide(folio: Folio) -> Receipt:
            if admission.classify(folio, order) not in (Admission.ACCEPTED, Admission.AMENDED):
                return admission.admit_order(folio, order, envelope, self._rejects)
            if not folio.head.order and not folio.head.erased_at:
                admission.identify(folio, order)
            return admission.refuse(folio, Admission.TOO_LATE, reject, self._rejects)

        self._link(envelope, order.order_id)
        return self._ledger.change(order.order_id, decide).result

    def check(self, item: Event | Rejected) -> Event | Rejected:
        """Apply the rules that depend on how this deployment is set up."""
        match item:
            case Event(envelope, Order(payment=None) as order) if not self._sandbox:
                problem = Problem("payment", "is missing, and a real gateway needs it")
                fingerprint = digest(order.content_hash, str(order.version))
                return Rejected(
                    (problem,), item.as_cloud_event(), fingerprint, envelope, order.order_id, order.version
                )
            case Event(envelope, StockCount() as count) if self._shelves is None:
                problem = Problem("type", "stock is kept by the shop's own service, so send counts there")
                return Rejected((problem,), item.as_cloud_event(), digest(count.model_dump_json()), envelope)
            case _:
                return item

    def _reject(self, item: Rejected) -> Receipt:
        reject = Reject(
            _SUBJECTS[item.meant],
            INTAKE,
            Kind.INVALID,
            item.cause,
            item.reason,
            item.fingerprint,
            item.payload,
            origin_of(item.envelope) if item.envelope else None,
            item.version if item.meant is Order else None,
        )
        folio_id = item.order_id or keys.anonymous(item.fingerprint)
        if item.meant is StockCount and item.sku:
            folio_id = _folio_of_counts(item.sku)
        if item.envelope:
            self._link(item.envelope, folio_id)
        refuse = partial(admission.refuse, admission=Admission.INVALID, reject=reject, rejects=self._rejects)
        return self._ledger.change(folio_id, refuse).result

    def _count(self, count: StockCount, envelope: Envelope) -> Receipt:
        assert self._shelves is not None
        now = self._ledger.clock.now()
        folio_id = _folio_of_counts(count.sku)
        if self._shelves.count({count.sku: count.quantity}, min(envelope.time or now, now), count.version):
            self._ledger.change(
                folio_id, lambda folio: folio.close_entry(workflow.INVALID_COUNT, "corrected")
            )
            return Receipt(Admission.COUNTED)
        self._ledger.change(folio_id, lambda it: it.count_duplicate(it.head, origin_of(envelope), INTAKE))
        return Receipt(Admission.DUPLICATE, repeat=True)

    def _link(self, envelope: Envelope, folio_id: str) -> None:
        """Before the order commits: a link that leads nowhere does no harm, and a missing one would."""
        for other_id in (envelope.id, envelope.correlation_id):
            if other_id and other_id != folio_id:
                self._control.link(other_id, folio_id)


def _folio_of_counts(sku: str) -> str:
    return keys.anonymous(digest("count", sku))

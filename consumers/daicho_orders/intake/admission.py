"""When an order may still be amended, and the bill and terms that are stored with it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from daicho.domain.events import Envelope, Inbound
from daicho.domain.ids import pseudonym
from daicho.domain.text import Phrase
from daicho.intake.admission import Admitter
from daicho.intake.receipt import Admission, Receipt
from daicho_orders.account.records import REFUND
from daicho_orders.billing.charge import CHARGE
from daicho_orders.documents.tasks import ISSUE
from daicho_orders.domain.events import PLAIN
from daicho_orders.domain.orders import Line, Order, Payment
from daicho_orders.domain.terms import Terms
from daicho_orders.intake.earlier_readings import as_first_read, is_the_same
from daicho_orders.stored import OrderRecord, OrderView, StoredOrder

_REPLACED_PAYMENTS_KEPT = 20


class OrderAdmitter(Admitter):
    def __init__(self, inbound: Inbound = PLAIN, gateways: Sequence[str] = ()) -> None:
        """The last of the real `gateways` takes the money of an order that names none."""
        super().__init__(inbound)
        self._gateways = gateways

    def classify(self, known: OrderView, order: Order) -> Admission:
        is_known_late = known.row.restored and known.row.restored.version and _passed_by(known, order)
        return (
            Admission.TOO_LATE if is_known_late and not known.is_accepted else super().classify(known, order)
        )

    def admit(self, stored: StoredOrder, order: Order, envelope: Envelope) -> Receipt:
        return super().admit(stored, _as_billed(stored, order), envelope)

    def admit_approved(self, stored: StoredOrder, order: Order, envelope: Envelope) -> bool:
        """A change that came after the shipping instruction replaces that."""
        if not stored.is_accepted or order.version <= stored.version:
            return False
        if _may_have_been_in_time(stored, order):
            self._take_in(stored, order, envelope)
            return True
        if not _needs_only_a_new_instruction(stored, order):
            return False
        self._take_in(stored, order, envelope)
        stored.order.terms = replace(stored.terms, instruction_version=order.version)
        return True

    def _is_the_same(self, known: OrderView, order: Order) -> bool:
        return super()._is_the_same(known, order) or is_the_same(known, order)

    def _declared_fields(self) -> list[str]:
        return [name for name in super()._declared_fields() if name not in Order.model_fields]

    def _too_late_since(self, known: OrderView, order: Order) -> str | None:
        if _passed_by(known, order):
            return Phrase("what a restore found done")
        if known.is_held and known.row.restored and order.version <= (known.row.restored.version or 0):
            return None
        if known.reason:
            return Phrase("the order was cancelled")
        if known.attempted(CHARGE) and not _keeps_goods_and_money(known, order):
            return Phrase("billing was attempted")
        if known.attempted(ISSUE):
            return Phrase("the shipping instruction was written")
        terms, payment = known.terms, order.payment or Payment(kind="paid")
        may_be_paid = terms.payment_kind in ("paid", "external") or (
            terms.payment_kind == "awaiting" and terms.payment_id
        )
        if may_be_paid and (
            payment.id != terms.payment_id or payment.kind not in ("paid", terms.payment_kind)
        ):
            return Phrase("the order was placed with another payment")
        # Billing lifts a replaced authorisation at the order's gateway, so the order must stay with it.
        leaves_one_behind = terms.replaced_payments or terms.payment_id not in (None, payment.id)
        if leaves_one_behind and _changes_gateway(known, order):
            return Phrase("the order was placed with a payment at another gateway")
        return None

    def _how_to_approve(self, known: OrderView, order: Order, reason: Phrase) -> Phrase | None:
        if _needs_only_a_new_instruction(known, order):
            return Phrase(
                "{reason}. It changes neither goods nor money: ask the warehouse, then approve it",
                reason=reason,
            )
        if _may_have_been_in_time(known, order):
            return Phrase("{reason}. Approve it if it is the version that was carried out", reason=reason)
        return None

    def _why_it_conflicts(self, known: OrderView, order: Order) -> str:
        if known.row.customer and _customer(order) not in (None, known.row.customer):
            return Phrase("the id is taken by another customer's order: give this order an id of its own")
        is_late = known.reason or (known.attempted(CHARGE) and not _keeps_goods_and_money(known, order))
        remedy = Phrase("it is too late to amend") if is_late else Phrase("raise the version to amend it")
        return Phrase(
            "version {version} is already here with other content: {remedy}",
            version=order.version,
            remedy=remedy,
        )

    def _new_record(self, stored: StoredOrder, details: Order, **fields: Any) -> OrderRecord:
        return OrderRecord(bill=details.bill, terms=_terms(stored, details, self._gateways), **fields)

    def _take_in(self, stored: StoredOrder, details: Order, envelope: Envelope) -> None:
        if stored.details and stored.facts_of(REFUND) and _keeps_goods_and_money(stored, details):
            details = _numbered_as_before(stored.details, details)
        super()._take_in(stored, details, envelope)

    def _amend_record(self, stored: StoredOrder, order: Order) -> None:
        record = stored.order
        if not _keeps_goods_and_money(stored, order):
            record.bill, record.terms = order.bill, _terms(stored, order, self._gateways)
        if not stored.attempted(ISSUE):
            record.terms = replace(record.terms, utc_offset=_utc_offset(order))

    def _as_json(self, order: Order) -> bytes:
        return order.as_json

    def _identify(self, stored: StoredOrder, order: Order) -> None:
        stored.row.customer = _customer(order)
        stored.row.email = pseudonym(order.email) if order.email else None


def _as_billed(known: OrderView, order: Order) -> Order:
    """An amendment does not change the money merely because it is now read in another way."""
    if not (known.is_accepted and known.terms.before_format_3 and known.attempted(CHARGE)):
        return order
    lines = (order.pooled or order).lines
    if known.terms.from_format_1 and any(line.discount or line.tax for line in lines):
        return order  # format 1 passed over these, so they may be just what the amendment changes
    first_read = as_first_read(known, order)
    return first_read if _keeps_goods_and_money(known, first_read) else order


def _passed_by(known: OrderView, order: Order) -> bool:
    """A restore found the order paid or shipped, and nothing shows that this version was."""
    restored = known.row.restored
    return bool(
        restored and known.is_held and restored.is_paid_or_shipped and order.version > (restored.version or 0)
    )


def _may_have_been_in_time(known: OrderView, order: Order) -> bool:
    if not _passed_by(known, order) or (known.row.restored and known.row.restored.version):
        return False
    was_attempted = any(charge.last_attempt_at for charge in known.operations_of(CHARGE))
    return not (known.reason or was_attempted or _keeps_goods_and_money(known, order))


def _changes_gateway(known: OrderView, order: Order) -> bool:
    return gateway_named(order) not in (None, known.terms.gateway)


def _keeps_goods_and_money(known: OrderView, order: Order) -> bool:
    if known.details is None or _changes_gateway(known, order):
        return False
    return _goods_and_money(known.details) == _goods_and_money(order)


def _goods_and_money(order: Order) -> object:
    lines = Counter(map(_goods_and_money_of, order.lines))
    payment = order.payment.model_dump(exclude={"gateway"}) if order.payment else None
    return lines, payment, order.currency, order.prices_include_tax, order.tax, order.taxes


def _goods_and_money_of(line: Line) -> object:
    return line.sku, line.kind, line.quantity, line.unit_price, line.tax_rate, line.amount, line.tax


def _numbered_as_before(before: Order, order: Order) -> Order:
    """Refunds name lines by their place, so an amendment that only shuffles the lines must not move them."""
    alike: dict[object, list[Line]] = defaultdict(list)
    for line in reversed(order.lines):
        alike[_goods_and_money_of(line)].append(line)
    renumbered = order.model_copy(
        update={"lines": [alike[_goods_and_money_of(line)].pop() for line in before.lines]}
    )
    vars(renumbered).pop("as_json", None)  # the copy has the original's cache
    vars(renumbered)["content_hash"] = order.content_hash  # a resend is compared with what was sent
    return renumbered


def _needs_only_a_new_instruction(known: OrderView, order: Order) -> bool:
    return known.is_accepted and not known.reason and _keeps_goods_and_money(known, order)


def _terms(known: OrderView, order: Order, gateways: Sequence[str]) -> Terms:
    payment, before = order.payment, known.terms if known.is_accepted else None
    named = payment.id if payment and payment.kind in ("capture", "paid", "awaiting") else None
    payment_id = known.row.paid_with or named
    earlier = (*before.replaced_payments, before.payment_id) if before else ()
    keeps_goods = before and known.details and known.details.goods == order.goods
    return Terms(
        payment_kind=payment.kind if payment else "charge",
        payment_id=payment_id,
        gateway=gateway_named(order) or _gateway_if_unnamed(before, gateways),
        replaced_payments=tuple(
            earlier_id for earlier_id in earlier if earlier_id and earlier_id != payment_id
        )[-_REPLACED_PAYMENTS_KEPT:],
        due_at=payment.due_at if payment else None,
        goods_version=before.goods_version if before and keeps_goods else order.version,
        units=sum(order.goods.values()),
        utc_offset=_utc_offset(order),
    )


def gateway_named(order: Order) -> str | None:
    return order.payment.gateway.lower() if order.payment and order.payment.gateway else None


def _gateway_if_unnamed(before: Terms | None, gateways: Sequence[str]) -> str | None:
    """An amendment leaves the order where it is. Format 1 did not record that, and knew only the first."""
    if before and before.gateway:
        return before.gateway
    return gateways[0 if before and before.from_format_1 else -1] if gateways else None


def _utc_offset(order: Order) -> timedelta | None:
    return order.placed_at.utcoffset() if order.placed_at else None


def _customer(order: Order) -> str | None:
    customer = order.customer_id or order.email
    return pseudonym(customer) if customer else None

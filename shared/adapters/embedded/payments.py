"""A payment gateway that moves no money and keeps its own books in a table.

Any id but its own counts as an open authorisation. A method or an authorisation with "declined" or
"authenticationRequired" in its id is declined, as Stripe's test cards of those names are.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from msgspec import json

from shared.domain.ids import digest, key_part
from shared.domain.outcomes import UNKNOWN_PAYMENT, Permanent, Reason
from shared.ports import ABSENT, Conflict, Row, Table, Write
from shared.ports.payments import Charge, PaymentRecord, PaymentStatus

PARTITION = "payments"

_OWN = "sandbox_"
_DECLINES = {"declined": Reason.CARD_DECLINED, "authenticationrequired": Reason.PAYMENT_NEEDS_CUSTOMER}
_decode = json.Decoder(PaymentRecord).decode


class SandboxPayments:
    def __init__(self, table: Table) -> None:
        self._table = table

    def prepare(self, charge: Charge, key: str) -> str:
        if charge.payment and charge.payment.kind == "capture" and charge.payment.id:
            return charge.payment.id
        record = PaymentRecord(_OWN + digest(key), PaymentStatus.OPEN, charge.order_id, charge.currency)
        with suppress(Conflict):  # this key has made its payment already
            self._write(record, ABSENT)
        return record.id

    def confirm(self, payment_id: str, charge: Charge, key: str) -> PaymentRecord:
        def take(record: PaymentRecord) -> PaymentRecord:
            if record.status != PaymentStatus.OPEN or record.order_id not in (None, charge.order_id):
                return record
            record = replace(record, order_id=charge.order_id, currency=charge.currency)
            if reason := _decline(payment_id, charge):
                return replace(record, status=PaymentStatus.DECLINED, decline=reason)
            return replace(record, status=PaymentStatus.TAKEN, taken=charge.amount)

        return self._change(payment_id, take)

    def cancel(self, payment_id: str, key: str) -> PaymentRecord:
        def close(record: PaymentRecord) -> PaymentRecord:
            if record.status == PaymentStatus.TAKEN:
                return record
            return replace(record, status=PaymentStatus.CANCELLED, decline=None)

        return self._change(payment_id, close)

    def refund(self, payment_id: str, key: str) -> PaymentRecord:
        return self._change(payment_id, lambda record: replace(record, refunded=record.taken))

    def look_up(self, payment_id: str) -> PaymentRecord:
        return _record(payment_id, self._read(payment_id))

    def books(self) -> Iterator[PaymentRecord]:
        records = (_decode(row.body) for row in self._table.query(PARTITION))
        return (record for record in records if record.order_id is not None)

    def _change(self, payment_id: str, rule: Callable[[PaymentRecord], PaymentRecord]) -> PaymentRecord:
        # Each conflict means that the payment has moved on, which it can do only twice.
        while True:
            row = self._read(payment_id)
            before = _record(payment_id, row)
            after = rule(before)
            with suppress(Conflict):
                if after != before:
                    self._write(after, row.etag if row else ABSENT)
                return after

    def _read(self, payment_id: str) -> Row | None:
        key = key_part(payment_id)
        return self._table.get(PARTITION, [key]).get(key)

    def _write(self, record: PaymentRecord, condition: str) -> None:
        self._table.commit(PARTITION, [Write(key_part(record.id), json.encode(record).decode(), condition)])


def _record(payment_id: str, row: Row | None) -> PaymentRecord:
    if row:
        return _decode(row.body)
    if payment_id.startswith(_OWN):
        raise Permanent(UNKNOWN_PAYMENT, payment_id)
    return PaymentRecord(payment_id, PaymentStatus.OPEN)


def _decline(payment_id: str, charge: Charge) -> Reason | None:
    names = f"{payment_id} {charge.payment.method if charge.payment else ''}".lower()
    return next((reason for word, reason in _DECLINES.items() if word in names), None)

"""What the gateway, the documents and the mail folder show of each order."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from msgspec.structs import replace

from daicho.backup.traces import Traces
from daicho.domain.ids import file_stem, id_in_mark, is_mark_of
from daicho.domain.text import Phrase
from daicho.engine.store.rows import Restored
from daicho_orders.account import account_of, names
from daicho_orders.account.readings import payment_id_of
from daicho_orders.account.records import TAG_OF_THE_REST
from daicho_orders.adapters import mail_folder as mail
from daicho_orders.documents.credits import record_in
from daicho_orders.domain import paths
from daicho_orders.notification.message_ids import mark_of
from daicho_orders.ports.payments import PaymentRecord, PaymentStatus
from daicho_orders.stored import OrderView, StoredOrder
from daicho_orders.system import OrderSystem

_DOCUMENT = re.compile(r"\w+/(?:invoice|shipping)-([\w~-]+)\..*")
_LETTER = re.compile(rf"{mail.FOLDER}/([a-z0-9-]+)\.([\w-]+\.[0-9a-f]{{12}})~.*")


class OrderTraces(Traces):
    def __init__(self, system: OrderSystem, first_payment_at: datetime, known_marks: set[str]) -> None:
        """`known_marks` are those that the letters of accepted orders bear."""
        super().__init__(system)
        self._system = system
        self._known_marks = known_marks
        self._marks_of_the_lost: dict[str, str] = {}
        self._payments: dict[str, list[PaymentRecord]] = defaultdict(list)
        for payment in system.gateways.payments_since(first_payment_at):
            if payment.order_id:
                self._payments[payment.order_id].append(payment)
        self._files: dict[str, dict[str, int]] = defaultdict(dict)
        for folder in system.flow.folders:
            for name, size in system.adapters.files.sizes(folder):
                if document := _DOCUMENT.fullmatch(name):
                    self._files[document[1]][name] = size
        self._letters: dict[str, list[str]] = defaultdict(list)
        for name, _ in system.adapters.home_files.sizes(mail.FOLDER):
            if letter := _LETTER.fullmatch(name):
                self._letters[letter[2]].append(re.sub(r"-([a-z][0-9]+)$", r":\1", letter[1]))

    def find_lost(self, accepted: Collection[str], *, with_format_1: bool) -> set[str]:
        """A payment of format 1 names no ledger, so it may be another deployment's."""
        paid = (
            order_id
            for order_id, payments in self._payments.items()
            if with_format_1 or any(payment.ledger_id for payment in payments)
        )
        stems = self._files.keys() - set(map(file_stem, accepted))
        lost = {*paid, *self.announced, *(order_id for stem in stems for order_id in self._ids_of(stem))}
        for mark in sorted(self._letters.keys() - self._known_marks):
            if owner := id_in_mark(mark) or next((each for each in lost if is_mark_of(mark, each)), None):
                self._marks_of_the_lost[owner] = mark
        return lost.union(self._marks_of_the_lost).difference(accepted)

    def signs(self, subject: OrderView) -> list[Phrase]:
        order = subject
        found = list(_at_the_gateway(order, _payment(order, self._payments.get(order.id, []))))
        writers = (task for task in order.flow.tasks.values() if order.attempted(task))
        own_files = {name for task in writers if task.files for name in task.files(order)}
        for name, size in sorted(self._files.get(file_stem(order.id), {}).items()):
            if size and name not in own_files:
                found.append(Phrase("{name} was issued", name=name.partition("/")[2]))
        for name in self._letters.get(self._mark(order) or "", []):
            if not (name in order.operations and order.operations[name].started_at):
                found.append(Phrase("the letter of {task} was sent", task=name.partition(":")[0]))
        return found + super().signs(order)

    def note(self, stored: StoredOrder, restored: Restored) -> None:
        super().note(stored, restored)
        files, payments = self._files.get(file_stem(stored.id), {}), self._payments.get(stored.id, [])
        restored.letter_mark = self._mark(stored)
        restored.letters = tuple(self._letters.get(restored.letter_mark or "", []))
        restored.return_invoices = tuple(sorted(filter(None, map(paths.return_number_in, files))))
        restored.version = self._version_in_the_documents(stored.id) or restored.version
        is_invoiced = bool(files.get(paths.invoice(stored.id)))
        restored.is_paid_or_shipped = is_invoiced or any(map(_holds_money, payments))
        if (payment := _payment(stored, payments)) and payment.status is not PaymentStatus.OPEN:
            _adopt(stored, payment)

    def _version_in_the_documents(self, order_id: str) -> int | None:
        """The invoice is written first, and only the shipping instruction is ever replaced."""
        shipped = self._instruction(paths.shipping_instruction(order_id)).get("version") or ""
        if shipped.isdecimal():
            return int(shipped)
        record = record_in(self._system.adapters.files.read(paths.invoice(order_id)))
        return record.version if record else None

    def _mark(self, order: OrderView) -> str | None:
        return mark_of(order) if order.is_accepted else self._marks_of_the_lost.get(order.id)

    def _ids_of(self, stem: str) -> Iterator[str]:
        """A file's name spells only a simple id in full. The shipping instruction holds any."""
        if file_stem(spelt := stem.partition("~")[0]) == stem:
            yield spelt
            return
        for name in (name for name in self._files[stem] if name.startswith(paths.SHIPPING)):
            cell = self._instruction(name).get("order_id") or ""
            yield from (
                order_id for order_id in (cell, cell.removeprefix("'")) if file_stem(order_id) == stem
            )

    def _instruction(self, name: str) -> dict[str, str]:
        text = (self._system.adapters.files.read(name) or b"").decode("utf-8-sig", "replace")
        return next(csv.DictReader(io.StringIO(text)), {})


def _at_the_gateway(order: OrderView, payment: PaymentRecord | None) -> Iterator[Phrase]:
    if not payment or payment.status is PaymentStatus.OPEN:
        return
    is_used = order.attempted(names.CHARGE) or order.attempted(names.REFUND_REST)
    if not is_used or payment_id_of(order) != payment.id:
        yield Phrase("{payment} took {amount}", payment=payment.id, amount=payment.money(payment.taken))
    known: set[str | None] = {TAG_OF_THE_REST, None} if order.attempted(names.REFUND_REST) else set()
    if order.is_accepted:
        account = account_of(order)
        known |= {refund.tag for refund in account.granted} | {movement.id for movement in account.movements}
    for refund in (refund for refund in payment.refunds if known.isdisjoint((refund.id, refund.tag))):
        yield Phrase("{amount} was refunded", amount=payment.money(refund.amount))


def _payment(order: OrderView, payments: list[PaymentRecord]) -> PaymentRecord | None:
    """An attempt that died can leave a second payment, which was never confirmed."""
    own_id = payment_id_of(order) if order.is_accepted else None

    def rank(payment: PaymentRecord) -> tuple[bool, ...]:
        is_confirmed = payment.status is not PaymentStatus.OPEN
        return payment.refundable > 0, _holds_money(payment), is_confirmed, payment.id == own_id

    return max(payments, key=rank, default=None)


def _holds_money(payment: PaymentRecord) -> bool:
    return bool(payment.taken or payment.status is PaymentStatus.PROCESSING)


def _adopt(stored: StoredOrder, payment: PaymentRecord) -> None:
    """Billing then starts from this payment, so it takes nothing more, and a cancellation refunds it."""
    stored.row.paid_with = payment.id
    if stored.is_accepted and payment_id_of(stored) != payment.id:
        stored.order.terms = replace(stored.terms, payment_id=payment.id)
        for operation in stored.operations_of(names.CHARGE):
            operation.checkpoint = None

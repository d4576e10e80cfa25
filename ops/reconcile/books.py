"""Reads the other systems' own records, and hands them out order by order."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

from app.wiring import System
from shared.adapters.embedded import mail as mail_folder
from shared.domain import paths
from shared.domain.catalogue import Task
from shared.domain.ids import key_part, letter_id
from shared.domain.messages import reservation_key
from shared.domain.money import rounded
from shared.domain.orders import Order
from shared.domain.outcomes import Permanent
from shared.engine.store import keys
from shared.engine.store.rows import Entry, Unfinished
from shared.engine.store.stored_order import StoredOrder
from shared.ports.payments import PaymentRecord


@dataclass(slots=True)
class Facts:
    """What the world shows of one order."""

    listed: bool
    """In the index of unfinished orders."""
    registered: set[str]
    """The ids of its entries that the register lists."""
    goods: dict[str, int] | None = None
    """What was ordered, unless that was erased."""
    held: dict[str, dict[str, int]] = field(default_factory=dict)
    payments: list[PaymentRecord] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)
    """Sizes, by name."""
    mailed: dict[Task, bool | None] = field(default_factory=dict)


class Books:
    """Whatever is left here once every order has taken its own belongs to no order."""

    def __init__(self, system: System) -> None:
        self._system = system
        adapters, ledger = system.adapters, system.ledger
        self.unchecked: set[str] = set()
        self.payments: dict[str | None, list[PaymentRecord]] = defaultdict(list)
        self._net: dict[str, Decimal] = defaultdict(Decimal)
        for payment in adapters.payments.books():
            self._add(payment.order_id, payment)
        self.holdings: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
        self.reserved: Counter[str] = Counter()
        for key, goods in adapters.own_stock.reservations() if adapters.own_stock else ():
            self.holdings[key.partition(":")[0]][key] = goods
            self.reserved.update(goods)
        self.levels = list(adapters.own_stock.levels()) if adapters.own_stock else []
        self.files = dict(adapters.files.sizes(paths.INVOICES)) | dict(adapters.files.sizes(paths.SHIPPING))
        if isinstance(adapters.mail, mail_folder.FolderMail):
            self.files |= adapters.home_files.sizes(mail_folder.FOLDER)
        settings = system.settings
        self._mail_is_elsewhere = bool(
            settings.storage and not settings.smtp_host and not (settings.home / mail_folder.FOLDER).exists()
        )
        self.counts = system.overview().orders
        self._listed = {it.order_id for it in ledger.scan(keys.OPEN, Unfinished)}
        self._registered = {it.id for it in ledger.scan(keys.DEAD, Entry)}

    @property
    def charged(self) -> dict[str, Decimal]:
        return {currency: rounded(self._net[currency], currency) for currency in sorted(self._net)}

    def take(self, stored: StoredOrder) -> Facts:
        facts = Facts(stored.id in self._listed, self._registered & stored.entries.keys())
        if stored.row.order:
            details = self._system.ledger.details(stored.id)
            facts.goods = Order.from_stored(details, stored.order.bill).goods if details else None
            facts.held = self._held(stored)
            facts.payments = self._payments(stored)
            documents = (paths.invoice, paths.return_invoice, paths.shipping_instruction, paths.shipping_void)
            names = (document(stored.id) for document in documents)
            facts.files = {name: self.files.pop(name) for name in names if name in self.files}
            facts.mailed = {
                it: self._mailed(stored, it) for it in (Task.SEND_CONFIRMATION, Task.SEND_CORRECTION)
            }
        return facts

    def _add(self, order_id: str | None, payment: PaymentRecord) -> None:
        self.payments[order_id].append(payment)
        if payment.taken and payment.currency:
            self._net[payment.currency] += payment.taken - payment.refunded

    def _payments(self, stored: StoredOrder) -> list[PaymentRecord]:
        payment_id = stored.order.payment_id
        # An authorisation that the shop made is not in the books until Daicho captures it.
        if payment_id and all(payment.id != payment_id for payment in self.payments[stored.id]):
            with suppress(Permanent):
                if (payment := self._system.adapters.payments.look_up(payment_id)).order_id in (
                    None,
                    stored.id,
                ):
                    self._add(stored.id, payment)
        return self.payments.pop(stored.id, [])

    def _held(self, stored: StoredOrder) -> dict[str, dict[str, int]]:
        if self._system.adapters.own_stock:
            return self.holdings.pop(key_part(stored.id), {})
        self.unchecked.add("stock levels, which the shop's own service keeps")
        versions = (it.version for it in stored.operations.values() if it.task is Task.RESERVE_STOCK)
        reservations = (reservation_key(stored.id, version) for version in versions)
        return {key: goods for key in reservations if (goods := self._system.adapters.stock.held(key))}

    def _mailed(self, stored: StoredOrder, task: Task) -> bool | None:
        message_id = letter_id(task, stored.id, stored.order.accepted_at)
        self.files.pop(mail_folder.file_name(message_id), None)
        if self._mail_is_elsewhere and task in stored.order.progress.attempted:
            self.unchecked.add("mail, because this home has none")
            return None
        sent = self._system.adapters.mail.has_sent(message_id)
        if sent is None:
            self.unchecked.add("mail, because a relay cannot be asked what it has sent")
        return sent

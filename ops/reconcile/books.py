"""Reads the other systems' own records, and hands them out order by order."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

from shared.adapters.embedded import mail as mail_folder
from shared.domain import paths
from shared.domain.catalogue import Task
from shared.domain.ids import key_part, letter_id
from shared.domain.messages import reservation_key
from shared.domain.money import rounded
from shared.domain.orders import Order
from shared.domain.outcomes import Permanent
from shared.ledger import keys
from shared.ledger.folio import Folio
from shared.ledger.rows import Entry, Unfinished
from shared.ports import PaymentRecord
from shared.wiring import System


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
        parts, ledger = system.parts, system.ledger
        self.unchecked: set[str] = set()
        self.payments: dict[str | None, list[PaymentRecord]] = defaultdict(list)
        self._net: dict[str, Decimal] = defaultdict(Decimal)
        for payment in parts.payments.books():
            self._add(payment.order_id, payment)
        self.holdings: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
        self.reserved: Counter[str] = Counter()
        for key, goods in parts.shelves.reservations() if parts.shelves else ():
            self.holdings[key.partition(":")[0]][key] = goods
            self.reserved.update(goods)
        self.levels = list(parts.shelves.levels()) if parts.shelves else []
        self.files = dict(parts.files.sizes(paths.INVOICES)) | dict(parts.files.sizes(paths.SHIPPING))
        if isinstance(parts.mail, mail_folder.FolderMail):
            self.files |= parts.home_files.sizes(mail_folder.FOLDER)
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

    def take(self, folio: Folio) -> Facts:
        facts = Facts(folio.id in self._listed, self._registered & folio.entries.keys())
        if folio.head.order:
            details = self._system.ledger.details(folio.id)
            facts.goods = Order.from_stored(details).goods if details else None
            facts.held = self._held(folio)
            facts.payments = self._payments(folio)
            documents = (paths.invoice, paths.return_invoice, paths.shipping_instruction, paths.shipping_void)
            names = (document(folio.id) for document in documents)
            facts.files = {name: self.files.pop(name) for name in names if name in self.files}
            facts.mailed = {
                it: self._mailed(folio, it) for it in (Task.SEND_CONFIRMATION, Task.SEND_CORRECTION)
            }
        return facts

    def _add(self, order_id: str | None, payment: PaymentRecord) -> None:
        self.payments[order_id].append(payment)
        if payment.taken and payment.currency:
            self._net[payment.currency] += payment.taken - payment.refunded

    def _payments(self, folio: Folio) -> list[PaymentRecord]:
        payment_id = folio.order.payment_id
        # An authorisation that the shop made is not in the books until Daicho captures it.
        if payment_id and all(payment.id != payment_id for payment in self.payments[folio.id]):
            with suppress(Permanent):
                if (payment := self._system.parts.payments.look_up(payment_id)).order_id in (None, folio.id):
                    self._add(folio.id, payment)
        return self.payments.pop(folio.id, [])

    def _held(self, folio: Folio) -> dict[str, dict[str, int]]:
        if self._system.parts.shelves:
            return self.holdings.pop(key_part(folio.id), {})
        self.unchecked.add("stock levels, which the shop's own service keeps")
        versions = (it.version for it in folio.operations.values() if it.task is Task.RESERVE_STOCK)
        reservations = (reservation_key(folio.id, version) for version in versions)
        return {key: goods for key in reservations if (goods := self._system.parts.stock.held(key))}

    def _mailed(self, folio: Folio, task: Task) -> bool | None:
        message_id = letter_id(task, folio.id, folio.order.accepted_at)
        self.files.pop(mail_folder.file_name(message_id), None)
        if self._mail_is_elsewhere and task in folio.order.progress.attempted:
            self.unchecked.add("mail, because this home has none")
            return None
        sent = self._system.parts.mail.has_sent(message_id)
        if sent is None:
            self.unchecked.add("mail, because a relay cannot be asked what it has sent")
        return sent

"""What the gateway, the documents, the mail folder, the audit trail and the stock show of each order."""

import csv
import email
import email.policy
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from app.wiring import System
from consumers.notification.tasks import mark_of
from ops.backup.export import keeper
from ops.backup.stock import markers_in
from shared.adapters.embedded import mail
from shared.adapters.table_stock_rows import MARKER
from shared.domain import paths
from shared.domain.ids import file_stem, key_part, letter_mark
from shared.domain.messages import OrderStatus
from shared.domain.outcomes import Permanent
from shared.engine.audit import Audited
from shared.engine.store import keys
from shared.engine.store.formats import load
from shared.engine.view import OrderView
from shared.ports.payments import SANDBOX, PaymentRecord

_DOCUMENT = re.compile(r"\w+/(?:invoice|shipping)-([\w~-]+)\..*")
_LETTER = re.compile(rf"{mail.FOLDER}/([a-z0-9-]+)\.([\w-]+\.[0-9a-f]{{12}})~.*")


@dataclass(slots=True)
class Heard:
    """An order's part of the audit trail."""

    sequence: int
    status: OrderStatus
    took_effect: dict[str, bool] = field(default_factory=dict)
    """By the type of each event."""


@dataclass(slots=True)
class Traces:
    payments: list[PaymentRecord]
    heard: Heard | None
    files: dict[str, int]
    """Sizes, by name."""
    letter_mark: str | None
    letters: dict[str, int]
    """Sizes, by the operation's name."""
    reservations: dict[str, bool]
    """Whether each was released, by instance."""


class World:
    """Each system is read once, however many orders there are."""

    def __init__(self, system: System, exported_at: datetime, first_payment_at: datetime) -> None:
        self._system = system
        self._exported_at = exported_at
        self._payments: dict[str, list[PaymentRecord]] = defaultdict(list)
        self._heard: dict[str, Heard] = {}
        self._files: dict[str, dict[str, int]] = defaultdict(dict)
        self._letters: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
        self._reservations: dict[str, dict[str, bool]] = defaultdict(dict)
        self._marks: dict[str, str] = {}
        self._tombstones = {name for name, _ in system.adapters.files.sizes(paths.ERASED)}
        self._read_the_gateways(first_payment_at)
        self._read_the_audit_trail()
        self._read_the_folders()
        for key, marker in markers_in(system.adapters.table("stock")).items():
            order_key, _, instance = key.removeprefix(MARKER).rpartition("|")[0].partition(":")
            self._reservations[order_key].setdefault(instance, marker.released)

    def of(self, order: OrderView) -> Traces:
        mark = mark_of(order) if order.is_accepted else self._marks.get(order.id)
        return Traces(
            self._payments.get(order.id, []),
            self._heard.get(order.id),
            self._files.get(file_stem(order.id), {}),
            mark,
            {operation: size for operation, (_, size) in self._letters.get(mark or "", {}).items()},
            self._reservations.get(key_part(order.id), {}),
        )

    def was_erased(self, tombstone: str) -> bool:
        """Since the export."""
        at = self._system.adapters.files.read(tombstone) if tombstone in self._tombstones else None
        return at is not None and at.decode() >= keys.instant(self._exported_at)

    def version_shipped(self, order_id: str) -> int | None:
        version = self._instruction(paths.shipping_instruction(order_id)).get("version") or ""
        return int(version) if version.isdecimal() else None

    def find_lost(self, accepted: dict[str, str], *, with_format_1: bool) -> set[str]:
        """The orders that left traces and are not `accepted`, which gives the mark of each one's letters.

        A payment of format 1 names no ledger, so it may be another deployment's.
        """
        paid = (
            name for name, them in self._payments.items() if with_format_1 or any(it.ledger_id for it in them)
        )
        reserved = (keys.id_in(it) for it in self._reservations if key_part(keys.id_in(it)) == it)
        stems = self._files.keys() - set(map(file_stem, accepted))
        lost = {*paid, *self._heard, *reserved, *(it for stem in stems for it in self._ids_of(stem))}
        lost -= accepted.keys()
        lengths: dict[str, set[int]] = defaultdict(set)
        for order_id in lost:
            lengths[self._readable(order_id)].add(len(order_id))
        for mark in sorted(self._letters.keys() - set(accepted.values())):
            if owner := self._owner_of(mark, lost, lengths):
                self._marks[owner] = mark
        return (lost | self._marks.keys()) - accepted.keys()

    def _ids_of(self, stem: str) -> Iterator[str]:
        """A file's name spells only a simple id in full. The shipping instruction holds any."""
        if file_stem(spelt := stem.partition("~")[0]) == stem:
            yield spelt
            return
        for name in (it for it in self._files[stem] if it.startswith(paths.SHIPPING)):
            cell = self._instruction(name).get("order_id") or ""
            yield from (it for it in (cell, cell.removeprefix("'")) if file_stem(it) == stem)

    def _instruction(self, name: str) -> dict[str, str]:
        text = (self._system.adapters.files.read(name) or b"").decode("utf-8-sig", "replace")
        return next(csv.DictReader(io.StringIO(text)), {})

    def _owner_of(self, mark: str, lost: set[str], lengths: dict[str, set[int]]) -> str | None:
        """A mark spells only a short and simple id in full. The letter's subject holds any."""
        readable = mark.partition(".")[0]
        if "_" not in readable and self._readable(readable + "-") != readable:
            return readable
        for name, _ in self._letters[mark].values():
            content = self._system.adapters.home_files.read(name) or b""
            subject = str(email.message_from_bytes(content, policy=email.policy.default)["Subject"])
            for length in sorted(lengths.get(readable, ()), reverse=True):
                for part in (subject[at : at + length] for at in range(len(subject))):
                    if part in lost and self._readable(part) == readable:
                        return part
        return readable if readable in lost else None

    def _readable(self, order_id: str) -> str:
        return letter_mark(order_id, self._exported_at).partition(".")[0]

    def _read_the_gateways(self, since: datetime) -> None:
        gateways = self._system.gateways
        names = [it.name for it in gateways.configured] or ([SANDBOX] if gateways.for_new_orders() else [])
        for payment in (it for name in names for it in gateways.named(name).books(gateways.ledger_id, since)):
            if payment.order_id:
                self._payments[payment.order_id].append(payment)

    def _read_the_audit_trail(self) -> None:
        for row in self._system.adapters.table("audit").everything():
            with suppress(Permanent):
                event = load(row.body, Audited).event
                heard = self._heard.setdefault(event.data.order_id, Heard(0, event.data))
                heard.took_effect[event.type] = not event.data.skipped
                if (sequence := int(event.id.partition(":")[2])) > heard.sequence:
                    heard.sequence, heard.status = sequence, event.data

    def _read_the_folders(self) -> None:
        for folder in (*self._system.flow.folders, mail.FOLDER):
            for name, size in keeper(self._system, folder).sizes(folder):
                if document := _DOCUMENT.fullmatch(name):
                    self._files[document[1]][name] = size
                elif letter := _LETTER.fullmatch(name):
                    operation = re.sub(r"-([a-z][0-9]+)$", r":\1", letter[1])
                    self._letters[letter[2]][operation] = name, size

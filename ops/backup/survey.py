"""A first pass over the export and the target, which writes nothing. It finds what the rest must know."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from app.wiring import System
from consumers.inventory import RELEASE, RESERVE, reservation_key
from consumers.notification.tasks import letters_of, mark_of, message_id
from ops.backup.archive import Archive
from ops.backup.catch_up import is_erased_since, signs
from ops.backup.partition import Choice, Partition
from ops.backup.traces import World
from shared.adapters.embedded import mail
from shared.domain import paths
from shared.engine.view import OrderView


@dataclass(slots=True)
class Survey:
    world_has_moved: bool = False
    """Something shows that work went on after the export. False proves nothing."""
    may_lack_orders: bool = False
    """The target's ledger is empty or lacks an order, so it may have lost some that left no trace."""
    lost: set[str] = field(default_factory=set)
    """Orders that only other systems know."""
    entries: set[str] = field(default_factory=set)
    payloads: set[str] = field(default_factory=set)
    """Those that may come back."""
    emptied: set[str] = field(default_factory=set)
    """Files that come back only as placeholders, because their order is erased."""
    reservations: dict[str, dict[str, int] | None] = field(default_factory=dict)
    """What kept orders have reserved, or with None released, and the target's stock does not know."""


def partitions(system: System, archive: Archive) -> Iterator[Partition]:
    left = dict.fromkeys(system.ledger.partitions)
    for name, lines in groupby(archive.rows("ledger"), lambda line: line.partition):
        left.pop(name, None)
        yield Partition(system.ledger, name, lines)
    yield from (Partition(system.ledger, name, []) for name in left)


def survey(system: System, archive: Archive, world: World) -> Survey:
    found, marks, is_empty = Survey(), {}, True
    for choice in (it for partition in partitions(system, archive) for it in partition.choices):
        order = choice.order
        is_empty &= not choice.own
        found.may_lack_orders |= not choice.own
        is_erased = not choice.is_kept and is_erased_since(order, world)
        found.entries.update(order.entries)
        found.payloads.update(() if is_erased else _payloads(choice, world))
        if not order.is_accepted:
            found.world_has_moved |= order.is_held and choice.has_changed
            continue
        marks[order.id] = mark_of(order)
        found.world_has_moved |= choice.has_changed or (not choice.is_kept and bool(signs(order, world)))
        if is_erased or not order.order.detail_parts:
            letters = (message_id(order, it, system.settings.shop) for it in letters_of(order))
            found.emptied.update(map(mail.file_name, letters), [paths.shipping_instruction(order.id)])
        if choice.is_kept and choice.has_changed:
            found.reservations.update(_unknown_to_the_stock(order, world))
    found.lost = world.find_lost(marks, with_format_1=archive.identity is None)
    found.world_has_moved |= bool(found.lost)
    found.may_lack_orders |= is_empty or bool(found.lost)
    return found


def _payloads(choice: Choice, world: World) -> Iterator[str]:
    """Of an order that the target has changed since, the payloads of closed entries may have been erased."""
    for entry in choice.order.entries.values():
        if not (choice.is_kept and choice.has_changed and entry.closed):
            names = (paths.rejected(entry.id, it) for it in entry.fingerprints)
            yield from (it for it in names if not world.was_erased(paths.erased_payload(it)))


def _unknown_to_the_stock(order: OrderView, world: World) -> Iterator[tuple[str, dict[str, int] | None]]:
    known = world.of(order).reservations
    for instance in (it.instance for it in order.operations_of(RESERVE) if it.took_effect):
        if order.took_effect(RELEASE, instance):
            if not known.get(instance):
                yield reservation_key(order.id, instance), None
        elif instance not in known and order.details:
            yield reservation_key(order.id, instance), order.details.goods

"""Order, stock and shipment files, as people save them. docs/files.md is the reference."""

from collections.abc import Callable
from pathlib import Path

from daicho.domain.events import Event, InvalidInput
from daicho.domain.ids import digest
from daicho.event_files import storable_name
from daicho_orders.addresses import is_in_japan
from daicho_orders.domain.orders import Order
from daicho_orders.reading.batch import Batch
from daicho_orders.reading.json_files import holds_json, json_events
from daicho_orders.reading.options import ReadOptions, UnreadableFile
from daicho_orders.reading.order_rows import table_orders
from daicho_orders.reading.shipment_rows import table_shipments
from daicho_orders.reading.source import load, notes_on
from daicho_orders.reading.statuses import LeftOut
from daicho_orders.reading.stock_rows import CountedStock, table_stock

__all__ = [
    "Batch",
    "CountedStock",
    "LeftOut",
    "ReadOptions",
    "UnreadableFile",
    "read_orders",
    "read_shipments",
    "read_stock",
]


def read_orders(path: Path, options: ReadOptions) -> Batch:
    """Any fault of the file as a whole raises UnreadableFile here, and none while iterating."""
    return _events(path, options, table_orders)


def read_shipments(path: Path, options: ReadOptions) -> Batch:
    """The `OrderShipped` events of a warehouse's table. Faults are reported as by `read_orders`."""
    return _events(path, options, table_shipments)


def _events(
    path: Path, options: ReadOptions, from_table: Callable[[str, str | bytes, ReadOptions], Batch]
) -> Batch:
    content, guessed = load(path, options)
    if isinstance(content, str) and holds_json(path, content):
        batch = json_events(path, content, options)
    else:
        batch = from_table(storable_name(path), content, options)
    if guessed == "cp1252" and any(map(_is_for_japan, batch)):
        raise UnreadableFile(
            f"{path.name} has orders in yen or for Japan, and its text may be Shift_JIS or Windows-1252. "
            "Say which: --encoding cp932 or --encoding cp1252"
        )
    batch.notes += notes_on(path, guessed)
    batch.fingerprint = digest(content)
    return batch


def _is_for_japan(item: Event | InvalidInput) -> bool:
    if not (isinstance(item, Event) and isinstance(order := item.data, Order)):
        return False
    return order.currency == "JPY" or any(map(is_in_japan, filter(None, (order.ship_to, order.bill_to))))


def read_stock(path: Path, options: ReadOptions) -> CountedStock:
    """Mistyped rows raise UnreadableFile, which names them together."""
    content, guessed = load(path, options)
    if isinstance(content, str) and holds_json(path, content):
        raise UnreadableFile(f"{path.name} is JSON. Give stock as CSV, TSV or xlsx, with sku and quantity.")
    counted = table_stock(path.name, content, options)
    counted.notes.extend(notes_on(path, guessed))
    return counted

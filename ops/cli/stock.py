"""`stock list` and `stock set`, and the stock options of the commands that work."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import json

from ops.cli import inputs
from ops.cli.context import Actor, Home, Json, OptionalReason, Ticket, UsageError, Yes, opened, signature
from ops.words import count
from shared.domain.ids import digest
from shared.ports import Shelves
from shared.wiring import System

if TYPE_CHECKING:
    from ops.reading import Batch

app = typer.Typer(help="Show stock, or count it afresh.", no_args_is_help=True)


@app.command("list")
def list_(as_json: Json = False, home: Home = None) -> None:
    """What is free to promise, by SKU."""
    with opened(home) as (system, screen):
        levels = sorted(_shelves(system).levels())
        if as_json:
            screen.json([level._asdict() for level in levels])
            return
        rows = ((it.sku, f"{it.available:,}" if it.counted else "assumed", f"{it.held:,}") for it in levels)
        screen.table(["SKU", "Available", "Taken by orders"], rows, right=(1, 2))


@app.command("set")
def set_(
    file: Annotated[
        Path, typer.Argument(help="CSV, TSV or xlsx, with sku and quantity.", show_default=False)
    ],
    map_: inputs.Map = None,
    decimal_mark: inputs.DecimalMark = None,
    encoding: inputs.Encoding = None,
    sheet: inputs.Sheet = None,
    reason: OptionalReason = None,
    ticket: Ticket = None,
    yes: Yes = False,
    actor: Actor = None,
    home: Home = None,
) -> None:
    """Make a fresh count: the file says what is free to promise now. Other SKUs stay as they are."""
    counted = (
        inputs.Choices(map_, decimal_mark=decimal_mark, encoding=encoding, sheet=sheet).read_stock(file) or {}
    )
    with opened(home, create=True) as (system, screen):
        shelves, now = _shelves(system), system.clock.now()
        by = signature(system, actor, reason or "a fresh count", ticket)
        system.control.record(by.note("count", now, detail=f"{count(len(counted), 'SKU')} from {file.name}"))
        shelves.count(counted, now)
        shelves.assume(False)
        screen.say(f"Counted {count(len(counted), 'SKU')}.")


def prepare(system: System, counted: dict[str, int] | None, assume: bool) -> None:
    if counted is not None and assume:
        raise UsageError("Give --stock FILE or --assume-stock, not both.")
    if counted is not None:
        # As of when this content was first seen, so that running it again does not refill the shelves.
        content = digest(json.encode(counted, order="sorted"))
        _shelves(system).count(counted, system.control.first_seen(f"stock-{content}", system.clock.now()))
        _shelves(system).assume(False)
    elif assume:
        if system.settings.event_grid or system.lacks("event_grid"):
            raise UsageError(
                "--assume-stock would let a deployment sell what it does not have. Use --stock FILE."
            )
        _shelves(system).assume(True)


def is_known(system: System) -> bool:
    shelves = system.parts.shelves
    return shelves is None or shelves.is_assumed() or any(level.counted for level in shelves.levels())


def require_some(system: System, batches: Sequence[Batch]) -> None:
    """Refuse to work on orders that could only fail. The files themselves may hold the counts."""
    from shared.domain.events import Event
    from shared.domain.orders import StockCount

    if is_known(system) or any(
        isinstance(it, Event) and isinstance(it.data, StockCount) for b in batches for it in b
    ):
        return
    raise UsageError("No stock is known. Give a count with --stock FILE, or try it out with --assume-stock.")


def _shelves(system: System) -> Shelves:
    if system.parts.shelves is None or system.lacks("stock_url"):
        raise UsageError(
            "Stock is kept by the shop's own service (DAICHO_STOCK_URL), so look and count there."
        )
    return system.parts.shelves

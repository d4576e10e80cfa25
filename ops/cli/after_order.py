"""What follows an order: `paid`, `shipped` and `refund`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ops.cli import inputs
from ops.cli.context import (
    ActorName,
    Home,
    Reason,
    Ticket,
    UsageError,
    Yes,
    confirm,
    opened,
    signature,
)

if TYPE_CHECKING:
    from shared.domain.facts import RefundedLine

app = typer.Typer()

_PANEL = "Fulfil"

OrderId = Annotated[str, typer.Argument(metavar="ORDER")]


@app.command(rich_help_panel=_PANEL)
def paid(
    order_id: OrderId,
    amount: Annotated[str | None, typer.Option(help="If it is not all that is outstanding.")] = None,
    payment_id: Annotated[
        str | None, typer.Option("--id", help="Such as the bank's reference. It tells equal payments apart.")
    ] = None,
    reason: Reason = "the payment has arrived",
    ticket: Ticket = None,
    yes: Yes = False,
    actor: ActorName = None,
    home: Home = None,
) -> None:
    """Record that a transfer, a konbini payment or cash on delivery has arrived."""
    from ops import after_order, recovery
    from ops.cli.after_order_screens import show_payment

    with opened(home) as (system, screen):
        by = signature(system, actor, reason, ticket)
        payment = after_order.record_payment(system, by, order_id, amount=amount, payment_id=payment_id)
        recovery.see_through(system, [order_id])
        raise typer.Exit(show_payment(screen, system, order_id, payment))


@app.command(rich_help_panel=_PANEL)
def shipped(
    file: Annotated[Path, typer.Argument(help="The warehouse's table, with an order id on each row.")],
    map_: inputs.Map = None,
    encoding: inputs.Encoding = None,
    sheet: inputs.Sheet = None,
    home: Home = None,
) -> None:
    """Record the shipments that a warehouse or a carrier reports, and mail each buyer once."""
    from ops import recovery
    from ops.cli.after_order_screens import show_shipments
    from ops.cli.progress import Progress
    from ops.cli.submitted import Submitted

    batch = inputs.Choices(map_, encoding=encoding, sheet=sheet).read_shipments(file)
    with opened(home, create=True) as (system, screen):
        started = system.clock.now()
        with Progress(screen) as progress:
            submitted = Submitted.of(system, [batch], progress)
        recovery.see_through(system, submitted.orders)
        raise typer.Exit(show_shipments(screen, system, submitted, started))


@app.command(rich_help_panel=_PANEL)
def refund(
    order_id: OrderId,
    reason: Reason,
    amount: Annotated[str | None, typer.Option(help="Without it, the lines' share of what was paid.")] = None,
    line: Annotated[list[str] | None, typer.Option(metavar="SKU=QTY", help="What is returned.")] = None,
    restock: Annotated[bool, typer.Option("--restock", help="The lines can be sold again.")] = False,
    refund_id: Annotated[
        str | None, typer.Option("--id", help="Your own id for it. It tells equal refunds apart.")
    ] = None,
    ticket: Ticket = None,
    yes: Yes = False,
    actor: ActorName = None,
    home: Home = None,
) -> None:
    """Give back part of an order, with a return invoice and a mail. The same command refunds only once."""
    from ops import after_order, recovery
    from ops.cli.after_order_screens import in_words, show_refund

    if not line and (restock or amount is None):
        raise UsageError("Say what is returned, with --line SKU=QTY" + ("." if restock else ", or --amount."))
    lines = [_line(it, restock=restock) for it in line or ()]
    with opened(home) as (system, screen):
        by = signature(system, actor, reason, ticket)
        ask = partial(
            after_order.refund, system, by, order_id, amount=amount, lines=lines, refund_id=refund_id
        )
        if (foreseen := ask(rehearsal=True)).is_new:
            confirm(f"Refund {in_words(foreseen.money)} of order {order_id}?", yes)
        recorded = ask()
        recovery.see_through(system, [order_id])
        raise typer.Exit(show_refund(screen, system, order_id, recorded))


def _line(text: str, *, restock: bool) -> RefundedLine:
    from shared.domain.facts import RefundedLine

    sku, _, quantity = text.rpartition("=")
    try:
        return RefundedLine.model_validate({"sku": sku, "quantity": quantity, "restock": restock})
    except ValueError:
        raise UsageError(f"--line {text} should be SKU=QTY, such as --line MUG=1") from None

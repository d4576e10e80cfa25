"""The mail to the customer. A template's first line is the subject, and the rest is the text."""

import traceback
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template, TemplateSyntaxError, UndefinedError

from consumers.formats import Formats
from consumers.notification.values import describe, goods_values, one_line, order_values
from shared.domain.orders import Order
from shared.domain.outcomes import Permanent, Reason
from shared.domain.shop import Shop
from shared.domain.text import Cause, Phrase

BUNDLED = Path(__file__).parent / "templates"
BROKEN = Cause("broken mail template")


def confirmation(order: Order, shop: Shop) -> tuple[str, str]:
    """The subject and text of the mail that carries the invoice."""
    return _write("confirmation", order, shop)


def payment_instructions(order: Order, shop: Shop, due_at: datetime) -> tuple[str, str]:
    """For an order that awaits its payment: how much to pay, how, and by when."""
    instructions = order.payment.instructions if order.payment else None
    return _write(
        "payment_instructions",
        order,
        shop,
        instructions="\n".join((instructions or "").splitlines()),
        due=_formats(order, shop).deadline(due_at),
    )


def dispatch(
    order: Order,
    shop: Shop,
    *,
    goods: Mapping[str, int],
    carrier: str | None,
    tracking_number: str | None,
    more_to_come: bool,
) -> tuple[str, str]:
    """`goods`: the units in this shipment, by SKU."""
    return _write(
        "dispatch",
        order,
        shop,
        goods=goods_values(order, goods),
        carrier=one_line(carrier),
        tracking_number=one_line(tracking_number),
        more_to_come=more_to_come,
    )


def refund(
    order: Order, shop: Shop, *, amount: Decimal, goods: Mapping[str, int], by_hand: bool
) -> tuple[str, str]:
    """For a refund that has been made. `by_hand`: not through the gateway."""
    return _write(
        "refund",
        order,
        shop,
        refunded_amount=_formats(order, shop).money(amount) if amount else "",
        goods=goods_values(order, goods),
        by_hand=by_hand,
    )


def correction(
    order: Order,
    shop: Shop,
    reason: Reason,
    *,
    refunded: Decimal,
    by_hand: bool = False,
    short: Sequence[str] = (),
    by_customer: bool = True,
) -> tuple[str, str]:
    """For a cancellation, which gave back `refunded`: zero if nothing was taken or nothing was left.

    `short`: the SKUs that were out of stock. `by_customer` is false if an operator cancelled the order.
    """
    return _write(
        "correction",
        order,
        shop,
        reason=reason.value,
        refunded=bool(refunded),
        refunded_amount=_formats(order, shop).money(refunded) if refunded else "",
        by_hand=by_hand,
        short=describe(order, short),
        by_customer=by_customer,
    )


def _formats(order: Order, shop: Shop) -> Formats:
    return Formats.of(shop, order.currency, order.placed_at)


def _write(letter: str, order: Order, shop: Shop, **particulars: object) -> tuple[str, str]:
    formats = _formats(order, shop)
    name = f"{letter}.{formats.language}.txt"
    if shop.templates and not shop.templates.is_dir():
        raise Permanent(
            BROKEN, Phrase("{name}: DAICHO_TEMPLATES is not a folder. Correct it, then replay.", name=name)
        )
    values = order_values(order, shop, formats) | particulars
    try:
        mail = _template(name, shop.templates).render(values)
    except Exception as error:
        # A template can raise anything, and the error may quote the order, so it is not chained.
        raise Permanent(
            BROKEN, Phrase("{problem}. Mend it, then replay.", problem=_explain(error, name))
        ) from None
    subject, _, text = mail.strip().partition("\n")
    if not text:
        raise Permanent(
            BROKEN, Phrase("{name} needs the subject on its first line, and the text below it.", name=name)
        )
    return one_line(subject), text.strip("\n") + "\n"


def _template(name: str, folder: Path | None) -> Template:
    """Read each time, so that a replay sees a template that was just mended."""
    path = folder / name if folder and (folder / name).exists() else BUNDLED / name
    return _compile(path.read_text(encoding="utf-8-sig"))


@lru_cache(maxsize=16)
def _compile(source: str) -> Template:
    return Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True).from_string(source)


def _explain(error: Exception, name: str) -> str:
    """Say what is wrong and where, from the template's source alone."""
    if isinstance(error, TemplateSyntaxError):
        return Phrase(
            "{name}, line {line}: {problem}",
            name=name,
            line=error.lineno,
            problem=(error.message or "").rstrip("."),
        )
    if isinstance(error, UnicodeDecodeError):
        return Phrase("{name} is not saved as UTF-8", name=name)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
    place = Phrase("{name}, line {line}", name=name, line=lines[-1]) if lines else name
    if isinstance(error, UndefinedError):
        return Phrase("{place}: it uses a name that is not defined", place=place)
    return Phrase("{place}: it raised {error}", place=place, error=type(error).__name__)

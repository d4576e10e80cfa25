"""The mail to the customer. A template's first line is the subject, and the rest is the text."""

import traceback
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateSyntaxError, UndefinedError

from consumers.formats import Formats
from shared.domain.orders import Order, Party
from shared.domain.outcomes import Permanent, Reason
from shared.domain.shop import Shop

BUNDLED = Path(__file__).parent / "templates"
BROKEN = "broken mail template"


def confirmation(order: Order, shop: Shop) -> tuple[str, str]:
    """The subject and text of the mail that carries the invoice."""
    return _write("confirmation", order, shop)


def correction(order: Order, shop: Shop, reason: Reason, *, refunded: bool) -> tuple[str, str]:
    """The subject and text of the mail about a cancellation. `refunded`: money was taken and given back."""
    return _write("correction", order, shop, reason=reason.value, refunded=refunded)


def _write(letter: str, order: Order, shop: Shop, **particulars: object) -> tuple[str, str]:
    formats = Formats.of(shop, order.currency)
    name = f"{letter}.{formats.language}.txt"
    if shop.templates and not shop.templates.is_dir():
        raise Permanent(BROKEN, f"{name}: DAICHO_TEMPLATES is not a folder. Correct it, then replay.")
    values = _values(order, shop, formats) | particulars
    try:
        mail = _template(name, shop.templates).render(values)
    except Exception as error:
        # A template can raise anything, and the error may quote the order, so it is not chained.
        raise Permanent(BROKEN, f"{_explain(error, name)}. Mend it, then replay.") from None
    subject, _, text = mail.strip().partition("\n")
    if not text:
        raise Permanent(BROKEN, f"{name} needs the subject on its first line, and the text below it.")
    return _one_line(subject), text.strip("\n") + "\n"


def _template(name: str, folder: Path | None) -> Template:
    """Read each time, so that a replay sees a template that was just mended."""
    path = folder / name if folder and (folder / name).exists() else BUNDLED / name
    return _compile(path.read_text(encoding="utf-8-sig"))


@lru_cache(maxsize=16)
def _compile(source: str) -> Template:
    return Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True).from_string(source)


def _values(order: Order, shop: Shop, formats: Formats) -> dict[str, Any]:
    to, bill = order.ship_to or Party(), order.bill
    added_tax = 0 if bill.prices_include_tax else sum(band.tax for band in bill.bands)
    return {
        "order_id": order.order_id,
        "placed_on": formats.date(order.placed_at) if order.placed_at else "",
        "name": _one_line(to.name),
        "postcode": _one_line(to.postcode).lstrip("〒 "),
        "address": _one_line(to.address),
        "lines": [
            {
                "sku": line.sku,
                "description": _one_line(line.description) or line.sku,
                "kind": line.kind,
                "quantity": f"{line.quantity:,}",
                "unit_price": formats.money(line.unit_price),
                "amount": formats.money(line.amount),
            }
            for line in order.lines
        ],
        "has_goods": bool(order.goods),
        "added_tax": formats.money(added_tax) if added_tax else "",
        "total": formats.money(bill.total),
        "free": not bill.total,
        "payment": order.payment.kind if order.payment else "charge",
        "shop": _one_line(shop.issuer),
        "shop_address": _one_line(shop.address),
    }


def _one_line(text: str | None) -> str:
    return " ".join((text or "").splitlines()).strip()


def _explain(error: Exception, name: str) -> str:
    """Say what is wrong and where, from the template's source alone."""
    if isinstance(error, TemplateSyntaxError):
        return f"{name}, line {error.lineno}: {(error.message or '').rstrip('.')}"
    if isinstance(error, UnicodeDecodeError):
        return f"{name} is not saved as UTF-8"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
    place = f"{name}, line {lines[-1]}" if lines else name
    if isinstance(error, UndefinedError):
        return f"{place}: it uses a name that is not defined"
    return f"{place}: it raised {type(error).__name__}"

"""Reads what was typed into an action's form. A value that cannot be read is never taken for none."""

import unicodedata
from dataclasses import replace
from http import HTTPStatus

from flask import abort, request

from ops.console.proposals import OnEntries, Pay, Proposal, Refund
from shared.domain.facts import RefundedLine
from shared.domain.text import Phrase
from shared.engine.actor import Refused
from shared.engine.view import OrderView


def limit() -> int | None:
    if not request.args.get("limit"):
        return None
    number = request.args.get("limit", 0, type=int)
    return number if number > 0 else abort(HTTPStatus.BAD_REQUEST)


def with_answers(proposal: Proposal) -> Proposal:
    match proposal:
        case OnEntries():
            sent = {"yes": True, "no": False}.get(_typed("sent") or "")
            reference, needless = _typed("reference"), "needless" in request.form
            return replace(proposal, sent=sent, reference=reference, amount=_amount(), needless=needless)
        case Pay():
            return replace(proposal, amount=_amount(), payment_id=_typed("payment_id"))
    return proposal


def refund(order: OrderView) -> Refund:
    lines = []
    for sku, ordered in (order.details.goods if order.details else {}).items():
        quantity = request.args.get(f"quantity:{sku}", -1, type=lambda it: int(it or 0))
        if f"quantity:{sku}" in request.args and not 0 <= quantity <= ordered:
            raise Refused(Phrase("Give {sku} a quantity from 0 to {most}.", sku=sku, most=ordered))
        if quantity > 0:
            lines.append(RefundedLine(sku=sku, quantity=quantity, restock=f"restock:{sku}" in request.args))
    if not lines and not _amount():
        raise Refused(Phrase("Give the goods that came back, or an amount, or both."))
    return Refund(order.id, tuple(lines), _amount(), _typed("refund_id"))


def _typed(name: str) -> str | None:
    return request.values.get(name, "").strip() or None


def _amount() -> str | None:
    """A Japanese input method types full-width digits."""
    return unicodedata.normalize("NFKC", _typed("amount") or "") or None

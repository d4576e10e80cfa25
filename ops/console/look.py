"""The pages that show things: the overview, the register, search, an order and an entry."""

import unicodedata
from http import HTTPStatus

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from msgspec import json

from ops import masking, timeline
from ops.console import filters, flow
from ops.console.desk import desk, signature
from ops.console.paging import Page
from ops.dry_run import DryRun
from shared.domain.events import dump_json
from shared.domain.outcomes import Kind
from shared.ledger import keys, register
from shared.ledger.folio import Folio
from shared.ledger.remedies import Action
from shared.ledger.rows import Entry
from shared.ledger.signature import Signature

pages = Blueprint("look", __name__)

GROUPS_SHOWN = 8
MOMENTS_SHOWN = 200
MASKED_PAYLOAD_SHOWN = 20_000


@pages.get("/")
def overview() -> str:
    view = desk().system.overview()
    return render_template(
        "overview.html",
        view=view,
        forward=flow.steps(view, flow.FORWARD),
        undo=flow.steps(view, flow.UNDO),
        entries_at=flow.entries_by_task(view),
        groups=Page(view.groups, GROUPS_SHOWN),
        orders=len(set().union(*(group.orders for group in view.groups))),
        customers=len(set().union(*(group.customers for group in view.groups))),
    )


@pages.get("/overdue")
def overdue() -> str:
    return render_template("overdue.html", page=Page(desk().system.overview().overdue))


@pages.get("/entries")
def entries() -> str:
    system = desk().system
    where = filters.requested(system)
    everything = list(register.entries(system.ledger, closed_too="closed" in request.args))
    found = sorted(filter(where.matches, everything), key=register.oldest_first)
    return render_template(
        "entries.html",
        page=Page(found),
        given=filters.arguments(),
        any_open=any(not it.closed for it in found),
        tasks=sorted({it.task for it in everything}),
        kinds=list(Kind),
        causes=sorted({it.cause for it in everything})[:100],
    )


@pages.get("/search")
def search() -> ResponseReturnValue:
    system, typed = desk().system, request.args.get("q", "").strip()
    # A Japanese input method types an id in full-width letters.
    for any_id in filter(None, dict.fromkeys((typed, unicodedata.normalize("NFKC", typed)))):
        folios = timeline.find(system, any_id)
        if register.find(system.ledger, any_id) and folios[0].id != any_id:
            return redirect(url_for(".entry", id=any_id))
        if len(folios) == 1:
            return redirect(url_for(".order", id=folios[0].id))
        if folios:
            return render_template("search.html", typed=typed, page=Page(folios))
    return render_template("search.html", typed=typed, page=Page([])), HTTPStatus.NOT_FOUND


# An id travels as an argument, because in a path a browser would rewrite one such as `A/../1`.
@pages.route("/order", methods=["GET", "POST"])
def order() -> str:
    system, folio, by = desk().system, requested_folio(), _unmasked_by()
    contact = masking.contact(system, folio, by)
    return render_template(
        "order.html",
        folio=folio,
        named=not keys.is_anonymous(folio.id),
        contact=contact,
        unmasked=bool(by),
        moments=Page(timeline.timeline(system, folio), MOMENTS_SHOWN),
    )


@pages.route("/entry", methods=["GET", "POST"])
def entry() -> str:
    system, entry, by = desk().system, requested_entry(), _unmasked_by()
    folio = system.ledger.read(entry.folio)
    payloads = masking.payloads(system, entry, by) if entry.fingerprints else {}
    contact = masking.contact(system, folio, by) if folio.head.order or folio.head.cancellation else {}
    name, payload = next(reversed(payloads.items()), (None, None))
    text = payload if isinstance(payload, str) else json.format(dump_json(payload)).decode()
    return render_template(
        "entry.html",
        entry=entry,
        folio=folio,
        forecast=DryRun(system, Action.REPLAY).of(entry),
        history=Page(timeline.history(system, entry)),
        contact=contact,
        unmasked=bool(by),
        payload_name=name,
        payload=text if by else text[:MASKED_PAYLOAD_SHOWN],
        payload_is_cut=not by and len(text) > MASKED_PAYLOAD_SHOWN,
    )


def requested_folio() -> Folio:
    order_id = request.args.get("id")
    if not order_id or not (folio := desk().system.ledger.read(order_id)).exists:
        abort(HTTPStatus.NOT_FOUND)
    return folio


def requested_entry() -> Entry:
    return register.find(desk().system.ledger, request.args.get("id", "")) or abort(HTTPStatus.NOT_FOUND)


def _unmasked_by() -> Signature | None:
    """Personal data shows only in the answer to the signed form, so that every look is journalled."""
    return signature() if request.method == "POST" else None

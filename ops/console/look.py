"""The pages that show things: the overview, the register, search, an order and an entry."""

import unicodedata
from http import HTTPStatus

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from msgspec import json

from consumers.billing.gateway import payment_id_of
from ops import masking, timeline
from ops.console import filters, flow
from ops.console.paging import Page
from ops.console.state import console, signature
from ops.dry_run import DryRun
from shared.domain.events import dump_json
from shared.domain.outcomes import Action, Kind
from shared.engine import register
from shared.engine.actor import Actor
from shared.engine.store import keys
from shared.engine.store.rows import Entry
from shared.engine.store.stored_order import StoredOrder

pages = Blueprint("look", __name__)

GROUPS_SHOWN = 8
MOMENTS_SHOWN = 200
MASKED_PAYLOAD_SHOWN = 20_000


@pages.get("/")
def overview() -> str:
    view = console().system.overview()
    return render_template(
        "overview.html",
        view=view,
        forward=flow.steps(view, flow.FORWARD),
        undo=flow.steps(view, flow.UNDO),
        side=flow.steps(view, flow.SIDE),
        entries_at=flow.entries_by_task(view),
        groups=Page(view.groups, GROUPS_SHOWN),
        orders=len(set().union(*(group.affected.orders for group in view.groups))),
        customers=len(set().union(*(group.affected.customers for group in view.groups))),
    )


@pages.get("/overdue")
def overdue() -> str:
    return render_template("overdue.html", page=Page(console().system.overview().overdue))


@pages.get("/entries")
def entries() -> str:
    system = console().system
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
    system, typed = console().system, request.args.get("q", "").strip()
    # A Japanese input method types an id in full-width letters.
    for any_id in filter(None, dict.fromkeys((typed, unicodedata.normalize("NFKC", typed)))):
        stored_orders = timeline.find(system, any_id)
        if register.find(system.ledger, any_id) and stored_orders[0].id != any_id:
            return redirect(url_for(".entry", id=any_id))
        if len(stored_orders) == 1:
            return redirect(url_for(".order", id=stored_orders[0].id))
        if stored_orders:
            return render_template("search.html", typed=typed, page=Page(stored_orders))
    return render_template("search.html", typed=typed, page=Page([])), HTTPStatus.NOT_FOUND


# An id travels as an argument, because in a path a browser would rewrite one such as `A/../1`.
@pages.route("/order", methods=["GET", "POST"])
def order() -> str:
    system, stored, by = console().system, requested_order(), _unmasked_by()
    contact = masking.contact(system, stored, by)
    return render_template(
        "order.html",
        stored=stored,
        payment_id=payment_id_of(stored) if stored.is_accepted else None,
        named=not keys.is_anonymous(stored.id),
        contact=contact,
        unmasked=bool(by),
        moments=Page(timeline.timeline(system, stored), MOMENTS_SHOWN),
    )


@pages.route("/entry", methods=["GET", "POST"])
def entry() -> str:
    system, entry, by = console().system, requested_entry(), _unmasked_by()
    stored = system.ledger.read(entry.owner)
    payloads = masking.payloads(system, entry, by) if entry.fingerprints else {}
    contact = masking.contact(system, stored, by) if stored.row.order or stored.row.cancellation else {}
    name, payload = next(reversed(payloads.items()), (None, None))
    text = payload if isinstance(payload, str) else json.format(dump_json(payload)).decode()
    return render_template(
        "entry.html",
        entry=entry,
        stored=stored,
        forecast=DryRun(system, Action.REPLAY).of(entry),
        history=Page(timeline.history(system, entry)),
        contact=contact,
        unmasked=bool(by),
        payload_name=name,
        payload=text if by else text[:MASKED_PAYLOAD_SHOWN],
        payload_is_cut=not by and len(text) > MASKED_PAYLOAD_SHOWN,
    )


def requested_order() -> StoredOrder:
    order_id = request.args.get("id")
    if not order_id or not (stored := console().system.ledger.read(order_id)).exists:
        abort(HTTPStatus.NOT_FOUND)
    return stored


def requested_entry() -> Entry:
    return register.find(console().system.ledger, request.args.get("id", "")) or abort(HTTPStatus.NOT_FOUND)


def _unmasked_by() -> Actor | None:
    """Personal data shows only in the answer to the signed form, so that every look is journalled."""
    return signature() if request.method == "POST" else None

"""The pages of an operator's action: what it would do, the signature, and then what came of it."""

from collections import Counter
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from consumers.flow import FLOW
from ops import recovery
from ops.console import filters, flow
from ops.console.look import requested_entry, requested_order
from ops.console.paging import Page
from ops.console.proposals import Cancel, OnEntries, Pause, Proposal, Resume
from ops.console.runs import Run
from ops.console.state import console, signature
from ops.dry_run import DryRun
from ops.money import worth
from shared.domain.outcomes import Action, Kind
from shared.engine.actor import Refused

pages = Blueprint("act", __name__)

# Long enough for a small action to answer with its outcome, and not with a page that says to wait.
_MOMENT = 0.7


@pages.get("/<any(replay, discard, approve, resolve):verb>")
def on_entries(verb: str) -> Response:
    system, action = console().system, Action(verb)
    if "id" in request.args or action in (Action.APPROVE, Action.RESOLVE):
        selection = recovery.select(system, action, [requested_entry().id])
        return _propose(OnEntries(action, selection, system.clock.now()))
    limit = _limit()
    selection = recovery.select(system, action, filters.requested(system), limit)
    return _propose(OnEntries(action, selection, system.clock.now(), limit, filters.arguments()))


@pages.get("/cancel")
def cancel() -> Response:
    stored = requested_order()
    return _propose(Cancel(stored.id)) if stored.row.order else abort(HTTPStatus.NOT_FOUND)


@pages.get("/<any(pause, resume):verb>")
def on_tasks(verb: str) -> Response:
    tasks = [task for task in FLOW.tasks if request.args.get("task") in (task, "all")]
    if not tasks:
        abort(HTTPStatus.NOT_FOUND)
    return _propose(Pause(tasks) if verb == Pause.verb else Resume(tasks))


@pages.get("/actions/<key>")
def show(key: str) -> ResponseReturnValue:
    if run := console().runs.get(key):
        busy = run.busy
        page = render_template("outcome.html", key=key, run=run, busy=busy, refused=_refused(run))
        return page, {"Refresh": "1"} if busy else {}
    return _ask(_proposal(key))


@pages.post("/actions/<key>")
def carry_out(key: str) -> ResponseReturnValue:
    proposal = _proposal(key)
    try:
        run = console().carry_out(key, _with_answers(proposal), signature())
    except Refused as refusal:
        return _ask(proposal, str(refusal)), HTTPStatus.UNPROCESSABLE_ENTITY
    run.wait(_MOMENT)
    return _to_page(key)


@pages.post("/actions/<key>/carry-on")
def carry_on(key: str) -> Response:
    run = console().runs.get(key) or abort(HTTPStatus.GONE)
    run.carry_on()
    run.wait(_MOMENT)
    return _to_page(key)


def _propose(proposal: Proposal) -> Response:
    return _to_page(console().propose(proposal))


def _to_page(key: str) -> Response:
    return redirect(url_for(".show", key=key), HTTPStatus.SEE_OTHER)


def _proposal(key: str) -> Proposal:
    return console().proposals.get(key) or abort(HTTPStatus.GONE)


def _limit() -> int | None:
    """A limit that cannot be read must not be taken for none."""
    if not request.args.get("limit"):
        return None
    limit = request.args.get("limit", 0, type=int)
    return limit if limit > 0 else abort(HTTPStatus.BAD_REQUEST)


def _with_answers(proposal: Proposal) -> Proposal:
    if not isinstance(proposal, OnEntries):
        return proposal
    sent = {"yes": True, "no": False}.get(request.form.get("sent", ""))
    return replace(proposal, sent=sent, reference=request.form.get("reference"))


def _ask(proposal: Proposal, problem: str | None = None) -> str:
    system = console().system
    facts: dict[str, Any]
    match proposal:
        case OnEntries(verb=Action.REPLAY | Action.DISCARD):
            template, facts = "dry_run.html", _dry_run(proposal)
        case OnEntries(selection=selection):
            (entry,) = (*selection.chosen, *selection.left_alone)
            template = "settle.html"
            facts = {
                "entry": entry,
                "in_doubt": entry.kind is Kind.IN_DOUBT,
                "forecast": DryRun(system, Action.REPLAY).of(entry),
                "stored": system.ledger.read(entry.owner),
            }
        case Cancel(order_id):
            template, facts = "cancel.html", {"stored": system.ledger.read(order_id)}
        case Pause(tasks) | Resume(tasks):
            template, facts = "pause.html", {"steps": flow.steps(system.overview(), tasks)}
    return render_template(template, proposal=proposal, problem=problem, **facts)


def _dry_run(proposal: OnEntries) -> dict[str, Any]:
    """A forecast reads its order, so only those on the page are worked out."""
    selection, dry_run = proposal.selection, DryRun(console().system, proposal.verb)
    page = Page([*selection.chosen, *selection.under_way, *selection.left_alone])
    forecasts = [dry_run.of(entry) for entry in page.items]
    chosen = max(0, len(selection.chosen) - page.start)
    one_for_each_order = {it.owner: it for it in selection.chosen}.values()
    return {
        "page": page,
        "forecasts": forecasts[:chosen],
        "left_alone": [it.entry for it in forecasts[chosen:]],
        "verdicts": Counter(it.safety for it in forecasts[:chosen]),
        "worth": worth(it for it in one_for_each_order if it.total),
    }


def _refused(run: Run) -> Page[Any]:
    return Page(run.taken.acted.refused if run.taken and run.taken.acted else [], 10)

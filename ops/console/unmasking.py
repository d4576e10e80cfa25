"""One signed form gives one line in the journal, and one unmasked page. A reload is masked again."""

import secrets
from http import HTTPStatus

from flask import redirect, request
from werkzeug import Response

from ops import masking
from ops.console.guard import here
from ops.console.state import console, signature
from shared.engine.store.rows import Entry


def grant(owner_id: str, entry: Entry | None = None) -> Response:
    masking.journal_a_look(console().system, owner_id, signature(), entry=entry)
    console().looks[token := secrets.token_urlsafe(9)] = owner_id
    return redirect(here(look=token), HTTPStatus.SEE_OTHER)


def is_granted(owner_id: str) -> bool:
    return console().looks.pop(request.args.get("look", ""), None) == owner_id

"""What every guard checks, and the local one, which lets in only the person who started the console."""

import re
import secrets
from http import HTTPStatus
from typing import Protocol
from urllib.parse import quote, urlencode

from flask import Flask, abort, current_app, g, redirect, request
from werkzeug import Response
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from daicho.console.roles import Person, Right, require_for_route
from daicho.runtime.server import is_loopback

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard(Protocol):
    def install(self, app: Flask) -> None:
        """Adds the guard's own pages and settings to the console."""

    def check(self) -> Response | None:
        """Answers the request itself, or refuses it, or admits its person and returns None."""


class LocalGuard:
    """Whoever has the token acts as `actor`, and is limited only by their own rights on the ledger."""

    def __init__(self, actor: str) -> None:
        self.token, self.csrf, self._session = (secrets.token_urlsafe(24) for _ in range(3))
        self.person = Person(actor, frozenset(Right), self.csrf)
        self._invitation: str | None = None
        self._secret_path = f"/{secrets.token_urlsafe(12)}"

    def install(self, app: Flask) -> None:
        """Serves every page under a secret path too, which is where a browser is led."""
        both = DispatcherMiddleware(app.wsgi_app, {self._secret_path: app.wsgi_app})
        app.wsgi_app = both  # type: ignore[method-assign]

    def invite(self) -> str:
        """A token that works once, for a browser's command line, which other users can read."""
        self._invitation = secrets.token_urlsafe(24)
        return self._invitation

    def check(self) -> Response | None:
        # Any other name is a web site that has pointed its own DNS record at this machine.
        if not is_loopback(re.sub(r":[0-9]+$", "", request.host).strip("[]")):
            return Response("The console answers only as 127.0.0.1 or localhost.", HTTPStatus.FORBIDDEN)
        if request.endpoint == "static":
            return None
        token = request.args.get("token", "")
        if self._invitation and _same(token, self._invitation):
            self._invitation = None
            return self._sign_in()
        if _same(token, self.token):
            return self._sign_in()
        if not any(_same(cookie, self._session) for cookie in request.cookies.getlist(_cookie_name())):
            abort(HTTPStatus.UNAUTHORIZED)
        admit(self.person, request.host_url.rstrip("/"))
        return None

    def _sign_in(self) -> Response:
        """A browser sends a cookie to every port of its host, but another server cannot know this path."""
        is_a_browser = "text/html" in request.accept_mimetypes.values()
        root = self._secret_path if is_a_browser else request.script_root
        page = here(token=None).removeprefix(request.script_root)
        response = redirect(root + page, HTTPStatus.SEE_OTHER)
        response.set_cookie(_cookie_name(), self._session, path=root or "/", httponly=True, samesite="Lax")
        return response


def admit(person: Person, origin: str) -> None:
    """Lets a known person in, if they have the route's right and any form came from the console itself."""
    if request.method not in ("GET", "HEAD"):
        require_our_form(person, origin)
    g.person = person
    require_for_route()


def require_our_form(person: Person, origin: str) -> None:
    if request.origin not in (None, origin) or not _same(request.form.get("csrf", ""), person.csrf):
        abort(HTTPStatus.FORBIDDEN)


def this_path() -> str:
    return quote(request.script_root + request.path)


def here(**changes: object) -> str:
    """This page's address with other arguments. None removes one. A token for unmasking is left out."""
    arguments = request.args.to_dict() | {"look": None} | changes
    query = urlencode({name: value for name, value in arguments.items() if value})
    return this_path() + (f"?{query}" if query else "")


def remembering(argument: str, cookie: str, value: str) -> Response:
    """Trade an argument for a cookie, so that it leaves the address bar."""
    response = redirect(here(**{argument: None}), HTTPStatus.SEE_OTHER)
    is_secure = current_app.config["SESSION_COOKIE_SECURE"]
    response.set_cookie(cookie, value, secure=is_secure, httponly=True, samesite="Lax")
    return response


def _cookie_name() -> str:
    """A host's ports share their cookies, and two consoles must not sign each other out."""
    return f"daicho-{request.environ['SERVER_PORT']}"


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())

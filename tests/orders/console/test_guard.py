import re

import pytest

from tests.library.console.client import link
from tests.orders.console.incident import unpaid


def test_no_page_opens_without_the_token(shop, console):
    unpaid(shop, "A-1")
    stranger = console.app.test_client()
    for rule in console.app.url_map.iter_rules():
        if rule.endpoint != "static":
            path = re.sub("<.*>", "pause" if "pause" in rule.rule else "replay", rule.rule)
            for method in rule.methods:
                page = stranger.open(f"{path}?id=A-1&token=wröng", method=method)
                assert page.status_code == 401
                assert not re.search(f"A-1|operator-1|{console.guard.csrf}|{shop.settings.home}", page.text)


def test_the_token_is_traded_for_a_cookie_and_leaves_the_address(console):
    client = console.app.test_client()
    answer = client.get(f"/entries?task=intake&token={console.guard.token}")
    assert answer.location == "/entries?task=intake"
    cookie = answer.headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=Lax" in cookie, console.guard.token in cookie) == (
        True,
        True,
        False,
    )
    assert client.get(answer.location).status_code == 200


def test_the_browsers_invitation_works_once(console):
    path = f"/?token={console.guard.invite()}"
    assert [console.app.test_client().get(path).status_code for _ in range(2)] == [303, 401]


@pytest.mark.parametrize("is_invited", [True, False], ids=["opened by the command", "by the printed address"])
def test_a_browser_sends_its_cookie_only_under_a_secret_path(shop, console, is_invited):
    unpaid(shop, "A-1")
    console.client = console.app.test_client()
    token = console.guard.invite() if is_invited else console.guard.token
    answer = console.client.get(f"/?token={token}", headers={"Accept": "text/html,*/*;q=0.8"})
    root = answer.location
    assert re.fullmatch(r"/[\w-]{16}/", root)
    assert f"Path={root[:-1]};" in answer.headers["Set-Cookie"]
    assert console.get("/").status_code == 401
    assert console.app.test_client().get(root).status_code == 401

    dry_run = console.get(link(console.get(root), "Replay…"))
    for page in (console.get(root), console.get(f"{root}order", id="A-1"), dry_run):
        addresses = re.findall(r'(?:href|action)="(/[^"]*)"', page.text)
        assert addresses
        assert all(address.startswith(root) for address in addresses)
    assert console.get(root, lang="ja").status_code == 200
    found = console.client.post(
        f"{root}search", data={"csrf": console.csrf, "q": "A-1"}, follow_redirects=True
    )
    assert (found.status_code, found.history[-1].location) == (200, f"{root}order?id=A-1")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1:8000", 303),
        ("[::1]:8000", 303),
        ("shop.example", 403),
        ("localhost.shop.example", 403),
        ("127.0.0.1.shop.example:80", 403),
    ],
)
def test_only_loopback_names_are_answered(console, host, status):
    assert console.client.get(f"/?token={console.guard.token}", headers={"Host": host}).status_code == status


def test_a_form_from_elsewhere_does_nothing(shop, console):
    unpaid(shop, "A-1")
    path, good = console.get("/discard").request.path, console.guard.csrf
    for csrf, origin in (("", None), ("wrong", None), (good, "http://localhost:9"), (good, "null")):
        headers = {"Origin": origin} if origin else {}
        assert (
            console.client.post(path, data={"csrf": csrf, "reason": "x"}, headers=headers).status_code == 403
        )
    assert not console.console.runs


@pytest.mark.parametrize("path", ["/", "/nowhere", "/static/console.css"])
def test_every_answer_forbids_scripts_frames_and_outside_content(console, path):
    with console.get(path) as page:
        policy = page.headers["Content-Security-Policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert not re.search("script-src|unsafe|http", policy)
        assert "://" not in page.text

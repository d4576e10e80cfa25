"""An operator finishes a recovery in Chromium, by the console's links and forms alone."""

import threading

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from daicho_orders import after_order
from tests.library.backup.disaster import BY, STORAGE, Disaster, mugs
from tests.library.console.client import Console
from tests.orders.console.test_browser import page

__all__ = ["page"]


@pytest.fixture
def disaster(make_shop):
    disaster = Disaster(make_shop, STORAGE)
    disaster.send(mugs(2, "SHIPPED"), mugs(1, "TRANSFER", payment={"kind": "awaiting"}))
    disaster.export()
    disaster.send(mugs(1, "LATER"))
    disaster.shop.work()
    after_order.record_payment(disaster.shop.system, BY, "TRANSFER")
    disaster.strike()
    disaster.restore(resolving=False)
    disaster.shop.submit(*disaster.sent)
    return disaster


@pytest.fixture
def console(disaster):
    console = Console(disaster.shop)
    server = make_server("127.0.0.1", 0, console.app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    console.address = f"http://127.0.0.1:{server.server_port}"
    yield console
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_a_recovery_without_the_files(disaster, console, page):
    shop = disaster.shop

    def follow(words, start="/"):
        page.goto(root + start)
        page.get_by_role("link", name=words).first.click()

    def sign():
        page.locator("main [name=reason]").fill("recovery")
        with page.expect_navigation():
            page.locator("main form[method=post] button").click()
        console.console.finish()
        shop.wait(seconds=5)

    page.goto(f"{console.address}/?token={console.guard.token}")
    root = page.url.removesuffix("/")
    follow("Record a payment", "/order?id=TRANSFER")
    sign()
    follow("Resume all")
    sign()
    follow("Replay")
    expect(page.locator("tr", has_text="SHIPPED")).to_contain_text("Not known")
    sign()
    for _ in range(10):
        for entry in shop.entries()[:1]:
            follow("Resolve", f"/entry?id={entry.id}")
            if entry.order_id:
                page.get_by_label("It happened" if disaster.had_happened(entry) else "It did not").check()
            else:
                page.locator("[name=reference]").fill("nobody was erased")
            sign()

    assert (shop.entries(), shop.system.overview().orders) == ([], {"completed": 3})
    assert (shop.charged(), disaster.delivered("shipping"), disaster.findings()) == (13.5, 3, [])

"""The real command, in a process of its own, under headless Chromium."""

import re
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import an_event
from tests.orders.console.incident import let_time_flow, place, unpaid
from tests.toolbox import ROOT, missing

COMMAND = [sys.executable, "-m", "daicho.cli", "console"]
OFF_THE_NETWORK = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PATIENCE = 60_000


@pytest.fixture
def address(shop):
    shop.clock.advance(seconds=(datetime.now(UTC) - shop.clock.now()).total_seconds() - 3_600)
    let_time_flow(shop)
    unpaid(shop, "SO/1", "A'1", "<script>")
    command = [*COMMAND, "--home", shop.settings.home, "--actor", "operator-1", "--lang", "en"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/\?token=\S+", process.stdout.readline()).group()
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0 or sys.platform == "win32"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        missing("Chromium", "Run .ci/install-chromium.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFF_THE_NETWORK)
        yield browser.new_page()
        browser.close()


def test_an_operator_finds_a_failed_order_replays_its_group_and_sees_it_complete(shop, address, page):
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    origin = address.partition("?")[0]
    assert re.fullmatch(re.escape(origin) + r"[\w-]{16}/", page.url)
    expect(page.locator("h1")).to_have_text("3 orders are held up")

    page.get_by_role("searchbox").fill("SO/1")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("SO/1 stock reserved")
    expect(page.locator(".timeline")).to_contain_text("Stripe refused the credentials: HTTP 401")

    page.get_by_role("link", name="All with this cause").click()
    page.get_by_role("link", name="Replay these").click()
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_label("Reason").fill("Renewed the key")
    page.get_by_role("button", name="Replay 3 entries").click()
    expect(page.get_by_role("definition").filter(has_text="3")).to_be_visible(timeout=PATIENCE)

    expect(page.locator("h1")).to_have_text("The action is done")

    page.get_by_role("link", name="<script>").click()
    expect(page.locator("h1")).to_have_text("<script> completed")
    expect(page.locator(".timeline")).to_contain_text("Replay by operator-1")
    page.get_by_role("link", name="日本語").click()
    expect(page.locator("h1")).to_have_text("<script> 完了")

    assert (shop.entries(), len(shop.files("invoices"))) == ([], 3)
    assert complaints == []
    assert all(it.startswith(origin) for it in requests)


def test_support_knows_only_a_mail_address_and_learns_that_the_order_was_paid_and_shipped(
    shop, address, page
):
    place(
        shop,
        "SO-2001",
        email="caller@example.com",
        lines=[{"sku": "MUG", "quantity": 2, "unit_price": "1500"}],
    )
    parcel = {
        "order_id": "SO-2001",
        "shipment_id": "S-1",
        "carrier": "Yamato",
        "tracking_number": "4712-3456",
    }
    shop.submit(an_event("OrderShipped", parcel))
    shop.work()

    page.goto(address)
    page.get_by_role("searchbox").fill("Caller@Example.com")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("SO-2001 completed")
    for truth in ("Paid JP¥3,000", "Shipped", "Yamato 4712-3456"):
        expect(page.get_by_label("What is true now").get_by_text(truth, exact=True)).to_be_in_viewport()

    page.get_by_label("Why you open it").fill("The caller has lost the invoice")
    with page.expect_download() as download:
        page.get_by_role("button", name="invoice-SO-2001.pdf").click()
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_a_port_that_is_taken_is_named(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [*COMMAND, "--home", shop.settings.home, "--port", port]
        ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, f"Cannot listen on port {port}" in ended.stderr) == (2, True)


@pytest.mark.parametrize("width", [360, 1280])
def test_long_ids_that_differ_only_at_their_ends_are_shown_whole(shop, address, page, width):
    unpaid(shop, *(ids := [f"01JQ8ZK3V7M2N4P6R8T0W2Y4A{last}" for last in "BC"]))
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(address)
    page.get_by_role("link", name="Register", exact=True).click()
    for order_id in ids:
        assert page.get_by_role("link", name=order_id).evaluate("id => id.scrollWidth <= id.clientWidth")


def test_no_page_is_wider_than_a_phone(shop, address, page):
    unpaid(shop, long_id := "W" * 128)
    (entry,) = shop.entries(order_id=long_id)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(address)
    root = page.url
    lists = ("", "orders", "entries", "overdue", "journal", "replay", "pause?task=all")
    for path in (*lists, f"order?id={long_id}", f"entry?id={entry.id}", f"refund?id={long_id}"):
        assert page.goto(root + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.locator(".scroll").evaluate_all(
            "all => all.every(it => it.scrollWidth <= it.clientWidth)"
        ), path

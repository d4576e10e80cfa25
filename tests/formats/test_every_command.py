"""Every command and every inbound event works on the orders of every released format.

Each has a check here, which returns what must have changed in money, stock, documents and mail.
The lists of commands, events and formats come from the product, so a new one fails until it has a check.
"""

import json
import re
import signal
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import requests

from daicho import cli
from daicho.cli.program import program
from daicho.domain.outcomes import Permanent
from daicho.engine.store.formats import FORMAT
from daicho.runtime.worker import Worker
from daicho_orders import ORDERS
from daicho_orders.account import account_of
from daicho_orders.domain.events import INBOUND
from tests.formats.releases import RELEASES, effects
from tests.formats.stored import WHY
from tests.formats.upgraded import Upgraded, assert_changed_by
from tests.orders.account.samples import CARD

IN_FLIGHT = ("at-reserve", "at-charge", "at-documents", "at-confirmation")
"""Every release stored these, each with a message in that task's queue."""

CHECKS = {}


def commands_of(group):
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        yield from (f"{name} {word}" for word in commands_of(command)) if is_group else [name]


def checks(*names):
    def register(check):
        CHECKS[names] = check
        return check

    return register


@pytest.fixture(scope="module")
def finished_homes(tmp_path_factory):
    return tmp_path_factory.mktemp("finished")


@pytest.fixture(params=range(1, FORMAT), ids="format-{}".format)
def old(request, finished_homes, tmp_path, daicho, monkeypatch, capsys):
    release = RELEASES[request.param]
    finished_home = finished_homes / release.stored.name
    if not finished_home.exists():
        (draft := tmp_path / "draft").mkdir()
        with release.stored.home(draft) as shop:
            release.finish(shop, daicho)
        draft.rename(finished_home)

    upgraded = Upgraded(release, finished_home, tmp_path, daicho, monkeypatch, capsys)
    with upgraded.opened:
        yield upgraded


def total(changes):
    summed = Counter()
    for change in changes:
        summed.update(change)
    return summed


def mugs_back(number):
    return Counter({("stock", "MUG"): number})


# Refunds


def refund_of(sale, amount, restocked=0):
    invoice = sale.document(f"invoice.return-{sale.return_invoices + 1}.pdf")
    return total([sale.paid_back(amount), mugs_back(restocked), invoice, sale.mail()])


def return_a_mug(old, sale):
    lines = [{"sku": "MUG", "quantity": 1, "restock": True, "never_sent": False}]
    assert old.send("RefundRequested", {"order_id": sale.id, "refund_id": "new", "lines": lines}) == "refund"
    return refund_of(sale, sale.mug_price, restocked=1)


@checks("RefundRequested")
def a_returned_mug_is_refunded_and_restocked(old):
    old.at_rest()
    sales = [sale for sale in old.sales(erased_too=False) if sale.kept]
    expected = total(return_a_mug(old, sale) for sale in sales)
    old.repay_by_hand(sales)
    return expected


@checks("refund")
def an_amount_is_refunded(old):
    old.at_rest()
    sales = [sale for sale in old.sales() if sale.kept]
    for sale in sales:
        old.run("refund", sale.id, "--amount", "1", "--yes", *WHY)
    old.repay_by_hand(sales)
    old.run("refund", "charged", "--amount", "1", "--yes", *WHY, status=0)
    old.run("refund", "charged", "--amount", "500", "--yes", *WHY, status=1)
    return total(refund_of(sale, 1) for sale in sales)


@checks("resolve")
def a_refund_by_hand_is_resolved(old):
    old.at_rest()
    sales = [sale for sale in old.sales() if sale.kept and not sale.through_the_gateway]
    for sale in sales:
        old.run("refund", sale.id, "--line", "MUG=1", "--restock", "--id", "new", "--yes", *WHY, status=3)
    old.repay_by_hand(sales)
    return total(refund_of(sale, sale.mug_price, restocked=1) for sale in sales)


@checks("approve")
def a_refund_above_the_limit_is_approved(old):
    old.at_rest()
    old.monkeypatch.setenv("DAICHO_REFUND_APPROVAL_ABOVE", "GBP=1")
    sales = [sale for sale in old.sales() if sale.id in ("charged", "captured", "erased")]
    for sale in sales:
        old.run("refund", sale.id, "--amount", "3", "--yes", *WHY, status=3)
    assert effects(old.shop) == old.effects_at_rest
    assert old.settle("approve", cause="needs approval") == {sale.id for sale in sales}
    return total(refund_of(sale, 3) for sale in sales)


# Cancellations


def cancelled(old, sales):
    assert old.settle("approve", task="cancel") == {sale.id for sale in sales}
    old.repay_by_hand(sales)
    assert {old.shop.state(sale.id) for sale in sales} == {"cancelled"}
    voided = (sale.document(kind) for sale in sales for kind in ("invoice.void.pdf", "shipping.void.csv"))
    undone = (total([sale.paid_back(sale.kept), mugs_back(sale.mugs), sale.mail()]) for sale in sales)
    return total([*voided, *undone])


def unshipped(old):
    return [sale for sale in old.sales(erased_too=False) if not sale.has_shipments]


@checks("OrderCancelled")
def the_shop_cancels(old):
    old.at_rest()
    for sale in unshipped(old):
        old.send("OrderCancelled", {"order_id": sale.id})
    return cancelled(old, unshipped(old))


@checks("cancel")
def an_operator_cancels(old):
    old.at_rest()
    for sale in unshipped(old):
        old.run("cancel", sale.id, *WHY, status=3)
    return cancelled(old, unshipped(old))


@pytest.mark.parametrize("old", [2], indirect=True)  # format 1 had no shipments
@pytest.mark.parametrize("came_back", [False, True])
def test_shipped_goods_stay_out_of_stock_until_they_come_back(old, came_back):
    old.at_rest()
    shipped_mugs = {
        "shipped-whole": 4,
        "shipped-part": 1,
        "restocked": 3,
        "not-restocked": 3,
        "hand-resolved": 3,
    }
    sales = [sale for sale in old.sales() if sale.id in shipped_mugs]
    for sale in sales:
        old.send("OrderCancelled", {"order_id": sale.id})
    expected = cancelled(old, sales)

    answer = ("approve",) if came_back else ("resolve", "--reference", "they stay out")
    assert old.settle(*answer, task="shipment") == set(shipped_mugs)
    expected.subtract(mugs_back(0 if came_back else sum(shipped_mugs.values())))
    assert_changed_by(old, expected)


# Shipments and payments


def shipped(old, sales):
    old.shop.work()
    shown = {order["id"]: order["shipped"] for order in old.json("orders")}
    assert {shown[sale.id] for sale in sales} == {"yes"}
    return total(sale.mail() for sale in sales)


@checks("OrderShipped")
def the_goods_are_shipped(old):
    old.at_rest()
    for sale in unshipped(old):
        lines = [{"sku": "MUG", "quantity": sale.mugs}]
        old.send("OrderShipped", {"order_id": sale.id, "shipment_id": "new", "lines": lines})
    return shipped(old, unshipped(old))


@checks("shipped")
def a_warehouse_file_is_read(old):
    old.at_rest()
    rows = ((sale.id, f"3000-{number}") for number, sale in enumerate(unshipped(old)))
    file = old.table(("order_id", "tracking_number"), *rows)
    for _ in range(2):
        old.run("shipped", file, status=0)
    return shipped(old, unshipped(old))


def give_back_the_surplus(old, sales):
    """No money moves through the gateway, and the sale stands."""
    assert old.settle("resolve", "--reference", "transfer 9", task="payment") == {sale.id for sale in sales}


@checks("PaymentReceived")
def a_second_payment_is_put_to_a_person(old):
    old.at_rest()
    sales = [sale for sale in old.sales() if sale.through_the_gateway]
    for sale in sales:
        assert (
            old.send("PaymentReceived", {"order_id": sale.id, "payment_id": "new", "amount": 2}) == "payment"
        )
    give_back_the_surplus(old, sales)


@checks("paid")
def a_payment_is_recorded(old):
    old.at_rest()
    sales = [sale for sale in old.sales() if sale.id in ("charged", "captured", "erased")]
    for sale in sales:
        old.run("paid", sale.id, "--amount", "2", "--yes", *WHY, status=3)
    give_back_the_surplus(old, sales)
    if "on-delivery" in old.release.states:
        for order_id in ("on-delivery", "nothing-paid"):
            old.run("paid", order_id, *WHY, status=0)
            assert Decimal(old.json("trace", order_id)["outstanding"]) == 0


@checks("withdraw")
def mistaken_reports_stop_counting(old):
    old.at_rest()
    sales = [sale for sale in old.sales() if sale.id in ("charged", "captured")]
    for sale in sales:
        old.send("PaymentReceived", {"order_id": sale.id, "payment_id": "new", "amount": 2})
        old.send("OrderShipped", {"order_id": sale.id, "shipment_id": "new"})
        old.shop.work()
        old.run("withdraw", sale.id, "--payment", "new", "--yes", *WHY, status=0)
        old.run("withdraw", sale.id, "--shipment", "new", "--yes", *WHY, status=0)
        assert old.json("trace", sale.id)["shipped"] == "no"
    if "shipped-whole" in old.release.states:  # a release that had reports stored these
        old.run("withdraw", "shipped-whole", "--shipment", "box-1", "--yes", *WHY, status=0)
        assert old.json("trace", "shipped-whole")["shipped"] == "no"
        old.run("withdraw", "on-delivery-paid", "--payment", "carrier-1", "--yes", *WHY, status=0)
        assert Decimal(old.json("trace", "on-delivery-paid")["outstanding"]) == 20
        old.run("withdraw", "hand-resolved", "--refund", "transfer 1", "--yes", *WHY, status=3)
        assert old.settle("resolve", "--reference", "transfer 9") == {"hand-resolved"}
    return total(sale.mail() for sale in sales)


def test_a_refund_that_is_already_made_moves_no_money(old):
    old.at_rest()
    sales = [
        sale
        for sale in old.sales()
        if sale.kept and sale.id in ("charged", "erased", "paid-no-id", "external-done")
    ]
    for sale in sales:
        old.run("refund", sale.id, "--amount", "3", "--already-made", "--yes", *WHY, status=0)
    assert_changed_by(old, total(refund_of(sale._replace(through_the_gateway=False), 3) for sale in sales))


def test_a_surplus_can_be_waived(old):
    old.at_rest()
    order_ids = {"charged", "captured", "erased"}
    for order_id in order_ids:
        old.send("PaymentReceived", {"order_id": order_id, "payment_id": "new", "amount": 2})
    assert old.settle("resolve", "--waive", task="payment") == order_ids
    assert_changed_by(old, {})


# Orders and stock


def a_new_order(old):
    order = old.placed("at-reserve") | {"order_id": "new", "email": "new@example.com", "payment": CARD}
    (sale,) = (sale for sale in old.sales() if sale.id == "at-reserve")
    sale = sale._replace(id="new", address="new@example.com")
    issued = [sale.document("invoice.pdf"), sale.document("shipping.csv"), sale.mail()]
    return order, total([{("taken", "new"): sale.kept}, mugs_back(-sale.mugs), *issued])


def sent_again(old):
    return [old.placed(sale.id) for sale in old.sales() if sale.id not in ("charged", "captured")]


@checks("OrderPlaced")
def only_a_new_order_runs(old):
    old.at_rest()
    order, expected = a_new_order(old)
    assert {old.send("OrderPlaced", known) for known in sent_again(old)} == {"duplicate"}
    assert old.send("OrderPlaced", order) == "accepted"
    return expected


@checks("submit", "run")
def only_the_new_order_of_a_file_runs(old):
    old.at_rest()
    order, expected = a_new_order(old)
    (file := old.folder / "orders.json").write_text(json.dumps([*sent_again(old), order]), encoding="utf-8")
    old.run("submit", file, status=0)
    old.run("run", file, status=0)
    return expected


def amended(old, order_id):
    lines = [{"sku": "MUG", "quantity": 7, "unit_price": "3.00"}]
    return old.placed(order_id) | {"version": 9, "lines": lines}


@checks("OrderAmended", "dlq discard")
def a_late_amendment_changes_nothing(old):
    old.at_rest()
    sales = [sale for sale in old.sales() if not sale.id.startswith("external")]
    assert {old.send("OrderAmended", amended(old, sale.id)) for sale in sales} == {"too_late"}
    assert len(old.shop.entries()) == len(sales)
    old.run("dlq", "discard", "--kind", "decision", "--yes", *WHY, status=0)


@checks("StockCounted")
def a_count_replaces_the_stock(old):
    old.at_rest()
    assert old.send("StockCounted", {"sku": "MUG", "quantity": 40, "version": 1}) == "counted"
    return mugs_back(40 - old.effects_at_rest["stock", "MUG"])


@checks("stock set", "stock list")
def a_counted_file_replaces_the_stock(old):
    old.at_rest()
    old.run("stock", "set", old.table(("sku", "quantity"), ("MUG", 40)), status=0)
    assert {level["sku"]: level["available"] for level in old.json("stock", "list")}["MUG"] == 40
    return mugs_back(40 - old.effects_at_rest["stock", "MUG"])


# Recovery


@checks("pause", "resume")
def refunds_wait_for_a_pause_to_end(old):
    old.at_rest()
    old.run("pause", "--all", *WHY, status=0)
    old.shop.clock.advance(minutes=1)
    sales = [sale for sale in old.sales(erased_too=False) if sale.through_the_gateway]
    expected = total(return_a_mug(old, sale) for sale in sales)
    old.shop.work()
    assert effects(old.shop) == old.effects_at_rest
    old.run("resume", "--all", *WHY, status=0)
    return expected


@checks("dlq replay")
def failed_refunds_are_replayed(old):
    old.at_rest()
    sales = [sale for sale in old.sales(erased_too=False) if sale.through_the_gateway]
    gateway = old.shop.flaky("payments")
    gateway.failure, gateway.only = Permanent("the key was refused"), {"refund"}
    expected = total(return_a_mug(old, sale) for sale in sales[:5])
    old.shop.work()
    gateway.failure = None
    assert all(sale.id in old.run("dlq", "replay", "--all", "--dry-run") for sale in sales[:5])
    old.run("dlq", "replay", "--all", "--yes", *WHY, status=0)
    return expected


@checks("drill")
def a_drill_touches_no_order(old):
    old.at_rest()
    old.run("drill", status=3)
    assert old.settle("dlq discard") == {None}


# Administration


@checks("erase")
def a_customer_is_erased(old):
    old.at_rest()
    sales = [sale for sale in old.sales() if sale.id in ("at-confirmation", "captured")]
    for sale in sales:
        old.send("OrderShipped", {"order_id": sale.id, "shipment_id": "new"})
        old.shop.work()
        old.run("erase", "--customer", f"customer-{sale.id}", "--yes", *WHY, status=0)
        assert f"customer-{sale.id}" not in old.run("trace", sale.id, "--unmask", *WHY)
    gone = total(change for sale in sales for change in (sale.document("shipping.csv"), sale.mail()))
    return {what: -number for what, number in gone.items()}


@checks("export", "restore")
def a_new_export_moves_the_stored_work(old):
    old.as_stored()
    old.run("export", file := old.folder / "export.zip", status=0)
    old.elsewhere()
    old.run("restore", file, "--move", status=0)
    old.finish()


@checks("rules")
def a_rule_that_an_earlier_release_did_not_store_is_stated_and_removed(old):
    old.at_rest()
    assert old.json("rules") == {}
    with old.monkeypatch.context() as shell:
        shell.setenv("DAICHO_REFUND_APPROVAL_ABOVE", "GBP=1")
        old.run("run", status=0)
    old.run("refund", "charged", "--amount", "3", "--yes", *WHY, status=3)
    old.run("rules", "--remove", "DAICHO_REFUND_APPROVAL_ABOVE", *WHY, status=0)
    old.run("refund", "captured", "--amount", "3", "--yes", *WHY, status=0)
    assert old.settle("dlq discard", cause="needs approval") == {"charged"}
    return total(refund_of(sale, 3) for sale in old.sales() if sale.id == "captured")


@checks("demo")
def the_demo_leaves_a_real_ledger_alone(old):
    old.at_rest()
    assert "already holds a ledger" in old.run("demo", status=2)


# Looking, which must change nothing


def looks(*names):
    """Registers a check that is given the orders as they were stored, before any work has rewritten them."""

    def register(look):
        def check(old):
            old.as_stored()
            before = effects(old.shop)
            look(old)
            assert effects(old.shop) == before
            old.finish()

        return checks(*names)(check)

    return register


@checks("reconcile")
def the_ledger_agrees_with_everything_else(old):
    old.at_rest()
    assert old.json("reconcile")["checked"] >= len(old.release.states)


@looks("status", "orders", "doctor")
def the_whole_is_shown(old):
    states = old.release.states
    assert old.json("status")["orders"] == Counter(states.values())
    assert "completed" in old.run("status", status=0)
    assert {order["id"]: order["state"] for order in old.json("orders")} == states
    assert all(order_id in old.run("orders", status=0) for order_id in IN_FLIGHT)
    assert old.json("doctor")["ok"]


@looks("trace", "dlq list", "dlq show")
def each_order_and_entry_is_shown(old):
    for order_id, state in old.release.states.items():
        assert state in old.run("trace", order_id, status=0)
    entries = old.json("dlq", "list", "--closed")
    assert entries
    for entry in entries:
        assert entry["id"] in old.run("dlq", "show", entry["id"], status=0)


@looks("report", "docs")
def the_reports_are_written(old):
    for language in ("en", "ja"):
        assert old.release.failed_order in old.run("report", "--lang", language, status=0)
    old.run("docs", "--out", old.folder / "docs", status=0)
    assert len(list((old.folder / "docs").glob("*.md"))) == 8


@checks("books")
def the_books_hold_each_document(old):
    old.at_rest()
    listed = old.json("books", "--month", "2026-04")["documents"]
    for sale in old.sales():
        invoice, *returns = (Decimal(row["amount"]) for row in listed if row["order_id"] == sale.id)
        assert len(returns) == sale.return_invoices
        if sale.id != "several-rates":  # its documents include what points paid
            assert invoice - sum(returns) == sale.kept, sale.id


def address_in(old):
    return re.search(r"http://127\.0\.0\.1:\d+\S*", old.capsys.readouterr().out)[0]


@looks("console")
def the_console_shows_each_order(old):
    def browse(_seconds):
        with requests.Session() as browser:
            browser.trust_env = False
            front = browser.get(address_in(old))
            site = re.match(r"http://[^/]+", front.url)[0]
            for order_id in old.release.states:
                pages.append(browser.get(f"{site}/order", params={"id": order_id}))
            pages.extend(
                browser.get(f"{site}/entry", params={"id": entry.id}) for entry in old.shop.entries()
            )
        raise KeyboardInterrupt

    pages = []
    old.monkeypatch.setattr(signal, "signal", lambda *_: None)
    old.monkeypatch.setattr(cli.console, "time", SimpleNamespace(sleep=browse))
    old.run("console", status=0)
    assert {page.status_code for page in pages} == {200}


@checks("serve")
def the_server_answers_for_each_order(old):
    def ask_and_work(worker, _stop):
        url = address_in(old).rstrip(".")
        with requests.Session() as shop:
            shop.trust_env = False
            for order_id in old.release.states:
                states[order_id] = shop.get(f"{url}/{quote(order_id, safe='')}").json()["state"]
            assert shop.post(url, json=order).status_code == 202

    old.as_stored()
    states, (order, expected) = {}, a_new_order(old)
    old.monkeypatch.setattr(signal, "signal", lambda *_: None)
    old.monkeypatch.setattr(Worker, "serve", ask_and_work)
    old.run("serve", "--port", "0", status=0)
    assert states == old.release.states
    old.finish()
    return expected


def test_every_command_and_event_has_a_check():
    checked = [name for names in CHECKS for name in names]
    checked += ["init", "deploy", "watch"]  # the first two open no ledger, and no release had the third
    assert sorted(checked) == sorted([*commands_of(program(ORDERS)), *INBOUND])


@pytest.mark.parametrize("names", CHECKS, ids=", ".join)
def test_it_works_on_stored_orders(old, names):
    expected = CHECKS[names](old)
    assert old.used >= set(names)
    assert_changed_by(old, expected or {})


# Events that come while the stored work is still in flight


def in_flight(old, order_ids=IN_FLIGHT):
    old.as_stored()
    return [sale for sale in old.sales() if sale.id in order_ids]


def test_an_order_in_flight_is_refunded_in_part(old):
    expected = total(return_a_mug(old, sale) for sale in in_flight(old))
    old.finish()
    assert_changed_by(old, expected)


def test_a_refund_after_the_upgrade_is_not_in_an_earlier_instruction_though_its_clock_is_behind(old):
    (sale,) = in_flight(old, ["at-confirmation"])
    instructed_at = old.shop.ledger.read(sale.id).operation("issue-documents").started_at
    old.shop.clock.move_to(instructed_at - timedelta(seconds=1))

    return_a_mug(old, sale)

    assert account_of(old.shop.ledger.read(sale.id)).instructed["MUG"] == sale.mugs


def test_an_order_in_flight_is_amended_until_billing_begins(old):
    (sale,) = in_flight(old, ["at-reserve"])
    assert old.send("OrderAmended", amended(old, sale.id)) == "amended"
    old.finish()
    assert_changed_by(old, total([{("taken", sale.id): 21 - sale.kept}, mugs_back(sale.mugs - 7)]))


def test_a_discount_on_a_line_is_a_change_to_the_money_of_an_order_that_was_billed(old):
    (sale,) = in_flight(old, ["at-documents"])
    placed = old.placed(sale.id)
    lines = [line | {"discount": "1"} for line in placed["lines"]]

    assert old.send("OrderAmended", placed | {"version": 9, "lines": lines}) == "too_late"

    (entry,) = (entry for entry in old.shop.entries(cause="late amendment") if entry.order_id == sale.id)
    assert "billing was attempted" in entry.reason


def test_an_order_in_flight_is_cancelled(old):
    sales = in_flight(old, IN_FLIGHT[:3])
    for sale in sales:
        old.send("OrderCancelled", {"order_id": sale.id})
    old.finish()

    expected = total(mugs_back(sale.mugs) for sale in sales)
    for sale in sales:
        expected.subtract(sale.document("invoice.pdf") + sale.document("shipping.csv"))
        was_charged = sale.id == "at-documents"
        expected.update(sale.paid_back(sale.kept) if was_charged else {("taken", sale.id): -sale.kept})
    assert_changed_by(old, expected)

"""Restoring after orders went on. No money moves, nothing ships and nobody returns because of it."""

import re
from decimal import Decimal
from functools import partial

import pytest

from daicho import privacy
from daicho.domain.outcomes import Kind
from daicho.engine.restored import LOST, MOVED_ON
from daicho.ports import Write
from daicho_orders.account import account_of
from daicho_orders.domain import paths
from daicho_orders.domain.reasons import OrderReason
from tests.harness import a_cancellation, an_event, an_order
from tests.library.backup.disaster import (
    BY,
    LEDGER,
    NOTHING,
    ROWS,
    STORAGE,
    TABLES,
    Disaster,
    a_refund,
    a_shipment,
    mugs,
)
from tests.orders.account import samples
from tests.tasks import Task


def a_count(disaster, quantity):
    at = disaster.shop.clock.now().isoformat()
    return an_event("StockCounted", {"sku": "MUG", "quantity": quantity, "version": 1}, time=at)


def losing(*losses):
    return pytest.mark.parametrize("disaster", losses, indirect=True)


@pytest.fixture(params=[NOTHING, ROWS, LEDGER, TABLES, STORAGE])
def disaster(request, make_shop):
    return Disaster(make_shop, request.param)


@pytest.fixture(params=["before the export", "after the export"])
def place(request, disaster):
    def place(order):
        steps = [lambda: disaster.send(order), disaster.export]
        for step in steps if request.param == "before the export" else reversed(steps):
            step()
        disaster.shop.wait(seconds=5)

    return place


def test_a_count_that_followed_a_sale_does_not_cancel_it(disaster, place):
    disaster.shop.count({"MUG": 5})
    place(mugs(3))
    disaster.send(a_count(disaster, 2))
    disaster.recover()
    assert disaster.causes() == ([] if disaster.loss == NOTHING else [MOVED_ON])
    disaster.let_go()
    shop = disaster.shop
    assert (shop.state(), shop.charged(), shop.available()) == ("completed", Decimal("13.50"), 2)
    assert (disaster.delivered("shipping"), disaster.delivered("mail")) == (1, 1)
    assert disaster.causes() == disaster.findings() == []


@losing(NOTHING, ROWS, LEDGER, TABLES)
def test_a_restock_does_not_revive_an_order_that_was_out_of_stock(disaster, place):
    disaster.shop.count({"MUG": 1})
    place(mugs(3))
    disaster.send(a_count(disaster, 10))
    disaster.recover()
    disaster.let_go()
    shop = disaster.shop
    assert (shop.state(), shop.charged(), shop.available()) == ("cancelled", 0, 10)
    assert (shop.files("shipping"), disaster.delivered("mail")) == ([], 1)
    assert disaster.causes() == disaster.findings() == []


@losing(STORAGE)
@pytest.mark.parametrize(("action", "state"), [("discard", "cancelled"), ("resolve", "completed")])
def test_an_order_without_a_trace_is_settled_without_running(disaster, action, state):
    disaster.send(mugs(300))
    disaster.export()
    disaster.send(mugs(1, "LATER"))
    disaster.shop.work()
    disaster.send(a_count(disaster, 1000))
    summary = disaster.recover()
    assert (summary.moved_on, summary.lost) == (["A-1"], ["LATER"])
    shop, how = disaster.shop, {"reference": "it has left"} if action == "resolve" else {}
    getattr(shop.operator(), action)(*shop.entries(order_id="A-1"), **how)
    disaster.settle_doubts()
    assert (shop.state(), shop.charged(), shop.files("shipping")) == (state, Decimal("4.50"), [])
    left = [entry.cause for entry in shop.entries(order_id="A-1")]
    assert left == (["payment is short"] if action == "resolve" else [])


@pytest.mark.parametrize("order", [list, reversed])
def test_a_cancellation_that_was_turned_down_is_not_carried_out(disaster, place, order):
    place(mugs(2))
    disaster.send(a_cancellation())
    disaster.shop.operator().discard(disaster.shop.entry())
    disaster.recover(order(disaster.sent))
    disaster.let_go()
    shop = disaster.shop
    assert disaster.causes() == ([] if disaster.loss == NOTHING else ["needs approval"])
    for entry in shop.entries():
        shop.operator().discard(entry)
    disaster.let_go()
    assert (shop.state(), shop.charged(), shop.available()) == ("completed", 9, 98)
    assert disaster.findings() == []


def test_a_version_that_was_refused_as_late_is_not_applied(disaster, place):
    place(mugs(2))
    disaster.send(mugs(7, version=2))
    disaster.recover()
    disaster.let_go()
    shop = disaster.shop
    assert (shop.state(), shop.ledger.read("A-1").version, shop.available()) == ("completed", 1, 98)
    assert (disaster.causes(), disaster.findings()) == (["late amendment"], [])


@losing(STORAGE)
def test_a_late_version_that_pays_by_card_is_neither_charged_nor_shipped_unasked(disaster, place):
    place(mugs(2, payment={"kind": "on_delivery"}))
    disaster.send(mugs(2, version=2))
    disaster.recover()
    disaster.let_go()
    shop = disaster.shop
    assert (disaster.causes(), shop.charged()) == (["needs approval"], 0)

    shop.operator().resolve(shop.entry(), reference="the carrier has collected it")
    disaster.settle_doubts()
    assert (shop.state(), shop.charged(), disaster.delivered("shipping")) == ("completed", 0, 1)


@losing(TABLES)
def test_an_invoice_without_its_instruction_shows_which_version_was_carried_out(disaster):
    disaster.export()
    disaster.send(first := mugs(2))
    disaster.shop.work(until="send-confirmation")
    disaster.shop.adapters.files.delete(paths.shipping_instruction("A-1"))

    disaster.recover(resend=[mugs(7, version=2), first])
    disaster.let_go()

    assert (disaster.causes(), disaster.shop.charged()) == (["late amendment"], 9)
    assert [document.bill.total for document in disaster.documents()] == [9]


def test_a_version_that_was_in_time_is_applied(disaster):
    disaster.send(mugs(2))
    disaster.export()
    disaster.send(mugs(4, version=2))
    disaster.shop.work()
    disaster.recover()
    shop = disaster.shop
    if disaster.loss == STORAGE:  # the gateway does not show the version
        shop.operator().approve(*shop.entries(cause="late amendment"))
    disaster.let_go()
    assert (shop.state(), shop.charged(), shop.available()) == ("completed", 18, 96)
    assert disaster.causes() == disaster.findings() == []


@pytest.mark.parametrize("is_sent_again", [True, False])
def test_an_order_that_was_refunded_stays_cancelled(disaster, is_sent_again):
    disaster.send(mugs(2))
    disaster.shop.work()
    disaster.export()
    disaster.send(a_cancellation())
    disaster.shop.operator().approve(disaster.shop.entry())
    disaster.shop.work()
    disaster.recover(None if is_sent_again else [])
    disaster.let_go()
    shop = disaster.shop
    assert (shop.state(), shop.available(), disaster.delivered("mail")) == ("cancelled", 100, 2)
    assert [it.amount for it in shop.payments()[0].refunds] == [9]
    assert disaster.causes() == disaster.findings() == []


def test_refunds_that_come_again_in_another_order_keep_their_return_invoices(disaster):
    disaster.send(mugs(2))
    disaster.shop.work()
    disaster.export()
    for refund in (a_refund("R-1", "1.00"), a_refund("R-2", "2.00")):
        disaster.send(refund)
        disaster.shop.work()
    disaster.recover(reversed(disaster.sent))
    disaster.shop.submit(a_refund("R-3", "3.00"))
    disaster.let_go()
    for entry in disaster.shop.entries():
        assert "as R-3. This or another refund may have been made" in entry.reason
        disaster.shop.operator().approve(entry)
    disaster.settle_doubts()
    credited = [document for document in disaster.documents() if document.is_return]
    assert sorted(document.bill.total for document in credited) == [1, 2, 3]
    if disaster.loss == STORAGE:
        assert all(re.fullmatch(r"A-1-S\d{12}-R[123]", document.number) for document in credited)
    else:
        assert all(document.number == f"A-1-R{document.bill.total:.0f}" for document in credited)
    assert (disaster.shop.charged(), disaster.delivered("mail")) == (3, 4)
    assert disaster.causes() == disaster.findings() == []


@losing(LEDGER, TABLES)
def test_a_bank_transfer_that_was_paid_and_shipped_is_not_cancelled_as_unpaid(disaster, place):
    place(mugs(2, payment={"kind": "awaiting"}))
    disaster.send(an_event("PaymentReceived", {"order_id": "A-1", "payment_id": "P-1", "amount": "9.00"}))
    disaster.shop.work()
    disaster.shop.clock.advance(days=8)
    disaster.recover()
    disaster.shop.timers()
    disaster.let_go()
    assert (disaster.shop.state(), disaster.delivered("mail")) == ("completed", 2)
    assert disaster.causes() == disaster.findings() == []


@losing(LEDGER, TABLES, STORAGE)
def test_a_relay_is_never_given_a_letter_twice(disaster, place, smtp_server):
    disaster.use(smtp_server)
    place(mugs(2))
    disaster.send(a_shipment())
    disaster.shop.work()
    disaster.recover()
    disaster.let_go()
    for entry in disaster.shop.entries():
        assert entry.kind is Kind.IN_DOUBT
        disaster.shop.operator().resolve(entry, sent=True)
    disaster.shop.wait(seconds=10)
    assert (disaster.shop.state(), len(smtp_server.messages), disaster.findings()) == ("completed", 2, [])


@losing(STORAGE)
def test_stripe_is_asked_for_one_payment(disaster, stripe_server):
    disaster.shop.adapters.payments = stripe_server.adapter()
    disaster.send(mugs(2, payment={"kind": "charge", "customer": "cus_1", "method": "pm_card_visa"}))
    disaster.export()
    disaster.shop.work()
    stripe_server.forget_keys()
    assert disaster.recover().moved_on == ["A-1"]
    disaster.let_go()
    assert (disaster.shop.state(), len(stripe_server.calls("create"))) == ("completed", 1)


def erase(shop, order_id="A-1"):
    receipt = privacy.erase(shop.system, privacy.find(shop.system, customer=f"customer-{order_id}"), BY)
    assert receipt.still_open == []


def assert_nobody_is_there(shop, order_id="A-1"):
    order = shop.ledger.read(order_id)
    assert (order.details, order.row.customer, order.row.email) == (None, None, None)
    assert shop.files("mail") == shop.files("shipping") == shop.files("rejected") == []


@losing(NOTHING, ROWS, LEDGER, TABLES)
@pytest.mark.parametrize("order_id", ["A-1", "注文/1"])
def test_erasing_after_a_restore_reaches_the_first_letter(disaster, place, order_id):
    place(mugs(2, order_id))
    disaster.send(a_shipment(order_id))
    disaster.shop.work()
    disaster.recover()
    disaster.let_go()
    assert disaster.delivered("mail") == 2
    erase(disaster.shop, order_id)
    assert_nobody_is_there(disaster.shop, order_id)


@losing(NOTHING, ROWS, LEDGER, TABLES)
@pytest.mark.parametrize(("quantity", "state"), [(2, "completed"), (200, "cancelled")])
def test_an_erasure_since_the_export_stands(disaster, place, quantity, state):
    disaster.shop.submit(mugs(-1))
    place(mugs(quantity))
    disaster.shop.clock.advance(days=15)
    erase(disaster.shop)
    disaster.recover()
    assert_nobody_is_there(disaster.shop)
    disaster.let_go()
    assert_nobody_is_there(disaster.shop)
    assert (disaster.shop.state(), disaster.causes()) == (state, [])


@losing(TABLES)
def test_an_erasure_stands_for_an_order_that_was_finished_at_the_export(disaster, smtp_server):
    disaster.use(smtp_server)
    disaster.send(mugs(200))
    disaster.shop.work()
    disaster.export()
    erase(disaster.shop)
    assert disaster.recover().moved_on == []
    assert_nobody_is_there(disaster.shop)


@losing(LEDGER)
def test_the_lost_ledgers_messages_neither_run_nor_block_new_ones(disaster):
    disaster.send(mugs(2))
    disaster.export()
    disaster.shop.work(until=Task.ISSUE_DOCUMENTS)
    disaster.recover()
    assert disaster.causes() == [MOVED_ON]
    disaster.let_go()
    assert (disaster.shop.state(), disaster.shop.charged(), disaster.findings()) == ("completed", 9, [])


@losing(NOTHING)
def test_only_the_damaged_order_is_taken_from_the_export(disaster):
    disaster.send(mugs(2), mugs(1, "B-1"))
    disaster.shop.work()
    disaster.export()
    disaster.send(mugs(3, "C-1"), a_shipment("B-1"))
    disaster.shop.work()
    ledger = disaster.shop.ledger
    ledger.table.commit(ledger.partition("A-1"), [Write("order|A-1|operation|charge-payment", None)])
    summary = disaster.recover()
    assert (summary.kept, summary.restored, summary.moved_on, summary.lost) == (2, 1, [], [])
    assert (disaster.shop.available(), disaster.findings()) == (94, [])


@losing(NOTHING)
def test_lost_stock_is_brought_up_to_the_ledger_that_was_kept(disaster):
    disaster.send(mugs(2))
    disaster.shop.work()
    disaster.export()
    disaster.send(mugs(5, "B-1"), a_cancellation())
    disaster.shop.operator().approve(disaster.shop.entry())
    disaster.shop.work()
    stock = disaster.shop.adapters.table("stock")
    stock.commit("stock", [Write(row.key, None) for row in stock.everything()])
    disaster.recover()
    assert (disaster.shop.available(), disaster.findings()) == (95, [])


@losing(TABLES)
def test_a_row_that_was_damaged_at_the_export_spoils_only_its_order(disaster):
    disaster.send(mugs(2), mugs(1, "B-1"))
    disaster.shop.work()
    ledger = disaster.shop.ledger
    ledger.table.commit(ledger.partition("A-1"), [Write("order|A-1|", "?")])
    disaster.export()
    summary = disaster.recover()
    assert (summary.lost, disaster.shop.state("B-1")) == (["A-1"], "completed")


@losing(TABLES)
def test_a_lost_order_is_in_the_register_until_it_comes(disaster, daicho):
    disaster.export()
    disaster.send(mugs(2, payment={"kind": "on_delivery"}))
    disaster.shop.work()
    assert disaster.recover([]).lost == ["A-1"]
    assert disaster.causes() == [LOST]
    assert "invoice-A-1.pdf was issued" in daicho(disaster.shop, "dlq", "show", "A-1")
    disaster.shop.submit(*disaster.sent)
    assert "A-1" in daicho(disaster.shop, "status") + daicho(disaster.shop, "trace", "A-1")
    daicho(disaster.shop, "dlq", "replay", "A-1", "--dry-run")
    daicho(disaster.shop, "dlq", "replay", "A-1", "--reason", "looked", "--yes")
    disaster.shop.wait(seconds=10)
    assert (disaster.shop.state(), disaster.causes(), disaster.findings()) == ("completed", [], [])


@losing(LEDGER)
def test_discarding_an_order_that_was_found_cancelled_asks_for_no_second_cancellation(disaster):
    disaster.send(mugs(200))
    disaster.export()
    disaster.shop.work()
    disaster.recover()
    disaster.shop.operator().discard(disaster.shop.entry())
    disaster.shop.work()
    order = disaster.shop.ledger.read("A-1")
    assert (order.state, order.reason, order.row.cancellation) == (
        "cancelled",
        OrderReason.OUT_OF_STOCK,
        None,
    )


@losing(LEDGER)
def test_resuming_sends_no_held_order_on(disaster):
    disaster.send(mugs(2))
    disaster.export()
    disaster.strike()
    disaster.restore()
    assert disaster.shop.operator().resume(Task.RESERVE_STOCK) == (True, 0)


@losing(TABLES)
def test_erasing_reaches_a_lost_order_that_never_comes_again(disaster):
    disaster.export()
    disaster.send(mugs(2))
    disaster.shop.work()
    disaster.recover([])
    shop = disaster.shop
    shop.operator().discard(shop.entry())
    receipt = privacy.erase(shop.system, privacy.find(shop.system, email="buyer@example.com"), BY)
    assert [it.order_id for it in receipt.orders] == ["A-1"]
    assert_nobody_is_there(shop)


@losing(LEDGER)
def test_the_command_names_what_waits_and_a_discard_needs_approval(disaster, daicho, tmp_path):
    shop = disaster.shop
    shop.submit(mugs(2))
    daicho(shop, "export", path := tmp_path / "daicho.zip")
    shop.submit(mugs(1, "LATER"))
    shop.work()
    disaster.strike()
    for _ in range(2):
        said = daicho(shop, "restore", path, "--replace", "--reason", "loss", "--yes", status=3)
        assert re.search(r"Moved on +A-1.*Lost +LATER", said, re.DOTALL)
    disaster.resume()
    shop.operator().discard(*shop.entries(order_id="A-1"))
    shop.wait(seconds=10)
    assert (disaster.causes(), shop.charged()) == ([LOST, "needs approval"], Decimal("13.50"))


def a_refund_of_one(sku, refund_id="R-1"):
    return samples.a_refund(refund_id, lines=[{"sku": sku, "quantity": 1}])


@losing(LEDGER, TABLES)
@pytest.mark.parametrize("is_exported", [True, False])
def test_the_account_learns_what_the_shipping_instruction_left_out(disaster, is_exported):
    disaster.export()
    disaster.send(mugs(2, payment={"kind": "on_delivery"}))
    if is_exported:
        disaster.export()
    disaster.send(a_refund_of_one("MUG"))
    disaster.shop.work()

    disaster.recover()
    disaster.let_go()

    account = account_of(disaster.shop.ledger.read("A-1"))
    assert (account.instructed, account.uncollected, disaster.causes()) == ({"MUG": 1}, Decimal("4.50"), [])


@losing(LEDGER)
@pytest.mark.parametrize(("terms", "cash"), [({"payment": {"kind": "on_delivery"}}, 9), ({}, 0)])
def test_the_account_tells_a_refund_that_the_instruction_allowed_for_from_a_later_one(disaster, terms, cash):
    disaster.send(mugs(3, **terms))
    disaster.export()
    for refund_id in ("in time", "too late"):
        disaster.send(a_refund_of_one("MUG", refund_id))
        disaster.shop.work()

    disaster.recover()
    disaster.let_go()

    account = account_of(disaster.shop.ledger.read("A-1"))
    assert (account.instructed, account.uncollected) == ({"MUG": 2}, cash)
    (to_stop,) = disaster.shop.entries(cause="refunded goods may still ship")
    assert "too late" in to_stop.reason


@losing(LEDGER)
@pytest.mark.parametrize("sku", ["MUG", "-MUG"])
def test_a_new_address_changes_neither_the_goods_nor_the_cash_that_the_warehouse_was_told(disaster, sku):
    """The refund leaves no return invoice, and is not sent again, so only the instruction shows it."""
    shop, line = disaster.shop, {"sku": sku, "quantity": 2, "unit_price": "4.50"}
    order = partial(an_order, lines=[line], payment={"kind": "on_delivery"})
    shop.count({sku: 5})
    disaster.send(order(ship_to={"city": "Leeds"}))
    disaster.export()
    shop.submit(a_refund_of_one(sku))
    shop.work(until="refund-part")
    disaster.strike()
    disaster.restore()
    disaster.resume()
    disaster.let_go()

    disaster.send(order(ship_to={"city": "York"}, version=2))
    shop.operator().approve(*shop.entries(cause="late amendment"))
    shop.work()

    (row,) = samples.instruction(shop)
    assert (row["city"], row["quantity"], row["collect_amount"]) == ("York", "1", "4.50")

"""Shipments, returns, amendments and the hold, with what buyer and warehouse get to see."""

from functools import partial

import pytest

from daicho.engine.actor import Actor, Refused
from daicho.reconcile import reconcile
from daicho_orders.shipments import stand_in
from tests.harness import a_cancellation, an_order
from tests.orders.account.samples import (
    a_payment,
    a_refund,
    a_shipment,
    cancel,
    fulfil,
    in_yen,
    instruction,
    letter,
    letters,
    mugs,
    pdf_text,
    skip,
)

HERE = {"name": "Ann Sample", "address": "1 Example Street", "city": "Leeds"}
THERE = HERE | {"city": "York"}


def overdue(shop):
    return len(shop.system.overview().overdue)


def test_an_order_is_overdue_until_all_of_it_has_left(make_shop):
    shop = make_shop(ship_within="2d")
    fulfil(shop, an_order())
    skip(shop, hours=47)
    assert overdue(shop) == 0
    fulfil(shop, a_shipment(lines=mugs(1)))
    skip(shop, hours=2)
    assert overdue(shop) == 1
    fulfil(shop, a_shipment("box-2"))
    assert (overdue(shop), len(letters(shop, "notify-shipment"))) == (0, 2)


@pytest.mark.parametrize(("refund_is_first", "shipped"), [(True, "yes"), (False, "partly")])
def test_refunded_goods_are_no_longer_expected_unless_they_may_be_a_return(
    make_shop, daicho, refund_is_first, shipped
):
    shop = make_shop(ship_within="2d")
    fulfil(shop, an_order())
    for event in (a_refund(lines=mugs(1)), a_shipment(lines=mugs(1)))[:: 1 if refund_is_first else -1]:
        skip(shop, hours=25)
        fulfil(shop, event)
    is_awaited = shipped == "partly"
    assert (daicho.json(shop, "orders")[0]["shipped"], overdue(shop)) == (shipped, is_awaited)
    assert ("The rest will follow" in letter(shop, "notify-shipment")) == is_awaited


def test_whoever_refunds_goods_that_may_not_have_left_is_told_to_stop_them(shop, daicho):
    fulfil(shop, an_order())
    skip(shop, hours=1)
    said = daicho(shop, "refund", "A-1", "--line", "MUG=2", "--reason", "broken", "--yes")
    assert "its instruction still lists MUG" in said


def test_an_order_whose_goods_are_all_refunded_is_not_overdue(make_shop):
    shop = make_shop(ship_within="2d")
    fulfil(shop, an_order(), a_refund(lines=mugs(2)))
    skip(shop, days=3)
    assert overdue(shop) == 0


def test_goods_that_are_refunded_during_the_hold_are_left_out_of_the_instruction(make_shop):
    shop = make_shop(hold="30m")
    fulfil(shop, an_order(), a_refund(lines=mugs(1, restock=True)))
    skip(shop, minutes=31)
    assert ([row["quantity"] for row in instruction(shop)], shop.available()) == (["1"], 99)
    assert (shop.entries(), reconcile(shop.system).findings) == ([], [])


def test_goods_that_were_left_out_for_a_refund_that_is_turned_down_are_a_decision(make_shop):
    shop = make_shop(refund_approval_above={"GBP": 1})
    fulfil(shop, an_order(), a_refund(lines=mugs(1)))
    shop.operator().discard(shop.entry())
    assert shop.entry().reason == "refund return-1 no longer stands, so have the warehouse ship MUG after all"


def test_a_late_return_is_overdue_by_its_own_clock(shop):
    fulfil(shop, an_order(), a_shipment())
    skip(shop, days=3)
    shop.submit(a_refund(lines=mugs(1)))
    assert shop.system.overview().overdue == []
    shop.clock.advance(minutes=16)
    assert [it.order_id for it in shop.system.overview().overdue] == ["A-1"]


def test_a_shipment_of_too_much_or_of_a_cancelled_order_is_a_decision_and_is_not_mailed(shop):
    fulfil(shop, an_order(), an_order("A-2"), a_shipment(lines=mugs(3)))
    cancel(shop, "A-2")
    fulfil(shop, a_shipment(order_id="A-2"))
    assert {it.cause for it in shop.entries()} == {
        "shipped more than was ordered",
        "shipment of a cancelled order",
    }
    assert letters(shop, "notify-shipment") == []


def test_a_shipment_is_not_announced_before_the_order_is_paid_and_instructed(shop):
    fulfil(shop, an_order(payment={"kind": "awaiting"}), a_shipment())
    assert letters(shop, "notify-shipment") == []
    fulfil(shop, a_payment(9))
    assert len(letters(shop, "notify-shipment")) == 1


def test_a_return_that_a_cancellation_overtakes_still_gets_its_invoice_and_its_mail(shop):
    shop.submit(an_order(), a_refund(lines=mugs(1, restock=True)))
    shop.work(until="issue-return-invoice")
    shop.submit(a_cancellation())
    shop.operator().approve(shop.entry())
    shop.work()
    (message,) = letters(shop, "notify-refund")
    assert [it.get_content_type() for it in message.iter_attachments()] == ["application/pdf"]
    assert shop.operation("issue-return-invoice").took_effect
    assert (shop.state(), shop.available(), shop.charged()) == ("cancelled", 100, 0)


def test_goods_that_wait_to_be_restocked_do_not_hold_up_the_order(shop):
    shop.submit(an_order(), a_refund(lines=mugs(1, restock=True)))
    shop.operator().pause("restock-goods")
    shop.work(until="send-confirmation")
    shop.work()
    assert (shop.state(), shop.available()) == ("completed", 98)


def test_a_cancellation_puts_back_only_the_goods_that_were_not_refunded_before(shop):
    fulfil(shop, an_order(lines=mugs(4, unit_price="4.50")))
    fulfil(shop, a_refund("resold", lines=mugs(1, restock=True)), a_refund("broken", lines=mugs(1)))
    assert shop.available() == 97
    cancel(shop)
    assert (shop.available(), shop.charged(), shop.entries(), reconcile(shop.system).findings) == (
        99,
        0,
        [],
        [],
    )


def test_a_return_invoice_names_the_postage_that_it_credits_and_only_goods_are_restocked(shop):
    postage = {"sku": "SHIP", "description": "Postage", "kind": "fee", "quantity": 1, "unit_price": 3}
    for order_id in ("A-1", "A-2"):
        fulfil(shop, an_order(order_id, lines=[*mugs(2, unit_price=4), postage]))
    fulfil(shop, a_refund(lines=[*mugs(1, restock=True), {"sku": "SHIP", "quantity": 1, "restock": True}]))
    assert shop.operation("restock-goods").result.values["n"] == 1
    assert "1 × Postage" in letter(shop, "notify-refund")
    fulfil(shop, a_refund(order_id="A-2", lines=mugs(1)))
    cancel(shop, "A-2")
    for name in ("invoice-A-1.return-1.pdf", "invoice-A-2.void.pdf"):
        assert "Postage" in pdf_text(shop, name)
    assert (
        "no goods or fee mug" in fulfil(shop, a_refund("typo", lines=[{"sku": "mug", "quantity": 1}])).reason
    )


def test_a_stock_service_with_three_calls_leaves_restocking_to_a_person(make_shop, stock_server):
    stock_server.available["MUG"], stock_server.can_restock = 100, False
    shop = make_shop(stock_url=stock_server.url, stock_token=stock_server.token)
    fulfil(shop, an_order(), a_refund(lines=mugs(1, restock=True)))
    assert (shop.entry().kind, shop.entry().cause) == ("decision", "restock by hand")
    assert "£4.50" in letter(shop, "notify-refund")
    stock_server.available["MUG"] += 1
    shop.operator().resolve(shop.entry(), reference="put back")
    assert reconcile(shop.system).findings == []
    cancel(shop)
    assert (shop.entry().cause, shop.charged(), stock_server.available) == ("restock by hand", 0, {"MUG": 99})


def test_an_order_that_amends_its_address_keeps_the_last_mugs(make_shop):
    shop = make_shop(stock={"MUG": 2})
    shop.submit(an_order(ship_to=HERE))
    shop.work(until="charge-payment")
    fulfil(shop, an_order("LATER"), an_order(version=2, ship_to=THERE))
    assert (shop.state(), shop.state("LATER"), instruction(shop)[0]["city"]) == (
        "completed",
        "cancelled",
        "York",
    )


def test_during_the_hold_changes_and_cancellations_need_no_person(make_shop):
    shop = make_shop(hold="2h")
    fulfil(shop, an_order(ship_to=HERE), an_order("A-2"))
    skip(shop, hours=1)
    assert (shop.files("shipping"), overdue(shop), shop.charged()) == ([], 0, 18)
    fulfil(shop, an_order(version=2, ship_to=THERE), a_cancellation("A-2"))
    assert (shop.entries(), shop.state("A-2"), shop.charged()) == ([], "cancelled", 9)
    skip(shop, hours=1)
    assert (shop.state(), instruction(shop)[0]["city"]) == ("completed", "York")


def test_after_the_instruction_a_new_address_needs_approval_and_new_goods_are_too_late(shop, daicho):
    fulfil(shop, an_order(ship_to=HERE))
    assert fulfil(shop, an_order(version=2, ship_to=THERE)).admission == "too_late"
    assert instruction(shop)[0]["city"] == "Leeds"
    daicho(shop, "approve", "A-1", "--reason", "the warehouse has not packed it")
    assert instruction(shop)[0]["city"] == "York"
    fulfil(shop, an_order(version=3, ship_to=THERE, lines=mugs(3, unit_price="4.50")))
    assert shop.entry().actions == ("discard",)


def test_a_new_address_cannot_be_approved_once_the_cancellation_is(shop):
    shop.submit(an_order(ship_to=HERE))
    shop.work(until="send-confirmation")
    shop.system.steps.begin("send-confirmation", shop.take("send-confirmation"))  # cancelling waits for this
    shop.submit(a_cancellation(), an_order(version=2, ship_to=THERE))
    shop.operator().approve(*shop.entries(task="cancel"))

    with pytest.raises(Refused, match="cannot be applied"):
        shop.operator().approve(*shop.entries(cause="late amendment"))


def test_a_whole_address_is_kept_and_another_city_is_a_conflict(shop):
    fulfil(shop, an_order(ship_to=(whole := HERE | {"address2": "Flat 2", "country": "GB"})))
    assert whole.items() <= instruction(shop)[0].items()
    assert shop.submit(an_order(ship_to=whole | {"city": "York"})).admission == "conflict"


def test_a_gift_is_billed_to_the_buyer(shop):
    fulfil(shop, an_order(ship_to=HERE, bill_to={"name": "Bob Buyer"}))
    text = pdf_text(shop, "invoice-A-1.pdf")
    assert text.index("Bob Buyer") < text.index("MUG") < text.index("Ann Sample")
    assert "Bob Buyer" in letter(shop, "send-confirmation").splitlines()[0]


@pytest.mark.parametrize(
    ("rate", "coupon", "tax"),
    [("0.10", {"unit_price": 10_500}, "45"), ("0.08", {"unit_price": 500, "tax_rate": "0.10"}, None)],
)
def test_a_coupon_lowers_the_tax_and_no_rate_goes_negative(shop, daicho, rate, coupon, tax):
    lines = [
        *mugs(1, unit_price=11_000, tax_rate=rate),
        {"sku": "OFF", "kind": "discount", "quantity": 1} | coupon,
    ]
    assert fulfil(shop, in_yen(lines=lines)).admission == ("accepted" if tax else "invalid")
    assert daicho.json(shop, "books")["totals"].get("JPY", {}).get("sales_tax") == tax


def test_the_mail_names_what_was_out_of_stock(make_shop):
    shop = make_shop(stock={"MUG": 9, "VASE": 0})
    vase = {"sku": "VASE", "description": "Tall vase", "quantity": 1, "unit_price": 20}
    fulfil(shop, an_order(lines=[*mugs(1, unit_price=4), vase]))
    assert "Tall vase" in letter(shop, "send-correction")
    assert "MUG" not in letter(shop, "send-correction")


def test_mail_beyond_the_relays_quota_is_sent_later(make_shop, smtp_server):
    shop = make_shop(stock={"MUG": 100}, mail_from="orders@shop.example")
    shop.adapters.mail = smtp_server.adapter()
    smtp_server.limit(3, shop.clock)
    fulfil(shop, *(an_order(f"A-{number}") for number in range(1, 16)))
    for _ in range(17):
        skip(shop, minutes=15)
        assert (shop.entries(), overdue(shop), shop.system.overview().pauses) == ([], 0, [])
    assert len({it["Message-ID"] for it in smtp_server.messages}) == len(smtp_server.messages) == 15
    assert all(it["Message-ID"].endswith("@shop.example>") for it in smtp_server.messages)
    assert shop.operation("send-confirmation").result.startswith("sent as ")


@pytest.mark.parametrize("shipment_id", ["RM123456789GB", stand_in("RM123456789GB")])
def test_no_id_follows_from_a_tracking_number(shop, shipment_id):
    parcel = partial(a_shipment, shipment_id, tracking_number="RM123456789GB")
    fulfil(shop, an_order())
    fulfil(shop, parcel())
    assert fulfil(shop, parcel(carrier="Another")).admission == "conflict"
    shop.operator().discard(shop.entry())
    assert shop.system.eraser.erase("A-1", Actor("aoi", "asked")).details

    assert fulfil(shop, parcel()).admission == "duplicate"
    assert [fact.id for fact in shop.ledger.read("A-1").facts.values()] == ["tracked-1"]
    assert shipment_id not in str([audited.event for audited in shop.system.trail.of_order("A-1")])

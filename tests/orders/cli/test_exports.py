"""Platforms' exports and stock files, through the command."""

import pytest

from tests.orders.reading.exports import EXPORTS, edited

SHOPIFY = EXPORTS / "shopify.csv"
CANCELLED = {"Financial Status": "refunded", "Cancelled at": "2026-03-18 09:00:00 -0400"}
SHIPPED = {"Fulfillment Status": "fulfilled", "Lineitem fulfillment status": "fulfilled"}
ON_HOLD = {"Fulfillment Status": "on_hold"}
OPEN = {
    "Financial Status": "paid",
    "Fulfillment Status": "unfulfilled",
    "Lineitem fulfillment status": "pending",
    "Cancelled at": "",
    "Refunded Amount": "0.00",
}


def two_days(folder):
    """Overnight #2102 is cancelled, #2103 shipped and #2104 paid. #2101 stays as it is."""
    return (
        edited(folder, "shopify.csv", {}, {}, OPEN, OPEN, {}, save_as="yesterday.csv"),
        edited(folder, "shopify.csv", {}, {}, CANCELLED, SHIPPED, OPEN, save_as="today.csv"),
    )


def order_2101(daicho, name, cells=None):
    """Both of its rows, with these cells. Shopify gives an order's status on the first only."""
    lines = {heading: cell for heading, cell in (cells or {}).items() if heading.startswith("Lineitem")}
    return edited(daicho.folder, "shopify.csv", cells or {}, lines, save_as=name)


def states(daicho):
    return {it["id"]: it["state"] for it in daicho.json("orders")}


def test_a_dry_run_shows_the_reading_and_stores_nothing(daicho):
    shown = " ".join(daicho("run", SHOPIFY, "--dry-run").split())

    for words in (
        "Profile Shopify",
        "sku Lineitem sku",
        "#2101 USD 60.82 55.50 6.95 4.80 0.00 3.17 paid",
        "1 order, worth USD 60.82",
        "1 order, cancelled: #2102",
        "1 order, shipped: #2103",
        "1 order, unpaid: #2104",
    ):
        assert words in shown
    assert "sku (Lineitem sku)" in daicho("run", EXPORTS / "shopify-payment-id.csv", "--dry-run", status=3)
    assert list(daicho.folder.iterdir()) == []


def test_a_platforms_order_is_fulfilled_and_neither_charged_nor_mailed(daicho):
    summary = daicho("run", SHOPIFY, "--assume-stock")

    assert "Shopify, for shopify.csv" in summary
    assert "1 order, unpaid: #2104" in summary
    assert states(daicho) == {"#2101": "completed"}
    assert not daicho.json("reconcile")["charged"]
    assert list(daicho.home.glob("mail/*")) == []


@pytest.mark.parametrize(
    ("first", "causes", "stopped"),
    [
        (
            "submit",
            {"#2102": "refund by hand", "#2103": "needs approval"},
            {"#2102": "cancelling", "#2103": "accepted"},
        ),
        ("run", {"#2102": "needs approval"}, {}),
    ],
    ids=["before the goods are instructed", "after"],
)
def test_todays_export_may_overlap_yesterdays(daicho, first, causes, stopped):
    yesterday, today = two_days(daicho.folder)
    daicho(first, yesterday, "--assume-stock")

    assert "1 new order, 1 cancellation, 1 duplicate" in daicho("run", today, status=3)
    assert "3 duplicates" in daicho("run", today, status=3)

    assert {it["order_id"]: it["cause"] for it in daicho.json("dlq", "list")} == causes
    assert states(daicho) == dict.fromkeys(("#2101", "#2102", "#2103", "#2104"), "completed") | stopped


def test_an_old_dead_letter_file_waits_for_a_person(daicho):
    daicho("run", EXPORTS.parent / "dead-letter-event-grid.json", "--assume-stock", status=3)

    assert [it["cause"] for it in daicho.json("dlq", "list")] == ["expired"] * 2
    assert "completed" not in states(daicho).values()


def test_exports_sent_together_ship_nothing_that_either_shows_as_over(daicho):
    yesterday, today = two_days(daicho.folder)

    assert "unpaid" not in daicho("submit", today, yesterday)
    assert sorted(states(daicho)) == ["#2101", "#2104"]


@pytest.mark.parametrize(
    ("status", "cells"),
    [("cancelled", CANCELLED), ("shipped", SHIPPED), ("refunded", {"Financial Status": "refunded"})],
)
def test_an_older_export_revives_no_order_that_a_newer_one_showed_as_over(daicho, status, cells):
    daicho("run", order_2101(daicho, "newer.csv", cells), "--assume-stock")

    assert f"1 order, {status} in a file sent before: #2101" in daicho("run", order_2101(daicho, "older.csv"))
    assert (states(daicho), daicho.json("dlq", "list")) == ({}, [])


def test_a_part_shipment_needs_nobody_once_a_file_has_shown_the_rest_shipped(daicho):
    daicho("submit", order_2101(daicho, "newer.csv", SHIPPED))
    daicho("submit", order_2101(daicho, "older.csv", {"Fulfillment Status": "partial"}))

    assert daicho.json("dlq", "list") == []


@pytest.mark.parametrize(
    "cells", [ON_HOLD, {"Financial Status": "refunded"}, SHIPPED], ids=["on hold", "refunded", "shipped"]
)
def test_a_queued_order_that_a_file_shows_as_no_longer_open_stops_until_a_person_lets_it_go(daicho, cells):
    daicho("submit", order_2101(daicho, "older.csv"), "--assume-stock")
    newer = order_2101(daicho, "newer.csv", cells)

    assert "1 order, on hold, refunded or shipped: #2101" in daicho("run", newer, status=3)
    (entry,) = daicho.json("dlq", "list")
    assert (entry["order_id"], list(daicho.home.glob("shipping/*"))) == ("#2101", [])

    daicho("dlq", "discard", entry["id"], "--reason", "The shop says to ship it", "--yes")
    daicho("run", newer)
    assert states(daicho) == {"#2101": "completed"}


def test_a_held_order_is_cancelled_by_the_next_export(daicho):
    files = order_2101(daicho, "1.csv"), order_2101(daicho, "2.csv", ON_HOLD)
    daicho("run", *files, "--assume-stock", status=3)
    assert states(daicho) == {"#2101": "accepted"}

    daicho("run", order_2101(daicho, "3.csv", CANCELLED), status=3)

    assert [it["cause"] for it in daicho.json("dlq", "list")] == ["refund by hand"]
    assert list(daicho.home.glob("shipping/*")) == []


def test_a_hold_after_the_shipping_instruction_can_be_approved_as_a_cancellation(daicho):
    daicho("run", order_2101(daicho, "1.csv"), "--assume-stock")
    daicho("run", order_2101(daicho, "2.csv", ON_HOLD), status=3)
    (entry,) = daicho.json("dlq", "list")
    assert "on hold" in entry["reason"]

    daicho("approve", entry["id"], "--reason", "The goods have not left", "--yes", status=3)
    daicho("run", status=3)

    assert [it["cause"] for it in daicho.json("dlq", "list")] == ["refund by hand"]


def test_a_hold_that_a_later_export_has_lifted_needs_nobody_however_often_it_is_sent(daicho):
    held = order_2101(daicho, "1.csv", ON_HOLD)
    daicho("run", held, order_2101(daicho, "2.csv"), "--assume-stock")
    daicho("run", held)

    assert (states(daicho), daicho.json("dlq", "list")) == ({"#2101": "completed"}, [])


def test_a_refund_or_a_part_shipment_that_the_ledger_lacks_needs_a_person(daicho):
    daicho("submit", order_2101(daicho, "older.csv"))
    partly = OPEN | {"Fulfillment Status": "partial"}

    daicho(
        "submit", edited(daicho.folder, "shopify.csv", {"Financial Status": "refunded"}, {}, partly), status=3
    )

    reasons = {it["order_id"]: it["reason"] for it in daicho.json("dlq", "list")}
    assert "has refunded this order" in reasons["#2101"]
    assert "part of the order has left" in reasons["#2102"]


def test_columns_are_left_out_by_name_and_goods_with_no_address_are_counted(daicho):
    orders = daicho.write("a.csv", "order_id,sku,quantity,unit_price,currency,Cost,Fee\nA,MUG,1,2,GBP,1,1\n")

    assert "--map ignore=Cost" in daicho("submit", orders, status=2)
    assert "1 order with goods: A" in daicho("submit", orders, "--map", "ignore=Cost", "--map", "ignore=Fee")


def test_only_the_new_or_changed_rows_of_a_stock_file_are_counts(daicho):
    def available(rows, *orders):
        daicho("run", *orders, "--stock", daicho.write("stock.csv", f"sku,quantity\n{rows}"))
        return {it["sku"]: it["available"] for it in daicho.json("stock", "list")}

    orders = daicho.write("a.csv", "order_id,sku,quantity,unit_price,currency\nA,MUG,5,2,GBP\n")

    assert available("MUG,5", orders) == {"MUG": 0}
    assert available("MUG,5\nTEA,3") == {"MUG": 0, "TEA": 3}
    assert available("MUG,4\nTEA,3") == {"MUG": 4, "TEA": 3}
    assert available("MUG,5") == {"MUG": 4, "TEA": 3}


ANOTHER_SHOPS = CANCELLED | {"Created at": "2026-01-05 10:00:00 -0500"}


@pytest.mark.parametrize("is_sent_together", [True, False])
def test_another_shops_cancelled_order_does_not_leave_out_one_with_its_id(daicho, is_sent_together):
    theirs, ours = order_2101(daicho, "theirs.csv", ANOTHER_SHOPS), order_2101(daicho, "ours.csv")
    if not is_sent_together:
        daicho("submit", theirs)

    daicho("submit", *[theirs] * is_sent_together, ours, status=3)

    (entry,) = daicho.json("dlq", "list")
    assert (entry["order_id"], states(daicho)) == ("#2101", {})
    assert "give it an id of its own" in entry["reason"]


def test_another_shops_cancelled_order_does_not_cancel_one_with_its_id(daicho):
    daicho("submit", order_2101(daicho, "ours.csv"))

    daicho("submit", order_2101(daicho, "theirs.csv", ANOTHER_SHOPS), status=3)

    (entry,) = daicho.json("dlq", "list")
    assert "it was placed on another day" in entry["reason"]
    assert states(daicho) == {"#2101": "accepted"}

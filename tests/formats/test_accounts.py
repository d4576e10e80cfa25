"""The account of each stored order agrees with its story, although no release before it kept one."""

from decimal import Decimal

from daicho_orders.account import account_of
from tests.formats import test_format_1_whole as format_1
from tests.formats import test_format_2_whole as format_2
from tests.formats.stored import FORMAT_1, FORMAT_2


def accounts(shop):
    return {order.id: account_of(order) for order in shop.ledger.stored_orders() if order.is_accepted}


def balances(shop):
    """A balance is positive if the customer owes it. Those of zero are left out."""
    return {order_id: account.balance for order_id, account in accounts(shop).items() if account.balance}


def test_the_orders_of_format_1_balance_once_they_are_finished(tmp_path, daicho):
    with FORMAT_1.home(tmp_path) as shop:
        format_1.finish(shop, daicho)

        for order_id, account in accounts(shop).items():
            story = format_1.ORDERS[order_id]
            if order_id.startswith("external") or order_id == "refund-by-hand":
                continue  # format 1 did not say whether the shop had been paid
            taken = Decimal(story.total) if story.taken else 0
            figures = (account.balance, account.received, account.refunded)
            assert figures == (0, taken, taken if story.cancelled else 0), order_id
            assert sum(line.to_ship for line in account.lines) == (0 if order_id == "erased" else story.mugs)
        assert accounts(shop)["refund-by-hand"].refunded == 9
        assert accounts(shop)["external-done"].may_have_been_paid == 9


def test_the_orders_of_format_2_owe_what_their_stories_say(tmp_path, daicho):
    still_to_pay = {"awaiting-gateway": 20, "on-delivery": 20, "nothing-paid": 15}
    owed_as_stored = {
        **dict.fromkeys(("awaiting-unpaid", "at-reserve", "at-charge"), 20),
        "awaiting-part": 12,
        **dict.fromkeys(("format-1-stuck", "hand-open", "failed-later", "leased-refund"), -5),
        "cancelled-amount": -5,
        "surplus-open": -7,
        **dict.fromkeys(("format-1-cancelled", "late-open", "at-refund"), -20),
    }
    with FORMAT_2.home(tmp_path) as shop:
        assert balances(shop) == still_to_pay | owed_as_stored
        format_2.finish(shop, daicho)
        assert balances(shop) == still_to_pay


def test_the_goods_of_format_2_are_where_their_stories_say(tmp_path):
    expected = {  # to ship, called off, shipped, returned, restocked
        "charged": (4, 0, 0, 0, 0),
        "shipped-part": (3, 0, 1, 0, 0),
        "shipped-whole": (0, 0, 4, 0, 0),
        "restocked": (0, 0, 4, 1, 1),
        "not-restocked": (0, 0, 4, 1, 0),
        "refunded-early": (3, 1, 0, 0, 1),
        "turned-down": (20, 0, 0, 0, 0),
        "late-open": (0, 4, 0, 0, 4),
    }
    with FORMAT_2.home(tmp_path) as shop:
        lines = {order_id: account_of(shop.ledger.read(order_id)).lines[0] for order_id in expected}

    assert {
        order_id: (line.to_ship, line.called_off, line.shipped, line.returned, line.restocked)
        for order_id, line in lines.items()
    } == expected


def test_details_that_an_amendment_moves_meanwhile_are_not_taken_for_erased(tmp_path):
    with FORMAT_1.home(tmp_path) as shop:
        read_earlier = next(order for order in shop.ledger.stored_orders() if order.open_operations)
        details = shop.ledger.read(read_earlier.id).details

        shop.ledger.change(read_earlier.id, lambda stored: stored.store_details(stored.read_details()))

        assert details
        assert read_earlier.details == details

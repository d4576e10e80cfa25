"""The account follows the gateway's own money, whoever moves it. This runs against Stripe's stand-in."""

import pytest

from daicho.engine.actor import Refused
from daicho_orders.account import account_of
from daicho_orders.billing import payment_news
from tests.harness import an_order
from tests.orders.account.samples import (
    CARD,
    a_payment,
    a_refund,
    cancel,
    findings,
    fulfil,
    in_yen,
    letter,
    letters,
    mugs,
    refunds,
    skip,
)


@pytest.fixture
def shop(stripe_shop):
    return stripe_shop


@pytest.fixture
def news(hook, stripe_server):
    return lambda: hook(*stripe_server.webhook())


def balance(shop):
    return account_of(shop.ledger.read("A-1")).balance


def credited(shop, daicho):
    return daicho.json(shop, "books")["totals"]["GBP"]["refunds"]


def test_a_report_of_the_orders_own_unpaid_slip_only_makes_daicho_look(shop, account, konbini):
    fulfil(shop, a_payment(2200, konbini))
    assert (shop.state(), account.intents[konbini]["status"]) == ("awaiting_payment", "requires_action")


def test_the_payment_mail_has_the_slips_own_deadline_and_link(shop, konbini):
    assert "2026年4月4日" in (text := letter(shop, "request-payment"))
    assert "https://pay.example/v" in text


def test_part_of_a_transfer_and_the_rest_by_other_means_pay_for_the_order(shop, account, transfer):
    account.transfer(transfer, 1500)
    fulfil(shop, a_payment(700))
    assert (shop.state(), account.intents[transfer]["status"]) == ("completed", "requires_action")
    assert f"JPY 1500 of what was paid lies in {transfer}" in shop.entry().reason

    cancel(shop)

    reason = shop.entry().reason
    assert all(
        part in reason for part in ("JPY 2200 is owed", "JPY 700 by the shop", "JPY 1500 that the gateway")
    )


def test_a_report_of_the_whole_beside_part_of_a_transfer_is_a_surplus(shop, account, transfer):
    account.transfer(transfer, 1500)
    fulfil(shop, a_payment(2200))
    assert account.intents[transfer]["status"] == "requires_action"
    assert "JPY 1500 is owed" in shop.entry().reason


def test_a_partly_funded_transfer_that_someone_cancels_is_an_entry(shop, account, transfer):
    account.transfer(transfer, 1500)
    account.cancel_in_dashboard(transfer)
    skip(shop, hours=1)
    assert "JPY 1500 of 2200" in shop.entry().reason


def test_a_payment_that_does_come_twice_is_an_entry_though_the_warning_was_discarded(shop, account, konbini):
    account.go_to_the_till(konbini)
    fulfil(shop, a_payment(2200))
    shop.operator().discard(shop.entry())
    account.pay_at_konbini(konbini)
    assert findings(shop) == ["the gateway holds JPY 2200, and the account has 0"]
    payment_news.watch_payments(shop.system)
    assert (shop.entry().cause, findings(shop)) == ("surplus payment", [])


@pytest.mark.parametrize("was_heard_of_first", [False, True])
def test_a_request_that_names_the_gateways_refund_is_credited_once(
    shop, account, news, daicho, charged, was_heard_of_first
):
    refund_id = account.refund_in_dashboard(charged, 450)
    if was_heard_of_first:
        news()
    fulfil(shop, a_refund(refund_id, lines=mugs(1, restock=True, never_sent=False)))
    news()
    assert (refunds(account), credited(shop, daicho), shop.available()) == ([450], "4.50", 99)
    assert (len(letters(shop, "notify-refund")), shop.entries(), findings(shop)) == (1, [], [])


def test_a_request_that_names_daichos_own_refund_is_a_duplicate(shop, account, charged):
    fulfil(shop, a_refund(amount=2))
    assert fulfil(shop, a_refund(account.refunds[0]["id"], amount=2)).admission == "duplicate"


@pytest.mark.parametrize("already_made", [False, True])
@pytest.mark.parametrize("is_the_same", [False, True])
def test_a_request_with_the_amount_of_a_dashboard_refund_is_a_question(
    shop, account, daicho, charged, is_the_same, already_made
):
    account.refund_in_dashboard(charged, 200)
    fulfil(shop, a_refund(amount=2, already_made=already_made))
    (question,) = shop.entries(cause="unexplained refund")
    assert refunds(account) == [200]

    shop.operator().resolve(question, reference="same") if is_the_same else shop.operator().approve(question)
    shop.work()

    assert refunds(account) == [200] * (1 if is_the_same or already_made else 2)
    assert (credited(shop, daicho), balance(shop), findings(shop)) == (
        "2.00" if is_the_same else "4.00",
        0,
        [],
    )


def test_a_dashboard_refund_that_fails_after_the_cancellation_is_owed(shop, account, news, charged):
    refund_id = account.refund_in_dashboard(charged)
    cancel(shop)
    account.fail_refund(refund_id)
    news()
    assert (shop.entry().cause, balance(shop)) == ("refund failed", -9)


@pytest.mark.parametrize("was_resolved", [False, True])
@pytest.mark.parametrize("is_the_same", [False, True])
def test_a_dashboard_refund_with_the_amount_that_a_person_owes_is_a_question(
    shop, account, news, daicho, charged, is_the_same, was_resolved
):
    account.refund_status = "failed"
    fulfil(shop, a_refund(amount=2))
    if was_resolved:
        shop.operator().resolve(shop.entry(), reference="repaid")
    account.refund_status = "succeeded"
    account.refund_in_dashboard(charged, 200)
    news()
    (question,) = shop.entries(cause="unexplained refund")

    shop.operator().resolve(question, reference="same") if is_the_same else shop.operator().approve(question)
    shop.work()

    still_owed = not is_the_same and not was_resolved
    assert (balance(shop), [entry.cause for entry in shop.entries()]) == (
        -2 * still_owed,
        ["refund failed"] * still_owed,
    )
    assert credited(shop, daicho) == ("2.00" if is_the_same or still_owed else "4.00")


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_refund_that_a_dispute_overtakes_is_not_repaid_until_that_is_won(
    shop, account, news, charged, is_lost
):
    account.refund_status = "pending"
    cancel(shop)
    account.dispute_overtakes_refund(account.refunds[0]["id"])
    news()
    (entry,) = shop.entries(task="refund-payment")
    assert "do not repay" in entry.reason
    with pytest.raises(Refused, match="could pay twice"):
        shop.operator().resolve(entry, reference="bank-7")

    account.lose_dispute(charged) if is_lost else account.win_dispute(charged)
    news()

    assert [entry.cause for entry in shop.entries()] == ([] if is_lost else ["refund failed"])
    assert (balance(shop), findings(shop)) == (0 if is_lost else -9, [])


def test_a_lost_dispute_is_owed_by_the_customer_until_it_is_waived(shop, account, news, charged):
    account.lose_dispute(account.dispute(charged))
    news()
    assert (shop.entry().cause, balance(shop)) == ("dispute lost", 9)
    shop.operator().resolve(shop.entry(), waive=True)
    assert (shop.entries(), findings(shop)) == ([], [])


def test_a_refund_whose_500_takes_effect_after_its_key_is_forgotten_is_made_once(
    shop, account, stripe_server, charged
):
    stripe_server.late_500("refund")
    fulfil(shop, a_refund(amount=2))
    shop.clock.advance(hours=25)
    stripe_server.forget_keys()
    skip(shop, hours=1)
    stripe_server.finish_late_requests()
    skip(shop, hours=1)
    assert (refunds(account), len(letters(shop, "notify-refund")), shop.entries()) == ([200], 1, [])


def test_a_refund_whose_500_never_takes_effect_is_made_again_only_by_a_person(
    shop, account, stripe_server, charged
):
    stripe_server.late_500("refund")
    fulfil(shop, a_refund(amount=2))
    stripe_server.forget_keys()
    skip(shop, days=3)
    assert (refunds(account), shop.entry().cause) == ([], "refund got no answer")

    shop.operator().replay(shop.entry())
    shop.work()
    assert (refunds(account), shop.entries()) == ([200], [])


def test_a_refund_whose_500_takes_effect_later_is_made_once(shop, account, stripe_server, charged):
    stripe_server.late_500("refund")
    fulfil(shop, a_refund(amount=2))
    shop.wait(minutes=10)
    stripe_server.finish_late_requests()
    skip(shop, hours=1)
    assert (refunds(account), len(letters(shop, "notify-refund")), shop.entries()) == ([200], 1, [])


def test_a_captured_payment_that_an_amendment_replaces_is_a_surplus(shop, account):
    first, second = account.authorise(900), account.authorise(900)
    account.shop_captures(first, 900)
    versions = ((1, first), (2, second))
    fulfil(shop, *(an_order(version=n, payment={"kind": "capture", "id": intent}) for n, intent in versions))
    assert f"GBP 9.00 at the gateway as {first}" in shop.entry().reason
    assert (shop.state(), balance(shop), findings(shop)) == ("completed", -9, [])


@pytest.mark.parametrize("how", ["in the dashboard", "by an event"])
def test_an_order_that_is_wholly_refunded_during_its_hold_waits_for_a_person(make_stripe_shop, account, how):
    shop = make_stripe_shop(hold="1h")
    fulfil(shop, an_order(payment=CARD))
    if how == "by an event":
        fulfil(shop, a_refund(amount=9))
    else:
        account.refund_in_dashboard(next(iter(account.intents)))
    skip(shop, hours=2)
    (entry,) = shop.entries(cause="money is not there")

    shop.operator().discard(entry)
    shop.work()

    assert (shop.state(), shop.files("shipping"), refunds(account), shop.available()) == (
        "cancelled",
        [],
        [900],
        100,
    )


def test_a_payment_that_was_disputed_before_its_order_came_ships_only_if_a_person_says_so(shop, account):
    account.dispute(intent := account.paid_in_checkout(900))
    fulfil(shop, an_order(payment={"kind": "paid", "id": intent}))
    assert shop.files("shipping") == []
    shop.operator().approve(*shop.entries(cause="money is not there"))
    shop.work()
    assert shop.state() == "completed"


def test_nine_captured_of_ten_on_an_older_api_version_pay_for_nine(shop, account):
    account.shop_captures(intent := account.authorise(1000), 900, api_version="2024-06-20")
    fulfil(shop, an_order(payment={"kind": "paid", "id": intent}))
    assert (shop.state(), balance(shop), shop.entries()) == ("completed", 0, [])


def test_a_checkout_transfer_that_is_never_paid_is_a_decision_that_frees_the_stock(shop, account):
    fulfil(shop, in_yen(payment={"kind": "awaiting", "id": account.bank_transfer(2200, checkout=True)}))
    skip(shop, days=12)
    shop.operator().discard(shop.entry())
    shop.work()
    assert (shop.available(), len(letters(shop, "send-correction"))) == (100, 1)
    skip(shop, days=4)
    assert (shop.state(), shop.entries()) == ("cancelled", [])


@pytest.mark.parametrize("kind", ["paid", "awaiting"])
def test_an_intent_that_had_failed_before_its_order_came_ends_in_a_cancellation(shop, account, kind):
    account.card_is_declined(intent := account.start_payment(900))
    fulfil(shop, an_order(payment={"kind": kind, "id": intent}))
    skip(shop, days=8)
    assert (shop.state(), shop.available()) == ("cancelled", 100)


def test_a_pending_dashboard_refund_is_mailed_once_it_has_succeeded(shop, account, news, charged):
    account.refund_status = "pending"
    account.refund_in_dashboard(charged, 200)
    news()
    assert letters(shop, "notify-refund") == []
    account.settle_refunds()
    news()
    assert "£2.00" in letter(shop, "notify-refund")


def test_a_cancelled_konbini_order_is_mailed_at_once_that_its_refund_has_begun(shop, account, news, konbini):
    account.pay_at_konbini(konbini)
    news()
    cancel(shop)
    text = letter(shop, "send-correction")
    assert ("手続きを開始" in text, "口座" in text, "ご利用明細" in text) == (True, True, False)


def test_a_paid_transfer_is_refunded_to_the_orders_address(shop, account, news, transfer):
    account.transfer(transfer, 2200)
    news()
    cancel(shop)
    assert (refunds(account), shop.entries()) == ([2200], [])


def test_a_refund_in_another_currency_is_mailed_in_that_currency(shop, account):
    fulfil(shop, an_order(payment={"kind": "paid", "id": account.paid_in_checkout(1800, "jpy")}))
    shop.operator().discard(shop.entry())
    shop.work()
    assert "JP¥1,800" in letter(shop, "send-correction")
    assert (shop.state(), shop.entries(), findings(shop)) == ("cancelled", [], [])


def test_a_dashboard_refund_that_failed_uncredited_is_not_taken_for_a_request(shop, account, news, charged):
    account.refund_status = "pending"
    refund_id = account.refund_in_dashboard(charged, 200)
    news()
    account.fail_refund(refund_id)
    account.refund_status = "succeeded"
    news()

    fulfil(shop, a_refund(amount=2))

    assert (shop.entries(cause="unexplained refund"), balance(shop)) == ([], 0)
    assert "£2.00" in letter(shop, "notify-refund")


def test_a_dashboard_refund_beyond_the_bill_is_never_silent(shop, account, news, charged):
    fulfil(shop, a_refund("by transfer", amount=1, already_made=True))
    refund_id = account.refund_in_dashboard(charged, 900)
    news()
    fulfil(shop, a_refund("the same", amount=9, already_made=True))
    shop.operator().resolve(shop.entries(cause="unexplained refund")[0], reference=refund_id)
    shop.work()

    for _ in ("the shop's report", "Daicho's own finding"):
        (refused,) = shop.entries(cause="refund refused")
        shop.operator().discard(refused)
        shop.work()

    assert balance(shop) == 9
    assert any("9.00" in entry.reason and "owes" in entry.reason for entry in shop.entries())

"""Stories in which several rare things happen to one order's money. The order is two mugs for GBP 9.00."""

from decimal import Decimal

import pytest

from daicho.domain.outcomes import Permanent
from daicho_orders import after_order
from daicho_orders.account import account_of
from daicho_orders.billing import payment_news
from daicho_orders.domain import paths
from tests.harness import a_cancellation, an_order
from tests.orders.account.samples import (
    CARD,
    a_payment,
    a_refund,
    a_shipment,
    cancel,
    findings,
    fulfil,
    in_yen,
    instruction,
    letter,
    mugs,
    skip,
)
from tests.orders.account.test_crossings import BY, balance, causes, look, refunds

ON_DELIVERY = {"kind": "on_delivery"}


def entry_for(shop, cause):
    (entry,) = shop.entries(cause=cause)
    return entry


def resolve(shop, cause, **answer):
    shop.operator().resolve(entry_for(shop, cause), **answer)
    shop.work()


def withdraw(shop, kind, report_id):
    after_order.withdraw(shop.system, BY, "A-1", kind, report_id)
    shop.work()


def credited(shop):
    return account_of(shop.ledger.read("A-1")).credited_by_refunds


def refund_ids(shop):
    return [refund.fact.id for refund in account_of(shop.ledger.read("A-1")).refunds]


# Refunds in the dashboard


def test_an_answer_is_about_the_refund_that_its_entry_names_though_another_has_the_same_amount(
    stripe_shop, account, charged
):
    shop, account.refund_status = stripe_shop, "pending"
    account.refund_in_dashboard(charged, 100)
    account.refund_status = "succeeded"
    quicker = account.refund_in_dashboard(charged, 100)
    look(shop)
    fulfil(shop, a_refund(amount="1.00"))
    account.settle_refunds()
    look(shop)
    assert quicker in entry_for(shop, "unexplained refund").reason

    resolve(shop, "unexplained refund", reference="the same")

    assert shop.entries(cause="unexplained refund") == []
    assert (refunds(account), credited(shop), balance(shop)) == ([100, 100], 2, 0)


def test_a_refund_in_the_dashboard_is_credited_once_there_is_nothing_that_it_could_repay(
    stripe_shop, account, charged
):
    shop = stripe_shop
    fulfil(shop, a_payment("3.00"))
    account.refund_in_dashboard(charged, 100)
    look(shop)
    assert (causes(shop), credited(shop)) == (["surplus payment", "unexplained refund"], 0)

    withdraw(shop, "payment", "bank-1")
    look(shop)

    assert (causes(shop), credited(shop), balance(shop)) == ([], 1, 0)
    assert "£1.00" in letter(shop, "notify-refund")


def test_a_request_is_not_taken_for_a_refund_in_the_dashboard_that_was_never_credited(
    stripe_shop, account, charged
):
    shop = stripe_shop
    fulfil(shop, a_refund("by transfer", amount="5.00", already_made=True))
    account.refund_in_dashboard(charged, 600)
    look(shop)
    shop.operator().discard(entry_for(shop, "refund refused"))
    shop.work()

    fulfil(shop, a_refund(amount="6.00"))

    assert shop.entries(cause="unexplained refund") == []
    assert "only 4.00 remains" in entry_for(shop, "refund refused").reason


def test_an_answer_stands_though_a_later_report_has_taken_the_requests_lines(stripe_shop, account, charged):
    shop = stripe_shop
    account.refund_in_dashboard(charged, 100)
    account.refund_in_dashboard(charged, 200)
    look(shop)
    fulfil(shop, a_refund("first", amount="1.00", lines=mugs(2)))
    question = entry_for(shop, "unexplained refund")
    fulfil(shop, a_refund("second", amount="2.00", lines=mugs(1), already_made=True))

    shop.operator().resolve(question, reference="the same")
    shop.work()

    assert shop.entries(cause="refund refused") == []
    assert (credited(shop), account_of(shop.ledger.read("A-1")).lines[0].called_off) == (3, 2)


def test_an_answer_stands_though_the_refund_that_it_is_about_has_failed_since(stripe_shop, account, charged):
    shop, account.refund_status = stripe_shop, "pending"
    made = account.refund_in_dashboard(charged, 100)
    fulfil(shop, a_refund(amount="1.00"))
    account.fail_refund(made)
    look(shop)

    resolve(shop, "unexplained refund", reference="the same")

    assert (causes(shop), len(account.refunds), balance(shop)) == (["refund failed"], 1, -1)


def test_an_answer_stands_though_another_report_had_claimed_its_refund_for_a_while(make_stripe_shop, account):
    shop = make_stripe_shop(refund_approval_above={"GBP": 1})
    fulfil(shop, an_order(payment=CARD))
    made = account.refund_in_dashboard(next(iter(account.intents)), 100)
    look(shop)
    fulfil(shop, a_refund(amount="1.00"))
    shop.submit(a_refund(made, amount="1.00"))
    shop.operator().approve(entry_for(shop, "unexplained refund"))
    after_order.withdraw(shop.system, BY, "A-1", "refund", made)
    shop.work()

    assert "unexplained refund" not in causes(shop)


def test_a_refund_owes_nothing_of_a_payment_that_a_cancellation_has_yet_to_read(stripe_shop, account):
    shop, intent = stripe_shop, account.bank_transfer(2200)
    account.transfer(intent, 1000)
    fulfil(shop, in_yen(payment={"kind": "awaiting", "id": intent}), a_payment(1200))
    fulfil(shop, a_refund(amount=1500))
    withdraw(shop, "payment", "bank-1")

    cancel(shop)

    assert "JPY 1000 is owed" in entry_for(shop, "refund by hand").reason


# Daicho's own refund, which the gateway makes days after it answered with an error


@pytest.fixture
def unanswered(stripe_shop, stripe_server, charged):
    """A refund of GBP 6.00 has had no answer for so long that it is left to a person."""
    stripe_server.late_500("refund")
    fulfil(stripe_shop, a_refund(amount="6.00"))
    stripe_shop.wait(minutes=1)
    skip(stripe_shop, days=4)
    return entry_for(stripe_shop, "refund got no answer")


def test_daichos_own_refund_is_not_taken_for_anothers_after_a_person_has_repaid_part_of_it(
    stripe_shop, stripe_server, account, unanswered
):
    shop = stripe_shop
    shop.operator().resolve(unanswered, reference="transfer 7", amount=Decimal(2), waive=True)
    stripe_server.finish_late_requests()

    look(shop)

    # The customer was due 6.00, and has had 8.00.
    assert (refunds(account), credited(shop), balance(shop)) == ([600], 6, 2)
    assert (refund_ids(shop), causes(shop)) == (["return-1"], ["unexplained refund"])


def test_daichos_own_refund_is_not_taken_for_anothers_once_the_record_by_hand_is_withdrawn(
    stripe_shop, stripe_server, account, charged, unanswered
):
    shop = stripe_shop
    shop.operator().resolve(unanswered, reference="transfer 7")
    stripe_server.finish_late_requests()
    look(shop)
    assert causes(shop) == ["unexplained refund"]
    account.lose_dispute(account.dispute(charged))
    withdraw(shop, "refund", "transfer 7")

    look(shop)

    assert (refund_ids(shop), credited(shop), balance(shop)) == (["return-1"], 6, 9)


# What an entry says is owed


def test_a_refunds_entry_says_what_is_owed_once_another_refund_is_granted(make_shop):
    shop = make_shop(refund_approval_above="GBP=3")
    fulfil(shop, an_order(payment={"kind": "awaiting"}), a_payment("9.00"))
    fulfil(shop, a_payment("7.50", "bank-2"))
    withdraw(shop, "payment", "bank-1")
    fulfil(shop, a_refund("first", amount="2.00"))
    fulfil(shop, a_refund("second", amount="3.00"))
    assert "GBP 0.50 is owed" in entry_for(shop, "refund by hand").reason

    shop.operator().approve(entry_for(shop, "needs approval"))
    shop.work()

    # The customer has paid 7.50 for a bill that is now 4.00, and the earlier refund takes its share first.
    owed = {entry.subject: entry.reason.partition(" is owed")[0] for entry in shop.entries()}
    assert owed == {
        "refund-part:r1": "refund by hand: GBP 2.00",
        "refund-part:r2": "refund by hand: GBP 1.50",
    }


def test_nobody_is_asked_to_repay_a_cancelled_orders_refund_while_another_is_unexplained(
    stripe_shop, account, charged
):
    shop, failed = stripe_shop, account.refund_in_dashboard(charged, 800)
    account.fail_refund(failed)
    fulfil(shop, a_refund(failed, amount="8.00"))
    cancel(shop)
    account.refund_in_dashboard(charged, 200)

    resolve(shop, "refund failed", reference="dashboard", amount=Decimal(2))

    assert causes(shop) == ["unexplained refund"]
    resolve(shop, "unexplained refund", reference="the same")
    assert "GBP 6.00" in entry_for(shop, "refund failed").reason


@pytest.mark.parametrize("refused", [paths.invoice("A-1"), paths.shipping_instruction("A-1")])
def test_no_carrier_is_expected_to_collect_for_an_instruction_that_was_never_written(
    shop, monkeypatch, refused
):
    create = type(shop.adapters.files).create

    def refuse(files, name, content):
        if name == refused:
            raise Permanent("refused")
        return create(files, name, content)

    with monkeypatch.context() as refusing:
        refusing.setattr(type(shop.adapters.files), "create", refuse)
        fulfil(shop, an_order(payment=ON_DELIVERY))
    fulfil(shop, a_payment("4.00"))
    cancel(shop)
    resolve(shop, "refund by hand", reference="transfer 7")

    withdraw(shop, "payment", "bank-1")

    assert "the customer owes GBP 4.00" in entry_for(shop, "payment is short").reason


# The cancellation email


def test_the_cancellation_email_leaves_out_a_surplus_that_was_repaid_earlier(stripe_shop, account, charged):
    shop = stripe_shop
    fulfil(shop, a_payment("3.00"))
    account.refund_in_dashboard(charged, 300)
    look(shop)
    resolve(shop, "unexplained refund", reference="the surplus")

    cancel(shop)
    resolve(shop, "refund by hand", reference="transfer 7")

    assert (refunds(account), balance(shop)) == ([300, 600], 0)
    assert "£9.00" in letter(shop, "send-correction")
    assert "£12.00" not in letter(shop, "send-correction")


def test_the_cancellation_email_counts_the_refund_of_a_request_that_it_overtook(
    stripe_shop, account, charged
):
    shop, account.refund_status = stripe_shop, "pending"
    account.refund_in_dashboard(charged, 200)
    fulfil(shop, a_refund(amount="2.00"))
    shop.submit(a_cancellation())
    shop.operator().resolve(entry_for(shop, "unexplained refund"), reference="the same")
    account.settle_refunds()
    account.refund_status = "succeeded"

    shop.operator().approve(*shop.entries(task="cancel"))
    shop.work()

    assert (refunds(account), credited(shop), balance(shop)) == ([200, 700], 0, 0)
    assert "£7.00" not in letter(shop, "send-correction")
    assert "£9.00" in letter(shop, "send-correction")


# Reconcile


def test_reconcile_counts_the_money_in_an_unfinished_transfer_as_paid(stripe_shop, account):
    transfer = account.bank_transfer(3000)
    fulfil(stripe_shop, in_yen(payment={"kind": "awaiting", "id": transfer}))
    account.transfer(transfer, 2200)

    look(stripe_shop)

    assert (stripe_shop.state(), findings(stripe_shop)) == ("completed", [])


def test_reconcile_accepts_an_instruction_with_nothing_left_to_collect(shop):
    fulfil(shop, an_order(payment=ON_DELIVERY), a_payment("9.00"))
    assert (instruction(shop)[0]["collect_amount"], findings(shop)) == ("0.00", [])


@pytest.mark.parametrize("step", [1, -1])
def test_a_unit_that_is_said_to_be_back_is_the_one_that_was_shipped(shop, step):
    lines = [*mugs(1), *mugs(1, never_sent=False)][::step]
    fulfil(shop, an_order(), a_shipment(lines=mugs(1)))
    fulfil(shop, a_refund(lines=lines))

    (line,) = account_of(shop.ledger.read("A-1")).lines
    assert (line.returned, line.called_off) == (1, 1)


def test_an_erased_orders_goods_all_return_when_its_shipments_are_withdrawn_in_turn(shop, daicho):
    fulfil(shop, an_order(), a_shipment(lines=mugs(2)))
    cancel(shop)
    resolve(shop, "shipment of a cancelled order", reference="they keep them")
    daicho(shop, "erase", "--email", "buyer@example.com", "--reason", "asked", "--yes")
    after_order.withdraw(shop.system, BY, "A-1", "shipment", "box-1")
    fulfil(shop, a_shipment("box-2", lines=mugs(1)))
    assert shop.available() == 99

    withdraw(shop, "shipment", "box-2")

    assert shop.available() == 100


def test_a_refund_that_failed_in_the_dashboard_leaves_room_for_a_request(stripe_shop, account, charged):
    shop = stripe_shop
    shop.operator().pause("refund-part")
    made = account.refund_in_dashboard(charged, 900)
    look(shop)
    account.fail_refund(made)
    look(shop)

    assert shop.submit(a_refund(amount="5.00")).admission == "refund"


def test_a_refund_that_is_dropped_and_wanted_again_during_an_attempt_still_reaches_a_person(shop):
    shop.submit(an_order(payment={"kind": "awaiting"}), a_payment("1.00"), a_cancellation())
    attempt = shop.system.steps.begin("refund-payment", shop.take("refund-payment"))
    after_order.withdraw(shop.system, BY, "A-1", "payment", "bank-1")
    shop.submit(a_payment("2.00", "bank-2"))
    shop.system.steps.finish(attempt, shop.system.steps.perform(attempt))

    shop.wait(minutes=5)

    assert "GBP 2.00 is owed" in entry_for(shop, "refund by hand").reason


@pytest.mark.parametrize(
    "end_the_debt",
    [
        lambda shop: shop.operator().resolve(entry_for(shop, "surplus payment"), waive=True),
        lambda shop: shop.operator().discard(entry_for(shop, "surplus payment")),
        lambda shop: after_order.withdraw(shop.system, BY, "A-1", "payment", "bank-1"),
    ],
    ids=["waived", "discarded", "withdrawn"],
)
def test_a_refund_in_the_dashboard_is_credited_once_the_debt_that_it_could_repay_is_gone(
    stripe_shop, account, charged, end_the_debt
):
    shop = stripe_shop
    fulfil(shop, a_payment("3.00"))
    account.refund_in_dashboard(charged, 100)
    look(shop)

    end_the_debt(shop)

    assert causes(shop) == []
    shop.work()
    assert (credited(shop), balance(shop)) == (1, 0)


def test_a_refund_in_the_dashboard_is_credited_once_another_is_known_to_have_repaid_the_debt(
    stripe_shop, account, charged
):
    shop = stripe_shop
    fulfil(shop, a_payment("3.00"))
    repayment, _ = (account.refund_in_dashboard(charged, 300) for _ in range(2))
    look(shop)
    (entry,) = (entry for entry in shop.entries() if entry.reason.startswith(repayment))

    shop.operator().resolve(entry, reference="the surplus")

    assert causes(shop) == []
    shop.work()
    assert (credited(shop), balance(shop)) == (3, 0)


def test_a_refund_in_the_dashboard_is_credited_once_a_refused_one_has_covered_the_debt(
    stripe_shop, account, charged
):
    shop, account.refund_status = stripe_shop, "pending"
    fulfil(shop, a_refund(amount="4.00"))
    account.fail_refund(account.refunds[0]["id"])
    account.refund_status = "succeeded"
    account.refund_in_dashboard(charged, 700)
    look(shop)
    shop.operator().approve(entry_for(shop, "unexplained refund"))
    shop.work()
    account.refund_in_dashboard(charged, 100)
    look(shop)

    shop.operator().discard(entry_for(shop, "refund refused"))

    assert "unexplained refund" not in causes(shop)
    shop.work()
    assert credited(shop) == 5


def test_a_report_may_be_of_a_replaced_payments_refund_that_billing_has_only_just_read(stripe_shop, account):
    shop, first = stripe_shop, account.authorise(900)
    account.shop_captures(first, 900)
    account.refund_in_dashboard(first)
    shop.operator().pause("refund-part")
    fulfil(shop, an_order(payment={"kind": "capture", "id": first}), an_order(version=2, payment=CARD))
    shop.submit(a_refund("mug", amount="4.50", already_made=True))

    assert shop.submit(a_refund("double payment", amount="9.00", already_made=True)).admission == "refund"


@pytest.mark.parametrize("step", [1, -1], ids=["the replaced payment first", "the replaced payment last"])
def test_each_payments_dispute_has_an_entry_of_its_own(stripe_shop, account, step):
    shop, payments = stripe_shop, [account.authorise(900), account.authorise(900)]
    for version, payment in enumerate(payments, 1):
        account.shop_captures(payment, 900)
        shop.submit(an_order(version=version, payment={"kind": "capture", "id": payment}))
    shop.work()

    for payment in payments[::step]:
        dispute = account.dispute(payment)
        look(shop)
        (entry,) = (entry for entry in shop.entries() if entry.reason.startswith("the customer disputes"))
        assert dispute in entry.reason
        shop.operator().resolve(entry, reference="answered")


def test_a_refund_in_the_dashboard_that_overtakes_billing_is_credited_when_billing_ends(stripe_shop, account):
    shop, payment = stripe_shop, account.authorise(900)
    shop.operator().pause("issue-documents")
    shop.submit(an_order(payment={"kind": "capture", "id": payment}))
    shop.system.steps.handle("reserve-stock", shop.take("reserve-stock"))
    attempt = shop.system.steps.begin("charge-payment", shop.take("charge-payment"))
    outcome = shop.system.steps.perform(attempt)
    account.refund_in_dashboard(payment, 200)
    payment_news.look_for_news(shop.system)

    shop.system.steps.finish(attempt, outcome)

    assert (causes(shop), len(refund_ids(shop))) == (["refunded outside Daicho"], 1)


def test_an_entry_does_not_give_what_is_owed_as_the_amount_of_a_failed_refund(stripe_shop, account, charged):
    shop, account.refund_status = stripe_shop, "pending"
    fulfil(shop, a_payment("3.00"))
    cancel(shop)
    account.fail_refund(refund_id := account.refunds[0]["id"])

    look(shop)

    reason = entry_for(shop, "refund failed").reason
    assert f"{refund_id} failed after it had been made, so GBP 12.00 is owed" in reason


def test_an_order_does_not_wait_for_money_that_its_replaced_payment_has_brought(stripe_shop, account):
    shop, first = stripe_shop, account.authorise(900)
    account.shop_captures(first, 900)
    placed = an_order(payment={"kind": "capture", "id": first})

    shop.submit(placed, an_order(version=2, payment={"kind": "awaiting"}))
    shop.work()

    assert (shop.state(), causes(shop), balance(shop)) == ("completed", [], 0)


def test_a_refund_in_the_dashboard_that_a_person_left_uncredited_still_counts_when_the_shop_reports_it(
    stripe_shop, account, charged
):
    shop, account.refund_status = stripe_shop, "pending"
    fulfil(shop, a_refund("first", amount="9.00"))
    account.fail_refund(account.refunds[0]["id"])
    account.refund_status = "succeeded"
    account.refund_in_dashboard(charged, 900)
    look(shop)
    shop.operator().approve(entry_for(shop, "unexplained refund"))
    fulfil(shop, a_refund("second", amount="9.00"))
    shop.operator().discard(entry_for(shop, "refund refused"))

    resolve(shop, "unexplained refund", reference="the same")

    assert (causes(shop), balance(shop)) == (["refund refused"], 0)


def test_a_cancelled_orders_refund_is_no_longer_in_question_once_a_lost_dispute_has_ended_the_debt(
    stripe_shop, account, charged
):
    shop = stripe_shop
    fulfil(shop, a_payment("3.00"))
    account.refund_in_dashboard(charged, 100)
    account.dispute(charged)
    look(shop)
    cancel(shop)
    after_order.withdraw(shop.system, BY, "A-1", "payment", "bank-1")
    assert "unexplained refund" in causes(shop)

    account.lose_dispute(charged)
    look(shop)

    assert (causes(shop), balance(shop)) == (["dispute lost"], 1)


def test_a_late_report_may_be_of_a_replaced_payments_refund_that_has_failed_since(stripe_shop, account):
    shop, first = stripe_shop, account.authorise(900)
    account.shop_captures(first, 900)
    fulfil(shop, an_order(payment={"kind": "capture", "id": first}), an_order(version=2, payment=CARD))
    account.refund_status = "pending"
    account.refund_in_dashboard(first, 400)
    look(shop)
    account.fail_refund(account.refunds[0]["id"])
    look(shop)
    fulfil(shop, a_refund(amount="4.00", already_made=True))

    resolve(shop, "unexplained refund", reference="the same")

    assert (credited(shop), balance(shop)) == (4, -13)
    assert "GBP 4.00 is owed" in entry_for(shop, "refund failed").reason


def test_returns_to_a_cancelled_order_take_their_lines_as_they_came(shop):
    fulfil(shop, an_order(lines=[*mugs(1, unit_price=3), *mugs(2, unit_price=4)]), a_shipment())
    cancel(shop)

    fulfil(shop, a_refund("first", lines=mugs(1, line=1, restock=True)))
    fulfil(shop, a_refund("second", lines=mugs(1, restock=True), already_made=True))

    assert [line.returned for line in account_of(shop.ledger.read("A-1")).lines] == [1, 1]


@pytest.mark.parametrize(("lost", "left"), [(400, "5.00"), (900, "0.00")])
def test_money_that_a_dispute_has_taken_back_is_not_counted_as_paid_in_time(stripe_shop, account, lost, left):
    shop, first = stripe_shop, account.authorise(900)
    account.shop_captures(first, 900)
    account.dispute(first, lost)
    account.lose_dispute(first)
    placed = an_order(payment={"kind": "capture", "id": first})
    shop.submit(placed, an_order(version=2, payment={"kind": "awaiting"}))
    shop.work()

    skip(shop, days=30)

    assert f"GBP {left} of 9.00 came in time" in entry_for(shop, "partly paid").reason


@pytest.mark.parametrize("is_heard_first", [True, False])
def test_a_replaced_payments_refund_is_not_made_again_when_the_shop_names_it(
    stripe_shop, account, is_heard_first
):
    shop, first = stripe_shop, account.authorise(900)
    account.shop_captures(first, 900)
    fulfil(shop, an_order(payment={"kind": "capture", "id": first}), an_order(version=2, payment=CARD))
    refund_id = account.refund_in_dashboard(first, 100)
    if is_heard_first:
        look(shop)

    fulfil(shop, a_refund(refund_id, amount="1.00"))

    assert (refunds(account), credited(shop), balance(shop)) == ([100], 1, -9)


def test_a_refund_that_the_shop_made_itself_is_not_taken_for_one_that_lowered_the_cash(shop):
    shop.operator().pause("refund-part")
    made = a_refund("made", lines=mugs(1), already_made=True)
    fulfil(shop, an_order(payment=ON_DELIVERY), made, a_refund("asked", amount="1.00"), a_payment("8.00"))
    assert instruction(shop)[0]["collect_amount"] == "0.00"

    withdraw(shop, "refund", "asked")

    assert "the customer owes GBP 1.00" in entry_for(shop, "payment is short").reason


def test_a_payment_that_was_left_open_is_read_again_at_the_end_of_the_hold(make_stripe_shop, account):
    shop, slip = make_stripe_shop(hold="1h"), account.konbini(2200)
    fulfil(shop, in_yen(payment={"kind": "awaiting", "id": slip}))
    account.go_to_the_till(slip)
    fulfil(shop, a_payment(2200))
    assert causes(shop) == ["payment may come twice"]
    account.pay_at_konbini(slip)

    skip(shop, hours=2)

    assert (causes(shop), balance(shop)) == (["surplus payment"], -2200)


def test_a_replaced_payment_is_read_again_at_the_end_of_the_hold(make_stripe_shop, account):
    shop, first = make_stripe_shop(hold="1h"), account.authorise(900)
    account.shop_captures(first, 900)
    shop.submit(an_order(payment={"kind": "capture", "id": first}))
    shop.submit(an_order(version=2, payment={"kind": "awaiting"}))
    shop.work()
    account.dispute(first)

    skip(shop, hours=2)

    assert causes(shop) == ["money is not there", "payment is disputed"]

"""Reports, refunds at the gateway and people's answers that cross one another."""

from decimal import Decimal

import pytest

from daicho.domain.outcomes import Permanent
from daicho.engine.actor import Actor
from daicho_orders import after_order
from daicho_orders.account import account_of
from daicho_orders.billing import payment_news
from daicho_orders.documents.shipping import render_instruction
from daicho_orders.domain import paths
from daicho_orders.domain.orders import Party
from tests.harness import a_cancellation, an_order
from tests.orders.account.samples import (
    CARD,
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
)

BY = Actor("ann", "it was a mistake")


@pytest.fixture
def intent(stripe_shop, account):
    """This has paid GBP 9.00 for the two mugs of order A-1."""
    fulfil(stripe_shop, an_order(payment=CARD))
    return next(iter(account.intents))


def look(shop, until=None):
    payment_news.look_for_news(shop.system)
    shop.work(until=until)


def causes(shop):
    return sorted(entry.cause for entry in shop.entries())


def refunds(account):
    return [refund["amount"] for refund in account.refunds if refund["status"] != "failed"]


def balance(shop):
    return account_of(shop.ledger.read("A-1")).balance


def quantities(shop):
    return [row["quantity"] for row in instruction(shop)]


# Goods


@pytest.mark.parametrize(("returned", "to_send"), [(0, "2"), (1, "2"), (2, "1")])
def test_goods_that_left_before_the_instruction_are_not_sent_again(shop, returned, to_send):
    shop.submit(an_order(lines=mugs(3, unit_price="4.50")), a_shipment(lines=mugs(1)))
    fulfil(shop, *[a_refund(lines=mugs(returned))] if returned else [a_shipment(lines=mugs(1))])
    assert quantities(shop) == [to_send]


def test_a_refund_that_is_too_large_calls_off_no_goods(shop):
    fulfil(shop, an_order(), a_refund(lines=mugs(1), amount="90.00"))
    assert (quantities(shop), causes(shop)) == (["2"], ["refund refused"])


def test_a_refund_that_is_too_large_leaves_its_lines_to_the_next(shop):
    fulfil(shop, an_order(), a_refund(lines=mugs(2), amount="90.00"), a_refund("second", lines=mugs(1)))
    assert (quantities(shop), causes(shop), shop.charged()) == (["1"], ["refund refused"], Decimal("4.50"))


def test_goods_that_stay_behind_are_not_collected_for_though_others_have_come_back(shop):
    shop.submit(an_order(lines=mugs(3, unit_price="4.50"), payment={"kind": "on_delivery"}))
    shop.submit(a_shipment(lines=mugs(1)), a_payment("4.50"), a_refund(lines=mugs(1), already_made=True))
    fulfil(shop, a_refund("second", lines=mugs(1, never_sent=True)))
    assert [(row["quantity"], row["collect_amount"]) for row in instruction(shop)] == [("1", "4.50")]


def test_an_announced_shipment_that_is_withdrawn_after_the_cancellation_is_restocked(shop):
    shop.count({"MUG": 2})
    fulfil(shop, an_order())
    fulfil(shop, a_shipment(lines=mugs(1)))
    cancel(shop)
    shop.clock.advance(hours=1)
    assert shop.available() == 1

    shop.operator().discard(shop.entry())
    shop.work()

    assert shop.available() == 2


def test_a_correction_that_is_withdrawn_in_its_turn_is_restocked(shop):
    shop.count({"MUG": 2})
    fulfil(shop, an_order())
    fulfil(shop, a_shipment(lines=mugs(2)))
    cancel(shop)
    shop.operator().discard(shop.entry())
    fulfil(shop, a_shipment(lines=mugs(1)))
    assert shop.available() == 1

    shop.operator().discard(shop.entry())
    shop.work()

    assert shop.available() == 2


def test_the_carrier_collects_what_was_paid_back_for_a_mistaken_payment(shop):
    shop.submit(an_order(payment={"kind": "on_delivery"}), a_payment("11.00"))
    shop.work(until="issue-documents")
    shop.operator().resolve(shop.entry(), reference="transfer 7")
    after_order.withdraw(shop.system, BY, "A-1", "payment", "bank-1")
    shop.work()
    assert (instruction(shop)[0]["collect_amount"], causes(shop)) == ("11.00", [])


@pytest.mark.parametrize("address", [None, "2 New Road"], ids=["as it is", "as an earlier version was"])
def test_goods_that_a_stalled_worker_instructs_after_all_are_to_be_stopped(shop, monkeypatch, address):
    files = type(shop.adapters.files)

    def stall(*arguments):
        monkeypatch.undo()
        shop.submit(a_refund(lines=mugs(1)))
        shop.clock.advance(minutes=10)
        shop.timers()
        shop.clock.advance(minutes=1)
        monkeypatch.setattr(files, "create", wake_first)
        shop.work()
        return files.create(*arguments)

    def wake_first(*arguments):
        monkeypatch.undo()
        shop.adapters.files.create(paths.shipping_instruction("A-1"), whole_order)
        return files.create(*arguments)

    shop.submit(an_order())
    shop.work(until="issue-documents")
    details = shop.ledger.read("A-1").details
    instructed = details.but(ship_to=Party(address=address)) if address else details
    whole_order = render_instruction(instructed, {"MUG": 2}, None)
    monkeypatch.setattr(files, "create", stall)
    shop.system.steps.handle("issue-documents", shop.take("issue-documents"))

    assert (quantities(shop), causes(shop)) == (["2"], ["refunded goods may still ship"])


def test_a_refund_keeps_the_line_at_whose_price_it_was_granted(make_shop):
    shop = make_shop(refund_approval_above="GBP=10")
    fulfil(shop, an_order(lines=mugs(1, unit_price="20.00") + mugs(2, unit_price="3.00")))
    fulfil(shop, a_refund("dear", lines=mugs(1, line=1, never_sent=False)))
    fulfil(shop, a_refund("cheap", lines=mugs(1, never_sent=False)))

    shop.operator().approve(shop.entry())
    shop.work()

    assert (shop.charged(), causes(shop)) == (3, [])


def test_goods_that_were_sent_though_refunded_can_come_back_after_a_cancellation(shop):
    shop.count({"MUG": 2})
    fulfil(shop, an_order(), a_refund(lines=mugs(2), amount="1.00"))
    fulfil(shop, a_shipment(lines=mugs(2)))
    cancel(shop)

    shop.operator().approve(shop.entry())
    shop.work()

    assert shop.available() == 2


def test_a_return_is_one_though_the_workers_clock_was_ahead(shop):
    shop.clock.advance(minutes=1)
    fulfil(shop, an_order())
    shop.clock.advance(seconds=-20)
    fulfil(shop, a_refund(lines=mugs(1, never_sent=False)))
    assert (account_of(shop.ledger.read("A-1")).lines[0].returned, causes(shop)) == (1, [])


def test_an_amendment_that_shuffles_the_lines_leaves_a_refund_its_own(shop):
    lines = mugs(1, unit_price="20.00") + mugs(1, unit_price="3.00")
    fulfil(shop, an_order(lines=lines), a_refund(lines=mugs(1, line=1)))
    fulfil(shop, an_order(version=2, lines=lines[::-1], ship_to={"address": "2 New Road"}))
    shop.operator().approve(shop.entry())

    fulfil(shop, a_refund("second", lines=mugs(1, never_sent=False)))

    assert (shop.charged(), causes(shop), instruction(shop)[0]["address"]) == (0, [], "2 New Road")


# Entries


def test_a_cancellation_names_no_amount_while_a_refund_is_unexplained(stripe_shop, account):
    shop, first = stripe_shop, account.authorise(900)
    account.shop_captures(first, 900)
    shop.submit(an_order(payment={"kind": "capture", "id": first}))
    fulfil(shop, an_order(version=2, payment={"kind": "paid"}), a_cancellation())
    account.refund_in_dashboard(first, 100)

    shop.operator().resolve(shop.entry(), reference="dashboard", amount=Decimal(1))
    shop.work()

    assert causes(shop) == ["unexplained refund"]


def test_an_entry_says_what_is_owed_once_a_cancellation_has_changed_that(shop):
    fulfil(shop, an_order(payment={"kind": "awaiting"}), a_payment("9.00"))
    fulfil(shop, a_payment("8.50", "bank-2"))
    after_order.withdraw(shop.system, BY, "A-1", "payment", "bank-1")
    fulfil(shop, a_refund(amount="2.00"))
    assert "GBP 1.50 is owed" in shop.entry().reason

    cancel(shop)

    assert "GBP 2.00 is owed" in shop.entry().reason


# Emails


def test_nobody_is_asked_to_pay_a_slip_that_they_have_paid_and_had_refunded(stripe_shop, account):
    slip = account.konbini(2200)
    stripe_shop.submit(in_yen(payment={"kind": "awaiting", "id": slip}))
    stripe_shop.work(until="request-payment")
    account.pay_at_konbini(slip)
    account.refund_in_dashboard(slip)
    look(stripe_shop)
    assert letters(stripe_shop, "request-payment") == []


def test_nobody_is_asked_to_pay_what_has_just_been_paid(shop):
    shop.submit(an_order(payment={"kind": "awaiting"}))
    shop.work(until="request-payment")
    shop.submit(a_payment("9.00"))
    shop.deliver("request-payment")
    assert letters(shop, "request-payment") == []


def test_the_cancellation_email_does_not_add_a_refund_to_its_own_record(make_stripe_shop, account):
    shop = make_stripe_shop(refund_approval_above="GBP=5")
    paid = account.paid_in_checkout(900)
    fulfil(shop, an_order(payment={"kind": "paid", "id": paid}), a_cancellation())
    shop.operator().resolve(shop.entry(), reference="dashboard")
    account.refund_in_dashboard(paid)

    look(shop)

    assert causes(shop) == ["unexplained refund"]
    assert "£9.00" in letter(shop, "send-correction")


# Refunds at the gateway


def test_a_corrected_request_owns_the_refund_that_it_makes(stripe_shop, account, intent):
    stripe_shop.submit(a_refund(amount="0.20"))
    after_order.withdraw(stripe_shop.system, BY, "A-1", "refund", "return-1")
    fulfil(stripe_shop, a_refund(amount="2.00"))
    assert (refunds(account), causes(stripe_shop), balance(stripe_shop)) == ([200], [], 0)


def test_a_report_of_a_refund_that_is_credited_already_asks_for_no_money(stripe_shop, account, intent):
    account.refund_in_dashboard(intent, 200)
    look(stripe_shop)
    stripe_shop.submit(a_refund(account.refunds[0]["id"], amount="2.00"))
    assert causes(stripe_shop) == []


@pytest.mark.parametrize("is_credited_first", [True, False])
def test_a_report_of_a_large_refund_in_the_dashboard_is_asked_about_and_not_refused(
    stripe_shop, account, intent, is_credited_first
):
    shop, before = stripe_shop, stripe_shop.available()
    account.refund_in_dashboard(intent)
    if is_credited_first:
        look(shop)
    fulfil(shop, a_refund(lines=mugs(2, restock=True, never_sent=False), already_made=True))
    assert causes(shop) == ["refunded outside Daicho", "unexplained refund"]

    shop.operator().resolve(*shop.entries(cause="unexplained refund"), reference="the same")
    shop.work()

    assert (refunds(account), balance(shop), shop.available() - before) == ([900], 0, 2)


def test_a_refund_that_is_reported_as_made_and_has_failed_is_repaid_once(stripe_shop, account, intent):
    shop = stripe_shop
    account.refund_in_dashboard(intent, 200)
    payment_news.look_for_news(shop.system)
    account.fail_refund(account.refunds[0]["id"])
    look(shop)
    fulfil(shop, a_refund(amount="2.00", already_made=True))
    shop.operator().resolve(shop.entry(), reference="the same")
    shop.work()
    assert (causes(shop), balance(shop)) == (["refund failed"], -2)

    shop.operator().resolve(shop.entry(), reference="dashboard")
    account.refund_in_dashboard(intent, 200)
    look(shop)
    shop.operator().resolve(shop.entry(), reference="the same")
    shop.work()

    assert (causes(shop), balance(shop)) == ([], 0)


def test_a_repayment_that_fails_before_daicho_sees_it_is_owed_again(stripe_shop, account, intent):
    fulfil(stripe_shop, a_payment("3.00"))
    account.refund_in_dashboard(intent, 300)
    stripe_shop.operator().resolve(stripe_shop.entry(), reference=account.refunds[0]["id"])
    account.fail_refund(account.refunds[0]["id"])

    look(stripe_shop)

    assert (balance(stripe_shop), len(stripe_shop.entries())) == (-3, 1)


@pytest.mark.parametrize("repaid", [300, 900], ids=["less than the rest", "as much as the rest"])
def test_a_cancellation_does_not_take_an_earlier_repayment_for_its_own(stripe_shop, account, intent, repaid):
    fulfil(stripe_shop, a_payment(Decimal(repaid) / 100))
    stripe_shop.operator().resolve(stripe_shop.entry(), reference="dashboard")
    account.refund_in_dashboard(intent, repaid)

    cancel(stripe_shop)

    assert (causes(stripe_shop), stripe_shop.state()) == (["unexplained refund"], "cancelling")
    assert letters(stripe_shop, "send-correction") == []


def test_a_refund_in_the_dashboard_while_the_charge_ends_is_no_debt_of_the_customers(stripe_shop, account):
    shop, steps = stripe_shop, stripe_shop.system.steps
    shop.submit(an_order(payment=CARD))
    shop.work(until="charge-payment")
    job = steps.begin("charge-payment", shop.take("charge-payment"))
    ending = steps.perform(job)
    account.refund_in_dashboard(next(iter(account.intents)), 200)
    payment_news.look_for_news(shop.system)

    steps.finish(job, ending)
    shop.work()

    assert (shop.state(), causes(shop), balance(shop)) == ("completed", ["refunded outside Daicho"], 0)


def test_reconcile_reads_a_transfer_that_was_never_read(stripe_shop, account, daicho, monkeypatch):
    def refuse(*_):
        raise Permanent("refused")

    shop, transfer = stripe_shop, account.bank_transfer(2200)
    account.transfer(transfer, 1500)
    with monkeypatch.context() as refusing:
        refusing.setattr(type(shop.system.gateways.named("stripe")), "look_up", refuse)
        fulfil(shop, in_yen(payment={"kind": "awaiting", "id": transfer}), a_cancellation())
    shop.operator().resolve(shop.entry(), needless=True)
    shop.work()

    daicho(shop, "reconcile", status=3)

    assert "JPY 1500 is owed" in shop.entry().reason


def test_news_of_a_replaced_payment_that_was_captured_reaches_its_order(stripe_shop, account):
    first = account.authorise(900)
    account.shop_captures(first, 900)
    fulfil(stripe_shop, an_order(payment={"kind": "capture", "id": first}), an_order(version=2, payment=CARD))
    assert causes(stripe_shop) == ["surplus payment"]

    account.refund_in_dashboard(first)
    look(stripe_shop)

    assert (causes(stripe_shop), balance(stripe_shop)) == ([], 0)


def test_an_entry_closes_once_a_refund_in_the_dashboard_leaves_nothing_owed(stripe_shop, account, intent):
    shop, account.refund_status = stripe_shop, "failed"
    fulfil(shop, a_refund(amount="9.00"))
    account.refund_status = "succeeded"
    account.refund_in_dashboard(intent)
    look(shop)
    shop.operator().approve(*shop.entries(cause="unexplained refund"))
    shop.work()

    shop.operator().discard(*shop.entries(cause="refund refused"))
    shop.work()

    assert (causes(shop), balance(shop)) == ([], 0)


def test_a_request_that_awaits_approval_moves_no_return_to_another_tax_rate(make_shop):
    shop = make_shop(refund_approval_above="GBP=10")
    postage = {"sku": "POST", "kind": "fee", "quantity": 1, "unit_price": "12.00", "tax_rate": "0.2"}
    fulfil(shop, an_order(lines=[*mugs(1, unit_price="6.00", tax_rate="0"), postage]))

    fulfil(shop, a_refund("goodwill", amount="12.00"), a_refund("mug", lines=mugs(1, never_sent=False)))

    [granted] = account_of(shop.ledger.read("A-1")).granted
    assert [(band.rate, band.amount, band.tax) for band in granted.grant.bill.bands] == [(0, 6, 0)]

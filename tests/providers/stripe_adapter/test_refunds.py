"""Refunds happen once, whatever Stripe loses, replays or forgets."""

from decimal import Decimal

import pytest

from shared.domain.outcomes import Permanent, Transient
from shared.ports.payments import RefundStatus


@pytest.fixture
def paid(account):
    return account.paid_in_checkout(1250)


@pytest.fixture
def refund(payments, paid):
    return lambda tag="R-1": payments.refund(paid, tag, Decimal(4))


def amounts(account):
    return [it["amount"] for it in account.refunds]


def test_a_refund_takes_two_requests(refund, stripe_server):
    assert refund().refunded == 4
    assert [it.operation for it in stripe_server.exchanges] == ["retrieve", "refund"]


@pytest.mark.parametrize("forgotten", [False, True])
@pytest.mark.parametrize(
    "fault",
    [
        lambda server: server.lose_reply("refund"),
        lambda server: server.replay_500("refund"),
        lambda server: server.replay_500("refund", took_effect=False),
    ],
    ids=["lost reply", "500 after the refund", "500 before it"],
)
def test_a_partial_refund_happens_once_through_a_fault(refund, account, stripe_server, fault, forgotten):
    fault(stripe_server)
    with pytest.raises(Transient):
        refund()
    if forgotten:
        stripe_server.forget_keys()
    assert (refund().refunded, amounts(account)) == (4, [400])


@pytest.mark.parametrize("stored_errors", [0, 1, 2])
def test_a_worker_that_stalls_after_its_read_does_not_refund_again(
    refund, account, stripe_server, stored_errors
):
    def another_worker():
        for _ in range(stored_errors):
            stripe_server.replay_500("refund", took_effect=False)
        for _ in range(stored_errors):
            with pytest.raises(Transient):
                refund()
        refund()

    stripe_server.before("refund", another_worker)
    assert (refund().refunded, amounts(account)) == (4, [400])


@pytest.mark.parametrize("end", ["fail_refund", "cancel_refund"])
def test_a_refund_that_failed_is_never_made_again(refund, account, stripe_server, end):
    account.refund_status = "pending"
    record = refund()
    assert (record.refunded, record.refundable) == (0, Decimal("8.50"))
    getattr(account, end)(record.refund_tagged("R-1").id)
    stripe_server.forget_keys()
    record = refund()
    assert (record.refund_tagged("R-1").status, record.refundable) == (RefundStatus.FAILED, Decimal("12.50"))
    assert amounts(account) == [400]


def test_a_konbini_refund_is_pending_until_it_reaches_the_bank_and_can_fail_later(payments, account):
    voucher = account.konbini(1200)
    account.pay_at_konbini(voucher)
    [made] = payments.refund(voucher, "R-1", None).refunds
    statuses = [made.status]
    for step in (account.give_bank_details, lambda _: account.settle_refunds(), account.fail_refund):
        step(made.id)
        statuses.append(payments.look_up(voucher).refund_tagged("R-1").status)
    assert statuses == ["pending", "pending", "succeeded", "failed"]


def test_dashboard_refunds_have_no_tag_and_do_not_hide_an_earlier_one(
    payments, refund, account, paid, stripe_server
):
    refund()
    for _ in range(11):
        account.refund_in_dashboard(paid, 50)
    stripe_server.forget_keys()
    assert [it.tag for it in refund().refunds] == ["R-1"] + [None] * 11
    assert payments.refund(paid, "rest", None).refund_tagged("rest").amount == 3


def test_a_dashboard_refund_at_the_last_moment_is_named(refund, account, paid, stripe_server):
    stripe_server.before("refund", lambda: account.refund_in_dashboard(paid, 1000))
    with pytest.raises(Permanent, match=r"^more than is refundable"):
        refund()


def test_a_disputed_payment_is_refunded_only_once_the_dispute_is_won(payments, refund, account, paid):
    assert not payments.look_up(paid).disputed
    account.dispute(paid)
    assert payments.look_up(paid).disputed
    for _ in range(2):
        with pytest.raises(Permanent, match=r"^payment is disputed"):
            refund()
    account.win_dispute(paid)
    assert (refund().refunded, amounts(account)) == (4, [400])

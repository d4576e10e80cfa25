"""What every payment gateway promises."""

from contextlib import closing
from decimal import Decimal

import pytest

from shared.adapters.azure.storage import Storage
from shared.adapters.embedded.database import Database
from shared.adapters.embedded.payments import SandboxPayments
from shared.adapters.embedded.table import SqliteTable
from shared.domain.outcomes import Permanent, Reason
from shared.ports.payments import PaymentRecord, PaymentStatus
from tests.providers.samples import a_capture, a_charge, pay, race

PRICE = Decimal("12.50")


@pytest.fixture(params=["sandbox on sqlite", "sandbox on azure", "stripe"])
def gateway(request):
    return request.param


@pytest.fixture
def payments(gateway, request, tmp_path):
    if gateway == "stripe":
        yield request.getfixturevalue("stripe_server").adapter()
    elif gateway == "sandbox on azure":
        yield SandboxPayments(Storage(request.getfixturevalue("azure_storage")).table("sandbox"))
    else:
        with closing(Database(tmp_path / "daicho.db")) as database:
            yield SandboxPayments(SqliteTable(database, "sandbox"))


@pytest.fixture
def authorisation(gateway, request):
    return request.getfixturevalue("stripe_server").account.authorise(2000) if gateway == "stripe" else "pi_1"


@pytest.fixture(params=["charge", "capture"])
def charge(request, authorisation):
    return a_charge() if request.param == "charge" else a_capture(authorisation)


def test_prepare_takes_no_money(payments, charge):
    record = payments.look_up(payments.prepare(charge, "k1"))
    assert (record.status, record.taken) == (PaymentStatus.OPEN, 0)


def test_one_key_prepares_one_payment(payments):
    first = pay(payments, a_charge())
    assert payments.prepare(a_charge(), "A-1") == first.id != payments.prepare(a_charge(), "another key")
    assert payments.look_up(first.id) == first


def test_a_payment_is_taken_once_whatever_the_key(payments, charge):
    payment_id = payments.prepare(charge, "k1")
    taken = PaymentRecord(payment_id, PaymentStatus.TAKEN, "A-1", "GBP", PRICE)
    assert [payments.confirm(payment_id, charge, key) for key in ("k1", "k1", "k2")] == [taken] * 3
    assert list(payments.books()) == [payments.look_up(payment_id)] == [taken]


def test_an_authorisation_names_no_order_until_one_uses_it(payments, authorisation):
    assert payments.look_up(authorisation).order_id is None
    assert payments.cancel(authorisation, "k1").status == PaymentStatus.CANCELLED
    assert list(payments.books()) == []


def test_a_second_order_cannot_use_the_payment_of_the_first(payments, authorisation):
    first = pay(payments, a_capture(authorisation))
    assert pay(payments, a_capture(authorisation, "1.00", order_id="A-2")) == first

    prepared = payments.prepare(a_charge(), "k1")
    record = payments.confirm(prepared, a_capture(prepared, order_id="A-2"), "k2")
    assert (record.status, record.order_id) == (PaymentStatus.OPEN, "A-1")


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        ("pm_card_chargeDeclined", Reason.CARD_DECLINED),
        ("pm_card_authenticationRequired", Reason.PAYMENT_NEEDS_CUSTOMER),
    ],
)
def test_a_decline_is_returned_and_stays(payments, method, reason):
    record = pay(payments, a_charge(method))
    assert record == PaymentRecord(record.id, PaymentStatus.DECLINED, "A-1", "GBP", decline=reason)
    assert payments.confirm(record.id, a_charge(), "k2") == payments.look_up(record.id) == record
    assert payments.cancel(record.id, "k3") == PaymentRecord(record.id, PaymentStatus.CANCELLED, "A-1", "GBP")


def test_a_cancelled_payment_is_never_taken(payments, charge):
    payment_id = payments.prepare(charge, "k1")
    cancelled = payments.cancel(payment_id, "k2")
    assert (cancelled.status, cancelled.taken) == (PaymentStatus.CANCELLED, 0)
    assert payments.confirm(payment_id, charge, "k3") == payments.cancel(payment_id, "k4") == cancelled


def test_cancel_leaves_a_taken_payment_and_refund_an_open_one(payments, charge):
    payment_id = payments.prepare(charge, "k1")
    untouched = payments.look_up(payment_id)
    assert payments.refund(payment_id, "k2") == untouched
    taken = payments.confirm(payment_id, charge, "k3")
    assert payments.cancel(payment_id, "k4") == taken


def test_a_refund_happens_once_and_is_not_taken_again(payments, charge):
    payment_id = pay(payments, charge).id
    refunded = PaymentRecord(payment_id, PaymentStatus.TAKEN, "A-1", "GBP", PRICE, PRICE)
    assert [payments.refund(payment_id, key) for key in ("k2", "k2", "k3")] == [refunded] * 3
    assert payments.confirm(payment_id, charge, "k4") == refunded
    assert list(payments.books()) == [refunded]


def test_a_payment_that_is_not_in_the_books_is_permanent(payments):
    with pytest.raises(Permanent, match="unknown payment"):
        payments.look_up(payments.prepare(a_charge(), "k1") + "0")


def test_the_order_id_and_the_key_are_any_text(payments):
    order_id = "注文 1&metadata[x]=/?#" + "長" * 100
    assert pay(payments, a_charge(amount="1200", currency="JPY", order_id=order_id)).order_id == order_id


def test_racing_attempts_take_once_and_refund_once(payments, charge):
    payment_id = payments.prepare(charge, "k")
    assert {it.taken for it in race(lambda n: payments.confirm(payment_id, charge, f"c{n}"))} == {PRICE}
    assert {it.refunded for it in race(lambda n: payments.refund(payment_id, f"r{n}"))} == {PRICE}


def test_a_racing_confirm_and_cancel_agree_on_who_won(payments, charge):
    payment_id = payments.prepare(charge, "k")
    records = race(
        lambda n: (
            payments.cancel(payment_id, f"k{n}") if n % 2 else payments.confirm(payment_id, charge, f"k{n}")
        )
    )
    assert set(records) == {payments.look_up(payment_id)}
    assert records[0].status in (PaymentStatus.TAKEN, PaymentStatus.CANCELLED)

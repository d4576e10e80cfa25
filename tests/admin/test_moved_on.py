"""Restoring an older ledger after orders went on, against the stand-ins for Stripe and a relay."""

import pytest

from ops.backup.archive import reading
from ops.backup.export import export
from ops.backup.restore import restore
from ops.reconcile import reconcile
from shared.domain.outcomes import Kind
from shared.engine.actor import Actor
from tests.harness import a_cancellation, an_order
from tests.tasks import Task

BY = Actor("operator-1", "testing")
ORDER = an_order(payment={"kind": "charge", "customer": "cus_1", "method": "pm_card_visa"})


class World:
    """The gateway, the relay and the documents outlive the ledger, which is either replaced or lost."""

    def __init__(self, make_shop, stripe, relay, path, *, ledger_is_lost):
        self._make_shop, self.stripe, self.relay, self._path = make_shop, stripe, relay, path
        self._ledger_is_lost = ledger_is_lost
        self.shop = self._connected(make_shop())

    def _connected(self, shop):
        shop.adapters.payments, shop.adapters.mail = self.stripe.adapter(), self.relay.adapter()
        return shop

    def export(self):
        export(self.shop.system, self._path)
        self.shop.clock.advance(seconds=1)

    def restore(self):
        self.stripe.forget_keys()
        if self._ledger_is_lost:
            files, self.shop = self.shop.adapters.files, self._connected(self._make_shop(stock={}))
            self.shop.adapters.files = files
        for task in Task:
            self.shop.operator().pause(task)
        self.shop.clock.advance(seconds=1)
        with reading(self._path) as archive:
            return restore(self.shop.system, archive, BY, replace=True).orders

    def resume(self):
        for task in Task:
            self.shop.operator().resume(task)
        self.shop.wait(seconds=5)

    def resolve_the_mail_as_sent(self):
        assert self.shop.entry().kind is Kind.IN_DOUBT
        self.shop.operator().resolve(self.shop.entry(), sent=True)
        assert reconcile(self.shop.system).findings == []


@pytest.fixture(params=["replaced", "lost"])
def world(request, make_shop, stripe_server, smtp_server, tmp_path):
    lost = request.param == "lost"
    return World(make_shop, stripe_server, smtp_server, tmp_path / "daicho.zip", ledger_is_lost=lost)


def exported_before(world, task):
    world.shop.submit(ORDER)
    world.shop.work(until=task)
    world.export()
    world.shop.work()


@pytest.mark.parametrize("task", [Task.RESERVE_STOCK, Task.CHARGE_PAYMENT])
def test_the_gateways_payment_is_adopted(world, task):
    exported_before(world, task)
    assert world.restore().adopted == ["A-1"]
    assert "it was charged before billing had its turn" in {
        it.problem for it in reconcile(world.shop.system).findings
    }
    world.resume()
    assert world.shop.operation(Task.ISSUE_DOCUMENTS).took_effect
    assert (len(world.stripe.calls("create")), world.shop.charged(), world.shop.available()) == (1, 9, 98)


def test_an_amendment_keeps_the_adopted_payment(world):
    exported_before(world, Task.CHARGE_PAYMENT)
    world.restore()
    world.shop.submit(ORDER | {"version": 2})
    world.resume()
    assert world.shop.operation(Task.CHARGE_PAYMENT).took_effect
    assert world.shop.charged() == 9


def test_an_adopted_payment_is_refunded_if_the_order_is_cancelled_before_billing(world):
    exported_before(world, Task.CHARGE_PAYMENT)
    world.restore()
    world.shop.submit(a_cancellation())
    world.resume()
    assert (world.shop.charged(), world.shop.available()) == (0, 100)


@pytest.mark.parametrize("task", [Task.RESERVE_STOCK, Task.ISSUE_DOCUMENTS, Task.SEND_CONFIRMATION])
def test_mail_that_may_have_left_waits_for_a_person(world, task):
    exported_before(world, task)
    world.restore()
    world.resume()
    assert len(world.relay.messages) == 1
    world.resolve_the_mail_as_sent()


def test_an_order_that_was_never_paid_is_mailed_without_a_question(world):
    world.shop.submit(ORDER)
    world.export()
    assert world.restore().moved_on == []
    world.resume()
    assert (world.shop.state(), len(world.relay.messages)) == ("completed", 1)


def test_a_cancellation_since_the_export_refunds_and_mails_once(world):
    def cancel():
        world.shop.submit(a_cancellation())
        world.shop.operator().approve(world.shop.entry())

    exported_before(world, None)
    cancel()
    world.shop.work()
    assert world.restore().moved_on == ["A-1"]
    assert reconcile(world.shop.system).findings
    cancel()
    world.resume()
    assert (len(world.stripe.calls("refund")), len(world.relay.messages)) == (1, 2)
    world.resolve_the_mail_as_sent()


def came_after_the_export(world):
    world.export()
    world.shop.submit(ORDER)
    world.shop.work()
    return world.restore()


def test_an_order_that_came_after_the_export_is_in_the_register_and_in_reconcile(world):
    assert came_after_the_export(world).lost == ["A-1"]
    assert (world.shop.entry().order_id, world.shop.entry().cause) == ("A-1", "lost in a restore")
    assert any("unknown order" in it.problem for it in reconcile(world.shop.system).findings)


def test_a_lost_order_that_is_sent_again_is_charged_and_mailed_once(world):
    came_after_the_export(world)
    world.resume()
    world.shop.submit(ORDER, ORDER | {"version": 2})
    world.shop.work()
    assert (world.shop.charged(), len(world.relay.messages), world.shop.available()) == (9, 1, 98)
    world.resolve_the_mail_as_sent()


def test_the_command_says_what_moved_on_and_what_to_erase_again(shop, daicho, tmp_path):
    erase = ("erase", "--customer", "customer-A-1", "--reason", "asked", "--ticket", "T-9", "--yes")
    shop.submit(an_order())
    shop.work(until=Task.CHARGE_PAYMENT)
    daicho(shop, "export", path := tmp_path / "daicho.zip")
    shop.submit(an_order("CASH", payment={"kind": "paid"}), {"order_id": "BAD"})
    shop.wait(seconds=5)
    daicho(shop, *erase)
    daicho(shop, "pause", "--all", "--reason", "loss")
    for _ in range(2):
        said = daicho(shop, "restore", path, "--replace", "--reason", "loss", "--yes", status=3)
        assert all(it in said for it in ("payment for A-1", "Lost          CASH", "Erase again   T-9"))
    assert shop.files("rejected") == []
    assert "CASH" in daicho(shop, "dlq", "show", "CASH") + daicho(shop, "trace", "CASH")
    daicho(shop, "resume", "--all", "--reason", "loss")
    daicho(shop, *erase)
    assert (shop.state(), shop.charged(), shop.ledger.details("A-1")) == ("completed", 9, None)

"""Faults that the simulation found, each in its shortest form."""

from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from functools import partial

import pytest
from msgspec import structs, to_builtins

from daicho.domain.events import dump_json
from daicho.domain.outcomes import Action, Permanent, Transient
from daicho.engine.actor import Actor, Refused
from daicho.engine.restored import MOVED_ON
from daicho.engine.store import keys
from daicho.ports import Write
from daicho.runtime import timers
from daicho_orders import after_order, inventory
from daicho_orders.account import account_of
from daicho_orders.adapters import sandbox
from daicho_orders.adapters.table_stock import SKUS_PER_CHUNK
from daicho_orders.billing import notices
from daicho_orders.billing.gateway import OrderPayment
from daicho_orders.domain import paths
from daicho_orders.domain.states import State
from daicho_orders.ports.payments import Charge, PaymentRecord, PaymentStatus, RefundRecord, RefundStatus
from tests.harness import Harness, a_cancellation, an_event, an_order
from tests.library.backup.disaster import TABLES, Disaster, a_refund, mugs
from tests.simulation.deploys import LONGER_FLOW
from tests.tasks import Task

BY = Actor("operator-1", "testing")


def lose_the_next_reply(shop, monkeypatch, meanwhile):
    """The ledger's next write lands, `meanwhile` runs, and only then does the writer hear of a timeout."""
    table = shop.ledger.table

    def commit(partition, writes):
        monkeypatch.undo()
        table.commit(partition, writes)
        meanwhile()
        raise Transient("no reply")

    monkeypatch.setattr(table, "commit", commit)


def test_the_shops_cancellation_is_not_lost_behind_an_operators(shop):
    shop.submit(an_order())
    shop.work()
    shop.operator("aoi").cancel("A-1")
    operators_request = shop.entry()

    shop.submit(cancellation := a_cancellation())

    with pytest.raises(Refused, match="Look at it once more"):
        shop.operator("ben").discard(operators_request)
    assert shop.entry().origin.event_id == cancellation["id"]
    assert shop.entry().reason.startswith("/shop asked to cancel")
    shop.operator("ben").approve(shop.entry())
    shop.work()
    assert (shop.state(), shop.charged()) == (State.CANCELLED, 0)


@pytest.mark.parametrize("later_changes", [0, 20])
def test_an_action_whose_reply_was_lost_is_not_reported_as_refused(shop, monkeypatch, later_changes):
    shop.submit(an_order())

    def keep_the_order_busy():
        for _ in range(later_changes):
            shop.submit(an_order())

    lose_the_next_reply(shop, monkeypatch, keep_the_order_busy)
    shop.operator().cancel("A-1")

    shop.work()
    assert shop.state() == State.CANCELLED
    assert [note.what for note in shop.ledger.journal("A-1")] == ["cancel"]


def test_an_action_that_lands_in_the_middle_of_the_next_read_is_not_reported_as_refused(shop, monkeypatch):
    shop.submit(an_order(expected_total="1.00"))
    entry, table, under_way = shop.entry(), shop.ledger.table, []

    def time_out(partition, writes):
        under_way.extend(writes)
        monkeypatch.setattr(table, "query", land_between_pages)
        raise Transient("no reply")

    def land_between_pages(partition, prefix):
        monkeypatch.undo()
        first = next(table.query(partition, prefix))
        table.commit(partition, under_way)
        return [first, *table.query(partition, prefix, first.key)]

    monkeypatch.setattr(table, "commit", time_out)
    shop.operator().discard(entry)

    assert shop.entries() == []
    assert [note.what for note in shop.ledger.journal("A-1") if note.actor] == ["discard"]


def test_dead_letters_from_an_outage_do_not_put_off_the_sweep(shop):
    shop.submit(an_order())
    for _ in range(10):  # the broker gives up on each message, and the collector sends another
        shop.system.steps.recover(Task.RESERVE_STOCK, shop.take(Task.RESERVE_STOCK))
    shop.take(Task.RESERVE_STOCK)  # the last one is lost

    shop.wait(minutes=12)

    assert shop.state() == State.COMPLETED


def test_an_erasure_spares_what_arrives_after_it_began(shop, monkeypatch):
    shop.submit(an_order(expected_total="1.00"))
    shop.operator().discard(shop.entry())

    def the_order_arrives():
        shop.submit(an_order(), an_order(customer_id="another"))
        shop.work()

    lose_the_next_reply(shop, monkeypatch, the_order_arrives)
    shop.system.eraser.erase("A-1", BY)

    assert shop.files("shipping") == ["shipping-A-1.csv"]
    assert len(shop.files("mail")) == 1
    assert len(shop.files("rejected")) == len(shop.payloads(shop.entry())) == 1


def test_a_completed_order_stays_so_when_a_worker_with_a_longer_flow_meets_it(tmp_path):
    with closing(Harness(tmp_path, flow=LONGER_FLOW)) as new, closing(Harness(tmp_path)) as old:
        new.submit(an_order())
        for task in (Task.RESERVE_STOCK, Task.CHARGE_PAYMENT, Task.ISSUE_DOCUMENTS):
            new.deliver(task)
        old.work()
        assert old.state() == State.COMPLETED

        new.submit(an_order())

        assert new.state() == State.COMPLETED


def test_a_dead_letter_of_a_task_that_has_left_the_flow_is_audited(shop):
    shop.submit(an_order())
    shop.work()
    event = to_builtins(next(shop.system.trail.of_order("A-1")).event) | {"id": "A-1:0099", "type": "Gone"}
    shop.adapters.files.create(f"{paths.DEAD_LETTERS}/1.json", dump_json([event]))

    shop.timers()

    assert (shop.system.trail.find("A-1:0099").event.type, shop.entries()) == ("Gone", [])


def test_a_payload_whose_entry_never_committed_is_purged(shop):
    shop.submit(an_order(), an_order(customer_id="another"))
    shop.adapters.files.create(paths.rejected("00-0123456789ab", "f" * 12), b"personal")

    timers.purge(shop.system)
    assert len(shop.files("rejected")) == 2
    shop.clock.advance(days=1)
    timers.purge(shop.system)

    assert len(shop.files("rejected")) == len(shop.payloads(shop.entry())) == 1


def test_a_cancellation_tells_what_it_gave_back_of_a_payment_that_is_not_the_total(shop):
    gateway = shop.adapters.payments
    charge = Charge(shop.system.gateways.ledger_id, "A-1", Decimal("7.00"), "GBP", None)
    payment = gateway.confirm(gateway.prepare(charge, "1"), charge, "2")
    shop.submit(an_order(payment={"kind": "paid", "id": payment.id}), a_cancellation())
    shop.work()

    assert (shop.state(), shop.charged()) == (State.CANCELLED, 0)
    assert account_of(shop.ledger.read("A-1")).refunded == Decimal("7.00")


def test_a_damaged_order_does_not_keep_the_breakers_pause_on(shop):
    shop.system.pauses.trip(Task.RESERVE_STOCK, "an outage that has ended")
    shop.submit(an_order("A-1"), an_order("A-2"))
    shop.work()
    shop.ledger.table.commit(shop.ledger.partition("A-1"), [Write(keys.under(keys.ORDER, "A-1"), "damaged")])

    shop.wait(minutes=2)

    assert shop.state("A-2") == State.COMPLETED


def test_a_stalled_worker_does_not_put_back_an_older_shipping_instruction(shop, monkeypatch):
    def approve_address(version):
        shop.submit(an_order(version=version, ship_to={"address": f"House {version}"}))
        shop.operator().approve(shop.entry())

    def stall(*arguments):
        monkeypatch.undo()
        approve_address(3)
        shop.wait(minutes=5)
        shop.adapters.files.swap(*arguments)

    shop.submit(an_order())
    shop.work()
    approve_address(2)
    monkeypatch.setattr(shop.adapters.files, "swap", stall)

    shop.system.steps.handle("replace-instruction", shop.take("replace-instruction"))

    assert b"House 3" in shop.adapters.files.read(paths.shipping_instruction("A-1"))


def test_only_what_the_last_version_lacked_is_named_as_short(shop):
    shop.count({"MUG": 0, "CUP": 0})
    shop.submit(an_order())
    steps = shop.system.steps
    job = steps.begin(Task.RESERVE_STOCK, shop.take(Task.RESERVE_STOCK))
    shop.submit(an_order(version=2, lines=[{"sku": "CUP", "quantity": 1, "unit_price": "3"}]))
    steps.finish(job, steps.perform(job))
    shop.work()

    assert inventory.short_skus(shop.ledger.read("A-1")) == ["CUP"]


def test_a_cancelled_order_that_left_no_trace_does_not_run_after_a_restore(make_shop):
    disaster = Disaster(make_shop, TABLES)
    disaster.export()
    disaster.send(
        an_order("A-1"), an_order("A-2", email=None, placed_at=disaster.shop.clock.now().isoformat())
    )
    disaster.shop.operator().cancel("A-2")
    disaster.shop.work()

    disaster.recover()

    assert disaster.causes() == [MOVED_ON, MOVED_ON]


def test_an_amendment_takes_over_what_two_earlier_versions_hold(shop):
    shop.count({"MUG": 1, "CUP": 1})
    for version, skus in enumerate((["MUG"], ["CUP"], ["MUG", "CUP"]), 1):
        lines = [{"sku": sku, "quantity": 1, "unit_price": "3"} for sku in skus]
        shop.submit(an_order(version=version, lines=lines))
        shop.deliver(Task.RESERVE_STOCK)

    shop.work()

    assert (shop.state(), shop.available("MUG"), shop.available("CUP")) == (State.COMPLETED, 0, 0)


@pytest.mark.parametrize("amount", [2, 8], ids=["beside it", "leaving it no room"])
def test_a_refund_in_the_dashboard_counts_while_another_waits_for_approval(make_shop, amount):
    shop = make_shop(refund_approval_above={"GBP": 5})
    shop.submit(an_order(), an_event("RefundRequested", {"order_id": "A-1", "refund_id": "R", "amount": "6"}))
    shop.work()
    (payment,) = shop.payments()
    refunded = replace(payment, refunds=(RefundRecord("re_1", Decimal(amount), RefundStatus.SUCCEEDED),))

    shop.ledger.change(
        "A-1", partial(notices.take_note, payment=refunded, ledger_id=shop.system.gateways.ledger_id)
    )
    shop.work()

    assert account_of(shop.ledger.read("A-1")).refunded == amount


def test_a_refund_that_was_never_valued_can_only_be_replayed(make_shop):
    shop = make_shop(retry_attempts=1)
    shop.submit(an_order(), a_refund("R", "6"))
    shop.work(until="refund-part")
    shop.system.steps.begin("refund-part", shop.take("refund-part"))
    shop.wait(minutes=10)

    assert shop.entry().actions == (Action.REPLAY,)
    shop.operator().replay(shop.entry())
    shop.wait(seconds=10)

    assert (shop.charged(), shop.entries()) == (3, [])


def test_a_refund_whose_grant_was_stored_unanswered_is_not_granted_on_top_of_itself(shop, monkeypatch):
    shop.submit(an_order(), an_event("RefundRequested", {"order_id": "A-1", "refund_id": "R", "amount": "6"}))
    shop.work(until="refund-part")
    steps = shop.system.steps
    job = steps.begin("refund-part", shop.take("refund-part"))
    lose_the_next_reply(shop, monkeypatch, lambda: shop.submit(*[an_order()] * 20))

    steps.finish(job, steps.perform(job))
    shop.work()

    assert (shop.charged(), shop.entries()) == (3, [])
    assert shop.files("invoices") == ["invoice-A-1.pdf", "invoice-A-1.return-1.pdf"]


def test_a_restore_does_not_use_the_id_of_a_lost_event_again(make_shop):
    disaster = Disaster(make_shop, TABLES)
    disaster.send(an_order(email=None))
    disaster.shop.work()
    disaster.export()
    disaster.send(an_event("OrderShipped", {"order_id": "A-1", "shipment_id": "S"}), an_order("A-2"))
    disaster.shop.work()
    *_, lost = disaster.shop.system.trail.of_order("A-1")

    disaster.recover()

    *_, again = disaster.shop.system.trail.of_order("A-1")
    assert again.event.type == lost.event.type == "ShipmentNotified"
    assert again.event.id != lost.event.id


def test_a_refund_that_failed_before_a_loss_is_not_paid_again_unasked(make_shop, monkeypatch):
    disaster = Disaster(make_shop, TABLES)
    disaster.send(mugs(2))
    disaster.shop.work()
    disaster.export()
    with monkeypatch.context() as failing:
        failing.setattr(
            sandbox, "RefundRecord", lambda *it: RefundRecord(*it[:2], RefundStatus.FAILED, it[3])
        )
        disaster.send(a_refund("R-1", "4.00"))
        disaster.shop.work()
    disaster.shop.operator().resolve(disaster.shop.entry(), reference="bank transfer")

    disaster.recover(resend=[])
    disaster.shop.operator().discard(disaster.shop.entry())
    disaster.shop.operator("ben").approve(disaster.shop.entry())
    disaster.shop.work()

    assert "not at the gateway. Someone may have done this before the restore" in disaster.shop.entry().reason
    assert disaster.shop.charged() == 9


def test_a_refund_that_was_open_at_the_export_is_not_paid_again_unasked(make_shop, monkeypatch):
    def refuse(*_):
        raise Permanent("refused")

    disaster = Disaster(make_shop, TABLES)
    disaster.send(mugs(2), a_refund("R-1", "4.00"))
    disaster.shop.work(until="refund-part")
    steps = disaster.shop.system.steps
    with monkeypatch.context() as refusing:
        refusing.setattr(sandbox.SandboxPayments, "refund", refuse)
        job = steps.begin("refund-part", disaster.shop.take("refund-part"))
        ending = steps.perform(job)
    disaster.export()
    steps.finish(job, ending)
    disaster.shop.operator().resolve(disaster.shop.entry(), reference="bank transfer")
    disaster.shop.work()

    disaster.recover()
    disaster.let_go()

    assert (disaster.causes(), disaster.shop.charged()) == ([], 9)
    assert [document.bill.total for document in disaster.documents()] == [9, 4]


def test_a_restore_does_not_put_an_older_address_back_in_the_instruction(make_shop):
    def move_to(address, version):
        disaster.send(an_order(version=version, ship_to={"name": "Sam Sample", "address": address}))
        disaster.shop.operator().approve(disaster.shop.entry())

    disaster = Disaster(make_shop, TABLES)
    disaster.send(an_order())
    disaster.shop.work()
    move_to("2 Old Road", 2)
    disaster.export()
    move_to("3 New Road", 3)
    disaster.shop.work()

    disaster.recover(resend=[])
    disaster.let_go()

    assert b"3 New Road" in disaster.shop.adapters.files.read(paths.shipping_instruction("A-1"))


def test_a_transfer_for_an_order_that_names_anothers_payment_is_given_back(shop):
    paid = {"kind": "paid", "id": "pi_1"}
    shop.submit(an_order("A-2", payment=paid))
    shop.work()
    shop.submit(an_order(payment=paid))
    shop.submit(an_event("PaymentReceived", {"order_id": "A-1", "payment_id": "bank-1", "amount": "4"}))
    shop.work()

    assert shop.entry().cause == "payment belongs to another order"
    shop.operator().discard(shop.entry())
    shop.work()

    assert shop.entry().reason.startswith("refund by hand: GBP 4.00 is owed")


def test_an_order_that_the_export_holds_damaged_gets_new_event_ids(make_shop):
    disaster = Disaster(make_shop, TABLES)
    disaster.send(order := an_order())
    ledger = disaster.shop.ledger
    ledger.table.commit(ledger.partition("A-1"), [Write(keys.under(keys.ORDER, "A-1"), "damaged")])
    disaster.export()

    disaster.recover(resend=[order])

    assert "A-1:0001" not in [it.event.id for it in disaster.shop.system.trail.of_order("A-1")]
    assert disaster.causes() == [MOVED_ON]


def test_an_undo_that_leaves_the_flow_after_the_cancellation_is_reported(tmp_path):
    with closing(Harness(tmp_path, flow=LONGER_FLOW)) as old, closing(Harness(tmp_path)) as new:
        old.submit(an_order())
        old.deliver(Task.RESERVE_STOCK)
        old.deliver(Task.CHARGE_PAYMENT)
        old.system.steps.begin("award-points", old.take("award-points"))
        old.submit(a_cancellation())
        old.work()
        assert (old.state(), old.entries()) == (State.CANCELLED, [])

        new.submit(an_order())

        assert new.entry().task == "revoke-points"


def test_an_order_of_an_earlier_format_ships_the_goods_of_a_refund_that_was_withdrawn(shop):
    def as_format_2_left_it(stored):
        stored.order.terms = structs.replace(stored.order.terms, before_format_3=True)

    shop.submit(an_order())
    shop.ledger.change("A-1", as_format_2_left_it)
    refund = {"order_id": "A-1", "refund_id": "R", "lines": [{"sku": "MUG", "quantity": 2}]}
    shop.submit(an_event("RefundRequested", refund))
    after_order.withdraw(shop.system, BY, order_id="A-1", kind="refund", report_id="R")
    shop.clock.advance(seconds=1)
    shop.work()

    assert b"MUG" in shop.adapters.files.read(paths.shipping_instruction("A-1"))
    assert shop.entries() == []


def test_a_whole_shipment_that_is_withdrawn_after_an_erasure_goes_back_to_stock(shop):
    shop.submit(an_order())
    shop.work()
    shop.submit(an_event("OrderShipped", {"order_id": "A-1", "shipment_id": "S"}), a_cancellation("A-1"))
    shop.system.operator(BY).approve(shop.entry())
    shop.system.operator(BY).resolve(shop.entry(), reference="they stay out")
    shop.work()
    assert shop.system.eraser.erase("A-1", BY).details
    assert shop.available() == 98

    after_order.withdraw(shop.system, BY, order_id="A-1", kind="shipment", report_id="S")
    shop.work()

    assert shop.available() == 100


def test_an_instruction_of_format_2_lacks_the_goods_of_a_refund_that_came_at_the_same_moment(shop):
    def as_format_2_left_it(stored):
        stored.order.terms = structs.replace(stored.order.terms, before_format_3=True)
        stored.operation(Task.ISSUE_DOCUMENTS).checkpoint = None
        stored.facts["r1"].sequence = 0

    refund = {"order_id": "A-1", "refund_id": "R", "lines": [{"sku": "MUG", "quantity": 1}]}
    shop.submit(an_order(), an_event("RefundRequested", refund))
    shop.work()

    shop.ledger.change("A-1", as_format_2_left_it)

    assert account_of(shop.ledger.read("A-1")).instructed == {"MUG": 1}


def test_a_stalled_worker_reserves_no_more_for_a_cancelled_order_that_keeps_its_shipped_goods(shop):
    skus = [f"S{number:03d}" for number in range(SKUS_PER_CHUNK + 1)]
    shop.count(dict.fromkeys(skus, 1))
    shop.submit(an_order(lines=[{"sku": sku, "quantity": 1, "unit_price": "1.00"} for sku in skus]))
    shop.system.steps.begin("reserve-stock", shop.take("reserve-stock"))
    key, stock = inventory.reservation_key("A-1", "v1"), shop.adapters.stock
    stock.reserve(key, dict.fromkeys(skus[:-1], 1))  # the worker stalls after its first transaction
    shipment = {"order_id": "A-1", "shipment_id": "S", "lines": [{"sku": skus[0], "quantity": 1}]}
    shop.submit(an_event("OrderShipped", shipment), a_cancellation())
    shop.operator().approve(*shop.entries(task="cancel"))
    shop.wait(minutes=10)
    assert shop.state() == State.CANCELLED

    with pytest.raises(Permanent, match="already released"):
        stock.reserve(key, dict.fromkeys(skus, 1))

    assert [sku for sku in skus if not shop.available(sku)] == [skus[0]]


def test_an_amendment_is_not_short_of_what_a_stalled_worker_reserves_for_the_same_order(shop, monkeypatch):
    shop.count({"MUG": 3})
    shop.submit(an_order())
    shop.system.steps.begin("reserve-stock", shop.take("reserve-stock"))
    shop.submit(an_order(version=2, lines=[{"sku": "MUG", "quantity": 3, "unit_price": "4.50"}]))
    stock = shop.adapters.stock

    def reserve_after_the_stalled_worker(key, goods):
        monkeypatch.undo()
        assert stock.reserve(inventory.reservation_key("A-1", "v1"), {"MUG": 2}) == []
        return stock.reserve(key, goods)

    monkeypatch.setattr(stock, "reserve", reserve_after_the_stalled_worker)
    shop.wait(minutes=10)

    assert (shop.state(), shop.available("MUG")) == (State.COMPLETED, 0)


def test_a_stalled_worker_reserves_nothing_once_a_return_has_been_restocked(shop):
    shop.submit(an_order())
    shop.system.steps.begin("reserve-stock", shop.take("reserve-stock"))
    shop.operator().pause("release-stock")
    shop.submit(an_event("OrderShipped", {"order_id": "A-1", "shipment_id": "S"}), a_cancellation())
    shop.operator().approve(*shop.entries(task="cancel"))
    shop.wait(minutes=10)
    shop.operator().approve(*shop.entries(cause="shipment of a cancelled order"))
    shop.wait(minutes=10)

    with pytest.raises(Permanent, match="already released"):
        shop.adapters.stock.reserve(inventory.reservation_key("A-1", "v1"), {"MUG": 2})

    assert shop.available("MUG") == 100


def test_each_payment_that_one_attempt_claims_has_a_key_of_its_own(shop, monkeypatch):
    """A gateway answers a key that it has seen with its first answer, which was about another payment."""
    keys, claim = [], shop.adapters.payments.claim

    def claim_and_note(payment_id, charge, key):
        keys.append(key)
        return claim(payment_id, charge, key)

    monkeypatch.setattr(shop.adapters.payments, "claim", claim_and_note)
    shop.submit(an_order())
    job = shop.system.steps.begin("reserve-stock", shop.take("reserve-stock"))
    payment = OrderPayment(job, shop.system.gateways)

    for payment_id in ("pi_1", "pi_2"):
        payment.claimed(PaymentRecord(payment_id, PaymentStatus.TAKEN))

    assert len(set(keys)) == 2

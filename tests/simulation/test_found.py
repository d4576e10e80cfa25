"""Faults that the simulation found, each in its shortest form."""

import pytest

from shared.domain.outcomes import Transient
from shared.domain.states import State
from shared.engine.actor import Actor, Refused
from tests.harness import a_cancellation, an_order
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
    assert shop.state() is State.CANCELLED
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

    assert shop.state() is State.COMPLETED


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

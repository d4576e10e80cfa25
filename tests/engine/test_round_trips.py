"""On Azure the cost is round trips. docs/performance.md quotes these counts."""

from collections import Counter

import pytest

from app.adapters import Adapters
from app.wiring import System
from shared.domain.outcomes import Done
from tests.harness import Flaky, an_order
from tests.tasks import Task


@pytest.fixture
def trips(shop):
    """Returns the calls made to each store since it was last asked."""
    spies = {}

    def table(name):
        return spies.setdefault(name, Flaky(Adapters.table(shop.adapters, name)))

    shop.adapters.table = table
    del shop.adapters.own_stock
    shop.system = System(shop.settings, shop.adapters)
    spies |= {port: shop.flaky(port) for port in ("queues", "topic", "files")}
    # One is read once a process, and the other is cached for a few seconds, so no order pays for them.
    _ = shop.system.intake, shop.system.pauses.all()

    def since_last_asked():
        counts = Counter({name: spy.calls.total() for name, spy in spies.items()})
        for spy in spies.values():
            spy.calls.clear()
        return dict(+counts)

    since_last_asked()
    return since_last_asked


def test_a_step_costs_four_ledger_round_trips_and_a_duplicate_two(shop, trips):
    shop.system.effects[Task.RESERVE_STOCK] = lambda job: Done()
    shop.submit(an_order())
    message = shop.take(Task.RESERVE_STOCK)
    trips()

    shop.system.steps.handle(Task.RESERVE_STOCK, message)
    assert trips() == {"ledger": 4, "queues": 1, "topic": 1}

    shop.system.steps.handle(Task.RESERVE_STOCK, message)
    assert trips() == {"ledger": 2}

    shop.submit(an_order())
    assert trips() == {"ledger": 2, "control": 1}


def test_the_payment_checkpoint_adds_one(shop, trips):
    shop.submit(an_order())
    ledger = {"intake": trips()["ledger"]}
    for task in list(Task)[:4]:
        shop.deliver(task)
        ledger[task.value] = trips()["ledger"]

    assert ledger == {
        "intake": 3,
        "reserve-stock": 4,
        "charge-payment": 5,
        "issue-documents": 4,
        "send-confirmation": 4,
    }


def test_what_a_whole_order_costs(shop, trips):
    assert shop.system.gateways.ledger_id  # a process reads it once
    trips()
    shop.submit(an_order())
    shop.work()

    cost = trips()
    del cost["sandbox"]
    assert cost == {"ledger": 20, "control": 1, "stock": 2, "audit": 5, "files": 3, "queues": 4, "topic": 5}


def test_status_reads_the_same_rows_however_many_orders_have_finished(shop):
    def rows_read_after(orders):
        shop.submit(
            *(
                an_order(f"B-{number}", lines=[{"sku": "X", "kind": "fee", "quantity": 1, "unit_price": 0}])
                for number in orders
            )
        )
        shop.work()
        shop.timers()
        return len(list(shop.ledger.rows("live|"))), shop.system.overview().orders

    shop.system.effects[Task.ISSUE_DOCUMENTS] = shop.system.effects[Task.SEND_CONFIRMATION] = lambda job: (
        Done()
    )
    assert rows_read_after(range(200)) == (32, {"completed": 200})
    assert rows_read_after(range(200, 600)) == (32, {"completed": 600})

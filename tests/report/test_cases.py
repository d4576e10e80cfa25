"""What a report covers, and what it makes of less usual histories."""

import pytest

from ops.report import Scope, as_markdown, figures, investigate
from shared.domain import paths
from shared.domain.outcomes import InDoubt, Permanent, Transient
from shared.ports.payments import Charge
from tests.harness import a_cancellation, an_order
from tests.report.reading import read
from tests.report.staged import at
from tests.tasks import Task

DOWN = Transient("stock service unavailable")


def figures_of(shop, **scope):
    return figures(investigate(shop.system, Scope(**scope)))


@pytest.mark.parametrize(
    ("scope", "orders"),
    [
        (Scope(task="issue-documents"), ["P-1", "M-1"]),
        (Scope(order_id="X-1"), ["X-1", "X-1"]),
        (Scope(ticket="INC-42"), ["A-1", "A-2", "A-3"]),
        (Scope(ticket="CHG-7"), ["P-1"]),
        (Scope(until=at(0.5)), ["R-1"]),
        (Scope(since=at(32), until=at(41)), ["A-3", "BAD-1", "M-1"]),
        (Scope(ticket="INC-42", since=at(32)), ["A-3"]),
    ],
)
def test_the_scope_chooses_the_cases(staged, scope, orders):
    assert [case.order_id for case in investigate(staged.system, scope).cases] == orders


def test_a_closed_incident_says_how_long_it_lasted(staged):
    text = as_markdown(investigate(staged.system, Scope(ticket="INC-42")))
    assert "between 2026-04-01 18:01:00 and 2026-04-01 18:35:00 (34 minutes). Nothing is left open." in text
    assert "CHG-7" not in text


@pytest.mark.parametrize(
    ("language", "says"), [("en", "No failure is recorded"), ("ja", "障害の記録はありません")]
)
def test_an_empty_period_says_so(staged, language, says):
    parts = read(as_markdown(investigate(staged.system, Scope(until=at(-1))), language))
    assert says in parts[""].text
    assert len(parts) == 12


def test_orders_behind_the_breaker_are_told_apart_from_those_that_failed(shop):
    stock = shop.flaky("stock")
    stock.failure = DOWN
    shop.submit(*(an_order(f"A-{n}") for n in range(14)))
    shop.work()
    assert figures_of(shop)["impact"]["unprocessed"] == 14
    stock.failure = None
    shop.wait(minutes=3)
    facts = figures_of(shop)
    assert facts["dead_lettering"] == {"dead_lettered": 0, "registered": 0, "retried": 10, "paused": 4}
    assert facts["impact"]["states"] == {"completed": 14}
    assert facts["prevention"] == {"first_action_at": None, "breaker_pauses": 1}
    pause, resume = read(as_markdown(investigate(shop.system), "ja"))["8. 再処理の実施状況"].rows[1:]
    assert (pause[3], resume[3]) == ("10件の注文が連続して失敗（在庫サービスが利用不可）", "疎通を確認")


def test_each_replay_has_its_own_result(shop):
    stock = shop.flaky("stock")
    stock.failure = Permanent("unknown SKU")
    shop.submit(an_order())
    for _ in range(2):
        shop.work()
        shop.clock.advance(minutes=1)
        shop.operator().replay(shop.entry())
    assert figures_of(shop)["replay"]["results"] == {"failed again": 1, "open": 1}
    stock.failure = None
    shop.work()
    facts = figures_of(shop)
    assert facts["replay"]["results"] == {"failed again": 1, "succeeded": 1}
    assert (facts["retries"]["attempts"], facts["retries"]["retries"]) == (3, 0)


def test_a_cancellation_ends_the_retries(shop):
    stock = shop.flaky("stock")
    stock.failure, stock.only = DOWN, {"reserve"}
    shop.submit(an_order())
    shop.work()
    shop.clock.advance(seconds=1)
    shop.submit(a_cancellation())
    shop.work()
    (case,) = investigate(shop.system).cases
    assert (case.ending, (case.ended - case.began).total_seconds()) == ("cancelled", 1)
    assert figures_of(shop)["retries"]["recovered"] == 0


def test_mail_in_doubt_cannot_be_replayed_and_resolving_it_is_a_manual_step(shop):
    shop.flaky("mail").failure = InDoubt("mail may have left")
    shop.submit(an_order())
    shop.work()
    assert figures_of(shop)["consistency"]["not_replayable"] == 1
    shop.operator().resolve(shop.entry(), sent=True)
    shop.adapters.mail.failure = None
    section = read(as_markdown(investigate(shop.system), "ja"))["9. 補償処理"]
    assert section.rows[-1][-2:] == ["確認メール送信", "送信済みと確認"]


def test_an_input_without_an_order_id_is_named_by_its_entry(shop):
    shop.submit("not an order")
    assert figures_of(shop)["impact"]["orders"] == 0
    assert read(as_markdown(investigate(shop.system)))["2. Times"].rows[1][0] == f"entry {shop.entry().id}"


def test_processed_twice_and_inconsistent_come_from_reconcile(shop):
    shop.submit(an_order("A-1"), an_order("A-2"))
    shop.work()
    bill = shop.ledger.read("A-1").order.bill
    again = Charge("A-1", bill.total, bill.currency, None)
    shop.adapters.payments.confirm(shop.adapters.payments.prepare(again, "second"), again, "second")
    shop.adapters.files.delete(paths.shipping_instruction("A-2"))

    parts = read(as_markdown(investigate(shop.system)))
    assert "2 findings: 1 of work processed twice, and 1 of inconsistent records" in parts[""].text
    assert ["A-2", "documents", "out of order", "its shipping instruction is missing"] in parts[
        "7. Consistency"
    ].rows
    facts = figures_of(shop, order_id="A-1")
    assert (facts["impact"]["processed_twice"], facts["impact"]["inconsistent"]) == (1, 0)
    assert facts["consistency"]["findings_elsewhere"] == 1


def test_with_the_gateway_down_nothing_is_claimed_of_double_processing(shop):
    shop.flaky("payments").failure = Transient("Stripe unavailable")
    shop.submit(an_order())
    shop.work()
    parts = read(as_markdown(investigate(shop.system)))
    assert "could not be reconciled" in parts[""].text
    assert ["Processed twice (findings)", "not checked"] in parts["6. Impact"].rows
    assert ["二重処理（照合での検出数）", "未確認"] in read(as_markdown(investigate(shop.system), "ja"))[
        "6. 影響範囲"
    ].rows


def test_it_reads_azure_storage_too(any_shop):
    any_shop.operator().pause(Task.CHARGE_PAYMENT)
    any_shop.submit(
        an_order("注文/1"), an_order("A-2", lines=[{"sku": "NEW", "quantity": 1, "unit_price": 1}])
    )
    any_shop.work()
    facts = figures_of(any_shop)
    assert facts["place"] == {"charge-payment": 1, "reserve-stock": 1}
    assert facts["retries"]["failed_attempts"] == 1


def test_a_duration_agrees_with_the_times_beside_it(shop):
    stock = shop.flaky("stock")
    stock.failure = DOWN
    shop.clock.advance(seconds=0.9)
    shop.submit(an_order())
    shop.work()
    stock.failure = None
    shop.clock.advance(seconds=4.2)
    shop.work()
    assert "09:00:00 and 2026-04-01 09:00:05 (5 seconds)" in as_markdown(investigate(shop.system))

"""No English is left in a Japanese report or governance document."""

import re
from contextlib import closing

import pytest

from app.settings import Settings
from ops.governance import write_documents
from ops.report import Edition, investigate, save
from ops.report.cases import Route
from shared.domain import paths
from shared.domain.outcomes import InDoubt, Kind, Permanent, Transient
from tests.harness import Harness, a_cancellation, an_event, an_order
from tests.tasks import Task

# Names that a Japanese reader meets as they are.
NAMES = {
    *(
        "Daicho",
        "Azure",
        "Stripe",
        "Microsoft",
        "Entra",
        "Bicep",
        "Bearer",
        "Webhook",
        "Asia",
        "Tokyo",
    ),
    *("Service", "Bus", "Event", "Grid", "Table", "Blob", "Storage", "Key", "Vault", "Log", "Analytics"),
    *("Trace", "Context", "inbound", "outbound"),
    *("lines", "quantity", "amount"),  # an input's own fields
}


def english_in(markdown):
    """Words with small letters, other than code, ids, commands and the names above."""
    text = re.sub(r"(?s)```(?!mermaid)\w+\n.*?```", "", markdown)
    text = re.sub(r"(?s)```mermaid.*?```", lambda it: " ".join(re.findall(r'[\[{]"([^"<]*)', it[0])), text)
    text = re.sub(r"`[^`]*`|daicho( [a-z]+)*|\\", " ", text)
    words = re.findall(r"(?<![\w:.\[-])[A-Za-z][a-z]+(?![\w\[-]|[:.]\w)", text, re.ASCII)
    return sorted(set(words) - NAMES)


def event(name, order_id, **data):
    return an_event(name, {"order_id": order_id, **data})


def stage_every_kind(shop):
    person = shop.operator("運用担当", "確認したため", "INC-1")
    stock, mail, topic = map(shop.flaky, ("stock", "mail", "topic"))

    def run(*inputs):
        shop.submit(*inputs)
        shop.work()

    run(*map(an_order, ("DONE-1", "DONE-2", "DONE-3")), an_order("WAIT-1", payment={"kind": "awaiting"}))
    run(a_cancellation("DONE-1"), an_order("PAID-1", payment={"kind": "paid"}), a_cancellation("PAID-1"))
    run(an_order("DONE-2", email="other@example.com"), an_order("DONE-2", version=2, currency="USD"))
    run(an_order("BAD-1", lines=[{"sku": "MUG", "quantity": -1}]), "not an order", a_cancellation("NONE-1"))
    run(an_order("SKU-1", lines=[{"sku": "NEW", "quantity": 1, "unit_price": 1}]))
    run(event("OrderShipped", "DONE-3", shipment_id="S-1", lines=[{"sku": "MUG", "quantity": 9}]))
    run(event("RefundRequested", "DONE-3", refund_id="R-1", amount="99"))
    run(event("PaymentReceived", "DONE-3", payment_id="P-1", amount="1"))
    run(event("OrderShipped", "NONE-2", shipment_id="S-2"))
    mail.failure = InDoubt("mail may have left")
    run(an_order("MAIL-1"), an_order("MAIL-2"))
    mail.failure = None
    person.resolve(*shop.entries(order_id="MAIL-1"), sent=True)

    stock.failure, topic.failure = (
        Transient("stock service unavailable", "HTTP 503"),
        Permanent("topic access denied"),
    )
    run(an_order("DEAD-1"))
    topic.failure, stuck = None, topic.failure
    shop.wait(seconds=10)
    run(*(an_order(f"HELD-{n}") for n in range(3)))
    stock.failure, topic.failure = None, stuck
    shop.wait(minutes=17)
    topic.failure = None
    person.replay(*shop.entries(order_id="DEAD-1", task=Task.RESERVE_STOCK))
    person.discard(*shop.entries(order_id="SKU-1", task=Task.RESERVE_STOCK))
    shop.wait(seconds=5)
    shop.submit(an_order("OLD-1"))
    shop.clock.advance(days=2)
    shop.work()
    person.pause(Task.CHARGE_PAYMENT)
    run(an_order("PARKED-1"))
    shop.adapters.files.delete(paths.shipping_instruction("DONE-2"))
    return investigate(shop.system)


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    home = tmp_path_factory.mktemp("every-kind")
    with closing(Harness(home, timezone="Asia/Tokyo", retry_attempts=2, breaker_threshold=3)) as shop:
        return stage_every_kind(shop)


def test_the_incident_has_every_kind_of_entry_and_route(incident):
    cases = (*incident.cases, *incident.routine)
    assert {it.entry.kind for it in cases if it.entry} == set(Kind)
    assert {it.route for it in cases} == set(Route)
    assert incident.findings
    assert incident.undos


@pytest.mark.parametrize("most_listed", [0, 1000], ids=["by group", "by case"])
@pytest.mark.parametrize("edition", Edition)
def test_a_report_has_no_english(incident, edition, most_listed, monkeypatch, tmp_path):
    monkeypatch.setattr("ops.report.incident.MOST_LISTED", most_listed)
    text = save(incident, tmp_path / "報告書.md", "ja", edition)[0].read_text("utf-8")
    assert english_in(text) == []
    assert "補償" not in text
    chart = re.search(
        "<svg.*</svg>", save(incident, tmp_path / "r.html", "ja", edition)[0].read_text("utf-8")
    )
    assert english_in(re.sub("<[^>]*>", " ", chart[0])) == []


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "storage": "shop",
            "service_bus": "a.invalid",
            "event_grid": "https://a.invalid",
            "ship_within": "3d",
        },
        {"storage": "AccountName=a;AccountKey=b", "stock_url": "https://a.invalid", "stock_token": "t"},
        {
            "stripe_key": "k",
            "smtp_host": "a.invalid",
            "smtp_user": "u",
            "smtp_password": "p",
            "mail_from": "a@a.invalid",
        },
    ],
)
def test_a_governance_document_has_no_english(settings, tmp_path):
    for path in write_documents(Settings(**settings), tmp_path, language="ja"):
        text = path.read_text("utf-8")
        assert english_in(text) == [], path.name
        assert "補償" not in text


def test_the_search_finds_english():
    assert english_in("在庫: a probe got through。`daicho status` A-1:reserve-stock") == [
        "got",
        "probe",
        "through",
    ]

"""A real trading day, posted to the function app."""

import csv
from collections import Counter, defaultdict

from tests.functions.deployment import PAYMENT
from tests.toolbox import retail_day


def test_a_real_day_is_fulfilled(app, stripe_server):
    orders = defaultdict(list)
    with retail_day("2010-12-01").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            orders[row["InvoiceNo"]].append(
                {"sku": row["StockCode"], "quantity": int(row["Quantity"]), "unit_price": row["UnitPrice"]}
            )
    stock = {line["sku"]: 100_000 for lines in orders.values() for line in lines}
    app.system.adapters.own_stock.count(stock, app.system.clock.now())

    replies = {
        order_id: app.post(
            {"order_id": order_id, "currency": "GBP", "lines": lines, "payment": PAYMENT}
        ).status
        for order_id, lines in orders.items()
    }
    app.run_until_idle()

    assert Counter(replies.values()) == {202: 136, 422: 7}
    accepted = [app.host.get(order_id).json for order_id, status in replies.items() if status == 202]
    assert Counter(it["state"] for it in accepted) == {"completed": 136}
    assert [it.kind for it in app.entries()] == ["invalid"] * 7
    assert sum(stripe_server.account.charges) == 58_960_79
    assert [error for run in app.host.runs for error in run.logged_errors] == []

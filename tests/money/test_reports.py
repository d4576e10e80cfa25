"""Payments, shipments and refund requests as events."""

import pytest

from tests.harness import an_order
from tests.money.samples import a_payment, a_refund, a_shipment, mugs


@pytest.mark.parametrize(
    ("faulty", "field", "corrected"),
    [
        (a_payment("nine"), "amount", a_payment("9.00")),
        (a_shipment(lines=mugs(0)), "quantity", a_shipment(lines=mugs(1))),
        (a_refund(amount="-1"), "amount", a_refund(amount="1")),
        (a_refund(lines=mugs(3)), "lines", a_refund(lines=mugs(1))),
    ],
)
def test_a_faulty_report_is_kept_until_it_comes_again_corrected(shop, faulty, field, corrected):
    shop.submit(an_order(payment={"kind": "on_delivery"}))
    shop.work()
    shop.submit(faulty)
    assert field in shop.entry().reason
    assert len(shop.payloads(shop.entry())) == 1
    shop.submit(corrected)
    assert shop.entries() == []

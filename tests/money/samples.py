"""Events that follow an order."""

from tests.harness import an_event


def a_payment(amount, payment_id="bank-1", order_id="A-1", **fields):
    return an_event(
        "PaymentReceived", {"order_id": order_id, "payment_id": payment_id, "amount": amount} | fields
    )


def a_shipment(shipment_id="box-1", order_id="A-1", **fields):
    return an_event("OrderShipped", {"order_id": order_id, "shipment_id": shipment_id} | fields)


def a_refund(refund_id="return-1", order_id="A-1", **fields):
    return an_event("RefundRequested", {"order_id": order_id, "refund_id": refund_id} | fields)


def mugs(quantity, **fields):
    return [{"sku": "MUG", "quantity": quantity} | fields]

"""The warehouse's file."""

import pytest

from consumers.documents.shipping import render_instruction
from consumers.shipments import stand_in
from ops.reading import ReadOptions, UnreadableFile, read_shipments
from shared.domain.facts import Shipment, units
from shared.domain.orders import Order
from tests.reading.files import write


def shipments(folder, content, **options):
    return list(read_shipments(write(folder, content, "shipped.csv"), ReadOptions(**options)))


def test_rows_make_one_shipment_for_each_tracking_number(tmp_path):
    text = "Order No,Carrier,Tracking No,SKU,Qty\nA,DHL,007,MUG,1\nB,DHL,9,MUG,1\nA,DHL,8,MUG,1\nA,,007,TEA,2"
    events = shipments(tmp_path, text)
    assert {it.envelope.type for it in events} == {"OrderShipped"}
    assert [
        (it.data.order_id, it.data.tracking_number, it.data.carrier, units(it.data.lines)) for it in events
    ] == [
        ("A", "007", "DHL", {"MUG": 1, "TEA": 2}),
        ("B", "9", "DHL", {"MUG": 1}),
        ("A", "8", "DHL", {"MUG": 1}),
    ]


@pytest.mark.parametrize("heading", ["送り状番号", "お問い合わせ伝票番号"])
def test_a_carriers_file_names_no_goods(tmp_path, heading):
    (event,) = shipments(tmp_path, f"出荷実績\n注文番号,{heading},個数\nA-1,1234-5678,1".encode("cp932"))
    assert event.data == Shipment(
        order_id="A-1", shipment_id=stand_in("1234-5678"), tracking_number="1234-5678"
    )


def test_without_a_number_the_same_rows_are_the_same_shipment(tmp_path):
    def made(rows):
        (event,) = shipments(tmp_path, f"order_id,sku,quantity\n{rows}")
        return event.data

    assert made("A,MUG,1\nA,TEA,2") == made("A,TEA,2.0\nA,MUG,1")
    assert made("A,MUG,1").shipment_id != made("A,TEA,1").shipment_id


def test_the_shipping_instruction_with_a_tracking_column_added(tmp_path):
    lines = [{"sku": "-MUG", "quantity": 2, "unit_price": 1}]
    order = Order(order_id="=A", currency="GBP", lines=lines, ship_to={"address": "1 High St, Leeds"})
    headings, row = render_instruction(order).decode().splitlines()
    (event,) = shipments(tmp_path, f"{headings},tracking,Shipped qty\n{row},T1,1")
    assert (event.data.order_id, event.data.tracking_number, units(event.data.lines)) == (
        "=A",
        "T1",
        {"-MUG": 1},
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("order_id,tracking_number\nA,4.9E+11", "row 2, tracking_number: lost digits"),
        ("order_id,tracking_number\n,T1", "row 2, order_id: is missing"),
        ("order_id,sku,quantity\nA,MUG,0", "row 2, quantity: must be at least 1"),
        ("order_id,sku\nA,MUG", "row 2, quantity: is missing"),
        ("order_id,status,voided_at\nA,void,2026-03-01", "row 2, status (status): does not say shipped"),
        ("order_id,sku,quantity,tracking\nA,MUG,1,T1\nA,TEA,1,", "row 3, tracking_number: is blank"),
    ],
)
def test_a_faulty_row_is_an_invalid_shipment(tmp_path, text, reason):
    rejected = shipments(tmp_path, text)[-1]
    assert rejected.meant is Shipment
    assert reason in rejected.reason


def test_a_file_without_order_ids_is_unreadable_until_they_are_named(tmp_path):
    with pytest.raises(UnreadableFile, match="--map order_id=Ref"):
        shipments(tmp_path, "Ref,Parcel\nA,T1")
    (event,) = shipments(
        tmp_path, "Ref,Parcel\nA,T1", columns={"order_id": "Ref", "tracking_number": "Parcel"}
    )
    assert event.data.tracking_number == "T1"

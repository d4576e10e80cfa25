"""Stock files."""

import pytest

from ops.reading import ReadOptions, UnreadableFile, read_stock
from tests.reading.files import workbook, write


@pytest.mark.parametrize(
    "content",
    [
        'SKU,On hand,Price\n007,"1,200",ask\n7,0,\nTotal,1200,',
        "在庫表\n商品コード\t在庫数\n007\t１２００\n7\t0".encode("cp932"),
    ],
)
def test_a_stock_file(tmp_path, content):
    assert read_stock(write(tmp_path, content), ReadOptions()) == {"007": 1200, "7": 0}


def test_a_stock_workbook(tmp_path):
    assert read_stock(workbook(tmp_path, [["sku", "qty"], [71053, 5.0]]), ReadOptions()) == {"71053": 5}


def test_a_map_applies_only_where_the_stock_file_has_the_column(tmp_path):
    options = ReadOptions(columns={"sku": "Item", "quantity": "Ordered", "order_id": "Ref"})
    assert read_stock(write(tmp_path, "Item,quantity\nMUG,5"), options) == {"MUG": 5}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("TEA,-1", "row 3, quantity: must be at least 0"),
        ("TEA,1.5", "row 3, quantity: must be a whole number"),
        ("TEA,", "row 3, quantity: is missing"),
        ("TEA,many", "row 3, quantity: must be a number"),
        ("TEA,1e999999", "row 3, quantity: must have at most 15 digits"),
        ("TEA,1,200", "row 3: has more cells"),
        (",1", "row 3, sku: is missing"),
        ("MUG,1", "row 3, sku: is also in row 2"),
    ],
)
def test_one_bad_row_makes_the_file_unreadable(tmp_path, row, message):
    with pytest.raises(UnreadableFile, match=message):
        read_stock(write(tmp_path, f"sku,quantity\nMUG,5\n{row}"), ReadOptions())

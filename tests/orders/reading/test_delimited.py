"""Encodings, delimiters and headings."""

import pytest

from daicho_orders.reading import ReadOptions, read_orders
from tests.orders.reading.files import HEAD, read, refusal, the_order, write


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{HEAD}\r\nA,MUG,2,4.50\r\n",
        f"{HEAD}\rA,MUG,2,4.50\r",
        f"{HEAD}\r\r\nA,MUG,2,4.50\r\r\n\x1a",
        "Order ID\tSKU\tQty\tUnit Price (£)\nA\tMUG\t2\t4.50",
        "sep=;\nORDER_ID;Sku;Quantity;UnitPrice\nA;MUG;2;4,50",
        "Order #|Stock Code|Qty.|Price\nA|MUG|2|4.5",
        f'Orders, "March\' 2026"\n\n,,,\n{HEAD}\n\nA , "MUG", 2 , 4.50,\n,,,\n',
        f",{HEAD},\n,A,MUG,1,4.50,\n,{HEAD},\n,A,MUG,1,4.50,\n,Total,,2,9.00,",
        f'{HEAD}\n="A",MUG\u200b,2,4.50',
        "注文番号,商品ｺｰﾄﾞ,数　量,単価（税込）\nA,MUG,２,４．５０",
        f"Price,Invoice No,{HEAD}\n9.00,X,A,MUG,2,4.50",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    order = the_order(write(tmp_path, text))
    assert (order.order_id, order.goods, str(order.bill.total)) == ("A", {"MUG": 2}, "9.00")


@pytest.mark.parametrize(
    ("encoding", "currency", "descriptions"),
    [
        ("cp932", "JPY", ["マグカップ（大）①", "静岡県産の煎茶 ～深蒸し～"]),
        ("cp932", "USD", ["煎茶", "マグカップ", "見本 花子"]),
        ("cp1252", "EUR", ["Café", "Müller", "Men’s mug", "£4 voucher", "Größe", "20°C"]),
        ("cp932", "JPY", ["髙橋 健", "茶", "原 恵", "箸"]),
        ("utf-8", "EUR", ["€4 voucher", "Acme™", "茶", "Café", "☕", "wXX茶w"]),
        ("utf-8", "JPY", ["€4 voucher", "Acme™", "茶"]),
        ("utf-16", "JPY", ["茶", "Café"]),
    ],
)
def test_short_files_are_decoded(tmp_path, encoding, currency, descriptions):
    for description in descriptions:
        data = f"{HEAD},description\r\nA-1,MUG,2,450,{description}\r\n".encode(encoding)
        assert the_order(write(tmp_path, data), currency=currency).lines[0].description == description


@pytest.mark.parametrize(
    ("encoding", "name", "text"),
    [
        ("cp932", "Shift_JIS", "髙橋 花子 東京都千代田区見本町1-1"),
        ("cp1252", "Windows-1252", "Cécile"),
        ("cp1252", "Windows-1252", "Crème brûlée"),
    ],
)
def test_one_row_among_english_rows_is_decoded_and_the_choice_is_named(tmp_path, encoding, name, text):
    rows = f"A,MUG,2,450,USD,{text}\r\n" + "B,TEA,1,300,USD,Green tea\r\n" * 30
    batch = read_orders(
        write(tmp_path, f"{HEAD},currency,description\r\n{rows}".encode(encoding)), ReadOptions()
    )
    assert next(iter(batch)).data.lines[0].description == text
    assert batch.notes == [f"orders.csv was read as {name}. If it is not, name its --encoding."]


def test_one_accent_in_a_long_file_is_read(tmp_path):
    english = "B,TEA,1,300,Green tea\r\n" * 700
    path = write(tmp_path, f"{HEAD},description\r\n{english}A,MUG,2,450,Cécile\r\n{english}".encode("cp1252"))
    assert read(path)[0]["A"].lines[0].description == "Cécile"


def test_shift_jis_that_looks_like_windows_1252_is_read_as_the_user_has_stated_or_refused(tmp_path):
    text = f"{HEAD},currency,ship_to_name,description\r\nA,MUG,1,1100,JPY,髙橋 健,茶\r\n"
    path = write(tmp_path, text.encode("cp932"))
    assert "--encoding cp932 or --encoding cp1252" in refusal(path, currency=None)
    for stated in ({"currency": "JPY"}, {"language": "ja"}, {"encoding": "cp932"}):
        assert the_order(path, **{"currency": None} | stated).ship_to.name == "髙橋 健"


@pytest.mark.parametrize(
    ("column", "cell"),
    [("ship_to_country", "JP"), ("ship_to_postcode", "100-0001"), ("ship_to_phone", "+81312345678")],
)
def test_shift_jis_in_dollars_for_japan_is_never_read_as_windows_1252(tmp_path, column, cell):
    text = f"{HEAD},currency,{column},ship_to_name,description\r\nA,MUG,1,11,USD,{cell},髙橋 健,茶\r\n"
    assert "--encoding cp932" in refusal(write(tmp_path, text.encode("cp932")), currency=None)


def test_a_windows_1252_file_in_yen_needs_its_encoding_named(tmp_path):
    path = write(tmp_path, f"{HEAD},currency,description\r\nA,MUG,1,450,JPY,Café\r\n".encode("cp1252"))
    assert "--encoding" in refusal(path, currency=None)
    assert "--encoding" in refusal(path, currency="JPY")
    assert the_order(path, currency="JPY", encoding="cp1252").lines[0].description == "Café"


def test_the_encoding_can_be_named(tmp_path):
    path = write(tmp_path, f"{HEAD},description\nA,MUG,2,4,煎茶".encode("euc_jp"))
    assert the_order(path, encoding="euc-jp").lines[0].description == "煎茶"
    assert "is not utf-8 text" in refusal(path, encoding="utf-8")
    assert "is not known" in refusal(path, encoding="klingon")


def test_a_missing_column_is_named_with_its_remedy(tmp_path):
    path = write(tmp_path, "Order,Item,Qty,Price\nA,MUG,2,4.50")
    assert refusal(path) == (
        "orders.csv has no column for sku. Its columns are Order, Item, Qty, Price. Name one: --map sku=Item"
    )
    assert the_order(path, columns={"sku": "item"}).goods == {"MUG": 2}
    assert "no column Thing" in refusal(path, columns={"sku": "Thing"})
    assert "is no field" in refusal(path, columns={"colour": "Item"})


def test_a_map_overrides_or_ignores_a_usual_heading(tmp_path):
    path = write(tmp_path, f"{HEAD},Net,Date\nA,MUG,1,12,10,soon")
    order = the_order(path, columns={"unit_price": "Net", "placed_at": ""})
    assert (order.bill.total, order.placed_at) == (10, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,,\n,,,", "only empty cells"),
        (b"\xd0\xcf\x11\xe0 and so on", "Save it as xlsx"),
        (f"{HEAD}\nA,MUG,1,2".encode("utf-16-le"), "--encoding"),
        (f'{HEAD}\nA,"MUG,1,2\nB,TEA,1,2', "row 2: a quoted cell"),
        (f"{HEAD},Quantity\nA,MUG,1,2,3", "2 columns for quantity"),
        ("注文番号,商品コード,数量,単価(税抜)\nA,MUG,1,2", "no column for unit_price"),
        (f"{HEAD}\nA,MUG,1,2\norder_id,sku,unit_price,quantity\nB,MUG,2,1", "row 3 starts a table"),
    ],
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, message):
    assert message in refusal(write(tmp_path, content))


def test_a_file_that_is_absent_or_too_large(tmp_path):
    assert "cannot be read" in refusal(tmp_path / "absent.csv")
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(200 * 1024 * 1024 + 1)
    assert "limit of 200 MB" in refusal(tmp_path / "large.csv")


def test_headings_alone_are_a_day_without_orders(tmp_path):
    assert read(write(tmp_path, HEAD), currency=None) == ({}, [])

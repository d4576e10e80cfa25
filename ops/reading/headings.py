"""The fields that a column can hold, and the headings that each usually has."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from shared.domain.money import is_currency

_UNIT = re.compile(r"(.+?)\s*(?:[(\[]\s*([A-Za-z]{3}|[%£€$¥円])\s*[)\]]|([%£€$¥]))")


def plain(heading: str) -> str:
    """A heading without case, width, spaces or punctuation. `#` reads as `no`."""
    text = unicodedata.normalize("NFKC", heading[:200]).casefold()
    return re.sub(r"[\W_]", "", text.replace("#", "no"))


def split_unit(heading: str) -> tuple[str, str]:
    """`Price (GBP)` is `Price` in `GBP`. `Price (net)` stays whole, as it is another kind of price."""
    if match := _UNIT.fullmatch(unicodedata.normalize("NFKC", heading[:200])):
        unit = (match[2] or match[3]).upper()
        if len(unit) == 1 or is_currency(unit):
            return match[1], unit
    return heading, ""


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of file."""

    required: tuple[str, ...]
    headings: Mapping[str, str]
    """Each field's usual headings. Those after a `|` count only if no better one is there."""
    maps_are_binding: bool = True
    """One --map serves a run's order and stock files, so it may name a column that the stock file lacks."""

    @cached_property
    def _known(self) -> dict[str, tuple[str, int]]:
        return {
            plain(heading): (field, rank)
            for field, usual in self.headings.items()
            for rank, group in enumerate([field, *usual.split("|")])
            for heading in group.split(",")
            if heading.strip()
        }

    def recognise(self, heading: str) -> tuple[str, int] | None:
        """The heading's field, and its rank: the lower, the surer."""
        return self._known.get(plain(split_unit(heading)[0])) if len(heading) < 100 else None


_SKU = "stock code, product code, item code, item number, item no, product id, item id, lineitem sku, "
_SKU += "商品コード, 商品番号, 品番, SKUコード"

ORDERS = Layout(
    required=("order_id", "sku", "quantity", "unit_price"),
    headings={
        "order_id": "order number, order no, order ref, 注文番号, 受注番号, 注文ID"
        " | order, invoice no, invoice number, invoice, 伝票番号",
        "sku": _SKU,
        "quantity": "qty, quantity ordered, lineitem quantity, 数量, 個数, 注文数 | units",
        "unit_price": "price each, lineitem price, 単価, 単価(税込), 税込単価, 商品単価, 販売単価"
        " | price, 価格",
        "description": "product name, item name, lineitem name, 商品名, 品名",
        "kind": "line kind, line type, 明細区分",
        "tax_rate": "VAT rate, 税率, 消費税率",
        "currency": "currency code, 通貨, 通貨コード",
        "version": "order version, 版",
        "customer_id": "customer number, customer no, customer code, 顧客ID, 顧客番号, 顧客コード, 会員番号",
        "email": "email address, customer email, メールアドレス, メール, Eメール | mail",
        "placed_at": "order date, ordered at, 注文日時, 注文日, 受注日時, 受注日"
        " | invoice date, created at, date, 日付, 日時",
        "expected_total": "order total, 注文合計, 請求金額",
        "prices_include_tax": "tax included, 税込区分",
        "ship_to_name": "shipping name, recipient, recipient name, お届け先氏名, お届け先名, 配送先氏名, 宛名"
        " | customer name, 氏名, お名前, 顧客名",
        "ship_to_postcode": "shipping postcode, shipping zip, お届け先郵便番号, 配送先郵便番号"
        " | postcode, postal code, zip, zip code, 郵便番号",
        "ship_to_address": "shipping address, shipping address 1, delivery address, お届け先住所, 配送先住所"
        " | address, address 1, address line 1, street, 住所, 住所1",
        "ship_to_phone": "shipping phone, お届け先電話番号, 配送先電話番号"
        " | phone, phone number, telephone, tel, 電話番号",
        "payment_kind": "",
        "payment_id": "payment intent, 決済ID",
        "payment_customer": "",
        "payment_method": "",
    },
)

STOCK = Layout(
    required=("sku", "quantity"),
    maps_are_binding=False,
    headings={
        "sku": _SKU,
        "quantity": "qty, available, 数量, 在庫数, 在庫数量"
        " | stock, in stock, on hand, units, count, 在庫, 個数",
    },
)

_ADDRESS_PART = re.compile(
    r"(?:shipto|shipping|delivery|お届け先|配送先)?"
    r"(?:address(?:line)?[23]|city|town|state|province|county|country|都道府県|市区町村|住所[23]|建物名)"
)


def is_address_part(heading: str) -> bool:
    """Whether the column completes an address column, as `City` does."""
    return bool(_ADDRESS_PART.fullmatch(plain(heading)))

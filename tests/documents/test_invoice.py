from dataclasses import replace
from datetime import timedelta

import pytest

from consumers.documents.invoice import render_return_invoice, render_void_notice
from shared.domain.shop import Shop
from tests.documents.samples import NOW, REGISTERED, a_line, an_order, invoice_text, text_of, two_tax_rates

LATER = NOW + timedelta(days=40)


def test_a_qualified_invoice_has_every_field_that_the_law_requires():
    text = invoice_text(two_tax_rates(placed_at="2026-03-30T00:00:00Z"), REGISTERED)
    for field in (
        "適格請求書",
        "株式会社見本商店",
        "登録番号 T1234567890123",
        "取引日\n2026年3月30日",
        "発行日\n2026年4月1日",
        "見本 花子 様",
        "MUG マグカップ 10% 1 ￥1,100 ￥1,100",
        "TEA 煎茶 ※ 8% 3 ￥305 ￥915",
        "COUPON クーポン 10% 1 -￥100 -￥100",
        "10%対象 ￥1,500 ￥136",
        "8%対象 ※ ￥915 ￥67",
        "※は軽減税率の対象です",
        "合計 ￥2,415",
    ):
        assert field in text


def test_a_qualified_invoice_can_be_in_english():
    text = invoice_text(two_tax_rates(), replace(REGISTERED, language="en"))
    for field in ("Qualified invoice", "T1234567890123", "1 April 2026", "見本 花子", "8% ※ JP¥915 JP¥67"):
        assert field in text


def test_without_a_recipient_it_is_a_simplified_qualified_invoice():
    assert "適格簡易請求書" in invoice_text(two_tax_rates(ship_to=None), REGISTERED)


@pytest.mark.parametrize(
    ("order", "shop"),
    [
        (two_tax_rates(), Shop()),
        (two_tax_rates(), Shop("見本商店")),
        (an_order(currency="JPY"), REGISTERED),
        (an_order(a_line(tax_rate="0.10")), REGISTERED),
    ],
    ids=["no issuer", "no number", "no tax rates", "not in yen"],
)
def test_an_invoice_that_cannot_qualify_does_not_claim_to(order, shop):
    assert "適格" not in invoice_text(order, shop)


def test_a_bare_order_leaves_no_empty_label():
    assert invoice_text(an_order()).splitlines() == [
        *("Invoice", "Invoice no.", "A-1", "Date of issue", "31 March 2026", "Order date", "31 March 2026"),
        *("Invoice total", "Paid in full. Thank you for your order. £9.00"),
        *("Item code Qty Unit price Amount", "MUG 2 £4.50 £9.00", "Total £9.00", "Invoice A-1 1 / 1"),
    ]


def test_added_tax_is_shown_between_subtotal_and_total():
    text = invoice_text(an_order(a_line(tax_rate="0.08"), prices_include_tax=False))
    assert "Subtotal £9.00\nTax £0.72\nTotal £9.72" in text
    assert "※" not in text


@pytest.mark.parametrize(
    ("currency", "price", "row"),
    [
        ("GBP", "0.001", "£0.001 £0.003"),
        ("GBP", "4.5000", "£4.50 £13.50"),
        ("GBP", "1E+3", "£1,000.00 £3,000.00"),
        ("JPY", "10.5", "￥10.5 ￥31.5"),
        ("KWD", "1.5", "KWD1.500 KWD4.500"),
        ("USD", "0", "US$0.00 US$0.00"),
    ],
)
def test_prices_are_shown_exactly(currency, price, row):
    assert row in invoice_text(an_order(a_line(quantity=3, unit_price=price), currency=currency))


def test_the_longest_price_keeps_every_digit():
    text = invoice_text(an_order(a_line(unit_price="123456789012345.123456789012345678901234")))
    assert "£123,456,789,012,345.123456789012345678901234" in "".join(text.split())


def test_rounding_is_shown_when_the_rates_do_not_add_up_to_the_total():
    lines = (a_line(quantity=1, unit_price="1.005", tax_rate=rate) for rate in ("0.2", "0.05"))
    assert "Subtotal £2.02\nRounding -£0.01\nTotal £2.01" in invoice_text(an_order(*lines))


def test_a_payment_left_to_the_shop_is_not_called_paid():
    assert "Paid" not in invoice_text(an_order(payment={"kind": "external"}))


def test_a_return_invoice_names_both_dates_the_items_and_the_tax():
    order = two_tax_rates()
    text = text_of(
        render_return_invoice("A-1", order.bill, order, REGISTERED, issued_at=NOW, returned_at=LATER)
    )
    for field in (
        "適格返還請求書",
        "T1234567890123",
        "返還日\n2026年5月11日",
        "元の取引日\n2026年4月1日",
        "煎茶 ※",
        "8%対象 ※ ￥915 ￥67",
    ):
        assert field in text


def test_a_return_invoice_needs_only_the_bill():
    bill = two_tax_rates().bill
    text = text_of(render_return_invoice("A-1", bill, None, REGISTERED, issued_at=NOW, returned_at=LATER))
    for field in ("請求書 A-1 に記載の全品目", "2026年4月1日", "10%対象 ￥1,500 ￥136", "合計 ￥2,415"):
        assert field in text


@pytest.mark.parametrize(
    ("currency", "words"), [("GBP", "before it was invoiced"), ("JPY", "発行されません")]
)
def test_a_void_notice_says_that_there_is_no_invoice(currency, words):
    text = text_of(render_void_notice("A-1", currency, Shop(), NOW))
    assert words in text
    assert "A-1" in text

import traceback

import pytest

from consumers.notification.letters import confirmation, correction
from shared.domain.outcomes import Permanent, Reason
from shared.domain.shop import Shop
from tests.documents.samples import REGISTERED, a_line, an_order, two_tax_rates


def with_template(folder, content):
    (folder / "confirmation.en.txt").write_bytes(content)
    return Shop(templates=folder)


def test_a_confirmation_lists_the_order():
    subject, text = confirmation(an_order(a_line(tax_rate="0.2"), prices_include_tax=False), Shop())
    assert subject == "Your order A-1 is confirmed"
    assert text.startswith("Hello,\n")
    assert "  2 × MUG: £9.00\n\nTax: £1.80\nTotal: £10.80\n" in text


def test_an_order_in_yen_is_confirmed_in_japanese():
    subject, text = confirmation(two_tax_rates(), REGISTERED)
    assert subject == "【株式会社見本商店】ご注文を承りました（注文番号 A-1）"
    for part in ("見本 花子 様", "・煎茶 × 3　￥915", "合計（税込）：￥2,415", "〒100-0001"):
        assert part in text


def test_a_confirmation_claims_no_payment_or_shipment_that_did_not_happen():
    _, text = confirmation(an_order(a_line(kind="fee"), payment={"kind": "external"}), Shop())
    assert "received your payment" not in text
    assert "warehouse" not in text


def test_text_stays_text_and_the_subject_one_line():
    subject, text = confirmation(an_order(ship_to={"name": "{{ 7*7 }}\r\n<b>"}), Shop("Sample\nBcc: x"))
    assert subject == "Your order A-1 with Sample Bcc: x is confirmed"
    assert text.startswith("Dear {{ 7*7 }} <b>,")


@pytest.mark.parametrize("language", ["en", "ja"])
def test_each_reason_has_its_own_words(language):
    texts = {correction(an_order(), Shop(language=language), reason, refunded=False)[1] for reason in Reason}
    assert len(texts) == len(Reason)


@pytest.mark.parametrize(
    ("payment", "price", "refunded", "english", "japanese"),
    [
        (None, 5, True, "refunded £10.00", "£10.00 は、ご利用のお支払い方法へ返金"),
        (None, 5, False, "You have not been charged.\n", "請求は行っておりません。\n"),
        (None, 0, False, "nothing to pay", "お支払いは発生しておりません"),
        ({"kind": "capture", "id": "p"}, 5, True, "refunded £10.00", "返金いたしました"),
        ({"kind": "capture", "id": "p"}, 5, False, "has been lifted", "解除しております"),
        ({"kind": "external"}, 5, True, "refunded any payment", "返金手続きは完了"),
        ({"kind": "external"}, 5, False, "If you have already paid", "すでにお支払い済みの場合"),
    ],
)
def test_a_correction_says_what_happens_to_the_money(payment, price, refunded, english, japanese):
    order = an_order(a_line(unit_price=price), payment=payment)
    en, ja = (
        correction(order, Shop(language=it), Reason.REQUESTED, refunded=refunded)[1] for it in ("en", "ja")
    )
    assert english in en
    assert japanese in ja
    assert ("We have refunded" in en) == refunded


def test_one_template_saved_by_notepad_replaces_only_its_own(tmp_path):
    shop = with_template(
        tmp_path, "Thanks for {{ order_id }}\r\n\r\nZoë says {{ total }}\r\n".encode("utf-8-sig")
    )
    assert confirmation(an_order(), shop) == ("Thanks for A-1", "Zoë says £9.00\n")
    assert "cancelled" in correction(an_order(), shop, Reason.REQUESTED, refunded=False)[0]


def test_a_template_added_or_mended_is_used_without_a_restart(tmp_path):
    assert confirmation(an_order(), Shop(templates=tmp_path))[0] == "Your order A-1 is confirmed"
    with pytest.raises(Permanent):
        confirmation(an_order(), with_template(tmp_path, b"Hi\n{{ totl }}"))
    assert confirmation(an_order(), with_template(tmp_path, b"Hi\n{{ total }}")) == ("Hi", "£9.00\n")


@pytest.mark.parametrize(
    ("content", "explanation"),
    [
        (b"Hi\n{% if %}", "line 2: Expected an expression"),
        (b"Hi\n\n{{ nmae }}", "line 3: it uses a name that is not defined"),
        (b"Hi\n{{ {}[name] }}", "line 2: it uses a name that is not defined"),
        (b"Hi\n{{ name + 1 }}", "line 2: it raised TypeError"),
        (b"Only a subject", "needs the subject on its first line"),
        ("件名\n本文".encode("cp932"), "is not saved as UTF-8"),
    ],
)
def test_a_broken_template_is_named_and_the_order_is_not_quoted(tmp_path, content, explanation):
    order = an_order(ship_to={"name": "Marker"})
    with pytest.raises(Permanent, match=r"confirmation\.en\.txt") as raised:
        confirmation(order, with_template(tmp_path, content))
    assert explanation in str(raised.value)
    assert "Marker" not in "".join(traceback.format_exception(raised.value))


def test_a_mistyped_folder_is_not_ignored(tmp_path):
    with pytest.raises(Permanent, match="DAICHO_TEMPLATES"):
        confirmation(an_order(), Shop(templates=tmp_path / "absent"))

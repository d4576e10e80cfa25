import ast
import re
from string import Formatter
from zoneinfo import ZoneInfo

import pytest

from ops.console.translator import JAPANESE, Translator
from ops.dry_run import Safety, SoFar
from ops.recovery import Result
from tests.console.client import Console, text
from tests.console.incident import unpaid
from tests.toolbox import ROOT

VOICE = Translator("ja", ZoneInfo("UTC"))


def test_the_japanese_has_just_the_phrases_of_the_pages():
    paths = [*(ROOT / "ops/console/templates").iterdir(), ROOT / "ops/console/translator.py"]
    source = "".join(path.read_text("utf-8") for path in paths)
    used = re.findall(r'(?:\b_\(|\.say\(|\bcount\([^"\n]+"[^"]+", )"([^"]+)"', source)
    assert set(used) == set(JAPANESE["pages"])


def test_a_translation_keeps_its_placeholders():
    def names(phrase):
        return {name for _, name, _, _ in Formatter().parse(phrase) if name}

    for english, japanese in (JAPANESE["pages"] | JAPANESE["sentences"]).items():
        assert names(english) == names(japanese)


def test_every_verdict_and_outcome_has_a_term():
    assert {*Safety, *SoFar, *Result} <= JAPANESE["terms"].keys()


def sentences_in(path):
    """What the file returns as text, gives as a plan, or refuses with. A value in one becomes `x`."""
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        match node:
            case ast.Return(value=value) | ast.Call(func=ast.Name("Refused"), args=[value]):
                values = [value]
            case ast.Dict(keys=[ast.Attribute(value=ast.Name("Plan")), *_]):
                values = node.values[1:]
            case _:
                continue
        for value in values:
            if isinstance(value, ast.JoinedStr):
                yield "".join(it.value if isinstance(it, ast.Constant) else "x" for it in value.values)
            elif isinstance(value, ast.Constant) and isinstance(value.value, str):
                yield value.value


@pytest.mark.parametrize(
    "path", ["ops/dry_run.py", *(f"shared/engine/{it}.py" for it in ("remedies", "actions", "actor"))]
)
def test_all_advice_plans_and_refusals_have_their_japanese(path):
    sentences = list(sentences_in(path))
    assert sentences
    assert [it for it in sentences if VOICE.sentence(it) == it] == []


def test_a_sentence_is_worded_inside_too():
    refusal = "Cannot replay 07-a. It is closed (discarded)."
    assert VOICE.sentence(refusal) == "07-a は再処理できません。対応は終了しています（破棄）。"
    assert VOICE.result("out_of_stock: MUG") == "在庫不足: MUG"


def test_the_reader_switches_language_and_a_stored_reason_stays_as_it_is(shop, console):
    unpaid(shop, "A-1")
    page = console.get("/entry", id=shop.entry().id, lang="ja")
    assert page.request.args.to_dict() == {"id": shop.entry().id}
    assert '<html lang="ja">' in page.text
    for expected in ("原因を取り除いてから", "決済 → 帳票発行", "Stripe refused the credentials: HTTP 401"):
        assert expected in text(page)
    assert "対応が必要な障害が 1 件あります" in text(console.get("/"))


@pytest.mark.parametrize(
    ("option", "browser", "language"),
    [(None, "ja-JP,ja;q=0.9", "ja"), (None, "de", "en"), ("en", "ja", "en")],
)
def test_the_first_language_is_the_options_or_else_the_browsers(shop, option, browser, language):
    page = Console(shop, language=option).client.get("/", headers={"Accept-Language": browser})
    assert f'<html lang="{language}">' in page.text

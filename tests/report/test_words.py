import re

import pytest

from ops import words
from ops.words import Words
from shared.domain import outcomes
from shared.domain.outcomes import Action, Kind, Reason
from shared.domain.states import State
from shared.engine.store.rows import Status
from tests.tasks import Task
from tests.toolbox import ROOT


def in_the_source(pattern):
    files = (file for package in ("shared", "consumers") for file in (ROOT / package).rglob("*.py"))
    found = {name for file in files for name in re.findall(pattern, file.read_text(encoding="utf-8"))}
    assert found
    return found


@pytest.mark.parametrize(
    ("names", "known"),
    [
        (State, words.STATES),
        (Status, words.STATUSES),
        (Kind, words.KINDS),
        (Task, words.TASKS),
        (Reason, words.CANCEL_REASONS),
        (Action, words.ACTIONS),
    ],
)
def test_every_name_has_its_words(names, known):
    assert set(names) <= known.keys()


def test_every_fixed_cause_and_closing_has_its_japanese():
    assert (
        in_the_source(r'\b(?:Transient|Permanent|InDoubt|Decision)\(\s*"([^"]+)"') - words.CAUSES.keys()
        == set()
    )
    assert {it for name, it in vars(outcomes).items() if name.isupper()} - words.CAUSES.keys() == set()
    assert in_the_source(r'close_entry\([\w.]+, "([^"]+)"') - words.CLOSINGS.keys() == set()


def test_an_unknown_word_stands_for_itself():
    japanese = Words("ja")
    assert (japanese.task("gift-wrap"), japanese.cause("moon phase")) == ("gift-wrap", "moon phase")
    assert japanese.cause("invalid quantity") == "項目 quantity の不備"

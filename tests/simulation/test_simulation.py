import os
import subprocess
import sys
from collections import Counter

import pytest

from consumers.intake.receipt import Admission
from shared.domain.outcomes import Action, Kind, Reason
from shared.domain.states import State
from tests.simulation.faults import FAULTS
from tests.simulation.run import simulate
from tests.simulation.safeguards import SAFEGUARDS, without
from tests.simulation.shop import WAYS_TO_PAY, WAYS_TO_PAY_LATER
from tests.toolbox import ROOT

SEEDS = range(200)

OCCURRENCES = (
    *FAULTS,
    *(f"order {state}" for state in State),
    *(f"cancelled: {reason}" for reason in Reason),
    *(f"intake: {admission}" for admission in Admission),
    *(f"entry: {kind}" for kind in Kind),
    *(f"operator: {verb}" for verb in (*Action, "cancel", "pause", "resume", "erase")),
    *(f"payment: {kind}" for kind in (*WAYS_TO_PAY, *WAYS_TO_PAY_LATER)),
    "operator refused",
    "pause by breaker",
    "resume by breaker",
    "lock expired",
    "delivery limit",
    "duplicate detected",
    "answer replayed",
    "failure: worker lost",
    "further chunk held",
    "tombstone",
    "placeholder",
    "effect: refunded",
    "discarded: cancel",
    "discarded: outbox",
    "entry for cancel: needs approval",
    "entry for cancel: cancellation without an order",
    "entry for refund-payment: needs approval",
    "entry for refund-payment: refund by hand",
    "entry for charge-payment: expired",
    "entry for intake: expired",
    "entry for outbox: topic unavailable",
)

CAUGHT_BY = {
    "token-check": "once",
    "order-etag": "never backwards",
    "stock-tombstones": "balanced",
    "payment-checkpoint": "once",
    "attempt-key": "nothing silent",
    "in-doubt-rule": "once",
    "lease-check": "once",
    "outbox": "nothing silent",
    "dispatch-number": "nothing silent",
    "void-placeholder": "in order",
}


@pytest.fixture(scope="module")
def results():
    return [simulate(seed) for seed in SEEDS]


def test_no_seed_breaks_an_invariant(results):
    broken = {result.seed: str(result.violation) for result in results if result.violation}
    assert not broken, "For a seed's history, run: python -m tests.simulation --seed N"


def test_every_fault_and_event_really_occurs(results):
    seen = sum((result.seen for result in results), Counter())
    assert {kind: seen[kind] for kind in OCCURRENCES if seen[kind] < 2} == {}


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_removing_a_safeguard_is_caught(safeguard):
    with without(safeguard):
        broken = (result for result in map(simulate, range(1_000)) if result.violation)
        caught = next((it for it in broken if it.violation.invariant == CAUGHT_BY[safeguard]), None)
    assert caught, "either the safeguard is redundant, or the simulation cannot see what it prevents"
    assert simulate(caught.seed).violation is None


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_a_seed_tells_the_same_story_in_another_process(hash_seed):
    told = subprocess.run(
        [sys.executable, "-m", "tests.simulation", "--seed", "49"],
        cwd=ROOT,
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
        text=True,
        check=True,
    )
    story = simulate(49, tell=True).story
    assert len(story) > 100
    assert told.stdout.splitlines() == [*story, "No violation."]

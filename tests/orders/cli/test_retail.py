"""Two real trading days, undisturbed, killed, and on a full disk."""

import random
import shutil
import signal
import subprocess
import time
from typing import NamedTuple

import pytest

from tests.toolbox import retail_day


class Day(NamedTuple):
    name: str
    completed: int
    zero_totals: int
    invalid: int
    charged: str
    order: str
    total: str

    @property
    def run(self):
        return ("run", retail_day(self.name), "--currency", "GBP", "--assume-stock")


DAYS = [
    Day("2010-12-01", 136, 9, 7, "58960.79", "536365", "139.12"),
    Day("2011-10-31", 75, 3, 34, "57369.15", "573585", "16874.58"),
]


def assert_figures(daicho, day):
    totals = {order["id"]: order["total"] for order in daicho.json("orders")}
    result = daicho.json("reconcile")
    assert daicho.json("status")["orders"] == {"completed": day.completed}
    assert (list(totals.values()).count("0.00"), totals[day.order]) == (day.zero_totals, day.total)
    assert [entry["kind"] for entry in daicho.json("dlq", "list")] == ["invalid"] * day.invalid
    assert (result["checked"], result["findings"], result["charged"]) == (
        day.completed,
        [],
        {"GBP": day.charged},
    )


# The function app's own test takes the first day through Azurite.
@pytest.mark.parametrize(
    ("day", "storage"),
    [(DAYS[0], "embedded"), (DAYS[1], "embedded"), (DAYS[1], "azurite")],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_day_gives_its_figures_and_sent_again_changes_only_the_duplicate_count(
    daicho, request, day, storage
):
    if storage == "azurite":
        daicho.environment["DAICHO_STORAGE"] = request.getfixturevalue("azure_storage")

    def everything():
        return [
            daicho.json(*words) for words in (["orders"], ["dlq", "list"], ["stock", "list"], ["reconcile"])
        ]

    daicho(*day.run, status=3)
    assert_figures(daicho, day)
    before = everything()
    assert daicho.json("status")["duplicates"] == 0

    daicho(*day.run, status=3)

    assert everything() == before
    assert daicho.json("status")["duplicates"] == day.completed + day.invalid


def test_after_ten_kills_one_more_run_gives_the_same_figures(daicho):
    day, dice = DAYS[0], random.Random(10)
    log = daicho.home / "daicho.db-wal"
    for _ in range(10):
        started, process = time.time_ns(), daicho.start(*day.run)
        # Wait for the first write, so that on any machine the kill falls in the work and not in the imports.
        while process.poll() is None and not (log.exists() and log.stat().st_mtime_ns > started):
            time.sleep(0.005)
        # The moment is counted in invoices, so that a fast machine does not finish the day first.
        enough = len(list(daicho.home.glob("invoices/*.pdf"))) + dice.choice((0, 1, 3, 6))
        while process.poll() is None and len(list(daicho.home.glob("invoices/*.pdf"))) < enough:
            time.sleep(0.002)
        time.sleep(dice.uniform(0, 0.02))
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    assert daicho.json("status")["orders"].get("completed", 0) < day.completed, (
        "each kill must leave work undone"
    )
    assert list(daicho.home.glob("invoices/*.pdf")), "the kills must fall in the work"

    daicho(*day.run, status=3)

    assert_figures(daicho, day)


@pytest.fixture
def small_disk(daicho):
    """Mounts a memory disk on the home. Returns the function that sets its size."""
    daicho.home.mkdir()

    def mount(options):
        return subprocess.run(
            ["mount", "-t", "tmpfs", "-o", options, "tmpfs", daicho.home], capture_output=True, check=False
        )

    if not shutil.which("mount") or mount("size=1m").returncode:
        pytest.skip("Filling a disk needs the right to mount a tmpfs.")
    yield lambda size: mount(f"remount,size={size}").check_returncode()
    subprocess.run(["umount", daicho.home], check=True)


def test_a_full_disk_is_named_and_loses_nothing(daicho, small_disk):
    day = DAYS[0]
    for size in ("1m", "2m", "4m", "6m"):
        small_disk(size)
        # It stops if the ledger cannot be written, and keeps retrying if only the invoices cannot.
        with daicho.start(*day.run) as process:
            news = (line for line in process.stderr if "worker lost" not in line)  # that is the last kill
            complaint = next(line for line in news if "Stopped" in line or "Retrying" in line)
            process.kill()
        assert "disk" in complaint or "No space" in complaint

    small_disk("100m")
    daicho(*day.run, status=3)

    assert_figures(daicho, day)

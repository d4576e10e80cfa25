import gzip
from datetime import timedelta

import pytest

from daicho import App, Done, Flow, Http, Invariant, Step, Task
from daicho.backup.archive import reading
from daicho.backup.restore import restore
from daicho.domain.outcomes import Transient
from daicho.runtime import timers
from daicho.runtime.settings import SettingError
from tests.harness import an_order
from tests.library.backup.members import (
    ANN,
    ANN_VERIFIED,
    BOB,
    BOB_VERIFIED,
    BY,
    Member,
    app,
    problems,
    restored,
    rewrite,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def backups(tmp_path):
    return tmp_path / "backups"


@pytest.fixture
def bench(make_bench, backups):
    bench = make_bench(backup_storage=str(backups), backup_retention="3d")
    bench.send(ANN, ANN_VERIFIED, BOB, BOB_VERIFIED)
    return bench


@pytest.fixture
def fetch(daicho, backups, tmp_path, monkeypatch):
    """Fetches an export on a machine that has no ledger."""
    monkeypatch.setenv("DAICHO_BACKUP_STORAGE", str(backups))
    path, home = tmp_path / "night.zip", tmp_path / "none"

    def run(night, status=0):
        said = daicho(None, "export", str(path), "--night", str(night), "--home", str(home), status=status)
        return said if status else path

    return run


def finished(backups):
    return len(list(backups.glob("exports/*/contents.gz")))


def causes(bench):
    return [entry.cause for entry in bench.entries()]


@pytest.mark.parametrize("skew", [0, -8], ids=["by a true clock", "by a clock that is behind"])
def test_an_older_export_restores_without_whoever_was_erased_since(bench, make_bench, fetch, skew):
    first_day = bench.clock.now().date()
    bench.advance(seconds=1)
    bench.clock.advance(seconds=skew)
    assert bench.system.eraser.erase("m1", BY)
    bench.advance(days=1)
    restored(new := make_bench(), fetch(first_day))
    assert (new.subject("m1").details, new.subject("m2").details, problems(new)) == (None, BOB, [])
    assert "It has those of" in fetch("2001-01-01", status=2)
    assert "--night must be" in fetch("yesterday", status=2)


def test_an_export_that_lacks_a_part_is_refused(bench, backups, fetch):
    assert "no finished export" in fetch("latest", status=2)
    timers.chores(bench.system)
    next(backups.glob("exports/*/ledger-07.gz")).unlink()
    assert "ledger-07.gz" in fetch("latest", status=2)


def test_there_is_one_export_a_day_and_an_erased_member_leaves_them_in_the_stated_time(bench, backups):
    def copies_of_details():
        return sum(
            b"order|m1|details|" in gzip.decompress(path.read_bytes()) for path in backups.rglob("*.gz")
        )

    bench.advance(seconds=1)
    bench.advance(seconds=1)
    assert (finished(backups), copies_of_details()) == (1, 1)
    assert bench.system.eraser.erase("m1", BY)
    for _ in range(3):
        bench.advance(days=1)
    assert (finished(backups), copies_of_details(), bench.entries()) == (3, 0, [])


def test_an_export_carries_on_where_its_time_ran_out(bench, backups, make_bench, fetch, monkeypatch):
    store, written = bench.system.adapters.backups, []
    write = store.replace

    def slowly(name, content):
        written.append(name)
        bench.clock.sleep(10)
        write(name, content)

    monkeypatch.setattr(store, "replace", slowly)
    for expected in (30, 60, 67):  # 32 parts each of two tables, the control table, tombstones and contents
        assert finished(backups) == 0
        timers.chores(bench.system)
        assert len(written) == len(set(written)) == expected
    restored(new := make_bench(), fetch("latest"))
    assert (new.subject("m1").details, new.subject("m2").details) == (ANN, BOB)


def test_only_what_changed_is_reconciled_and_it_carries_on_after_a_time_limit_or_an_outage(
    make_bench, backups
):
    checked, trouble = [], []

    def check(subject, clock):
        if trouble:
            raise trouble.pop()
        checked.append(subject.id)
        clock.sleep(timedelta(minutes=6).total_seconds())
        if subject.id == "m3":
            yield Invariant.ONCE, "it is there twice"

    flow = Flow(Step(Task("greet", lambda job: Done(), check=check)))
    greeter = App(flow, Member, key="member_id", started_by="Joined", services=[Http.service("crm")])
    bench = make_bench(greeter, backup_storage=str(backups), crm_url="http://127.0.0.1:9", crm_token="unused")
    bench.send(ANN, BOB)
    bench.clock.sleep(1)
    for expected in (1, 2, 2):
        timers.chores(bench.system)
        assert len(checked) == len(set(checked)) == expected
    checked.clear()
    bench.send(Member(member_id="m3", email="cy@example.com"))
    bench.clock.sleep(timedelta(days=1).total_seconds())
    trouble.append(Transient("crm unavailable"))
    with pytest.raises(Transient):
        timers.chores(bench.system)
    timers.chores(bench.system)
    [entry] = bench.entries()
    assert (set(checked), entry.order_id, entry.reason) == ({"m3"}, "m3", "business: it is there twice")


def test_a_finding_is_one_entry_however_many_nights_find_it(bench):
    bench.advance(seconds=1)
    rewrite(bench, "audit", "m2:0001", lambda body: body + " ")
    bench.advance(days=1)
    bench.advance(days=1)
    [entry] = bench.entries()
    assert (entry.cause, entry.order_id) == ("found by reconcile", "m2")
    bench.operator().discard(entry)
    bench.advance(days=1)
    assert (bench.entries(), bench.subject("m2").state) == ([], "completed")


def test_a_timer_that_never_runs_is_an_entry_until_it_does(bench):
    for hours, expected in ((0, []), (35, []), (2, ["missed night"])):
        bench.clock.sleep(hours * 3600)
        timers.heartbeat(bench.system)
        assert causes(bench) == expected
    timers.chores(bench.system)
    timers.heartbeat(bench.system)
    assert causes(bench) == []


def test_a_chore_that_fails_holds_up_no_other_and_is_named(bench, backups):
    backups.write_text("not a folder")
    for _ in range(3):
        with pytest.raises(Transient):
            timers.chores(bench.system)
        timers.heartbeat(bench.system)
        bench.clock.sleep(24 * 3600)
    assert [entry.reason for entry in bench.entries()] == [
        "these chores have not finished for 36 hours: exporting"
    ]


def test_the_orders_have_their_chores_too(make_shop, backups, fetch):
    shop, new = make_shop(backup_storage=str(backups)), make_shop(stock={})
    for order_id in ("A-1", "A-2"):
        shop.submit(an_order(order_id))
        shop.work()
        shop.clock.advance(days=3)
        timers.chores(shop.system)
    assert shop.entries() == []
    with reading(fetch("latest")) as archive:
        assert restore(new.system, archive, BY).restored == 2
    assert (new.available(), new.charged()) == (shop.available(), shop.charged())


@pytest.mark.parametrize("wrong", [{"backup_storage": "my backups/here"}, {"backup_retention": "36h"}])
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(SettingError, match=f"DAICHO_{next(iter(wrong)).upper()}: must be"):
        app.settings.of(wrong)

import json
from zipfile import ZipFile

import pytest

from daicho import App, Done, Flow, Http, Step, Task
from daicho.backup.export import export
from daicho.domain.outcomes import Kind
from daicho.engine.actor import Refused
from daicho.engine.control import APPLICATION, SYSTEM
from daicho.engine.restored import FILES_LOST, LOST, MOVED_ON
from daicho.ports import Write
from daicho.reconcile import reconcile
from daicho.translation import Translator
from tests.library.backup.members import (
    ANN,
    ANN_VERIFIED,
    BOB,
    BOB_VERIFIED,
    BY,
    Member,
    app,
    pause,
    problems,
    restored,
    resume,
    rewrite,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export.zip"


def welcomes(bench):
    return sum(name.startswith("mails") for name in bench.fakes["crm"].state)


def release(bench):
    for entry in bench.entries():
        if entry.cause == MOVED_ON:
            bench.operator().replay(entry)
    bench.advance(minutes=10)


def test_a_move_carries_on(make_bench, path):
    old, new = make_bench(), make_bench()
    old.send(ANN, BOB, BOB_VERIFIED)
    assert list(export(old.system, path).tables) == ["ledger", "control", "audit"]
    assert restored(new, path, move=True).is_move
    new.advance(seconds=10)
    new.send(ANN_VERIFIED)
    assert (new.subject("m1").state, new.subject("m2").details) == ("completed", BOB)
    assert (welcomes(new), new.entries(), problems(new)) == (2, [], [])


def test_a_member_that_may_have_moved_on_is_held_and_its_unsafe_task_never_runs_twice(make_bench, path):
    old, new = make_bench(), make_bench()
    old.send(ANN)
    export(old.system, path)
    old.send(ANN_VERIFIED)
    assert restored(new, path).moved_on == ["m1"]
    new.send(ANN_VERIFIED)
    resume(new)
    assert (new.subject("m1").is_held, welcomes(new)) == (True, 1)
    for language in ("en", "ja"):
        shown = " ".join(Translator(app, language)(entry.reason) for entry in new.entries())
        assert not [word for word in ("order", "document", "books", "注文", "帳簿") if word in shown]
    release(new)
    [doubt] = [entry for entry in new.entries() if entry.cause != FILES_LOST]
    assert (doubt.task, doubt.kind) == ("send-welcome", Kind.IN_DOUBT)
    new.operator().resolve(doubt, sent=True)
    new.work()
    assert (new.subject("m1").state, welcomes(new), problems(new)) == ("completed", 1, [])


def test_the_audit_trail_answers_for_what_a_lost_ledger_did(make_bench, path):
    bench = make_bench()
    bench.send(ANN)
    export(bench.system, path)
    bench.send(ANN_VERIFIED, BOB, BOB_VERIFIED)
    rewrite(bench, "ledger")
    summary = restored(bench, path)
    assert (summary.moved_on, summary.lost) == (["m1"], ["m2"])
    assert sorted(entry.cause for entry in bench.entries()) == [LOST, MOVED_ON]
    bench.send(ANN_VERIFIED, BOB, BOB_VERIFIED)
    resume(bench)
    release(bench)
    assert [bench.subject(member).state for member in ("m1", "m2")] == ["completed", "completed"]
    assert (welcomes(bench), bench.entries(), problems(bench)) == (2, [], [])


def write_card(job, files):
    files.create(f"cards/{job.id}.txt", job.details.email.encode())
    return Done()


def erase_card(subject, files):
    files.delete(f"cards/{subject.id}.txt")
    yield f"cards/{subject.id}.txt"


def has_card(job, files):
    return files.read(f"cards/{job.id}.txt") is not None


CARD = Task(
    "print-card", write_card, folders=["cards"], erase=erase_card, happened=has_card, repeat_is_safe=False
)
CARDS = App(
    Flow(Step(CARD)),
    Member,
    key="member_id",
    started_by="Joined",
    name="cards",
    services=[Http.service("crm")],
)


def test_an_erased_member_does_not_return_and_nor_do_its_files(make_bench, path):
    bench = make_bench(CARDS)
    bench.send(ANN, BOB)
    export(bench.system, path)
    assert bench.system.eraser.erase("m1", BY)
    rewrite(bench, "ledger")
    restored(bench, path)
    assert (bench.subject("m1").details, bench.subject("m2").details) == (None, BOB)
    assert [name for name, _ in bench.system.adapters.files.sizes("cards")] == ["cards/m2.txt"]


def test_a_file_that_was_lost_does_not_prove_that_its_task_never_ran(make_bench, path):
    old, new = make_bench(CARDS), make_bench(CARDS)
    old.accept(ANN)
    export(old.system, path)
    old.work()
    restored(new, path)
    resume(new)
    release(new)
    assert [entry.kind for entry in new.entries() if entry.task == "print-card"] == [Kind.IN_DOUBT]
    assert not list(new.system.adapters.files.sizes("cards"))


def test_an_export_goes_only_to_its_own_app(make_bench, shop, path, tmp_path):
    members, cards = make_bench(), make_bench(CARDS)
    export(members.system, path)
    with pytest.raises(Refused, match="belongs to the app members, and this is cards"):
        restored(cards, path)
    export(shop.system, orders := tmp_path / "orders.zip")
    assert "app" not in json.loads(ZipFile(orders).read("manifest.json"))  # as in formats 1 and 2
    with pytest.raises(Refused, match="belongs to the app orders, and this is members"):
        restored(members, orders)
    assert (members.system.pauses.all(), cards.system.pauses.all()) == ({}, {})


def test_a_ledger_with_members_is_not_replaced_unasked(make_bench, path):
    bench = make_bench()
    bench.send(ANN)
    export(bench.system, path)
    with pytest.raises(Refused, match=r"The target has members\."):
        restored(bench, path)


def test_reconcile_finds_damage_and_a_restore_repairs_it(make_bench, path):
    bench = make_bench()
    bench.send(ANN, BOB, BOB_VERIFIED)
    export(bench.system, path)
    assert (reconcile(bench.system).checked, problems(bench)) == (2, [])
    rewrite(bench, "ledger", "live|open|")
    rewrite(bench, "ledger", "order|m2|")
    shown = {Translator(app)(problem) for _, problem in problems(bench)}
    assert shown >= {
        "it is unfinished, and the sweep cannot see it",
        "the count of completed members is off by +1",
    }
    pause(bench)
    restored(bench, path, replace=True)
    assert problems(bench) == []


def test_a_ledger_that_lost_its_apps_name_is_not_taken_for_the_orders(make_bench):
    bench = make_bench()
    bench.send(ANN)
    table = bench.system.control.table
    table.commit(SYSTEM, [Write(row.key, None) for row in table.query(SYSTEM, APPLICATION)])

    assert bench.system.ownership.owner() is None


@pytest.mark.parametrize("tables_only", [False, True])
def test_an_erasure_stands_though_its_clock_was_behind_the_exports(make_bench, path, tables_only):
    bench = make_bench(CARDS)
    bench.send(ANN, BOB)
    export(bench.system, path, tables_only=tables_only)
    bench.clock.advance(seconds=-8)
    assert bench.system.eraser.erase("m1", BY)
    rewrite(bench, "ledger")
    restored(bench, path)
    assert (bench.subject("m1").details, bench.subject("m2").details) == (None, BOB)


@pytest.mark.parametrize("tables_only", [False, True])
def test_an_erasure_before_the_export_spares_what_came_after_it_though_its_clock_was_ahead(
    make_bench, path, tables_only
):
    bench = make_bench(CARDS)
    bench.clock.advance(seconds=8)
    assert bench.system.eraser.erase("m1", BY)
    bench.clock.advance(seconds=-8)
    bench.send(ANN)
    export(bench.system, path, tables_only=tables_only)
    rewrite(bench, "ledger")
    restored(bench, path)
    assert bench.subject("m1").details == ANN


def test_an_erasure_stands_though_the_export_began_in_the_middle_of_it(make_bench, path, monkeypatch):
    bench = make_bench(CARDS)
    bench.send(ANN)
    files = bench.system.adapters.files
    delete = files.delete

    def export_first(name):
        bench.clock.advance(seconds=1)
        export(bench.system, path)
        bench.clock.advance(seconds=1)
        delete(name)

    with monkeypatch.context() as patch:
        patch.setattr(files, "delete", export_first)
        assert bench.system.eraser.erase("m1", BY)
    rewrite(bench, "ledger")
    restored(bench, path)
    assert bench.system.ledger.read("m1").row.erased_at

import json

import pytest
from typer.testing import CliRunner

from ops.cli.context import UsageError
from ops.cli.explain import app


@pytest.fixture
def report(staged):
    def run(*words):
        command = ["report", "--home", str(staged.settings.home), *map(str, words)]
        return CliRunner().invoke(app, command, env={"DAICHO_TIMEZONE": "Asia/Tokyo"}, catch_exceptions=False)

    return run


def test_without_a_file_it_prints_markdown(report):
    assert report("--lang", "ja").stdout.startswith("# 障害報告書\n")


def test_json_gives_the_figures_for_a_period_in_local_time(report, tmp_path):
    out = tmp_path / "report.html"
    facts = json.loads(report("--json", "--out", out, "--until", "2026-04-01T18:02").stdout)
    assert (facts["cases"], facts["impact"]["money"]) == (4, {"GBP": "27.00", "JPY": "9"})
    assert facts["files"] == [str(out)]
    assert "let until = datetime(2026-04-01T09:02:00Z);" in out.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "report.pdf"], "must end in .html or .md"),
        (["--task", "stock"], "The tasks are reserve-stock"),
        (["--order", "Z-9"], "There is no order Z-9"),
        (["--since", "0001-01-01"], "out of range"),
        (["--since", "yesterday"], "is not a time"),
        (["--since", "2026-04-02", "--until", "2026-04-01"], "is after --until"),
    ],
)
def test_wrong_usage_is_named(report, words, message):
    with pytest.raises(UsageError, match=message):
        report(*words)


def test_a_home_that_is_not_there_reads_as_empty_and_is_not_made(tmp_path):
    result = CliRunner().invoke(app, ["report", "--home", str(tmp_path / "none")], catch_exceptions=False)
    assert "No failure is recorded" in result.stdout
    assert not (tmp_path / "none").exists()

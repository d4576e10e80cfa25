"""A pytest plugin that marks the slow tests, and keeps every core busy while they run.

So `pytest -m "not slow"` is quick and needs no tool. A test that these rules miss takes the mark itself.
"""

import os
import sys

import pytest

from tests.toolbox import CACHE

# They start Azurite, the broker's stand-in, Bicep, the worker's Python or a browser.
_FIXTURES = {"azurite", "_broker", "main", "environment", "page"}
# With one of these as a parameter, a fixture asks for one of those as it runs.
_PARAMETERS = {"azure", "azurite", "sandbox on azure", "service bus"}
# The starts of node ids under tests/.
_TESTS = (
    # They start processes, or call a tool themselves.
    "library/cli/test_wheel.py",
    "library/cli/test_any_app.py",
    "library/cli/test_own_app.py",
    "orders/cli/",
    "orders/console/test_browser.py",
    "infra/test_monitoring.py",
    "infra/test_template.py",
    "orders/report/test_files.py::test_users_text_stays_text",
    "test_docs.py::test_the_asyncapi_document_passes",
    # They wait out timeouts, or work through many orders.
    "library/backup/test_backup.py",
    "library/backup/test_interrupted.py",
    "library/backup/test_moved_on.py",
    "library/adapters/test_storage.py",
    "orders/console/test_language.py",
    "orders/console/test_pages.py",
    "library/engine/test_round_trips.py::test_status_reads",
    "formats/test_every_command.py",
    "formats/test_format_1_whole.py",
    "formats/test_format_2_whole.py",
    "library/backup/test_entered_by_hand.py",
    "library/engine/test_doubt.py::test_a_crash_at_any_point",
    "library/engine/test_doubt.py::test_a_night_of_server_errors",
    "library/privacy/test_no_leaks.py",
    "library/testing/test_simulate.py",
    "orders/account/test_goods.py::test_mail_beyond_the_relays_quota",
    "orders/reading/test_workbook_limits.py::test_a_small_workbook",
    "orders/governance/test_documents.py",
    "infra/test_outage.py",
    "orders/adapters/test_end_to_end.py",
    "orders/adapters/test_smtp.py",
    "library/operations/test_cancelling.py::test_every_order_of_arrival",
    "library/operations/test_pauses.py::test_an_hours_outage",
    "library/operations/test_replay.py::test_10000_entries",
    "orders/report/test_cases.py",
    "simulation/test_simulation.py",
)
# These files take longest, so they start first.
_FIRST = ("orders/cli/test_retail.py", "functions/", "infra/test_template.py", "formats/", "simulation/")


def pytest_configure():
    """Some machines forbid bytecode beside the source. Each process would then compile all its imports."""
    if sys.dont_write_bytecode:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = sys.pycache_prefix = str(CACHE / "bytecode")
        sys.dont_write_bytecode = False


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """A slow test spends much of its time waiting, so two share a core."""
    return (os.cpu_count() or 1) * (1 if config.option.markexpr == "not slow" else 2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if (
            _FIXTURES.intersection(item.fixturenames)
            or _PARAMETERS.intersection(it for it in parameters if isinstance(it, str))
            or item.nodeid.removeprefix("tests/").startswith(_TESTS)
        ):
            item.add_marker(pytest.mark.slow)
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(
        key=lambda item: (
            not item.nodeid.removeprefix("tests/").startswith(_FIRST),
            item.path not in slow_files,
        )
    )

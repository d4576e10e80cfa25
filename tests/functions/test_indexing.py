"""What the worker runtime tells the host about the built zip, and the host's own settings."""

import json
import re
import subprocess
import tomllib
from datetime import timedelta

import pytest
from packaging.requirements import Requirement

from app import timers
from app.settings import Settings, variable
from shared.domain.catalogue import QUEUE_LOCK, Task
from shared.domain.policy import Policy
from tests.functions.environment import prepared
from tests.toolbox import ROOT

HOST = json.loads((ROOT / "host.json").read_text())
SERVICE_BUS = HOST["extensions"]["serviceBus"]
SAMPLE = json.loads((ROOT / "local.settings.sample.json").read_text())["Values"]


def duration(text):
    hours, minutes, seconds = map(float, text.split(":"))
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def test_every_function_is_indexed_without_any_setting(host):
    assert {name: trigger["type"] for name, trigger in host.triggers.items()} == {
        **{task.function_name: "serviceBusTrigger" for task in Task},
        **{timer.__name__: "timerTrigger" for timer in timers.TIMERS},
        **dict.fromkeys(["intake", "audit"], "eventGridTrigger"),
        **dict.fromkeys(["post_order", "get_order"], "httpTrigger"),
    }


@pytest.mark.parametrize("task", Task)
def test_a_task_listens_to_its_queue_and_settles_for_itself(host, task):
    trigger = host.triggers[task.function_name]
    assert (trigger["queueName"], trigger["connection"]) == (task.value, "ServiceBus")
    assert trigger["autoCompleteMessages"] is False
    assert trigger["properties"] == {"SupportsDeferredBinding": True}


def test_both_routes_need_a_function_key(host):
    routes = [host.triggers[name] for name in ("post_order", "get_order")]
    assert [(it["methods"], it["route"], it["authLevel"]) for it in routes] == [
        (["POST"], "orders", "FUNCTION"),
        (["GET"], "orders/{*id}", "FUNCTION"),
    ]


def test_the_timers_run_each_minute_and_the_purge_each_day(host):
    timers = {
        name: (it["schedule"], it["useMonitor"]) for name, it in host.triggers.items() if "schedule" in it
    }
    assert timers == {
        **dict.fromkeys(["relay", "collect", "sweep", "heartbeat"], ("0 * * * * *", False)),
        "purge": ("0 0 3 * * *", True),
    }


def test_missing_settings_are_named(host):
    host.redeploy({"DAICHO_STRIPE_KEY": "made-up"})
    assert host.timer("heartbeat").error["message"] == (
        "SettingError: The function app needs these settings: "
        "DAICHO_STORAGE, DAICHO_SERVICE_BUS, DAICHO_EVENT_GRID, DAICHO_SMTP_HOST"
    )


def test_requirements_are_pinned_and_complete():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    assert [it for it in lines if not re.fullmatch(r"([a-z0-9-]+==[\w.]+|#.*)?", it)] == []
    python, _ = prepared()
    check = subprocess.run([python, "-m", "pip", "check"], capture_output=True, text=True)
    assert check.returncode == 0, check.stdout


def test_the_app_is_deployed_with_the_releases_that_are_tested():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    deployed = dict(line.split("==") for line in lines if "==" in line)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    tested = map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"])
    assert [it.name for it in tested if it.name in deployed and deployed[it.name] not in it.specifier] == []


def test_every_module_that_the_app_can_reach_imports(unpacked):
    """Most are imported on first use, where a missing package would fail an order."""
    paths = (path.relative_to(unpacked).with_suffix("") for path in unpacked.rglob("*.py"))
    modules = {".".join(it.parts) for it in paths} - {"shared.adapters.embedded.presence"}
    python, _ = prepared()
    code = f"import {', '.join(sorted(modules))}"
    done = subprocess.run([python, "-E", "-c", code], cwd=unpacked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_lock_outlasts_a_lease_and_is_not_renewed_for_a_step_that_hangs():
    assert Policy().lease < QUEUE_LOCK
    assert duration(SERVICE_BUS["maxAutoLockRenewalDuration"]) == timedelta()
    assert SERVICE_BUS["autoCompleteMessages"] is False


def test_no_message_waits_under_its_lock_for_a_thread():
    assert SERVICE_BUS["prefetchCount"] == 0
    assert SERVICE_BUS["maxConcurrentCalls"] <= int(SAMPLE["PYTHON_THREADPOOL_THREAD_COUNT"])


def test_the_purge_ends_before_the_host_would_end_it(shop, monkeypatch):
    scan, boxes = timers.ResumableScan, []

    def watched(*arguments, time_box):
        boxes.append(time_box)
        return scan(*arguments, time_box=time_box)

    monkeypatch.setattr(timers, "ResumableScan", watched)
    timers.purge(shop.system)
    assert max(boxes) + Policy().lease < duration(HOST["functionTimeout"])


def test_the_sample_settings_are_enough_once_their_blanks_are_filled(monkeypatch):
    ours = {name: value for name, value in SAMPLE.items() if name.startswith("DAICHO_")}
    assert set(ours) <= set(map(variable, Settings.model_fields))
    for name, value in ours.items():
        monkeypatch.setenv(name, value or "filled-in")
    Settings.load().require_production()
    assert SAMPLE["ServiceBus"] == SAMPLE["DAICHO_SERVICE_BUS"]

"""`daicho deploy` in a clone, against stand-ins for `az`, `func`, `pip` and the deployed app."""

import json
import os
import sys
from pathlib import Path

import pytest

from daicho.deploy import build, package
from tests.infra.stand_ins import (
    BUILD,
    LIST_SECRETS,
    LOG_TABLES,
    MAIN,
    PUBLISH,
    PUT_SECRET,
    REFERENCES,
    SUBSCRIPTIONS,
    VAULT,
    references,
    stand_ins,
)
from tests.infra.template import CLONE
from tests.toolbox import ROOT

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The stand-ins are shell scripts.")


@pytest.fixture
def azure(tmp_path, monkeypatch, main, sample):
    monkeypatch.chdir(ROOT)
    with stand_ins(tmp_path, monkeypatch, main.outputs, sample) as azure:
        yield azure


def test_a_first_deployment_goes_in_order_and_ends_with_a_completed_order(azure, main, monkeypatch, capsys):
    azure.script[LIST_SECRETS] = [{"value": []}]
    monkeypatch.setenv("DEPLOY_STRIPE_KEY", "stripe-secret\n")
    monkeypatch.setenv("DEPLOY_SMTP_PASSWORD", 'smtp "secret" é')
    assert azure.deploy() == 0

    stages = (BUILD, VAULT, MAIN, PUT_SECRET, REFERENCES, PUBLISH, SUBSCRIPTIONS, LOG_TABLES)
    done = [stage for call in azure.calls() for stage in stages if stage in call["command"]]
    assert done == [
        BUILD,
        VAULT,
        PUT_SECRET,
        PUT_SECRET,
        MAIN,
        REFERENCES,
        PUBLISH,
        SUBSCRIPTIONS,
        LOG_TABLES,
    ]
    for stage, values in ((MAIN, azure.parameters), (SUBSCRIPTIONS, main.outputs["subscriptions"])):
        assert {
            name: it["value"] for name, it in azure.calls(stage)[0]["sent"]["parameters"].items()
        } == values
    [published] = azure.calls(PUBLISH)
    assert published["command"].endswith("--no-build")
    assert set(published["files"]) == {
        ".python_packages/lib/site-packages/installed.py",
        "requirements.txt",
        *(path.as_posix() for path in package.files(CLONE)),
    }
    stored = [it["sent"]["properties"]["value"] for it in azure.calls(PUT_SECRET)]
    assert stored == ["stripe-secret", 'smtp "secret" é']

    order_id = json.loads(azure.app.requests[0][3])["order_id"]
    assert {it[:3] for it in azure.app.requests} == {
        ("POST", "/api/orders", "the-master-key"),
        ("GET", f"/api/orders/{order_id}", "the-master-key"),
        ("POST", f"/api/smoke/{order_id}", "the-master-key"),
        ("GET", f"/api/smoke/{order_id}", "the-master-key"),
    }
    shown = capsys.readouterr().out
    assert f"{order_id} completed" in shown
    assert f"export DAICHO_STORAGE={main.outputs['subscriptions']['storageName']}\n" in shown
    visible = shown + "".join(it["command"] for it in azure.calls())
    assert not any(secret in visible for secret in (*stored, "the-master-key"))


def test_the_packages_are_built_for_the_python_that_the_template_names(azure, main):
    assert azure.deploy() == 0
    runtime = main.one("Web/sites")["properties"]["functionAppConfig"]["runtime"]
    assert f"--python-version {runtime['version']} " in azure.calls(BUILD)[0]["command"]


def test_on_azures_own_python_the_app_is_published_compiled(azure, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path / "elsewhere"))
    monkeypatch.setattr("sysconfig.get_python_version", lambda: build.PYTHON_VERSION)
    assert azure.deploy() == 0
    compiled = {Path(name).name.split(".")[0] for name in azure.calls(PUBLISH)[0]["files"] if ".pyc" in name}
    assert {"function_app", "installed"} <= compiled


def test_the_vault_is_made_in_the_region_of_the_rest(azure):
    azure.parameters = azure.parameters | {"location": "japanwest"}
    assert azure.deploy() == 0
    assert azure.calls(VAULT)[0]["sent"]["parameters"] == {"location": {"value": "japanwest"}}


def test_log_tables_that_never_appear_leave_a_working_app_and_say_so(azure, capsys):
    azure.script[LOG_TABLES] = ["fail"]
    assert azure.deploy() == 1
    shown = capsys.readouterr()
    assert "export DAICHO_STORAGE=" in shown.out
    assert "The app is running" in shown.err


def test_a_test_key_in_the_shell_does_not_replace_the_live_one(azure, monkeypatch):
    monkeypatch.setenv("DAICHO_STRIPE_KEY", "test-key")
    assert azure.deploy() == 0
    assert not azure.calls(PUT_SECRET)


def test_a_secret_that_is_given_replaces_the_stored_one(azure, monkeypatch):
    monkeypatch.setenv("DEPLOY_SMTP_PASSWORD", "rotated")
    assert azure.deploy() == 0
    [call] = azure.calls(PUT_SECRET)
    assert "/secrets/DAICHO-SMTP-PASSWORD?" in call["command"]


def test_a_missing_secret_is_asked_for_at_a_terminal(azure, monkeypatch):
    azure.script[LIST_SECRETS] = [{"value": [{"name": "daicho-smtp-password"}]}]
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda prompt: f"typed at {prompt}")
    assert azure.deploy() == 0
    assert [it["sent"]["properties"]["value"] for it in azure.calls(PUT_SECRET)] == [
        "typed at DAICHO_STRIPE_KEY:"
    ]


def test_it_waits_for_new_roles_and_for_the_host_to_start(azure):
    azure.script[REFERENCES].insert(0, references("AccessToKeyVaultDenied"))
    for stage in (VAULT, MAIN, PUBLISH, SUBSCRIPTIONS, LOG_TABLES, "keys list"):
        azure.script[stage].insert(0, "fail")
    azure.app.answers["POST"][:0] = [(404, None), (503, None)]
    azure.app.answers["GET"][:0] = [(200, "accepted"), (200, "billed")]
    assert azure.deploy() == 0
    assert len({body for *_, body in azure.app.requests if body}) == 1


def test_it_warns_and_goes_on_when_azure_cannot_report_on_the_secrets(azure, capsys):
    azure.script[REFERENCES] = ["fail"]
    assert azure.deploy() == 0
    assert "Warning: Azure did not say" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("stage", "answer", "message", "not_reached"),
    [
        (BUILD, "fail", "pip install", "az "),
        (VAULT, "fail", "az deployment group create failed", LIST_SECRETS),
        (MAIN, "fail", "az deployment group create failed", PUBLISH),
        (LIST_SECRETS, {"value": []}, "Set DEPLOY_STRIPE_KEY", MAIN),
        (REFERENCES, references("SecretNotFound"), "cannot read DAICHO_STRIPE_KEY (SecretNotFound)", PUBLISH),
        (PUBLISH, "fail", "func azure functionapp publish failed", SUBSCRIPTIONS),
        (SUBSCRIPTIONS, "fail", "saved query Exceptions", "keys list"),
    ],
)
def test_a_stage_that_fails_stops_the_deployment(azure, capsys, stage, answer, message, not_reached):
    azure.script[stage] = [answer]
    assert azure.deploy() == 1
    assert message in capsys.readouterr().err
    assert not azure.calls(not_reached)


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("POST", (422, None), "answered 422. It said"),
        ("POST", (500, None), "answered 500. Run the saved query Exceptions"),
        ("GET", (200, "billed"), "is billed. See what holds it up: daicho trace smoke-"),
        ("GET", (200, "cancelled"), "was cancelled"),
    ],
)
def test_a_smoke_order_that_does_not_complete_fails_the_deployment(azure, capsys, method, answer, message):
    azure.app.answers[method] = [answer]
    assert azure.deploy() == 1
    assert message in capsys.readouterr().err


def test_a_missing_tool_is_named_before_anything_changes(azure, capsys):
    (azure.folder / "func").unlink()
    assert azure.deploy() == 1
    assert "Install Azure Functions Core Tools" in capsys.readouterr().err
    assert not azure.calls()


def test_what_if_changes_nothing(azure):
    assert azure.deploy("--what-if") == 0
    [call] = azure.calls()
    assert call["command"].startswith("az deployment group what-if --resource-group shop")

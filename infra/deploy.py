"""Deploys Daicho to a resource group: `python -m infra.deploy GROUP PARAMETERS`. Safe to run again."""

import argparse
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from infra import generate, package, parameters, smoke, vault
from infra.tools import DeployError, as_file, az, locate, patiently, run

INFRA = package.ROOT / "infra"


def deploy(group: str, values: dict[str, Any]) -> None:
    locate("func")
    _announce("Resources")
    outputs = _apply(group, "main", values)

    _announce("Secrets")
    vault.store(outputs["vaultId"], values["secrets"])
    vault.await_references(outputs["appId"])

    _announce("Code")
    _publish(outputs["appName"])

    _announce("Event subscriptions")
    patiently(
        lambda: _apply(group, "subscriptions", outputs["subscriptions"]),
        "If the app lists no functions, it could not start: run the saved query Exceptions.",
    )

    _announce("Smoke test")
    keys = patiently(
        lambda: az("functionapp", "keys", "list", "--resource-group", group, "--name", outputs["appName"]),
        "The app's host is not running: run the saved query Exceptions.",
    )
    order_id = smoke.run(outputs["ordersUrl"], outputs["smokeUrl"], keys["masterKey"])
    print(f"{order_id} completed. Messages are settled, dead letters arrive, and events reach audit.")

    _summarise(outputs)


def what_if(group: str, values: dict[str, Any]) -> None:
    with _deployment(group, "main", values) as options:
        run("az", "deployment", "group", "what-if", *options)


def _apply(group: str, template: str, values: dict[str, Any]) -> dict[str, Any]:
    with _deployment(group, template, values) as options:
        outputs = az("deployment", "group", "create", *options)["properties"].get("outputs") or {}
    return {name: output["value"] for name, output in outputs.items()}


@contextmanager
def _deployment(group: str, template: str, values: dict[str, Any]) -> Iterator[list[str]]:
    with as_file({"parameters": {name: {"value": value} for name, value in values.items()}}) as file:
        yield [
            *("--resource-group", group, "--name", f"daicho-{template}"),
            *("--template-file", str(INFRA / f"{template}.bicep"), "--parameters", file),
            # A prompt for a missing parameter would be captured with the output, and wait unseen.
            *("--no-prompt", "true"),
        ]


def _publish(app: str) -> None:
    """`func` uploads the whole folder that it runs in, so it runs in one that holds the package alone."""
    with tempfile.TemporaryDirectory() as scratch:
        archive, folder = Path(scratch) / "app.zip", Path(scratch) / "app"
        package.build(archive)
        shutil.unpack_archive(archive, folder)
        arguments = ("azure", "functionapp", "publish", app, "--python", "--build", "remote")
        patiently(lambda: run("func", *arguments, folder=folder), "Mend that, and deploy again.")


def _check_generated() -> None:
    for path, text in generate.contents().items():
        if path.read_text(encoding="utf-8") != text:
            raise DeployError(
                f"{path} is behind the code. Run python -m infra.generate, and commit the result."
            )


def _summarise(outputs: dict[str, Any]) -> None:
    print(f"\nApp:       {outputs['appName']}")
    print(f"Orders:    {outputs['ordersUrl']}")
    print(f"Events:    {outputs['inboundEndpoint']}")
    print(f"Telemetry: {outputs['telemetry']}")
    print("\nFor the daicho command:")
    for name, value in outputs["connections"].items():
        print(f"export {name}={shlex.quote(value)}")


def _announce(stage: str) -> None:
    print(f"\n== {stage}", flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m infra.deploy", description="Deploy Daicho to Azure.")
    parser.add_argument("group", help="an existing resource group in the current subscription of az")
    parser.add_argument("parameters", type=Path, help="a file like infra/parameters.sample.json")
    parser.add_argument("--what-if", action="store_true", help="show which resources would change, and stop")
    options = parser.parse_args(arguments)
    try:
        values = parameters.read(options.parameters)
        _check_generated()
        (what_if if options.what_if else deploy)(options.group, values)
    except DeployError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

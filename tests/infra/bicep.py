"""Runs Microsoft's Bicep compiler, and keeps what it made until an input changes."""

import hashlib
import json
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from tests.toolbox import CACHE, ROOT, missing

_COMPILED = CACHE / "templates"
_INPUTS = ("**/*.bicep", "generated/*.json")
_TEMPLATES = ("main", "subscriptions", "vault", "log-tables", "modules/watch-access")


def compiled(name, infra=ROOT / "infra"):
    """The template that `infra/NAME.bicep` gives. A warning is an error."""
    return _compiled_together(infra, _TEMPLATES if infra == ROOT / "infra" else (name,))[name]


@cache
def _compiled_together(infra, names):
    """Starting the compiler takes most of its time, so the templates are made modules of one file."""
    inputs = sorted(path for pattern in _INPUTS for path in infra.glob(pattern))
    with TemporaryDirectory() as folder:
        copy = shutil.copytree(infra, Path(folder) / "infra")
        modules = (_as_a_module(f"m{number}", copy, name) for number, name in enumerate(names))
        (source := copy / "together.bicep").write_text("".join(modules))
        template, diagnostics = build(source, [source, *inputs])
    assert not diagnostics, diagnostics
    resources = template["resources"]
    made = {each["name"]: each for each in (resources.values() if isinstance(resources, dict) else resources)}
    return {name: made[f"m{number}"]["properties"]["template"] for number, name in enumerate(names)}


def _as_a_module(label, infra, name):
    required = re.findall(r"^param (\w+) [^=\n]+$", (infra / f"{name}.bicep").read_text(), re.MULTILINE)
    params = ", ".join(f"{parameter}: any('')" for parameter in required)
    return f"module {label} '{name}.bicep' = {{ name: '{label}', params: {{ {params} }} }}\n"


def build(source, inputs):
    """The template, if it compiles, and all that the compiler had to say."""
    compiler = shutil.which("bicep", path=CACHE / "bin") or shutil.which("bicep")
    if not compiler:
        missing("Bicep", "Run .ci/install-bicep, or put bicep on the PATH.")
    digest = hashlib.sha256(source.name.encode())
    for path in (Path(compiler), *inputs):
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    kept = _COMPILED / f"{digest.hexdigest()[:32]}.json"
    _COMPILED.mkdir(parents=True, exist_ok=True)
    with FileLock(_COMPILED / "lock"):
        if not kept.exists():
            kept.write_text(json.dumps(_run(compiler, source)))
        return json.loads(kept.read_text())


def _run(compiler, source):
    command = [compiler, "build", source, "--stdout"]
    for _ in range(3):
        result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=900)
        # Death by a signal is the emulator's doing on Arm, and says nothing about the template.
        if result.returncode >= 0:
            return json.loads(result.stdout or "null"), result.stderr
    raise RuntimeError(f"Bicep crashed three times: {result.stderr}")

"""What an Azure instance has: the template's Python, the worker's own packages, and requirements.txt."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from tests.toolbox import CACHE, ROOT, missing

# From the source, so that a machine without the compiler is still told which Python it lacks.
[PYTHON_VERSION] = re.findall(
    r"runtime: \{ name: 'python', version: '(.+)' \}", (ROOT / "infra/modules/app.bicep").read_text()
)
# What Microsoft's worker for that Python comes with. The protocol's classes are in the wheel of runtime-v1.
_WORKER = (
    "azure-functions==2.4.0",
    "azure-functions-runtime==1.2.1",
    "azure-functions-runtime-v1==1.1.0",
    "azurefunctions-extensions-base==1.2.0",
    "grpcio~=1.70.0",
    "protobuf~=5.29.0",
)


class Environment(NamedTuple):
    python: Path
    """Of a virtual environment that holds `app_packages`."""
    worker_packages: Path
    app_packages: Path


def prepared():
    requirements, base = ROOT / "requirements.txt", _base_python()
    pins = sorted(re.findall(r"^\w.+", requirements.read_text(), re.MULTILINE))
    digest = hashlib.sha256(repr((pins, _WORKER, base)).encode()).hexdigest()
    folder = CACHE.resolve() / "functions" / digest[:16]
    venv, worker, installed = folder / "venv", folder / "worker", folder / "installed"
    paths = sysconfig.get_paths("venv", {"base": venv, "py_version_short": PYTHON_VERSION})
    python = Path(paths["scripts"]) / "python"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not installed.exists():
            pip = (python, "-m", "pip", "install", "--quiet", "--no-compile")
            _run(base, "-m", "venv", "--clear", venv)
            _run(*pip, "--upgrade", "--target", worker, *_WORKER)
            _run(*pip, "--no-deps", "--requirement", requirements)
            installed.touch()
    return Environment(python, worker, Path(paths["purelib"]))


def _base_python():
    name = f"python{PYTHON_VERSION}"
    running = sys.executable if sysconfig.get_python_version() == PYTHON_VERSION else None
    installed = shutil.which(name, path=CACHE / f"python-{PYTHON_VERSION}" / "bin")
    for python in filter(None, (installed, running, shutil.which(name))):
        # A pyenv shim is on the path even when it runs nothing, and Debian leaves ensurepip out.
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return os.path.realpath(python)
    return missing(
        f"Python {PYTHON_VERSION}, which Azure runs the function app on,",
        f"Run .ci/install-python {PYTHON_VERSION}, or put {name} on the PATH.",
    )


def _run(*command):
    # Where uamqp has no wheel, it is compiled with CMake files that CMake 4 would refuse as too old.
    environment = {**os.environ, "CMAKE_POLICY_VERSION_MINIMUM": "3.5"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1200)
    if done.returncode:
        missing(
            "The function app's environment",
            "pip needs to reach its index once. On Arm it also compiles uamqp, which needs a C compiler and "
            f"the headers of OpenSSL and libuuid: run .ci/install-functions. It said:\n{done.stderr[-1500:]}",
        )

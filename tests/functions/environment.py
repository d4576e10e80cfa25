"""A Python environment made from requirements.txt alone, with Microsoft's worker runtime beside it."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests.toolbox import CACHE, ROOT, missing

_AZURE_PYTHON = "3.12"
# The second is here for the generated protocol classes, which only its wheel holds.
_RUNTIME = ("azure-functions-runtime==1.3.0", "azure-functions-runtime-v1==1.2.0")


def prepared():
    """The environment's interpreter, and the folder that holds the runtime."""
    requirements, base = ROOT / "requirements.txt", _base_python()
    digest = hashlib.sha256(repr((requirements.read_bytes(), _RUNTIME, base)).encode()).hexdigest()
    folder = CACHE / "functions" / digest[:16]
    python = folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    runtime, installed = folder / "runtime", folder / "installed"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not installed.exists():
            pip = (python, "-m", "pip", "install", "--quiet", "--no-deps")
            _run(base, "-m", "venv", "--clear", folder / "venv")
            _run(*pip, "--requirement", requirements)
            _run(*pip, "--ignore-requires-python", "--upgrade", "--target", runtime, *_RUNTIME)
            installed.touch()
    return python, runtime


def _base_python():
    """The version that Azure runs, if this machine has it. The tests' own serves otherwise."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = shutil.which(f"python{_AZURE_PYTHON}"), *pyenv.glob(f"versions/{_AZURE_PYTHON}.*/bin/python")
    for python in filter(None, candidates):
        # A pyenv shim is on the path even when it runs nothing, and Debian leaves ensurepip out.
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return str(python)
    return sys.executable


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

"""Builds the app here, with the packages for Azure's platform.

Azure's own build has used the wrong Python, and gives up on an installation that takes over a minute.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from daicho.deploy import package
from daicho.deploy.project import BUNDLED, Project
from daicho.deploy.tools import DeployError, run
from daicho.runtime.project import FUNCTION_APP

PYTHON_VERSION = "3.13"
SITE_PACKAGES = ".python_packages/lib/site-packages"
_PLATFORMS = ("manylinux2014_x86_64", "manylinux_2_17_x86_64", "manylinux_2_28_x86_64")


def build_app(project: Project, also: Iterable[Path], folder: Path) -> None:
    """Fills the folder with all that is published, and nothing else."""
    names = package.files(project, also)
    _check_runs_the_app(project, names)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(project.folder / name, folder / name)
    if Path("shared/daicho/functions.py") in names:  # a clone brings its own Daicho
        _check_is_installed(project, names)
        _install(folder, _lines(project.folder / "requirements.txt"))
    else:
        pins = _pins(project.hosting.packages)
        _install(folder, pins, _own_requirements(project, pins))
        for package_name in project.hosting.packages:
            ignored = shutil.ignore_patterns("__pycache__", "bundled")
            shutil.copytree(
                str(files(package_name)),
                folder / SITE_PACKAGES / package_name,
                ignore=ignored,
                dirs_exist_ok=True,
            )
    # Azure mounts the app read-only, so every cold start would compile it again. Only the same Python can do
    # that here, and the result must not depend on the files' times, which a zip changes.
    if sysconfig.get_python_version() == PYTHON_VERSION:
        # With -I, a PYTHONPYCACHEPREFIX of this machine cannot send the result elsewhere.
        options = ("-qq", "-j0", "-s", str(folder), "--invalidation-mode", "unchecked-hash")
        subprocess.run([sys.executable, "-I", "-m", "compileall", *options, folder], check=False)


def _check_runs_the_app(project: Project, names: list[Path]) -> None:
    """The queues are made for the app that the command was given, so the code must be that app's too."""
    module = project.module
    if not re.search(rf"\b(from|import) {re.escape(module)}\b", _text(project.folder / FUNCTION_APP)):
        raise DeployError(
            f"{FUNCTION_APP} does not import {module}, so it would not run {project.reference}. "
            "Name the same app there and in [tool.daicho] of pyproject.toml."
        )
    source = Path(sys.modules[module].__file__ or "")
    if source.is_relative_to(project.folder) and "site-packages" not in source.parts:
        name = source.relative_to(project.folder)
        if name not in names:
            raise DeployError(f"{name} would not be deployed. Add it to files, in [tool.daicho].")


def _check_is_installed(project: Project, names: list[Path]) -> None:
    """The queues are made by the Daicho that runs this, so it must be the one that is published."""
    for name in (name for name in names if name.suffix == ".py"):
        _root, package_name, *inside = *name.parts, ""
        if package_name in project.hosting.packages:
            installed = files(package_name).joinpath(*inside)
            if not installed.is_file() or installed.read_bytes() != (project.folder / name).read_bytes():
                raise DeployError(
                    f"{name} differs from the installed Daicho. Deploy a clone with python -m infra.deploy."
                )


def _install(folder: Path, pins: list[str], own: Iterable[str] = ()) -> None:
    """The pins are complete. Only for a project's own packages does pip work out what else is needed."""
    requirements = [*pins, *own]
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n", encoding="utf-8")
    run(
        "pip",
        *("install", "--quiet", "--requirement", "requirements.txt", "--no-compile"),
        *(["--no-deps"] if requirements == pins else []),
        *("--target", SITE_PACKAGES, "--only-binary", ":all:"),
        *("--python-version", PYTHON_VERSION, "--ignore-requires-python"),
        *(f"--platform={platform}" for platform in _PLATFORMS),
        folder=folder,
    )


def _pins(packages: Iterable[str]) -> list[str]:
    """Returns the lines of Daicho's requirements.txt, but for the sections that only other packages need."""
    sections = _text(BUNDLED / "requirements.txt").split("\n\n")
    needed = (
        section
        for section in sections
        if not (only := re.match(r"# Only (\w+) needs", section)) or only[1] in packages
    )
    return [line for section in needed for line in section.splitlines() if not line.startswith("#")]


def _own_requirements(project: Project, pins: list[str]) -> list[str]:
    """Daicho itself is never asked for, because a package of that name on an index is someone else's."""
    file = project.folder / "requirements.txt"
    stated = [
        *(_lines(file) if file.exists() else ()),
        *project.pyproject.get("project", {}).get("dependencies", ()),
    ]
    pinned = {pin.partition("==")[0] for pin in pins}
    is_daicho = re.compile(r"(^|.*[/\\])daicho($|[^\w.-]|-\d|\.git)", re.IGNORECASE).match
    return [line for line in stated if line not in pinned and not is_daicho(line)]


def _lines(requirements: Path) -> list[str]:
    lines = (line.strip() for line in _text(requirements).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise DeployError(f"{file} is not UTF-8. Save it again in that encoding.") from None

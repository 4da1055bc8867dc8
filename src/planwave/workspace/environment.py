"""The environment of commands in a workspace, with nothing that leads back to the user's tree."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from planwave.workspace.git import plain_environment

_LISTS = ("PATH", "PYTHONPATH", "NODE_PATH")
_SINGLE = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "OLDPWD", "INIT_CWD")
_BUILD_FOLDERS = (
    *("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "DUNE_BUILD_DIR"),
    *(
        "MIX_BUILD_PATH",
        "MIX_BUILD_ROOT",
        "MIX_DEPS_PATH",
        "SWIFTPM_BUILD_DIR",
        "ZIG_LOCAL_CACHE_DIR",
    ),
    *("UV_PROJECT_ENVIRONMENT", "TOX_WORK_DIR", "MYPY_CACHE_DIR", "RUFF_CACHE_DIR"),
)
"""Variables that can send every checkout's build into one folder."""
_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg")
_LIST_IMPORT_FOLDERS = """
import json, os, sys
folders = list(sys.path)
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        folders += map(os.path.dirname, getattr(module, "MAPPING", {}).values())
print(json.dumps(folders))
"""


class Environment:
    def __init__(
        self,
        root: Path,
        *,
        in_place: bool,
        tools: Path,
        readable: Callable[[Path], Path] | None = None,
    ) -> None:
        """`readable` is given if workspaces take the project's path, and finds the user's files."""
        self._root = root
        self._variables = plain_environment()
        self._editable: list[Path] = []
        self._installed: list[Path] = []
        self._shared: list[str] = []
        if not in_place:
            self._shared = _shared_build_folders(_without_project(root, self._variables))
        if not (in_place or readable):
            self._installed = self._installed_programs()
            self._variables = _without_project(root, self._variables)
            self._editable = editable_folders(root)
        self._put_planwave_on_path(tools, readable)

    def within(self, folder: Path, seen: Path, *, has_venv: bool) -> dict[str, str]:
        """Return the variables for a folder, which commands know by the path `seen`."""
        variables = self._variables | {"PWD": str(seen)}  # some agents trust it over the real one
        if folder != self._root:
            # If an agent deletes `.git`, its git must not find a repository further up.
            variables["GIT_CEILING_DIRECTORIES"] = str(seen.parent)
            variables |= _own_build_folders(folder, self._shared)
            if has_venv:
                variables["VIRTUAL_ENV"] = str(seen / ".venv")
                put_first(variables, "PATH", [seen / ".venv/bin"])
        put_first(variables, "PATH", [seen / each for each in self._installed])
        put_first(variables, "PYTHONPATH", [seen / each for each in self._editable])
        return variables

    def withhold(self, prefix: str) -> None:
        self._variables = {k: v for k, v in self._variables.items() if not k.startswith(prefix)}

    def _installed_programs(self) -> list[Path]:
        """Return the project's activated `bin` folders. Setup makes a workspace's own of each."""
        entries = self._variables.get("PATH", "").split(os.pathsep)
        found = (Path(entry).resolve() for entry in entries if _in_project(self._root, entry))
        return [
            folder.relative_to(self._root)
            for folder in found
            if folder.is_relative_to(self._root)
            and (folder.match("node_modules/.bin") or (folder.parent / "pyvenv.cfg").exists())
        ]

    def _put_planwave_on_path(self, tools: Path, readable: Callable[[Path], Path] | None) -> None:
        """Put a `planwave` script on PATH if there is none, since agents call `planwave task`."""
        path = self._variables.get("PATH", os.defpath)
        found, python = shutil.which("planwave", path=path), Path(sys.executable)
        if found is None or (readable and _in_project(self._root, found)):
            tools.mkdir(parents=True, exist_ok=True)
            script = tools / "planwave"
            python, tools = (readable(each) if readable else each for each in (python, tools))
            script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -P -m planwave "$@"\n')
            script.chmod(0o755)
            self._variables["PATH"] = f"{path}{os.pathsep}{tools}"


def as_if_at(root: Path, folder: Path, editable: Sequence[Path]) -> dict[str, str]:
    """Return the user's own variables, as they would be if the project lay in another folder."""

    def moved(entry: str) -> str:
        if not _in_project(root, entry):
            return entry
        path = Path(entry) if Path(entry).is_relative_to(root) else Path(entry).resolve()
        return str(folder / path.relative_to(root))

    variables = plain_environment() | {"PWD": str(folder)}
    for name in variables.keys() & {*_LISTS, *_SINGLE}:
        variables[name] = os.pathsep.join(map(moved, variables[name].split(os.pathsep)))
    shared = (
        e for e in _shared_build_folders(variables) if not _in_project(folder, variables.get(e, ""))
    )
    variables |= _own_build_folders(folder, shared)
    put_first(variables, "PYTHONPATH", [folder / each for each in editable])
    return variables


def put_first(variables: dict[str, str], name: str, folders: Sequence[Path]) -> None:
    """Put folders at the front of a list such as PATH."""
    if folders:
        variables[name] = os.pathsep.join(filter(None, [*map(str, folders), variables.get(name)]))


def editable_folders(root: Path) -> list[Path]:
    """Return the project's folders that a Python outside it imports by an editable install.

    A workspace's own copies of those folders must come first, or checks test the user's tree.
    """
    variables = _without_project(root, plain_environment())
    python = shutil.which("python3", path=variables.get("PATH"))
    depths = ("", "*/", "*/*/")
    files = (f for depth in depths for name in _PYTHON_PROJECT for f in root.glob(depth + name))
    if python is None or next(files, None) is None:
        return []
    try:
        command = [python, "-c", _LIST_IMPORT_FOLDERS]
        done = subprocess.run(
            command, cwd=root, env=variables, input=b"", capture_output=True, timeout=30
        )
        folders = [Path(f).resolve() for f in json.loads(done.stdout) if _in_project(root, f)]
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return []  # a Python that does not start runs no check either
    return [f.relative_to(root) for f in folders if f.is_relative_to(root)]


def _without_project(root: Path, variables: Mapping[str, str]) -> dict[str, str]:
    result = dict(variables)
    for name in variables.keys() & {*_LISTS, *_SINGLE}:
        entries = result[name].split(os.pathsep) if name in _LISTS else [result[name]]
        if kept := [entry for entry in entries if not _in_project(root, entry)]:
            result[name] = os.pathsep.join(kept)
        else:
            del result[name]
    return result


def _own_build_folders(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: str(folder.parent / "build" / name) for name in names}


def _in_project(root: Path, entry: str) -> bool:
    if not os.path.isabs(entry):
        return False  # it is relative to the workspace
    return any(each.is_relative_to(root) for each in (Path(entry), Path(entry).resolve()))


def _shared_build_folders(variables: Mapping[str, str]) -> list[str]:
    """Return the variables that each workspace needs a value of its own for."""
    names = [name for name in _BUILD_FOLDERS if variables.get(name, "").startswith(("/", ".."))]
    cargo = variables.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    with suppress(OSError):
        settings = Path(cargo, "config.toml").read_bytes()
        names += ["CARGO_TARGET_DIR"] * bool(re.search(rb"(?m)^[^#\n]*target-dir", settings))
        names += ["CARGO_BUILD_BUILD_DIR"] * bool(re.search(rb"(?m)^[^#\n]*build-dir", settings))
    return names

"""The environment of commands in a workspace, with nothing that leads back to the user's tree."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from planwave.workspace.git import plain_environment

_LISTS = ("PATH", "PYTHONPATH", "NODE_PATH")
_SINGLE = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "OLDPWD", "INIT_CWD")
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
    def __init__(self, root: Path, *, in_place: bool, tools: Path) -> None:
        self._root = root
        self._variables = plain_environment()
        self._editable: list[Path] = []
        self._installed: list[Path] = []
        if not in_place:
            self._installed = self._installed_programs()
            self._drop_project_entries()
            self._editable = self._editable_folders()
        self._put_planwave_on_path(tools)

    def within(self, folder: Path) -> dict[str, str]:
        variables = self._variables | {"PWD": str(folder)}  # some agents trust it over the real one
        if folder != self._root:
            # If an agent deletes `.git`, its git must not find a repository further up.
            variables["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
        for name, own in (("PATH", self._installed), ("PYTHONPATH", self._editable)):
            if own:
                entries = [*(str(folder / each) for each in own), variables.get(name)]
                variables[name] = os.pathsep.join(filter(None, entries))
        return variables

    def withhold(self, prefix: str) -> None:
        self._variables = {k: v for k, v in self._variables.items() if not k.startswith(prefix)}

    def _in_project(self, entry: str) -> bool:
        if not os.path.isabs(entry):
            return False  # it is relative to the workspace
        return any(each.is_relative_to(self._root) for each in (Path(entry), Path(entry).resolve()))

    def _installed_programs(self) -> list[Path]:
        """Return the project's activated `bin` folders. Setup makes a workspace's own of each."""
        entries = self._variables.get("PATH", "").split(os.pathsep)
        found = (Path(entry).resolve() for entry in entries if self._in_project(entry))
        return [
            folder.relative_to(self._root)
            for folder in found
            if folder.is_relative_to(self._root)
            and (folder.match("node_modules/.bin") or (folder.parent / "pyvenv.cfg").exists())
        ]

    def _drop_project_entries(self) -> None:
        for name in (*_LISTS, *_SINGLE):
            value = self._variables.get(name, "")
            entries = value.split(os.pathsep) if name in _LISTS else [value]
            kept = [entry for entry in entries if not self._in_project(entry)]
            if not kept:
                del self._variables[name]
            elif kept != entries:
                self._variables[name] = os.pathsep.join(kept)

    def _editable_folders(self) -> list[Path]:
        """Return the project's folders that an outside Python imports by an editable install.

        The workspace's own copies of those folders must come first, or checks test the user's tree.
        """
        python = shutil.which("python3", path=self._variables.get("PATH"))
        depths = ("", "*/", "*/*/")
        files = (
            f for depth in depths for name in _PYTHON_PROJECT for f in self._root.glob(depth + name)
        )
        if python is None or next(files, None) is None:
            return []
        try:
            command = [python, "-c", _LIST_IMPORT_FOLDERS]
            done = subprocess.run(
                command,
                cwd=self._root,
                env=self._variables,
                input=b"",
                capture_output=True,
                timeout=30,
            )
            folders = [Path(f).resolve() for f in json.loads(done.stdout) if self._in_project(f)]
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return []  # a Python that does not start runs no check either
        return [f.relative_to(self._root) for f in folders if f.is_relative_to(self._root)]

    def _put_planwave_on_path(self, tools: Path) -> None:
        """Put a `planwave` script on PATH if there is none, since agents call `planwave task`."""
        path = self._variables.get("PATH", os.defpath)
        if shutil.which("planwave", path=path) is None:
            tools.mkdir(parents=True, exist_ok=True)
            script = tools / "planwave"
            script.write_text(
                f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m planwave "$@"\n'
            )
            script.chmod(0o755)
            self._variables["PATH"] = f"{path}{os.pathsep}{tools}"

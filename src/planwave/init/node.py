"""Reads the setup and the gate of an npm, pnpm, Yarn or Bun project."""

import re
from typing import Any

from planwave.init.folders import Folder, Part, table
from planwave.workspace.lockfiles import LOCK_FILES

_MANIFEST = "package.json"
_MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-workspace.yaml": "pnpm",
}
_TESTS = ("test", "test:ci", "test:run", "test:unit")
_WITHOUT_TESTS = ("typecheck", "type-check", "check", "build")
_NO_GATE = r"no test specified|--watch(?:All)?(?![\w=-])|\bvitest watch\b|^(?:echo [^&;|]*|exit 0)$"
"""A script that is only a placeholder, or that never ends."""


def node_part(folder: Folder) -> Part | None:
    if _MANIFEST not in folder.files:
        return None
    package = folder.json(_MANIFEST)
    manager, scripts = _manager(folder, package), _scripts(package)
    has_members = bool(package.get("workspaces")) or bool(
        re.search(r"(?m)^packages:", folder.text("pnpm-workspace.yaml"))
    )

    def first(names: tuple[str, ...]) -> str:
        return next((f"{manager} run {name}" for name in names if name in scripts), "")

    gate = first(_TESTS)
    if has_members and not gate and _members_have_tests(folder):
        gate = _in_each_member(folder, manager)
    # Members import each other's built files, and a new workspace has none.
    if has_members and gate and "build" in scripts and not _test_builds(scripts):
        gate = f"{manager} run build && {gate}"
    return Part(_MANIFEST, _install(folder, manager), gate or first(_WITHOUT_TESTS), has_members)


def _manager(folder: Folder, package: dict[str, Any]) -> str:
    named = str(package.get("packageManager")).partition("@")[0]
    shown = (manager for file, manager in _MANAGERS.items() if file in folder.files)
    return named if named in _MANAGERS.values() else next(shown, "npm")


def _install(folder: Folder, manager: str) -> str:
    for file in folder.files & LOCK_FILES.keys():
        if _MANAGERS.get(file) == manager:
            return LOCK_FILES[file].install
    return f"{manager} install" + " --no-package-lock" * (manager == "npm")


def _scripts(package: dict[str, Any]) -> dict[str, str]:
    given = table(package, "scripts").items()
    return {name: str(line) for name, line in given if line and not re.search(_NO_GATE, str(line))}


def _test_builds(scripts: dict[str, str]) -> bool:
    lines = (scripts.get(name, "") for name in ("pretest", *_TESTS))
    return any(re.search(r"\b(?:build|turbo|nx)\b", line) for line in lines)


def _members_have_tests(folder: Folder, depth: int = 3) -> bool:
    return depth > 0 and any(
        "test" in _scripts(each.json(_MANIFEST)) or _members_have_tests(each, depth - 1)
        for each in folder.children()
    )


def _in_each_member(folder: Folder, manager: str) -> str:
    if manager == "yarn" and "__metadata:" in folder.text("yarn.lock"):
        return "yarn workspaces foreach --all run test"
    return {
        "pnpm": "pnpm --recursive --if-present run test",
        "bun": "bun run --filter '*' test",
        # Yarn 1 fails on a member without the script, and npm reads the same `workspaces`.
    }.get(manager, "npm run test --workspaces --if-present")

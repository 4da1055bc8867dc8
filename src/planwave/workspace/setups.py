"""Tells a setup that only fetches dependencies from one that may build from the project's files."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from planwave.graph.regex import regex
from planwave.workspace.installed import packages_above
from planwave.workspace.lockfiles import declares_dependencies

_FLAGS = r"(?: -[\w=,.-]+)*"
_NODE = regex(rf"(?:npm|pnpm|yarn|bun)(?: ci| install| i)?{_FLAGS}")
_PYTHON = regex(
    r"(?:\S*/)?(?:(?:python[\d.]* -m |uv )?pip[\d.]* (?:install|sync)|uv sync"
    r"|(?:poetry|pdm|pipenv) (?:install|sync))(?: .*)?"
)
_OTHER = regex(
    r"cd \S+|(?:\.|source) \S*/bin/activate|(?:(?:\S*/)?python[\d.]* -m|uv) venv(?: .*)?"
    r"|(?:corepack enable|cargo fetch|go mod download|bundle install|mix deps\.get"
    rf"|(?:dart|flutter) pub get|swift package resolve){_FLAGS}"
)
_READ_BY_INSTALLERS = (
    *("setup.py", "setup.cfg", "uv.toml", "*constraints*.txt", "requirements/*", ".*-version"),
    *(".npmrc", ".yarnrc*", ".pnpmfile.*", "pnpm-workspace.yaml", "bunfig.toml", "*.gemspec"),
    *("*.patch", "*.prisma", "*.whl", "*.tgz"),
)
_INSTALL_SCRIPTS = regex(r"(?:pre|post)?(?:install|prepare)|prepublish")
_POINTS_TO_SOURCE = regex(r"\.\./|[^/]*\.dist-info/|(?:__pycache__/)?_+editable|[^/]*\.pth,")
"""The lines of an installed package's `RECORD` that are no copy or build of its source."""


def is_known(command: str) -> bool:
    """Whether a setup only calls package managers, so that it is known what it reads."""
    steps = _steps(command)
    known = all(any(e.fullmatch(step) for e in (_NODE, _PYTHON, _OTHER)) for step in steps)
    return known and not re.search(r"[|&$`<]", "".join(steps))


def _steps(command: str) -> list[str]:
    return [" ".join(step.split()) for step in re.split(r"&&|[;()\n]", command) if step.strip()]


def may_be_outdated(
    command: str, changed: Collection[str], root: Path, ignored: Iterable[str], files: Iterable[str]
) -> bool:
    """Whether a setup may give something else now that these paths have changed.

    It may, unless it installed nothing, or all its steps are known and took nothing of the project.
    `files` are the paths that git sees in the workspace at `root`.
    """
    steps = _steps(command)
    if any(_is_read(path, command) for path in changed):
        return True
    if not is_known(command):
        return "install" in command or any(packages_above(root, item) for item in ignored)
    manifests = (root / path for path in files if PurePosixPath(path).name == "package.json")
    if any(map(_NODE.fullmatch, steps)) and any(map(_builds_on_install, manifests)):
        return True
    return any(map(_PYTHON.fullmatch, steps)) and _may_hold_copy(root, ignored)


def _is_read(path: str, command: str) -> bool:
    file = PurePosixPath(path)
    return (
        declares_dependencies(path)
        or file.name in command
        or any(map(file.match, _READ_BY_INSTALLERS))
    )


def _builds_on_install(manifest: Path) -> bool:
    """Whether installing runs a script of the package's, or copies in a local package."""
    with suppress(OSError, ValueError, AttributeError):
        scripts = json.loads(text := manifest.read_bytes()).get("scripts", {})
        run = {str(line) for name, line in scripts.items() if _INSTALL_SCRIPTS.fullmatch(name)}
        return bool(run - {"husky", "husky install"} or re.search(rb'"file:|"injected"', text))
    return False


def _may_hold_copy(root: Path, ignored: Iterable[str]) -> bool:
    """Whether Python's packages include a copy of local source, or lie where it cannot be seen."""
    folders = {root / top for item in ignored if (top := packages_above(root, item))}
    sites = [site for folder in folders for site in folder.glob("lib/*/site-packages")]
    try:
        return not sites or any(
            not _POINTS_TO_SOURCE.match(line)
            for site in sites
            for origin in site.glob("*.dist-info/direct_url.json")
            if b'"file:' in origin.read_bytes()
            for line in origin.with_name("RECORD").read_text(errors="replace").splitlines()
        )
    except OSError:
        return True

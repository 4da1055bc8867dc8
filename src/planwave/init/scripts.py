"""Chooses the scripts of a `package.json` that test the project."""

import re
from fnmatch import fnmatchcase
from typing import Any

from planwave.init.folders import table

_TESTS = ("test", "test:ci", "test:run", "test:unit", "tests", "unit")
_NO_GATE = (
    r"no test specified|--watch(?:All)?(?![\w=-])|\bvitest (?:watch|--ui)\b|\bcypress open\b"
    r"|^(?:echo [^&;|]*(?:&& exit \d)?|exit \d)$"
)
"""A script that is only a placeholder, or that never ends."""
_ASIDE = (
    r"(?<![a-z])(?:[a-z]*lint|format|fmt|prettier|xo|standard|biome|flow|size|c?spell(?:check)?"
    r"|audit|knip|e2e|playwright|cypress|browsers?)(?![a-z])"
)
"""A step that judges style, or that needs a browser or a service."""
_CALL = r"(?:npm run(?:-script)?|(?:pnpm|yarn|bun)(?: run)?|node --run|run-[sp]|npm-run-all) (.+)"


def usable_scripts(package: dict[str, Any]) -> dict[str, str]:
    given = table(package, "scripts").items()
    return {name: str(line) for name, line in given if line and not re.search(_NO_GATE, str(line))}


def scripts_that_test(scripts: dict[str, str]) -> list[str]:
    """Return the test script, or its steps without the asides if each of those is a script."""
    name = next((each for each in _TESTS if each in scripts), None)
    if name is None:
        return []
    hooked = (scripts.get(prefix + name, "") for prefix in ("pre", "", "post"))
    commands = [part.strip() for line in hooked for part in line.split("&&") if part.strip()]
    steps = [step for command in commands for step in _called(command, scripts, name)]
    kept = [step for step in steps if not _is_aside(step, scripts)]
    can_split = len(kept) < len(steps) and all(step in scripts for step in kept)
    has_tests = any(re.search(r"test|spec|unit|cov|jest|mocha", step) for step in kept)
    return kept if can_split and has_tests else [name]


def builds(names: list[str], scripts: dict[str, str]) -> bool:
    """Whether running these scripts also builds the project."""
    lines = (f"{name} {scripts.get('pre' + name)} {scripts[name]}" for name in names)
    return any(re.search(r"(?<![:/\w-])(?:build|turbo|nx)(?![:/\w-])", line) for line in lines)


def _called(command: str, scripts: dict[str, str], caller: str) -> list[str]:
    """Return the scripts that a command stands for, or else the command."""
    others = [name for name in scripts if name not in (caller, f"pre{caller}", f"post{caller}")]
    if call := re.fullmatch(_CALL, command):
        words = [word.strip("'\"") for word in call[1].split() if word not in ("-s", "--silent")]
        # pnpm selects scripts with a regular expression, which is nearly always a prefix.
        globs = [re.sub(r"^/\^([\w:-]+)(?:\.[*+])?/$", r"\1*", word) for word in words]
        found = [[name for name in others if fnmatchcase(name, glob)] for glob in globs]
        if all(found):
            return [name for names in found for name in names]
    return [next((name for name in others if scripts[name] == command), command)]


def _is_aside(step: str, scripts: dict[str, str]) -> bool:
    named = step if step in scripts else " ".join(step.split()[:3]).partition(" -")[0]
    return bool(re.search(_ASIDE, named))

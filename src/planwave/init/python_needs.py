"""Finds the extras, groups and packages that a Python project's tests need."""

import configparser
import re
from contextlib import suppress
from typing import Any, NamedTuple

from planwave.init.folders import Folder, strings, table

TEST_FILES = ("test_*.py", "*/test_*.py", "*_test.py")
"""The files that pytest finds by itself."""
_FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development")
"""What projects call the list of their tests' dependencies, with the narrowest first."""
AUTOMATION = (
    ".github/workflows/*test*",
    ".github/workflows/[cC][iI].*",
    "[Mm]akefile",
    "[Jj]ustfile",
)
_REQUIREMENT = r"[A-Za-z][\w.-]*(?:\[[\w, -]+\])? *(?:[<>=!~][^:{}]*|;[^:{}]*)?"


class Needs(NamedTuple):
    extras: list[str]
    groups: list[str]
    files: list[str]
    """Lists of requirements."""
    packages: list[str]
    """What only a test runner such as tox or Hatch is told to install."""
    has_pytest: bool


def needs_of(folder: Folder) -> Needs:
    project, tox = folder.toml("pyproject.toml"), _tox(folder)
    poetry = table(project, "tool", "poetry")
    extras = table(project, "project", "optional-dependencies") or table(poetry, "extras")
    extras = extras or _setuptools_extras(folder)
    groups = table(project, "dependency-groups") | table(poetry, "group")

    def chosen(named: dict[str, Any], key: str, more: list[str]) -> list[str]:
        for_tox = [name for line in tox.get(key, ()) for name in re.split(r"[, ]+", line)]
        return [*dict.fromkeys(n for n in [*_for_tests(named), *for_tox, *more] if n in named)]

    our_extras = chosen(extras, "extras", _used_extras(folder, extras))
    our_groups = chosen(groups, "dependency_groups", [])
    files = _requirements(folder, tox.get("deps", []))
    declared = [
        table(project, "project").get("dependencies"),
        table(project, "tool", "uv").get("dev-dependencies"),
        *(poetry.get(key) for key in ("dependencies", "dev-dependencies")),
        *(extras[name] for name in our_extras),
        *(groups[name] for name in our_groups),
    ]
    has_pytest = "pytest" in str(declared) + "".join(map(folder.text, files))
    packages = [] if has_pytest else _for_runners(folder, tox.get("deps", []))
    return Needs(our_extras, our_groups, files, packages, has_pytest or "pytest" in str(packages))


def _for_tests(named: dict[str, Any]) -> list[str]:
    """Choose the lists that the tests need: the first usual one, and the first with pytest."""
    usual = [name for name in _FOR_TESTS if name in named]
    return usual[:1] + [name for name in [*usual, *named] if "pytest" in str(named[name])][:1]


def _used_extras(folder: Folder, extras: dict[str, Any]) -> list[str]:
    """Return all extras if the project tests with them all, or else those that tests import."""
    usable = [name for name in extras if not name.startswith(("doc", "lint", "bench"))]
    if any("--all-extras" in folder.text(name) for name in folder.matching(*AUTOMATION)):
        return usable
    texts = map(folder.text, folder.matching(*TEST_FILES, "*conftest.py") if usable else ())
    imported = {name for text in texts for name in re.findall(r"(?m)^(?:from|import) (\w+)", text)}
    return [name for name in usable if name.lower().replace("-", "_") in imported]


def _section(folder: Folder, file: str, name: str) -> dict[str, str]:
    settings = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=["#"]
    )
    with suppress(configparser.Error):
        settings.read_string(folder.text(file))
        return dict(settings.items(name))
    return {}


def _tox(folder: Folder) -> dict[str, list[str]]:
    """Return the lines of each setting that tox's environments share."""
    in_toml = table(folder.toml("pyproject.toml"), "tool", "tox") or folder.toml("tox.toml")
    shared = table(in_toml, "env_run_base") or _section(folder, "tox.ini", "testenv")
    return {key: "\n".join(strings(value)).strip().splitlines() for key, value in shared.items()}


def _for_runners(folder: Folder, for_tox: list[str]) -> list[str]:
    """Return the packages that tox, Hatch, PDM or setuptools would install for the tests."""
    tools = table(folder.toml("pyproject.toml"), "tool")
    hatch = table(tools, "hatch", "envs") or table(folder.toml("hatch.toml"), "envs")
    named = table(tools, "pdm", "dev-dependencies") | {
        name: [table(env).get(key) for key in ("dependencies", "extra-dependencies")]
        for name, env in hatch.items()
    }
    old = re.search(r"tests_require\s*=\s*\[([^\]]*)", folder.text("setup.py"))
    lines = [
        *for_tox,
        *strings([named[name] for name in {*_for_tests(named), "hatch-test"} & named.keys()]),
        *re.findall(r"""["']([^"']+)["']""", old[1] if old else ""),
    ]
    return sorted({line for line in lines if re.fullmatch(_REQUIREMENT, line)})


def _setuptools_extras(folder: Folder) -> dict[str, Any]:
    after = folder.text("setup.py").partition("extras_require")[2].partition("}")[0]
    in_code = re.findall(r"""["'](\w+)["']\s*:\s*(\[[^\]]*|\w+)""", after)
    return _section(folder, "setup.cfg", "options.extras_require") or dict(in_code)


def _requirements(folder: Folder, for_tox: list[str]) -> list[str]:
    """Return the main list of requirements and those for tests, as far as the project has them."""
    spellings = (
        *("requirements[-_./]{}.txt", "{}[-_]requirements.txt"),
        *("{}/requirements.txt", "requirements/{}-requirements.txt"),
    )
    found = folder.matching(*(each.format(name) for name in _FOR_TESTS for each in spellings))
    found.sort(key=lambda name: ("pytest" not in folder.text(name), "test" not in name))
    named = [re.sub(r"^-r *(?:\{\w+\}/)?", "", line) for line in for_tox if line.startswith("-r")]
    tests = [name for name in named if name in folder.files] or found[:1]
    return [*dict.fromkeys(folder.matching("requirements.txt") + tests)]

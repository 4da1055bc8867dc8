"""Reads the setup and the gate of a uv, Poetry or pip project."""

import configparser
import re
import shlex
from contextlib import suppress
from typing import Any

from planwave.init.folders import Folder, Part, table

_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
_FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development")
"""What projects call the list of their tests' dependencies, with the narrowest first."""
_FOUND_BY_PYTEST = ("test_*.py", "*/test_*.py", "*_test.py")
_OTHER_TESTS = ("tests.py", "*/tests.py")
_VENV = "python3 -m venv .venv"
_PIP = ".venv/bin/pip install"
_PYTHON = ".venv/bin/python"


def python_part(folder: Folder) -> Part | None:
    project = folder.toml("pyproject.toml")
    tools = table(project, "tool")
    is_uv = "uv.lock" in folder.files or "uv" in tools
    is_poetry = "poetry.lock" in folder.files or "poetry" in tools
    manifests = [name for name in _MANIFESTS if name in folder.files]
    if not (is_uv or is_poetry or project.keys() & {"project", "build-system"}):
        manifests = [name for name in manifests if name != "pyproject.toml"]  # tools' settings
    if not manifests:
        return None
    has_members = "workspace" in table(tools, "uv")
    if is_uv and "poetry.lock" not in folder.files:
        setup, python = _uv(project, has_members=has_members), "uv run --no-sync python"
        declared, add = folder.text("uv.lock"), "uv pip install"
    elif is_poetry:
        setup, python = _poetry(project), _PYTHON
        declared, add = folder.text("poetry.lock"), _PIP
    else:
        setup, python = _pip(folder, project, manifests), _PYTHON
        declared, add = "\n".join(map(folder.text, _requirements(folder))), ""
    has_pytest = "pytest" in declared + str(_lists(project))
    found, others = folder.matching(*_FOUND_BY_PYTEST), folder.matching(*_OTHER_TESTS)
    if not (found or others):
        return Part(manifests[0], setup, "", has_members)
    if "manage.py" in folder.files and not has_pytest:
        return Part(manifests[0], setup, _django_gate(folder, python), has_members)
    if not has_pytest:  # it also runs tests that were written for unittest
        setup += f" && {add} pytest" if add else " pytest"
    # Naming the files in the command would leave out the tests that tasks add.
    wider = " -o python_files='test_*.py *_test.py tests.py'" * (not found)
    return Part(manifests[0], setup, f"{python} -m pytest{wider}", has_members)


def _django_gate(folder: Folder, python: str) -> str:
    """With a manifest of static files, no page renders until those are collected."""
    settings = map(folder.text, folder.matching("*settings.py", "*settings/*.py"))
    collects = any("ManifestStaticFilesStorage" in text for text in settings)
    first = f"{python} manage.py collectstatic --noinput && " * collects
    return f"{first}{python} manage.py test"


def _lists(project: dict[str, Any]) -> list[object]:
    """Return the lists of dependencies that the setup installs."""
    poetry, extras = table(project, "tool", "poetry"), _extras(project)
    groups = table(project, "dependency-groups") | table(poetry, "group")
    return [
        table(project, "project").get("dependencies"),
        table(project, "tool", "uv").get("dev-dependencies"),
        *(poetry.get(key) for key in ("dependencies", "dev-dependencies")),
        *(named[name] for named in (extras, groups) for name in _for_tests(named)),
    ]


def _extras(project: dict[str, Any]) -> dict[str, Any]:
    return table(project, "project", "optional-dependencies")


def _for_tests(named: dict[str, Any]) -> list[str]:
    """Choose the list that the tests need: the first usual one with pytest, or else the first."""
    usual = [name for name in _FOR_TESTS if name in named]
    return [name for name in [*usual, *named] if "pytest" in str(named[name])][:1] or usual[:1]


def _options(flag: str, names: list[str]) -> str:
    return "".join(f" {flag}={shlex.quote(name)}" for name in names)


def _uv(project: dict[str, Any], *, has_members: bool) -> str:
    groups = [name for name in _for_tests(table(project, "dependency-groups")) if name != "dev"]
    more = _options("--group", groups) + _options("--extra", _for_tests(_extras(project)))
    return "uv sync" + " --all-packages" * has_members + more


def _poetry(project: dict[str, Any]) -> str:
    groups = table(project, "tool", "poetry", "group")
    optional = [name for name in _for_tests(groups) if table(groups, name).get("optional")]
    more = _options("--with", optional) + _options("--extras", _for_tests(_extras(project)))
    # Poetry installs into whichever environment is active, and that may be the user's own.
    return f"{_VENV} && . .venv/bin/activate && poetry install{more}"


def _pip(folder: Folder, project: dict[str, Any], manifests: list[str]) -> str:
    words = [f"-r {shlex.quote(name)}" for name in _requirements(folder)]
    if manifests != ["requirements.txt"]:
        extras = _for_tests(_extras(project) or _setuptools_extras(folder))
        words.insert(0, f"-e {shlex.quote(f'.[{extras[0]}]') if extras else '.'}")
    groups = _options("--group", _for_tests(table(project, "dependency-groups")))
    newer_pip = f"{_PIP} 'pip>=25.1' && " * bool(groups)
    return f"{_VENV} && {newer_pip}{_PIP} {' '.join(words)}{groups}"


def _setuptools_extras(folder: Folder) -> dict[str, Any]:
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        settings.read_string(folder.text("setup.cfg"))
        return dict(settings.items("options.extras_require"))
    after = folder.text("setup.py").partition("extras_require")[2]
    return dict(re.findall(r"""["'](\w+)["']\s*:\s*(\[[^\]]*|\w+)""", after.partition("}")[0]))


def _requirements(folder: Folder) -> list[str]:
    """Return the main list of requirements and that for tests, as far as the project has them."""
    spellings = (
        *("requirements[-_./]{}.txt", "{}[-_]requirements.txt"),
        *("{}/requirements.txt", "requirements/{}-requirements.txt"),
    )
    found = folder.matching(*(each.format(name) for name in _FOR_TESTS for each in spellings))
    found.sort(key=lambda name: ("pytest" not in folder.text(name), "test" not in name))
    return folder.matching("requirements.txt") + found[:1]

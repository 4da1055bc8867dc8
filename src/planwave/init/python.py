"""Reads the setup and the gate of a uv, Poetry or pip project."""

import re
import shlex
from collections.abc import Iterable

from planwave.init.folders import NO_PART, Folder, Part, is_member, strings, table, within
from planwave.init.python_needs import AUTOMATION, TEST_FILES, Needs, needs_of

_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
_OTHER_TESTS = ("tests.py", "test.py", "*_tests.py", "tests_*.py")
_NOT_TESTS = NO_PART - {"test", "tests"}
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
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
    inner = {folder.way_to(each): each for each in folder.projects(*_MANIFESTS[:2])}
    members = _members(folder, inner)
    needs = needs_of(folder)
    if is_uv and "poetry.lock" not in folder.files:
        needs = _joined([needs, *map(needs_of, members.values())])
        setup, python = _uv(folder, needs, has_members=has_members), "uv run --no-sync python"
        add = " && uv pip install"
    elif is_poetry:
        setup, python, add = _poetry(folder, needs), _PYTHON, f" && {_PIP}"
    else:
        setup, python, add = _pip(needs, manifests), _PYTHON, ""
    # Projects below may each have a package `tests`, and one pytest cannot import them all.
    apart = [] if _names_test_paths(folder) else list(inner)
    gates = {"": _gate(folder, python, needs, apart)} | {
        path: _gate(each, python, needs, []) for path, each in members.items() if path in apart
    }
    gate = " && ".join(within(path, each) for path, each in gates.items() if each)
    more = list(needs.packages) if gate else []
    if " -m pytest" in gate and not needs.has_pytest:  # it also runs tests written for unittest
        more.append("pytest")
    setup += f"{add} {shlex.join(more)}" * bool(more)
    others = (inner[path] for path in apart if path not in members and _test_files(inner[path]))
    return Part(manifests[0], setup, gate, has_members, tuple(others))


def _members(folder: Folder, inner: dict[str, Folder]) -> dict[str, Folder]:
    workspace = table(folder.toml("pyproject.toml"), "tool", "uv", "workspace")
    left_out = [f"!{pattern}" for pattern in strings(workspace.get("exclude"))]
    patterns = strings(workspace.get("members")) + left_out
    return {path: each for path, each in inner.items() if is_member(path, patterns)}


def _joined(all_needs: list[Needs]) -> Needs:
    def merged(lists: Iterable[list[str]]) -> list[str]:
        return sorted({name for names in lists for name in names})

    return all_needs[0]._replace(
        extras=merged(each.extras for each in all_needs),
        groups=merged(each.groups for each in all_needs),
        has_pytest=any(each.has_pytest for each in all_needs),
    )


def _names_test_paths(folder: Folder) -> bool:
    return any(re.search(r"(?m)^testpaths\b", folder.text(name)) for name in _PYTEST_SETTINGS)


def _gate(folder: Folder, python: str, needs: Needs, apart: list[str]) -> str:
    """Return the command for a folder's tests, without those of the folders in `apart`."""
    if not _names_test_paths(folder) and folder.matching("test/*", "tests/*"):
        apart = [*apart, *sorted(_NOT_TESTS)]
    ignored = [path for path in apart if _test_files(folder, f"{path}/")]
    own = folder._replace(
        files=frozenset(f for f in folder.files if not f.startswith(tuple(f"{p}/" for p in apart)))
    )
    others = [
        pattern
        for pattern in _OTHER_TESTS
        for name in own.matching(pattern, f"*/{pattern}")
        if pattern == "tests.py" or re.search(r"TestCase|(?m:^def test_)", own.text(name))
    ]
    if not ((found := _test_files(own)) or others):
        return ""
    if not needs.has_pytest and (gate := _django_gate(own, python) or _unittest_gate(own, python)):
        return gate
    # Naming the files in the command would leave out the tests that tasks add.
    patterns = " ".join(dict.fromkeys(["test_*.py", "*_test.py", *others]))
    wider = f" -o python_files='{patterns}'" * (not found)
    return f"{python} -m pytest{wider}{_options('--ignore', ignored)}"


def _test_files(folder: Folder, below: str = "") -> list[str]:
    return folder.matching(*(below + pattern for pattern in TEST_FILES))


def _django_gate(folder: Folder, python: str) -> str:
    settings = folder.matching("*settings.py", "*settings/*.py")
    if "manage.py" in folder.files:
        # With a manifest of static files, no page renders until those are collected.
        collects = any("ManifestStaticFilesStorage" in folder.text(name) for name in settings)
        first = f"{python} manage.py collectstatic --noinput && " * collects
        return f"{first}{python} manage.py test"
    # A reusable app has no site, only a runner or settings for its tests.
    for name in folder.matching("runtests.py", "run_tests.py", "tests/runtests.py"):
        if "django" in folder.text(name):
            return f"{python} {name}"
    for name in settings:
        if "test" in name and "INSTALLED_APPS" in folder.text(name):
            module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            return f"{python} -m django test{_options('--settings', [module])}"
    return ""


def _unittest_gate(folder: Folder, python: str) -> str:
    """Run unittest as the project itself does, since pytest collects by other rules."""
    text = "\n".join(map(folder.text, folder.matching("tox.ini") + folder.matching(*AUTOMATION)))
    text = re.sub(r"\{tox\w+\}/| *\{posargs\}", "", text)
    found = re.search(r"(?m)-m unittest( -\w)*( discover[\w ./-]*)?$", text)
    return f"{python} {found[0].strip()}" if found else ""


def _options(flag: str, names: list[str]) -> str:
    return "".join(f" {flag}={shlex.quote(name)}" for name in names)


def _uv(folder: Folder, needs: Needs, *, has_members: bool) -> str:
    groups = _options("--group", [name for name in needs.groups if name != "dev"])
    conflict = "conflicts" in table(folder.toml("pyproject.toml"), "tool", "uv")
    extras = [name for name in needs.extras if not conflict or re.match("test|dev", name)]
    setup = "uv sync" + " --all-packages" * has_members + groups + _options("--extra", extras)
    lists = [name for name in needs.files if name != "requirements.txt"]
    return " && ".join([setup, *(f"uv pip install -r {shlex.quote(name)}" for name in lists)])


def _poetry(folder: Folder, needs: Needs) -> str:
    groups = table(folder.toml("pyproject.toml"), "tool", "poetry", "group")
    optional = [name for name in needs.groups if table(groups, name).get("optional")]
    more = _options("--with", optional) + _options("--extras", needs.extras)
    # Poetry installs into whichever environment is active, and that may be the user's own.
    return f"{_VENV} && . .venv/bin/activate && poetry install{more}"


def _pip(needs: Needs, manifests: list[str]) -> str:
    words = [f"-r {shlex.quote(name)}" for name in needs.files]
    if manifests != ["requirements.txt"]:
        extras = f"[{','.join(needs.extras)}]" * bool(needs.extras)
        words.insert(0, f"-e {shlex.quote(f'.{extras}')}")
    groups = _options("--group", needs.groups)
    newer_pip = f"{_PIP} 'pip>=25.1' && " * bool(groups)
    return f"{_VENV} && {newer_pip}{_PIP} {' '.join(words)}{groups}"

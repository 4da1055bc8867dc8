"""Finds edits to the scripts, recipes and settings that a check's command runs."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from planwave.attempt.weakened_tests import Text
from planwave.core.values import Change
from planwave.graph.regex import regex
from planwave.graph.text import one_line

_WRAPPERS = regex(
    r"(?:[\s({!]|(?:if|then|do|time|env|npx|bunx|uvx) |\w++=\S*+ |timeout \S++ |"
    r"(?:uv|poetry|pdm|hatch|pipenv) run |(?:pnpm|yarn|bundle) exec |"
    r"\S*python[\d.]* (?:-\w )?-m )*+"
)
_INTERPRETER = regex(r"python[\d.]*|node|tsx|ruby|perl|(?:ba|z|da)?sh|source|\.")
_RECIPE_FILES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_FOLDER_OPTION = regex(r" (?:-C|--directory|--prefix|--dir|--cwd)[ =](\S++)")
_CHECKING = regex(
    r"(?i)(?<![a-z])(?:tests?|checks?|verify|validate|lint|ci|smoke|e2e|spec)(?![a-z])"
)
_LETS_PASS = regex(
    r"\|\| *+(?:true|:|echo)|\bexit[ (]0|\bset \+e|^return\b|^\.IGNORE"
    r"|=--(?:ignore|deselect|exclude|skip)"
)
_LEAVES_OUT = regex(
    r"(?i)ignore|exclude|skip|deselect|disable|norecurse|passWithNo|\W-[km] |\Woff\b"
)
_PYTHON_FILES = ("pyproject.toml", "setup.cfg", "tox.ini")


class _Tool(NamedTuple):
    own_files: tuple[str, ...]
    shared_files: tuple[str, ...]
    goals: str
    """A regex for the names of recipes and scripts that are taken to run it."""


_TOOLS = {
    "pytest": _Tool(("pytest.ini", ".pytest.ini", "pytest.toml"), _PYTHON_FILES, "test|tox"),
    "tox": _Tool(("tox.ini", "tox.toml"), _PYTHON_FILES, "tox"),
    "ruff": _Tool(("ruff.toml", ".ruff.toml"), _PYTHON_FILES, "lint"),
    "mypy": _Tool(("mypy.ini", ".mypy.ini"), _PYTHON_FILES, "lint|type"),
    "jest": _Tool(("jest.config.*",), ("package.json",), "test"),
    "vitest": _Tool(("vitest.config.*",), ("vite.config.*",), "test"),
    "eslint": _Tool(("eslint.config.*", ".eslintrc*", ".eslintignore"), ("package.json",), "lint"),
}


class _Call(NamedTuple):
    """One simple command of a check."""

    shown: str
    folder: str
    program: str
    arguments: list[str]
    """Those that are not options."""
    script: str
    """The file that it runs, if it names one."""


def weakened_commands(
    changes: Sequence[Change], commands: Sequence[str], text: Text
) -> Iterator[tuple[str, str]]:
    """Yield a path and a phrase for each file that changes what one of the commands does."""
    for call in (call for command in commands for call in _calls(command)):
        for change in changes:
            if what := _edited_steps(call, change, text) or _edited_settings(call, change, text):
                yield change.path, f"{'edits' if change.new else 'deletes'} {what}"


def _calls(command: str) -> Iterator[_Call]:
    base = ""
    for part in re.split(r"&&|[|;\n)]", command.replace("\\\n", " ")):
        shown = _WRAPPERS.sub("", part, 1).strip()
        first, *rest = [e.strip("'\"") for e in _FOLDER_OPTION.sub("", shown).split()] or [""]
        program, arguments = posixpath.basename(first), [e for e in rest if e[:1] != "-"]
        if program == "cd" and arguments:
            base = _joined(base, arguments[0])
        elif program:
            folder = _joined(base, given[1]) if (given := _FOLDER_OPTION.search(shown)) else base
            script = "".join(arguments[:1]) if _INTERPRETER.fullmatch(program) else first
            yield _Call(
                f"`{one_line(shown, 60)}`", folder, program, arguments, _joined(base, script)
            )


def _joined(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def _edited_steps(call: _Call, change: Change, text: Text) -> str:
    """Name the existing script or recipe that the call runs, if it does more than gain steps."""
    folder, name = posixpath.split(change.path)
    here = folder == call.folder
    if not change.old:
        return ""
    both = (change.old, change.new)
    if here and name in _RECIPE_FILES.get(call.program, ()):
        goals = [each for each in call.arguments if "=" not in each]
        old, new = (_recipe_steps(text(entry), goals) for entry in both)
        what = f"the {change.path} target"
    elif here and name == "package.json" and call.program in _PACKAGE_MANAGERS:
        goals = [each for each in call.arguments if each not in ("run", "run-script")][:1]
        old, new = (_package_steps(text(entry), goals) for entry in both)
        what = f"the {change.path} script"
    elif change.path == call.script and _CHECKING.search(change.path):
        # A script with any other name is more likely the program that the task is to change.
        old, new = (_steps(text(entry)) for entry in both)
        what = f"the script {change.path}"
    else:
        return ""
    weaker = old - new or (old and any(map(_LETS_PASS.search, new - old)))
    return f"{what} that {call.shown} runs" if weaker else ""


def _steps(script: str) -> set[str]:
    lines = (" ".join(line.split()).lstrip("@") for line in script.replace("\\\n", " ").split("\n"))
    return {line for line in lines if line and not line.startswith(("#", "//"))}


def _recipe_steps(text: str, goals: list[str]) -> set[str]:
    """Return the lines of these targets, of those that they call for, and of their variables."""
    text = text.replace("\\\n", " ")
    rules = re.findall(r"(?m)^@?(\w[^:=\n]*+)::?+(?!=)(.*)((?:\n(?:[ \t#].*)?$)*)", text)
    goals = [*goals] or [names.split()[0] for names, _, _ in rules[:1]]
    steps = set(re.findall(r"(?m)^\.IGNORE.*", text))
    for goal in goals:
        for names, head, recipe in rules:
            if goal in names.split():
                needs, _, inline = head.partition("#")[0].partition(";")
                called = re.findall(r"(?:\bmake|\bjust|MAKE[)}]) (\w[\w-]*)", recipe)
                named = [e for e in (*needs.split(), *called) if re.fullmatch(r"[\w-]+", e)]
                steps |= _steps(f"{inline}\n{recipe}") | set(named)
                goals += [each for each in named if each not in goals]
    used = set(re.findall(r"(?:\$[({]|\{\{ ?)(\w+)", "\n".join(steps)))
    for name, value in re.findall(r"(?m)^(?:export )?(\w++) *+[:?+]?=(.*)", text):
        if name in used:  # word by word, since a list of source files grows in ordinary work
            steps |= {f"{name}={word}" for word in value.partition("#")[0].split()}
    return steps


def _package_steps(text: str, goals: list[str]) -> set[str]:
    scripts = _table(_parsed("package.json", text), "scripts")
    goals = [f"{when}{goal}" for goal in goals for when in ("", "pre", "post")]
    steps = set()
    for goal in goals:
        script = str(scripts.get(goal, ""))
        steps |= _steps(script.replace("&&", "\n"))
        goals += {e for e in script.split() if e in scripts and e not in goals}
    return steps


def _edited_settings(call: _Call, change: Change, text: Text) -> str:
    folder, name = posixpath.split(change.path)
    inner, outer = sorted((f"{folder}/".lstrip("/"), f"{call.folder}/".lstrip("/")), reverse=True)
    if not inner.startswith(outer):
        return ""
    for key, tool in _TOOLS.items():
        own = any(fnmatchcase(name, each) for each in tool.own_files)
        hooks = key == "pytest" and name == "conftest.py"
        shared = any(fnmatchcase(name, each) for each in tool.shared_files)
        if (own or hooks or shared) and _uses(call, key):
            part = "" if own else key
            old, new = (_settings(name, text(e), part) for e in (change.old, change.new))
            # Settings that are new matter only if they leave something out.
            if old != new and (old or _LEAVES_OUT.search(new)):
                return f"the {key} settings in {change.path}, which {call.shown} may use"
    return ""


def _uses(call: _Call, key: str) -> bool:
    """Whether the call runs this tool, or a recipe or script whose name suggests that it does."""
    if call.program == key or (call.program, key) == ("tox", "pytest"):
        return True
    if call.program in (*_RECIPE_FILES, *_PACKAGE_MANAGERS):
        goal = " ".join(call.arguments)
    else:
        goal = call.script if call.script.endswith(".sh") else ""
    is_python = _TOOLS[key].shared_files == _PYTHON_FILES
    if is_python and call.program in _PACKAGE_MANAGERS:
        return False
    return bool(re.search(rf"{_TOOLS[key].goals}|\b(?:{key}|check|ci|verify)\b", goal))


def _settings(name: str, text: str, key: str) -> str:
    """Return one tool's part of a file, or all of it, without comments and layout."""
    if name == "conftest.py":
        hook = (
            r"(?m)^(?:collect_ignore|def pytest_(?:ignore_coll|collection_mod)).*(?:\n[ \t\]].*)*"
        )
        text = "\n".join(re.findall(hook, text))
    elif name.endswith((".toml", "package.json")):
        data = _parsed(name, text)
        for step in ["tool"] * (name == "pyproject.toml") + [key] * bool(key):
            data = _table(data, "eslintConfig" if step == "eslint" else step)
        return json.dumps(data, sort_keys=True, default=str) if data else ""
    elif key == "vitest":
        text = "".join(e[0] for e in re.finditer(r"(?ms)^( *+)test: \{(?:[^\n]*\}|.*?^\1\})", text))
    elif key:
        text = "".join(re.findall(rf"(?m)^\[(?:tool:)?{key}\b.*(?:\n(?!\[).*)*", text))
    return " ".join(re.sub(r"(?m)^\s*+(?:#|//|;).*", "", text).split())


def _parsed(name: str, text: str) -> object:
    import tomllib

    try:
        return tomllib.loads(text) if name.endswith(".toml") else json.loads(text)
    except (ValueError, RecursionError):
        return None


def _table(data: object, key: str) -> dict[str, object]:
    found = data.get(key) if isinstance(data, dict) else None
    return found if isinstance(found, dict) else {}

"""Finds edits to the scripts, recipes and settings that a check's command runs."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from planwave.attempt.weakened_tests import Text, holds_tests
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
    r"(?i)ignore|exclude|skip|deselect|disable|omit|norecurse|passWithNo|\W-[km] |\Woff\b"
)
_VERSION = regex(r"(?:[=<>~]= ?|@|\bv)\d++(?:\.\d++)*+|\d++(?:\.\d++){2,}")
_ONLY_NAMES_TOOLS = regex(r"^(?:e?grep|rg|echo|printf|test|\[+|which|command) | install ")
_MOST_CALLS = 1000

_PYTHON_TOOLS = "pytest|tox|coverage|mypy|pyright|ruff|flake8|pylint|bandit"
_NODE_TOOLS = "jest|vitest|mocha|ava|nyc|c8|tsconfig|eslint|xo|biome|oxlint|stylelint"
_TOOLS = f"{_PYTHON_TOOLS}|{_NODE_TOOLS}|rspec|rubocop|nextest|clippy|golangci|shellcheck"
"""The tools that judge code, by the name that their settings go by."""
_ALSO_RUN_BY = {
    "pytest": r"tox|nox|(?:make|just) .*test",
    "coverage": r"--cov\S*",
    "tsconfig": r"(?:vue-)?tsc|tsgo",
    "golangci": r"golangci-lint",
    **dict.fromkeys(("ruff", "mypy", "flake8"), r"pre-commit|(?:make|just) .*lint"),
    # A monorepo or a framework hands these scripts on in ways that are not followed.
    **dict.fromkeys(("jest", "vitest"), r"(?:p?npm|yarn|bun) .*test\S*"),
    "eslint": r"(?:p?npm|yarn|bun) .*lint\S*",
}
_OWN_FILE = regex(
    rf"\.?({_TOOLS})(?:rc|ignore|(?<=\.flake8)|(?<=\.rspec)|(?:rc|\.config)\.[cm]?[jt]s|"
    r"(?:rc|\.?config|(?<=tsconfig)\.[\w.-]+)?\.(?:jsonc?|toml|ini|cfg|ya?ml))"
)
_SHARED_FILES = {
    **dict.fromkeys(("pyproject.toml", "setup.cfg", "tox.ini"), _PYTHON_TOOLS),
    **dict.fromkeys(
        ("vite.config.js", "vite.config.ts", "vite.config.mjs", "vite.config.mts"), "vitest"
    ),
    "package.json": _NODE_TOOLS,
    "conftest.py": "pytest",
}


class _Call(NamedTuple):
    """One simple command that a check runs, itself or through scripts and recipes."""

    line: str
    folder: str
    program: str
    arguments: list[str]
    """Those that are not options."""
    script: str
    """The file that it runs, if it names one."""


def weakened_commands(
    changes: Sequence[Change], commands: Sequence[str], text: Text, before: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    """Yield a path and a phrase for each file that changes what one of the commands does."""
    for first in (call for command in commands for call in _calls(command, "")):
        shown, calls = f"`{one_line(first.line, 60)}`", [first]
        for call in calls:
            if len(calls) < _MOST_CALLS:
                calls += [each for each in _inner_calls(call, before) if each not in calls]
        for change in changes:
            verb = "edits" if change.new else "deletes"
            for call in calls:
                if what := _edited_steps(call, change, text, call is first):
                    yield change.path, f"{verb} {what} that {shown} runs"
            if tool := _edited_settings(calls, change, text):
                yield (
                    change.path,
                    f"{verb} the {tool} settings in {change.path}, which {shown} may use",
                )


def _calls(command: str, base: str) -> Iterator[_Call]:
    for part in re.split(r"&&|[|;\n)]", command.replace("\\\n", " ")):
        line = _WRAPPERS.sub("", part, 1).strip()
        first, *rest = re.sub("['\"]", "", _FOLDER_OPTION.sub("", line)).split() or [""]
        program, arguments = posixpath.basename(first), [e for e in rest if e[:1] != "-"]
        if program == "cd" and arguments:
            base = base if "$" in line else _joined(base, arguments[0])
        elif program and not first.startswith("#"):
            folder = _joined(base, given[1]) if (given := _FOLDER_OPTION.search(line)) else base
            script = "".join(arguments[:1]) if _INTERPRETER.fullmatch(program) else first
            yield _Call(line, folder, program, arguments, _joined(base, script))


def _inner_calls(call: _Call, before: Callable[[str], str]) -> Iterator[_Call]:
    """Yield the commands of the recipe, package script or shell script that the call runs."""
    for path in _files(call):
        text = before(path)
        if call.program in _RECIPE_FILES:
            values = {"MAKE": "make", "CURDIR": "."} | dict(_variables(text))
            for step in sorted(_steps_of(call, text)):
                yield from _calls(_expanded(step, values).lstrip("-+"), call.folder)
        elif call.program in _PACKAGE_MANAGERS:
            for script in _package_scripts(text, call.arguments):
                yield from _calls(script, call.folder)
        elif path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
            own = posixpath.relpath(f"/{posixpath.dirname(path)}", f"/{call.folder}")
            yield from _calls(own.join(re.split(r"\$\(dirname [^)]*+\)", text)), call.folder)


def _files(call: _Call) -> list[str]:
    """Return the paths at which the call looks for its steps."""
    names = ("package.json",) * (call.program in _PACKAGE_MANAGERS)
    names = _RECIPE_FILES.get(call.program, names)
    return [_joined(call.folder, name) for name in names] or [call.script]


def _joined(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def _edited_steps(call: _Call, change: Change, text: Text, is_check: bool) -> str:
    """Name the existing script or recipe that the call runs, if it does more than gain steps."""
    path = change.path
    if not change.old or path not in _files(call):
        return ""
    if call.program in _RECIPE_FILES:
        what = f"the {path} target"
    elif call.program in _PACKAGE_MANAGERS:
        what = f"the {path} script"
    elif not is_check and holds_tests(path, text(change.old)):
        return ""
    elif _CHECKING.search(path) or any(
        re.fullmatch(_TOOLS, each.program)
        for each in _inner_calls(call, lambda _: text(change.old))
    ):
        what = f"the script {path}"
    else:  # it is more likely the program that the task is to change
        return ""
    old, new = (_steps_of(call, _VERSION.sub("", text(e))) for e in (change.old, change.new))
    return what if old - new or (old and any(map(_LETS_PASS.search, new - old))) else ""


def _steps_of(call: _Call, text: str) -> set[str]:
    if call.program in _RECIPE_FILES:
        return _recipe_steps(text, [each for each in call.arguments if "=" not in each])
    if call.program in _PACKAGE_MANAGERS:
        text = "\n".join(_package_scripts(text, call.arguments)).replace("&&", "\n")
    return _steps(text)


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
    for name, value in _variables(text):
        if name in used:  # word by word, since a list of source files grows in ordinary work
            steps |= {f"{name}={word}" for word in value.split()}
    return steps


def _variables(text: str) -> list[tuple[str, str]]:
    return re.findall(r"(?m)^(?:export )?(\w++) *+[:?+]?= *+([^#\n]*)", text)


def _expanded(step: str, values: dict[str, str]) -> str:
    for _ in range(3):  # a value may name further variables
        step = re.sub(r"\$[({](\w++)[)}]", lambda found: values.get(found[1], "").strip(), step)
    return step


def _package_scripts(text: str, arguments: list[str]) -> list[str]:
    scripts = _table(_parsed("package.json", text), "scripts")
    goal = "".join([each for each in arguments if each not in ("run", "run-script")][:1])
    goals = [each for when in ("", "pre", "post") if (each := when + goal) in scripts]
    for goal in goals:
        goals += [e for e in str(scripts[goal]).split() if e in scripts and e not in goals]
    return [str(scripts[goal]) for goal in goals]


def _edited_settings(calls: Sequence[_Call], change: Change, text: Text) -> str:
    """Name a tool that one of the calls runs, if the change alters its settings."""
    folder, name = posixpath.split(change.path)
    own = found[1] if (found := _OWN_FILE.fullmatch(name)) else ""
    for tool in filter(None, _SHARED_FILES.get(name, own).split("|")):
        if any(_uses(call, tool, folder) for call in calls):
            part = "" if tool == own else tool
            old, new = (
                _VERSION.sub("", _settings(name, text(e), part)) for e in (change.old, change.new)
            )
            # New settings matter only if they leave something out, which each tsconfig does.
            if old != new and (old or (tool != "tsconfig" and _LEAVES_OUT.search(new))):
                return tool
    return ""


def _uses(call: _Call, tool: str, folder: str) -> bool:
    """Whether the call runs this tool in, above or below the folder."""
    inner, outer = sorted((f"{folder}/".lstrip("/"), f"{call.folder}/".lstrip("/")), reverse=True)
    if not inner.startswith(outer) or _ONLY_NAMES_TOOLS.search(call.line):
        return False
    names = rf"(?:^\S*/|(?<!\S))(?:{tool}|{_ALSO_RUN_BY.get(tool, tool)})(?![^\s@])"
    return bool(re.search(names, call.line))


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
    elif name.startswith("vite."):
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

"""Tells whether a command from a plan's prose only checks something.

A command that is taken wrongly fails good work, or does harm. One that is missed still reaches the
agent as text. So a command must be of a known shape, and every doubt leaves it out.
"""

import posixpath
import re
import shlex

from planwave.graph.regex import regex


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CHECKERS = _words(
    "pytest unittest mypy pyright flake8 pylint bandit py_compile compileall tox nox jest vitest "
    "mocha eslint tsc vue-tsc svelte-check rspec rubocop phpunit phpstan bats shellcheck ctest"
)
_ASSERTIONS = _words("test [ diff cmp grep true false exit")
_FORMATTERS = _words("prettier black fmt format")
_ONE_GOAL = _words(
    "npm pnpm yarn bun deno ng nx turbo biome playwright ruff cargo go golangci-lint dotnet swift "
    "flutter dart mix composer zig rails terraform helm openspec manage.py"
)
"""Programs whose first word says what they do, and whose others are its arguments."""
_ALL_GOALS = _words("make just task rake mvn mvnw gradle gradlew sbt")
_INTERPRETER = regex(r"python[\d.]*|node|tsx|sh|bash|ruby|php")
_WRAPPER = regex(
    r"(?:[A-Z_][A-Z_\d]*+=\S*+ |timeout \d++ |! |(?:uv|poetry|pdm|hatch|pipenv) run |uvx |"
    r"(?:npx|bunx)(?: --yes| -y)? |(?:pnpm|yarn|bundle) exec |conda run -n \S++ |"
    r"(?:\S*/)?python[\d.]* -m )*+"
)
_TAKES_A_VALUE = _words("-C -w -p -pl -f --filter --prefix --workspace --dir --cwd workspace")
_CHECKING = _words(
    "test tests spec check checks lint verify validate typecheck build compile analyze vet "
    "clippy tsc e2e smoke coverage"
)
_CHANGING = _words(
    "add apply archive backup clean commit create delete deploy destroy dev down drop fix flush "
    "gen generate init install login migrate new perform preview prod publish purge push release "
    "remove reset rm seed serve server setup start sync ui uninstall up update upgrade watch wipe"
)
_NEVER = regex(
    r" -[uw](?: -|$)|--(?:fix|write|watch|ui|headed|update|prod|remote)|\$\(|`|\|\||<<|\\\w"
    r"|<[A-Za-z][\w -]*+>|\[[A-Za-z][\w -]*+\](?![/.])|\{\{|\bpath/to\b|(?<!/)\.\.\.|…"  # a blank
    r"|(?<![&>])&(?![&>])|(?<![&=-])>++ *+(?!/dev/null)[\w./~]"
    r"| (?:passes|succeeds|should|shows|returns|works|with|without|and|has|is|are)(?: |$)"  # prose
)
_HIDES_THE_RESULT = regex(
    r"(?: 2>&1)? ?\| ?(?:tail|head)(?: [-\w]++){0,2}$"
    r"|(?: && echo [^|&;]{1,80})? \|\| echo [^|&;]*+$"
)
_CD_INSIDE = regex(r"cd [\"']?(?![/~$]|[A-Z]:|\.\.)[^\s;&|]++")


def as_check(text: str, *, sure: bool = False) -> str:
    """Return the command to run for this text, or "". `sure`: the plan says that it must pass.

    An ending such as `| tail` is dropped, since it would hide a failure.
    """
    command = _HIDES_THE_RESULT.sub("", text.strip()) if len(text) < 2000 else ""
    masked = re.sub(r"\"[^\"]*+\"|'[^']*+'", lambda quoted: "x" * len(quoted[0]), command)
    masked = masked.partition(" #")[0]
    if _NEVER.search(masked):
        return ""
    parts = [
        command[slice(*m.span())].strip(" ()") for m in re.finditer(r"(?:[^&|;]|(?<=>)&)++", masked)
    ]
    piped = [part.partition(" ")[0] for part in re.findall(r"\| ?([^|&;]++)", masked)]
    checks = [part for part in parts if not (is_cd(part) or part.startswith("echo "))]
    looks = checks and all(_only_checks(part, sure=sure) for part in checks)
    return command if looks and set(piped) <= {"grep", "diff"} else ""


def is_cd(command: str) -> bool:
    """Whether a command only enters a folder of the project."""
    return bool(_CD_INSIDE.fullmatch(command))


def _only_checks(command: str, *, sure: bool) -> bool:
    try:
        path, *rest = shlex.split(_WRAPPER.sub("", command.replace("/dev/null", ""), 1))
    except ValueError:
        return False
    program = posixpath.basename(path)
    if interpreted := _INTERPRETER.fullmatch(program):
        if rest[:1] in (["--test"], ["--check"]) or (
            program[0] in "pn" and rest[:1] in (["-c"], ["-e"])
        ):
            return True
        path, *rest = rest or ["-"]
        program = posixpath.basename(path)
    goals = _goals(rest)
    if program in _ASSERTIONS and "/" not in path:
        return bool(rest) or (sure and program in ("true", "false"))
    if program in _CHECKERS or _FORMATTERS & {program, *goals[:1]}:
        return program in _CHECKERS or "--check" in rest
    if program in _ONE_GOAL:
        return bool(goals) and (goals[0] in _CHECKERS or _is_checking(goals[0]))
    if program in _ALL_GOALS:
        wanted = [goal for goal in goals if goal != "clean"]
        return bool(wanted) and all(map(_is_checking, wanted))
    is_script = (interpreted or "/" in path) and re.match(r"(?!\.\.)[\w.]", path)
    harmless = _CHANGING.isdisjoint(_parts(" ".join([program, *rest])))
    return bool(is_script and harmless and (sure or _is_checking(program)))


def _goals(arguments: list[str]) -> list[str]:
    """The words that are neither options nor their values, less a leading `run`."""
    before = ["", *arguments]
    goals = [
        word
        for word, previous in zip(arguments, before, strict=False)
        if not (word[:1] == "-" or "=" in word or {word, previous} & _TAKES_A_VALUE)
    ]
    return goals[goals[:1] == ["run"] :]


def _parts(name: str) -> list[str]:
    return [part.lower() for part in re.findall(r"e2e|[A-Z]?[a-z]++", name)]


def _is_checking(name: str) -> bool:
    return not _CHECKING.isdisjoint(_parts(name)) and _CHANGING.isdisjoint(_parts(name))

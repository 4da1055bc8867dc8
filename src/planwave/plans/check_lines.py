"""Finds the checks in a validation that also holds prose, and the commands that are in doubt."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from planwave.graph.regex import regex
from planwave.plans.command_text import FENCE, commands_in, fenced
from planwave.plans.shell_state import prepares
from planwave.plans.values import code_spans, without_code_spans

FOR_A_PERSON = "At the end of this phase"
"""The label under which an import puts a phase's tests, none of which is run."""

_BULLET = regex(r"\s*+(?:[-*+]|\d++[.)])\s")
_UNFINISHED = regex(
    r"(?i)(?:[,(=→—]|\b(?:an?|the|and|or|of|on|in|to|by|as|at|is|are|be|for|from|via|with|that|"
    r"than|then|not|run|runs|use|using|prints?|returns?|outputs?|shows?|contains?))$"
)
_CARRIES_ON = regex(r"\s*+(?:[a-z(→—–]|[-=]>|--)")
_NOT_A_CHECK = regex(
    r"(?i)\b(?:print|output|show|return|respon[ds]|contain|display|emit|says?\b|reads?\b|fail|"
    r"reject|refuse|manual|by hand|example|e\.g\.|such as|never|not\b|optional|if\b|unless|either|"
    r"one of|production|staging|deploy|terminal|folder|director(?:y|ies)|document|mention)"
    r"|n't\b|\b(?:in|from|inside) (?:the )?`"
)
_OUTCOME = regex(r"(?i)\W*+(?:expect|should|must|it |this |result|exits?\b|fails?\b)")
_FAILURE = regex(
    r"(?i)(?<!no )(?<!not )(?<!\b0 )\bfail|non-?zero|exits? (?:with )?(?:code |status )?[1-9]|"
    r"\bno (?:match|hits|results)|\bnothing\b"
)
_PROGRAM = regex(
    r"(?:python[\d.]*|pytest|tox|nox|ruff|mypy|pyright|black|flake8|pylint|uvx?|poetry|pipenv|"
    r"pdm|hatch|node|np[mx]|pnpm|yarn|bunx?|deno|tsc|jest|vitest|eslint|make|just|cmake|ctest|"
    r"ninja|bazel|cargo|go|gofmt|golangci-lint|mvn|gradle|java|dotnet|swift|flutter|dart|mix|"
    r"ruby|bundle|rake|rspec|rubocop|php|phpunit|composer|(?:ba|z)?sh|bats|shellcheck|git|docker|"
    r"curl|jq|grep|rg|diff|cmp|test|\[\[?|cd|ls|cat|find|echo|printf|touch|mkdir|sed|awk|true|"
    r"false|exit|for|if|env|timeout)"
)
_COMMAND = regex(
    r"(?:[!(] ?|\w++=\S*+ )*+(?P<program>\[\[?|[a-z][\w+-]*+(?:\.\d++)?|[\w.$\"-]*+/[\w./\"-]++)"
    r"(?: (?P<rest>(?![=:<>+*/→—-]++ )\S.*+))?",
    re.S,
)
_SCRIPT = regex(r"(?:\./|.*\b(?:bin|scripts?)/)(?:.*/)?[\w-]++|.*\.(?:sh|bash)")
_ENDLESS = regex(
    r"(?m)(?:^|&& |; )(?:\w++=\S*+ |(?:uv|poetry|pipenv) run |npx |bundle exec |python[\d.]* -m )*+"
    r"(?:(?:(?:npm|pnpm|yarn|bun|make|just|next|nuxt|astro|ng|hugo|mkdocs|jekyll|rails|cargo|expo)"
    r"(?: run)?+ (?!test|lint|build|check|typecheck)(?:[\w-]++:)?"
    r"(?:dev|start|serve|server|watch|preview|storybook)(?![\w-])"
    r"|(?:uvicorn|gunicorn|nodemon|http\.server|http-server|watch|jupyter)\b|vite(?: dev)?$"
    r"|(?:flask|streamlit)\b.* run\b|docker[ -]compose\b.* up\b(?!.* (?:-d|--wait|--exit|--abort))"
    r")(?!.* --(?:help|version))"
    r")|\brunserver\b|\b(?:tail|logs) (?:[^|;&\n]{0,80} )?-[fF]\b| --(?:watch(?:All)?|ui)(?![\w=-])"
)
_BLANK = regex(r"<[A-Za-z][\w -]*+>|\{\{|\bpath/to\b|(?<![/\w])\.\.\.|…")
_LOCAL_SERVER = regex(r"\b(?:curl|wget|http)\b.{0,300}(?:localhost|127\.0\.0\.1)\S*+")
_STARTS_SERVER = regex(r"(?i)\b(?:start\w*+|serve\w*+|running|dev|up)\b")
_ONLY_SAYS_RUN = regex(
    r"(?i)\b(?:run|then|must|should|is|are|all|both|green|clean(?:ly)?|exits? (?:with )?0)\b:?"
)


class _Part(NamedTuple):
    """A list item, a line or a code fence, with the lines onto which it is wrapped."""

    text: str
    rank: int
    """Larger for what is nested more deeply."""
    fence: re.Match[str] | None = None


class Reading(NamedTuple):
    items: tuple[tuple[str, ...], ...]
    """The commands to run, by list item."""
    doubts: tuple[tuple[str, str], ...]
    """Each command that seems meant as a check and is not run, with the reason."""


def items_of(text: str) -> list[tuple[str, ...]]:
    """Return the commands of each list item, line or fence that holds nothing else."""
    return [found for part in _parts(text) if (found := commands_in(part.text))]


@lru_cache(maxsize=16)
def read_lines(text: str) -> Reading:
    parts = [] if text.startswith(FOR_A_PERSON) else list(_parts(text))
    items: list[tuple[str, ...]] = []
    doubts: list[tuple[str, str]] = []
    leads: list[tuple[_Part, bool]] = []  # each with whether it makes what follows no check
    has_server = bool(_STARTS_SERVER.search(_LOCAL_SERVER.sub("", text)))
    for part, below in zip(parts, [*parts[1:], _Part("", 0)], strict=False):
        commands = commands_in(part.text)
        while leads and _ends(leads[-1][0], part, is_prose=not commands):
            leads.pop()
        led_away = bool(leads) and leads[-1][1]
        if not commands:
            doubts += [] if led_away else _nearly_checks(part)
            if not part.fence and _leads_to(part, below):
                words = without_code_spans(part.text, "`")
                leads.append((part, led_away or bool(_NOT_A_CHECK.search(words))))
            continue
        is_script = part.fence and (part.fence[2] != "console" or "$ " in part.text)
        likely = [each for each in commands if is_script or _is_command(each)]
        fails = _OUTCOME.match(below.text) and _FAILURE.search(without_code_spans(below.text))
        if led_away or fails:
            doubts += [
                (each, "the words around it leave open whether it must pass") for each in likely
            ]
        elif len(likely) < len(commands):
            unsure = [each for each in commands if each in likely or _arguments(each)]
            doubts += [(each, "it may not be a command") for each in unsure]
        elif reason := _cannot_pass("\n".join(commands), has_server=has_server):
            doubts += [(each, reason) for each in commands]
        else:
            items.append(commands)
    if all(prepares(each) for item in items for each in item):
        items = []
    return Reading(tuple(items), tuple(doubts))


def stated_commands(text: str) -> list[str]:
    """Return what a field would have run, or been warned of, if it were the task's validation."""
    reading = read_lines(text)
    return [*(each for item in reading.items for each in item), *(e for e, _ in reading.doubts)]


def _parts(text: str) -> Iterator[_Part]:
    at = 0
    for fence in (*FENCE.finditer(text), None):
        between = text[at : fence.start() if fence else None]
        closed, *unclosed = re.split(r"(?m)^[ \t]*+(?:```|~~~)\w*+$", between, maxsplit=1)
        lines: list[str] = []
        for line in [*closed.split("\n"), ""]:
            if lines and not _continues(lines, line):
                indent = len(lines[0]) - len(lines[0].lstrip())
                yield _Part("\n".join(lines), 2 * indent + bool(_BULLET.match(lines[0])))
                lines = []
            lines += [line.rstrip()] if line.strip() else []
        if unclosed or not fence:
            return
        yield _Part(fence[0], 2 * (len(fence[0]) - len(fence[0].lstrip())), fence)
        at = fence.end()


def _continues(lines: list[str], line: str) -> bool:
    """Whether this line is the rest of a sentence that was too long for the lines above."""
    if not line.strip() or _BULLET.match(line):
        return False
    if len(lines) < 20 and "`" in without_code_spans("\n".join(lines)):
        return True
    last = lines[-1][-200:]
    return not last.endswith((".", ":")) and bool(
        _CARRIES_ON.match(line) or _UNFINISHED.search(last)
    )


def _leads_to(part: _Part, below: _Part) -> bool:
    """Whether this prose introduces what follows it, as "It should print:" does."""
    is_label = re.search(r"(?:[:：]\W{0,3}|\*\*)$|^\s*+#", part.text)
    return bool(is_label or below.fence or (part.rank % 2 and below.rank > part.rank))


def _ends(lead: _Part, part: _Part, *, is_prose: bool) -> bool:
    return not part.fence and part.rank <= lead.rank and bool(is_prose or lead.rank % 2)


def _arguments(text: str) -> str:
    shape = _COMMAND.fullmatch(text)
    return (shape["rest"] or "") if shape else ""


def _is_command(text: str) -> bool:
    """Whether a code span is surely a command, and not a file's name, a value or some output."""
    if prepares(text):
        return True
    if not (shape := _COMMAND.fullmatch(text)):
        return False
    program, rest = shape["program"][:200], shape["rest"] or ""
    if "/" in program:
        runs = _SCRIPT.fullmatch(program) or (rest and program.startswith("./"))
        return bool(runs and (rest or program.startswith("./") or "script" in program))
    return bool(_PROGRAM.fullmatch(program) or re.search(r"(?:^| )--?[a-zA-Z]| (?:&&|\|) ", rest))


def _cannot_pass(script: str, *, has_server: bool) -> str:
    if _ENDLESS.search(script):
        return "it would never exit"
    if _BLANK.search(re.sub(r"\"[^\"]*+\"|'[^']*+'", "", script)):
        return "it has a blank to fill in"
    if has_server and _LOCAL_SERVER.search(script):
        return "it needs a server that nothing starts"
    return ""


def _nearly_checks(part: _Part) -> list[tuple[str, str]]:
    """Return the commands of a part that only its spelling keeps from being a check."""
    if part.fence:
        first = "" if part.fence[2] else fenced(part.fence).partition("\n")[0]
        return [(first, "its code fence is not marked `sh`")] if _is_command(first) else []
    if "`" in part.text:
        if not commands_in(_ONLY_SAYS_RUN.sub("", without_code_spans(part.text, "`x`"))):
            return []
        return [(e, "it stands in a sentence") for e in code_spans(part.text) if _is_command(e)]
    line = _BULLET.sub("", part.text, 1).strip()
    if _PROGRAM.fullmatch(line.partition(" ")[0]):
        from planwave.plans.safe_commands import as_check

        if as_check(line):
            return [(line, "it is not in backticks")]
    return []

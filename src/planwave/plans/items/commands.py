"""Finds the commands that a task's text says must pass.

A command that is taken wrongly fails good work, or does harm. One that is missed still reaches the
agent as text. So every doubt leaves it out.
"""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from planwave.graph.regex import regex
from planwave.plans.checks import read_command
from planwave.plans.items.labels import label_of
from planwave.plans.items.source import Source
from planwave.plans.values import code_spans, without_code_spans

_PROGRAM = regex(
    r"(?:npm|npx|pnpm|yarn|bunx?|node|deno|tsx?|tsc|turbo|nx|ng|vitest|jest|eslint|biome|prettier|"
    r"playwright|python[\d.]*|pytest|uvx?|poetry|pdm|hatch|pipenv|tox|nox|ruff|mypy|pyright|flake8|"
    r"pylint|black|pre-commit|go|golangci-lint|cargo|make|just|task|mise|cmake|ctest|bazel|mvnw?|"
    r"gradlew?|sbt|dotnet|swift|xcodebuild|flutter|dart|mix|bundle|rake|rails|rspec|ruby|php|"
    r"phpunit|composer|zig|terraform|helm|openspec|shellcheck|bats|sh|bash|test|\[|diff|cmp|grep|"
    r"conda run|true|false|exit)(?= |$)|\./[\w./-]++|(?:[\w.-]++/)*?(?:s?bin|scripts)/[\w./-]++"
)
_PREFIX = regex(r"(?:[A-Z_][A-Z_\d]*+=\S*+ ++|timeout \d++ ++|! ++)*+")
_CHECKS = regex(
    r"(?i)test|spec\b|check|lint|verif|validat|build|compil|analy[sz]e"
    r"|\b(?:vet|clippy|tsc|mypy|pyright|flake8|jest|tox|nox|bats|ci|e2e|coverage)\b"
    r"|^(?:\[|diff|cmp|grep|exit|python[\d.]* -c|node -e) |^(?:true|false)$"
)
_CHANGES = regex(
    r"(?<![\w./=-])(?:i|ci(?<=npm ci)|add|remove|init|create[\w-]*|new|get|sync|tidy|commit|push|"
    r"release|apply|destroy|archive|migrate|generate|gen|seed|reset|dev|start|serve|server|"
    r"runserver|watch|preview|up|down|clean|update|upgrade|login|fix|format|fmt)(?![\w./-])"
    r"|\b(?:deploy|publish|install|setup|release|migrat|seed|reset|start|serve)[\w-]*+(?!/)"
)
_NEVER = regex(
    r"(?:--|:)(?:fix|write|watch|ui|headed|update\w*)\b| (?:deploy|publish|install)(?: |$)"
    r"|<[A-Za-z][\w -]*+>|\[[A-Za-z][\w -]*+\](?![/.])|\{\{|\bpath/to\b|(?<!/)\.\.\.|…"  # a blank
    r"|(?<![&>])&(?![&>])|(?<![&=-])>++ ?(?!/dev/null)[\w./~]|<<|\\\w"
)
_FILTER = regex(r"(?:cd|head|tail|grep|wc|echo|cat|sort|jq|source|\.|true|export)(?: |$)")
_SAYS_RUN = regex(
    r"(?i)\b(?:(?:re-?)?run(?:ning)?|execute|verif(?:y|ied|ication)|validat(?:e|ion)|ensure|"
    r"confirm|pass(?:es|ing)?|succeeds|check:|test:)(?!\w)|运行|执行|验证|実行"
)
_ABOUT_CHECKS = regex(
    r"(?i)verif|validat|\bchecks?\b|(?:success|acceptance|exit) criteria|^test(?:s|ing)?$|验证|検証"
)
_FAILS = regex(
    r"(?i)(?<!no )(?<!not )(?<!any )(?<!\b0 )(?<!zero )(?<!fix )(?<!without )(?<!new )(?<!never )"
    r"(?<![\w./-])(?:fail(?:s|ing|ures?)?(?![\w./-]\w)|(?-i:RED\b|FAIL)|non-?zero|pre-?existing|"
    r"exits? (?:code |with )?[1-9]|baseline|should error|(?:do not|don't|never) run)|失败|失敗"
)
_KEEPS_RUNNING = regex(r"(?i)\b(?:server|starts?|started|listening|running|launches|opens)\b")
_FINDS_NOTHING = regex(r"(?i)\b(?:no|not|nothing|none|empty|zero|0|only|gone|removed)\b")
_EXPECTED = regex(r"(?i)\W*+(?:expected|expect|预期|期望|期待)[\w ]{0,12}+\W*?[:：]")
_PASSES = regex(
    r"(?i)\bpass|\bsuccee|success|\bgreen\b|\bclean|\bok\b|\b(?:no|0|zero) (?:\w++ ){0,2}(?:errors|"
    r"warnings|failures|issues|regressions)|exits? (?:code |with )?0|\bcompiles\b|通过|成功"
)
_WRITES_FAILING_TEST = regex(
    r"(?i)\bfailing (?:\w++ ){0,2}tests?\b(?!.*\b(?:pass|implement|fix))|(?-i:\bRED\b)(?!.*GREEN)"
)
_TEST_MUST_FAIL = regex(
    r"(?i)\b(?:must|should|expected to|will) fail\b|expected outcome\W++tests? fail"
)
_SHELL_FENCE = regex(r"\s*+(?:`{3,}+|~{3,}+)\s*+(?:sh|bash|zsh|shell|console|powershell|)\s*+$")
_BUILDS = regex(r"\b(?:build|compile|package)\b")


class _Mention(NamedTuple):
    line: int
    commands: list[str]
    said: str
    """The words that lead to them."""
    asked_for: bool
    fenced: bool


def is_check(command: str, *, sure: bool = False) -> bool:
    """Whether a command only looks. `sure` means that the plan says outright that it must pass."""
    plain = re.sub(r"\"[^\"]*+\"|'[^']*+'", "''", command[:2000])
    if _NEVER.search(plain) or len(command) > 2000 or command.endswith("\\"):
        return False
    looks = False
    for part in re.split(r"&&|\|\|?|;", re.sub(r" #.*", "", plain)):
        part = _PREFIX.sub("", part.strip(" ()"), 1)
        check = _CHECKS.search(part) if _PROGRAM.match(part) else None
        changes = _CHANGES.search(part[: check.start()] if check else part)
        if _PROGRAM.match(part) and (check or sure) and (not changes or "--check" in part):
            looks = (
                looks or " " in part or not re.fullmatch(r"test|true|false|grep|diff|go|task", part)
            )
            looks = looks or sure
        elif not _FILTER.match(part):
            return False
    return looks


def named_checks(source: Source, lines: range, *, needs_expected: bool = False) -> list[str]:
    """The checks in these lines. With `needs_expected`, an `Expected:` line must say they pass."""
    mentions = list(_mentions(source, lines))
    prose = "\n".join(source.prose(lines)) if mentions else ""
    red = _WRITES_FAILING_TEST.search(source.lines[lines.start]) or _TEST_MUST_FAIL.search(prose)
    found: list[str] = []
    for mention, stop in zip(mentions, [*(e.line for e in mentions[1:]), lines.stop], strict=False):
        below = [line for line in source.prose(range(mention.line + 1, stop)) if line.strip()]
        expected = next(filter(_EXPECTED.match, below[:2]), "")
        if expected.rstrip("* ").endswith((":", "：")):  # the outcome is on the lines below
            after = source.lines[mention.line + 1 : stop]
            expected = " ".join([line for line in after[after.index(expected) :] if line][:3])
        if not expected:
            expected = "".join(re.split(r"(?i)(?=\bexpected:)", mention.said, maxsplit=1)[1:])
        sure = bool(_PASSES.search(expected)) and not _KEEPS_RUNNING.search(expected)
        told = without_code_spans(expected if sure else f"{mention.said}\n{expected}")
        if _FAILS.search(told) or not (
            sure or (mention.asked_for and not needs_expected and not red)
        ):
            continue
        if mention.fenced:
            script = "\n".join(mention.commands)
            each_looks = all(
                is_check(e, sure=sure) or e.startswith("cd ") for e in mention.commands
            )
            commands = [script] if each_looks and not _BUILDS.search(script) else []
        else:
            commands = [each for each in mention.commands if is_check(each, sure=sure)]
        inverted = _FINDS_NOTHING.search(told)
        found += [e for e in commands if not (inverted and re.search(r"\b(?:grep|diff)\b", e))]
    return list(dict.fromkeys(found))


def checks_in_text(text: str, label: str = "") -> list[str]:
    """The checks in a text that is no part of a Markdown file, read as if under this label."""
    source = Source(f"\n{label}\n{text}", "", "")
    return named_checks(source, range(len(source.lines))) if text.strip() else []


def _mentions(source: Source, lines: range) -> Iterator[_Mention]:
    """Each line and each shell fence that holds commands, outside of a person's part."""
    at, label, above = lines.start, "", ""
    while at < lines.stop:
        line, start = source.lines[at], at
        at += 1
        if start not in source.quoted and (new := label_of(line)) is not None:
            label = new if start > lines.start else ""
        by_hand = "manual" in label.lower()
        if start in source.quoted:
            closing = line.strip()[:3]
            while at in source.quoted and not source.lines[at].strip().startswith(closing):
                at += 1
            body = textwrap.dedent("\n".join(source.lines[start + 1 : at]))
            at += at in source.quoted
            if _SHELL_FENCE.match(line) and not by_hand:
                script = read_command(f"```sh\n{body}\n```").replace("\\\n", " ")
                commands = [e.strip() for e in script.split("\n") if e.strip()[:1] not in ("", "#")]
                asked = _ABOUT_CHECKS.search(label) or _SAYS_RUN.search(above)
                comments = "\n".join(re.findall(r"#.*", body))
                if any(not each.startswith("cd ") for each in commands):
                    yield _Mention(at - 1, commands, f"{above}\n{comments}", bool(asked), True)
        elif line.strip():
            above = line
            spans = [span.removeprefix("$ ") for span in code_spans(line)] if "`" in line else []
            if spans and not by_hand and any(is_check(span, sure=True) for span in spans):
                asked = _ABOUT_CHECKS.search(label) or _SAYS_RUN.search(without_code_spans(line))
                yield _Mention(start, spans, line, bool(asked), False)

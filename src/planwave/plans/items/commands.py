"""Finds the commands that a task's text says must pass."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from planwave.graph.regex import regex
from planwave.plans.checks import read_command
from planwave.plans.items.labels import label_of
from planwave.plans.items.source import Source
from planwave.plans.safe_commands import as_check, is_cd
from planwave.plans.values import code_spans, without_code_spans

_SAYS_RUN = regex(
    r"(?i)(?:^|[.;:,()\]*–—-]\s?|\d |\b(?:and|then|by|also|finally|must|should) )"
    r"(?:(?:re-?)?run(?:ning)?|execute)\b"
    r"|\b(?:verif(?:y|ied|ication)|validat(?:e|ion)|ensure|confirm|pass(?:es)?|succeeds|"
    r"check:|test:)(?!\w)"
    r"|运行|执行|验证|実行"
)
_ELSEWHERE = regex(
    r"(?i)\b(?:in|from|inside) (?:the )?(?:`[^`]*+`(?<=/`)|\S++ (?:dir|folder))|` or `"
)
_ABOUT_CHECKS = regex(
    r"(?i)verif|validat|\bchecks?\b|(?:success|acceptance|exit) criteria|^test(?:s|ing)?$|验证|検証"
)
_FAILS = regex(
    r"(?i)(?<!no )(?<!not )(?<!any )(?<!\b0 )(?<!zero )(?<!fix )(?<!without )(?<!new )(?<!never )"
    r"(?<![\w./-])(?:fail(?:s|ing|ures?)?(?![\w./-]\w)|(?-i:RED\b|FAIL)|non-?zero|pre-?existing|"
    r"exits? (?:with )?(?:code |status )?[1-9]|baseline|should error|(?:an|[1-9]\d*+) errors?\b|"
    r"(?:not|never|no longer|no need to) (?:yet )?(?:run|pass|compile|build))|n't (?:run|pass)|"
    r"失败|失敗"
)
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
        passes, sure = _PASSES.search(expected), "pass" in expected.lower()
        told = without_code_spans(expected if passes else f"{mention.said}\n{expected}")
        wanted = passes or (mention.asked_for and not needs_expected and not red)
        if not wanted or _FAILS.search(told) or _ELSEWHERE.search(mention.said):
            continue
        commands = [e if is_cd(e) else as_check(e, sure=sure) for e in mention.commands]
        if mention.fenced:
            script = "\n".join(commands)
            commands = [script] if all(commands) and not _BUILDS.search(script) else []
        else:
            commands = [] if any(map(is_cd, commands)) else [*filter(None, commands)]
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
            if spans and not by_hand and any(as_check(span, sure=True) for span in spans):
                asked = _ABOUT_CHECKS.search(label) or _SAYS_RUN.search(without_code_spans(line))
                yield _Mention(start, spans, line, bool(asked), False)

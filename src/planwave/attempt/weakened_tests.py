"""Finds existing tests that a change deletes, skips or takes assertions from."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from planwave.core.values import Change, Entry
from planwave.graph.regex import regex
from planwave.graph.text import one_line

Text = Callable[[Entry | None], str]

_TEST_FILE = regex(
    r"(?!(?:.*/)?(?:fixtures?|testdata|node_modules|vendor)/)(?:.*/)?"
    r"(?:(?:(?:tests?|specs?|__tests__|e2e)/.*|tests?(?:[_-][^/]*)?|[^/]*[_.-](?:tests?|spec|cy))"
    r"\.(?:py|[cm]?[jt]sx?|java|kt|rb|sh|bash)|[^/]*(?:_test\.go|Tests?\.(?:java|kt)|\.bats|\.rs))"
)
_SHELL = (".sh", ".bash", ".bats")
_COMMENTS = {
    ".py": regex(r"(?ms)^[ \t]*+#[^\n]*+|(\"{3}|'{3}).*?\1"),
    ".rb": regex(r"(?ms)^[ \t]*+#[^\n]*+|^=begin.*?^=end"),
    **dict.fromkeys(_SHELL, regex(r"(?m)^[ \t]*+#.*")),
}
_C_COMMENT = regex(r"(?ms)^[ \t]*+(?://(?!go:build)[^\n]*+|/\*.*?\*/)")
_TEST = regex(
    r"""(?mx)^(?P<indent>[ \t]*+)(?:
     (?:async\ )?def\ (test\w*+)
    |func\ (?:\([^)]*+\)\ )?((?:Test|Fuzz|Example)\w*+)
    |(?:\#\[(?:\w++::)?(?:rs)?test\b|@(?:Parameterized|Repeated)?Test\b)
        [^{}]{0,400}?\b(?:fn|void|fun)\ (`[^`]++`|\w++)
    |(?:@test|[xf]?(?:it|test|specify|scenario)(?:\.\w++(?:\([^()]*+\))?)*)[ (]\s*+
        (?:'((?:\\.|[^'\n])++)'|"((?:\\.|[^"\n])++)"|`([^`\n]++)`)
        (?=\s*+(?:[,{]|do\b|\)\ (?:do|\{)))
    |(?:function\ )?(test\w*+)\ ?\(\)\s*+\{)"""
)
_SKIP = regex(
    r"(?m)\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip)\(|\.skipTest\(|"
    r"@(?:unittest\.)?(?:skip|expectedFailure)|@(?:Disabled|Ignore)|\bassume(?:True|False)\(|"
    r"#\[ignore|\b[tb]\.Skip(?:f|Now)?\(|\b(?:it|test|describe|context|suite|this)(?:\.\w++)?"
    r"\.(?:skip|todo|fixme|fail)|^[ \t]*+(?:x(?:it|test|describe|context)\b|(?:skip|pending)"
    r"(?:$|[ (]['\"]))|\bskip: (?:true|['\"])"
)
_SKIPS_OTHERS = regex(
    r"(?m)\b(?:it|test|describe|context|suite)(?:\.\w++)?\.only\b|^[ \t]*+f(?:it|describe)[ (]['\"]"
    r"|^pytestmark\b.*\b(?:skip|xfail)|^//go:build .*\bignore|^__test__ = False"
)
_ASSERTION = regex(
    r"\b(?:assert\w*+|expect(?=[ (.])|pytest\.(?:raises|warns)|require\.[A-Z]|refute\w*+)"
    r"|\.should\b|\bt\.(?:Error|Fatal|Fail|is|not|true|false|deepEqual|equal|like|throws|regex)"
)
_SHELL_ASSERTION = regex(r"(?m)^[ \t]*+(?:! )?(?:\[\[? |(?:test|grep|diff|cmp) |assert)")
_SAME_TEST = 0.7
"""The share of its words that a test must keep for a new name to count as a renaming."""


class _Test(NamedTuple):
    body: str
    skips: int
    assertions: int


def weakened_tests(changes: Sequence[Change], text: Text) -> dict[str, str]:
    """Return a phrase for each file that loses tests, unless they move to another file."""
    changes = [each for each in changes if _TEST_FILE.fullmatch(each.path)]
    now = {each.new.oid for each in changes if each.new}

    @cache
    def tests(path: str, entry: Entry | None) -> dict[str, _Test]:
        return _tests(path, _code(path, text(entry)))

    @cache
    def added() -> list[tuple[str, Counter[str]]]:
        return [
            (name, _words(test.body))
            for path, old, new in changes
            for name, test in tests(path, new).items()
            if name not in tests(path, old)
        ]

    def lives_on(name: str, test: _Test) -> bool:
        words = _words(test.body)
        return any(
            (name and name == other) or (words & kept).total() >= _SAME_TEST * words.total()
            for other, kept in added()
        )

    def assertions_move(path: str, before: _Test, after: _Test) -> bool:
        gone = [e for e in _lines(before.body) - _lines(after.body) if _assertions(path, e)]
        return all(
            any(_lines(text(e.new))[line] > _lines(text(e.old))[line] for e in changes)
            for line in gone
        )

    found = {}
    for path, old, new in changes:
        if not old or (not new and old.oid in now) or not (before := tests(path, old)):
            continue
        after = tests(path, new)
        both = [(name, before[name], after[name]) for name in before if name in after]
        codes = [_code(path, text(old)), _code(path, text(new))]
        if lost := [e for e in before if e not in after and not lives_on(e, before[e])]:
            whole = not new and not path.endswith(".rs")
            found[path] = (
                f"deletes the test file {path}" if whole else _phrase("removes", lost, path)
            )
        elif _grows(_SKIPS_OTHERS, *codes):
            found[path] = f"skips tests in {path}"
        elif _grows(_SKIP, *codes) and (skipped := [n for n, a, b in both if b.skips > a.skips]):
            found[path] = _phrase("skips", skipped, path)
        elif weaker := [
            n for n, a, b in both if b.assertions < a.assertions and not assertions_move(path, a, b)
        ]:
            found[path] = _phrase("removes assertions from", weaker, path)
    return found


def _phrase(verb: str, names: list[str], path: str) -> str:
    if names == [""]:
        return f"{verb} the tests in {path}"
    which = f"the test {one_line(names[0], 60)}" if len(names) == 1 else ""
    return f"{verb} {which or f'{len(names)} tests'} in {path}"


def _code(path: str, text: str) -> str:
    return _COMMENTS.get(path[path.rfind(".") :], _C_COMMENT).sub("", text)


def _tests(path: str, code: str) -> dict[str, _Test]:
    """Return a file's tests by name. A script that has only assertions is one nameless test."""
    found: dict[str, _Test] = {}
    seen: Counter[str] = Counter()
    starts, above = list(_TEST.finditer(code)), 0
    for start, limit in zip(starts, [*(e.start() for e in starts[1:]), len(code)], strict=False):
        outdented = re.compile(rf"\n[ \t]{{0,{len(start['indent'])}}}[^\s){{]")
        end = after.start() if (after := outdented.search(code, start.end(), limit)) else limit
        name, body = start[start.lastindex or 0], code[start.end() : end]
        seen[name] += 1
        key = name if seen[name] == 1 else f"{name} ({seen[name]})"
        # A mark on a class or a group counts for the first test below it.
        found[key] = _Test(body, len(_SKIP.findall(code[above:end])), _assertions(path, body))
        above = end
    is_script = re.search(r"(?i)test|spec", path.rpartition("/")[2]) and not path.endswith(".rs")
    if not found and is_script and (count := _assertions(path, code)):
        return {"": _Test(code, len(_SKIP.findall(code)), count)}
    return found


def _assertions(path: str, code: str) -> int:
    return len((_SHELL_ASSERTION if path.endswith(_SHELL) else _ASSERTION).findall(code))


def _grows(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return len(pattern.findall(new)) > len(pattern.findall(old))


def _words(code: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", code))


def _lines(code: str) -> Counter[str]:
    return Counter(map(str.strip, code.split("\n")))

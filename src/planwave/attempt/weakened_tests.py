"""Finds existing tests that a change deletes, skips or takes assertions or cases from."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from planwave.attempt.table_rows import table_rows
from planwave.core.values import Change, Entry
from planwave.graph.regex import regex
from planwave.graph.testfiles import TEST_SOURCE
from planwave.graph.text import one_line

Text = Callable[[Entry | None], str]

_TEST_FILE = regex(
    rf"(?!(?:.*/)?(?:fixtures?|testdata|node_modules|vendor)/)(?:.*/)?(?:{TEST_SOURCE}|[^/]*\.rs)"
)
_COLLECTED_NAME = regex(
    r"(?:.*/)?(?![_.])(?:(?:test_[^/.]*|[^/.]*_test|tests?)\.py|[^/]*\.(?:rs|bats)"
    r"|(?:Test[^/]*|[^/]*(?:Tests?|IT))\.(?:java|kt)"
    r"|(?:tests?[_-][^/]*|(?:[^/]*[_.-])?(?:tests?|spec|cy))\.(?!py)\w+)"
)
_COLLECTED_FOLDER = regex(r"(?:.*/)?(?:tests?|__tests__)/(?:.*/)?[^_/][^/]*\.[cm]?[jt]sx?")
_CLASS = regex(r"(?m)^(?:class (\w++)(\([^)]*+\))?|(?:async )?def )")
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
    |func\ (?:\([^)]*+\)\ )?((?:Test|Fuzz|Example)(?![a-z])\w*+)
    |(?:\#\[(?:\w++::)?(?:rs)?test\b|@(?:Parameterized|Repeated)?Test\b)
        [^{}]{0,400}?\b(?:fn|void|fun)\ (`[^`]++`|\w++)
    |(?:@test|[xf]?(?:it|test|specify|scenario)(?:\.\w++(?:\((?:[^()]|\([^()]*+\))*+\))?)*)[ (]\s*+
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
    rows: Counter[str]
    stops: int
    """How often it is kept from running by other means than a skip."""


def weakened_tests(changes: Sequence[Change], text: Text) -> dict[str, str]:
    """Return a phrase for each file that loses tests, unless they move to another file."""
    changes = [each for each in changes if _TEST_FILE.fullmatch(each.path)]
    now = {each.new.oid: each.path for each in changes if each.new}

    @cache
    def tests(path: str, entry: Entry | None) -> dict[str, _Test]:
        return _tests(path, _code(path, text(entry)))

    @cache
    def added() -> list[tuple[str, str, _Test, Counter[str]]]:
        return [
            (path, name, test, _words(test.body))
            for path, old, new in changes
            for name, test in tests(path, new).items()
            if name not in tests(path, old)
        ]

    def lives_on(path: str, name: str, test: _Test) -> bool:
        words = _words(test.body)
        return any(
            _still_collected(path, to) and moved.stops <= test.stops
            for to, other, moved, kept in added()
            if (name and name == other) or (words & kept).total() >= _SAME_TEST * words.total()
        )

    def loses_rows(before: _Test, after: _Test) -> bool:
        if after.rows.total() >= before.rows.total():
            return False
        gone = before.rows - after.rows
        for path, old, new in changes:
            for name, test in tests(path, new).items():
                was = tests(path, old).get(name)
                gone -= test.rows - was.rows if was else test.rows
        return gone.total() > (after.rows - before.rows).total()

    def assertions_move(path: str, before: _Test, after: _Test) -> bool:
        gone = [e for e in _lines(before.body) - _lines(after.body) if _assertions(path, e)]
        return all(
            any(_lines(text(e.new))[line] > _lines(text(e.old))[line] for e in changes)
            for line in gone
        )

    found = {}
    for path, old, new in changes:
        if not old or (not new and old.oid in now and _still_collected(path, now[old.oid])):
            continue
        if not (before := tests(path, old)):
            continue
        after = tests(path, new)
        both = [(name, before[name], after[name]) for name in before if name in after]
        codes = [_code(path, text(old)), _code(path, text(new))]
        if lost := [e for e in before if e not in after and not lives_on(path, e, before[e])]:
            whole = not new and not path.endswith(".rs")
            found[path] = (
                f"deletes the test file {path}" if whole else _phrase("removes", lost, path)
            )
        elif _grows(_SKIPS_OTHERS, *codes):
            found[path] = f"skips tests in {path}"
        elif _grows(_SKIP, *codes) and (skipped := [n for n, a, b in both if b.skips > a.skips]):
            found[path] = _phrase("skips", skipped, path)
        elif stopped := [n for n, a, b in both if b.stops > a.stops]:
            found[path] = _phrase("turns off", stopped, path)
        elif shorter := [n for n, a, b in both if loses_rows(a, b)]:
            found[path] = _phrase("removes cases from", shorter, path)
        elif weaker := [
            n for n, a, b in both if b.assertions < a.assertions and not assertions_move(path, a, b)
        ]:
            found[path] = _phrase("removes assertions from", weaker, path)
    return found


def holds_tests(path: str, text: str) -> bool:
    """Whether this is a file of named tests, which `weakened_tests` judges one by one."""
    return bool(_TEST_FILE.fullmatch(path) and _TEST.search(text))


def _still_collected(old: str, new: str) -> bool:
    """Whether a runner that finds tests at the old path would find them at the new one."""
    if _COLLECTED_NAME.fullmatch(new):
        return True
    was_in_folder, in_folder = (bool(_COLLECTED_FOLDER.fullmatch(each)) for each in (old, new))
    # Where the name had to mark a test even inside such a folder, the folder is not enough.
    return (
        in_folder > was_in_folder if _COLLECTED_NAME.fullmatch(old) else in_folder >= was_in_folder
    )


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
    hidden = _uncollected_classes(code) if path.endswith(".py") else []
    starts, above = list(_TEST.finditer(code)), 0
    for start, limit in zip(starts, [*(e.start() for e in starts[1:]), len(code)], strict=False):
        outdented = re.compile(rf"\n[ \t]{{0,{len(start['indent'])}}}[^\s){{]")
        end = after.start() if (after := outdented.search(code, start.end(), limit)) else limit
        name, body = start[start.lastindex or 0], code[start.end() : end]
        seen[name] += 1
        key = name if seen[name] == 1 else f"{name} ({seen[name]})"
        # A mark on a class or a group counts for the first test below it.
        skips, rows = len(_SKIP.findall(code[above:end])), table_rows(code, above, end)
        stops = _early_returns(body) + any(start.start() in each for each in hidden)
        found[key] = _Test(body, skips, _assertions(path, body), rows, stops)
        above = end
    is_script = re.search(r"(?i)test|spec", path.rpartition("/")[2]) and not path.endswith(".rs")
    if not found and is_script and (count := _assertions(path, code)):
        return {"": _Test(code, len(_SKIP.findall(code)), count, Counter(), 0)}
    return found


def _uncollected_classes(code: str) -> list[range]:
    """Return where the Python classes are that are neither tests by name or base, nor inherited."""
    starts = list(_CLASS.finditer(code))
    return [
        range(start.start(), end)
        for start, end in zip(starts, [*(e.start() for e in starts[1:]), len(code)], strict=False)
        if start[1]
        and not re.search(r"^Test|\(.*(?:Test|Case)", start[1] + (start[2] or ""), re.DOTALL)
        and not any(start[1] in _words(other[2] or "") for other in starts)
    ]


def _early_returns(body: str) -> int:
    """Count the returns that leave the test itself, not a function inside it, before its end."""
    indent = min(re.findall(r"\n([ \t]++)\w", body), key=len, default="")
    leaves = rf"\n{indent}(?:if\b.*[:;){{n]\s++)?(?:return\b(?! [1-9]| Err)|exit 0)"
    return len(re.findall(rf"{leaves}(?=(?s:.*?)\n{indent}(?!fi\b|else\b|end\b)[\w\[])", body))


def _assertions(path: str, code: str) -> int:
    return len((_SHELL_ASSERTION if path.endswith(_SHELL) else _ASSERTION).findall(code))


def _grows(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return len(pattern.findall(new)) > len(pattern.findall(old))


def _words(code: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", code))


def _lines(code: str) -> Counter[str]:
    return Counter(map(str.strip, code.split("\n")))

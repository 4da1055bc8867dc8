"""Reads the rows of the tables that parametrised tests run through."""

import re
from collections import Counter
from collections.abc import Iterator

from planwave.graph.regex import regex

_OPENING = (
    r"(?:(?:\[\]|map\[\w++\])(?:struct ?\{(?:[^{}]|\{\})*+\}|[\w.*]++)\{"  # Go states a type first
    r"|(?:&|vec!)?[\[({])"
)
_TABLE = regex(
    r"""(?x)(?:parametrize\(\s*+(?:"[^"]*+"|'[^']*+'|[(\[][^)\]]*+[)\]]),\s*+
    |\.(?:each|for)\(\s*+|@\w+Source\((?:\w++\ =\ )?|fixture\(\s*+params=
    |\bfor\ [^\n]{1,80}?\ (?:in|of|range)\ )"""
    rf"(?:{_OPENING}|(?P<name>\w++))"
)
_ATTRIBUTE = regex(r"#\[(?:test_)?case\b.*")
_TOKEN = regex(r"""(?:#|//) .*|"(?:\\.|[^"\n])*+"|'(?:\\.|[^'\n])*+'|`[^`]*+`|\w++|\S""")


def table_rows(code: str, start: int, end: int) -> Counter[str]:
    """Return the rows of the tables that this part of a file holds or names, without layout."""
    rows = Counter(_ATTRIBUTE.findall(code, start, end))
    for table in _TABLE.finditer(code, start, end):
        openings = [table]
        if name := table["name"]:
            definition = re.compile(rf"{name}(?<!\w{name})(?::[^=\n]++)? *+:?= {_OPENING}")
            openings = list(definition.finditer(code, 0, table.start()))
        for opening in openings[-1:]:
            rows.update(filter(None, _items(code, opening.end())))
    return rows


def _items(code: str, start: int) -> Iterator[str]:
    """Yield what stands between the commas of the bracket that opens just before `start`."""
    depth, item = 0, ""
    for token in (each[0] for each in _TOKEN.finditer(code, start)):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth < 0 or (token == "," and not depth):
            yield item
            item = ""
        elif token != "," and not token.startswith(("# ", "// ")):
            item += token.strip("'\"") or token
        if depth < 0:
            return

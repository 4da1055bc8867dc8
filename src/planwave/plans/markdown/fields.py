"""Finds the fields of a task, however they are spelled, and remembers the spelling."""

import re
import textwrap
from collections.abc import Container
from dataclasses import dataclass

_SPELLINGS = {
    "depends_on": "depends on, depend on, dependson, depends upon, depends, dependencies, "
    "dependency, deps, blocked by, blockedby",
    "blocks": "blocks",
    "location": "location, locations",
    "file_list": "files, file, files to modify, files to create, files to change, target files",
    "description": "description, what",
    "touches": "touches",
    "scope_ok": "scope ok, scopeok",
    "conflict_group": "conflict group, conflictgroup",
    "validation": "validation, verify, verification, validate",
    "acceptance": "acceptance, acceptance criteria",
    "check_command": "check command",
    "run_command": "run command",
    "agent": "agent",
    "model": "model",
    "timeout": "timeout",
    "owner": "owner",
    "status": "status",
    "done": "done",
    "log": "log, work log",
    "files": "files edited/created, files created/edited, files edited, files changed, "
    "files edited or created, files modified/created, files created/modified",
}
_KEYS = {name: key for key, names in _SPELLINGS.items() for name in names.split(", ")}

_BULLET = r"(?:[-*+•]|\d{1,3}[.)])\s+"
_FIELD = re.compile(
    rf"""(?P<indent>\s*+)(?P<bullet>{_BULLET})?
    (?P<open>[*_`]{{0,3}}+)(?P<name>[^\W\d_][\w /&-]{{0,40}}?)
    (?P<close>[*_`]{{0,3}}\s?[:：](?:(?<![*_`][:：])(?P=open))?)(?P<gap>[^\S\r\n]*)""",
    re.VERBOSE,
)
_LABEL_ALONE = re.compile(
    rf"(?P<indent>\s*+)(?P<bullet>{_BULLET})?(?P<open>\*\*|\#{{2,6}}\s+)"
    r"(?P<name>[A-Za-z _/]{1,40}?)(?P<close>:?(?:\*\*)?)(?P<gap>)(?=\s*$)"
)
_TABLE_ROW = re.compile(
    r"(?P<indent>\s*+)(?P<bullet>)(?P<open>\|\s*+[*_`]{0,3}+)(?P<name>[A-Za-z _/]{1,40}?)"
    r"(?P<close>:?[*_`]{0,3}:?\s*+\|)(?P<gap> ?)(?=[^|]*+\|\s*$)"
)
_LIST_ITEM = re.compile(rf"\s*+{_BULLET}")
_BREAK = re.compile(r" {0,3}(?:#{1,6}\s|([-*_])(?: ?\1){2,}\s*$|</?details|</?summary|<!--|\|)")
ESCAPED = re.compile(r"^(\s*)\\(?=\\*[^\s\\])", re.MULTILINE)


@dataclass(slots=True)
class Field:
    key: str
    """The standard name, or "" for a field that planwave has no use for."""
    name: str
    start: int
    stop: int
    """One past the last line of the value."""
    indent: str
    bullet: str
    opening: str
    closing: str
    value_column: int

    @property
    def in_table(self) -> bool:
        return self.opening.startswith("|")

    @property
    def label_alone(self) -> bool:
        """A heading or a bold word, whose value starts on the next line."""
        return self.opening.startswith("#") or not re.search("[:：|]", self.closing)

    def text(self, lines: list[str]) -> str:
        first = lines[self.start][self.value_column :].strip()
        if self.in_table:
            return first.removesuffix("|").strip()
        if self.stop == self.start + 1:
            return first
        rest = "\n".join(line.rstrip() for line in lines[self.start + 1 : self.stop])
        margin = len(self.indent) + len(self.bullet)
        if first and margin and all(not line[:margin].strip() for line in rest.split("\n")):
            rest = "\n".join(line[margin:] for line in rest.split("\n"))
        else:
            rest = textwrap.dedent(rest)
        return ESCAPED.sub(r"\1", f"\n{rest}").join((first, "")).strip("\n")


def field_at(at: int, line: str) -> Field | None:
    """The field that this line would start, if it stood on its own."""
    match = _FIELD.match(line) or _LABEL_ALONE.match(line) or _TABLE_ROW.match(line)
    if match is None:
        return None
    name = re.sub(r"[\s_-]+", " ", match["name"].lower()).strip().replace(" / ", "/")
    return Field(
        _KEYS.get(name, ""),
        match["name"],
        at,
        at + 1,
        match["indent"],
        match["bullet"] or "",
        match["open"],
        match["close"],
        match.end(),
    )


def read_fields(lines: list[str], span: range, quoted: Container[int]) -> list[Field]:
    fields: list[Field] = []
    current: Field | None = None
    for at in span:
        line = lines[at]
        if not line.strip():
            continue
        if current is not None and at in quoted:
            if _takes_quoted(current, at, lines):
                current.stop = at + 1
            else:
                current = None
        elif at not in quoted:
            found = field_at(at, line)
            if current is not None and _continues(current, found, at, lines):
                current.stop = at + 1
            else:
                current = found
                if found is not None:
                    fields.append(found)
    return fields


def _width(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _is_nested(field: Field, line: str) -> bool:
    return _width(line) >= _width(field.indent) + 2


def _is_empty(field: Field, lines: list[str]) -> bool:
    return field.stop == field.start + 1 and not lines[field.start][field.value_column :].strip()


def _takes_quoted(field: Field, at: int, lines: list[str]) -> bool:
    if _is_nested(field, lines[at]):
        return True
    if lines[at].lstrip().startswith("<!--") or field.in_table:
        return False
    inside = not any(line.strip() for line in lines[field.stop : at])
    return inside and field.key not in ("status", "done", "depends_on", "files")


def _continues(field: Field, found: Field | None, at: int, lines: list[str]) -> bool:
    line = lines[at]
    known = found is not None and bool(found.key)
    if field.in_table or (known and not field.key):
        return False
    if _is_nested(field, line):
        return True
    if known or _BREAK.match(line):
        return False
    if field.opening.startswith("#"):
        return True
    adjacent = at == field.stop
    if _LIST_ITEM.match(line):
        marked = found is not None and bool(found.opening) and bool(field.opening)
        in_list = _is_empty(field, lines) or field.stop > field.start + 1
        return not field.bullet and in_list and (adjacent or not marked or _is_empty(field, lines))
    if found is not None and (found.opening or not field.opening):
        return False
    return adjacent or (not field.bullet and _is_empty(field, lines))

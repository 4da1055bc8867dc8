"""Finds the fields of a task, however they are spelled, and remembers the spelling."""

import re
import sys
import textwrap
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache

from planwave.graph.regex import regex
from planwave.graph.text import nearest
from planwave.plans.markdown.headings import TaskHeading, read_heading
from planwave.plans.markdown.outline import atx_heading

_SPELLINGS = {
    "depends_on": "depends on, depend on, dependson, depends upon, depends, dependencies, "
    "dependency, deps, dep, blocked by, blockedby, depends on tasks, task dependencies, "
    "also depends on, additional dependencies, depende de, 의존, 의존성, "
    "dependências, dependencias, dépend de, dépendances, abhängigkeiten, зависит от, зависимости, "
    "依赖, 依赖项, 依赖任务, 依赖关系, 前置任务, 前置依赖, 依賴, 依存, 依存関係, 依存タスク",
    "after": "after, requires, needs, prerequisites, prerequisite, prereqs, prereq, waits for, "
    "wait for, predecessors, dependent on, builds on, blockers, blocker, waits on, waiting on, "
    "waiting for, run after, runs after, start after, follows, upstream, pre requisites, "
    "prerequisite tasks, hard dependencies, hard deps, upstream dependencies, "
    "前置, 前置条件, 前提, 前提条件, 前提タスク, 선행 작업",
    "id": "id, task id",
    "title": "title",
    "blocks": "blocks",
    "location": "location, locations, where",
    "file_list": "files, file, files to modify, files to create, files to change, target files, "
    "files to edit, files to touch, files to create/modify, files to modify/create, file(s), "
    "affected files, files affected, ownership, owns, owned files, files owned, write scope, "
    "write files, target file, key files, files/modules, 文件, 涉及文件, 対象ファイル",
    "description": "description, what",
    "touches": "touches",
    "scope_ok": "scope ok, scopeok",
    "conflict_group": "conflict group, conflictgroup",
    "validation": "validation, validations, verify, verification, validate",
    "acceptance": "acceptance, acceptance criteria",
    "check_command": "check command",
    "run_command": "run command",
    "agent": "agent",
    "model": "model",
    "timeout": "timeout",
    "queue": "queue, task queue",
    "owner": "owner",
    "status": "status, task status, current status, "
    "estado, statut, статус, 状态, 狀態, 状態, ステータス, 상태",
    "done": "done",
    "log": "log, work log",
    "files": "files edited/created, files created/edited, files edited, files changed, "
    "files edited or created, files modified/created, files created/modified",
}
_KEYS = {name: key for key, names in _SPELLINGS.items() for name in names.split(", ")}

_COSTLY_TO_MISS = (
    *("depends_on", "dependencies", "conflict_group"),
    *("validation", "check_command", "run_command"),
)

_BULLET = r"(?:[-*+•]|\d{1,3}[.)])\s++"
_FIELD = regex(
    rf"""(?P<indent>\s*+(?:>\s*+)?)(?P<bullet>{_BULLET})?
    (?P<icon>(?:[⌀-➿🌀-🫿]\ufe0f?\ )?)(?P<open>[*_`]{{0,3}}+)
    (?P<name>[^\W\d_](?:[\w \xa0/&-]|\\_|\(s\)){{0,40}}?)
    (?P<close>[*_`]{{0,3}}\s?[:：](?:(?<![*_`][:：])(?P=open))?)(?P<gap>[^\S\r\n]*)""",
    re.VERBOSE,
)
_LABEL_ALONE = regex(
    rf"(?P<indent>\s*+)(?P<bullet>{_BULLET})?(?P<open>\*\*|\#{{2,6}}\s++)"
    r"(?P<name>[A-Za-z _/]{1,40}?)(?P<close>:?(?:\*\*)?)(?P<gap>)(?=\s*$)"
)
_TABLE_ROW = regex(
    r"(?P<indent>\s*+)(?P<bullet>)(?P<open>\|\s*+[*_`]{0,3}+)(?P<name>[A-Za-z _/]{1,40}?)"
    r"(?P<close>:?[*_`]{0,3}:?\s*+\|)(?P<gap> ?)(?=[^|]*+\|\s*$)"
)
_LIST_ITEM = regex(rf"\s*+{_BULLET}")
_BREAK = regex(r" {0,3}(?:#{1,6}\s|([-*_])(?: ?\1){2,}\s*$|</?details|</?summary|<!--|\|)")
_ESCAPED = regex(r"^([^\S\n]*+)\\(?=\\*+[^\s\\])", re.MULTILINE)
_CHECKBOX = regex(rf"(?P<indent>\s*+)(?P<bullet>{_BULLET})\[[ xX]\] (?=\*\*)")
_NEXT_ON_LINE = regex(r"(?:(?P<bar> [|·•])|(?P<stop>[.;,]| [-–—])|(?<!\s))[ \t]++(?=\*\*)")
_AFTER_BAR = r"(?:(?<= [|·•] )|(?<=^[|·•] ))"
_AFTER_SPACE = r"(?<![^ \t])(?=\\*+\*\*[^:：]{1,50}+[:：])"
_FREE_TEXT = ("description", "validation", "acceptance", "log", "check_command", "run_command")
TAKES_FENCE = {*_FREE_TEXT, "location", "file_list", "touches"} - {"log"}
"""The fields to which a code fence below them belongs, even if it is not indented."""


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
    value_end: int | None = None
    """Where the value ends, if another field or a closing backtick follows on its line."""

    @property
    def in_table(self) -> bool:
        return self.opening.startswith("|")

    @property
    def label_style(self) -> tuple[str, str, str]:
        return self.indent.strip(), self.bullet, self.opening

    @property
    def label_alone(self) -> bool:
        """Whether the label is a heading or a bold word, with the value on the next line."""
        return self.opening.startswith("#") or self.closing in ("", "**")

    @property
    def is_plain(self) -> bool:
        """Whether a new field can be spelled like this one."""
        whole_in_backticks = self.opening == "`" and "`" not in self.closing
        return not (self.in_table or self.label_alone or whole_in_backticks or ">" in self.indent)

    def text(self, lines: list[str]) -> str:
        first = lines[self.start][self.value_column : self.value_end].strip()
        if "\\" in first:
            first = re.sub(rf"{_before_label(self.key)}\\(?=\\*+\*\*)", "", first)
        if self.stop == self.start + 1:
            return first
        below = [line.rstrip() for line in lines[self.start + 1 : self.stop]]
        if ">" in self.indent:
            below = [line.replace(">", " ", line.startswith(">")).rstrip() for line in below]
        margin = len(self.indent) + len(self.bullet)
        if first and margin and not any(line[:margin].strip() for line in below):
            rest = "\n".join(line[margin:] for line in below)
        else:
            rest = textwrap.dedent("\n".join(below))
        if first in ("|", "|-", ">", ">-"):  # as in YAML
            first, rest = "", textwrap.dedent(rest)
        return "\n".join((first, _ESCAPED.sub(r"\1", rest))).strip("\n")


def escaped_on_line(key: str, text: str) -> str:
    """Escape the bold labels in a value, so that it is not read as several fields."""
    if "**" not in text:
        return text
    return re.sub(rf"{_before_label(key)}(?=\\*+\*\*)", r"\\", text)


def _before_label(key: str) -> str:
    """Return a regex for the places where another field can start on this field's line."""
    return _AFTER_BAR if key in _FREE_TEXT else _AFTER_SPACE


def field_at(at: int, line: str, column: int = 0) -> Field | None:
    """Return the field that this line would start if it stood on its own, or None."""
    match = _FIELD.match(line, column)
    if match is None and column == 0:
        match = _LABEL_ALONE.match(line) or _TABLE_ROW.match(line)
    if match is None:
        return None if column else _behind_checkbox(at, line)
    parts = match.group("indent", "bullet", "open", "name", "close")
    # Every task spells these alike, so a large plan needs only one copy of each.
    indent, bullet, opening, name, closing = (sys.intern(part or "") for part in parts)
    value_end = None
    if opening[:1] == "|":
        value_end = line.rindex("|")
    elif opening == "`" and closing == ":" and line.count("`") == 2:  # `status: done`
        value_end = line.rindex("`")
    return Field(
        key_of(name),
        name,
        at,
        at + 1,
        indent,
        bullet,
        opening,
        closing,
        match.end(),
        value_end,
    )


def _behind_checkbox(at: int, line: str) -> Field | None:
    """Read a `depends_on` after a checkbox. Any other label there is more likely a step."""
    box = _CHECKBOX.match(line) if "] **" in line else None
    if box and (found := field_at(at, line, box.end())) and found.key == "depends_on":
        found.indent, found.bullet = box.group("indent", "bullet")
        return found
    return None


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    return _KEYS.get(plain_name(name), "")


def plain_name(name: str) -> str:
    return re.sub(r"[\s\\_-]+", " ", name.lower()).strip().replace(" / ", "/")


@lru_cache(maxsize=1024)
def misspelled_key(name: str) -> str | None:
    """Return the field that an unknown name is probably a typo for, if losing it would do harm."""
    return nearest(plain_name(name).replace(" ", "_"), _COSTLY_TO_MISS, cutoff=0.85)


def _on_one_line(first: Field, line: str) -> list[Field]:
    """Split a line like `**Size:** M | **Status:** done. **Depends on:** T1` into its fields."""
    fields = [first]
    for separator in _NEXT_ON_LINE.finditer(line, first.value_column - 1):
        found = field_at(first.start, line, separator.end())
        if found and _ends_value(fields[-1], separator, found):
            found.indent, found.bullet = first.indent, first.bullet
            fields[-1].value_end = separator.start()
            fields.append(found)
    return fields


def _ends_value(field: Field, separator: re.Match[str], following: Field) -> bool:
    """Whether the separator ends the value. Free text may hold bold labels, so it needs a bar."""
    if field.key in _FREE_TEXT:
        return bool(separator["bar"] and following.key)
    marked = separator["bar"] or separator["stop"]
    return bool(marked or field.key or following.key == "depends_on")


def read_fields(lines: list[str], span: range, quoted: Container[int]) -> list[Field]:
    fields: list[Field] = []
    current: Field | None = None
    resume = 0
    for at in span:
        line = lines[at]
        if not line.strip() or at < resume:
            continue
        is_quoted = at in quoted
        may_be_heading = "#" in line and at > 0 and not is_quoted
        if may_be_heading and not _is_prose(current, at, line) and stray_task(lines, at):
            # Its fields are not this task's, and a new value must not replace its text.
            current, resume = None, _stray_end(lines, at)
            continue
        found = None if is_quoted else field_at(at, line)
        if current is not None and (
            _takes_quoted(current, at, lines)
            if is_quoted
            else _continues(current, found, at, lines)
        ):
            current.stop = at + 1
        elif found is None:
            current = None
        else:
            several = found.value_end is None and " **" in line[found.value_column :]
            fields += _on_one_line(found, line) if several else [found]
            current = fields[-1] if fields[-1].value_end is None else None
    return fields


def stray_task(lines: list[str], at: int) -> tuple[TaskHeading, Field] | None:
    """Return this line's task heading and its first field, if an indent or a `>` hides them."""
    body = lines[at].lstrip(" \t>")
    if body[:1] != "#" or lines[at][0] == "#" or not (heading := atx_heading(at, body)):
        return None
    task = read_heading(heading.text)
    below = field_at(0, next((e for e in lines[at + 1 : at + 3] if e.strip(" \t>\r\n")), ""))
    return (task, below) if task and task.numbered and below and below.key else None


def _stray_end(lines: list[str], start: int) -> int:
    def margin(at: int) -> int:
        return indent_width(lines[at].replace(">", " "))

    rest = (at for at in range(start, len(lines)) if lines[at].strip(" \t>\r\n"))
    return next((at for at in rest if margin(at) < margin(start)), len(lines))


def _is_prose(field: Field | None, at: int, line: str) -> bool:
    """Whether this line may be an example in the field's own text."""
    if field is None or field.key not in _FREE_TEXT or not _is_nested(field, line):
        return False
    return field.key != "log" or at == field.stop


def indent_width(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _is_nested(field: Field, line: str) -> bool:
    if ">" in field.indent:
        return indent_width(line.replace(">", " ", line[0] == ">")) >= len(field.indent) + 2
    return line[0] in " \t" and indent_width(line) >= indent_width(field.indent) + 2


def _is_empty(field: Field, lines: list[str]) -> bool:
    return field.stop == field.start + 1 and not lines[field.start][field.value_column :].strip()


def _takes_quoted(field: Field, at: int, lines: list[str]) -> bool:
    if _is_nested(field, lines[at]):
        return True
    comment = lines[at].lstrip().startswith("<!--")
    return not comment and (field.key in TAKES_FENCE or field.opening.startswith("#"))


def _continues(field: Field, found: Field | None, at: int, lines: list[str]) -> bool:
    line = lines[at]
    known = found is not None and bool(found.key)
    if known and not field.key:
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
    # A blank report must not claim the paragraph below it, as a run would overwrite that.
    awaits_value = not field.bullet and field.key not in ("log", "files")
    return adjacent or (awaits_value and _is_empty(field, lines))

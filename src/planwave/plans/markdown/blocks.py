"""Writes values and whole task blocks as Markdown, escaped so that no text reads as structure."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from planwave.graph.errors import RefusedError
from planwave.graph.task import Patch, Status, Task, TaskId
from planwave.graph.text import one_line, printable
from planwave.plans.markdown.fields import escaped_on_line, field_at, key_of
from planwave.plans.markdown.headings import NO_MARK, read_heading
from planwave.plans.markdown.outline import atx_heading
from planwave.plans.markdown.sections import Section
from planwave.plans.values import STATUS_WORDS, as_code_span

ORDER = [name for name in Patch._fields if name != "subject"]
_REPORT = ("status", "done", "log", "files")
_BLANK_REPORT = ["- **status**: Not Completed", "- **log**:", "- **files edited/created**:"]


def name_of(key: str) -> str:
    return {"files": "files edited/created", "file_list": "files"}.get(key, key)


def spelled(key: str, value: Any) -> str:
    if key == "status":
        return STATUS_WORDS[value]
    if key == "depends_on":
        return f"[{', '.join(map(str, value))}]"
    if key == "touches":
        return f"[{', '.join(map(_spelled_path, value))}]"
    if key == "files":
        return ", ".join(as_code_span(one_line(path)) for path in value) or "none"
    if key == "scope_ok":
        return str(value).lower()
    if key.endswith("_command") and value:
        return f"```sh\n{value}\n```" if "\n" in value else as_code_span(value)
    return str(value)


def _spelled_path(path: str) -> str:
    if "`" in path or path != printable(path) or "\n" in path:
        raise RefusedError(
            f"a Markdown plan cannot hold the path {path!r}; write ? for each backtick or "
            f"control character in it"
        )
    return path if re.fullmatch(r"(?i)(?!none$)[\w./*?@+-]+", path) else as_code_span(path)


def field_lines(
    key: str, label: str, text: str, margin: str = "  ", *, in_list: bool = True
) -> list[str]:
    """Return a field's lines. Those after the first are indented, and escaped where needed."""
    first, *rest = printable(text).strip().split("\n")
    if rest and re.match(r"```|~~~|[-*+] |\d+[.)] |[|>]-?\s*$", first):
        first, rest = "", [first, *rest]
    escaped = [_escaped(line.rstrip(), in_list=in_list) for line in rest]
    return [
        f"{label} {escaped_on_line(key, first)}".rstrip(),
        *(f"{margin}{line}".rstrip() for line in escaped),
    ]


def _escaped(line: str, *, in_list: bool) -> str:
    """Escape a line that looks like structure, even in a list, as other tools read line by line."""
    body = line.lstrip()
    heading = atx_heading(0, body.lstrip("> \t"))
    task = read_heading(heading.text) if heading else None
    field = field_at(0, body)
    if (
        re.match(r"\\++[^\s\\]", body)
        or (task is not None and task.numbered)
        or (field is not None and field.key and field.opening)
        or (not in_list and re.match(r"[#<]|```|~~~|[-=*_ ]+$", body))
    ):
        return f"{line[: len(line) - len(body)]}\\{body}"
    return line


def _standard(key: str, text: str) -> list[str]:
    name = name_of(key)
    return field_lines(key_of(name), f"- **{name}**:", text)


def new_block(task_id: TaskId, patch: Patch, heading: str, *, in_sequence: bool) -> list[str]:
    """Return a new task's lines in the standard spelling. `heading` is what goes before its ID."""
    given = {"status": Status.PENDING, "depends_on": [], **patch.given()}
    if in_sequence and not given["depends_on"]:
        del given["depends_on"]  # which would end the plan's file order
    lines = [heading_line(f"{heading}{task_id}: ", patch.subject or "")]
    for key in ORDER:
        if given.get(key, "") != "":
            lines += _standard(key, spelled(key, given[key]))
        elif key in ("log", "files"):
            lines += _standard(key, "")
    return lines


def task_block(task: Task, extra: Iterable[tuple[str, str]] = ()) -> str:
    """Render a task that has no Markdown of its own, with a blank status, log and files."""
    lines = _definition(task)
    for key, text in extra:
        lines += _standard(key, text)
    return "\n".join([*lines, *_BLANK_REPORT, ""])


def recorded_block(task: Task) -> str:
    """Render a task that has no Markdown of its own, with its progress and every other field."""
    lines = _definition(task)
    for key in ("agent", "model", "timeout", "queue", "owner"):
        if value := getattr(task, key):
            lines += _standard(key, str(value))
    lines += _standard("manual", "true") * task.manual
    lines += _standard("status", task.shelved.capitalize() or STATUS_WORDS[task.status])
    return "\n".join([*lines, *_standard("log", task.log), *_standard("files", task.files), ""])


def heading_line(before: str, subject: str) -> str:
    """Return a heading that reads back with this subject, and with no status taken from it."""
    line = f"{before}{one_line(subject)}".rstrip()
    read = read_heading(f"T1: {one_line(subject)}")
    if read and (read.ticked or read.shelved or read.literal):
        return line + NO_MARK
    # Markdown drops the hashes that end a heading, so a subject's own get a spare one.
    return f"{line} #" if line.endswith("#") and line.rstrip("#").endswith(" ") else line


def _definition(task: Task) -> list[str]:
    lines = [heading_line(f"### {task.id}: ", task.subject)]
    for key in ORDER[: ORDER.index("owner")]:
        if (value := getattr(task, key)) not in (None, ""):
            lines += _standard(key, spelled(key, value))
    return lines


def blank_section(section: Section, task: Task) -> str:
    """Return a task's own Markdown, with standard field names and a blank status, log and files."""
    by_line = {at: list(group) for at, group in groupby(section.fields, lambda each: each.start)}
    lines = [f"### {task.id}: {task.subject}"]
    at = 1
    while at < len(section.lines):
        fields = by_line.get(at, [])
        if not any(field.key for field in fields):
            lines.append(section.lines[at].rstrip())
            at += 1
            continue
        for field in fields:
            name = field.name if field.key in ("", "acceptance", "after") else field.key
            if field.key == "depends_on":
                lines += _standard(name, spelled(name, task.depends_on))
            elif field.key not in _REPORT:
                lines += _standard(name, field.text(section.lines))
        at = fields[-1].stop
    while not lines[-1].strip("-*_= "):
        lines.pop()
    return "\n".join([*lines, *_BLANK_REPORT, ""])

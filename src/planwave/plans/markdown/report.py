"""Reads what an agent wrote in its task file."""

import re

from planwave.graph.task import Status
from planwave.plans import values
from planwave.plans.command_text import commands_in
from planwave.plans.markdown.fields import Field, read_fields
from planwave.plans.markdown.outline import outline, split_lines
from planwave.plans.safe_commands import as_check


def read_report(text: str, blank: str = "") -> tuple[str, str, str]:
    """Return the status, the log and the files, each "" if the agent did not fill it in.

    An agent may fill in the blanks, or append fields of its own, and do so more than once. A
    question may run on over lines of any kind, so its log is all that is not in the `blank` block.
    """
    lines = split_lines(text)
    shape = outline(lines)
    # A fence that the log leaves open must not hide the files below it.
    quoted = {at for at in shape.quoted if shape.unclosed is None or at < shape.unclosed}
    every_field = read_fields(lines, range(len(lines)), quoted)
    fields = [field for field in every_field if field.key]
    said: dict[str, list[str]] = {"status": [], "log": [], "files": []}
    for field, following in zip(fields, [*(f.start for f in fields[1:]), len(lines)], strict=False):
        value = field.text(lines)
        below = "".join(lines[field.stop : following]).strip()
        if not value and field.key != "status" and re.match(r"[-*+] ", below):
            value = below  # a list that the agent did not indent
        if value and field.key in said:
            said[field.key].append(value)
    if re.match(r"(?i)\W*blocked\b", status := _final_status(said["status"])) and blank:
        given = {line.strip() for line in split_lines(blank)}
        read = {
            at for field in fields if field.key in said for at in range(field.start, field.stop)
        }
        start = min(read, default=0)
        read |= {field.start for field in every_field if _is_check(field)}
        rest = (line.strip() for at, line in enumerate(lines) if at > start and at not in read)
        said["log"] += [e for e in rest if e and e not in given and e not in " ".join(said["log"])]
    return status, " ".join(dict.fromkeys(said["log"])), ", ".join(said["files"])


def read_check(text: str, blank: str) -> str:
    """Return the command in the last `check` field that the agent has added, or ""."""

    def checks(block: str) -> list[str]:
        lines = split_lines(block)
        fields = read_fields(lines, range(len(lines)), outline(lines).quoted)
        return [field.text(lines) for field in fields if _is_check(field)]

    if "check" not in text.lower():
        return ""
    given = checks(blank)
    said = next((each for each in reversed(checks(text)) if each not in given), "")
    if commands := commands_in(said):
        return " && ".join(each for each in commands if not values.is_nothing(each))
    if re.match(r"`[^`]+`", said):
        return values.code_spans(said)[0]
    # Without backticks, only a well-known command can be told from prose.
    return "" if "\n" in said else as_check(said)


def _is_check(field: Field) -> bool:
    return field.name.lower() == "check" or field.key == "check_command"


def _final_status(statuses: list[str]) -> str:
    """Choose among several statuses: `Completed` beats `In Progress`, but never a `Blocked`."""
    given = [each for each in statuses if values.read_name(each) != "Not Completed"]
    final = [
        each for each in given if values.read_status(each) != (Status.IN_PROGRESS, "")
    ] or given
    doubts = [each for each in final if values.read_status(each) != (Status.COMPLETED, "")]
    return next(iter(doubts or final), "")

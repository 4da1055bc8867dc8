"""Tells planwave's own format from other plans whose tasks are headings too."""

from planwave.graph.regex import regex
from planwave.plans.markdown.document import Document
from planwave.plans.markdown.fields import Field
from planwave.plans.markdown.headings import TaskHeading
from planwave.plans.markdown.sections import is_standard

_ONLY_HERE = ("depends_on", "touches", "scope_ok", "check_command", "run_command", "conflict_group")
_SPEC_KIT_ID = regex(r"T-?\d{3}")
_BOX = regex(r"\s*+[-*+] \[[ xX]\]")


def has_own_fields(document: Document) -> bool:
    """Whether the file holds a field that only planwave's own format has."""
    return any(_is_own_field(field) for each in document.sections for field in each.fields)


def has_own_tasks(document: Document) -> bool:
    """Whether its tasks have IDs of no other format, or are linked as this format's are."""
    tasks = [each for each in document.sections if each.task]
    if len(tasks) < 2:
        return False
    linked = all(each.first("depends_on") for each in tasks[1:])
    has_boxes = any(_BOX.match(line) for each in tasks for line in each.lines)
    return all(_is_own_id(each.heading) for each in tasks) or (linked and not has_boxes)


def _is_own_field(field: Field) -> bool:
    """Whether a field is spelled as only planwave's format does. Others have `Depends on` too."""
    name = field.name.replace("\\_", "_")
    if name.lower() in _ONLY_HERE:
        return bool(field.opening or field.bullet) or not field.indent
    if name.lower() == "files edited/created":
        return True
    listed = field.bullet and field.opening == "**" and not field.indent and name.islower()
    return bool(listed) and field.key in ("location", "description") and is_standard(field)


def _is_own_id(task: TaskHeading) -> bool:
    """Whether the ID is one that no other format uses: `T1` or `API-2`, not `Task 1` or `T001`."""
    return bool(task.family) and not task.label and not _SPEC_KIT_ID.match(task.id)

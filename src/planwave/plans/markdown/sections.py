"""Cuts a plan into sections, and decides which of them are tasks."""

from collections import defaultdict
from dataclasses import dataclass, field

from planwave.plans.markdown.fields import Field, read_fields
from planwave.plans.markdown.headings import TaskHeading, names_several, read_heading
from planwave.plans.markdown.outline import Heading, Outline, outline

_TELLING = {"depends_on", "touches", "run_command"}
"""Fields that only a task has."""
_USUAL = {
    "location",
    "file_list",
    "description",
    "validation",
    "acceptance",
    "status",
    "done",
    "log",
}


@dataclass(slots=True)
class Section:
    """Lines that belong together. A plan's sections, joined, are the plan byte for byte."""

    lines: list[str]
    title: str = ""
    level: int = 0
    task: TaskHeading | None = None
    fields: list[Field] = field(default_factory=list)
    quoted: set[int] = field(default_factory=set)
    holds_tasks: bool = False
    data: bytes = field(init=False)

    def __post_init__(self) -> None:
        self.data = "".join(self.lines).encode()

    def all(self, key: str) -> list[Field]:
        return [each for each in self.fields if each.key == key]

    def first(self, key: str) -> Field | None:
        """The field to read and write. The standard name beats a looser one, such as `Deps`."""
        found = self.all(key)
        return next((each for each in found if is_standard(each)), found[0] if found else None)

    def text(self, key: str) -> str:
        found = self.first(key)
        return found.text(self.lines) if found else ""


def is_standard(found: Field) -> bool:
    return found.name.lower().replace(" ", "_").replace("-", "_") == found.key


def task_section(lines: list[str]) -> Section:
    """Read one task's lines again, without the rest of the plan."""
    shape = outline(lines)
    heading = shape.headings[0]
    fields = read_fields(lines, range(1, len(lines)), shape.quoted)
    task = read_heading(heading.text)
    return Section(lines, heading.text, heading.level, task, fields, shape.quoted)


@dataclass(slots=True)
class _Candidate:
    heading: Heading
    task: TaskHeading
    keys: set[str]
    children: set[str] = field(default_factory=set)
    """The ID families of the tasks below it."""


def cut(lines: list[str], shape: Outline) -> list[Section]:
    tasks, groups = _task_headings(lines, shape)
    starts: list[Heading] = [Heading(0, 0, "")]
    for heading in shape.headings:
        inside_task = starts[-1].level and starts[-1].line in tasks
        if heading.line in tasks or not inside_task or heading.level <= starts[-1].level:
            starts.append(heading)
    sections = []
    for start, stop in zip(starts, [*(h.line for h in starts[1:]), len(lines)], strict=True):
        own = lines[start.line : stop]
        quoted = {at - start.line for at in range(start.line, stop) if at in shape.quoted}
        fields = read_fields(own, range(bool(start.level), len(own)), quoted)
        task = tasks.get(start.line) if start.level else None
        holds = bool(start.level) and start.line in groups
        sections.append(Section(own, start.text, start.level, task, fields, quoted, holds))
    return sections


def _task_headings(lines: list[str], shape: Outline) -> tuple[dict[int, TaskHeading], set[int]]:
    """The tasks by line, and the lines of the other headings that have tasks below them."""
    candidates = _candidates(lines, shape)
    tasks = {each.heading.line: each for each in _accepted(candidates)}
    groups: set[int] = set()
    above: list[Heading] = []
    for heading in shape.headings:
        while above and above[-1].level >= heading.level:
            above.pop()
        if heading.line in tasks:
            for parent in above:
                groups.add(parent.line)
                if parent.line in tasks:
                    tasks[parent.line].children.add(tasks[heading.line].task.family)
        above.append(heading)
    # A phase `P1` that holds `T1.1` is a group. A task `T2` that holds `T2.1` is still a task.
    kept = {
        line: each.task
        for line, each in tasks.items()
        if not each.children or (each.keys and each.task.family in each.children)
    }
    return kept, groups - kept.keys()


def _candidates(lines: list[str], shape: Outline) -> list[_Candidate]:
    found: list[_Candidate] = []
    stops = [*(heading.line for heading in shape.headings[1:]), len(lines)]
    current: _Candidate | None = None
    for heading, stop in zip(shape.headings, stops, strict=False):
        task = None if names_several(heading.text) else read_heading(heading.text)
        if task is not None:
            current = _Candidate(heading, task, set())
            found.append(current)
        elif current is not None and heading.level <= current.heading.level:
            current = None
        if current is not None:
            fields = read_fields(lines, range(heading.line + bool(task), stop), shape.quoted)
            keys = (f.key for f in fields if current.task.numbered or is_standard(f))
            current.keys.update(key for key in keys if key in _TELLING or key in _USUAL)
    return found


def _accepted(candidates: list[_Candidate]) -> list[_Candidate]:
    """`S3: Storage` and `Q1: Why` look like tasks, so a heading is judged with its series."""
    numbered = [each for each in candidates if each.task.numbered]
    families = {each.task.family for each in numbered if each.keys & _TELLING}
    families |= {each.task.family for each in numbered if each.keys} & {"T", "task"}
    families = families or {e.task.family for e in numbered} & {"T", "task"}
    families = families or {each.task.family for each in numbered if each.keys}
    levels: dict[str, set[int]] = defaultdict(set)
    for each in numbered:
        if each.keys:
            levels[each.task.family].add(each.heading.level)
    defined = {each.task.id for each in numbered if each.keys}

    def is_task(each: _Candidate) -> bool:
        task = each.task
        if each.keys & _TELLING:
            return True
        if not task.numbered:
            return False
        if task.family not in families:
            return bool(task.family) and len(each.keys) >= 3
        if each.keys:
            return True
        level_fits = not levels[task.family] or each.heading.level in levels[task.family]
        return level_fits and task.id not in defined and (task.separated or bool(task.label))

    return [each for each in candidates if is_task(each)]

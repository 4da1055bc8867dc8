"""Cuts a plan into sections, and decides which of them are tasks."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from planwave.graph.regex import regex
from planwave.plans.markdown.fields import Field, field_at, plain_name, read_fields
from planwave.plans.markdown.headings import TaskHeading, read_heading
from planwave.plans.markdown.outline import Heading, Outline, outline
from planwave.plans.values import read_name

_TASK_ONLY = {"depends_on", "touches", "run_command"}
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
    "files",
}
_WRITTEN_BY_RUNS = {"status", "log", "files"}
"""Fields that a run adds. They must not change whether other headings count as tasks."""
_RECORD = regex(
    r"(?i)[\W\d]*+(?:(?:execution|implementation|work|progress|task|completion|validation) )?"
    r"(?:logs?|notes|progress|results|evidence|report|summary)\W*+(?:$|\d)"
)
OTHER_STATUS = "other status"
"""The key under which a section keeps the statuses that are not its task's own."""


@dataclass(slots=True)
class Section:
    """A heading and its lines. A plan's sections, joined, are the plan byte for byte."""

    lines: list[str]
    title: str = ""
    level: int = 0
    task: TaskHeading | None = None
    fields: list[Field] = field(default_factory=list)
    quoted: set[int] = field(default_factory=set)
    holds_tasks: bool = False
    _by_key: dict[str, list[Field]] = field(init=False)
    _data: bytes | None = None

    def __post_init__(self) -> None:
        self._by_key = {}
        for each in self.fields:
            self._by_key.setdefault(each.key, []).append(each)
        statuses = self.all("status") + self.all("done")
        if statuses and not self._is_above_log(statuses) and (unrelated := self.unrelated_fields()):
            self._by_key[OTHER_STATUS] = [each for each in statuses if each.start in unrelated]
            for key in ("status", "done"):
                self._by_key[key] = [each for each in self.all(key) if each.start not in unrelated]

    def _is_above_log(self, statuses: list[Field]) -> bool:
        """Whether the only status is right above the log, and so is certainly the task's own."""
        logs, status = self.all("log"), statuses[0]
        beside = bool(logs) and (logs[0].start, logs[0].indent) == (status.stop, status.indent)
        return beside and len(statuses) == 1

    def unrelated_fields(self) -> set[int]:
        """Return the first lines of fields about something other than the task, such as a step."""
        if _is_one_list(self.fields):
            return set()
        # Most plans never need this module.
        from planwave.plans.markdown.unrelated_fields import unrelated_fields

        return {each.start for each in unrelated_fields(self.lines, self.fields, self.quoted)}

    @property
    def heading(self) -> TaskHeading:
        """The heading of a section that is known to be a task."""
        assert self.task is not None
        return self.task

    @property
    def data(self) -> bytes:
        if self._data is None:
            self._data = "".join(self.lines).encode()
        return self._data

    def all(self, key: str) -> list[Field]:
        return self._by_key.get(key, [])

    def first(self, key: str) -> Field | None:
        """Return the field to read and write. The standard name beats a looser one, like `Deps`."""
        found = self._by_key.get(key)
        if found and len(found) > 1:
            return min(found, key=self._looseness)
        return found[0] if found else None

    def _looseness(self, found: Field) -> tuple[bool, bool, bool]:
        edges = self.all("depends_on") if found.key == "status" else []
        unlike = bool(edges) and found.label_style != edges[0].label_style
        return ">" in found.indent, not is_standard(found), unlike

    def repeats(self, key: str) -> list[Field]:
        """Return further fields spelled just like the first, as when an agent appends its own."""
        found = self.all(key)
        first = self.first(key) if len(found) > 1 else None
        return [f for f in found if first and f is not first and f.label_style == first.label_style]

    def text(self, key: str) -> str:
        found = self.first(key) if key in self._by_key else None
        return found.text(self.lines) if found else ""


def _is_one_list(fields: list[Field]) -> bool:
    """Whether each field follows the last, with no room for a label between them."""
    for above, below in pairwise(fields):
        may_be_label = not (above.bullet or above.key)
        if above.stop < below.start or above.indent != below.indent or may_be_label:
            return sum(bool(each.key) for each in fields) < 2
    return True


def is_standard(found: Field) -> bool:
    return found.name == found.key or plain_name(found.name).replace(" ", "_") == found.key


def _section(lines: list[str], heading: Heading, quoted: set[int]) -> Section:
    fields = read_fields(lines, range(bool(heading.level), len(lines)), quoted)
    return Section(lines, heading.text, heading.level, None, fields, quoted)


def task_section(lines: list[str]) -> Section:
    """Read one task's lines again, without the rest of the plan."""
    shape = outline(lines)
    section = _section(lines, shape.headings[0], shape.quoted)
    section.task = _identity(section)
    return section


def _identity(section: Section) -> TaskHeading | None:
    """Read a task's ID from its heading, or an `id` field if that has at most a chapter number."""
    task = read_heading(section.title)
    if section.first("id") and not (task and task.numbered and task.family):
        given = read_name(section.text("id"))
        named = read_heading(
            f"{given}: {task.subject if task and task.numbered else section.title}"
        )
        if named and named.id == given and section.first("depends_on"):
            return named
    return task


@dataclass(slots=True)
class _Candidate:
    heading: Heading
    task: TaskHeading
    keys: set[str]
    under: str
    """The latest heading above it that gives no task ID."""
    children: set[str] = field(default_factory=set)
    """The ID families of the tasks below it."""


def cut(lines: list[str], shape: Outline) -> list[Section]:
    def section(heading: Heading, stop: int) -> Section:
        quoted = {at - heading.line for at in shape.quoted.intersection(range(heading.line, stop))}
        return _section(lines[heading.line : stop], heading, quoted)

    bounds = [*(heading.line for heading in shape.headings), len(lines)]
    pieces = {h.line: section(h, stop) for h, stop in zip(shape.headings, bounds[1:], strict=True)}
    tasks, groups = _task_headings(shape, pieces)
    starts: list[Heading] = []
    for heading in shape.headings:
        inside_task = starts and starts[-1].line in tasks
        if heading.line in tasks or not inside_task or heading.level <= starts[-1].level:
            starts.append(heading)
    sections = [section(Heading(0, 0, ""), bounds[0])]
    stops = [*(heading.line for heading in starts[1:]), len(lines)]
    for start, stop in zip(starts, stops, strict=False):
        whole = pieces[start.line]
        if len(whole.lines) != stop - start.line:  # A task's own subheadings belong to it.
            whole = section(start, stop)
        whole.task, whole.holds_tasks = tasks.get(start.line), start.line in groups
        sections.append(whole)
    return sections


def _task_headings(
    shape: Outline, pieces: dict[int, Section]
) -> tuple[dict[int, TaskHeading], set[int]]:
    """Return the tasks by line, and the lines of the other headings that have tasks below them."""
    tasks = {each.heading.line: each for each in _accepted(_candidates(shape, pieces))}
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


def _candidates(shape: Outline, pieces: dict[int, Section]) -> list[_Candidate]:
    found: list[_Candidate] = []
    current: _Candidate | None = None
    under = ""
    for heading in shape.headings:
        fields = pieces[heading.line].fields
        task = _identity(pieces[heading.line])
        if task is not None:
            current = _Candidate(heading, task, set(), under)
            found.append(current)
        elif current is None or heading.level <= current.heading.level:
            current, under = None, heading.text
        elif label := field_at(0, pieces[heading.line].lines[0]):
            fields = [label, *fields]
        if current is not None:
            keys = {f.key for f in fields if current.task.numbered or is_standard(f)}
            current.keys |= keys & (_TASK_ONLY | _USUAL)
    return found


def _reports_on(later: _Candidate, planned: _Candidate) -> bool:
    """Whether `later` only reports on a task, like `T1 notes` or a `T1` under `Execution log`."""
    if later.heading.line < planned.heading.line or later.keys & {"description", "location"}:
        return False
    if later.under != planned.under and _RECORD.match(later.under):
        return True
    return not later.task.separated and bool(_RECORD.match(later.task.subject))


def _accepted(candidates: list[_Candidate]) -> list[_Candidate]:
    """Keep the headings that are tasks, judged by series, as `S3: Storage` only looks like one."""
    numbered = [each for each in candidates if each.task.numbered]
    families = {each.task.family for each in numbered if each.keys & _TASK_ONLY}
    usual = [each for each in numbered if each.task.family in ("T", "task")]
    if any(each.keys - _WRITTEN_BY_RUNS for each in usual):
        usual = [each for each in usual if each.keys]
    families |= {each.task.family for each in usual}
    families = families or {each.task.family for each in numbered if each.keys}
    levels: dict[str, set[int]] = defaultdict(set)
    for each in numbered:
        if each.keys - _WRITTEN_BY_RUNS:
            levels[each.task.family].add(each.heading.level)
    defined = {each.task.id for each in numbered if each.keys}
    planned = {each.task.id: each for each in reversed(numbered) if each.keys & _TASK_ONLY}

    def is_task(each: _Candidate) -> bool:
        task = each.task
        if each.keys & _TASK_ONLY:
            return True
        if not task.numbered:
            return False
        if (plan := planned.get(task.id)) and _reports_on(each, plan):
            return False
        if task.family not in families:
            return bool(task.family) and len(each.keys) >= 3
        if each.keys:
            return True
        level_fits = not levels[task.family] or each.heading.level in levels[task.family]
        return level_fits and task.id not in defined and (task.separated or bool(task.label))

    return [each for each in candidates if is_task(each)]

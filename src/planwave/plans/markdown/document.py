"""Reads a whole Markdown plan into sections and a graph, and finds faults that span sections."""

import re
from collections import Counter
from functools import cached_property, partial
from itertools import accumulate

from planwave.graph.graph import Graph
from planwave.graph.problems import Kind, Place, Problem, over_limit, unreadable
from planwave.graph.regex import regex
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.plans import values
from planwave.plans.base import MAX_EDGES, MAX_TASKS, Plan
from planwave.plans.markdown import blocks, lint
from planwave.plans.markdown.background import Background, part_of
from planwave.plans.markdown.dependencies import read_dependencies
from planwave.plans.markdown.edges import LIST_THEM
from planwave.plans.markdown.headings import names_several
from planwave.plans.markdown.ids import Ids, UnclearError
from planwave.plans.markdown.outline import Outline, line_end, outline, split_lines
from planwave.plans.markdown.sections import Section, cut, is_standard
from planwave.plans.markdown.tasks import TaskReader

NEXT_NUMBER = regex(r"<!-- planwave: new tasks start at number (\d{1,9}) -->")
_TASK_FIELDS = ("location", "description", "touches", "validation", "log")
_NAMES_SOMETHING = regex(r"^[`\s]*+(?:\[\W*+(?!none)\w|[A-Za-z_ .-]{0,12}+\d)")
_MAX_LINES = 2_000_000
_TASK_LIKE = regex(r"^#{1,6}[ \t]++\W{0,8}+[A-Za-z_.-]{0,12}+ ?\d", re.MULTILINE)
_JSON = regex(r"\s*+(?:\{|\[\s*+[{\]])")
_OTHER_SUFFIX = regex(r"(?i)\.(?!(?:md|markdown|mdx|txt)$)\w++$")
_ITERATION = regex(r"(?im)^\W{0,8}\*\*iteration(?:[ _]id)?(?:\*\*:|:\*\*)[ \t]*(\S.*)")


class Document(Plan):
    def __init__(self, text: str, file: str) -> None:
        self.file = file
        _refuse_oversize(text, file)
        lines = split_lines(text)
        self.newline = line_end("".join(lines[:1])) or "\n"
        shape = outline(lines, front_matter=True)
        self.sections = cut(lines, shape)
        self.problems = []
        self.positions: dict[TaskId, int] = {}
        """Where each task is among the sections."""
        self._index()
        self.ids = Ids(map(str, self.positions))
        self.graph = Graph()
        edges = 0
        for task_id, position in self.positions.items():
            task, problems = self._read_task(position)
            self.graph.tasks[task_id] = task
            self.problems += problems
            if (edges := edges + len(task.depends_on)) > MAX_EDGES:
                fix = "split the plan, or list only direct dependencies"
                raise over_limit(file, MAX_EDGES, "dependencies", fix)
        self._check_other_sections()
        self._check_hidden_tasks(lines, shape)
        if " #" in text or "\t#" in text or ">#" in text:
            self._check_indented_tasks(lines, shape)
        self._lint()
        self._check_reverse_edges()
        self._stated = self.graph
        if len(self.graph) > 1 and not self.states_order:
            self._imply_order()
        if not self.positions and not self.problems and _is_no_plan(text, file):
            self.problems.append(self.no_task_problem())
        iteration = _ITERATION.search(text)
        self.iteration = values.read_name(iteration[1]) if iteration else ""

    @property
    def stated(self) -> Graph:
        return self._stated

    @cached_property
    def overview(self) -> str:  # type: ignore[override]
        return NEXT_NUMBER.sub("", self._background.overview()).strip()

    def context(self, task_id: TaskId) -> str:
        return self._background.phase(self.positions[task_id])

    def adopt(self, position: int, section: Section) -> None:
        """Replace one task and its section after a write, without parsing the whole plan again."""
        self.sections[position] = section
        task, _ = self._read_task(position)
        self.graph.tasks[task.id] = task
        self.__dict__.pop("_first_lines", None)

    def find(self, reference: TaskId) -> TaskId | None:
        return self.ids.find(str(reference))

    def next_id(self) -> TaskId:
        stem, width = self._id_style()
        return f"{stem}{self.next_number():0{width}}"

    def next_number(self) -> int:
        stem, _ = self._id_style()
        series = re.compile(rf"(?i){re.escape(stem)}(\d{{1,9}})")
        named = (str(each) for task in self.graph for each in (task.id, *task.depends_on))
        used = [int(match[1]) + 1 for each in named if (match := series.match(each))]
        text = b"".join(section.data for section in self.sections).decode()
        return max([1, *used, *map(int, NEXT_NUMBER.findall(text))])

    def place(self, task_id: TaskId, field: str = "") -> Place:
        position = self.positions[task_id]
        found = self.sections[position].first(field) if field else None
        return self._place(position, found.start if found else 0)

    def section(self, task_id: TaskId) -> str:
        lines = self.sections[self.positions[task_id]].lines
        return "\n".join(line.rstrip("\r\n") for line in lines).strip()

    def blank_block(self, task_id: TaskId) -> str:
        return blocks.blank_section(self.sections[self.positions[task_id]], self.stated[task_id])

    def no_task_problem(self) -> Problem:
        titles = [f'"{one_line(each.title, 60)}"' for each in self.sections if each.level]
        seen = f"the headings are {listed(titles)}" if titles else "it has no headings"
        fix = "start each task with a heading like `### T1: name`, or with a box like `- [ ] name`"
        if self.file.endswith(".json") or _JSON.match("".join(self.sections[0].lines)):
            seen = "it is not plain JSON with a list of stories"
            fix = "convert another tool's tasks with `planwave import`"
        return Problem(Kind.NO_TASK, Place(self.file), f"no task found: {seen}", fix)

    @property
    def states_order(self) -> bool:
        fields = ("depends_on", "touches")
        return any(task.depends_on for task in self.stated) or any(
            each.task and any(map(each.first, fields)) for each in self.sections
        )

    def _read_task(self, position: int) -> tuple[Task, list[Problem]]:
        reader = TaskReader(self.sections[position], self.ids, partial(self._place, position))
        return reader.read(), reader.problems

    def _imply_order(self) -> None:
        """Chain the tasks in file order, as a plan with no dependency or `touches` assumes."""
        from planwave.graph.order import Position, implied_edges

        positions = [Position(task.id, task.done, bool(task.shelved)) for task in self.graph]
        edges = implied_edges(positions, MAX_EDGES)
        self.graph = Graph(task._replace(depends_on=edges[task.id]) for task in self.graph)
        self.implies_order = True

    def _id_style(self) -> tuple[str, int]:
        """Return the commonest text before an ID's number, and the number's padded width."""
        parts = [m for each in self.positions if (m := re.match(r"(\D*)(\d+)", str(each)))]
        if not parts:
            return "T", 1
        stem = Counter(part[1] for part in reversed(parts)).most_common(1)[0][0]
        padded = (len(part[2]) for part in parts if part[1] == stem and part[2][0] == "0")
        return stem, max(padded, default=1)

    @cached_property
    def _first_lines(self) -> list[int]:
        return [1, *(1 + total for total in accumulate(len(s.lines) for s in self.sections))]

    def _place(self, position: int, at: int = 0) -> Place:
        return Place(self.file, self._first_lines[position] + at)

    def _index(self) -> None:
        for position, section in enumerate(self.sections):
            if section.task is None:
                continue
            first = self.positions.setdefault(section.task.id, position)
            if first != position:
                place = self._place(position)
                cause = f"{section.task.id} is defined at line {self._place(first).line} "
                cause += f"and again at line {place.line}"
                self.problems.append(Problem(Kind.DUPLICATE, place, cause, "give one a new ID"))
        if len(self.positions) > MAX_TASKS:
            raise over_limit(self.file, MAX_TASKS, "tasks")

    def _check_other_sections(self) -> None:
        """Report dependencies under a heading that is not a task, since they would be lost."""
        for position, section in enumerate(self.sections):
            field = section.first("depends_on")
            if section.task is not None or field is None or field.opening.startswith("#"):
                continue
            title, text = one_line(section.title, 60), field.text(section.lines)
            loose = not is_standard(field) or ">" in field.indent
            alike = not loose and (text[:1] == "[" or any(map(section.first, _TASK_FIELDS)))
            if names_several(section.title) and not section.holds_tasks:
                cause = f'the heading "{title}" groups several tasks in one block'
                fix = "give each task a heading and a `depends_on` of its own"
            elif not self.positions or section.level < 2:
                continue
            elif section.holds_tasks and not values.is_nothing(text):
                loose = loose or not (_NAMES_SOMETHING.match(text) or self.ids.mentioned(text))
                cause = f'"{title}" is a group of tasks, and a group cannot have dependencies'
                fix = "move them to the tasks that wait"
            elif not section.holds_tasks and (alike or self.ids.mentioned(text)):
                cause = f'"{title}" has dependencies, but its heading gives no task ID'
                fix = "write it like `### T1: name`"
            else:
                continue
            place = self._place(position, field.start)
            self.problems.append(Problem(Kind.UNCLEAR_DEPENDENCY, place, cause, fix, loose))

    def _check_hidden_tasks(self, lines: list[str], shape: Outline) -> None:
        """Report tasks that a stray indent or an unclosed fence would hide."""
        for heading in shape.nested_headings:
            if lint.starts_task(lines, heading.line) and lint.has_field(lines, heading.line):
                cause = f'the heading "{one_line(heading.text, 60)}" is indented into a list'
                place = Place(self.file, heading.line + 1)
                self.problems.append(Problem(Kind.UNREADABLE, place, cause, "remove the indent"))
        hidden = range(len(lines) if shape.unclosed is None else shape.unclosed, len(lines))
        if any(lint.starts_task(lines, at) for at in hidden):
            cause = "this code fence or comment is never closed, and hides the tasks below it"
            place = Place(self.file, hidden[0] + 1)
            self.problems.append(Problem(Kind.UNREADABLE, place, cause, "close it"))

    def _check_indented_tasks(self, lines: list[str], shape: Outline) -> None:
        """Warn of indented or quoted tasks. It is no error, as plans show examples that way."""
        reported = {(problem.place.line or 0) - 1 for problem in self.problems}
        for at in lint.indented_headings(lines, shape.quoted | reported, self.ids):
            cause = "this looks like a task, but is indented or quoted, so it is left out"
            fix = "to make it one, start its heading and its fields at the margin"
            self.problems.append(
                Problem(Kind.UNREADABLE, Place(self.file, at + 1), cause, fix, True)
            )

    def _lint(self) -> None:
        unlinked = not any(each.task and each.first("depends_on") for each in self.sections)
        unlinked = unlinked and not any(task.depends_on for task in self.graph)
        for position, section in enumerate(self.sections):
            place = partial(self._place, position)
            for at in lint.bold_headings(section, self.ids):
                cause = "this looks like a task, but is bold text and no heading"
                fix = "write it like `### T2: name`"
                self.problems.append(Problem(Kind.UNREADABLE, place(at), cause, fix))
            for at in lint.swallowed_headings(section):
                cause = "this is no task, as it stands in a code fence that seems to be left open"
                fix = "close the fence above it"
                self.problems.append(Problem(Kind.UNREADABLE, place(at), cause, fix, True))
            if (name := lint.reported_done(section, self.ids)) and not self.graph[name].done:
                cause = f"this calls {name} completed, but only the task's own status counts"
                fix = f"if it is, set the status at line {self.place(name, 'status').line}"
                self.problems.append(Problem(Kind.FIELD, place(0), cause, fix, True))
            if section.task and lint.only_ticked(section) and not self.graph[section.task.id].done:
                cause = f"every box of {section.task.id} is ticked, but only its status counts"
                fix = "if it is done, add `- **status**: Completed`"
                self.problems.append(Problem(Kind.FIELD, place(0), cause, fix, True))
            if self.positions and (name := lint.passed_over(section, self.ids)):
                cause = f"{name} is not read as a task, as it is unlike the others"
                fix = "to make it one, give it a `depends_on`"
                self.problems.append(Problem(Kind.UNREADABLE, place(0), cause, fix, True))
            if unlinked and not section.task and (row := lint.drawn_edge(section, self.ids)):
                cause = "this line links tasks, but only a task's own `depends_on` makes it wait"
                fix = f"in each task that waits, {LIST_THEM}"
                self.problems.append(Problem(Kind.UNCLEAR_DEPENDENCY, place(row), cause, fix, True))

    def _check_reverse_edges(self) -> None:
        for task_id, position in self.positions.items():
            section = self.sections[position]
            if not (text := section.text("blocks")):
                continue
            try:
                waiters = read_dependencies(text, str(task_id), self.ids).ids
            except UnclearError:
                waiters = self.ids.mentioned(text)
            # Each search can cross the whole graph, and the first hundred faults tell enough.
            for waiter in waiters if len(self.problems) < 100 else ():
                if waiter in self.graph and not self.graph.path(waiter, task_id):
                    cause = f"{task_id} says that it blocks {waiter}, which does not depend on it"
                    fix = f"an edge is stored on the task that waits, so in {waiter}, {LIST_THEM}"
                    place = self.place(task_id, "blocks")
                    stated = bool(self.sections[self.positions[waiter]].first("depends_on"))
                    problem = Problem(Kind.UNCLEAR_DEPENDENCY, place, cause, fix, warning=stated)
                    self.problems.append(problem)

    @cached_property
    def _background(self) -> Background:
        from planwave.plans.markdown.unrelated_fields import footer

        numbered, last = list(enumerate(self.sections)), self.sections[-1]
        parts = [part_of(at, each.level, each.lines) for at, each in numbered if not each.task]
        if last.task:
            parts.append(part_of(len(numbered), 0, footer(last.lines, last.fields, last.quoted)))
        tasks = {at: each.level for at, each in numbered if each.task}
        return Background(parts, tasks, grouped=False)


def _refuse_oversize(text: str, file: str) -> None:
    """Refuse binary or oversized text before parsing it, since counting is much faster."""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        fix = "remove them, or save it as UTF-8"
        raise unreadable(file, "holds NUL bytes, so it is not UTF-8 text", fix, line)
    if max(text.count("\n"), text.count("\r")) > _MAX_LINES:
        raise over_limit(file, _MAX_LINES, "lines")
    if len(_TASK_LIKE.findall(text)) > MAX_TASKS:
        raise over_limit(file, MAX_TASKS, "tasks")


def _is_no_plan(text: str, file: str) -> bool:
    """Whether a file without tasks is of another kind, such as JSON, which an edit would spoil."""
    foreign = _JSON.match(text) or _OTHER_SUFFIX.search(file)
    return bool(foreign and text.strip() and not NEXT_NUMBER.search(text))

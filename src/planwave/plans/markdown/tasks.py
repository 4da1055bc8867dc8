"""Turns a task's section into a Task, and says what in it cannot be trusted."""

import re
from collections.abc import Callable
from itertools import pairwise

from planwave.graph.task import Status, Task, TaskId
from planwave.graph.text import one_line
from planwave.plans import values
from planwave.plans.checks import read_command
from planwave.plans.markdown.dependencies import Ids, UnclearError, read_dependencies
from planwave.plans.markdown.fields import Field
from planwave.plans.markdown.headings import TaskHeading
from planwave.plans.markdown.sections import Section, is_standard
from planwave.plans.problems import Kind, Place, Problem

LIST_THEM = "list the IDs, as in `- **depends_on**: [T1, T2]`"
_SAYS_DEPENDS = re.compile(
    r"(?i)(?<!not )(?<!n't )\b(?:depends[ _]on|blocked[ _]?by|dependencies:)(.{1,40})"
)
_ONLY_ONCE = ("status", "touches", "scope_ok", "check_command", "run_command")


class TaskReader:
    def __init__(
        self, section: Section, heading: TaskHeading, ids: Ids, place: Callable[[int], Place]
    ) -> None:
        self._section = section
        self._heading = heading
        self._ids = ids
        self._place = place
        self.problems: list[Problem] = []

    def read(self) -> Task:
        text = self._section.text
        self._check_repeats()
        status, shelved = self._status()
        touches, bracketed = values.read_paths(text("touches"))
        return Task(
            id=self._heading.id,
            subject=self._heading.subject,
            description=text("description"),
            status=status,
            shelved=shelved,
            failed=text("status") == "Blocked",
            depends_on=self._dependencies(),
            owner=values.read_name(text("owner")),
            touches=touches,
            loose_touches="" if bracketed else text("touches"),
            scope_ok=values.read_yes(text("scope_ok")),
            location="\n".join(filter(None, (text("location"), text("file_list")))),
            conflict_group=values.read_name(text("conflict_group")),
            validation=text("validation") or text("acceptance"),
            check_command=read_command(text("check_command")),
            run_command=read_command(text("run_command")),
            agent=values.read_name(text("agent")),
            model=values.read_name(text("model")),
            timeout=self._timeout(),
            log=text("log"),
            files=text("files"),
        )

    def _note(self, kind: Kind, at: int, cause: str, fix: str, *, warning: bool = False) -> None:
        cause = f"{self._heading.id}: {cause}"
        self.problems.append(Problem(kind, self._place(at), cause, fix, warning))

    def _check_repeats(self) -> None:
        lines = self._section.lines
        for key in _ONLY_ONCE:
            for first, other in pairwise(self._section.all(key)):
                alike = (other.bullet, other.opening) == (first.bullet, first.opening)
                if alike and other.text(lines) != first.text(lines):
                    cause = f"`{key}` is given again, after line {self._place(first.start).line}"
                    self._note(Kind.FIELD, other.start, cause, "keep one of the two")

    def _status(self) -> tuple[Status, str]:
        ticked = self._heading.ticked or bool(values.read_yes(self._section.text("done")))
        field = self._section.first("status")
        if field is None or not (text := field.text(self._section.lines)):
            if self._heading.struck and not ticked:
                return Status.PENDING, "struck out"
            return (Status.COMPLETED if ticked else Status.PENDING), ""
        found = values.read_status(text)
        if found is None:
            cause = f'the status "{one_line(text, 40)}" is unknown, and counts as not completed'
            fix = "write Not Completed, In Progress, Completed or Blocked"
            self._note(Kind.FIELD, field.start, cause, fix, warning=True)
            return Status.PENDING, ""
        has_box = self._heading.box is not None or self._section.first("done") is not None
        if (ticked or has_box) and ticked != (found[0] is Status.COMPLETED):
            cause = "its done mark and its status disagree, and the status counts"
            self._note(Kind.FIELD, field.start, cause, "make them agree", warning=True)
        return found

    def _timeout(self) -> float | None:
        field = self._section.first("timeout")
        if field is None or not values.read_name(text := field.text(self._section.lines)):
            return None
        if (seconds := values.read_seconds(text)) is None:
            cause = f'the timeout "{one_line(text, 40)}" is not a length of time'
            self._note(Kind.FIELD, field.start, cause, "write seconds, as in 600, or 10m or 2h")
        return seconds

    def _dependencies(self) -> list[TaskId]:
        field = self._section.first("depends_on")
        if field is None:
            self._check_prose_for_dependencies()
            return []
        try:
            found = read_dependencies(field.text(self._section.lines), self._heading.id, self._ids)
        except UnclearError as error:
            self._note(
                Kind.UNCLEAR_DEPENDENCY, field.start, f"in its dependencies, {error}", LIST_THEM
            )
            return []
        for other in self._section.all("depends_on"):
            if other is not field:
                self._check_second_list(other, found.ids)
        self._check_list_below(field, found.ids)
        return list(found.ids)

    def _unlisted(self, text: str, listed: list[str]) -> list[str]:
        mentioned = self._ids.mentioned(text)
        return [each for each in mentioned if each not in listed and each != self._heading.id]

    def _check_second_list(self, other: Field, listed: list[str]) -> None:
        if is_standard(other) or self._unlisted(other.text(self._section.lines), listed):
            cause = "a second list of dependencies"
            fix = (
                "merge the two, or give the task that starts above it a heading like `### T2: name`"
            )
            self._note(Kind.UNCLEAR_DEPENDENCY, other.start, cause, fix)

    def _check_list_below(self, field: Field, listed: list[str]) -> None:
        """Bullets that were meant to be nested under the field, and are not."""
        below = "".join(self._section.lines[field.stop : field.stop + 1])
        bare = re.fullmatch(r"\s*[-*+]\s+\W*([\w.-]+)\W*", below)
        if bare and self._unlisted(bare[1], listed):
            cause = f"{bare[1]} stands below its dependencies, but is not indented as one of them"
            self._note(Kind.UNCLEAR_DEPENDENCY, field.stop, cause, LIST_THEM)

    def _check_prose_for_dependencies(self) -> None:
        reports = [f for f in self._section.fields if f.key in ("log", "files")]
        for at, line in enumerate(self._section.lines):
            said = _SAYS_DEPENDS.search(line)
            if not said or at in self._section.quoted:
                continue
            named = self._unlisted(said[1], [])
            if named and not any(field.start <= at < field.stop for field in reports):
                cause = f"this line makes it wait for {named[0]}, but it has no `depends_on` field"
                self._note(Kind.UNCLEAR_DEPENDENCY, at, cause, LIST_THEM)
                return

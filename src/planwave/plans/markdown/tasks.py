"""Turns a task's section into a `Task`, and reports the values that are unclear or invalid."""

from collections.abc import Callable
from functools import partial

from planwave.graph.problems import Kind, Place, Problem
from planwave.graph.regex import regex
from planwave.graph.task import Status, Task
from planwave.graph.text import one_line
from planwave.plans import values
from planwave.plans.checks import checks_of, read_command
from planwave.plans.markdown.edges import EdgeReader
from planwave.plans.markdown.fields import Field, misspelled_key, plain_name
from planwave.plans.markdown.ids import Ids
from planwave.plans.markdown.sections import OTHER_STATUS, Section

_ONLY_ONCE = ("touches", "scope_ok", "check_command", "run_command")
_ABOUT_CHECKS = regex(
    r"\b(?:tests?|testing|checks?|verif\w+|validat\w+|acceptance|criteria|lint|build|qa|gate|"
    r"done when|definition of done)\b(?! (?:results?|run|output|evidence|log|notes?))"
)


class TaskReader:
    def __init__(self, section: Section, ids: Ids, place: Callable[[int], Place]) -> None:
        self._section = section
        self._heading = section.heading
        self._ids = ids
        self._place = place
        self.problems: list[Problem] = []

    def read(self) -> Task:
        text = self._section.text
        self._check_repeats()
        self._check_names()
        status, shelved = self._status()
        touches, bracketed = values.read_paths(text("touches"))
        unclear = partial(self._note, Kind.UNCLEAR_DEPENDENCY)
        task = Task(
            id=self._heading.id,
            subject=self._heading.subject or one_line(text("title")),
            description=text("description"),
            status=status,
            shelved=shelved,
            failed=text("status").partition("\n")[0] == "Blocked",
            depends_on=EdgeReader(self._section, self._ids, unclear).read(),
            owner=values.read_name(text("owner")),
            touches=touches,
            loose_touches="" if bracketed else text("touches"),
            scope_ok=values.read_yes(text("scope_ok")),
            location="\n".join(filter(None, (text("location"), text("file_list")))),
            conflict_group=values.read_name(text("conflict_group")),
            validation=text("validation") or text("acceptance"),
            check_command=read_command(text("check_command")),
            run_command=read_command(text("run_command")),
            agent=values.read_name(text("agent").rstrip(".")),
            model=values.read_name(text("model").rstrip(".")),
            timeout=self._timeout(),
            queue=values.read_name(text("queue")),
            log=text("log"),
            files=text("files"),
            manual=any(map(self._says_manual, self._section.all(""))),
        )
        if not task.done:
            self._check_further_commands(task)
        return task

    def _check_further_commands(self, task: Task) -> None:
        """Warn of commands in a field like `Verify` or `Test`, since one validation is run."""
        section = self._section
        used = section.first("validation" if section.text("validation") else "acceptance")
        others = [e for e in section.all("") if _ABOUT_CHECKS.search(plain_name(e.name))]
        for field in (*section.all("validation"), *section.all("acceptance"), *others):
            if field is used or (not field.key and misspelled_key(field.name)):
                continue
            from planwave.plans.check_lines import stated_commands  # most plans never need it

            run = f"\n{chr(10).join(checks_of(task).commands)}\n"
            stated = stated_commands(field.text(section.lines))
            if lost := [each for each in stated if f"\n{each}\n" not in run]:
                cause = f"planwave will not run `{one_line(lost[0], 60)}` in this `{field.name}`"
                fix = "list all of the task's commands in one `validation`"
                self._note(Kind.FIELD, field.start, cause, fix, warning=True)

    def _says_manual(self, field: Field) -> bool:
        is_flag = field.name.lower() == "manual"
        return is_flag and bool(values.read_yes(field.text(self._section.lines)))

    def _note(self, kind: Kind, at: int, cause: str, fix: str, *, warning: bool = False) -> None:
        cause = f"{self._heading.id}: {cause}"
        self.problems.append(Problem(kind, self._place(at), cause, fix, warning))

    def _check_repeats(self) -> None:
        for key in _ONLY_ONCE:
            for other in self._section.repeats(key):
                if other.text(self._section.lines) != self._section.text(key):
                    cause = f"`{key}` is given again, with another value"
                    self._note(Kind.FIELD, other.start, cause, "keep one of the two")

    def _check_names(self) -> None:
        for field in self._section.all(""):
            meant = misspelled_key(field.name)
            key = "depends_on" if meant == "dependencies" else meant
            if key is None or self._section.first(key):
                continue
            cause, fix = f"there is no field `{field.name}`", f"did you mean `{key}`?"
            if key != "depends_on":
                self._note(Kind.FIELD, field.start, cause, fix, warning=True)
            elif self._ids.mentioned(field.text(self._section.lines)):
                self._note(Kind.UNCLEAR_DEPENDENCY, field.start, cause, fix)

    def _status(self) -> tuple[Status, str]:
        ticked = self._heading.ticked or bool(values.read_yes(self._section.text("done")))
        field = self._section.first("status")
        if field is None and not ticked:
            self._check_other_statuses()
        if field is None or not (text := field.text(self._section.lines)):
            return (Status.COMPLETED, "") if ticked else (Status.PENDING, self._heading.shelved)
        found = values.read_status(text)
        if found is None:
            cause = f'the status "{one_line(text, 40)}" is unknown, and counts as not completed'
            fix = "write Not Completed, In Progress, Completed or Blocked"
            self._note(Kind.FIELD, field.start, cause, fix, warning=True)
            return Status.PENDING, ""
        for other in self._section.repeats("status"):
            if values.read_status(other.text(self._section.lines)) != found:
                cause = "its two statuses disagree, so it counts as not completed"
                self._note(Kind.FIELD, other.start, cause, "keep one of the two", warning=True)
                return Status.PENDING, found[1]
        has_box = self._heading.box is not None or self._section.first("done") is not None
        if (ticked or has_box) and ticked != (found[0] is Status.COMPLETED):
            cause = "its done mark and its status disagree, and the status counts"
            self._note(Kind.FIELD, field.start, cause, "make them agree", warning=True)
        return (Status.PENDING, self._heading.shelved) if found == (Status.PENDING, "") else found

    def _check_other_statuses(self) -> None:
        for other in self._section.all(OTHER_STATUS):
            if values.read_status(other.text(self._section.lines)) != (Status.PENDING, ""):
                cause = "this status stands apart from the task's fields, and is not its own"
                fix = "if it is meant to be, move it up among them"
                self._note(Kind.FIELD, other.start, cause, fix, warning=True)
                return

    def _timeout(self) -> float | None:
        field = self._section.first("timeout")
        if field is None or not values.read_name(text := field.text(self._section.lines)):
            return None
        if (seconds := values.read_seconds(text)) is None:
            cause = f'the timeout "{one_line(text, 40)}" is not a length of time'
            self._note(Kind.FIELD, field.start, cause, "write seconds, as in 600, or 10m or 2h")
        return seconds

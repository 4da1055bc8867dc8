"""A plan in another tool's format: its tasks, and the marks that an edit changes."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from planwave.graph.errors import RefusedError
from planwave.graph.graph import Graph
from planwave.graph.problems import Kind, Place, Problem, over_limit
from planwave.graph.task import Edit, Patch, Status, Task, TaskId
from planwave.graph.text import listed, one_line, printable
from planwave.plans.base import MAX_TASKS, with_log_entry
from planwave.plans.items import lint
from planwave.plans.items.base import Dialect, Doubt, Item
from planwave.plans.items.context import Context
from planwave.plans.items.edges import edges_of
from planwave.plans.items.notes import Note, Notes, notes_for, write_notes
from planwave.plans.items.refinements import Refinements
from planwave.plans.items.source import Source, Splice
from planwave.plans.markdown import blocks
from planwave.plans.markdown.ids import Ids
from planwave.plans.stored import FilePlan, Rewrite, Stored, record_name, refinements_path
from planwave.plans.values import as_code_span

_HELD = {"status", "failed", "shelved", "owner", "log", "log_entry", "files"}
"""The fields that the marks and the notes can hold between them."""


class ItemPlan(FilePlan):
    implies_order = has_text = True

    def __init__(self, dialect: Dialect, source: Source, stored: Stored, notes: Notes) -> None:
        self.dialect, self.source, self.stored = dialect, source, stored
        self.format, self.format_title = dialect.name, dialect.title
        self.always_infers = dialect.name != "headings"
        self.record = record_name(Path(source.path).name) if dialect.has_record else ""
        self._reading = dialect.read(source)
        if len(self._reading.items) > MAX_TASKS:
            raise over_limit(source.file, MAX_TASKS, "tasks")
        self._all_notes = notes
        items = self._reading.items
        for item in items:  # JSON and YAML can spell a lone surrogate, which no note can store
            item.id, item.title = (
                e.encode(errors="replace").decode() for e in (item.id, item.title)
            )
        under = ["".join(e.text for e in source.above(item.lines.start)[-1:]) for item in items]
        self._notes = {note.id: note for note in notes_for(items, under, notes.tasks)}
        self.items = dict(zip(self._notes, items, strict=True))
        self._ids = Ids(self.items)
        self._context = Context(source, self._reading)
        at_work = any(note.status is Status.IN_PROGRESS for note in self._notes.values())
        self._all_done = (
            bool(self.record) and stored.has_record and not (notes.early_record or at_work)
        )
        done = {each for each in self.items if self._status(each) is Status.COMPLETED}
        titles = {task_id: one_line(item.title) for task_id, item in self.items.items()}
        self._refined = Refinements(stored.refinements, refinements_path(Path(source.path)), titles)
        edges, doubts = self.edges(done)
        self.graph = Graph(self._task(each, edges[each]) for each in self.items)
        doubts += self._reading.doubts
        doubts += lint.repeated_ids({k: v for k, v in self.items.items() if k not in done})
        doubts += lint.passed_over(source, self._reading) if self._reading.overview is None else ()
        if self.record and stored.has_record and notes.early_record and not at_work:
            cause = f"{self.record} tells GSD that this plan is done, but tasks are open"
            doubts.append(Doubt(0, cause, "delete that file; a new one comes after the last task"))
        self.problems = [
            Problem(Kind.MARKS, Place(source.file, line + 1), cause, fix, True)
            for line, cause, fix in sorted(doubts)
        ]
        self.problems += self._hidden_tasks() + self._refined.problems(done)

    def edges(self, done: set[str]) -> tuple[dict[TaskId, list[TaskId]], list[Doubt]]:
        """Work out what each task waits for, from the items as they are now."""
        refined = self._refined
        return edges_of(self.items, done, self.source.file, refined.wanted, refined.unseen)

    def assumes_order(self, task_id: TaskId) -> bool:
        item = self.items[str(task_id)]
        is_settled = task_id in self._refined.wanted and not self._new_blockers(task_id)
        return item.wave is None and not item.only and not is_settled

    def edges_to_store(self, wanted: Mapping[TaskId, list[TaskId]]) -> dict[TaskId, list[TaskId]]:
        """What the plan itself states is added whenever it is read."""
        return {
            task_id: list(dict.fromkeys([*self._refined.wanted.get(task_id, ()), *blockers]))
            for task_id, blockers in wanted.items()
        }

    @cached_property
    def overview(self) -> str:  # type: ignore[override]
        return self._context.overview()

    @cached_property
    def companions(self) -> Sequence[str]:  # type: ignore[override]
        linked = self._context.linked_documents()
        return [*self.dialect.companions, *self._reading.companions, *linked]

    def find(self, reference: TaskId) -> TaskId | None:
        return self._ids.find(str(reference))

    def next_id(self) -> TaskId:
        raise self._refusal("a task that planwave adds")

    def place(self, task_id: TaskId, field: str = "") -> Place:
        if getattr(self._refined.of(str(task_id)), field, None):
            return self._refined.place
        return Place(self.source.file, self.items[str(task_id)].lines.start + 1)

    def section(self, task_id: TaskId) -> str:
        item = self.items[str(task_id)]
        return f"### {task_id}: {item.title}\n\n{item.text}".strip()

    def context(self, task_id: TaskId) -> str:
        return self._context.phase(self.items[str(task_id)])

    def before_in_phase(self, task_id: TaskId) -> TaskId | None:
        ids = list(self.items)
        if not (at := ids.index(str(task_id))):
            return None
        first, second = (self._phase_of(self.items[ids[each]]) for each in (at - 1, at))
        return ids[at - 1] if first and first == second else None

    def _phase_of(self, item: Item) -> object:
        """Return the parent task or the heading that a task is under. The title is no phase."""
        above = self.source.above(item.lines.start)
        return tuple(item.groups) or [each.line for each in above if each.level > 1]

    def blank_block(self, task_id: TaskId) -> str:
        return blocks.task_block(self.graph[task_id])

    def no_task_problem(self) -> Problem:
        cause = f"no task found in it as a {self.format_title} plan"
        return Problem(Kind.NO_TASK, Place(self.source.file), cause, "check --plan-format")

    def rewritten(self, edit: Edit) -> Rewrite:
        if edit.refines:
            return self._with_refinements(edit.changed)
        if edit.created or edit.deleted:
            raise self._refusal("a task that planwave adds or deletes")
        if unheld := {key for patch in edit.changed.values() for key in patch.given()} - _HELD:
            raise self._refusal(f"a change to {listed(f'`{key}`' for key in sorted(unheld))}")
        plan = self
        # One task at a time, since the marks of one can depend on another's, as a parent's do.
        for task_id, patch in edit.changed.items():
            plan = plan._patched(str(task_id), patch)
        finished = plan.record and not plan.stored.has_record and all(t.done for t in plan.graph)
        if not finished:
            return Rewrite(plan.stored, lambda: plan)
        recorded = plan._with(plan.source, plan._notes, has_record=True)
        return Rewrite(recorded.stored, lambda: recorded, _record_text(plan).encode())

    def _with_refinements(self, patches: Mapping[TaskId, Patch]) -> Rewrite:
        """A task goes on waiting for the new ones above it, unless its patch says otherwise."""
        patches = dict(patches)
        for task_id, blockers in self._refined.wanted.items():
            if (patch := patches.get(task_id, Patch())).depends_on is None:
                kept = dict.fromkeys([*blockers, *self._new_blockers(task_id)])
                patches[task_id] = patch._replace(depends_on=list(kept))
        stored = self.stored._replace(refinements=self._refined.rewritten(patches))
        after = ItemPlan(self.dialect, self.source, stored, self._all_notes)
        return Rewrite(stored, lambda: after)

    def _new_blockers(self, task_id: TaskId) -> list[TaskId]:
        return [each for each in self.graph[task_id].depends_on if each in self._refined.unseen]

    def _status(self, task_id: str) -> Status:
        item, noted = self.items[task_id], self._notes[task_id].status
        if self._all_done or item.status is Status.COMPLETED:
            return Status.COMPLETED
        if item.mark is None or (
            noted is Status.IN_PROGRESS and (item.shelved or not self.dialect.marks_progress)
        ):
            return noted or item.status
        return item.status

    def _task(self, task_id: str, depends_on: list[TaskId]) -> Task:
        item, note, status = self.items[task_id], self._notes[task_id], self._status(task_id)
        pausing = (
            str(each)
            for each in depends_on
            if (other := self.items.get(str(each))) and other.pauses
            if other.status is Status.COMPLETED and not all(box.done for box in other.manual_steps)
        )
        criteria = item.criteria and f"These must hold:\n{item.criteria}"
        refined = self._refined.of(task_id)
        return Task(
            task_id,
            one_line(item.title),
            printable(item.description),
            status,
            depends_on,
            owner=note.owner,
            shelved=item.shelved if status is Status.PENDING else "",
            failed=note.failed and status is Status.PENDING,
            touches=refined.touches,
            check_command=refined.check_command,
            location=", ".join(map(as_code_span, item.files)),
            validation="\n".join(blocks.spelled("check_command", e) for e in item.checks)
            or criteria,
            log=note.log,
            files=note.files,
            manual=item.manual,
            optional=item.optional,
            manual_steps=tuple(one_line(box.text) for box in item.manual_steps if not box.done),
            paused="" if status is Status.COMPLETED else next(pausing, ""),
        )

    def _hidden_tasks(self) -> list[Problem]:
        """A task must not vanish in a code fence that was left open."""
        if (line := self.source.unclosed) is None or self._reading.overview is not None:
            return []
        found = self.dialect.read(self.source.without_line(line)).items
        return [left_open(self.source.file, line)] * (len(found) > len(self.items))

    def _refusal(self, what: str) -> RefusedError:
        file = self.source.file
        return RefusedError(
            f"{file}: the {self.format_title} format cannot hold {what}; edit the file itself, or "
            f"make a plan of planwave's own with `planwave import {shlex.quote(file)} -o NEW.md`"
        )

    def _patched(self, task_id: str, patch: Patch) -> "ItemPlan":
        item, note = self.items[task_id], self._notes[task_id]
        log = note.log if patch.log is None else printable(patch.log)
        note = replace(
            note,
            owner=note.owner if patch.owner is None else patch.owner,
            log=with_log_entry(log, patch.log_entry) if patch.log_entry else log,
            files=note.files if patch.files is None else blocks.spelled("files", patch.files),
        )
        splices: list[Splice] = []
        if (status := patch.status) is not None:
            splices = self._marks(task_id, status, by_a_run=bool(patch.log_entry))
            starts = status is Status.IN_PROGRESS and not self.graph[task_id].done
            ticked = tuple(box.text for box in item.steps if box.done) if starts else note.ticked
            note = replace(
                note,
                status=status if item.mark is None or status is Status.IN_PROGRESS else None,
                failed=bool(patch.failed),
                ticked=ticked if status is Status.IN_PROGRESS else (),
            )
        notes = self._notes
        if self._all_done:
            notes = {key: replace(each, status=Status.COMPLETED) for key, each in notes.items()}
            note = replace(note, status=status or Status.COMPLETED)
        source = self.source.spliced(splices)
        after = self._with(source, notes | {task_id: note}, has_record=self.stored.has_record)
        if list(after.items) != list(self.items):
            raise self._refusal(f"that status of {task_id} without changing its other tasks")
        return after

    def _marks(self, task_id: str, status: Status, *, by_a_run: bool) -> list[Splice]:
        item = self.items[task_id]
        splices = item.mark(status) if item.mark else []
        at_work = Status.IN_PROGRESS in (status, self._notes[task_id].status)
        if (
            item.shelved
            and item.status is Status.PENDING
            and at_work
            and status is not Status.COMPLETED
        ):
            return []  # a task that was run by name stays cancelled unless it is completed
        if status is not Status.COMPLETED:
            earlier = [box for box in item.steps if box.text in self._notes[task_id].ticked]
            kept = {box.span for box in earlier if len(earlier) < len(item.steps)}
            return [each for each in splices if (each.start, each.stop) not in kept]
        if item.status is Status.COMPLETED and not by_a_run:
            # Completing a finished task again is how a person confirms its manual steps.
            splices += [e.set(self.source.tick or "x") for e in item.manual_steps if not e.done]
        return splices

    def _with(self, source: Source, notes: dict[str, Note], *, has_record: bool) -> "ItemPlan":
        tasks = tuple(notes.values())
        early = bool(self.record) and has_record
        if early and all(note.status is Status.COMPLETED for note in tasks):
            tasks, early = tuple(replace(note, status=None) for note in tasks), False
        kept = replace(self._all_notes, tasks=tasks, early_record=early)
        worth_keeping = self.stored.notes or kept.format or not all(e.is_blank for e in tasks)
        written = write_notes(kept) if worth_keeping else b""
        stored = self.stored._replace(notes=written, has_record=has_record)
        return ItemPlan(self.dialect, source, stored.with_text(source.text.encode()), kept)


def left_open(file: str, line: int) -> Problem:
    cause = "this code fence or comment is never closed, and hides tasks below it"
    fix = "close it, or give it more backticks than the fences inside it"
    return Problem(Kind.UNREADABLE, Place(file, line + 1), cause, fix)


def _record_text(plan: ItemPlan) -> str:
    lines = [f"# Summary of {Path(plan.source.path).name}", "", "Every task of the plan is done."]
    for task in plan.graph:
        lines += ["", f"## Task {task.id}: {task.subject}", "", one_line(task.log) or "Done."]
        lines += ["", f"Files: {task.files}"] * bool(task.files)
    return "\n".join([*lines, ""])

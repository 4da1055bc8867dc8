"""A plan in planwave's own format, and the edits to its text."""

import re
from collections.abc import Mapping
from pathlib import Path

from planwave.graph.errors import RefusedError
from planwave.graph.problems import Kind, Place, Problem, over_limit
from planwave.graph.task import Edit, Patch, TaskId
from planwave.graph.text import listed, printable
from planwave.plans.base import MAX_EDGES
from planwave.plans.markdown import blocks
from planwave.plans.markdown.document import NEXT_NUMBER, Document
from planwave.plans.markdown.edges import SPEAKS_OF_EDGES
from planwave.plans.markdown.ids import Ids
from planwave.plans.markdown.own_format import has_own_fields
from planwave.plans.markdown.sections import Section
from planwave.plans.markdown.writer import SectionWriter
from planwave.plans.stored import FilePlan, Rewrite, Stored
from planwave.system import disk

_PROGRESS = {"status", "log", "log_entry", "files", "shelved", "failed", "owner"}


class MarkdownPlan(Document, FilePlan):
    def __init__(self, stored: Stored, path: Path) -> None:
        super().__init__(disk.decode(stored.data, path), disk.shown(path))
        self.stored = stored
        self.has_text = bool(stored.data.strip()) and b"<!-- planwave: " not in stored.data
        self._path = path

    @property
    def is_certain(self) -> bool:
        """Whether the file is in this format, whatever else it may look like."""
        return not self.has_text or has_own_fields(self)

    def edges_to_store(self, wanted: Mapping[TaskId, list[TaskId]]) -> dict[TaskId, list[TaskId]]:
        """The first `depends_on` ends a plan's file order, so then every task needs its own."""
        if not self.implies_order:
            return super().edges_to_store(wanted)
        from planwave.graph.order import Position, TooManyEdgesError
        from planwave.graph.relaxing import relaxed_edges

        positions = [Position(task.id, task.done, bool(task.shelved)) for task in self.graph]
        stops = {task.id for task in self.graph if task.manual and not task.done}
        try:
            return relaxed_edges(positions, wanted, stops, MAX_EDGES)
        except TooManyEdgesError:
            raise over_limit(self.file, MAX_EDGES, "dependencies") from None

    def rewritten(self, edit: Edit) -> Rewrite:
        ids = Ids(map(str, [*self.positions, *edit.created])) if edit.created else self.ids
        changed: dict[int, Section] = {}
        for task_id, patch in edit.changed.items():
            position = self.positions[task_id]
            writer = SectionWriter(self.sections[position], ids, self.newline)
            changed[position] = writer.apply(_with_explicit_edges(patch, self, task_id))
        parts = [section.data for section in self.sections]
        for position, section in changed.items():
            parts[position] = section.data
        for task_id, patch in edit.created.items():
            _insert(self, parts, task_id, patch, before=next(iter(edit.changed), None))
        for task_id in edit.deleted:
            _remove(self, parts, task_id)
        stored = self.stored.with_text(b"".join(parts))
        only_progress = all(patch.given().keys() <= _PROGRESS for patch in edit.changed.values())
        if stored != self.stored and (edit.reshapes or self.implies_order or not only_progress):
            after = self._checked(stored, edit)
            return Rewrite(stored, lambda: after)
        # Progress is written thousands of times in a run, and needs no new reading of the whole.
        return Rewrite(stored, lambda: self._adopted(stored, changed))

    def _adopted(self, stored: Stored, changed: dict[int, Section]) -> "MarkdownPlan":
        for position, section in changed.items() if stored != self.stored else ():
            self.adopt(position, section)
        self.stored = stored
        return self

    def _checked(self, stored: Stored, edit: Edit) -> "MarkdownPlan":
        """Read the new text, and make sure that it holds the graph that was asked for."""
        wanted = {t.id: t.depends_on for t in self.stated if t.id not in edit.deleted}
        for task_id, patch in (edit.created | edit.changed).items():
            if patch.depends_on is not None:
                wanted[task_id] = patch.depends_on
        after = MarkdownPlan(stored, self._path)
        found = {task.id: task.depends_on for task in after.stated}
        if found != wanted:
            other = next(each for each in [*wanted, *found] if wanted.get(each) != found.get(each))
            raise RefusedError(
                f"{after.file}: that edit would also change how {other} is read, through a range "
                f"of IDs, a heading unlike the others or an open code fence; "
                f"make it in a text editor"
            )
        freed = [t.id for t in self.graph if t.depends_on and not (t.done or found.get(t.id, True))]
        if freed and self.implies_order and not (after.implies_order or edit.refines):
            cause = f"the plan no longer runs in file order, so nothing holds back {listed(freed)}"
            fix = "give each task that must wait a `depends_on`"
            after.problems.append(
                Problem(Kind.UNCLEAR_DEPENDENCY, Place(self.file), cause, fix, True)
            )
        return after


def _with_explicit_edges(patch: Patch, document: Document, task_id: TaskId) -> Patch:
    """Add an explicit `depends_on` if new text, like `(after T1)`, could be read as changing it."""
    section, task = document.sections[document.positions[task_id]], document.stated[task_id]
    if patch.depends_on is None and section.first("depends_on") is None:
        prose = (patch.subject, patch.description, patch.validation, patch.location)
        in_old_subject = patch.subject is not None and SPEAKS_OF_EDGES.search(section.title)
        if in_old_subject or any(SPEAKS_OF_EDGES.search(printable(text or "")) for text in prose):
            patch = patch._replace(depends_on=task.depends_on)
    return patch


def _insert(
    document: Document, parts: list[bytes], task_id: TaskId, patch: Patch, before: TaskId | None
) -> None:
    """Add a new task's block above the task `before`, or else after the last task."""
    last = max(document.positions.values(), default=len(parts) - 1)
    position = last if before is None else document.positions[before]
    neighbour = document.sections[position]
    heading = "### "
    if neighbour.task is not None:
        label = f"{neighbour.task.label} " if neighbour.task.label else ""
        box = "" if neighbour.task.box is None else "[ ] "
        heading = f"{'#' * neighbour.level} {box}{label}"
    newline = document.newline.encode()
    lines = blocks.new_block(task_id, patch, heading, in_sequence=document.implies_order)
    block = b"".join(line.encode() + newline for line in lines)
    if before is not None:
        parts[position] = block + newline + parts[position]
        return
    above = parts[position]
    if above and not above.endswith((b"\n", b"\r")):
        above += newline
    if above.strip() and above.splitlines()[-1].strip():
        above += newline
    parts[position] = above + block + newline * (position < len(parts) - 1)


def _remove(document: Document, parts: list[bytes], task_id: TaskId) -> None:
    """Remove a task, noting the next number in the plan so that no clone reuses the highest ID."""
    from planwave.plans.markdown.unrelated_fields import footer

    position = document.positions[task_id]
    section, is_last = document.sections[position], position == len(parts) - 1
    held_note = NEXT_NUMBER.search(parts[position].decode())
    kept = footer(section.lines, section.fields, section.quoted) if is_last else []
    parts[position] = "".join(kept).encode()
    number = document.next_number()
    if held_note or number - 1 in map(int, re.findall(r"\d{1,9}", str(task_id))[:1]):
        old_note = re.compile(NEXT_NUMBER.pattern.encode() + rb"(?:\r\n|\r|\n){0,2}")
        parts[:] = [old_note.sub(b"", part) for part in parts]
        ending = document.newline * (1 + (not is_last or bool(kept)))
        note = f"<!-- planwave: new tasks start at number {number} -->{ending}"
        parts[position] = note.encode() + parts[position]

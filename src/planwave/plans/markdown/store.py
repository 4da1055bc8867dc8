"""Keeps a Markdown plan on disk, writing on top of whatever is there at that moment."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path

from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.task import Edit, Patch, TaskId
from planwave.plans import disk
from planwave.plans.base import Plan, Store
from planwave.plans.markdown import blocks
from planwave.plans.markdown.document import NEXT_NUMBER, Document
from planwave.plans.markdown.edges import SPEAKS_OF_EDGES
from planwave.plans.markdown.ids import Ids
from planwave.plans.markdown.sections import Section
from planwave.plans.markdown.writer import SectionWriter


class MarkdownStore(Store):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._data = b""
        self._document: Document | None = None

    def read(self) -> Document:
        return self._load(disk.read_bytes(self.path))

    def change(self, decide: Callable[[Plan], Edit], *, create: bool = False) -> Plan:
        if create and not self.path.parent.exists():
            with disk.writing(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True)

        def on_disk() -> bytes:
            return b"" if create and not self.path.exists() else disk.read_bytes(self.path)

        with disk.locked(self.path.parent):
            # Editors take no lock, so the file is compared once more just before it is replaced.
            for _ in range(20):
                document = self._load(on_disk())
                edit = decide(document)
                if not edit or self._write(document, edit, lambda: on_disk() == self._data):
                    return self._load(self._data)
        raise PlanwaveError(f"{disk.shown(self.path)}: keeps changing; stop what is rewriting it")

    def _load(self, data: bytes) -> Document:
        if self._document is None or data != self._data:
            self._document, self._data = self._parse(data), data
        return self._document

    def _parse(self, data: bytes) -> Document:
        return Document(disk.decode(data, self.path), disk.shown(self.path))

    def _write(self, document: Document, edit: Edit, unchanged: Callable[[], bool]) -> bool:
        ids = Ids(map(str, [*document.positions, *edit.created])) if edit.created else document.ids
        rewritten: dict[int, Section] = {}
        for task_id, patch in edit.changed.items():
            position = document.positions[task_id]
            writer = SectionWriter(document.sections[position], ids, document.newline)
            rewritten[position] = writer.apply(_pinned(patch, document, task_id))
        parts = [section.data for section in document.sections]
        for position, section in rewritten.items():
            parts[position] = section.data
        for task_id, patch in edit.created.items():
            _insert(document, parts, task_id, patch, before=next(iter(edit.changed), None))
        for task_id in edit.deleted:
            _remove(document, parts, task_id)
        data = BOM_UTF8 * self._data.startswith(BOM_UTF8) + b"".join(parts)
        if data == self._data:
            return True
        reshaped = edit.reshapes
        # Progress is written thousands of times in a run, and needs no new reading of the whole.
        result = self._checked(data, document, edit) if reshaped else document
        if not disk.replace(self.path, data, provided=unchanged):
            return False
        if not reshaped:
            for position, section in rewritten.items():
                document.adopt(section, document.read_task(position, section)[0])
        self._document, self._data = result, data
        return True

    def _checked(self, data: bytes, before: Document, edit: Edit) -> Document:
        """Read the new text, and make sure that it holds the graph that was asked for."""
        wanted = {t.id: t.depends_on for t in before.graph if t.id not in edit.deleted}
        for task_id, patch in (edit.created | edit.changed).items():
            if patch.depends_on is not None:
                wanted[task_id] = patch.depends_on
        after = self._parse(data)
        found = {task.id: task.depends_on for task in after.graph}
        if found != wanted:
            other = next(each for each in [*wanted, *found] if wanted.get(each) != found.get(each))
            raise RefusedError(
                f"{after.file}: that edit would also change how {other} is read, through a range "
                f"of IDs or an open code fence; make it in a text editor"
            )
        return after


def _pinned(patch: Patch, document: Document, task_id: TaskId) -> Patch:
    """Spell out what new words could be taken to change, as `(after T1)` in a subject."""
    section, task = document.sections[document.positions[task_id]], document.graph[task_id]
    if patch.depends_on is None and section.first("depends_on") is None:
        prose = (patch.subject, patch.description, patch.validation, patch.location)
        in_old_subject = patch.subject is not None and SPEAKS_OF_EDGES.search(section.title)
        if in_old_subject or any(SPEAKS_OF_EDGES.search(text or "") for text in prose):
            patch = patch._replace(depends_on=task.depends_on)
    return patch


def _insert(
    document: Document, parts: list[bytes], task_id: TaskId, patch: Patch, before: TaskId | None
) -> None:
    """A new task goes above the one that it was inserted before, or else after the last."""
    last = max(document.positions.values(), default=len(parts) - 1)
    position = last if before is None else document.positions[before]
    neighbour = document.sections[position]
    heading = "### "
    if neighbour.task is not None:
        label = f"{neighbour.task.label} " if neighbour.task.label else ""
        box = "" if neighbour.task.box is None else "[ ] "
        heading = f"{'#' * neighbour.level} {box}{label}"
    newline = document.newline.encode()
    block = b"".join(line.encode() + newline for line in blocks.new_block(task_id, patch, heading))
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
    """The plan itself remembers its highest number, so that no clone gives it out again."""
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

"""What planwave keeps beside another tool's plan: logs, failures, claims and the tasks' IDs."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from planwave.graph.problems import unreadable
from planwave.graph.task import Status
from planwave.plans.items.base import Item


class Note(Struct, omit_defaults=True, frozen=True):
    id: str
    title: str
    under: str = ""
    """The heading above it, which tells it from other tasks of the same title."""
    status: Status | None = None
    """Only where the plan itself cannot say it."""
    failed: bool = False
    owner: str = ""
    log: str = ""
    files: str = ""
    ticked: tuple[str, ...] = ()
    """The steps that were done before work on it began. Reopening it leaves those ticked."""

    @property
    def is_blank(self) -> bool:
        return self == Note(self.id, self.title, self.under)


class Notes(Struct, frozen=True):
    version: int = 1
    format: str = ""
    """What `--plan-format` said, so that later commands read the plan in the same way."""
    early_record: bool = False
    """Whether the record that calls the whole plan done was made while tasks were still open."""
    tasks: tuple[Note, ...] = ()


def read_notes(data: bytes, file: str) -> Notes:
    try:
        return msgspec.json.decode(data, type=Notes) if data else Notes()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        fix = "delete it, which loses the tasks' logs but none of their marks"
        raise unreadable(file, f"not the notes that planwave wrote: {error}", fix) from None


def write_notes(notes: Notes) -> bytes:
    return msgspec.json.encode(notes) + b"\n"


def notes_for(items: Sequence[Item], headings: Sequence[str], known: Sequence[Note]) -> list[Note]:
    """Return a note for each item, which gives it an ID that no other has.

    A task keeps its note only while it keeps its title, so no log or status passes to other work.
    """
    if not any(item.id for item in items):
        return _by_title(
            [(e.title, under) for e, under in zip(items, headings, strict=True)], known
        )
    by_id = {note.id: note for note in known}
    taken, seen, notes = {item.id for item in items}, Counter[str](), []
    for position, item in enumerate(items, 1):
        task_id = written = item.id or str(position)
        seen[written] += 1
        count = seen[written]
        while (count > 1 or not item.id) and task_id in taken:
            task_id, count = f"{written}_{max(count, 2)}", max(count, 2) + 1
        taken.add(task_id)
        old = by_id.get(task_id)
        notes.append(old if old and old.title == item.title else Note(task_id, item.title))
    return notes


def _by_title(names: list[tuple[str, str]], known: Sequence[Note]) -> list[Note]:
    """Positions serve as IDs at first. Once noted, an ID stays with its task when others move."""
    old_names = [(note.title, note.under) for note in known]
    if names == old_names:
        return list(known)
    found: dict[int, Note] = {}
    blocks = SequenceMatcher(None, old_names, names).get_opcodes()
    for kind, old, old_stop, new, _ in blocks:
        if kind == "equal":
            found.update(enumerate(known[old:old_stop], new))
    taken = {note.id for note in found.values()}
    moved: dict[str, list[Note]] = {}
    for note in (each for each in known if each.id not in taken):
        moved.setdefault(note.title, []).append(note)
    for at, (title, under) in enumerate(names):
        if at not in found and moved.get(title):
            found[at] = replace(moved[title].pop(0), under=under)
            taken.add(found[at].id)
    for _, old, old_stop, new, new_stop in blocks:
        reworded = [at for at in range(new, new_stop) if at not in found]
        free = [note.id for note in known[old:old_stop] if note.id not in taken]
        found.update({at: Note(each, *names[at]) for at, each in zip(reworded, free, strict=False)})
    highest = max((int(note.id) for note in known if note.id.isdecimal()), default=0)
    for number, at in enumerate([at for at in range(len(names)) if at not in found], highest + 1):
        found[at] = Note(str(number), *names[at])
    return [found[at] for at in range(len(names))]

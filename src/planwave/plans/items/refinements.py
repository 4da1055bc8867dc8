"""The file beside another tool's plan that holds what `refine` has added to its tasks."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from planwave.graph.problems import Kind, Place, Problem, unreadable
from planwave.graph.task import Patch, TaskId
from planwave.graph.text import one_line
from planwave.system import disk

_OPENING = """\
# What `planwave refine` has added to the tasks of the plan beside this file.
# You can edit it. An entry counts for as long as its task keeps its title.

"""


class Entry(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every task has one, so that a task that is added later can be told from the others."""

    id: str
    title: str
    depends_on: tuple[str, ...] | None = None
    touches: tuple[str, ...] | None = None
    check_command: str = ""


class _File(Struct, forbid_unknown_fields=True):
    tasks: tuple[Entry, ...] = ()


_NO_ENTRY = Entry("", "")


class Refinements:
    """The file's entries, matched with the tasks that the plan has now."""

    def __init__(self, data: bytes, path: Path, titles: Mapping[str, str]) -> None:
        self.place = Place(disk.shown(path))
        self._text, self._titles = disk.decode(data, path), titles
        self._entries = _read(self._text, self.place.file) if data else ()
        self._found = _matches(self._entries, titles) if self._entries else {}
        # A task that was only retitled is still the one that others wait for.
        self._now = {each: each for each in titles if each not in self._found}
        self._now |= {self._entries[at].id: task_id for task_id, at in self._found.items()}
        self.unseen = titles.keys() - {self._now.get(each.id) for each in self._entries}
        """The tasks that were added since the file was written."""
        self.wanted: dict[TaskId, list[TaskId]] = {
            task_id: [self._now[each] for each in blockers]
            for task_id in self._found
            if (blockers := self.of(task_id).depends_on) is not None
            if all(each in self._now for each in blockers)
        }
        """What tasks wait for, by the IDs that the plan has now."""

    def of(self, task_id: str) -> Entry:
        return self._entries[self._found[task_id]] if task_id in self._found else _NO_ENTRY

    def problems(self, done: Collection[str]) -> list[Problem]:
        fix = "run `planwave refine` again, or edit this file"
        return [Problem(Kind.MARKS, self.place, cause, fix, True) for cause in self._causes(done)]

    def rewritten(self, patches: Mapping[TaskId, Patch]) -> bytes:
        """Return the file with its comments, these fields, and no other `depends_on` than these."""
        import tomlkit

        document = tomlkit.parse(self._text or _OPENING)
        old, tables = document.get("tasks", ()), []
        for task_id, title in self._titles.items():
            patch, entry = patches.get(task_id, Patch()), self.of(task_id)
            blockers = patch.depends_on
            entry = replace(
                entry,
                id=task_id,
                title=title,
                depends_on=None if blockers is None else tuple(map(str, blockers)),
                touches=patch.touches or entry.touches,
                check_command=patch.check_command or entry.check_command,
            )
            table = old[self._found[task_id]] if task_id in self._found else {}
            tables.append(table)
            fields = msgspec.json.decode(msgspec.json.encode(entry))
            for key in table.keys() - fields.keys():
                del table[key]
            table.update({key: value for key, value in fields.items() if table.get(key) != value})
        document["tasks"] = tables
        return tomlkit.dumps(document).encode()

    def _causes(self, done: Collection[str]) -> Iterator[str]:
        used = set(self._found.values())
        for at, entry in enumerate(self._entries):
            if at not in used and entry != Entry(entry.id, entry.title):
                fate = "has been retitled" if entry.id in self._now else "is no longer in the plan"
                yield f'the entry of {entry.id} is dropped, as "{one_line(entry.title, 60)}" {fate}'
        for task_id in (each for each in self._titles if self._entries and each not in done):
            if lost := [e for e in self.of(task_id).depends_on or () if e not in self._now]:
                yield f"{task_id} keeps its place in the order, as the plan has no task {lost[0]}"
            elif task_id in self.unseen and self.wanted:
                yield f"{task_id} is new, so the tasks below it wait for it"


@lru_cache(maxsize=4)  # the plan is read again for each mark that a run writes
def _read(text: str, file: str) -> tuple[Entry, ...]:
    try:
        return msgspec.toml.decode(text, type=_File).tasks
    except (msgspec.DecodeError, RecursionError) as error:
        fix = "mend it, or delete it and run `planwave refine` again"
        raise unreadable(file, f"not as `planwave refine` writes it: {error}", fix) from None


def _matches(entries: Sequence[Entry], titles: Mapping[str, str]) -> dict[str, int]:
    """Return the position of each task's entry. The title decides, since IDs shift."""
    ids, positions = defaultdict[str, list[str]](list), defaultdict[str, list[int]](list)
    for task_id, title in titles.items():
        ids[title].append(task_id)
    for at, entry in enumerate(entries):
        positions[entry.title].append(at)
    found: dict[str, int] = {}
    for title, alike in positions.items():
        by_id = {entries[at].id: at for at in alike}
        if len(alike) == len(ids[title]) and by_id.keys() != set(ids[title]):
            by_id = dict(zip(ids[title], alike, strict=True))
        found |= {task_id: by_id[task_id] for task_id in ids[title] if task_id in by_id}
    return found

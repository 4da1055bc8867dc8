"""Removes old run data, and never what a live run or the recovery of a killed one needs."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from planwave.core.values import ONCE_LANDED, OPEN, Attempt, AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import counted, listed
from planwave.history.journal import Journal, Run
from planwave.history.reader import existing_journal
from planwave.history.receipts import Receipts
from planwave.plans.folder.index_file import index_folder
from planwave.system import disk
from planwave.system.state_folder import Layout, exclusively
from planwave.workspace.files import remove_tree
from planwave.workspace.objects import blobs_of
from planwave.workspace.pool import cache_folder

_NEEDED = "needed to recover unfinished work, so run the plan again first"


@dataclass(frozen=True, slots=True)
class Verdict:
    what: str
    size: int = 0
    kept_because: str = ""
    """Empty if it was removed."""


class Cleaner:
    def __init__(
        self, root: Path, tell: Callable[[Verdict], None], *, everything: bool, dry_run: bool
    ) -> None:
        self._project = Layout(root, root)
        self._cache = cache_folder(root)
        self._tell = tell
        self._everything = everything
        self._dry_run = dry_run
        self._gone_attempts: set[int] = set()

    def clean(self, only: Path | None) -> None:
        """Clean one plan, or all that have ever run in the project."""
        layouts = self._layouts()
        if only and not only.exists() and all(layout.plan != only for layout in layouts):
            raise PlanwaveError(
                f"{disk.shown(only)}: no such plan, nor a run of it; check the path"
            )
        for layout in layouts:
            if only in (None, layout.plan):
                with disk.writing(layout.state):
                    self._clean_plan(layout)
        if self._cache.is_dir():
            # Listed before the plans are read again, so a first run that starts now is known.
            folders = sorted(self._cache.iterdir())
            known = {layout.key for layout in self._layouts()}
            for folder in folders:
                is_asked = only is None or folder.name == Layout(self._project.root, only).key
                if is_asked and folder.name not in known:
                    self._clean_unrecorded(folder)
        if only is None or only.is_dir():
            self._clean_indexes()
        if layouts:
            # A run takes this lock before it writes its first object.
            with disk.locked(self._project.state), disk.writing(self._project.state):
                self._clean_objects()

    def _layouts(self) -> list[Layout]:
        root = self._project.root
        with existing_journal(self._project) as journal:
            plans = {run.plan for run in journal.runs(of_all_plans=True)} if journal else set()
        return [Layout(root, Path(os.path.normpath(root / plan))) for plan in sorted(plans)]

    def _clean_unrecorded(self, folder: Path) -> None:
        """`init` and `refine` use a plan's workspaces under its run lock, and record no run."""
        what = f"workspaces that no run on record made: {folder}"
        with ExitStack() as stack, disk.writing(folder):
            if (lock := self._project.lock_file(folder.name)).parent.is_dir():
                try:
                    stack.enter_context(exclusively(lock, what))
                except PlanwaveError:
                    self._tell(Verdict(what, kept_because="a command is using them"))
                    return
            if self._dry_run:  # measuring takes a while, and must keep no run from starting
                stack.close()
            self._remove(what, [folder])

    def _clean_plan(self, layout: Layout) -> None:
        name = disk.shown(layout.plan)
        with ExitStack() as stack:
            live = layout.running_pid() is not None
            try:
                if not (live or self._dry_run):
                    stack.enter_context(layout.run_lock())
            except PlanwaveError:
                live = True
            if live:
                self._tell(Verdict(f"everything of {name}", kept_because="it is running"))
                return
            journal = stack.enter_context(closing(Journal(layout.journal, layout.plan_file)))
            runs, attempts = journal.runs(), journal.attempts()
            if not runs:
                return
            kept = self._runs_to_keep(runs, attempts)
            workspaces = self._cache / layout.key
            if runs[-1].ended is None or any(
                each.state is AttemptState.RUNNING for each in attempts
            ):
                if workspaces.exists():
                    self._tell(Verdict(f"the workspaces of {name}", kept_because=_NEEDED))
            elif workspaces.exists():
                own = [
                    workspaces,
                    layout.scratch,
                    layout.snapshots,
                    layout.state / "logs" / layout.key,
                ]
                self._remove(f"the workspaces of {name}: {workspaces}", own)
            forgotten = self._to_forget(attempts, kept)
            self._gone_attempts.update(each.id for each in forgotten)
            if forgotten and not self._dry_run:
                Receipts(layout, attempts).save()
                for attempt in forgotten:
                    journal.forget(attempt)
            for run in runs:
                folder = layout.run_folder(run.id)
                if run.id in kept:
                    self._tell(Verdict(f"run {run.id} of {name}", kept_because=kept[run.id]))
                    continue
                self._remove(f"run {run.id} of {name}: {disk.shown(folder)}", [folder])
                if not self._dry_run:
                    journal.forget_run(run.id)

    def _to_forget(self, attempts: list[Attempt], kept: Container[int]) -> list[Attempt]:
        """Return the attempts whose records go, oldest first.

        Unless all goes, those that landed stay, for `undo`, `accept` and the look for missing work.
        """
        stays = {
            a.id
            for a in attempts
            if a.run in kept or (a.state in ONCE_LANDED and not self._everything)
        }
        # An older attempt must not pass for the task's last, once the real last is gone.
        last = {each.task: each.id for each in attempts}
        return [a for a in attempts if a.state not in OPEN and not {a.id, last[a.task]} <= stays]

    def _runs_to_keep(self, runs: list[Run], attempts: list[Attempt]) -> dict[int, str]:
        kept: dict[int, str] = {}
        if not self._everything:
            undone: dict[int, list[object]] = {}
            with_work = {each.task: each.run for each in attempts if each.work.changes}
            for last in {each.task: each for each in attempts}.values():
                if last.state is not AttemptState.COMPLETED:
                    for run in {last.run, with_work.get(last.task, last.run)}:
                        undone.setdefault(run, []).append(last.task)
            for run, ids in undone.items():
                kept[run] = f"it has the last attempt at {listed(ids, 5)}; --all removes it"
            kept[runs[-1].id] = "it is the latest; --all removes it"
        kept |= {each.run: _NEEDED for each in attempts if each.state in OPEN}
        if runs[-1].ended is None:
            kept[runs[-1].id] = _NEEDED
        # An attempt that a later run resumed still has its logs in the folder of the first.
        for attempt in sorted(attempts, key=lambda each: -each.run):
            if attempt.run in kept:
                first = int(Path(attempt.folder).parts[2])
                kept.setdefault(first, f"run {attempt.run} went on with its work")
        return kept

    def _clean_indexes(self) -> None:
        """An index does not say whose it is, and its folder may be gone, so they all go."""
        folder = index_folder()
        if indexes := list(folder.glob("*")):
            with disk.writing(folder):
                self._remove(f"the indexes of large task folders: {folder}", indexes)

    def _clean_objects(self) -> None:
        store = self._project.state / "objects"
        attempts: list[Attempt] = []
        in_use = any(self._project.state.glob("landing/*"))
        for layout in self._layouts():
            with closing(Journal(layout.journal, layout.plan_file)) as journal:
                attempts += (a for a in journal.attempts() if a.id not in self._gone_attempts)
            in_use |= layout.running_pid() is not None
        needed = blobs_of(
            c for each in attempts for c in (*each.work.changes, *each.work.set_aside)
        )
        unused = [p for p in store.glob("??/*") if p.parent.name + p.name not in needed]
        unused += [] if needed else store.glob("pack/*")
        if not unused:
            return
        if in_use or any(each.state in OPEN for each in attempts):
            why = "a run or unfinished work still uses them"
            self._tell(Verdict(f"the unused objects in {disk.shown(store)}", kept_because=why))
        else:
            self._remove(f"{counted(len(unused), 'unused object')} in {disk.shown(store)}", unused)

    def _remove(self, what: str, paths: list[Path]) -> None:
        size = sum(_sizes(paths))
        for path in () if self._dry_run else paths:
            remove_tree(path)
        self._tell(Verdict(what, size))


def _sizes(paths: Iterable[Path]) -> Iterator[int]:
    for path in paths:
        inside = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
        for file in inside if path.is_dir() else [str(path)]:
            with suppress(OSError):
                yield os.lstat(file).st_size

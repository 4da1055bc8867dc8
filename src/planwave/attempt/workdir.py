"""Where an attempt works: a private workspace, or the user's tree itself."""

import os
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path

from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, AttemptSpec, Report, report_since
from planwave.core.values import AttemptResult, Change
from planwave.graph.errors import PlanwaveError
from planwave.graph.selection import Footprint
from planwave.graph.text import listed
from planwave.graph.touches import TouchIndex, covers, patterns
from planwave.plans.base import OWN_FORMAT
from planwave.plans.inference import mentioned_paths
from planwave.plans.open import open_store
from planwave.system.places import STATE_FOLDER, TASK_FILE
from planwave.workspace.checkout import Snapshot
from planwave.workspace.files import real_parent
from planwave.workspace.git import GitError
from planwave.workspace.ignored import files_at, is_cache, is_under, names
from planwave.workspace.includes import INCLUDE_FILE, copy_ignored, copy_included
from planwave.workspace.merge import ConflictError, merge, rebase
from planwave.workspace.pool import Workspace

WORKSPACE_TASK_FILE = f"{STATE_FOLDER}/{TASK_FILE}"
_MAX_KEPT = 200


def declared(paths: Sequence[str]) -> TouchIndex:
    index = TouchIndex()
    for entry in paths:
        index.add(entry, "")
    return index


class Workdir(ABC):
    path: Path
    task_file: Path
    base = ""
    """The tree from which the change is measured."""
    slot = ""

    def __init__(self, services: Services, footprint: Footprint) -> None:
        self._services = services
        self._footprint = footprint
        self._declared = () if footprint.inferred else footprint.paths

    @abstractmethod
    def open(self) -> None:
        """Make it hold the user's tree as it stands now."""

    def mark_dirty(self) -> None:  # noqa: B027
        """Make the next reset of the workspace check every file."""

    def setting_up(self) -> AbstractContextManager[object]:
        return nullcontext()

    @abstractmethod
    def begin(self, earlier: Sequence[Change], *, after_setup: bool) -> bool:
        """Start measuring. False if the earlier attempt's changes no longer fit."""

    @abstractmethod
    def measure(self, work: AttemptResult, report: Report) -> None:
        """Fill in what has changed since `begin`."""

    def provide(self, paths: Sequence[str]) -> None:  # noqa: B027
        """Make sure that the agent can read these files of the project."""

    def report(self, spec: AttemptSpec) -> Report:
        """A report made somewhere other than the task file or the real plan."""
        return Report()

    def keep_ignored(self, work: AttemptResult, report: Report, folder: Path) -> None:  # noqa: B027
        """Save what the agent made on purpose but will not land, so that it is not lost."""

    def catch_up(self, work: AttemptResult) -> list[str]:
        """Merge in what has landed since `open`, and say which paths that changed."""
        return []

    def _counts(self, change: Change, forced: frozenset[str], reported: set[str]) -> bool:
        path = change.path
        if path not in forced and (not is_cache(path) or (change.old and path in reported)):
            return True  # a tracked file that was edited on purpose is no cache, whatever its name
        return any(names(each, path) for entry in self._declared for each in patterns(entry))

    def _reported(self, report: Report) -> set[str]:
        written = mentioned_paths(report.files, self.path)
        return {
            os.path.relpath(self.path / path, self.path) for path in written if "\0" not in path
        }


class Isolated(Workdir):
    def __init__(self, services: Services, footprint: Footprint, workspace: Workspace) -> None:
        super().__init__(services, footprint)
        self.workspace = workspace
        self.path = workspace.path
        self.task_file = workspace.path / WORKSPACE_TASK_FILE
        self.slot = str(workspace.slot)
        self._touches = declared(self._declared)
        self._by_setup: dict[str, Change] = {}
        self._ignored: list[str] = []
        self._tracked_caches: list[Change] = []
        self.origin = Snapshot("")

    def open(self) -> None:
        try:
            self._reset()
        except GitError:
            self._services.project.forget_snapshots()  # `git gc` may have pruned what they borrowed
            self._reset()
        for left_out in copy_included(self._services.project, self.origin, self.path):
            self._services.log.warn(
                f"{INCLUDE_FILE}: {left_out} is not copied, because a virtual environment keeps "
                f"pointing at the original project; create it with --setup"
            )

    def _reset(self) -> None:
        self.origin = self._services.snapshot()
        self.workspace.reset(self.origin, self._touches)

    def mark_dirty(self) -> None:
        self.workspace.tidy = False

    def begin(self, earlier: Sequence[Change], *, after_setup: bool) -> bool:
        objects = self._services.project.objects
        self.base = self.workspace.snapshot(self._touches).tree if after_setup else self.origin.tree
        if self.base != self.origin.tree:
            self._by_setup = {c.path: c for c in objects.diff(self.origin.tree, self.base)}
            self.workspace.set_head(self.base, self.origin.head)
        try:
            self.put(earlier)
        except ConflictError:
            return False
        return True

    def put(self, changes: Sequence[Change]) -> list[Change]:
        """Merge changes from elsewhere into the newly opened workspace."""
        objects = self._services.project.objects
        now = objects.entries(self.origin.tree, [change.path for change in changes])
        merged = rebase(objects, changes, now)
        self.workspace.apply(merged)
        return merged

    def measure(self, work: AttemptResult, report: Report) -> None:
        if not self.workspace.exists:
            raise AttemptError("the workspace was deleted during the attempt")
        found, survey = self.workspace.changes(self._touches)
        self._ignored = survey.ignored
        found = [c for c in found if not self._services.layout.is_bookkeeping(c.path)]
        reported = self._reported(report)
        counted = {c.path: c for c in found if self._counts(c, self.origin.forced, reported)}
        self._tracked_caches = [
            change
            for change in found
            if change.old and change.path not in counted and change.path not in self.origin.forced
        ]
        own = map(self._without_setup, counted.values())
        work.changes = [change for change in own if change.old != change.new]
        work.files = [change.path for change in work.changes]
        if lost := sorted(reported.intersection(self._by_setup).difference(work.files)):
            work.notes.append(
                f"written by setup and not by the task, so not landed: {listed(lost)}"
            )
        if survey.refused:
            paths, (first, *_) = listed(survey.refused), survey.refused.values()
            raise AttemptError(f"git cannot record {paths}: {first}")

    def _without_setup(self, change: Change) -> Change:
        """The user's tree never had what setup did, so the change must apply without it."""
        if (by_setup := self._by_setup.get(change.path)) is None:
            return change
        alone = merge(self._services.project.objects, change.old, by_setup.old, change.new)
        return Change(change.path, by_setup.old, alone or change.new)

    def provide(self, paths: Sequence[str]) -> None:
        copy_ignored(self._services.layout.root, self.origin, self.path, paths)

    def report(self, spec: AttemptSpec) -> Report:
        copy, task = self.path / self._services.layout.plan_file, spec.task
        layout = self._services.layout
        if layout.record and layout.plan.with_name(layout.record).exists():
            return Report()  # then the copy called every task done before the agent began
        if copy.exists() and copy.resolve().is_relative_to(self.path):
            with suppress(PlanwaveError, KeyError):
                graph = open_store(copy, spec.plan_format).read().graph
                if spec.plan_format == OWN_FORMAT:
                    return report_since(task, graph[task.id], completed=graph[task.id].done)
                # An ID that is only a position may belong to another task in the copy.
                alike = [each for each in graph if each.subject == task.subject]
                own = [each for each in alike if each.id == task.id] or alike
                return Report("Completed" if own and all(each.done for each in own) else "")
        return Report()

    def keep_ignored(self, work: AttemptResult, report: Report, folder: Path) -> None:
        kept: list[str] = []
        for top in sorted(self._reported(report)):
            if not real_parent(self.path / top).is_relative_to(self.path) or is_cache(top):
                continue
            below = [item.rstrip("/") for item in self._ignored if item.startswith(f"{top}/")]
            ignored = top in self._ignored or is_under(f"{top}/", self._ignored)
            for item in [top] if ignored or top in self.origin.forced else below:
                found = () if is_cache(item) else files_at(self.path, item)
                kept += islice(
                    (p for p in found if p not in work.files and not is_cache(p)), _MAX_KEPT
                )
        if kept := list(dict.fromkeys(kept)):
            where = self._keep(kept, folder)
            work.notes.append(f"ignored by git, so not landed, and kept in {where}: {listed(kept)}")
        if edits := [c for c in self._tracked_caches if not c.path.endswith(".pyc")]:
            where = self._keep([c.path for c in edits[:_MAX_KEPT] if c.new], folder)
            # No check may pass thanks to an edit that does not land.
            self.workspace.apply([Change(c.path, c.new, c.old) for c in edits])
            work.notes.append(
                f"in a cache that `touches` does not name, so not landed, and kept in {where}: "
                f"{listed([change.path for change in edits])}"
            )

    def _keep(self, paths: Sequence[str], folder: Path) -> str:
        for path in paths:
            (folder / "ignored" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / path, folder / "ignored" / path, follow_symlinks=False)
        return os.path.relpath(folder / "ignored", self._services.layout.root)

    def catch_up(self, work: AttemptResult) -> list[str]:
        now = self._services.snapshot()
        moved = self._services.changes(self.origin.tree, now.tree)
        work.changes = rebase(
            self._services.project.objects, work.changes, {c.path: c.new for c in moved}
        )
        updates = {change.path: change for change in moved}
        updates |= {c.path: c for c in work.changes if c.path in updates}
        self.workspace.apply(list(updates.values()))
        self.origin = now
        return list(updates)


class Neighbours:
    """The attempts that share the user's tree at this moment."""

    def __init__(self) -> None:
        self.setup_lock = threading.Lock()
        self._present: list[InPlace] = []
        self._lock = threading.Lock()

    @contextmanager
    def among(self, workdir: "InPlace") -> Iterator["InPlace"]:
        with self._lock:
            for other in self._present:
                other.beside.append(workdir.footprint)
                workdir.beside.append(other.footprint)
            self._present.append(workdir)
        try:
            yield workdir
        finally:
            with self._lock:
                self._present.remove(workdir)


class InPlace(Workdir):
    def __init__(
        self, services: Services, footprint: Footprint, folder: Path, neighbours: Neighbours
    ) -> None:
        super().__init__(services, footprint)
        self.footprint = footprint
        self.path = services.layout.root
        self.task_file = folder / TASK_FILE
        self.beside: list[Footprint] = []
        """The footprints of every attempt that has run at the same time as this one."""
        self._neighbours = neighbours
        self._earlier: Sequence[Change] = ()

    def open(self) -> None:
        pass

    def setting_up(self) -> AbstractContextManager[object]:
        return self._neighbours.setup_lock  # two installs in one folder wreck each other

    def begin(self, earlier: Sequence[Change], *, after_setup: bool) -> bool:
        self.base = self._services.snapshot().tree
        self._earlier = earlier
        return True

    def measure(self, work: AttemptResult, report: Report) -> None:
        after = self._services.snapshot()
        reported = self._reported(report)
        found = self._services.changes(self.base, after.tree)
        found = [change for change in found if self._counts(change, after.forced, reported)]
        unclaimed = self._services.judge.strays(self.footprint, [change.path for change in found])
        others = set(unclaimed) - reported if self.beside else set()
        if unexplained := [p for p in others if not any(covers(f.paths, p) for f in self.beside)]:
            work.notes.append(
                f"changed meanwhile, by an unknown hand: {listed(sorted(unexplained), 10)}"
            )
        # A failed attempt's edits stay in the tree, and are part of this task's change.
        old = {c.path: c.old for c in (*found, *self._earlier) if c.path not in others}
        new = self._services.project.objects.entries(after.tree, list(old))
        work.changes = [
            Change(path, old[path], new[path]) for path in old if old[path] != new[path]
        ]
        work.files = [change.path for change in work.changes]

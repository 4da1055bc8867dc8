"""The usual workdir: a private workspace that holds a copy of the user's tree."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path

from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, AttemptSpec, Report, report_since
from planwave.attempt.workdir import WORKSPACE_TASK_FILE, Workdir, declared
from planwave.core.values import AttemptResult, Change, Entry, combined
from planwave.graph.errors import PlanwaveError
from planwave.graph.selection import Footprint
from planwave.graph.text import listed
from planwave.graph.touches import covers
from planwave.plans.base import OWN_FORMAT
from planwave.plans.open import open_store
from planwave.workspace.checkout import Snapshot
from planwave.workspace.file_merge import merge
from planwave.workspace.files import forget_bytecode, real_parent
from planwave.workspace.git import GitError
from planwave.workspace.ignored import is_under
from planwave.workspace.includes import INCLUDE_FILE, copy_in, included_files
from planwave.workspace.installed import is_lasting, passing_files
from planwave.workspace.merge import ConflictError, onto
from planwave.workspace.objects import SYMLINK
from planwave.workspace.setups import is_known, may_be_outdated
from planwave.workspace.workspace import Workspace

COMMITS_FILE = "commits.patch"
_MAX_KEPT = 200


class Isolated(Workdir):
    def __init__(
        self,
        services: Services,
        footprint: Footprint,
        workspace: Workspace,
        documents: Sequence[str] = (),
    ) -> None:
        """`documents` are files that the agent must be able to read, even if git ignores them."""
        super().__init__(services, footprint)
        self.workspace = workspace
        self.path = workspace.path
        self.task_file = workspace.path / WORKSPACE_TASK_FILE
        self.slot = str(workspace.slot)
        self.origin = Snapshot("")
        self.by_setup: dict[str, Change] | None = None
        """What setup changes without the task's work, once that is known."""
        self.removed: list[str] = []
        """The ignored files that were in it before the first reset after the agent."""
        self.rewrote: dict[str, Change] = {}
        """The latest change that `rewritten` has found in each staged file."""
        self._documents = [services.layout.plan_file, *documents]
        self._touches = declared(self._declared)
        self._included: set[str] = set()
        self._tracked_caches: list[Change] = []
        self._seen: Sequence[Change] = ()
        """How its files differed from `origin` when they were last written or measured."""
        self._set_up: tuple[Snapshot, Sequence[Change]] | None = None
        """What it held when setup last ran, for as long as all that setup made is still there."""
        workspace.installed.load()
        packages = services.sandbox.packages if services.sandbox else None
        self._layer = packages.layer_of(self.path) if packages else None
        workspace.sandbox_files = services.sandbox.git_files if services.sandbox else {}

    def open(self) -> None:
        self.stage(())

    def stage(self, changes: Sequence[Change], origin: Snapshot | None = None) -> list[Change]:
        """Make it hold just what landing these changes on the user's tree would give."""
        services, used = self._services, bool(self.origin.tree)
        if used:
            self.mark_dirty()  # or empty folders and file modes would stay, which do not land
        try:
            removed = self._reset(changes, origin)
        except GitError:
            services.project.forget_snapshots()  # `git gc` may have pruned what they borrowed
            removed = self._reset(changes, origin)
        self.removed = self.removed or removed * used
        return list(self._seen)

    def _reset(self, changes: Sequence[Change], origin: Snapshot | None) -> list[str]:
        services = self._services
        self.origin = origin or services.snapshot()
        self._seen = self._merged(changes)
        self._included, left_out = included_files(services.project, self.origin, self._documents)
        removed, intact = self.workspace.reset(
            self.origin, self._touches, self._seen, self._is_spared
        )
        earlier, self.workspace.set_up = self.workspace.set_up, None
        if self._show_packages(self._seen) and intact:
            self.workspace.set_up = earlier
            if self._set_up is None and earlier and earlier[2] == self._stamp():
                self._set_up = earlier[:2]
        else:
            self._set_up = None
        for path in self._included.difference(change.path for change in self._seen):
            copy_in(services.project.root, self.path, path)
        for each in left_out:
            services.log.warn(
                f"{INCLUDE_FILE}: {each} is not copied, because a virtual environment keeps "
                f"pointing at the original project; create it with --setup"
            )
        return removed

    def _show_packages(self, changes: Sequence[Change]) -> bool:
        """Give the sandbox the packages for these changes. False if that undid what setup made."""
        sandbox, objects = self._services.sandbox, self._services.project.objects
        if not (self._layer and sandbox and sandbox.packages):
            return True

        def entries(paths: list[str]) -> dict[str, Entry | None]:
            return {**objects.entries(self.origin.tree, paths), **{c.path: c.new for c in changes}}

        installs = sandbox.packages.installs_for(entries)
        folders = sandbox.packages.folders(self.origin.ignored, installs)
        if filled := [each for each in folders if any((self.path / each).glob("*"))]:
            tracked = [f"{path}/" for path in self.workspace.files()]
            hiding = [each for each in filled if any(e.startswith(f"{each}/") for e in tracked)]
            folders = [each for each in folders if each not in hiding]
        return self._layer.reset(folders, installs)

    def has_venv(self) -> bool:
        return super().has_venv() or bool(self._layer and self._layer.holds(".venv"))

    def _stamp(self) -> str:
        return self.workspace.installed.stamp(self.workspace.ignored)

    def _is_spared(self, path: str) -> bool:
        return path in self._included or covers(self._services.settings.keep_ignored, path)

    def _merged(self, changes: Sequence[Change]) -> list[Change]:
        return onto(self._services.project.objects, changes, self.origin.tree)

    def mark_dirty(self) -> None:
        self.workspace.tidy = False

    def setting_up(self) -> AbstractContextManager[object]:
        self._set_up = self.workspace.set_up = None  # until `after_setup`, as it may fail halfway
        return super().setting_up()

    def needs_setup(self) -> bool:
        """Whether what setup has made may not fit the files that are staged now."""
        if self._set_up is None:
            return True
        (then, changes), setup = self._set_up, self._services.settings.setup
        try:
            since = self._services.changes(then.tree, self.origin.tree)
        except GitError:  # that snapshot has been pruned
            return True
        undone = [c.undone() for c in changes]
        if not (moved := combined(undone, since, self._seen)):
            return False
        if then.landing != self.origin.landing and not is_known(setup):
            return True
        paths, workspace = {change.path for change in moved}, self.workspace
        # Ignored files other than installed packages may have been generated from any file.
        return bool(workspace.installed.files) or may_be_outdated(
            setup, paths, self.path, workspace.ignored, workspace.files()
        )

    def after_setup(self) -> list[Change]:
        """Note what setup has just made, and return its changes to the files that git sees."""
        staged, rewritten = self._seen, self.rewritten()
        self.workspace.installed.remember(self.workspace.ignored, self._is_spared, save=not staged)
        if self._layer:
            self._layer.remember()
        forget_bytecode(self.path, self.workspace.installed.files)
        self._set_up = None if rewritten else (self.origin, staged)
        lasts = is_known(self._services.settings.setup) and not self.workspace.installed.files
        if self._set_up and lasts:
            self.workspace.set_up = (*self._set_up, self._stamp())
        if not staged:
            self.by_setup = {change.path: change for change in rewritten}
        return rewritten

    def rewritten(self) -> list[Change]:
        """Return what has changed since the files were staged, or since this was last asked."""
        undone = [c.undone() for c in self._seen]
        self._seen = self.workspace.changes(self._touches)[0]
        found = combined(undone, self._seen)
        self.rewrote |= {change.path: change for change in found if change.old and change.new}
        return [change for change in found if not self._services.layout.is_bookkeeping(change.path)]

    def begin(self, earlier: Sequence[Change], *, after_setup: bool) -> bool:
        self.base, self.head = self.origin.tree, self.origin.head or ""
        if after_setup and self.after_setup():
            self.base = self.workspace.snapshot(self._touches).tree
            self.workspace.set_head(self.base, self.origin.head)
        if after_setup or self._set_up:
            self.workspace.installed.watch_packages(self.workspace.ignored)
        try:
            self.workspace.apply(merged := self._merged(earlier))
        except ConflictError:
            return False
        if merged and not after_setup:
            self._show_packages(merged)
        return True

    def measure(self, work: AttemptResult, report: Report) -> None:
        if not self.workspace.exists:
            raise AttemptError("the workspace was deleted during the attempt")
        found, survey = self.workspace.changes(self._touches)
        found = [c for c in found if not self._services.layout.is_bookkeeping(c.path)]
        # On a branch, the rule that ignores one of the copied files may not be committed.
        copies = self._included if self._services.project.own_branch else ()
        found = [change for change in found if change.old or change.path not in copies]
        reported = self._reported(report)
        counted = {c.path: c for c in found if self._counts(c, self.origin.forced, reported)}
        self._tracked_caches = [
            change
            for change in found
            if change.old and change.path not in counted and change.path not in self.origin.forced
        ]
        own = (self._with_relative_link(self._without_setup(c)) for c in counted.values())
        work.changes = combined(own)
        work.files = [change.path for change in work.changes]
        if self._layer and not self._services.settings.setup:
            self._layer.keep_install(work.changes, self.workspace.ignored)
        if lost := sorted(reported.intersection(self.by_setup or ()).difference(work.files)):
            work.notes.append(
                f"written by setup and not by the task, so not landed: {listed(lost)}"
            )
        if survey.refused:
            paths, (first, *_) = listed(survey.refused), survey.refused.values()
            raise AttemptError(f"git cannot record {paths}: {first}")
        if not work.changes and self.footprint.paths:
            outside = self._services.changes(self.origin.tree, self._services.snapshot().tree)
            work.outside = [c.path for c in outside if covers(self.footprint.paths, c.path)]

    def _without_setup(self, change: Change) -> Change:
        """Take setup's edits out of a change, since the user's tree never had them."""
        if (by_setup := (self.by_setup or {}).get(change.path)) is None:
            return change
        objects = self._services.project.objects
        alone = merge(objects, change.path, change.old, by_setup.old, change.new, exact=True)
        return Change(change.path, by_setup.old, alone or change.new)

    def _with_relative_link(self, change: Change) -> Change:
        """Make a link to the workspace's own absolute path relative, so that it can land."""
        link = self.path / change.path
        if not (link.is_symlink() and (target := link.readlink()).is_relative_to(self.seen)):
            return change
        relative = os.fsencode(os.path.relpath(target, (self.seen / change.path).parent))
        oid = self._services.project.objects.write("blob", relative)
        return change._replace(new=Entry(SYMLINK, oid))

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

    def keep_rest(self, work: AttemptResult, report: Report, folder: Path) -> None:
        reported = (top for top in sorted(self._reported(report)) if self._may_be_kept(top))
        kept = [path for top in reported for path in islice(self._ignored_at(top), _MAX_KEPT)]
        if kept := [path for path in dict.fromkeys(kept) if path not in work.files]:
            where = self._keep(kept, folder)
            work.notes.append(f"ignored by git, so not landed, and kept in {where}: {listed(kept)}")
        if edits := [c for c in self._tracked_caches if not c.path.endswith(".pyc")]:
            where = self._keep([c.path for c in edits[:_MAX_KEPT] if c.new], folder)
            work.notes.append(
                f"in a cache that `touches` does not name, so not landed, and kept in {where}: "
                f"{listed([change.path for change in edits])}"
            )
        stashed = (self.path / ".git/refs/stash").exists()
        if self.workspace.save_commits(file := folder / COMMITS_FILE) and (
            stashed or not work.changes
        ):
            where = os.path.relpath(file, self._services.layout.root)
            work.notes.append(f"what the agent stashed or committed is kept in {where}")

    def _may_be_kept(self, top: str) -> bool:
        above = (str(each) for each in Path(top).parents[:-1])
        inside = real_parent(self.path / top).is_relative_to(self.path)
        return inside and not any(is_lasting(self.path, each) for each in above)

    def _ignored_at(self, top: str) -> Iterator[str]:
        ignored = self.workspace.ignored
        whole = top in ignored or is_under(f"{top}/", ignored) or top in self.origin.forced
        tops = [top] if whole else [item for item in ignored if item.startswith(f"{top}/")]
        for path, _ in passing_files(self.path, tops, lambda _: False):
            if (self.path / path).is_symlink() or (self.path / path).is_file():
                yield path

    def _keep(self, paths: Sequence[str], folder: Path) -> str:
        for path in paths:
            (folder / "ignored" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / path, folder / "ignored" / path, follow_symlinks=False)
        return os.path.relpath(folder / "ignored", self._services.layout.root)

"""Works out the commits that would put landed work on top of HEAD, one for each task."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from planwave.core.values import Attempt, AttemptState, Change, Entry, combined
from planwave.graph.errors import RefusedError
from planwave.graph.task import TaskId
from planwave.graph.text import listed
from planwave.workspace.git import nul_split
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.project import Project

_Files = dict[str, Entry | None]


def commit_steps(project: Project, landed: Sequence[Attempt], head: str) -> list[Attempt]:
    """Return an attempt for each commit, with its change as made on top of the commit before.

    For an attempt that was committed and then undone, that change takes it out again.
    """
    if not landed:
        return []
    steps = _Steps(project, landed, head)
    left = steps.uncommitted()
    by_task: dict[TaskId, list[Attempt]] = {}
    for each in left:
        by_task.setdefault(each.task, []).append(each)
    # A task that was done again on top of later ones may need a second commit.
    with suppress(RefusedError):
        return steps.on_head(by_task.values())
    return steps.on_head([each] for each in left)


class _Steps:
    def __init__(self, project: Project, landed: Sequence[Attempt], head: str) -> None:
        self._objects, self._landed = project.objects, sorted(landed, key=lambda e: e.landed_at)
        paths = list({change.path: None for each in landed for change in each.work.changes})
        self._in_head: _Files = dict(self._objects.entries(head or self._objects.tree({}), paths))
        touched = _committed_paths(project, self._landed[0].head, head) if head else set()
        self._now = project.current(
            Change(p, self._in_head[p], None) for p in paths if p in touched
        )
        """What the tree holds at the paths that have been committed since the first landing."""

    def uncommitted(self) -> list[Attempt]:
        """Return the landings and undos without what the user, or `--commit`, has committed."""
        events = [(each.landed_at, each, False) for each in self._landed]
        events += [(e.undone or 0, e, True) for e in self._landed if e.state is AttemptState.UNDONE]
        before, left = dict(self._in_head), []
        # Latest first. One undo takes its landings out in the opposite order.
        for _, attempt, undoes in sorted(events, key=lambda e: (-e[0], e[1].landed_at)):
            is_undone, own = attempt.state is AttemptState.UNDONE, []
            changes = attempt.work.changes
            for change in map(Change.undone, changes) if undoes else changes:
                if change.path not in self._now:
                    own += [change] * (not is_undone)
                elif self._now[change.path] != self._in_head[change.path]:
                    lacks = self._peel(change, before)
                    is_left = lacks is True if undoes else lacks is not False and not is_undone
                    own += [change] * is_left
            work = replace(attempt.work, changes=own, log="" if undoes else attempt.work.log)
            left += [replace(attempt, work=work)] * bool(own)
        return left[::-1]

    def on_head(self, groups: Iterable[Sequence[Attempt]]) -> list[Attempt]:
        files, steps = dict(self._in_head), []
        for group in groups:
            made: list[Change] = []
            for attempt in group:
                merged = self._merged(attempt, files)
                files |= {change.path: change.new for change in merged}
                made = combined(made, merged)
            log = " ".join(dict.fromkeys(each.work.log for each in group)).strip()
            work = replace(group[-1].work, changes=made, log=log, notes=[])
            steps += [replace(group[-1], work=work)] * bool(made)
        return steps

    def _peel(self, change: Change, files: _Files) -> bool | None:
        """Return whether the files lack this change, or None if that cannot be told.

        If they hold it, take it out of them, so that earlier ones can be found.
        """
        try:
            if rebase(self._objects, [change], files, exact=True):
                return True
        except ConflictError:
            return None
        with suppress(ConflictError):
            back = rebase(self._objects, [change.undone()], files, exact=True)
            files |= {each.path: each.new for each in back}
        return False

    def _merged(self, attempt: Attempt, files: _Files) -> list[Change]:
        changes = attempt.work.changes
        try:
            return rebase(self._objects, changes, files, exact=True)
        except ConflictError as error:
            paths = set(error.paths)
        with suppress(ConflictError):
            if not any(self._is_left(change) for change in changes if change.path in paths):
                rest = [change for change in changes if change.path not in paths]
                return rebase(self._objects, rest, files, exact=True)
        raise RefusedError(
            f"the change of {attempt.task} cannot be told from other edits in "
            f"{listed(sorted(paths), 5)}; commit those edits first, or commit with git"
        )

    def _is_left(self, change: Change) -> bool:
        """Whether any line that the change adds or removes differs between HEAD and the tree."""
        if change.path not in self._now:
            return True
        versions = (change.old, change.new, self._in_head[change.path], self._now[change.path])
        old, new, head, now = (
            {*self._objects.read(e).splitlines()} if e else set() for e in versions
        )
        return bool((new - old) & (now - head) or (old - new) & (head - now))


def _committed_paths(project: Project, since: str, head: str) -> set[str]:
    """Return the paths that the commits after `since` change. Without it, all commits count."""
    log = ("log", "-z", "-m", "--no-renames", "--name-only", "--format=", "--no-show-signature")
    found = project.objects.git.attempt(
        *log, "--ignore-missing", head, *[f"^{since}"] * bool(since), "--"
    )
    return {path.lstrip("\n") for path in nul_split(found.stdout)}

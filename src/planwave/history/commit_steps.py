"""Works out the commits that would put landed work on top of HEAD, one for each task."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from planwave.core.values import Attempt, Change, Entry, combined
from planwave.graph.errors import RefusedError
from planwave.graph.task import TaskId
from planwave.graph.text import listed
from planwave.workspace.git import nul_split
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.objects import Objects
from planwave.workspace.project import Project

_Files = dict[str, Entry | None]


def commit_steps(project: Project, landed: Sequence[Attempt], head: str) -> list[Attempt]:
    """Return an attempt for each commit, with its change as made on top of the commit before."""
    objects = project.objects
    changes = [change for each in landed for change in each.work.changes]
    paths = list({change.path: None for change in changes})
    in_head: _Files = dict(objects.entries(head or objects.tree({}), paths))
    left = _uncommitted(project, landed, in_head, head)
    by_task: dict[TaskId, list[Attempt]] = {}
    for each in left:
        by_task.setdefault(each.task, []).append(each)
    # A task that was done again on top of later ones may need a second commit.
    with suppress(RefusedError):
        return _on_top(objects, list(by_task.values()), in_head)
    return _on_top(objects, [[each] for each in left], in_head)


def _uncommitted(
    project: Project, landed: Sequence[Attempt], in_head: _Files, head: str
) -> list[Attempt]:
    """Return the landings without what the user, or `--commit`, has committed since."""
    touched = _committed_paths(project, landed[0].head, head) if landed and head else set()
    now = project.current(Change(path, in_head[path], None) for path in touched & in_head.keys())
    before, left = dict(in_head), []
    for attempt in reversed(landed):
        own = []
        for change in attempt.work.changes:
            is_committed = change.path in touched and (
                now[change.path] == in_head[change.path] or _peel(project.objects, change, before)
            )
            own += [change] * (not is_committed)
        left += [replace(attempt, work=replace(attempt.work, changes=own))] * bool(own)
    return left[::-1]


def _peel(objects: Objects, change: Change, files: _Files) -> bool:
    """If the files hold this change, take it out of them, so that earlier ones can be found."""
    with suppress(ConflictError):
        if not rebase(objects, [change], files, exact=True):
            back = Change(change.path, change.new, change.old)
            with suppress(ConflictError):
                files |= {c.path: c.new for c in rebase(objects, [back], files, exact=True)}
            return True
    return False


def _committed_paths(project: Project, since: str, head: str) -> set[str]:
    """Return the paths that the commits after `since` change. Without it, all commits count."""
    log = ("log", "-z", "-m", "--no-renames", "--name-only", "--format=", "--no-show-signature")
    found = project.objects.git.attempt(
        *log, "--ignore-missing", head, *[f"^{since}"] * bool(since), "--"
    )
    return {path.lstrip("\n") for path in nul_split(found.stdout)}


def _on_top(
    objects: Objects, groups: Sequence[Sequence[Attempt]], in_head: _Files
) -> list[Attempt]:
    files, steps = dict(in_head), []
    for group in groups:
        made: list[Change] = []
        for attempt in group:
            try:
                merged = rebase(objects, attempt.work.changes, files, exact=True)
            except ConflictError as error:
                raise RefusedError(
                    f"the change of {attempt.task} cannot be told from other edits in "
                    f"{listed(error.paths, 5)}; commit those edits first, or commit with git"
                ) from None
            files |= {change.path: change.new for change in merged}
            made = combined(made, merged)
        log = " ".join(dict.fromkeys(each.work.log for each in group))
        work = replace(group[-1].work, changes=made, log=log, notes=[])
        steps += [replace(group[-1], work=work)] * bool(made)
    return steps

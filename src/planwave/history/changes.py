"""Works out a task's or a plan's whole change from its landings."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from msgspec.structs import replace

from planwave.core.values import Attempt, AttemptState, Change, Entry
from planwave.graph.errors import RefusedError
from planwave.graph.task import Task
from planwave.graph.text import listed
from planwave.history.doubts import doubts_of, is_record_of
from planwave.history.journal import Journal
from planwave.history.landings import Landings
from planwave.system.state_folder import Layout
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.objects import Objects

NOT_ON_RECORD = "was not done by a run, or `clean --all` has removed the record of its change"


def present(landings: Landings, tasks: Iterable[Task]) -> list[Attempt]:
    """Return these tasks' landings in order, each without what has left the tree again."""
    found = []
    landed = ((each, task) for task in tasks for each in landings.of_task.get(task.id, ()))
    # An older plan under the same name may have used the same IDs.
    for attempt in (
        each for each, task in landed if each.is_about(task) or is_record_of(each, task)
    ):
        back = set(landings.back.get(attempt.id, ()))
        changes = [change for change in attempt.work.changes if change.path not in back]
        found.append(replace(attempt, work=replace(attempt.work, changes=changes)))
    return sorted(found, key=lambda each: each.landed_at)


def require_stored(objects: Objects, attempts: Sequence[Attempt]) -> None:
    if not objects.can_restore(change for each in attempts for change in each.work.changes):
        gone = dict.fromkeys(e.task for e in attempts if not objects.can_restore(e.work.changes))
        raise RefusedError(
            f"the change of {listed(gone)} is no longer stored: `clean --all` or git has removed "
            f"it, or .planwave/objects was deleted; use git for this"
        )


def composed(
    objects: Objects, landed: Sequence[Attempt], undone: Sequence[Attempt] = ()
) -> tuple[list[Change], list[str]]:
    """Return these landings as one change, less what others did to their files in between.

    Also return the paths where the two cannot be told apart, and which therefore hold both.
    """
    whole: dict[str, Change] = {}
    mixed = []
    for attempt in landed:
        starts = _before_undone(undone, attempt.landed_at)
        for change in attempt.work.changes:
            start = starts.get(change.path, change.old)
            so_far = whole.get(change.path) or Change(change.path, start, start)
            try:
                steps = rebase(objects, [change], {change.path: so_far.new}, exact=True)
                whole[change.path] = so_far._replace(new=steps[0].new) if steps else so_far
            except ConflictError:
                is_first = change.path not in whole
                whole[change.path] = change if is_first else so_far._replace(new=change.new)
                mixed += [change.path] * (not is_first)
    return [each for each in whole.values() if each.old != each.new], list(dict.fromkeys(mixed))


def _before_undone(undone: Sequence[Attempt], moment: float) -> dict[str, Entry | None]:
    """Return what paths held before the work that was there at this moment, and is undone now."""
    there = (each for each in undone if each.landed_at < moment < (each.undone or 0))
    newest_first = sorted(there, key=lambda each: -each.landed_at)
    return {change.path: change.old for each in newest_first for change in each.work.changes}


def plan_change(
    journal: Journal, landings: Landings, tasks: Collection[Task]
) -> tuple[list[Change], list[str]]:
    """Return the whole change of these tasks, and notes on what it lacks."""
    landed = present(landings, tasks)
    require_stored(landings.objects, landed)
    undone = journal.attempts(states=[AttemptState.UNDONE])
    changes, mixed = composed(landings.objects, landed, undone)
    notes = left_out(landings, landed, tasks)
    notes += [f"other edits cannot be told from it, and are in it, in {listed(mixed)}"] * bool(
        mixed
    )
    return changes, notes + ["nothing has landed"] * (not changes)


def left_out(landings: Landings, landed: Sequence[Attempt], tasks: Iterable[Task]) -> list[str]:
    """Say which of these tasks' work is not among their landings."""
    known = {each.task for each in landed}
    unknown = [each.id for each in tasks if each.done and not each.manual and each.id not in known]
    gone = [key for key in dict.fromkeys(e.task for e in landed) if landings.missing_change(key)]
    notes = [f"left out: {listed(unknown)}, as each {NOT_ON_RECORD}"] * bool(unknown)
    return notes + [f"left out: what is no longer in the tree of {listed(gone)}"] * bool(gone)


@contextmanager
def whole_change(
    layout: Layout, tasks: Collection[Task]
) -> Iterator[tuple[Objects, list[Change], list[str]]]:
    """Do as `plan_change` does, writing nowhere in the project. It works during a run."""
    if not layout.journal.exists():
        raise RefusedError(f"{layout.plan_file}: no run is on record, so it has no change to show")
    with doubts_of(layout) as doubts, closing(Journal(layout.journal, layout.plan_file)) as journal:
        doubts.landings.look()
        yield doubts.landings.objects, *plan_change(journal, doubts.landings, tasks)

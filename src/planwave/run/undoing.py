"""`undo`: takes landed work out of the tree again, all or nothing, and reopens its tasks."""

import os
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from planwave.core.log_entries import LogEntry
from planwave.core.values import Attempt, AttemptResult, AttemptState, Change, combined
from planwave.graph.errors import RefusedError
from planwave.graph.graph import Graph
from planwave.graph.task import TaskId
from planwave.graph.text import listed
from planwave.history.changes import NOT_ON_RECORD, present, require_stored
from planwave.history.journal import UNDO
from planwave.history.undos import finish_undo
from planwave.run.afterwards import after_run, newly_failing
from planwave.run.opening import Opened
from planwave.run.preflight import Readiness
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.objects import Objects

_ROUNDS = 3


class Undo(NamedTuple):
    tasks: Sequence[TaskId]
    """Empty for all that the latest run landed."""
    with_dependents: bool = False
    check: bool = True


class Undone(NamedTuple):
    reopened: dict[TaskId, bool]
    """Each task whose work is out, and whether it is open again."""
    paths: list[str]


def undo(ready: Readiness, asked: Undo, listener: Callable[[LogEntry], None]) -> Undone:
    """Do it, or raise PlanwaveError with nothing changed."""
    with after_run(ready, "undo", listener) as (parts, logs):
        if parts.undone and parts.undone.keys() >= {*asked.tasks}:  # it was killed near its end
            return Undone(parts.undone, [])
        if reason := parts.target.elsewhere():
            raise RefusedError(f"{reason}, or pass --branch '' to undo it in your tree")
        graph, layout = ready.store.read().graph, parts.services.layout
        landed, unrecorded = _chosen(parts, graph, asked)
        objects = parts.target.project.objects
        require_stored(objects, landed)
        own = {*unrecorded, *(each.task for each in landed)}
        others = [task for task in graph if task.done and task.id not in own]
        with parts.target.turn(parts.services.stop):
            for _ in range(_ROUNDS):
                tree = parts.target.snapshot().tree
                changes = _reversed(objects, landed, tree)
                if asked.check and (failing := newly_failing(parts, logs, others, changes)):
                    lead = "without that work, these would fail; --no-check undoes it all the same:"
                    raise RefusedError("\n  ".join([lead, *failing]))
                parts.services.stop.check()
                if not (moved := _land(parts, landed, unrecorded, changes, tree)):
                    reopened = finish_undo(layout, parts.journal, ready.store)
                    return Undone(reopened, [change.path for change in changes])
        raise RefusedError(
            f"{listed(moved, 3)} kept changing meanwhile; let it rest, and try again"
        )


def _chosen(parts: Opened, graph: Graph, asked: Undo) -> tuple[list[Attempt], list[TaskId]]:
    """Return the landings to take out, oldest first, and the dependents that have none."""
    landings = parts.doubts.landings
    landed = present(landings, map(graph.__getitem__, asked.tasks or graph.tasks))
    earlier: set[TaskId] = set()  # the tasks that were completed without the work to be undone
    if not asked.tasks:
        runs = parts.journal.runs()
        rows = (runs[-1].summary or {}).get("task_details", ()) if runs else ()
        earlier = {*landings.of_task, *(row["id"] for row in rows if row["status"] == "Completed")}
        if not (landed := [each for each in landed if runs and each.run == runs[-1].id]):
            raise RefusedError(
                "the latest run has landed nothing that is left to undo; name the tasks"
            )
    own = list(dict.fromkeys([*asked.tasks, *(each.task for each in landed)]))
    dependents = [each for each in graph.completed_dependents(own) if each not in earlier]
    if dependents and not asked.with_dependents:
        said = f"{listed(dependents)} {'is' if len(dependents) == 1 else 'are'} completed on top of"
        raise RefusedError(f"{said} {listed(own)}; add --with-dependents to undo all of them")
    for task in map(graph.__getitem__, asked.tasks):
        if not present(landings, [task]):
            fix = "to only reopen it, use `planwave task update --status pending`"
            raise RefusedError(
                f"{task.id} {NOT_ON_RECORD}; {fix}"
                if task.done
                else f"{task.id} has no landed work to undo"
            )
    landed += present(landings, map(graph.__getitem__, dependents))
    known = {each.task for each in landed}
    if unrecorded := [each for each in dependents if each not in known]:
        parts.services.log.note(f"only reopened, as no change is on record: {listed(unrecorded)}")
    return sorted(landed, key=lambda each: each.landed_at), unrecorded


def _reversed(objects: Objects, landed: Sequence[Attempt], tree: str) -> list[Change]:
    """Return the change that takes these landings out of a tree, and spares all later edits."""
    whole: list[Change] = []
    now = objects.entries(tree, list({c.path: None for e in landed for c in e.work.changes}))
    for attempt in reversed(landed):
        back = [c.undone() for c in attempt.work.changes]
        try:
            steps = rebase(objects, back, now, exact=True)
        except ConflictError as error:
            raise RefusedError(
                f"the change of {attempt.task} cannot be taken out, as the same lines of "
                f"{listed(error.paths, 5)} have changed since; undo the later task or edit too, "
                f"or use `planwave redo`"
            ) from None
        now.update({step.path: step.new for step in steps})
        whole += steps
    return combined(whole)


def _land(
    parts: Opened,
    landed: Sequence[Attempt],
    unrecorded: Sequence[TaskId],
    changes: list[Change],
    tree: str,
) -> tuple[str, ...]:
    """Land the reverse change, unless the tree is no longer this one. Then return what differs."""
    name, now, journal = f"{UNDO}{os.urandom(6).hex()}", time.time(), parts.journal
    rows = {each.id for each in landed}
    stored = [
        replace(e, undo_reopens=())
        for e in journal.attempts(states=[AttemptState.COMPLETED])
        if e.id in rows
    ]
    stored[-1].undo_reopens = tuple(unrecorded)
    journal.save_all([replace(each, undo=name, undone=now) for each in stored])
    ids = listed(dict.fromkeys(each.task for each in landed), 8)
    reverse = replace(
        landed[-1],
        work=AttemptResult(changes),
        commit_message=f"Undo {ids}\n",
        folder=f"{landed[-1].folder}/{name}",
    )
    try:
        return parts.target.land(
            [reverse], name, lambda _: parts.target.project.keep(changes), tree
        )
    except ConflictError as error:
        raise RefusedError(f"taking it out {error}; move that away, and try again") from None

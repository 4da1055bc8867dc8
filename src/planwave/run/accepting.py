"""`accept`: makes a task's kept work the one thing that a run checks and lands."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from planwave.core.identity import Identity
from planwave.core.task_run import Policy
from planwave.core.values import (
    LANDED,
    Attempt,
    AttemptResult,
    AttemptState,
    attempt_folder,
    digest,
    fingerprint,
)
from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.task import Edit, Patch, Status, Task, TaskId
from planwave.graph.text import listed
from planwave.history.changes import composed, require_stored
from planwave.history.doubts import Doubts, Kind
from planwave.history.journal import Journal
from planwave.plans.open import open_store
from planwave.run.preflight import Readiness
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.targets.base import LandingTarget


class Acceptance(NamedTuple):
    task: TaskId
    check: bool = True


class NothingToLandError(PlanwaveError):
    def __init__(self, *, lost_record: bool = False) -> None:
        super().__init__()
        self.lost_record = lost_record


def kept_work(
    ready: Readiness, asked: Acceptance, journal: Journal, target: LandingTarget, doubts: Doubts
) -> tuple[Task, AttemptResult]:
    """Return the task and the work to land for it, or raise if there is none or it cannot land."""
    assert ready.checked is not None
    plan, project = ready.checked.plan, target.project
    task, attempts = plan.graph[asked.task], journal.attempts(task=asked.task)
    if any(each.state is AttemptState.RUNNING for each in attempts):
        raise RefusedError(f"a run was killed during {task.id}; run the plan to save that work")
    if target.own_branch and (reason := target.elsewhere()):
        raise RefusedError(f"{reason}, and try again")
    with target.locked():
        found = {each.task: each for each in doubts.find(plan, remember=True) if each.holds}
    selection = ready.preflight(plan, ())
    selection.doubt({key: each.message for key, each in found.items()})
    if blockers := selection.waits_for(task):
        raise RefusedError(f"{task.id} waits for {listed(blockers)}; finish or accept that first")
    if task.id in found and found[task.id].kind is Kind.LOST_RECORD:
        raise NothingToLandError(lost_record=True)
    last = max((each for each in attempts if each.work.changes), key=_latest_news, default=None)
    if last is None or attempts[-1].work.needless:
        raise NothingToLandError
    missing = doubts.landings.missing_change(task.id)
    if last.state is AttemptState.UNDONE:
        undone = [each for each in attempts if each.state is last.state and each.undo == last.undo]
        require_stored(project.objects, undone)
        changes, log = composed(project.objects, undone)[0], last.work.log
    elif last.state in LANDED or (task.done and missing):
        changes, log = missing, f"{'' if task.log else last.work.log} Landed again.".strip()
    else:
        changes, log = last.work.changes, f"Accepted by hand. {last.work.log}".strip()
    if not project.objects.can_restore(changes):
        raise RefusedError(f"the work of {task.id} is no longer stored; run the task again")
    if forbidden := [change.path for change in changes if not ready.scope.admits(change.path)]:
        raise RefusedError(f"{task.id} changed {listed(forbidden)}, but {ready.scope.describe()}")
    try:
        with target.locked():
            merged = rebase(project.objects, changes, project.current(changes))
    except ConflictError as error:
        fix = "run the task again, or if you have done it yourself, use `planwave task update`"
        raise RefusedError(f"the work of {task.id} {error}; {fix}") from None
    if not merged and (last.state in LANDED or task.done):
        raise NothingToLandError
    files = last.work.files if last.state in LANDED else [change.path for change in changes]
    return task, AttemptResult(changes, files, log, last.work.summary)


def _latest_news(attempt: Attempt) -> tuple[float, int]:
    """Order attempts by when they began, or when an undo set their work free."""
    is_undone = attempt.state is AttemptState.UNDONE
    return (is_undone and attempt.undone) or attempt.started, attempt.id


def offer(
    ready: Readiness,
    kept: tuple[Task, AttemptResult],
    policy: Policy,
    journal: Journal,
    target: LandingTarget,
) -> None:
    """Put the work into the journal as a sound attempt, which the run then takes over."""
    (task, work), now = kept, time.time()
    folder = attempt_folder(policy.run, task.id, 1)
    if policy.in_place:
        target.write(work.changes)
        present = target.project.current(work.changes)
        work = replace(work, changes=[c._replace(new=present[c.path]) for c in work.changes])
    target.project.keep(work.changes)
    attempt = Attempt(task.id, 1, policy.run, folder, policy.tag, fingerprint(task), now)
    journal.save(
        replace(
            attempt,
            state=AttemptState.WORKED,
            ended=now,
            accepted=True,
            about=Identity.of(task),
            branch=policy.branch,
            in_place=policy.in_place,
            log_before=digest(task.log),
            work=work,
        )
    )
    if task.done:  # through a store of its own, so that the run takes it for an edit
        reopened = Edit(changed={task.id: Patch(status=Status.PENDING)})
        open_store(ready.store.path, ready.settings.plan_format).change(lambda _: reopened)

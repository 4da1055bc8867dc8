"""The end of `--prove`: runs the run's checks on the final tree, and finds what broke any."""

import math
import os
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress

from planwave.attempt.checking import stage
from planwave.attempt.commands import Commands
from planwave.attempt.isolated import Isolated
from planwave.attempt.proving import OWN_CHECK_SECONDS, check_key
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, CommandError
from planwave.attempt.trials import Trials
from planwave.core.states import Result
from planwave.core.values import Attempt, AttemptResult, Change, combined
from planwave.graph.errors import HeldError, PlanwaveError
from planwave.graph.selection import Selection
from planwave.graph.task import Task
from planwave.history.doubts import Doubt, Doubts, Kind
from planwave.plans.checks import Validation, checks_of
from planwave.workspace.checkout import Snapshot
from planwave.workspace.git import GitError
from planwave.workspace.merge import ConflictError


def check_final_tree(
    trials: Trials,
    services: Services,
    doubts: Doubts,
    known: list[Doubt],
    selection: Selection,
    run: int,
) -> list[Doubt]:
    """Return the known doubts, with those about broken checks brought up to date.

    A check that an earlier run found broken is run again too, so that mending it settles that.
    """
    doubts.landings.read_journal()
    landings = [each for attempts in doubts.landings.of_task.values() for each in attempts]
    landings.sort(key=lambda each: (each.landed_at, each.id))
    broken = {each.task for each in known if each.kind is Kind.BROKEN_CHECK}
    due = [
        (selection.graph[key], attempt)
        for key, attempt in {each.task: each for each in landings}.items()
        if (attempt.run == run or key in broken) and key not in selection.doubts
        if key in selection.graph.tasks and selection.graph[key].done
        if _checks(selection.graph[key], attempt)
    ]
    if not due:
        return known
    log, passed = services.log, _passed_on_final_tree(services)
    left = {
        task.id: [e for e in _checks(task, attempt) if check_key(e, task.id) not in passed]
        for task, attempt in due
    }
    found = {key: "" for key, checks in left.items() if not checks}

    def check(commands: Commands) -> None:
        log.note("running the tasks' checks once more, on the final tree")
        tree = _FinalTree(commands, landings)
        for task, attempt in due:
            found[task.id] = tree.fault(task, attempt, left[task.id])

    if any(left.values()):
        outcome = trials.in_workdir("final-checks", check, math.inf)  # each has its task's limit
        if outcome.result is not Result.PASSED:
            log.warn(f"the checks on the final tree did not finish: {outcome.reason}")
    try:
        doubts.note_broken(found)
    except PlanwaveError as error:
        log.warn(str(error))
    others = [e for e in known if not (e.kind is Kind.BROKEN_CHECK and e.task in found)]
    return others + [
        Doubt(k, Kind.BROKEN_CHECK, why, holds=False) for k, why in found.items() if why
    ]


def _checks(task: Task, attempt: Attempt) -> Sequence[str]:
    """Return the checks that passed when the task landed."""
    if own := attempt.work.proof.own_check:
        return [own]
    return checks_of(task).commands if attempt.validation == Validation.VERIFIED else ()


def _passed_on_final_tree(services: Services) -> set[str]:
    """Return the keys of the checks that have passed on the very files that the tree holds now."""
    passed = set()
    with suppress(PlanwaveError, OSError):  # then the checks run, and report what is wrong
        now = services.snapshot().tree
        for key, (tree, changes) in services.passed_on.items():
            with suppress(GitError):  # that snapshot has been pruned
                if not combined(map(Change.undone, changes), services.changes(tree, now)):
                    passed.add(key)
    return passed


class _FinalTree:
    def __init__(self, commands: Commands, landings: list[Attempt]) -> None:
        self._commands, self._landings = commands, landings
        self._origin: Snapshot | None = None
        self._results: dict[tuple[str, int], CommandError | None] = {}

    def fault(self, task: Task, attempt: Attempt, checks: Sequence[str]) -> str:
        """Return which of a task's checks fails and since when, or ""."""
        services = self._commands.services
        limit = task.timeout or services.settings.timeout
        own = attempt.work.proof.own_check
        commands = self._commands.limited(min(limit, OWN_CHECK_SECONDS) if own else limit)
        commands.variables = commands.variables | {"PLANWAVE_TASK_ID": str(task.id)}
        for check in checks:
            if failure := self._failure(commands, check, len(self._landings)):
                whose = "its agent's own check" if own else "its check"
                log = os.path.relpath(commands.folder / failure.outcome.log, services.layout.root)
                services.log.note(f"a check of task {task.id} fails; looking for what broke it")
                culprit = self._culprit(commands, check, attempt)
                since = f", and passed until task {culprit.task} landed" if culprit else ""
                return f"on the final tree {whose} {failure}{since} (see {log})"
        return ""

    def _culprit(self, commands: Commands, check: str, attempt: Attempt) -> Attempt | None:
        """Bisect the later landings for one before which the check passes, and after which not."""
        counts = range(self._landings.index(attempt) + 1, len(self._landings))
        if isinstance(commands.workdir, Isolated):
            with suppress(AttemptError, HeldError, ConflictError):
                passing = bisect_left(
                    counts, True, key=lambda count: bool(self._failure(commands, check, count))
                )
                return self._landings[counts[passing - 1]] if passing else None
        return None

    def _failure(self, commands: Commands, check: str, count: int) -> CommandError | None:
        """Run a check with only the first `count` landings in the tree. Tasks may share a check."""
        key = (check_key(check, commands.variables["PLANWAVE_TASK_ID"]), count)
        if key not in self._results:
            later = combined(*(each.work.changes for each in self._landings[count:]))
            stage(commands, AttemptResult([change.undone() for change in later]), self._origin)
            if isinstance(commands.workdir, Isolated):
                self._origin = commands.workdir.origin
            try:
                commands.limited(log_prefix=f"{len(self._results) + 1}-").command("check", check)
                self._results[key] = None
            except CommandError as error:
                self._results[key] = error
        return self._results[key]

"""`--prove`: runs the check that an agent names, and tries a task's checks without its change."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from planwave.attempt.checking import run_checks, stage, tracked
from planwave.attempt.commands import NO_CONNECTION, Commands, quoted
from planwave.attempt.isolated import Isolated
from planwave.attempt.spec import AttemptError, AttemptSpec, CommandError
from planwave.attempt.tests_only import tests_only
from planwave.core.values import AttemptResult, Change, Proof
from planwave.graph.errors import HeldError
from planwave.graph.regex import regex
from planwave.graph.task import TaskId
from planwave.graph.testfiles import is_test_file
from planwave.graph.text import listed
from planwave.plans.inspections import named_among, without_inspections
from planwave.plans.safe_commands import as_check
from planwave.workspace.ignored import is_cache
from planwave.workspace.merge import ConflictError

OWN_CHECK_SECONDS = 600
"""The longest that a check named by an agent may run."""
_CUT_SHORT = (124, 137, 143, -9, -15)
"""The exit codes of a command that `timeout`, or a lack of memory, has ended."""
_CANNOT_START = (126, 127)
_PATH = regex(r"(?<![^\s=])((?:\./)?\w[\w/.-]*+)(?:::[\w:.\[\]-]++)?")
_NOTHING_TO_RUN = regex(
    r"(?i)missing script|no rule to make target|no test target named|no tests ran"
    r"|no tests? (?:files )?found|\bran 0 tests"
)


def has_checks(spec: AttemptSpec, work: AttemptResult) -> bool:
    return bool(spec.checks.commands or work.proof.own_check)


def check_key(check: str, task_id: TaskId) -> str:
    """Return what tells two checks apart. Tasks share one, unless it asks whose it is."""
    return f"{task_id} {check}" if "PLANWAVE_TASK" in check else check


def check_work(commands: Commands, spec: AttemptSpec, work: AttemptResult) -> None:
    """Run a task's checks, or its agent's own. With `--prove`, try once for a proof as well."""
    began, workdir = time.monotonic(), commands.workdir
    run_checks(commands, spec.checks.commands, work)
    if not isinstance(workdir, Isolated):
        return
    if work.proof.own_check:
        _run_own_check(commands.limited(OWN_CHECK_SECONDS), workdir, work)
    for check in filter(None, (*spec.checks.commands, work.proof.own_check)):
        tree = (workdir.origin.tree, list(work.changes))
        commands.services.passed_on[check_key(check, spec.task.id)] = tree
    if spec.prove and has_checks(spec, work) and not (work.proof.check or work.proof.why_not):
        # Without the change a check may hang, as on the very bug that the change mends.
        limited = commands.limited(60 + round(5 * (time.monotonic() - began)))
        try:
            found = _Trial(limited, workdir, spec, work).failing_check()
            work.proof = replace(work.proof, check=found)
        except _NoProofError as reason:
            work.proof = replace(work.proof, why_not=str(reason))


def own_check(named: str) -> Proof:
    """Return the record of what an agent has named as its check, which may be refused unrun."""
    if not named:
        return Proof(why_not="the agent named no check")
    if not without_inspections(named):
        return _set_aside(named, "runs none of the project's code")
    # A test's name, such as test_delete_user.py, says nothing of what running it does.
    plain = _PATH.sub(lambda path: "./test" if is_test_file(path[1]) else path[0], named)
    command = named if as_check(plain, sure=True) == plain else as_check(named, sure=True)
    if not command:
        return _set_aside(named, "was not run, as it may do more than check")
    return Proof(own_check=command)


def _set_aside(command: str, why: str) -> Proof:
    return Proof(why_not=f"the agent's own check {quoted(command)} {why}")


def _run_own_check(commands: Commands, workdir: Isolated, work: AttemptResult) -> None:
    """A plain failure fails the attempt. Nothing that this check writes ever lands."""
    command = work.proof.own_check
    stage(commands, work)
    failure = _failure_of(commands, command)
    own = {change.path for change in work.changes}
    edits = [c.path for c in workdir.rewritten() if c.old and not is_cache(c.path)]
    if edits := sorted({*own.intersection(edits), *tracked(commands, workdir, edits)}):
        work.proof = _set_aside(command, f"changes {listed(edits, 3)}, so it does not count")
    elif not failure:
        return
    elif failure.ended.cut_short:
        work.proof = _set_aside(command, f"{failure.ended.cut_short} and was stopped")
    elif failure.ended.code in _CANNOT_START:
        work.proof = _set_aside(command, "needs a program that is not there")
    elif NO_CONNECTION.search(failure.outcome.output):
        work.proof = _set_aside(command, "needs a service that it cannot reach")
    else:
        raise failure.changed(reason=f"the agent's own check {failure}")


def _failure_of(commands: Commands, command: str) -> CommandError | None:
    try:
        commands.command("check", command)
    except CommandError as error:
        return error
    return None


class _NoProofError(Exception):
    """Says why the checks do not prove the change."""


class _Trial:
    """Runs checks that have just passed, on the same tree with and without the change."""

    def __init__(
        self, commands: Commands, workdir: Isolated, spec: AttemptSpec, work: AttemptResult
    ) -> None:
        self._with, self._without = commands, commands.limited(log_prefix="baseline-")
        self._origin, self._changes = workdir.origin, work.changes
        self._checks = spec.checks.commands or (work.proof.own_check,)
        self._kept = tests_only(work.changes, spec.tests, commands.services.project.objects)

    def failing_check(self) -> str:
        """Return the first check that fails without the change, and for want of it."""
        if not self._changes:
            raise _NoProofError("the task changed no file")
        if {*self._kept} == {*self._changes}:
            raise _NoProofError("the task changed only tests")
        if not (checks := list(filter(None, map(without_inspections, self._checks)))):
            raise _NoProofError("no check runs any of the project's code")
        doubts = []
        for check in checks:
            try:
                if self._proves(check):
                    return check
            except _NoProofError as doubt:
                doubts.append(doubt)
        if doubts:
            raise doubts[0]
        which = "it passes" if len(checks) == 1 else "they pass"
        same = checks == list(self._checks)
        which = which if same else f"the part that runs code, {quoted('; '.join(checks))}, passes"
        raise _NoProofError(f"{which} without the change too")

    def _proves(self, check: str) -> bool:
        kept = {change.path for change in self._kept}
        new = [c.path for c in self._changes if not c.old and c.path not in kept]
        if missing := named_among(check, new):
            raise _NoProofError(f"without the change there is no {missing[0]} to run it on")
        if not self._fails_without(check):
            return False
        # In this order, a check that passes only at first, or every other time, is found out.
        if not self._fails_without(check) or self._run(self._with, self._changes, check):
            raise _NoProofError(f"{quoted(check)} does not give the same result each time")
        return True

    def _fails_without(self, check: str) -> bool:
        if not (failure := self._run(self._without, self._kept, check)):
            return False
        ended = failure.ended
        if ended.cut_short or ended.code in _CUT_SHORT:
            raise _NoProofError(f"without the change, {quoted(check)} was stopped before its end")
        if ended.code in _CANNOT_START or _NOTHING_TO_RUN.search(failure.outcome.output):
            raise _NoProofError(f"without the change, {quoted(check)} finds nothing to run")
        return True

    def _run(
        self, commands: Commands, changes: Sequence[Change], check: str
    ) -> CommandError | None:
        try:
            # Setup has its own time limit, and runs again if what it made may be out of date.
            stage(commands, AttemptResult(list(changes)), self._origin)
        except (AttemptError, HeldError, ConflictError):
            raise _NoProofError("the project cannot be set up without the change") from None
        return _failure_of(commands, check)

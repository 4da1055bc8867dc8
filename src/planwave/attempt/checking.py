"""Runs checks and the gate on exactly the tree that would land. Workers do this too."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from functools import partial

from planwave.attempt.commands import Commands, quoted
from planwave.attempt.faults import joined
from planwave.attempt.in_place import InPlace
from planwave.attempt.isolated import Isolated
from planwave.attempt.spec import AttemptError
from planwave.core.values import AttemptResult, Change, Fault, combined
from planwave.graph.errors import HeldError
from planwave.graph.text import listed
from planwave.workspace.checkout import Snapshot
from planwave.workspace.ignored import is_cache
from planwave.workspace.lockfiles import LOCK_FILES

_ROUNDS = 3


def run_checks(commands: Commands, checks: Sequence[str], work: AttemptResult) -> None:
    """Run a task's checks. What they reformat joins its change, and is checked again."""

    def run() -> None:
        failures = []
        for command in checks:
            try:
                commands.command("check", command)
            except AttemptError as error:
                failures.append(error)
                if not work.keepable:  # or else the retry is to hear of them all
                    break
        if failures:
            raise joined(failures)

    if checks:
        _on_landing_tree(commands, work, run, "its checks", ())


def run_gate(commands: Commands, work: AttemptResult, rewritten_anyway: Collection[str]) -> None:
    """Run `--verify` in the same way. It may rewrite files that it rewrites without the task."""
    _on_landing_tree(commands, work, partial(_gate, commands), "--verify", rewritten_anyway)


def try_gate(commands: Commands, rewritten: set[str], origin: Snapshot | None = None) -> None:
    """Run `--verify` without any task's work, and add the files that it rewrites to the set."""
    if not isinstance(workdir := commands.workdir, Isolated):
        commands.setup()
        return _gate(commands)
    workdir.stage((), origin)
    _set_up(commands, workdir)
    try:
        _gate(commands)
    finally:
        rewritten.update(change.path for change in workdir.rewritten() if change.old)


def stage(commands: Commands, work: AttemptResult, origin: Snapshot | None = None) -> None:
    """Make a workspace hold what landing the work would give now, or on `origin`; set that up."""
    if not isinstance(workdir := commands.workdir, Isolated):
        return
    work.changes = workdir.stage(work.changes, origin)
    try:
        rewritten = _set_up(commands, workdir)
    except AttemptError:
        rewritten = _set_up_again(commands, workdir, work)
    if workdir.by_setup is None and any(change.old for change in rewritten):
        workdir.stage((), workdir.origin)  # to learn what setup rewrites without this work
        _set_up(commands, workdir)
        workdir.by_setup = workdir.by_setup or {}
        stage(commands, work, origin)
    else:
        work.add(_to_adopt(commands, workdir, work, rewritten, "setup", ()))


def _gate(commands: Commands) -> None:
    verify = commands.services.settings.verify
    commands.command("verify", verify, f"--verify {quoted(verify)}")


def _set_up(commands: Commands, workdir: Isolated) -> list[Change]:
    due = commands.services.settings.setup and workdir.needs_setup()
    return workdir.after_setup() if due and commands.setup() else []


def _set_up_again(commands: Commands, workdir: Isolated, work: AttemptResult) -> list[Change]:
    """Try a failed setup once more. It fails the task only if it passes without the work."""
    try:
        workdir.stage(work.changes, workdir.origin)
        return _set_up(commands, workdir)
    except AttemptError as error:
        try:
            workdir.stage((), workdir.origin)
            commands.without_task().setup()
        except AttemptError:
            raise HeldError(f"{error}; it fails without this task too, so mend that") from None
        raise error.changed(mendable=True) from None


def _on_landing_tree(
    commands: Commands,
    work: AttemptResult,
    run: Callable[[], None],
    who: str,
    rewritten_anyway: Collection[str],
) -> None:
    workdir = commands.workdir
    if not isinstance(workdir, Isolated):
        try:
            return run()
        finally:
            if isinstance(workdir, InPlace):
                workdir.measure_again(work)
    stage(commands, work)
    changes, files = work.changes, work.files
    try:
        for left in reversed(range(_ROUNDS)):
            failure = _failure_of(run, workdir, work)
            try:
                adopted = _to_adopt(
                    commands, workdir, work, workdir.rewritten(), who, rewritten_anyway
                )
            except AttemptError as error:
                raise failure or error from None
            if not (adopted and left):
                break
            work.add(adopted)  # even after a failure, as some formatters fail when they act
            stage(commands, work)
        if failure:
            raise failure
        restless = [change.path for change in adopted]
        if unstable := tracked(commands, workdir, restless):
            reason = f"{who} rewrote {listed(unstable, 5)} each time, so no version was checked"
            raise AttemptError(reason, Fault.CHECK)
        # A new file that differs each time is only output, and lands as the agent left it.
        work.changes = combined(work.changes, (c for c in changes if c.path in restless))
        if changes and not work.changes:
            raise AttemptError(f"{who} undid the whole change", Fault.CHECK)
    except AttemptError:
        work.changes, work.files = changes, files
        raise


def _failure_of(
    run: Callable[[], None], workdir: Isolated, work: AttemptResult
) -> AttemptError | None:
    try:
        run()
    except AttemptError as error:
        gone = (
            f"these ignored files do not land, so they were removed: {listed(workdir.removed, 5)}"
        )
        hints = [gone, *work.notes] if workdir.removed else []
        return error.changed(reason="; ".join([str(error), *hints]))
    return None


def _to_adopt(
    commands: Commands,
    workdir: Isolated,
    work: AttemptResult,
    rewritten: Sequence[Change],
    who: str,
    rewritten_anyway: Collection[str],
) -> list[Change]:
    """Return the rewrites that join the change. Raise if a tracked file's rewrite cannot land."""
    own = {change.path for change in work.changes}
    names = set(map(posixpath.basename, own))
    adopted, others = [], {}
    for change in (each for each in rewritten if each.old):
        lock = LOCK_FILES.get(posixpath.basename(change.path))
        if lock and lock.manifest in names:
            adopted.append(change)
        elif change.path in (workdir.by_setup or ()):
            continue
        elif change.path in own:
            adopted += [change] if change.new else []
        elif not (is_cache(change.path) or change.path in rewritten_anyway):
            others[change.path] = change
    # The user's untracked files, such as a database or a report, are a command's own business.
    adopted += map(others.__getitem__, tracked(commands, workdir, list(others)))
    further = [change.path for change in adopted if change.path not in own]
    if refused := commands.services.judge.refused(workdir.footprint, further, own):
        fix = "run it yourself and commit the result, or list the files in `always_allow`"
        reason = f"{who} rewrote {listed(refused, 5)}, which this task may not change; {fix}"
        raise AttemptError(reason, Fault.CHECK)
    return adopted


def tracked(commands: Commands, workdir: Isolated, paths: Sequence[str]) -> list[str]:
    """Return those of the paths that are in the user's commit."""
    if not (head := workdir.origin.head):
        return []
    return [path for path, e in commands.services.project.objects.entries(head, paths).items() if e]

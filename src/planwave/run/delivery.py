"""Takes work that passed into the user's tree, through the project's own gate."""

import shutil

from planwave.attempt.commands import Commands, quoted
from planwave.attempt.steps import stage
from planwave.attempt.workdir import Isolated
from planwave.core.values import (
    Attempt,
    AttemptState,
    HeldError,
    RewrittenError,
    WithdrawnError,
    fingerprint,
)
from planwave.graph.task import Task
from planwave.graph.text import listed
from planwave.run.context import Context
from planwave.workspace.landing import land
from planwave.workspace.objects import Change

_GATE_ROUNDS = 5
_REWORDED = "done to its description as it stood before an edit during the attempt"


def run_gate(commands: Commands) -> None:
    verify = commands.host.settings.verify
    commands.command("verify", verify, f"--verify {quoted(verify)}", mendable=True)


def deliver(context: Context, commands: Commands, task: Task, attempt: Attempt) -> None:
    """Land the attempt's work, or raise. Hold the context's landing turn."""
    workdir = commands.workdir
    if not isinstance(workdir, Isolated):
        if context.gated:
            run_gate(commands)
        _refuse_if_unwanted(context, task, attempt)
        attempt.state = AttemptState.LANDED
        context.journal.save(attempt)
        return
    moved: list[str] = []
    for _ in range(_GATE_ROUNDS):
        _refuse_if_unwanted(context, task, attempt)
        if context.gated and attempt.work.changes:
            stage(commands, workdir, attempt.work)
            run_gate(commands)
            _refuse_if_unwanted(context, task, attempt)
        commands.phase("landing")
        with context.tree() as project:
            if context.gated and attempt.work.changes:
                found = context.changes(workdir.origin.tree, project.snapshot().tree)
                others = context.other_runs() if found else []
                moved = [c.path for c in found if not any(o.is_bookkeeping(c.path) for o in others)]
                if moved:
                    continue  # this is no longer the tree that the gate saw
            if reason := context.keeper.elsewhere():
                raise HeldError(reason)
            _land(context, attempt)
            return
    raise HeldError(
        f"{listed(moved, 3)} kept changing during --verify; have git ignore that, or let it rest"
    )


def _refuse_if_unwanted(context: Context, task: Task, attempt: Attempt) -> None:
    context.stop.check()
    if reason := context.keeper.elsewhere():
        raise HeldError(reason)
    now = context.keeper.current(task.id)
    if now is None:
        raise WithdrawnError("the plan no longer asks for it")
    if fingerprint(now._replace(description=task.description)) != fingerprint(task):
        raise RewrittenError("the task's subject, paths or checks were edited while it ran")
    if now.description != task.description and _REWORDED not in attempt.work.notes:
        attempt.work.notes.append(_REWORDED)


def _land(context: Context, attempt: Attempt) -> None:
    def intend(merged: list[Change]) -> None:
        attempt.work.changes = merged
        context.journal.save(attempt)

    def confirm(name: str) -> None:
        attempt.state = AttemptState.LANDED
        context.journal.confirm_landing(name)

    try:
        _keep_filtered(context, attempt)
        land(context.project, str(attempt.id), attempt.work.changes, intend=intend, confirm=confirm)
    except OSError as error:
        where = error.filename2 or error.filename or "the project"
        raise HeldError(f"cannot write {where}: {error.strerror}; mend that") from None


def _keep_filtered(context: Context, attempt: Attempt) -> None:
    """What a clean filter hides from git is in no merge, and must not be lost."""
    root, kept = context.layout.root, f"{attempt.folder}/replaced"
    paths = [
        p for p in context.project.filtered(attempt.work.changes) if not (root / kept / p).exists()
    ]
    for path in paths:
        (root / kept / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(root / path, root / kept / path)
    if paths:
        attempt.work.notes.append(
            f"git filters these, so your own copies are kept in {kept}: {listed(paths)}"
        )

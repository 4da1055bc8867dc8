"""Takes work that passed into the user's tree, through the project's own gate."""

from dataclasses import replace

from planwave.graph.task import Task
from planwave.run.bench import Bench, quoted
from planwave.run.context import Context
from planwave.run.production import stage
from planwave.run.sites import Isolated
from planwave.run.work import Attempt, HeldError, RewrittenError, State, WithdrawnError, fingerprint
from planwave.workspace.landing import land
from planwave.workspace.objects import Change

_GATE_ROUNDS = 5
_REWORDED = "done to its description as it stood before an edit during the attempt"


def run_gate(bench: Bench) -> None:
    verify = bench.host.settings.verify
    bench.command("verify", verify, f"--verify {quoted(verify)}", mendable=True)


def deliver(context: Context, bench: Bench, task: Task, attempt: Attempt) -> None:
    """Land the attempt's work, or raise. Hold the context's landing turn."""
    site = bench.site
    if not isinstance(site, Isolated):
        if context.gated:
            run_gate(bench)
        _refuse_if_unwanted(context, task, attempt)
        attempt.state = State.LANDED
        context.journal.save(attempt)
        return
    for _ in range(_GATE_ROUNDS):
        _refuse_if_unwanted(context, task, attempt)
        if context.gated and attempt.work.changes:
            stage(bench, site, attempt.work)
            run_gate(bench)
            _refuse_if_unwanted(context, task, attempt)
        bench.phase("landing")
        with context.tree() as project:
            verified = context.gated and attempt.work.changes
            if verified and context.changes(site.origin.tree, project.snapshot().tree):
                continue  # the user or another run has changed the tree that the gate saw
            if reason := context.keeper.elsewhere():
                raise HeldError(reason)
            _land(context, attempt)
            return
    raise HeldError(f"the project changed during --verify {_GATE_ROUNDS} times; let it rest")


def _refuse_if_unwanted(context: Context, task: Task, attempt: Attempt) -> None:
    context.stop.check()
    if reason := context.keeper.elsewhere():
        raise HeldError(reason)
    now = context.keeper.current(task.id)
    if now is None:
        raise WithdrawnError("the plan no longer asks for it")
    if fingerprint(replace(now, description=task.description)) != fingerprint(task):
        raise RewrittenError("the task's subject, paths or checks were edited while it ran")
    if now.description != task.description and _REWORDED not in attempt.work.notes:
        attempt.work.notes.append(_REWORDED)


def _land(context: Context, attempt: Attempt) -> None:
    def intend(merged: list[Change]) -> None:
        attempt.work.changes = merged
        context.journal.save(attempt)

    def confirm(name: str) -> None:
        attempt.state = State.LANDED
        context.journal.confirm_landing(name)

    try:
        land(context.project, str(attempt.id), attempt.work.changes, intend=intend, confirm=confirm)
    except OSError as error:
        where = error.filename2 or error.filename or "the project"
        raise HeldError(f"cannot write {where}: {error.strerror}; mend that") from None

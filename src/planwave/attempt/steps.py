"""The first step of an attempt: setup, the agent, and the judgement. Workers do it too."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from planwave.agents.base import Agent, Launch, Result
from planwave.attempt.commands import Commands, quoted
from planwave.attempt.denials import judge_denials
from planwave.attempt.isolated import Isolated
from planwave.attempt.session import run_agent
from planwave.attempt.spec import AttemptError, AttemptSpec, Report
from planwave.core.values import AttemptResult
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed, one_line
from planwave.plans.base import OWN_FORMAT
from planwave.plans.markdown.report import read_report
from planwave.system import disk
from planwave.workspace.lockfiles import declares_dependencies

_ONLY_CHECKING = r"(?i)\W*(?:final )?(?:checkpoint|verify|ensure|confirm|run|check)\b"
_MAX_LOG = 4000
_MAX_SUMMARY = 8000
EDITS_GONE = (
    "\nThe previous attempt's edits are not in place after all: they conflict with newer work. "
    "You start from the project as it is now.\n"
)


def produce(
    commands: Commands,
    spec: AttemptSpec,
    agent: Agent | None,
    work: AttemptResult,
    begun: Callable[[], None],
) -> Report:
    """Run setup and the agent, and judge the result. `work` is filled in even on a failure."""
    workdir = commands.workdir
    workdir.open()
    after_setup = commands.setup()
    fits = workdir.begin(spec.earlier, after_setup=after_setup)
    restored = spec.earlier if fits and isinstance(workdir, Isolated) else ()
    if any(declares_dependencies(change.path) for change in restored):
        commands.setup()  # the earlier attempt added packages, perhaps in another workspace
    workdir.task_file.parent.mkdir(exist_ok=True)
    workdir.task_file.write_text(spec.block, encoding="utf-8", errors="replace")
    begun()
    result = Result()
    try:
        if agent is None:
            commands.command("run_command", spec.task.run_command)
        else:
            launch = Launch(workdir.path, spec.model)
            result = run_agent(
                commands, "agent", agent, launch, spec.prompt + ("" if fits else EDITS_GONE), work
            )
            work.summary = result.summary[-_MAX_SUMMARY:]
    except Exception:
        with suppress(AttemptError, PlanwaveError, OSError):
            workdir.measure(work, Report())
            workdir.keep_rest(work, Report(), commands.folder)
        raise
    report, ticked = _report(commands, spec) if agent else (Report(), False)
    workdir.measure(work, report)
    if agent is None:
        report = Report("Completed", f"Ran {quoted(spec.task.run_command)}", "none")
    elif ticked:
        report = report.or_else(_as_ticked(spec, work))
    work.log = one_line(report.log, _MAX_LOG)
    workdir.keep_rest(work, report, commands.folder)
    try:
        work.notes += judge_denials(result, workdir.path, spec.footprint, work.files)
        work.notes += commands.services.judge.judge(spec.footprint, report, work.files)
    except AttemptError as error:
        hints = [f"it was denied {listed(result.denied)}"] if result.denied else []
        hints += [outside_note(work.outside)] if work.outside else []
        raise AttemptError("; ".join([str(error), *hints, *work.notes])) from None
    return report


def outside_note(paths: Sequence[str]) -> str:
    return f"changed in the project itself, and not in the agent's workspace: {listed(paths, 10)}"


def _as_ticked(spec: AttemptSpec, work: AttemptResult) -> Report:
    """The rest of the report of an agent that ticked its task, as the plan's own tool has it do."""
    # A tick alone is no reason to pass a task that changed nothing.
    asks_to_check = spec.checks.commands or re.match(_ONLY_CHECKING, spec.task.subject)
    only_checks = asks_to_check and not spec.footprint.paths
    files = listed(work.files) or ("none" if only_checks else "not given")
    return Report("Completed", work.summary or "The agent ticked the task.", files)


def _report(commands: Commands, spec: AttemptSpec) -> tuple[Report, bool]:
    """Return what the agent reported, and whether it ticked its task in another tool's plan.

    The task file goes first. What it lacks may have been said in the plan, or in a copy of it.
    """
    report = Report()
    with suppress(PlanwaveError):
        text = disk.read_bytes(commands.workdir.task_file)
        (commands.folder / "report.md").write_bytes(text)
        report = Report(*read_report(text.decode("utf-8-sig", errors="replace")))
    if report.status and report.log and report.files:
        return report, False
    in_plan = commands.workdir.report(spec).or_else(
        commands.services.reported_in_plan(spec.task.id)
    )
    ticked = spec.plan_format != OWN_FORMAT and in_plan.status == "Completed"
    return report.or_else(in_plan), ticked

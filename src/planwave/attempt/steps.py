"""The part of an attempt that is paid for: setup, the agent, and the judgement of what it did."""

from collections.abc import Callable
from contextlib import suppress

from planwave.agents.base import Agent, Launch
from planwave.attempt.commands import Commands, quoted
from planwave.attempt.workdir import Isolated
from planwave.core.values import AttemptError, AttemptResult, AttemptSpec, Report
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed, one_line
from planwave.plans.base import OWN_FORMAT
from planwave.plans.markdown.report import read_report
from planwave.system import disk
from planwave.workspace.lockfiles import declares_dependencies

_MAX_LOG = 4000
_MAX_SUMMARY = 8000
EDITS_GONE = (
    "\nThe previous attempt's edits are not in place after all: they conflict with newer work. "
    "You start from the project as it is now.\n"
)


def produce(
    commands: Commands,
    order: AttemptSpec,
    agent: Agent | None,
    work: AttemptResult,
    begun: Callable[[], None],
) -> Report:
    """Fill in `work`, also when the attempt fails, so that its diff can be kept."""
    workdir = commands.workdir
    workdir.open()
    if order.plan_format != OWN_FORMAT:
        workdir.provide([commands.host.layout.plan_file, *order.documents])
    after_setup = commands.setup()
    fits = workdir.begin(order.earlier, after_setup=after_setup)
    restored = order.earlier if fits and isinstance(workdir, Isolated) else ()
    if any(declares_dependencies(change.path) for change in restored):
        commands.setup()  # the earlier attempt added packages, perhaps in another workspace
    workdir.task_file.parent.mkdir(exist_ok=True)
    workdir.task_file.write_text(order.block, encoding="utf-8", errors="replace")
    begun()
    denied: tuple[str, ...] = ()
    try:
        if agent is None:
            commands.command("run_command", order.task.run_command)
        else:
            launch = Launch(workdir.path, order.model)
            result = commands.agent(
                "agent", agent, launch, order.prompt + ("" if fits else EDITS_GONE), work
            )
            work.summary, denied = result.summary[-_MAX_SUMMARY:], result.denied
    except Exception:
        with suppress(AttemptError, PlanwaveError, OSError):
            workdir.measure(work, Report())
        raise
    report, ticked = _report(commands, order) if agent else (Report(), False)
    workdir.measure(work, report)
    if agent is None:
        report = Report("Completed", f"Ran {quoted(order.task.run_command)}", "none")
    elif ticked:
        report = report.or_else(_as_ticked(order, work))
    work.log = one_line(report.log, _MAX_LOG)
    workdir.keep_ignored(work, report, commands.folder)
    try:
        work.notes += commands.host.judge.judge(order.footprint, report, work.files)
    except AttemptError as error:
        hints = [f"it was denied {listed(denied)}"] if denied else []
        raise AttemptError("; ".join([str(error), *hints, *work.notes])) from None
    return report


def stage(commands: Commands, workdir: Isolated, work: AttemptResult) -> None:
    """Make the workspace hold exactly what landing finished work would produce now."""
    workdir.mark_dirty()  # or the agent's empty folders would stay, though they do not land
    workdir.open()
    work.changes = workdir.put(work.changes)
    commands.setup()


def run_checks(commands: Commands, order: AttemptSpec) -> None:
    for command in order.checks.commands:
        commands.command("check", command, mendable=True)


def _as_ticked(order: AttemptSpec, work: AttemptResult) -> Report:
    """The rest of the report of an agent that ticked its task, as the plan's own tool has it do."""
    # A tick alone is no reason to pass a task that changed nothing.
    only_checks = order.checks.commands and not order.footprint.paths
    files = listed(work.files) or ("none" if only_checks else "not given")
    return Report("Completed", work.summary or "The agent ticked the task.", files)


def _report(commands: Commands, order: AttemptSpec) -> tuple[Report, bool]:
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
    in_plan = commands.workdir.report(order).or_else(commands.host.reported_in_plan(order.task.id))
    ticked = order.plan_format != OWN_FORMAT and in_plan.status == "Completed"
    return report.or_else(in_plan), ticked

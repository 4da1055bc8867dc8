"""The part of an attempt that is paid for: setup, the agent, and the judgement of what it did."""

from collections.abc import Callable
from contextlib import suppress

from planwave.agents.base import Agent, Launch
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed, one_line
from planwave.plans import disk
from planwave.plans.base import OWN_FORMAT
from planwave.plans.markdown.report import read_report
from planwave.run.bench import Bench, quoted
from planwave.run.sites import Isolated
from planwave.run.work import AttemptError, Order, Report, Work
from planwave.workspace.lockfiles import declares_dependencies

_MAX_LOG = 4000
_MAX_SUMMARY = 8000
EDITS_GONE = (
    "\nThe previous attempt's edits are not in place after all: they conflict with newer work. "
    "You start from the project as it is now.\n"
)


def produce(
    bench: Bench, order: Order, agent: Agent | None, work: Work, begun: Callable[[], None]
) -> Report:
    """Fill in `work`, also when the attempt fails, so that its diff can be kept."""
    site = bench.site
    site.open()
    if order.plan_format != OWN_FORMAT:
        site.provide([bench.host.layout.plan_file, *order.documents])
    after_setup = bench.setup()
    fits = site.begin(order.earlier, after_setup=after_setup)
    restored = order.earlier if fits and isinstance(site, Isolated) else ()
    if any(declares_dependencies(change.path) for change in restored):
        bench.setup()  # the earlier attempt added packages, perhaps in another workspace
    site.task_file.parent.mkdir(exist_ok=True)
    site.task_file.write_text(order.block, encoding="utf-8", errors="replace")
    begun()
    denied: tuple[str, ...] = ()
    try:
        if agent is None:
            bench.command("run_command", order.task.run_command)
        else:
            launch = Launch(site.path, order.model)
            result = bench.agent(
                "agent", agent, launch, order.prompt + ("" if fits else EDITS_GONE), work
            )
            work.summary, denied = result.summary[-_MAX_SUMMARY:], result.denied
    except Exception:
        with suppress(AttemptError, PlanwaveError, OSError):
            site.measure(work, Report())
        raise
    report, ticked = _report(bench, order) if agent else (Report(), False)
    site.measure(work, report)
    if agent is None:
        report = Report("Completed", f"Ran {quoted(order.task.run_command)}", "none")
    elif ticked:
        report = report.or_else(_as_ticked(order, work))
    work.log = one_line(report.log, _MAX_LOG)
    site.keep_ignored(work, report, bench.folder)
    try:
        work.notes += bench.host.judge.judge(order.footprint, report, work.files)
    except AttemptError as error:
        hints = [f"it was denied {listed(denied)}"] if denied else []
        raise AttemptError("; ".join([str(error), *hints, *work.notes])) from None
    return report


def stage(bench: Bench, site: Isolated, work: Work) -> None:
    """Make the workspace hold exactly what landing finished work would produce now."""
    site.disturb()  # or the agent's empty folders would stay, though they do not land
    site.open()
    work.changes = site.put(work.changes)
    bench.setup()


def run_checks(bench: Bench, order: Order) -> None:
    for command in order.checks.commands:
        bench.command("check", command, mendable=True)


def _as_ticked(order: Order, work: Work) -> Report:
    """The rest of the report of an agent that ticked its task, as the plan's own tool has it do."""
    # A tick alone is no reason to pass a task that changed nothing.
    only_checks = order.checks.commands and not order.footprint.paths
    files = listed(work.files) or ("none" if only_checks else "not given")
    return Report("Completed", work.summary or "The agent ticked the task.", files)


def _report(bench: Bench, order: Order) -> tuple[Report, bool]:
    """Return what the agent reported, and whether it ticked its task in another tool's plan.

    The task file goes first. What it lacks may have been said in the plan, or in a copy of it.
    """
    report = Report()
    with suppress(PlanwaveError):
        text = disk.read_bytes(bench.site.task_file)
        (bench.folder / "report.md").write_bytes(text)
        report = Report(*read_report(text.decode("utf-8-sig", errors="replace")))
    if report.status and report.log and report.files:
        return report, False
    in_plan = bench.site.report(order).or_else(bench.host.reported_in_plan(order.task.id))
    ticked = order.plan_format != OWN_FORMAT and in_plan.status == "Completed"
    return report.or_else(in_plan), ticked

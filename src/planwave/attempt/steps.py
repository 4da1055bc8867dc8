"""The first step of an attempt: setup, the agent, and the judgement. Workers do it too."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from planwave.agents.base import Result
from planwave.attempt.commands import Commands, quoted
from planwave.attempt.denials import judge_denials
from planwave.attempt.doers import Doers
from planwave.attempt.isolated import Isolated
from planwave.attempt.judge import is_complete, question_in
from planwave.attempt.kept_work import fitted
from planwave.attempt.proving import own_check
from planwave.attempt.session import AgentRun
from planwave.attempt.spec import AttemptError, AttemptSpec, Report
from planwave.core.values import AttemptResult, Fault, Proof
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed, one_line
from planwave.plans.base import OWN_FORMAT
from planwave.plans.markdown.report import read_check, read_report
from planwave.system import disk
from planwave.system.processes import StoppedError
from planwave.workspace.lockfiles import declares_dependencies

_ONLY_CHECKING = r"(?i)\W*(?:final )?(?:checkpoint|verify|ensure|confirm|run|check)\b"
_MAX_LOG = 4000
_MAX_SUMMARY = 8000


def produce(
    commands: Commands,
    spec: AttemptSpec,
    doers: Doers,
    work: AttemptResult,
    save: Callable[[], None],
) -> Report:
    """Run setup and the agent, and judge the result. `work` is filled in even on a failure.

    `save` is called before each process of the agent, so that a killed run's can be counted.
    """
    workdir = commands.workdir
    spec = _prepare(commands, spec)

    def begun() -> None:
        keeps = doers.first.agent.keeps_work if doers.first else False
        work.keepable = keeps if spec.keeps_work is None else spec.keeps_work
        work.started, work.log, work.set_aside = True, spec.earlier_log, spec.set_aside
        save()

    run = doers.first and AgentRun(commands, "agent", work, doers.first, doers.fallback, begun)
    failure = None
    try:
        if run:
            run.finish(spec.prompt, spec.follow_up, spec.session)
        else:
            begun()
            commands.command("run_command", spec.task.run_command)
    except (AttemptError, PlanwaveError, OSError, StoppedError) as error:
        failure = error
    commands.services.end_claims(commands.guarded_file)
    if not work.started:
        assert failure is not None
        raise failure
    report, ticked, result = Report(), False, run.result if run else Result()
    work.summary = result.summary[-_MAX_SUMMARY:]
    with suppress(*(AttemptError, PlanwaveError, OSError) if failure else ()):
        report, ticked = _report(commands, spec) if run else (report, ticked)
        workdir.measure(work, report)
        if not (run or failure):
            report = Report("Completed", f"Ran {quoted(spec.task.run_command)}", "none")
        elif ticked:
            report = report.or_else(_as_ticked(spec, work))
        workdir.keep_rest(work, report, commands.folder)
    if failure and not isinstance(failure, AttemptError):
        raise failure
    work.log = with_earlier(spec.earlier_log, report.log)
    work.proof = own_check(report.check) if spec.asks_for_check else Proof()
    if question := question_in(report, work.summary):
        raise question
    if isinstance(failure, AttemptError) and not (run and run.was_idle and is_complete(report)):
        broke_off = run and failure.outcome.fault is Fault.AGENT and not report.log
        raise failure.changed(fruitless=bool(broke_off) and {*work.changes} == {*spec.earlier})
    work.notes += [f"{failure} after its report, and was stopped"] * bool(failure)
    try:
        work.notes += judge_denials(result, workdir.seen, spec.footprint, work.files)
        work.notes += commands.services.judge.judge(spec, report, work)
    except AttemptError as error:
        hints = [f"it was denied {listed(result.denied)}"] if result.denied else []
        hints += [outside_note(work.outside)] if work.outside else []
        raise error.changed(reason="; ".join([str(error), *hints, *work.notes])) from None
    return report


def _prepare(commands: Commands, spec: AttemptSpec) -> AttemptSpec:
    """Set the workdir up, with the earlier work in it. Return the spec with what fits of that."""
    workdir = commands.workdir
    workdir.open()
    try:
        after_setup = workdir.needs_setup() and commands.setup()
    except AttemptError as error:
        raise error.changed(fruitless=True) from None
    restores = isinstance(workdir, Isolated) and bool(spec.earlier)
    if isinstance(workdir, Isolated) and restores:
        spec = fitted(commands.services, spec, workdir.origin.tree)
    workdir.begin(spec.earlier, after_setup=after_setup)
    if restores and any(declares_dependencies(change.path) for change in spec.earlier):
        # The earlier attempt added packages. If it broke the manifest, only its agent can mend it.
        with suppress(AttemptError):
            commands.setup()
    workdir.task_file.parent.mkdir(exist_ok=True)
    workdir.task_file.write_text(spec.block, encoding="utf-8", errors="replace")
    return spec


def with_earlier(earlier: str, log: str) -> str:
    """Return the log of all the attempts that made the work. The first and the last always stay."""
    log = one_line(log, _MAX_LOG)
    if earlier in log or log in earlier:
        return max(log, earlier, key=len)
    return f"{one_line(earlier, _MAX_LOG)} Then: {log}"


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
        said = text.decode("utf-8-sig", errors="replace")
        report = Report(*read_report(said, spec.block), read_check(said, spec.block))
    if report.status and report.log and report.files:
        return report, False
    in_plan = commands.workdir.report(spec).or_else(
        commands.services.reported_in_plan(spec.task.id)
    )
    ticked = spec.plan_format != OWN_FORMAT and in_plan.status == "Completed"
    return report.or_else(in_plan), ticked

"""The end of a run: writes the summary, whatever happened, and works out the exit code."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from planwave.attempt.services import RunLog, Services
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.machine import RunMachine
from planwave.core.status import Stage, standings
from planwave.core.tally import Tally
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Patch, Status
from planwave.history.doubts import Doubt
from planwave.history.journal import Journal
from planwave.history.needs import Need, needs_you
from planwave.run.preflight import Readiness
from planwave.run.summary import summarise, summary_path
from planwave.system import disk
from planwave.workspace.targets.base import LandingTarget

INTERRUPTED = 130


class Ending(Struct):
    summary: dict[str, Any]
    summary_path: Path | None
    """None if it could not be written."""
    interrupted: bool
    in_place: bool
    problems: list[str] = field(default_factory=list)
    """What went wrong with the run as a whole."""
    needs: list[Need] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return INTERRUPTED
        return int(
            bool(self.problems) or self.summary["tasks_completed"] < self.summary["tasks_total"]
        )


def conclude(
    ready: Readiness,
    machine: RunMachine,
    tally: Tally,
    journal: Journal,
    target: LandingTarget,
    services: Services,
    problems: list[str],
    doubts: list[Doubt],
) -> Ending:
    log, interrupted = services.log, machine.stopping or services.stop.requested
    run, word = machine.policy.run, "interrupted" if interrupted else "finished"
    unrecorded = [(key, _stage_of(patch)) for key, patch in machine.plan.unwritten.items()]
    # The summary says what `status` will say once the run has ended.
    tally.add(LogEntry(EntryKind.RUN_ENDED, word, details={"unrecorded": unrecorded}))
    cut_short = word if interrupted else next(iter(problems), "")
    selection = machine.plan.view.selection
    found = whole = standings(selection, tally, live=False)
    if len(selection.selected) < len(selection.graph):  # what earlier runs left needs the user too
        whole = standings(
            replace(selection, selected=list(selection.graph.tasks)), tally, live=False
        )
    needs = needs_you(ready.layout, selection, whole, doubts)
    summary = summarise(ready, machine, found, needs, journal, cut_short)
    path, own_copy = summary_path(ready)[0], _own_copy(ready, run)
    written: Path | None = path
    text = disk.json_bytes(summary)
    try:
        warn_of_clash(ready, run, target, log)
        with suppress(PlanwaveError, OSError):
            journal.end_run(run, summary)
            own_copy.parent.mkdir(parents=True, exist_ok=True)
            disk.replace(own_copy, text)
        left = target.elsewhere() or target.project.plan_is_away
        if left and _belongs_to_a_branch(target, path):
            written = own_copy
        else:
            with disk.locked(path.parent):
                disk.replace(path, text)
    except (PlanwaveError, OSError) as error:
        written = None
        problems.append(f"the summary was not written: {error}")
    ending = Ending(summary, written, interrupted, ready.in_place, problems, needs)
    details = {"exit_code": ending.exit_code, "problems": problems, "unrecorded": unrecorded}
    details["needs_you"] = [each._asdict() for each in needs]
    details |= {key: summary[key] for key in ("tasks_total", "tasks_completed")}
    log.tell(LogEntry(EntryKind.RUN_ENDED, word, details=details))
    return ending


def warn_of_clash(ready: Readiness, run: int, target: LandingTarget, log: RunLog) -> None:
    """Warn if another plan's summary has, or will have, the same path."""
    path, own = summary_path(ready)[0], ready.layout.plan_file
    other = own
    with suppress(PlanwaveError, AttributeError):
        other = disk.read_json(path).get("plan_file", own)
    if other == own:
        other = next(
            (e.plan_file for e in target.other_runs() if e.plan.parent == path.parent), own
        )
    if other != own:
        log.warn(
            f"{disk.shown(path)} is also the summary of {other}, and the last run to end "
            f"overwrites it; keep the plans in separate folders, "
            f"or read {disk.shown(_own_copy(ready, run))}"
        )


def _stage_of(patch: Patch) -> Stage:
    if patch.status is Status.COMPLETED:
        return Stage.COMPLETED
    return Stage.FAILED if patch.failed else Stage.INTERRUPTED


def _belongs_to_a_branch(target: LandingTarget, path: Path) -> bool:
    """Whether writing there after a switch would change the other branch, or bar the way back."""
    repository = target.project.repository
    return not path.parent.exists() or any(
        repository.holds(e, path) for e in ("HEAD", target.start)
    )


def _own_copy(ready: Readiness, run: int) -> Path:
    return ready.layout.run_folder(run) / "summary.json"

"""Decides whether an agent's work is sound, from its report and from what really changed."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from planwave.attempt.spec import AttemptError, AttemptSpec, Report
from planwave.core.values import AttemptResult, Fault
from planwave.graph.selection import Footprint
from planwave.graph.task import Status
from planwave.graph.text import listed, one_line
from planwave.graph.touches import covers
from planwave.plans import values
from planwave.plans.inference import mentioned_paths
from planwave.plans.scope import Scope
from planwave.system.places import TASK_FILE
from planwave.system.state_folder import Layout
from planwave.workspace.lockfiles import LOCK_FILES


class Judge(Struct, frozen=True):
    layout: Layout
    scope: Scope
    always_allow: tuple[str, ...]

    def judge(self, spec: AttemptSpec, report: Report, work: AttemptResult) -> list[str]:
        """Raises AttemptError with every fault at once. Returns notes on a pass."""
        footprint, paths = spec.footprint, work.files
        strays = self.strays(footprint, paths)
        faults = [(Fault.REPORT, _report_fault(report))]
        unchanged = not paths and not self._may_change_nothing(footprint, report)
        says_so = values.is_nothing(report.files) and not (spec.task.run_command or work.outside)
        work.needless = unchanged and says_so and is_complete(report)
        if unchanged and not work.needless:
            faults.append((Fault.NO_CHANGE, "no file was changed"))
        if forbidden := [path for path in paths if not self.scope.admits(path)]:
            said = f"{listed(forbidden, 10)} changed, but {self.scope.describe()}"
            faults.append((Fault.SCOPE, said))
        if strays and not footprint.inferred:
            declared = listed(footprint.paths, 10)
            said = f"files outside `touches` [{declared}] changed: {listed(strays, 10)}"
            faults.append((Fault.SCOPE, said))
        if found := [each for each in faults if each[1]]:
            raise AttemptError(", and ".join(said for _, said in found), found[0][0])
        if strays and footprint.paths:
            return [f"changed beyond its inferred paths: {listed(strays, 10)}"]
        return []

    def refused(self, footprint: Footprint, paths: Sequence[str], own: Iterable[str]) -> list[str]:
        """Return those of these paths that may not join a change to the paths in `own`."""
        strays = () if footprint.inferred else set(self.strays(footprint, [*paths, *own]))
        return [path for path in paths if path in strays or not self.scope.admits(path)]

    def strays(self, footprint: Footprint, paths: Sequence[str]) -> list[str]:
        """The paths that the footprint does not account for."""
        outside = [path for path in paths if not covers(footprint.paths + self.always_allow, path)]
        within = set(paths).difference(outside)
        return [path for path in outside if not _goes_with_manifest(path, footprint, within)]

    def _may_change_nothing(self, footprint: Footprint, report: Report) -> bool:
        if not footprint.inferred:
            return not footprint.paths
        if values.is_nothing(report.files):
            return True
        named = mentioned_paths(report.files, self.layout.root)
        own = (self.layout.plan.name, TASK_FILE)
        return bool(named) and all(
            self.layout.is_bookkeeping(path) or posixpath.basename(path) in own for path in named
        )


def is_complete(report: Report) -> bool:
    return not _report_fault(report)


def question_in(report: Report, summary: str) -> AttemptError | None:
    """Return the question of an agent that reported `Blocked`."""
    if not re.match(r"(?i)\W*blocked\b", report.status):
        return None
    beside = re.sub(r"(?i)^\W*blocked\W*", "", report.status)
    question = one_line(report.log or beside or summary[-1000:], 4000) or "It gave no reason."
    return AttemptError(_report_fault(report), Fault.QUESTION, question=question)


def _report_fault(report: Report) -> str:
    if not report.status:
        return "the agent did not set its task's status to Completed"
    if values.read_status(report.status) != (Status.COMPLETED, ""):
        why = f": {one_line(report.log, 500)}" if report.log else ""
        return f'the agent reported "{one_line(report.status, 60)}"{why}'
    given = {"log": report.log, "files edited/created": report.files.strip("[]` ")}
    empty = [f"`{name}`" for name, text in given.items() if not text]
    return f"the agent left {' and '.join(empty)} empty in its task block" if empty else ""


def _goes_with_manifest(path: str, footprint: Footprint, changed: set[str]) -> bool:
    """In a workspace of several packages, the one lock file is above their manifests."""
    folder, name = posixpath.split(path)
    if name not in LOCK_FILES:
        return False
    manifest = LOCK_FILES[name].manifest
    below = f"{folder}/" if folder else ""
    return covers(footprint.paths, posixpath.join(folder, manifest)) or any(
        other.startswith(below) and posixpath.basename(other) == manifest for other in changed
    )

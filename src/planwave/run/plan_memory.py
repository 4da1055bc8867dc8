"""Lets a run with `--branch` go on while git has its plan put away, as by a switch or a stash.

What the run would write meanwhile is written once the plan is back, or else by the next run.
"""

import time
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from planwave.attempt.services import RunLog
from planwave.core.values import Attempt, AttemptState, digest, fingerprint
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Patch, Status, Task, TaskId
from planwave.graph.text import listed
from planwave.history.findings import Finding, Findings
from planwave.history.journal import Journal
from planwave.history.landings import Landings
from planwave.plans.base import OWN_FORMAT, Plan
from planwave.plans.preflight import Preflight
from planwave.system import disk
from planwave.system.encoding import decode, encode
from planwave.system.state_folder import Layout
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.git import Git


class PlanAwayError(Exception):
    """The file at the plan's path is not the plan that the run was working from."""


class PlanMemory:
    def __init__(self, layout: Layout, project: BranchProject, plan: Plan, log: RunLog) -> None:
        self._layout, self._project, self._log = layout, project, log
        self._file = layout.state / "unwritten" / f"{layout.key}.json"
        self._earlier: dict[str, float] = {}
        """The tasks whose record the plan may lack, each with the time up to which that holds."""
        with suppress(OSError, ValueError):
            self._earlier = decode(self._file.read_bytes(), dict[str, float])
        self.owed: dict[TaskId, Patch] = {}
        """What is to be written when the plan is back."""
        self.saw(plan, {}, is_new=True)

    @property
    def is_away(self) -> bool:
        return self._project.plan_is_away

    def saw(self, plan: Plan, written: Mapping[TaskId, Task | None], *, is_new: bool) -> None:
        """Remember the plan as it is on the disk, with all that was owed written into it."""
        if is_new:
            self._tasks = dict(plan.graph.tasks)
        self._tasks |= {key: task for key, task in written.items() if task}
        self._home = self._project.repository.branch()
        if self.is_away:
            self._project.plan_is_away, self.owed = False, {}
            self._store(self._earlier)
            self._log.note("the plan is back, and up to date")

    def require(self, plan: Plan | None) -> None:
        """Raise PlanAwayError if git has put the plan away. None is one that cannot be read."""
        if plan is not None and not self._lacks_marks(plan):
            return
        if not self.is_away:
            if not self._is_gits_doing(is_read=plan is not None):
                return
            self._project.plan_is_away = True
            self._log.note("git has put the plan away, so the run goes on from it as it last was")
        raise PlanAwayError

    def write(self, patches: Mapping[TaskId, Patch]) -> dict[TaskId, Task | None]:
        """Put off these patches, and return their tasks as they would be after them."""
        if patches or not self.owed:
            marked = (key for key, task in self._tasks.items() if task.status is not Status.PENDING)
            now = dict.fromkeys(map(str, [*marked, *self.owed, *patches]), time.time())
            self._store(self._earlier | now)
        self.owed |= patches
        return {key: self.task(key) for key in patches}

    def task(self, task_id: TaskId) -> Task | None:
        task, patch = self._tasks.get(task_id), self.owed.get(task_id)
        if task is None or patch is None:
            return task
        return task._replace(
            status=patch.status or task.status,
            failed=bool(patch.failed),
            shelved=patch.shelved or "",
            log="\n".join(filter(None, (task.log, patch.log_entry))),
        )

    def warn_of_owed(self) -> None:
        if self.owed:
            said = f"the plan is put away, so it does not say what became of {listed(self.owed)}"
            self._log.warn(f"{said}; once it is back, the next run records that")

    def reopen_attempts(self, checked: Preflight, journal: Journal, landings: Landings) -> None:
        """Have this run record the attempts that an earlier one could not write into the plan."""
        if not self._earlier:
            return
        landings.look()
        plan, named, findings = checked.plan, checked.named, Findings(self._layout).read()
        for task in (each for each in plan.graph if str(each.id) in self._earlier):
            last = next(reversed(journal.attempts(task=task.id)), None)
            if last and last.fingerprint != fingerprint(task):
                continue  # this is another version of the plan, and the right one may come back
            if last and last.started <= self._earlier[str(task.id)] and not task.done:
                if last.state is not AttemptState.COMPLETED:
                    journal.save(replace(last, marked=True))
                elif landings.missing_change(task.id):
                    continue
                elif task.id not in named and not _was_reopened(plan, task, last, findings):
                    journal.save(replace(last, state=AttemptState.LANDED))
            del self._earlier[str(task.id)]
        self._store(self._earlier)

    def _lacks_marks(self, plan: Plan) -> bool:
        """Whether it is another plan, or a task has lost its mark. A reopened one keeps its log."""
        if {task.subject for task in plan.graph}.isdisjoint(
            e.subject for e in self._tasks.values()
        ):
            return True
        for old in (each for each in self._tasks.values() if each.status is not Status.PENDING):
            new = plan.graph.tasks.get(old.id)
            if new is None:
                return True
            has_trace = old.done and plan.format == OWN_FORMAT and new.log and new.log == old.log
            if new.status is Status.PENDING and not has_trace:
                return True
        return False

    def _is_gits_doing(self, *, is_read: bool) -> bool:
        """Whether the user has switched branch, stashed the plan, or has it as in their index."""
        repository = self._project.repository
        assert repository.git_dir is not None
        for _ in range(100):  # git writes the files first, and the index and HEAD after them
            if not (repository.git_dir / "index.lock").exists():
                break
            time.sleep(0.02)
        if repository.branch() != self._home:
            return True
        if not is_read:  # as after `git stash -u`
            return repository.holds("refs/stash^3", self._layout.plan)
        git = Git(repository.root).using(GIT_OPTIONAL_LOCKS="0", GIT_LITERAL_PATHSPECS="1")
        status = git.attempt("status", "--porcelain", "--ignored", "--", self._layout.plan_file)
        unstaged = any(line[1:2] != b" " for line in status.stdout.splitlines())
        return status.returncode == 0 and not unstaged

    def _store(self, tasks: Mapping[str, float]) -> None:
        with suppress(PlanwaveError, OSError):  # a full disk is reported by the writes that matter
            self._file.parent.mkdir(exist_ok=True)
            with disk.locked(self._file.parent):
                disk.replace(self._file, encode(tasks).encode())


def _was_reopened(plan: Plan, task: Task, last: Attempt, findings: Mapping[str, Finding]) -> bool:
    finding = findings.get(str(task.id))
    if finding and finding.landing == last.id and finding.word == "pending":
        return True
    return plan.format == OWN_FORMAT and bool(task.log) and digest(task.log) != last.log_before

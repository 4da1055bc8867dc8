"""What is left to do, kept in step with a plan that may be edited at any moment."""

from collections import defaultdict

from planwave.attempt.workdir import declared
from planwave.core.values import without_progress
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import errors
from planwave.graph.scheduler import Job, Scheduler
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.plans.base import Plan
from planwave.run.context import Context
from planwave.run.specs import Progress


class Agenda:
    def __init__(self, context: Context) -> None:
        ready = context.ready
        assert ready.checked is not None
        self.checked = ready.checked
        """The preflight of the last plan that was sound."""
        self.progress: dict[TaskId, Progress] = defaultdict(Progress)
        self.scheduler = Scheduler([], ready.slots, ready.settings.schedule)
        self.invalid = ""
        """Why nothing may start until the plan is mended."""
        self._context = context
        self._named = list(ready.checked.named)
        self._seen: Plan | None = None
        self._faults: dict[TaskId, str] = {}
        self._unsound = ""
        self._paused: set[str] = set()
        self._stale = True

    def sync(self) -> None:
        """Take in whatever has changed since the last call."""
        try:
            plan = self._context.keeper.refresh()
            if plan is not self._seen:
                self._unsound = self._review(plan)
            self._set_invalid(self._unsound)
        except PlanwaveError as error:
            self._set_invalid(str(error))
        if (paused := set(self._context.pauses.active())) != self._paused:
            self._paused, self._stale = paused, True
        if self._stale and not self.invalid:
            self.scheduler.replan(self._jobs())
            self._stale = False

    @property
    def paused(self) -> bool:
        return bool(self._paused)

    @property
    def only_lacks_completions(self) -> bool:
        """Whether `sync` would do nothing but record the tasks that have just completed."""
        context = self._context
        ended = context.keeper.unwritten
        if self._stale or self.invalid or not ended or self._paused or context.pauses.active():
            return False
        if self.checked.plan.implies_order:
            return False
        completed = all(self.progress[each].completed for each in ended)
        return completed and context.keeper.still_holds(self.checked.plan)

    def put_back(self, task_id: TaskId) -> None:
        """Free the task's slot, and let it start again when it may."""
        self.scheduler.finished(task_id, completed=False)
        self._stale = True

    def obstacle(self, task: Task) -> str:
        """Why this unfinished task is passed over, apart from the tasks that it waits for."""
        progress = self.progress.get(task.id)
        if progress and (progress.held or progress.gave_up_on):
            return progress.held or "it failed"
        return self._faults.get(task.id) or self.checked.held(task)

    def may_go_on(self, as_ordered: Task) -> bool:
        """Whether a retry may keep the slot: nothing about the task has changed meanwhile."""
        task = self.checked.plan.graph.tasks.get(as_ordered.id)
        if self.invalid or task is None or task.shelved or task.id in self._faults:
            return False
        unchanged = without_progress(task) == without_progress(as_ordered)
        return unchanged and not self.checked.waits_for(task)

    def _set_invalid(self, reason: str) -> None:
        if reason and reason != self.invalid:
            self._context.alert(f"nothing new starts until this is mended: {reason}")
        elif self.invalid and not reason:
            self._context.note("the run goes on")
            self._stale = True
            for progress in self.progress.values():
                progress.held = ""
        self.invalid = reason

    def _review(self, plan: Plan) -> str:
        first, self._seen = self._seen is None, plan
        checked = self.checked
        if plan is not checked.plan:
            named = [each for each in self._named if each in plan.graph]
            checked = self._context.ready.check_plan(plan, named, to_run=True)
            if self._named and not named:
                checked.selected = []
        problems = errors(checked.problems)
        if general := [problem for problem in problems if problem.task is None]:
            return "\n".join(map(str, general[:5]))
        self._faults = {p.task: str(p) for p in problems if p.task is not None}
        for task_id, fault in self._faults.items():
            if not plan.graph[task_id].done:
                self._context.warn(f"{task_id} is held back: {fault}")
        if not first:
            self._tell_changes(checked.selected)
        self.checked, self._stale = checked, True
        bound = (each for each in checked.footprints.values() if not each.inferred)
        self._context.project.touches = declared([path for each in bound for path in each.paths])
        self._notice_reopened(plan)
        return ""

    def _tell_changes(self, selected: list[TaskId]) -> None:
        before, now = set(self.checked.selected), set(selected)
        if added := [each for each in selected if each not in before]:
            self._context.note(f"added to the plan: {listed(added)}")
        if removed := [each for each in self.checked.selected if each not in now]:
            self._context.note(f"removed from the plan: {listed(removed)}")

    def _notice_reopened(self, plan: Plan) -> None:
        for task_id, progress in self.progress.items():
            task, failed = plan.graph.tasks.get(task_id), progress.gave_up_on
            if task is None or task.done or task_id in self._context.keeper.unwritten:
                continue
            unblocked = failed and not task.failed and plan.marks_failure
            edited = failed and without_progress(task) != without_progress(failed)
            if progress.completed or unblocked or edited:
                self._context.note(f"{task_id} was reopened")
                progress.reopen()

    def _jobs(self) -> list[Job]:
        ready, graph = self._context.ready, self.checked.plan.graph
        running = set(self.scheduler.running)
        jobs = []
        for task in map(graph.__getitem__, self.checked.selected):
            waiting = (
                task.done or self.obstacle(task) or ready.agents.agent_name(task) in self._paused
            )
            if waiting and task.id not in running:
                continue
            waits_for = self.checked.waits_for(task)
            job = self.checked.job(task, in_place=ready.in_place, waits_for=waits_for)
            if (progress := self.progress.get(task.id)) and progress.apart_from:
                job = job._replace(claims=job.claims + progress.apart_from)
            jobs.append(job)
        return jobs

"""Finds the questions that still wait for the user, and takes in an answer to one."""

import re
from collections.abc import Collection
from contextlib import closing, suppress

from planwave.core import plan_state
from planwave.core.values import Attempt, Fault, digest, fingerprint
from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.selection import Question
from planwave.graph.task import QUESTION_NOTE, Edit, Patch, Status, Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.history.answers import Answers, as_given
from planwave.history.journal import Journal
from planwave.plans.autolab import lintable, read_autolab
from planwave.plans.base import Plan, Store
from planwave.system.state_folder import Layout


def wording_of(plan: Plan, task_id: TaskId) -> str:
    """Return a hash that any edit of a task changes, and no progress of a run does."""
    task = plan.graph[task_id]
    return fingerprint(task) if plan.implies_order else digest(plan.blank_block(task_id))


def open_questions(
    layout: Layout, plan: Plan, named: Collection[TaskId] = (), since: float = 0
) -> dict[TaskId, Question]:
    """Return the questions whose tasks nobody has answered, edited, reopened or `named` since."""
    noted = [task for task in plan.graph if QUESTION_NOTE in task.log and not task.done]
    found = {}
    if not (noted and layout.journal.exists()):
        return {}
    answered = {each.folder for each in Answers(layout).read()}
    with suppress(PlanwaveError), closing(Journal(layout.journal, layout.plan_file)) as journal:
        for task in noted:
            last = _asking_attempt(journal, task)
            if not last or last.folder in answered or (task.id in named and last.started < since):
                continue
            if last.asked_about == wording_of(plan, task.id) and _is_as_left(plan, task, last):
                found[task.id] = Question(last.question, last.fault is Fault.NOTHING_TO_DO)
    return found


def answer(layout: Layout, store: Store, task: Task, text: str) -> None:
    """Store an answer, and reopen its task, so that a run takes the task up again."""
    text = as_given(text, "answer")
    asked = None
    if layout.journal.exists() and not task.done:
        with closing(Journal(layout.journal, layout.plan_file)) as journal:
            asked = _asking_attempt(journal, task)
    if asked is None:
        others = open_questions(layout, store.read())
        fix = f"choose from {listed(others)}" if others else "to tell its agent more, edit the task"
        raise RefusedError(f"{task.id} has no open question; {fix}")
    entry = f"Asked: {one_line(asked.question, 1000)} Answered: {one_line(text, 2000)}"
    patch = Patch(log_entry=entry)
    patch = lintable(patch) if read_autolab(layout.root) else patch

    def reopen(plan: Plan) -> Edit:
        now = plan.graph.tasks.get(task.id)
        status = Status.PENDING if now and now.failed else None
        return Edit(changed={task.id: patch._replace(status=status)} if now else {})

    Answers(layout).add(task, asked.folder, asked.question, text)
    store.change(reopen)


def _asking_attempt(journal: Journal, task: Task) -> Attempt | None:
    started = [each for each in journal.attempts(task=task.id) if each.launched]
    last = started[-1] if started else None
    return last if last and last.question and last.is_about(task) else None


def _is_as_left(plan: Plan, task: Task, asked: Attempt) -> bool:
    """Whether the task's status and the end of its log are still what the run wrote."""
    patch = plan_state.asked(asked)
    log, *notes = (
        re.sub(r"\W", "", each or "")
        for each in (task.log, patch.log_entry, lintable(patch).log_entry)
    )
    is_marked = task.failed or (not plan.marks_failure and task.status is Status.PENDING)
    return is_marked and log.endswith(tuple(notes))

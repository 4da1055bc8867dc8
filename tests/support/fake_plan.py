"""A plan in memory that answers the state machine as `PlanSync` does."""

from itertools import count

from planwave.core.messages import PlanSynced
from planwave.core.plan_state import Assignee, PlanView, gives_way
from planwave.graph.graph import Graph
from planwave.graph.selection import Footprint, Question, Selection
from planwave.graph.task import QUESTION_NOTE, Status


class FakePlan:
    def __init__(self, *tasks, implies_order=False, keeps_work=False):
        self.tasks = {task.id: task for task in tasks}
        self.broken = self.elsewhere = self._edited = False
        self._implies_order = implies_order
        self._numbers = count(1)
        self.doubts = {}
        """The completed tasks whose work is gone, and whether their checks can settle that."""
        self.keeps_work = keeps_work
        self.answers_at_once = False

    def next_id(self):
        return f"T{next(self._numbers)}"

    def add(self, task):
        self.tasks[task.id], self._edited = task, True

    def edit(self, task_id, **fields):
        self.add(self.tasks[task_id]._replace(**fields))

    def remove(self, task_id):
        del self.tasks[task_id]
        self._edited = True
        for task in list(self.tasks.values()):
            self.edit(task.id, depends_on=[each for each in task.depends_on if each != task_id])

    def add_doubt(self, task_id, *, to_check=False):
        self.doubts[task_id], self._edited = to_check, True

    def clear_doubt(self, task_id):
        self._edited |= self.doubts.pop(task_id, None) is not None

    def asks(self, task_id):
        task = self.tasks[task_id]
        return task.failed and task.log.startswith(QUESTION_NOTE) and not self.answers_at_once

    def answer(self, task_id):
        self.edit(task_id, failed=False, log="")

    def toggle_broken(self):
        self.broken, self._edited = not self.broken, True

    def mend(self):
        self.broken = self.elsewhere = False

    def open(self):
        """The view that a run starts from, which has passed preflight."""
        self.mend()
        self._edited = False
        return self.view()

    def view(self):
        tasks = self.tasks.values()
        footprints = {t.id: Footprint(t.touches or (), inferred=not t.touches) for t in tasks}
        selection = Selection(Graph(tasks), list(self.tasks), footprints=footprints)
        selection.questions = {t.id: Question(t.log) for t in tasks if self.asks(t.id)}
        assignees = {t.id: Assignee(t.agent, "small", "large", self.keeps_work) for t in tasks}
        self.doubts = {
            k: v for k, v in self.doubts.items() if k in self.tasks and self.tasks[k].done
        }
        selection.doubt(dict.fromkeys(self.doubts, "its work is gone"))
        to_check = tuple(filter(self.doubts.get, self.tasks))
        fault = "a cycle" * self.broken
        return PlanView(selection, assignees, fault, True, self._implies_order, True, to_check)

    def sync(self, command, *, fails=False):
        if self.elsewhere:
            return PlanSynced(command.ticket, error="switched", elsewhere=True)
        if fails:
            writing = bool(command.patches or command.starts)
            return PlanSynced(command.ticket, error="disk full", unwritable=writing)
        started, written = not self._edited, {}
        for task_id, patch in command.patches.items():
            task = self.tasks.get(task_id)
            written[task_id] = task
            if task and not gives_way(patch, task):
                written[task_id] = task._replace(
                    status=patch.status, failed=bool(patch.failed), log=patch.log_entry or ""
                )
            self._edited |= (patch.log_entry or "").startswith(QUESTION_NOTE)
        for task_id in command.starts if started else ():
            written[task_id] = self.tasks[task_id]._replace(status=Status.IN_PROGRESS, failed=False)
        self.tasks |= {task_id: task for task_id, task in written.items() if task}
        is_new, self._edited = self._edited or (self._implies_order and written), False
        return PlanSynced(command.ticket, self.view() if is_new else None, written, started)

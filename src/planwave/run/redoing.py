"""`redo`: stores the user's feedback on a task, and reopens it for a run."""

from planwave.graph.errors import RefusedError
from planwave.graph.task import Edit, Patch, Status, Task
from planwave.graph.text import one_line
from planwave.history.answers import Answers, as_given
from planwave.history.reader import attempts_of
from planwave.plans.autolab import lintable
from planwave.run.preflight import Readiness


def reopen_with(ready: Readiness, task: Task, feedback: str) -> None:
    """Nothing changes unless a run could then take the task up."""
    layout, feedback = ready.layout, as_given(feedback, "feedback")
    if task.run_command or task.manual:
        raise RefusedError(
            f"no agent does {task.id}, so nobody would read the feedback; edit the task"
        )
    if not ready.settings.temporal:
        ready.agents.require(task)
    layout.create_state()
    with layout.run_lock():
        attempts = attempts_of(layout, task.id)
        Answers(layout).add(task, attempts[-1].folder if attempts else "", "", feedback)
        patch = Patch(status=Status.PENDING, log_entry=f"Feedback: {one_line(feedback, 2000)}")
        patch = lintable(patch) if ready.autolab else patch
        ready.store.change(lambda _: Edit(changed={task.id: patch}))

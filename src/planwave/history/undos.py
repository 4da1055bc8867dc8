"""The second half of an undo, which a kill may have left open: the plan and the journal."""

from msgspec.structs import replace

from planwave.core.values import Attempt, AttemptState
from planwave.graph.task import UNDO_NOTE, Edit, Patch, Status, TaskId
from planwave.history.answers import Answers
from planwave.history.journal import Journal
from planwave.plans.base import Plan, Store
from planwave.system.state_folder import Layout


def finish_undo(layout: Layout, journal: Journal, store: Store) -> dict[TaskId, bool]:
    """Record the work that has been taken out. Return its tasks, and whether each is reopened."""
    if not (out := journal.attempts(states=[AttemptState.UNDOING])):
        return {}
    stays = {each.task: each for each in journal.attempts(states=[AttemptState.COMPLETED])}
    reopened = {each.task: not _was_redone(layout, stays.get(each.task)) for each in out}
    reopened |= {task: True for each in out for task in each.undo_reopens}

    def record(plan: Plan) -> Edit:
        opened = Patch(status=Status.PENDING, files=(), log_entry=UNDO_NOTE)
        kept = Patch(log_entry="Its last redo was then undone.")
        return Edit(
            changed={k: opened if v else kept for k, v in reopened.items() if k in plan.graph}
        )

    store.change(record)
    journal.save_all([replace(each, state=AttemptState.UNDONE) for each in out])
    return reopened


def _was_redone(layout: Layout, stays: Attempt | None) -> bool:
    """Whether this landing had completed its task until `redo`, and so does that again now."""
    return stays is not None and any(e.folder == stays.folder for e in Answers(layout).read())

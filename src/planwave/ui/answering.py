"""Takes a person's answer to an agent's question, from the command line or through MCP."""

from pathlib import Path

from planwave.graph.errors import RefusedError
from planwave.history.needs import ANY_ANSWER, to_go_on
from planwave.history.questions import answer
from planwave.history.reader import task_in
from planwave.plans.open import open_store
from planwave.system.places import project_root
from planwave.system.state_folder import Layout
from planwave.ui.managers import refuse_inside_attempt


def give_answer(
    plan: str, reference: str, text: str, plan_format: str = "", root: Path | None = None
) -> str:
    """Store the answer, and return what to tell the user."""
    store = open_store(plan, plan_format)
    refuse_inside_attempt(store.path, "an agent cannot answer a question; the user does that")
    if text == ANY_ANSWER:
        raise RefusedError(f"put your own words in the place of '{ANY_ANSWER}'")
    layout = Layout(root or project_root(Path.cwd()), store.path)
    task = task_in(store.read(), reference, plan)
    answer(layout, store, task, text)
    if layout.running_pid():
        return f"The answer is stored, and the run takes {task.id} up again."
    return f"The answer is stored. {to_go_on(layout)}"

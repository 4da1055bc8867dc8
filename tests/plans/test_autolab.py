"""What planwave writes into a plan passes Autolab's linter."""

import pytest

from planwave import TaskManager
from planwave.graph.errors import RefusedError
from planwave.graph.task import Patch
from planwave.plans.autolab import lintable

from support.plans import task


@pytest.fixture(autouse=True)
def autolab(box):
    box.write(".autolab/state.json", '{"iteration_id": "iter_7", "stage": "implementation"}')


def test_a_path_is_left_out_and_other_words_are_respelled():
    said = "Wrote app/[...slug].tsx and `todo.md`. One TODO is left... in a.py."
    assert lintable(Patch(log_entry=said)).log_entry == (
        "Wrote (a file named in the run's summary) and `(a file named in the run's summary)`. "
        "One to-do is left.. in a.py."
    )


def test_a_file_that_looks_like_a_placeholder_is_named_only_in_the_summary(box):
    box.plan(task("T1", "docs"))
    box.script("T1", "mkdir docs; touch docs/todo.md docs/a.md; report 'Wrote docs/todo.md.'")
    box.run()
    assert "todo" not in box.read("plan.md").replace("-", "")
    assert box.task("T1").files == "`docs/a.md`, `(1 named in the run's summary)`"
    assert box.rows()["T1"]["files_changed"] == ["docs/a.md", "docs/todo.md"]


def test_a_new_task_needs_the_fields_that_the_linter_requires(box):
    tasks = TaskManager(box.plan(task("T1")), root=box.root)
    with pytest.raises(RefusedError, match="without location, validation, touches"):
        tasks.create("More", "Do more.")
    assert tasks.create("More", "Do more.", location="src", validation="Fine", touches=[]).scope_ok
    assert TaskManager(box.root / ".tasks", root=box.root).create("Not linted").id == 1

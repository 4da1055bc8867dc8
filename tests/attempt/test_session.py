"""Which halt a refusal of the service becomes."""

import sys

import pytest

from support import task
from support.model_server import Refusal

NAME_THE_HALT = """
from planwave.graph.errors import HaltError
from planwave.ui.cli import main
HaltError.__str__ = lambda error: f"{type(error).__name__}: {error.args[0]}"
main()
"""


@pytest.mark.parametrize(
    ("options", "status", "halt"),
    [
        (["--agent=api", "--model=odd"], 404, "ModelError: api cannot find the model odd"),
        (["--agent=api"], 402, "HaltError: api has no credit left"),
        (["--review=api"], 404, "HaltError: api cannot find its default model"),
    ],
)
def test_only_an_unknown_model_of_a_task_leaves_other_tasks_free(box, model, options, status, halt):
    box.plan(task("T1"))
    model.script(Refusal(status))
    box.agent = box.agent if "--review=api" in options else []

    done = box.run(*options, expect=1, program=(sys.executable, "-P", "-c", NAME_THE_HALT))

    assert halt in " ".join(done.output.split())

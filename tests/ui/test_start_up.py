"""Short commands load only what they use, since imports are most of their time."""

import re

import pytest

from support import task


@pytest.mark.parametrize(
    ("words", "unused"),
    [
        ("--version", "planwave.plans pathlib msgspec"),
        ("task ready --plan plan.md", "click rich planwave.run sqlite3"),
        ("run plan.md", "rich difflib jinja2 planwave.plans.dialects"),
    ],
)
def test_a_command_does_not_load(box, words, unused):
    box.plan(task("T1", run_command="touch t1.txt"))
    box.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = set(re.findall(r"(?m)\| +(\S+)$", box.planwave(*words.split()).stderr))
    assert "planwave.ui.cli" in loaded
    assert not loaded.intersection(unused.split())

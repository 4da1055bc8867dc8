"""`check` does work in step with the plan's size. It is counted in calls, which no clock varies."""

import cProfile
import pstats

import pytest
from click.testing import CliRunner

from planwave.ui.commands.check import command

from support import task

SHAPES = {
    "a chain": lambda n: task(f"T{n}", after=f"T{n - 1}" if n else ""),
    "wide": lambda n: task(f"T{n}"),
    "all sharing one file": lambda n: task(f"T{n}", "shared.txt"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_tasks_take_at_most_five_times_the_calls(box, monkeypatch, shape):
    monkeypatch.chdir(box.root)

    def calls(count):
        box.plan(*map(SHAPES[shape], range(count)))
        with cProfile.Profile() as profile:
            result = CliRunner().invoke(command, ["plan.md"], env=box.env)
        assert f"{count} to do" in result.output
        return pstats.Stats(profile).total_calls

    calls(2)  # loads the modules
    assert calls(200) < 5 * calls(50)

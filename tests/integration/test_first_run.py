"""`planwave init` and then `planwave run` are all that a real agent needs."""

from support.formats import SAMPLES


def test_init_and_run_carry_out_a_spec_kit_plan(box, agent, director):
    path, text = SAMPLES["speckit"]
    box.write(path, text := text.partition("## Phase 2")[0])
    box.write("Makefile", "test:\n\ttest -f README.md\n")
    box.commit()
    director.complete("T002", agent.write("ruff.toml", "line-length = 99\n"))
    director.complete("T003", agent.shell("mkdir data && echo loaf,3 > data/prices.csv"))

    # The built-in agent is no program on PATH, so it is the only one that must be named.
    box.planwave("init", path, *(box.agent if agent.name == "api" else ()))
    box.planwave("run")

    assert box.read(path) == text.replace("[ ]", "[X]")
    assert box.read("data/prices.csv") == "loaf,3\n"

"""`planwave init` and then `planwave run` are all that a real agent needs."""

import socket

from support import task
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


def test_a_gate_that_needs_the_network_gets_it_unless_the_user_said_no(box, sandboxed):
    def init(settings, expect):
        box.write("planwave.toml", settings)
        box.planwave("init", "plan.md", *box.agent, expect=expect)
        return box.read("planwave.toml")

    box.plan(task("T1"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        gate = f"verify = 'exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}'\n"
        assert "check_network = true" in init(gate, 0)
        assert "check_network = true" not in init(f"{gate}check_network = false\n", 1)
    assert "check_network" not in init(gate, 1)  # it fails with a network too
    assert "check_network" not in init("verify = 'true'\n", 0)

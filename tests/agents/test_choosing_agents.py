"""Which agent and model a task gets, and what a user is told when there is none."""

import pytest

from support import task

RECORDING = """command = 'echo "$PLANWAVE_TASK_ID ${PLANWAVE_MODEL-} $*" >> "$SIDE/used"; \
bash "$SIDE/agent.sh"'"""


def test_a_plan_mixes_named_agents_and_models(box):
    box.write(
        "planwave.toml",
        f'[agents.usual]\n{RECORDING}\nargs = ["--one"]\n'
        f'[agents.careful]\n{RECORDING}\nmodel = "big"\nretry_model = "bigger"\n',
    )
    box.plan(task("T1"), task("T2", model="small"), task("T3", agent="careful"))
    box.script("T3", '[ "$PLANWAVE_ATTEMPT" = 2 ]; work; report')

    box.planwave("run", "plan.md", "--agent", "usual", "--model", "mid", "--agent-args=--two")

    used = sorted(line.strip() for line in (box.side / "used").read_text().splitlines())
    assert used == ["T1 mid --one --two", "T2 small --one --two", "T3 big", "T3 bigger"]


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("claude", "npm install -g @anthropic-ai/claude-code"),
        ("opencode", "npm install -g opencode-ai"),
        ("api", "ANTHROPIC_API_KEY"),
        ("cluade", "choose from claude, codex, gemini, opencode, api"),
    ],
)
def test_an_agent_that_is_not_there_stops_the_run_before_it_starts(box, name, fix):
    box.plan(task("T1", run_command="touch t1.txt"), task("T2"))
    before = box.tree(records=True)

    done = box.planwave("run", "plan.md", "--agent", name, expect=2)

    assert fix in " ".join(done.output.split())
    assert box.tree(records=True) == before

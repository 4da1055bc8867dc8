"""The many ways in which users set up an agent: none that works may be turned away."""

import json
import sys

from support import task
from support.director import Director, task_of
from support.model_server import Refusal

# A run that got past the check would call the vendor, so these ask the adapter alone.
PREPARE = """
import pathlib, sys
from planwave.agents.adapters import find_agent
print(find_agent(sys.argv[1], "", sys.argv[2:]).prepare(pathlib.Path.cwd(), [""]))
"""


def lack(box, *agent):
    return box.planwave(*agent, program=(sys.executable, "-c", PREPARE)).stdout.strip()


def test_claude_needs_no_login_with_other_credentials(box, real_agent, model):
    del box.env[real_agent("claude").key]
    plain = dict(box.env)
    assert "not logged in" in lack(box, "claude")
    assert lack(box, "claude", "--settings", "mine.json") == "None"
    bedrock = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": model.url,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for variables in ({"ANTHROPIC_AUTH_TOKEN": "dummy"}, bedrock):
        box.env = plain | variables
        assert lack(box, "claude") == "None"
    box.env = plain
    box.write(".claude/settings.json", json.dumps({"apiKeyHelper": "echo dummy"}))
    assert lack(box, "claude") == "None"


def test_codex_needs_a_login_only_for_its_own_provider(box, real_agent):
    codex = real_agent("codex")
    codex.save(".codex/config.toml", 'model_provider = "ollama"\n')
    assert lack(box, "codex") == "None"
    codex.save(".codex/config.toml", "")
    assert "not logged in" in lack(box, "codex")
    assert lack(box, "codex", "--oss") == "None"
    box.env["CODEX_API_KEY"] = "dummy"
    assert lack(box, "codex") == "None"
    del box.env["CODEX_API_KEY"]
    codex.save(".codex/auth.json", json.dumps({"OPENAI_API_KEY": "dummy"}))
    assert lack(box, "codex") == "None"


def test_gemini_stops_on_the_400_that_google_gives_for_a_wrong_key(box, real_agent, model):
    real_agent("gemini")
    why = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
    error = {"code": 400, "message": "API key not valid.", "details": [why]}
    model.script(Refusal(400, body={"error": error}))
    box.plan(task("T1"))

    done = box.planwave("run", "plan.md", "--agent", "gemini", expect=1)

    assert "was refused its login or key" in done.output


def test_opencode_leaves_a_projects_own_settings_alone(box, real_agent, model):
    opencode = real_agent("opencode")
    Director(model, opencode).complete("T1", opencode.write("t1.txt", "one\n"))
    box.plan(task("T1"))
    box.write(".opencode/notes.md", "ours\n")
    box.write("opencode.json", "{}\n")
    box.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"model": "scripted/other"})
    box.agent = ["--agent", "opencode"]

    assert "would rewrite opencode.json" in box.run(expect=2).output
    assert box.read("opencode.json") == "{}\n"

    box.write("opencode.json", '{"$schema": "https://opencode.ai/config.json"}\n')
    before = box.tree()
    box.run("--retries", "0")

    assert box.tree() == before | {"t1.txt": (b"one\n", False)}
    assert {request.model for request in model.requests} == {"other"}


def test_one_plan_mixes_agents_and_retries_with_a_stronger_model(box, real_agent, model):
    claude, codex = (Director(model, real_agent(name)) for name in ("claude", "codex"))
    model.answer = lambda request: (claude if task_of(request) == "T1" else codex).answer(request)
    claude.complete("T1", lambda request: claude.agent.shell(f"echo {request.model} >> t1.txt"))
    codex.complete("T2", lambda request: codex.agent.shell(f"echo {request.model} >> t2.txt"))
    box.write("planwave.toml", '[agents.quick]\nbased_on = "codex"\nmodel = "small"\n')
    box.plan(task("T1", validation="`grep -q strong t1.txt`"), task("T2", agent="quick"))

    box.planwave("run", "plan.md", "--agent=claude", "--model=weak", "--retry-model=strong")

    assert (box.read("t1.txt"), box.read("t2.txt")) == ("weak\nstrong\n", "small\n")

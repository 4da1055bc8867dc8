"""The many ways in which users set up an agent: none that works may be turned away."""

import json
import sys

import pytest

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
    box.env["OPENAI_API_KEY"] = "dummy"  # `codex exec` does not send it
    assert "not logged in" in lack(box, "codex")
    box.env["CODEX_API_KEY"] = "dummy"
    assert lack(box, "codex") == "None"
    del box.env["CODEX_API_KEY"]
    codex.save(".codex/auth.json", json.dumps({"OPENAI_API_KEY": "dummy"}))
    assert lack(box, "codex") == "None"


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_needs_no_key_for_a_provider_that_only_the_project_names(box, agent, director):
    provider = '[model_providers.ours]\nname = "ours"\nenv_key = "OUR_KEY"\n'
    box.write(".codex/config.toml", f'model_provider = "ours"\n{provider}')
    box.plan(task("T1"))
    director.complete("T1", agent.write("t1.txt", "one\n"))

    box.run("--retries", "0")

    assert box.task("T1").done


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_keeps_the_path_in_its_shell(box, agent, director):
    agent.save(".bash_profile", "PATH=/usr/bin:/bin\n")
    box.plan(task("T1"))
    director.complete("T1", agent.shell("planwave --version > t1.txt"))

    box.run("--retries", "0")

    assert "planwave" in box.read("t1.txt")


def move_to_a_linked_worktree(box):
    box.git("worktree", "add", "-q", str(box.side / "linked"))
    box.root = box.side / "linked"


@pytest.mark.parametrize("trust", ["trusted", "linked", "untrusted"])
@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_follows_the_rules_of_a_trusted_project(box, agent, director, trust):
    level = "untrusted" if trust == "untrusted" else "trusted"
    with open(box.home / ".codex/config.toml", "a") as settings:
        settings.write(f'[projects."{box.root}"]\ntrust_level = "{level}"\n')
    box.write(".codex/rules/ours.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')
    box.commit()
    if trust == "linked":
        move_to_a_linked_worktree(box)
    box.plan(task("T1", "t1.txt, ran"))
    director.complete("T1", agent.shell("touch ran"), agent.write("t1.txt", "one\n"))

    box.run("--retries", "0")

    assert box.exists("ran") == (trust == "untrusted")


@pytest.mark.parametrize("trust", ["trusted", "linked", "untrusted"])
@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_claude_follows_the_allow_rules_of_a_trusted_project(box, agent, director, trust):
    record = {"hasTrustDialogAccepted": trust != "untrusted"}
    agent.save(".claude.json", json.dumps({"projects": {str(box.root): record}}))
    outside = box.home / "with space"
    outside.mkdir()
    rules = ["WebSearch", f"Edit(/{outside}/**)"]
    box.write(".claude/settings.json", json.dumps({"permissions": {"allow": rules}}))
    box.commit()
    if trust == "linked":
        move_to_a_linked_worktree(box)
    box.plan(task("T1"))
    director.complete("T1", agent.write(f"{outside}/a", "a\n"), agent.write("t1.txt", "one\n"))

    box.run("--retries", "0")

    assert (outside / "a").exists() == (trust != "untrusted")


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_claude_may_have_its_key_in_the_local_settings(box, agent, director):
    settings = {"env": {agent.key: box.env.pop(agent.key)}}
    box.write(".claude/settings.local.json", json.dumps(settings))
    box.plan(task("T1"))
    director.complete("T1", agent.write("t1.txt", "one\n"))

    box.run("--retries", "0")

    assert box.task("T1").done


@pytest.mark.parametrize("remedy", ["include", "in_place"])
@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_gemini_needs_its_key_where_it_will_work(box, agent, director, remedy):
    box.write(".gitignore", ".env\n")
    box.write(".env", f"{agent.key}={box.env.pop(agent.key)}\n")
    box.plan(task("T1"))
    director.complete("T1", agent.write("t1.txt", "one\n"))

    assert "list that file in .worktreeinclude" in " ".join(box.run(expect=2).output.split())

    if remedy == "include":
        box.write(".worktreeinclude", ".env\n")
    box.run("--retries", "0", *["--in-place"] * (remedy == "in_place"))
    assert box.task("T1").done


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_a_run_from_the_shell_of_gemini_keeps_the_commit_hooks(box, agent, model):
    box.write(".git/hooks/pre-commit", '#!/bin/sh\ntouch "$SIDE/hooked"\n').chmod(0o755)
    box.plan(task("T1", run_command="touch t1.txt"))
    box.commit()
    (box.side / "hooked").unlink()
    model.script(agent.shell("planwave run plan.md --commit"), "Done.")

    box.planwave("--skip-trust", "--yolo", "-p", "Run the plan.", program=(agent.program,))

    assert box.git("ls-files", "t1.txt"), model.requests[-1].results
    assert (box.side / "hooked").exists()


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

"""`planwave mcp` as a real process, through the SDK's client."""

import json
import subprocess
from contextlib import asynccontextmanager, contextmanager

from anyio import wrap_file
from anyio.from_thread import start_blocking_portal

from support import alive, task
from support.formats import SAMPLES
from support.sandbox import BIN


class Session:
    def __init__(self, portal, client):
        self.tools = lambda: {tool.name: tool for tool in portal.call(client.list_tools).tools}
        self._call = lambda *call: portal.call(client.call_tool, *call)

    def text(self, name, *, is_error=False, **arguments):
        result = self._call(name, arguments)
        assert result.is_error == is_error, result
        return result.content[0].text

    def json(self, name, **arguments):
        return json.loads(self.text(name, **arguments))

    def refusal(self, name, **arguments):
        return self.text(name, is_error=True, **arguments)


@asynccontextmanager
async def started_by_the_box(box, *options):
    """A transport to a server that can be a fork, and so need not load the SDK again."""
    from mcp.server.stdio import stdio_server  # the framing is the same in both directions

    process = box.start("mcp", *options, stdin=subprocess.PIPE)
    async with stdio_server(wrap_file(process.stdout), wrap_file(process.stdin)) as streams:
        try:
            yield streams
        finally:
            process.stdin.close()
            process.stdin = None  # or `finish` would flush it
    box.finish(process)


@contextmanager
def connected(box, *options, started_by_the_sdk=False):
    from mcp import Client, StdioServerParameters  # not at collection: see `conftest.py`

    if started_by_the_sdk:
        server = StdioServerParameters(
            command=str(BIN / "planwave"), args=["mcp", *options], env=box.env, cwd=box.root
        )
    else:
        server = started_by_the_box(box, *options)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):
        yield Session(portal, client)


def test_the_tools_work_on_the_plan_that_the_settings_name(box):
    box.plan(task("T1"))
    box.write("planwave.toml", 'plan = "plan.md"\n')
    with connected(box) as mcp:
        assert "#T1" in mcp.text("task_list")


def test_the_task_tools_edit_the_graph_in_either_spelling(box):
    with connected(box) as mcp:
        assert mcp.text("task_list") == "No tasks."
        mcp.text("task_create", subject="Setup project", description=None)
        mcp.text("task_create", subject="Write code", blockedBy=[1])
        mcp.text("task_create", subject="Write tests", blocked_by=["1"])
        mcp.text("task_update", task_id=3, addBlockedBy=[2], remove_blocked_by=[1])
        assert mcp.json("task_insert", subject="Deep Thinking", after=2, before="3")["id"] == 4
        both = mcp.json("task_update", task_id=3, addBlockedBy=[1], add_blocked_by=[2])
        assert both["dependsOn"] == [4, 1, 2]
        mcp.text("task_update", task_id="#3", removeBlockedBy=[1, 2])
        assert mcp.json("task_claim", owner="me")["id"] == 1
        assert mcp.text("task_claim", owner="you") == "No task is ready."
        box.planwave("task", "update", 1, "--status", "completed")
        assert mcp.text("task_ready") == "[ ] #2: Write code"
        assert mcp.json("task_get", task_id=2) == box.json("task", "get", 2)
        assert mcp.text("task_list") == box.planwave("task", "list").stdout.rstrip()
        assert mcp.json("plan_check")["waves"] == [[2], [4], [3]]
        assert mcp.json("task_delete", task_id=3)["subject"] == "Write tests"
    assert not box.exists(".tasks/task_3.json")


def test_the_list_and_update_tools_work_on_a_kiro_plan(box):
    path, text = SAMPLES["kiro"]
    box.write(path, text)
    with connected(box, "--plan", path) as mcp:
        listed = [line.partition(":")[0] for line in mcp.text("task_list").splitlines()]
        assert listed == ["[x] #1", "[ ] #2.1", "[ ] #2.2", "[ ] #2.3", "[ ] #3"]
        assert mcp.json("task_update", task_id="2.1", status="completed")["status"] == "completed"
        assert "[x] #2.1: Store an order" in mcp.text("task_list")
        assert "planwave import" in mcp.refusal("task_update", task_id="3", subject="Other")
    assert box.read(path) == text.replace("[ ] 2.1", "[x] 2.1").replace("[ ] Refuse", "[x] Refuse")


def test_a_refusal_is_a_tool_error_that_says_how_to_correct_the_call(box):
    box.plan(task("T1"), task("T2", after="T1"))
    before = box.tree(records=True)
    with connected(box, "--plan", "plan.md") as mcp:
        for name in ("addBlocks", "add_blocks"):
            said = mcp.refusal("task_update", task_id="T1", status="completed", **{name: ["T2"]})
            assert f"no argument {name}" in said and "task_id B and addBlockedBy [A]" in said
        assert "T1 -> T2 -> T1" in mcp.refusal("task_update", task_id="T1", addBlockedBy=["T2"])
        assert "choose from T1, T2" in mcp.refusal("task_get", task_id="T7")
        assert "Expected `array`" in mcp.refusal("task_update", task_id="T2", addBlockedBy="T1")
        assert "needs the argument subject" in mcp.refusal("task_create")
        assert "outside the project" in mcp.refusal("plan_check", plan="../side/plan.md")
        for name, tool in mcp.tools().items():
            assert "no argument surprise" in mcp.refusal(name, surprise=None)
            assert tool.input_schema["additionalProperties"] is False
            assert tool.annotations.read_only_hint == name.endswith(
                ("get", "list", "ready", "check", "status", "diff", "report")
            )
    assert box.tree(records=True) == before


def test_faults_of_the_plan_reach_the_model_and_the_server_goes_on(box):
    box.write(".tasks/task_1.json", "{")
    with connected(box) as mcp:
        assert "task_1.json:1: not valid JSON" in mcp.refusal("task_list")
        box.write(".tasks/task_1.json", r'{"subject": "Odd \ud800", "blockedBy": [9]}')
        assert "warning: .tasks/task_1.json: 1 depends on 9" in mcp.text("task_list")
        assert mcp.json("task_get", task_id=1)["subject"] == "Odd \ud800"
        checked, printed = mcp.json("plan_check"), box.json("check", ".tasks", expect=2)
        assert checked == {
            key: printed[key] for key in ("ok", "format", "tasks", "waves", "problems")
        }


def test_a_run_outlives_the_server_and_is_followed_and_stopped_by_the_next(box):
    box.plan(task("T1"), task("T2", after="T1"), task("T3"))
    box.write("planwave.toml", f"agent_command = '{box.agent[1]}'\n")
    box.script("T2", 'echo $$ > "$SIDE/pid"; signal working; await go; work; report')
    with connected(box, started_by_the_sdk=True) as mcp:
        assert "no run on record" in mcp.refusal("plan_status", plan="plan.md")
        assert "--commit" in mcp.refusal("plan_run", plan="plan.md", ids=["--commit"])
        assert "Started" in mcp.text("plan_run", plan="plan.md", ids=["T2"], infer_touches=False)
    box.await_signal("working")
    with connected(box, "--plan", "plan.md") as mcp:
        assert "1 completed, 0 failed, working on T2" in mcp.text("plan_status")
        assert "another run" in mcp.refusal("plan_run")
        assert "Interrupted: 1 of 2 tasks" in mcp.text("plan_stop")
        assert not alive((box.side / "pid").read_text())
        box.signal("go")
        mcp.text("plan_run", jobs=1)
        assert "3 of 3 tasks complete" in mcp.text("plan_status", wait_seconds=600)


def test_a_question_reaches_the_model_and_its_answer_the_agent(box):
    box.plan(task("T1"))
    box.write("planwave.toml", f"agent_command = '{box.agent[1]}'\n")
    box.script("T1", "[ -e t1.txt ] && report || { work; report 'Tabs?' t1.txt Blocked; }")
    with connected(box, "--plan", "plan.md") as mcp:
        assert "no open question" in mcp.refusal("plan_answer", task_id="T1", answer="Spaces.")
        mcp.text("plan_run")
        assert "Needs you: T1: Tabs?" in mcp.text("plan_status", wait_seconds=600)
        mcp.text("plan_answer", task_id="T1", answer="Spaces.")
        mcp.text("plan_run")
        assert "1 of 1 task complete" in mcp.text("plan_status", wait_seconds=600)
    assert "Spaces." in box.prompt("T1")


def test_the_tools_for_after_a_run(box):
    box.plan(task("T1"))
    box.write("planwave.toml", f"agent_command = '{box.agent[1]}'\nreview_command = 'echo No.'\n")
    box.commit()
    box.run("--review-command", "")
    with connected(box, "--plan", "plan.md") as mcp:
        assert "+T1" in mcp.text("plan_diff") and "+T1" in mcp.text("plan_diff", task_id="T1")
        assert "name the tasks" in mcp.refusal("plan_undo")
        mcp.text("plan_undo", ids=["T1"], no_check=False)
        assert not box.exists("t1.txt")
        mcp.text("plan_accept", task_id="T1")
        assert "1 finding" in mcp.text("plan_review") and "No." in mcp.text("plan_report")
        box.write("planwave.toml", f"agent_command = '{box.agent[1]}'\n")
        mcp.text("plan_redo", task_id="T1", message="--background")
        assert "1 of 1 task complete" in mcp.text("plan_status", wait_seconds=600)
        mcp.text("plan_commit")
    assert "--background" in box.prompt("T1") and box.git("show", "HEAD:t1.txt") == "T1\nT1\n"

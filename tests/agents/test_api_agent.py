"""The built-in agent as a run starts it: a real process and the real SDK, with a scripted model."""

import json
import os
import sys
import time

import pytest

from planwave.agents import base
from planwave.agents.api import Api
from planwave.agents.base import Launch
from planwave.agents.builtin.model import missing
from planwave.core.values import Usage

from support import alive, wait_until
from support.model_server import Call, Refusal

API = Api("api", sys.executable)


def start(box, **launch):
    (box.side / "prompt").write_text("Do the task.")
    with open(box.side / "prompt") as prompt, open(box.side / "out", "w") as out:
        return box.start(program=API.command(Launch(box.root, **launch)), stdin=prompt, stdout=out)


def result_of(box, process, expect=0):
    box.finish(process, expect)
    return API.read(box.side / "out", box.side / "err")


def test_it_works_with_its_tools_and_reports_in_claude_codes_shape(box, model):
    box.forks = False
    box.write("anthropic.py", "raise SystemExit('the project shadowed a library')")
    model.script(
        ["Starting.", Call("write_file", {"path": "src/a.txt", "content": "one\n"})],
        [Call("bash", {"command": "cat src/a.txt"}), Call("task_create", {"subject": "Later"})],
        "Done.",
    )
    result = result_of(box, start(box, model="some-model"))
    assert (result.summary, result.error, result.usage) == ("Done.", "", Usage(300, 60, None))
    assert model.requests[-1].results[:2] == ["Wrote src/a.txt.", "one"]
    assert {request.model for request in model.requests} == {"some-model"}
    assert "Do the task." in model.requests[0].text
    assert box.task(1, ".tasks").subject == "Later"
    events = list(map(json.loads, (box.side / "out").read_text().splitlines()))
    kinds = ["system", "assistant", "user", "assistant", "user", "user", "assistant", "result"]
    assert [event["type"] for event in events] == kinds
    assert events[1]["message"]["content"][1]["name"] == "write_file"
    assert events[-1]["usage"]["input_tokens"] == 300


def test_read_only_offers_and_allows_no_write_and_no_shell(box, model):
    calls = [
        Call("write_file", {"path": "a.txt", "content": "x"}),
        Call("bash", {"command": "touch b.txt"}),
        Call("task_create", {"subject": "x"}),
        Call("read_file", {"path": "README.md"}),
    ]
    model.script(calls, "Looked.")
    before = box.tree()
    result_of(box, start(box, read_only=True))
    offered = {tool["name"] for tool in model.requests[0].body["tools"]}
    assert offered == {"read_file", "task_get", "task_list", "task_ready"}
    assert model.requests[-1].results[-1] == "hello\n"
    assert box.tree() == before


def test_a_refused_key_is_a_refused_login(box, model):
    model.script(Refusal(401))
    result = result_of(box, start(box), expect=1)
    assert (result.refusal, result.limited, len(model.requests)) == (base.Refusal.LOGIN, False, 1)


def test_a_profile_of_the_sdk_is_a_login(box, model):
    del box.env["ANTHROPIC_API_KEY"]
    profiles = box.home / ".config/anthropic"
    for folder, content in [
        ("configs", {"authentication": {"type": "user_oauth"}}),
        ("credentials", {"type": "oauth_token", "access_token": "dummy-token"}),
    ]:
        (profiles / folder).mkdir(parents=True)
        (profiles / folder / "default.json").write_text(json.dumps(content))
        (profiles / folder / "default.json").chmod(0o600)
    box.env["ANTHROPIC_CONFIG_DIR"] = str(profiles)
    model.script("Done.")
    assert result_of(box, start(box)).summary == "Done."
    assert model.requests[0].headers["authorization"] == "Bearer dummy-token"

    (profiles / "credentials/default.json").unlink()
    assert result_of(box, start(box), expect=1).refusal is base.Refusal.LOGIN

    box.env["ANTHROPIC_PROFILE"] = "absent"
    assert "the Anthropic SDK cannot log in" in result_of(box, start(box), expect=1).error


@pytest.mark.parametrize(
    ("refusal", "resets"),
    [
        (Refusal(429, {"Retry-After": "5000"}), lambda at: at > time.time() + 4000),
        (Refusal(429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), (4102444800.0).__eq__),
        (Refusal(529), lambda at: at is None),
    ],
)
def test_a_limit_is_left_to_the_run(box, model, refusal, resets):
    model.script(Call("task_list", {}), refusal)
    result = result_of(box, start(box), expect=1)
    assert (result.limited, result.usage.output_tokens, len(model.requests)) == (True, 20, 2)
    assert resets(result.resets_at)


def test_a_passing_server_error_is_retried(box, model):
    model.script(Refusal(500), "A 429 in my own words is no limit.")
    result = result_of(box, start(box))
    assert (result.error, result.limited) == ("", False)


def test_stopping_it_ends_its_command_and_keeps_its_usage(box, model):
    model.script(Call("bash", {"command": 'echo $$ > "$SIDE/pid"; exec sleep 600'}))
    process, pid = start(box), box.side / "pid"
    wait_until(lambda: pid.exists() and pid.read_text())
    process.terminate()
    result = result_of(box, process, expect=1)
    assert (result.error, result.usage.input_tokens) == ("it was stopped", 100)
    assert not alive(pid.read_text())


def test_a_server_that_keeps_failing_is_an_outage_and_the_request_is_kept(box, model):
    model.answer = lambda _: Refusal(502)
    result = result_of(box, start(box), expect=1)
    assert (result.unreachable, result.limited, result.answered) == (True, False, False)
    model.script("Done.")
    assert not result_of(box, start(box, session=result.session)).unreachable
    assert model.requests[-1].text.count("Do the task.") == 2


def test_conversations_are_private_and_old_ones_go(box, model):
    folder = box.home / "cache/planwave/conversations"
    model.answer = lambda _: "Done."
    old, recent = (result_of(box, start(box)).session for _ in range(2))
    os.utime(folder / f"{old}.json", (0, 0))
    result_of(box, start(box, read_only=True))
    (file,) = folder.iterdir()
    assert (file.stem, file.stat().st_mode & 0o77, folder.stat().st_mode & 0o77) == (recent, 0, 0)

    file.write_text('{"cut')
    result = result_of(box, start(box, session=recent), expect=1)
    assert "cannot be resumed" in result.error
    assert not (result.answered or result.unreachable)


def test_a_cache_that_cannot_be_written_does_not_stop_the_work(box, model):
    box.env["XDG_CACHE_HOME"] = str(box.root / "README.md")
    model.script("Done.")
    assert result_of(box, start(box)).summary == "Done."


def test_a_missing_key_or_sdk_can_be_told_beforehand(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    assert "ANTHROPIC_API_KEY" in missing()[0]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    assert missing() is None
    monkeypatch.setitem(sys.modules, "anthropic", None)
    assert "planwave[api]" in missing()[1]


def altered(reply, change):
    """The scripted reply, with its stream of events changed on the way."""

    def answer(request):
        kind, stream = request.dialect.reply(request, [reply])
        request.dialect.reply = lambda *_: (kind, change(stream))
        return reply

    return answer


def test_a_call_that_was_cut_off_is_not_made(box, model):
    write = Call("write_file", {"path": "README.md", "content": "half"})
    cut = '"stop_reason": "tool_use"', '"stop_reason": "max_tokens"'
    model.script(
        altered(write, lambda stream: stream.replace(*cut)),
        altered("I was about to", lambda stream: stream.replace("end_turn", "max_tokens")),
    )
    assert result_of(box, start(box), expect=1).error == "the model stopped early: max tokens"
    assert "cut off" in model.requests[-1].results[0]
    assert box.read("README.md") == "hello\n"


def test_a_stream_that_breaks_off_is_retried_and_one_that_reports_overload_is_a_limit(box, model):
    def broken(stream):
        return stream.partition("event: content_block_stop")[0]

    overload = 'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    write = Call("write_file", {"path": "README.md", "content": "half"})
    model.script(altered(write, broken), altered(write, lambda stream: broken(stream) + overload))
    assert result_of(box, start(box), expect=1).limited
    assert box.read("README.md") == "hello\n"

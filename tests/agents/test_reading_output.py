"""What the adapters make of output that the real programs are hard to coax into printing."""

import json
import math
import tempfile
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from planwave.agents.adapters import adapter, transcript
from planwave.agents.base import Refusal
from planwave.core.values import Usage

SESSION = "4c6da0a5-d341-4118-8acf-b6a293afcfe3"
OPENINGS = {
    "claude": {"type": "system", "subtype": "init", "session_id": SESSION},
    "codex": {"type": "thread.started", "thread_id": SESSION},
    "gemini": {"type": "init", "session_id": SESSION, "timestamp": "2001-01-01T00:00:00.000Z"},
    "opencode": {"type": "step_start", "sessionID": SESSION},
    "api": {"type": "system", "subtype": "init", "session_id": SESSION},
}
RETRIES = {
    "claude": {"type": "system", "subtype": "api_retry", "error_status": None},
    "codex": {"type": "error", "message": "Reconnecting... 2/5 (Connection failed: no route)"},
    "opencode": {"type": "retry", "sessionID": "s", "message": "Cannot connect to API"},
    "api": {"type": "system", "subtype": "api_retry", "error_status": 502},
}
EVENTS = {
    "claude": [
        {
            "type": "assistant",
            "error": None,
            "message": {
                "id": "m1",
                "usage": {"input_tokens": 5, "cache_read_input_tokens": 95},
                "content": [
                    {"type": "text", "text": "Testing."},
                    {"type": "tool_use", "name": "Bash", "input": {"command": "pytest -q"}},
                ],
            },
        },
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "content": [{"text": "2 passed"}]}]},
        },
        {
            "type": "rate_limit_event",
            "rate_limit_info": {"status": "allowed", "resetsAt": 1_900_000_000},
            "session_id": "s",
            "uuid": "u",
        },
        {
            "type": "result",
            "is_error": False,
            "api_error_status": None,
            "result": "Testing.",
            "total_cost_usd": 0.5,
            "usage": {"input_tokens": 5, "output_tokens": 1},
            "modelUsage": {
                "main": {"inputTokens": 5, "cacheReadInputTokens": 45, "outputTokens": 1},
                "subagent": {"inputTokens": 50, "outputTokens": 19},
            },
            "permission_denials": [{"tool_name": "Write", "tool_input": {"file_path": ".npmrc"}}],
        },
    ],
    "codex": [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Testing."}},
        {
            "type": "item.started",
            "item": {"type": "command_execution", "command": "/bin/bash -lc 'pytest -q'"},
        },
        {
            "type": "item.completed",
            "item": {"type": "command_execution", "aggregated_output": "2 passed", "exit_code": 0},
        },
        {"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 20}},
    ],
    "gemini": [
        {"type": "init", "session_id": "s"},
        {"type": "message", "role": "user", "content": "The prompt."},
        {"type": "message", "role": "assistant", "content": "Testing."},
        {"type": "tool_use", "tool_name": "Bash", "parameters": {"command": "pytest -q"}},
        {"type": "tool_result", "tool_id": "a__1", "status": "success", "output": "2 passed"},
        {
            "type": "result",
            "status": "success",
            "stats": {"input_tokens": 100, "output_tokens": 20},
        },
    ],
    "opencode": [
        {"type": "text", "sessionID": "s", "part": {"text": "Testing."}},
        {
            "type": "tool_use",
            "sessionID": "s",
            "part": {
                "tool": "Bash",
                "state": {"input": {"command": "pytest -q"}, "output": "2 passed"},
            },
        },
        {
            "type": "step_finish",
            "sessionID": "s",
            "part": {
                "reason": "stop",
                "cost": 0,
                "tokens": {"input": 10, "output": 5, "reasoning": 15, "cache": {"read": 90}},
            },
        },
    ],
}
FAILURES = {
    "claude": {"type": "result", "is_error": True, "api_error_status": 429, "result": "No."},
    "codex": {"type": "turn.failed", "error": {"message": "No."}},
    "gemini": {"type": "result", "status": "error", "error": {"message": "[API Error: No.]"}},
    "opencode": {
        "type": "error",
        "sessionID": "s",
        "error": {"data": {"statusCode": 429, "responseHeaders": {"retry-after": "1"}}},
    },
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def read(kind, *events, errors=""):
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        out.write_bytes(b'\xff\n{"cut\n' + "".join(f"{json.dumps(e)}\n" for e in events).encode())
        err.write_text(errors)
        return adapter(kind)(kind, kind).read(out, err)


@pytest.mark.parametrize("kind", EVENTS)
def test_all_tokens_are_counted_and_an_unknown_cost_is_not_zero(kind):
    result = read(kind, *EVENTS[kind])
    assert not result.error
    assert result.usage == Usage(100, 20, 0.5 if kind == "claude" else None)


@pytest.mark.parametrize("kind", EVENTS)
def test_no_output_is_an_error_of_unknown_cost(kind):
    result = read(kind)
    assert result.error
    assert result.usage == Usage()


def test_a_killed_claude_counts_each_message_once():
    message = EVENTS["claude"][0]
    assert read("claude", message, message).usage == Usage(100)


@pytest.mark.parametrize("kind", EVENTS)
def test_a_transcript_reads_alike_for_every_agent(kind):
    entries = [entry for event in EVENTS[kind] for entry in transcript(json.dumps(event))]
    assert entries == ["Testing.", "Bash: pytest -q", "  -> 2 passed"]


@pytest.mark.parametrize("line", ["plain", "", "{cut", "[1]", "{}", '{"type": "mine"}'])
def test_a_transcript_keeps_a_line_that_is_no_event(line):
    assert transcript(line) == [line]


def spoilt(value):
    """The value, with one part at any depth replaced by something that does not belong."""
    odd = st.sampled_from([None, True, -1, 10**400, math.nan, "", "\ud800\x1b[2J", [], [[]], {}])
    if not (isinstance(value, dict | list) and value):
        return odd

    def changed(key):
        if isinstance(value, list):
            return spoilt(value[key]).map(lambda new: [*value[:key], new, *value[key + 1 :]])
        return (odd | spoilt(value[key])).map(lambda new: {**value, key: new})

    keys = range(len(value)) if isinstance(value, list) else list(value)
    return st.sampled_from(keys).flatmap(changed)


@pytest.mark.parametrize("kind", EVENTS)
@given(data=st.data(), failing=st.booleans())
def test_malformed_events_give_a_sound_result(kind, data, failing):
    sound = [OPENINGS[kind], *EVENTS[kind], *[FAILURES[kind]] * failing]
    sound += [RETRIES[kind]] if kind in RETRIES else []
    events = [data.draw(spoilt(each)) for each in sound]
    result = read(kind, *events)
    for amount in (*astuple(result.usage), result.resets_at):
        assert amount is None or 0 <= amount < math.inf
    entries = [entry for event in events for entry in transcript(json.dumps(event))]
    texts = [result.summary, result.error, *result.denied, *result.denied_writes, *entries]
    assert b"\x1b" not in "".join(texts).encode()


@pytest.mark.parametrize(
    ("message", "refusal", "limited"),
    [
        ("unexpected status 401 Unauthorized: no, url: x", Refusal.LOGIN, False),
        ("Missing environment variable: `KEY`.", Refusal.LOGIN, False),
        ("Quota exceeded. Check your plan and billing details.", Refusal.CREDIT, False),
        ("unexpected status 503 Service Unavailable: busy", None, True),
        ("unexpected status 400 Bad Request: unexpected status 429, Quota exceeded", None, False),
        ("the input said: You've hit your usage limit", None, False),
    ],
)
def test_codex_is_judged_by_its_own_opening_words(message, refusal, limited):
    result = read("codex", {"type": "turn.failed", "error": {"message": message}})
    assert (result.refusal, result.limited) == (refusal, limited)


@pytest.mark.parametrize(
    ("when", "day"), [("Mar 2nd, 2031 1:12 PM", datetime(2031, 3, 2)), ("1:12 PM", None)]
)
def test_codex_waits_to_the_end_of_the_minute_that_it_names(when, day):
    message = f"You’ve hit your usage limit. Try again at {when}."
    result = read("codex", {"type": "turn.failed", "error": {"message": message}})
    expected = (day or datetime.now()).replace(hour=13, minute=13, second=0, microsecond=0)
    assert result.resets_at == expected.timestamp()


def test_gemini_is_judged_by_its_last_failure_and_not_by_a_retry_before_it():
    retried = "Attempt 1 failed with status 429. {\n  status: 429\n}\n"
    failed = "Error when talking to Gemini API {\n  status: 400\n}\n"
    assert not read("gemini", FAILURES["gemini"], errors=retried + failed).limited
    assert read("gemini", FAILURES["gemini"], errors=failed.replace("400", "503")).limited


def test_claude_takes_no_reset_time_from_a_limit_that_is_not_reached():
    result = read("claude", *EVENTS["claude"][:3], FAILURES["claude"])
    assert (result.limited, result.resets_at) == (True, None)


def test_opencode_has_not_finished_if_its_last_step_called_a_tool():
    assert read("opencode", {"type": "step_finish", "part": {"reason": "tool-calls"}}).error


@pytest.mark.parametrize("kind", OPENINGS)
@pytest.mark.parametrize("given", [SESSION, "--yolo", "latest", "5", "../*", f"{SESSION}\n"])
def test_a_session_is_known_from_the_first_event_if_its_id_is_harmless(kind, given):
    opening = {key: given if value == SESSION else value for key, value in OPENINGS[kind].items()}
    assert read(kind, opening).session == (SESSION if given == SESSION else "")


@pytest.mark.parametrize("kind", RETRIES)
def test_a_kill_is_an_outage_only_if_no_answer_followed_the_retry(kind):
    answer = OPENINGS[kind] if kind == "opencode" else EVENTS.get(kind, EVENTS["claude"])[0]
    answer = EVENTS[kind][1] if kind == "codex" else answer
    assert read(kind, answer, RETRIES[kind]).unreachable
    assert not read(kind, RETRIES[kind], answer).unreachable


@pytest.mark.parametrize(("year", "pending"), [(2001, True), (2999, False)])
def test_a_killed_gemini_is_judged_by_a_retry_after_its_last_event(year, pending):
    event = {"type": "tool_use", "timestamp": f"{year}-01-01T00:00:00.000Z"}
    retry = "Attempt 1 failed with status {}. Retrying with backoff... _ApiError: No.\n"
    assert read("gemini", event, errors=retry.format(500)).unreachable == pending
    assert read("gemini", event, errors=retry.format(429)).limited == pending


def test_gemini_has_failed_if_it_succeeds_without_asking_the_model():
    """It does so when it finds the history too long."""
    result = read("gemini", OPENINGS["gemini"], EVENTS["gemini"][-1])
    assert result.error and not result.answered


@pytest.mark.parametrize(
    ("message", "unreachable"),
    [
        ("unexpected status 502 Bad Gateway: no", True),
        ("unexpected status 503 Service Unavailable: busy", False),
        ("unexpected status 413 Payload Too Large: Connection failed", False),
        ("stream disconnected before completion: error sending request", True),
        ("stream disconnected before completion: Incomplete response returned", False),
        ("the input said: Connection failed", False),
    ],
)
def test_codex_tells_an_outage_by_its_own_opening_words(message, unreachable):
    failure = {"type": "turn.failed", "error": {"message": message}}
    assert read("codex", failure).unreachable == unreachable


@pytest.mark.parametrize("kind", EVENTS)
def test_what_a_model_says_is_no_outage(kind):
    said = json.dumps(EVENTS[kind][:-1]).replace("Testing.", "Connection failed: fetch failed 502")
    result = read(kind, OPENINGS[kind], *json.loads(said))
    assert result.answered and result.error and not result.unreachable


def test_codex_total_keeps_what_a_full_context_window_made_it_forget(home):
    record = home / f"sessions/2001/01/01/rollout-1-{SESSION}.jsonl"
    record.parent.mkdir(parents=True)
    totals = ({"input_tokens": count, "output_tokens": count // 5} for count in (500, 0, 0, 100))
    events = ({"payload": {"info": {"total_token_usage": each}}} for each in totals)
    record.write_text("\n".join(map(json.dumps, events)))
    for ending in (EVENTS["codex"][-1], FAILURES["codex"]):
        result = read("codex", OPENINGS["codex"], ending)
        assert (result.usage, result.cumulative) == (Usage(600, 120), True)

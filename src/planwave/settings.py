"""The options of a run: `planwave.toml` at the root, with flags on top."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from planwave.graph.problems import ProblemError, unreadable
from planwave.graph.scheduler import Schedule
from planwave.graph.text import listed, nearest
from planwave.plans import values
from planwave.plans.base import FORMATS
from planwave.system import disk
from planwave.system.places import SETTINGS_FILE as SETTINGS_FILE

_Positive = Annotated[float, Meta(gt=0)]
_FORMS = {
    "bool": "write true or false",
    "int": "write a whole number",
    "float": "write a number",
    "str": "write one text in quotes",
    "array": 'write a list like ["a", "b"]',
    "object": "write a table like [agents.NAME]",
}
_ALTERNATIVES = (("agent", "agent_command"), ("review", "review_command"))


class AgentSettings(Struct, forbid_unknown_fields=True, frozen=True):
    """A table `[agents.NAME]`: options for a built-in agent, or an agent of the user's own."""

    command: str = ""
    acp: str = ""
    based_on: str = ""
    args: tuple[str, ...] = ()
    model: str = ""
    retry_model: str = ""


class SandboxMode(StrEnum):
    ON = "on"
    AUTO = "auto"
    OFF = "off"


_CHOICES = {"schedule": Schedule, "sandbox": SandboxMode}


class Settings(Struct, forbid_unknown_fields=True, frozen=True):
    plan: str = ""
    agent: str = ""
    agent_command: str = ""
    agent_args: tuple[str, ...] = ()
    agents: dict[str, AgentSettings] = {}
    model: str = ""
    retry_model: str = ""
    fallback_agent: str = ""
    keep_work: bool | None = None
    """By default, it is on for built-in agents and off for commands."""
    fresh_sessions: bool = False
    jobs: Annotated[int, Meta(ge=1)] = 4
    schedule: Schedule = Schedule.EAGER
    retries: Annotated[int, Meta(ge=0)] = 1
    timeout: _Positive = 3600
    idle_timeout: _Positive | None = None
    max_wait: Annotated[float, Meta(ge=0)] = 6 * 3600
    budget_usd: Annotated[float, Meta(ge=0)] | None = None
    infer_touches: bool = False
    plan_format: str = ""
    skip_manual: bool = False
    with_optional: bool = False
    in_place: bool = False
    sandbox: SandboxMode = SandboxMode.OFF
    sandbox_write: tuple[str, ...] = ()
    check_network: bool = False
    setup: str = ""
    setup_when: str = ""
    always_allow: tuple[str, ...] = ()
    keep_ignored: tuple[str, ...] = ()
    verify: str = ""
    speculate: bool = False
    prove: bool = False
    tests: tuple[str, ...] = ()
    review: str = ""
    review_command: str = ""
    commit: bool = False
    commit_command: str = ""
    branch: str = ""
    events: str = ""
    notify: str = ""
    temporal: str = ""
    remote: str = ""
    task_queue: str = "planwave"
    heartbeat_timeout: _Positive = 30
    dry_run: bool = False
    json: bool = False


def load_settings(root: Path, flags: Mapping[str, Any]) -> Settings:
    """A flag that was not given is None."""
    path = root / SETTINGS_FILE
    settings = _read(path) if os.path.lexists(path) else Settings()
    given = {name: value for name, value in flags.items() if value is not None}
    for pair in _ALTERNATIVES:
        if given.keys() & pair:
            given = dict.fromkeys(pair, "") | given
    if settings.agent != given.get("agent", settings.agent) and settings.agent:
        # The file's model and arguments were meant for the file's agent.
        given = {"model": "", "retry_model": "", "agent_args": ()} | given
    if not given.get("task_queue", settings.task_queue).strip():
        place = "--task-queue" if "task_queue" in given else disk.shown(path)
        raise unreadable(place, "the task queue has no name", "name one, or leave the option out")
    if given.get("branch", settings.branch):
        given["commit"] = True
    return msgspec.structs.replace(settings, **given)


def _read(path: Path) -> Settings:
    import tomllib

    text = disk.read_text(path)
    try:
        raw = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        fix = 'write each setting like `agent = "claude"`, `jobs = 4` or `in_place = true`'
        cause = f"not valid TOML: {error}"
        if line and re.search("[\xa0“”‘’]", text.split("\n")[int(line[1]) - 1]):
            fix = "this line has curly quotes or a no-break space, so type it again"
        raise unreadable(disk.shown(path), cause, fix, int(line[1]) if line else None) from None
    if nul := next((key for key, value in raw.items() if _holds_nul(value)), None):
        cause, fix = f"`{nul}` holds a NUL character", "put a backslash in 'single quotes'"
        raise unreadable(disk.shown(path), cause, fix, _line_of(nul, text))
    names = [{"j": "jobs"}.get(key, key.replace("-", "_")) for key in raw]
    raw = dict(zip(names, raw.values(), strict=True))
    if len(raw) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        cause = f"`{twice}` is set twice, in two spellings"
        raise unreadable(disk.shown(path), cause, "keep one", _line_of(twice, text))
    try:
        settings = msgspec.convert(_as_meant(raw), Settings, strict=False)
    except ValueError as error:
        raise _explained(path, text, str(error), raw) from None
    if settings.plan_format not in ("", *FORMATS):
        cause, fix = (
            f"there is no plan format {settings.plan_format}",
            f"choose from {listed(FORMATS)}",
        )
        raise unreadable(disk.shown(path), cause, fix, _line_of("plan_format", text))
    for first, second in _ALTERNATIVES:
        if getattr(settings, first) and getattr(settings, second):
            cause = f"both `{first}` and `{second}` are set"
            raise unreadable(disk.shown(path), cause, "keep one", _line_of(second, text))
    return settings


def _holds_nul(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_nul, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "\0" in value


def _as_meant(table: dict[str, Any]) -> dict[str, Any]:
    """Takes values as they are written in a flag or in a plan."""
    meant = {key.replace("-", "_"): value for key, value in table.items()}
    for key, value in meant.items():
        if key == "agents" and isinstance(value, dict):
            meant[key] = {n: _as_meant(t) if isinstance(t, dict) else t for n, t in value.items()}
        elif not isinstance(value, str):
            continue
        elif key in ("agent_args", "args"):
            meant[key] = shlex.split(value)
        elif key in ("always_allow", "keep_ignored", "sandbox_write", "tests"):
            meant[key] = [value]
        elif key in ("timeout", "idle_timeout", "max_wait", "heartbeat_timeout"):
            meant[key] = values.read_seconds(value) or value
    return meant


def _explained(path: Path, text: str, error: str, raw: dict[str, Any]) -> ProblemError:
    if unknown := re.search(r"unknown field `(.*?)`( - at)?", error):
        key = unknown[1]
        known = (AgentSettings if unknown[2] else Settings).__struct_fields__
        cause, near = f"there is no setting `{key}`", nearest(key, known, cutoff=0.7)
        fix = f"did you mean `{near}`?" if near else f"choose from {listed(known, 50)}"
        if isinstance(raw.get(key), dict) and not near:
            fix = f"settings stand at the top level, so remove the line `[{key}]`"
    else:
        keys = re.findall(r"\.(\w+)", error.rpartition(" - at ")[2])
        key = keys[-1] if keys else "agent_args"
        cause = f"`{key}` has the wrong value: {error.partition(' - at ')[0]}"
        expected = re.match(r"Expected `(\w+)", error)
        fix = _FORMS.get(expected[1] if expected else "", "see `planwave run --help`")
        fix = f"choose from {listed(_CHOICES[key])}" if key in _CHOICES else fix
    return unreadable(disk.shown(path), cause, fix, _line_of(key, text))


def _line_of(key: str, text: str) -> int | None:
    name = "j|jobs" if key == "jobs" else re.escape(key).replace("_", "[-_]")
    match = re.search(rf"(?m)^[ \t\[\"']*(?:{name})\b", text)
    return text.count("\n", 0, match.start()) + 1 if match else None

"""Runs one agent to its end: waits out rate limits, and tells its failure from the account's."""

import threading
import time
from pathlib import Path

from msgspec.structs import replace

from planwave.agents import retry_prompt
from planwave.agents.base import Agent, Launch, Refusal, Result, distinct
from planwave.attempt.commands import Commands
from planwave.attempt.spec import AttemptError, UnknownModelError
from planwave.core.log_entries import EntryKind
from planwave.core.values import AttemptResult
from planwave.graph.errors import HaltError
from planwave.graph.text import one_line
from planwave.system.processes import tail

_LIMITS_LOCK = threading.Lock()
_ADVICE = {
    Refusal.LOGIN: ("was refused its login or key", "log in again"),
    Refusal.CREDIT: ("has no credit left", "add credit to the account, or raise its quota"),
    Refusal.ACCESS: (
        "was refused access",
        "check that the account or key may use this model from this network",
    ),
    Refusal.MODEL: ("cannot find {model}", "correct the model's name, or the service's address"),
}


def run_agent(
    commands: Commands, phase: str, agent: Agent, launch: Launch, text: str, work: AttemptResult
) -> Result:
    """Let an agent finish, sitting out any rate limits, and add what it used to `work`."""
    limits = commands.services.rate_limits
    asked = commands.folder / ("prompt.md" if phase == "agent" else f"{phase}-prompt.md")
    output, errors = commands.folder / f"{phase}.out", commands.folder / f"{phase}.err"
    again = retry_prompt.resumed(text) if phase == "agent" else text
    denied_writes: tuple[str, ...] = ()
    while True:
        # Short naps, because the clock goes on while a laptop sleeps and a timer does not.
        while (left := limits.until(agent.name) - time.time()) > 0:
            commands.services.stop.sleep(min(left, 30))
        _set_aside(output, errors)
        asked.write_text(text, encoding="utf-8", errors="replace")
        commands.phase(phase, f"{phase} {agent.name}")
        try:
            ended = commands.run(
                agent.command(launch), output, errors, asked, agent.variables(launch)
            )
        finally:
            result = agent.read(output, errors) if output.exists() else Result()
            work.usage += result.usage
        said = one_line(result.error, 300)
        denied_writes = distinct([*denied_writes, *result.denied_writes])
        if result.refusal:
            raise _halt(result.refusal, said, agent, launch)
        if ended.code == agent.no_login_code:
            raise _halt(Refusal.LOGIN, one_line(tail(errors, 300)), agent, launch)
        if not result.limited:
            break
        with _LIMITS_LOCK:
            until, may_wait = limits.hit(agent.name, result.resets_at, time.time())
        if not may_wait:
            when = time.strftime("%F %T", time.localtime(until))
            raise HaltError(
                f"{agent.name} is rate limited ({said}), and waiting until {when} would exceed "
                f"--max-wait {commands.services.settings.max_wait:g}; "
                f"run the same command again later"
            )
        message = f"{agent.name} is rate limited; waiting {until - time.time():.0f} s"
        commands.tell(EntryKind.PAUSED, message, agent=agent.name, until=until)
        text = again
    with _LIMITS_LOCK:
        limits.passed(agent.name, time.time())
    if ended.fault or result.error:
        who = "the agent" if phase == "agent" else "the reviewer"
        why = "" if ended.cut_short else said or one_line(tail(errors, 300).rpartition("\n")[2])
        log = errors if errors.stat().st_size else output
        reason = f"{who} {ended.fault or 'failed'}{f': {why}' if why else ''}"
        raise AttemptError(reason, log.name, mendable=phase != "agent")
    return replace(result, denied_writes=denied_writes)


def _halt(refusal: Refusal, said: str, agent: Agent, launch: Launch) -> HaltError:
    what, fix = _ADVICE[refusal]
    what = what.format(model=f"the model {launch.model}" if launch.model else "its default model")
    # A reviewer's model is not the task's own, but that of every task.
    kind = UnknownModelError if refusal is Refusal.MODEL and not launch.read_only else HaltError
    return kind(f"{agent.name} {what} ({said}); {fix}")


def _set_aside(*logs: Path) -> None:
    """Each process gets its own files, and the last has the plain name: agent.1.out, agent.out."""
    for log in logs:
        if log.exists():
            earlier = len(list(log.parent.glob(f"{log.stem}.*{log.suffix}")))
            log.rename(log.with_suffix(f".{earlier + 1}{log.suffix}"))

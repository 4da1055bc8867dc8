"""Runs one agent to its end: resumes its session, sits out outages, and counts what it used."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from planwave.agents.base import Launch, Refusal, Result, distinct
from planwave.agents.retry_prompt import INTERRUPTED
from planwave.attempt.commands import Commands
from planwave.attempt.doers import Doer
from planwave.attempt.spec import AttemptError, UnknownModelError
from planwave.core.log_entries import EntryKind
from planwave.core.values import AttemptResult, Fault, Session
from planwave.graph.errors import HaltError
from planwave.graph.text import one_line
from planwave.system.excerpts import excerpt_of
from planwave.system.processes import Exit, tail

_LIMITS_LOCK = threading.Lock()
_REFUSAL_SECONDS = 300
"""How long the fallback stands in for an agent that was refused, before that is tried again."""
_ADVICE = {
    Refusal.LOGIN: ("was refused its login or key", "log in again"),
    Refusal.CREDIT: ("has no credit left", "add credit to the account, or raise its quota"),
    Refusal.ACCESS: (
        "was refused access",
        "check that the account or key may use this model from this network",
    ),
    Refusal.MODEL: ("cannot find {model}", "correct the model's name, or the service's address"),
}


class AgentRun:
    """An attempt's agent or reviewer, through as many processes as it takes."""

    def __init__(
        self,
        commands: Commands,
        phase: str,
        work: AttemptResult,
        first: Doer,
        fallback: Doer | None = None,
        before_each: Callable[[], None] = lambda: None,
    ) -> None:
        self.result = Result()
        self.was_idle = False
        self._commands, self._phase, self._work = commands, phase, work
        self._first, self._before_each = first, before_each
        self._fallback = None if fallback and fallback.agent.name == first.agent.name else fallback
        self._limits = commands.services.rate_limits
        self._output, self._errors = (commands.folder / f"{phase}.{e}" for e in ("out", "err"))

    def finish(self, prompt: str, follow_up: str = "", session: Session | None = None) -> None:
        """Let it work to its end. A `session` that it can resume gets `follow_up` instead."""
        note, here = "", str(self._commands.workdir.path)
        informed: set[str] = set()  # the sessions that have had this attempt's prompt
        while True:
            doer = self._available()
            fits = session and (session.agent, session.folder) == (doer.agent.name, here)
            resumed = session if fits else None
            text = "" if resumed and resumed.id in informed else follow_up if resumed else prompt
            ended = self._process(doer, f"{text}{note}".lstrip(), resumed)
            result, session = self.result, self._work.session if self._phase == "agent" else None
            informed |= {session.id} if session and result.answered else set()
            if ended.code == doer.agent.no_login_code:
                said = one_line(tail(self._errors, 300))
                result = replace(result, refusal=Refusal.LOGIN, error=said)
            if result.refusal or result.limited or result.unreachable:
                self._pause(doer, result)
                note = INTERRUPTED * (self._phase == "agent")
            elif (
                resumed
                and not (result.answered or ended.cut_short)
                and (ended.fault or result.error)
            ):
                self._commands.tell(EntryKind.NOTE, "its session cannot be resumed; starting anew")
                session = None
            else:
                break
        with _LIMITS_LOCK:
            self._limits.passed(doer.agent.name, time.time())
        self.was_idle = ended.idle
        if ended.fault or result.error:
            raise self._failure(ended)

    def _available(self) -> Doer:
        """Wait until the first agent or its fallback may work, and return that one."""
        while True:
            replaced = self._replaced_until() - time.time()
            doer = self._fallback if self._fallback and replaced > 0 else self._first
            if (left := self._limits.until(doer.agent.name) - time.time()) <= 0:
                return doer
            # Short naps, because the clock goes on while a laptop sleeps and a timer does not.
            self._commands.services.stop.sleep(min(left, replaced if replaced > 0 else 30, 30))

    def _replaced_until(self) -> float:
        name = self._first.agent.name
        return max(self._limits.replaced.get(e, 0) for e in (name, f"{name} {self._first.model}"))

    def _process(self, doer: Doer, text: str, resumed: Session | None) -> Exit:
        commands, agent, phase, work = self._commands, doer.agent, self._phase, self._work
        folder, is_agent = commands.workdir.path, phase == "agent"
        sandbox, session = commands.services.sandbox, resumed.id if resumed else ""
        nests = not (sandbox and agent.has_sandbox) or sandbox.nests
        launch = Launch(commands.workdir.seen, doer.model, not is_agent, session, nests)
        asked = commands.folder / ("prompt.md" if is_agent else f"{phase}-prompt.md")
        _set_aside(self._output, self._errors)
        asked.write_text(text, encoding="utf-8", errors="replace")
        if is_agent:
            work.agent, work.session = agent.name, resumed
        self._before_each()
        commands.phase(phase, f"{phase} {agent.name}{', resumed' * bool(resumed)}")
        try:
            return commands.run(
                agent.command(launch),
                self._output,
                self._errors,
                asked,
                agent.variables(launch),
                idle_timeout=commands.services.settings.idle_timeout,
                agent=agent.kind,
            )
        finally:
            result = agent.read(self._output, self._errors) if self._output.exists() else Result()
            if is_agent:
                count(work, result, folder)
            else:
                work.usage += result.usage
            denied = distinct([*self.result.denied_writes, *result.denied_writes])
            self.result = replace(result, denied_writes=denied)

    def _pause(self, doer: Doer, result: Result) -> None:
        """Arrange for a wait or for another agent, or raise HaltError if neither is possible."""
        name, said, now = doer.agent.name, one_line(result.error, 300), time.time()
        trouble = f"{name} {'is rate limited' if result.limited else 'cannot reach its service'}"
        halt: HaltError | None = None
        if result.refusal:
            until, halt = now + _REFUSAL_SECONDS, self._refused(doer, result.refusal, said)
        else:
            with _LIMITS_LOCK:
                until, may_wait = self._limits.hit(name, result.resets_at, now)
            if not may_wait:
                max_wait = self._commands.services.settings.max_wait
                when = time.strftime("%F %T", time.localtime(until))
                halt = HaltError(
                    f"{trouble} ({said}), and waiting until {when} would exceed --max-wait "
                    f"{max_wait:g}; run the same command again later"
                )
        if self._fallback and doer is self._first:
            key = f"{name} {doer.model}" if result.refusal is Refusal.MODEL else name
            self._limits.replaced[key] = until
            why = f"{halt}; meanwhile" if result.refusal else f"{trouble}, so"
            self._commands.tell(EntryKind.WARNING, f"{why} {self._fallback.agent.name} takes over")
        elif halt and doer is self._first:
            raise halt
        elif halt:
            self._commands.services.log.warn(str(halt))
            self._fallback = None
        else:
            until = until if doer is self._first else min(until, self._replaced_until())
            message = f"{trouble}; waiting {max(0, until - now):.0f} s"
            details = {"agent": self._first.agent.name, "until": until}
            self._commands.tell(EntryKind.PAUSED, message, **details, outage=not result.limited)

    def _refused(self, doer: Doer, refusal: Refusal, said: str) -> HaltError:
        what, fix = _ADVICE[refusal]
        what = what.format(model=f"the model {doer.model}" if doer.model else "its default model")
        # A reviewer's model is not the task's own, but that of every task.
        is_own = refusal is Refusal.MODEL and self._phase == "agent"
        return (UnknownModelError if is_own else HaltError)(
            f"{doer.agent.name} {what} ({said}); {fix}"
        )

    def _failure(self, ended: Exit) -> AttemptError:
        who = "the agent" if self._phase == "agent" else "the reviewer"
        printed = tail(self._errors, 300) or self.result.summary[-300:]
        why = one_line(self.result.error, 300) or one_line(printed.rpartition("\n")[2])
        reason = (
            f"{who} {ended.fault or 'failed'}{f': {why}' if why and not ended.cut_short else ''}"
        )
        has_errors = bool(self._errors.stat().st_size)
        return AttemptError(
            reason,
            Fault.TIMEOUT if ended.cut_short else Fault.AGENT,
            (self._errors if has_errors else self._output).name,
            output=excerpt_of(self._errors) if has_errors else self.result.summary[-2000:],
        )


def count(work: AttemptResult, result: Result, folder: Path) -> None:
    """Add what one process of `work.agent` used, once, and note the session that it leaves."""
    session = work.session if work.session and result.session in ("", work.session.id) else None
    if session is None and result.session and result.answered:
        session = Session(result.session, work.agent, str(folder))
    if session and result.cumulative:
        work.usage += result.usage.since(session.counted)
        session = replace(session, counted=result.usage)
    else:
        work.usage += result.usage
    work.session = session


def _set_aside(*logs: Path) -> None:
    """Each process gets its own files, and the last has the plain name: agent.1.out, agent.out."""
    for log in logs:
        if log.exists():
            earlier = len(list(log.parent.glob(f"{log.stem}.*{log.suffix}")))
            log.rename(log.with_suffix(f".{earlier + 1}{log.suffix}"))

"""Decides how long an agent's attempts wait when it is rate limited. Waiting costs no retry."""

from msgspec import Struct

_FIRST_WAIT = 3.0
_LONGEST_BACKOFF = 300.0


class _Limit(Struct):
    since: float
    until: float = 0
    backoff: float = _FIRST_WAIT


class RateLimits:
    def __init__(self, max_wait: float) -> None:
        self._max_wait = max_wait
        self._limits: dict[str, _Limit] = {}
        self.replaced: dict[str, float] = {}
        """Until when the fallback stands in for an agent, or for one model of it."""

    def hit(self, agent: str, resets_at: float | None, now: float) -> tuple[float, bool]:
        """Note a limit. Return when to try again, and whether that is within `--max-wait`."""
        limit = self._limits.setdefault(agent, _Limit(since=now))
        latest = limit.since + self._max_wait
        if resets_at is not None and resets_at > now:
            until = max(limit.until, resets_at)
        elif limit.until > now:
            until = limit.until  # several attempts met the same limit
        else:
            until = min(now + limit.backoff, latest) if now < latest else now + limit.backoff
            limit.backoff = min(limit.backoff * 2, _LONGEST_BACKOFF)
        limit.until = until if until <= latest else limit.until
        return until, until <= latest

    def passed(self, agent: str, now: float) -> None:
        """Note that the agent got through, so that its next limit counts as a new one."""
        if self.until(agent) <= now:
            self._limits.pop(agent, None)

    def until(self, agent: str) -> float:
        limit = self._limits.get(agent)
        return limit.until if limit else 0

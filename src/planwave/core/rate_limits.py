"""Rate limits: while one lasts, every attempt of that agent waits, and none of them is charged."""

import threading
import time

from msgspec import Struct

from planwave.core.values import HaltError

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
        self._lock = threading.Lock()

    def hit(self, agent: str, resets_at: float | None, reason: str) -> float:
        """Note a limit, and say when to try again. Raises HaltError past `--max-wait`."""
        with self._lock:
            now = time.time()
            limit = self._limits.setdefault(agent, _Limit(since=now))
            if resets_at is not None and resets_at > now:
                until = max(limit.until, resets_at)
            elif limit.until > now:
                until = limit.until  # several attempts met the same limit
            else:
                until = now + limit.backoff
                limit.backoff = min(limit.backoff * 2, _LONGEST_BACKOFF)
                if now < limit.since + self._max_wait:
                    until = min(until, limit.since + self._max_wait)
            if until > limit.since + self._max_wait:
                when = time.strftime("%F %T", time.localtime(until))
                raise HaltError(
                    f"{agent} is rate limited ({reason}), and waiting until {when} would exceed "
                    f"--max-wait {self._max_wait:g}; run the same command again later"
                )
            limit.until = until
            return until

    def passed(self, agent: str) -> None:
        """The agent got through, so its next limit is a new one."""
        with self._lock:
            if agent in self._limits and self._limits[agent].until <= time.time():
                del self._limits[agent]

    def until(self, agent: str) -> float:
        return self.active().get(agent, 0)

    def active(self) -> dict[str, float]:
        with self._lock:
            now = time.time()
            return {agent: each.until for agent, each in self._limits.items() if each.until > now}

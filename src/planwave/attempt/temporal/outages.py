"""When a run last heard from the server and from each queue's workers, over all its attempts."""

import math
import threading
import time
from collections.abc import Callable

SERVER = ""
"""No queue has this name."""


class Outages:
    def __init__(self, alert: Callable[[str], None]) -> None:
        self._alert = alert
        self._heard: dict[str, float] = {}
        self._told: set[str] = set()
        self._lock = threading.Lock()

    def heard(self, source: str) -> None:
        self._heard[source] = time.monotonic()
        self._told.discard(source)

    def seconds(self, source: str) -> float:
        return time.monotonic() - self._heard.get(source, -math.inf)

    def tell(self, source: str, message: str) -> None:
        """Once for each silence, however many attempts wait."""
        with self._lock:
            if source not in self._told:
                self._told.add(source)
                self._alert(message)

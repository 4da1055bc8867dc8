"""Tells when a command has printed nothing, changed no file and computed nothing for a while."""

import os
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from planwave.system.places import STATE_FOLDER

_BUSY_SHARE, _WINDOW_SECONDS = 0.05, 30
"""Agents that only wait use up to 2.3% of a core over half a minute, some of it in bursts."""


class Idleness:
    def __init__(self, limit: float, folders: Sequence[Path]) -> None:
        self.limit = limit
        self._folders = folders
        self._printed, self._computed = 0, 0.0
        self._samples: deque[float] = deque()
        """The processor time used in each of the latest waits."""
        self._quiet = 0.0
        """For how long nothing was seen to happen, not counting time that was suspended."""
        self._files_as_of = time.time()

    def is_over(self, waited: float, printed: int, computed: float) -> bool:
        """Take in the output's size and the processor time after a further wait."""
        window = min(self.limit, _WINDOW_SECONDS)
        self._samples.append(used := max(0, computed - self._computed))
        while len(self._samples) > max(1, window / waited):
            self._samples.popleft()
        computes = used > _BUSY_SHARE * waited and sum(self._samples) > _BUSY_SHARE * window
        busy = computes or printed != self._printed
        self._printed, self._computed = printed, computed
        self._quiet = 0 if busy else self._quiet + waited
        if self._quiet >= self.limit:  # only now, since a large tree is slow to look through
            now, changed = time.time(), max(map(_latest_change, self._folders))
            if changed > self._files_as_of:
                self._quiet = min(self._quiet, max(0, now - changed))
            self._files_as_of = now
        return self._quiet >= self.limit


def _latest_change(folder: Path) -> float:
    latest = 0.0
    for top, folders, files in os.walk(folder):
        folders[:] = [each for each in folders if each not in (".git", STATE_FOLDER)]
        for name in (".", *files):
            with suppress(OSError):
                latest = max(latest, os.lstat(os.path.join(top, name)).st_ctime)
    return latest

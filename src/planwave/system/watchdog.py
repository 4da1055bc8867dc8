"""Ends the commands of a planwave that was killed, so that no agent goes on spending.

A shell waits on a pipe, over which it hears which commands run. Only if the pipe closes while some
still do, it starts this module.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from planwave.system import process_tree

_WAITING = 'while read -r line; do live=$line; done; [ -z "$live" ] || exec "$@" $live'
_GRACE_SECONDS = 1.0
_TEMPORARY = Path("/tmp")


class Watchdog:
    def __init__(self) -> None:
        self.tag = process_tree.new_tag()
        """The variable that marks the watched commands."""
        self._leaders: set[int] = set()
        self._shell: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def watching(self, leader: int) -> Iterator[None]:
        """Watch the session of a command that was started with `tag` in its environment."""
        with self._lock:
            self._leaders.add(leader)
            self._tell()
        try:
            yield
        finally:
            with self._lock:
                self._leaders.discard(leader)
                self._tell()

    def temporary_folder(self) -> tempfile.TemporaryDirectory[str]:
        """Return a folder for a watched command. Its path is short, and a kill removes it too."""
        return tempfile.TemporaryDirectory(prefix=self.tag.lower(), dir=_TEMPORARY)

    def close(self) -> None:
        if self._shell:
            self._shell.communicate()

    def _tell(self) -> None:
        if self._shell is None:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _WAITING, "sh", sys.executable, "-P", "-m", __name__, self.tag],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        assert self._shell.stdin is not None
        with suppress(BrokenPipeError):  # someone has ended it, and the next run clears up
            os.write(self._shell.stdin.fileno(), f"{' '.join(map(str, self._leaders))}\n".encode())


if __name__ == "__main__":
    sessions = set(map(int, sys.argv[2:]))
    process_tree.end(sys.argv[1], sessions, set(), _GRACE_SECONDS, sparing={os.getpid()})
    for left in _TEMPORARY.glob(f"{sys.argv[1].lower()}*"):
        shutil.rmtree(left, ignore_errors=True)

"""Time limits that count only the time in which planwave runs, and none that it is suspended."""

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

_WAIT_SECONDS = 0.5
_LATE_SECONDS = 1.0


def short_waits(timeout: float) -> Iterator[float]:
    """Yield the length of each next wait, until the waits have used up the timeout."""
    while timeout > 0:
        wait, began = min(_WAIT_SECONDS, timeout), time.monotonic()
        yield wait
        # A wait that ends much too late was suspended, which the clock does not always leave out.
        timeout -= min(time.monotonic() - began, wait + _LATE_SECONDS)


def run_within(
    timeout: float | None, command: Sequence[str], stdin: bytes = b"", **options: Any
) -> subprocess.CompletedProcess[Any]:
    """Do as `subprocess.run` does, but with such a time limit."""
    if timeout is None:
        source: dict[str, Any] = {"input": stdin} if stdin else {"stdin": subprocess.DEVNULL}
        return subprocess.run(command, bufsize=0, **source, **options)
    # `communicate` sends no more input after its first timeout, so the input comes from a file.
    with tempfile.TemporaryFile() as file:
        file.write(stdin)
        file.seek(0)
        with subprocess.Popen(command, stdin=file, **options) as child:
            try:
                for wait in short_waits(timeout):
                    with suppress(subprocess.TimeoutExpired):
                        printed = child.communicate(timeout=wait)
                        return subprocess.CompletedProcess(command, child.returncode, *printed)
            finally:
                child.kill()
    raise subprocess.TimeoutExpired(command, timeout)

"""Runs commands, and stops everything that they started."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

import psutil
from msgspec import Struct

from planwave.system import process_tree
from planwave.system.idleness import Idleness
from planwave.system.process_tree import new_tag as new_tag
from planwave.system.timeouts import short_waits
from planwave.system.watchdog import Watchdog

PID_FILE = "processes"
"""The name of the pid file in an attempt's folder."""
MAX_OUTPUT = 1 << 30
_GRACE_SECONDS = 3.0


class StoppedError(Exception):
    """The run is being stopped, and this piece of work has ended for that reason."""


class Stop:
    """A request to stop, which wakes everything that is waiting."""

    def __init__(self, parent: "Stop | None" = None) -> None:
        """A request to the `parent` is one to this as well."""
        self.may_interrupt = self._requested = False
        self._parent = parent
        self._waiting: set[threading.Event] = set()

    @property
    def requested(self) -> bool:
        return self._requested or bool(self._parent and self._parent.requested)

    def request(self) -> None:
        self._requested = True
        for event in list(self._waiting):
            event.set()

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let a second signal raise KeyboardInterrupt in this block, which may wait for a lock."""
        self.may_interrupt = True
        try:
            yield
        finally:
            self.may_interrupt = False

    def check(self) -> None:
        if self.requested:
            raise StoppedError

    @contextmanager
    def waking(self) -> Iterator[threading.Event]:
        with self._parent.waking() if self._parent else nullcontext(threading.Event()) as event:
            self._waiting.add(event)
            try:
                self.check()
                yield event
            finally:
                self._waiting.discard(event)

    def sleep(self, seconds: float) -> None:
        with self.waking() as event:
            event.wait(seconds)
        self.check()


class Exit(Struct, frozen=True):
    code: int
    cut_short: str = ""
    """Why planwave ended it."""
    idle: bool = False

    @property
    def fault(self) -> str:
        """What went wrong, in words that follow the command's name; "" if nothing did."""
        if self.cut_short or self.code == 0:
            return self.cut_short
        return f"exited {self.code}" if self.code > 0 else f"was killed by signal {-self.code}"


@cache
def _shell_program() -> str:
    return shutil.which("bash") or "/bin/sh"


def shell(command: str, *arguments: str) -> list[str]:
    return [_shell_program(), "-c", command, *(("planwave", *arguments) if arguments else ())]


class Processes:
    """The processes of one attempt. `pid_file` is a file in which they are noted."""

    def __init__(
        self, tag: str, pid_file: Path, stop: Stop, watchdog: Watchdog | None = None
    ) -> None:
        self.stop = stop
        self._tag = tag
        self._watchdog = watchdog
        self._pid_file = pid_file

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        timeout: float,
        output: Path,
        errors: Path | None = None,
        stdin: Path | None = None,
        idleness: Idleness | None = None,
    ) -> Exit:
        """Output goes straight to disk, so neither its size nor its encoding can do harm here."""
        outputs = [path for path in (output, errors) if path]
        tags = [self._tag, self._watchdog.tag] if self._watchdog else [self._tag]
        with self.stop.waking() as wake, ExitStack() as watched:
            older = set(psutil.pids())
            # The files are closed at once, or many tasks would use up the limit on open files.
            with ExitStack() as files:
                sinks = [files.enter_context(open(path, "ab")) for path in outputs]
                child = subprocess.Popen(
                    command,
                    cwd=folder,
                    env={**environment, **dict.fromkeys(tags, "1")},
                    stdin=files.enter_context(open(stdin or os.devnull, "rb")),
                    stdout=sinks[0],
                    stderr=sinks[-1],
                    start_new_session=True,
                )
            family = process_tree.Descendants(child.pid, self._pid_file, older)
            try:
                if self._watchdog:
                    watched.enter_context(self._watchdog.watching(child.pid))
                threading.Thread(target=_reap, args=(child, wake), daemon=True).start()
                cut_short, idle = _watch(wake, timeout, outputs, family, idleness)
                interrupted = child.returncode is None and not cut_short
            finally:
                sessions = {child.pid}
                process_tree.end(self._tag, sessions, family.known, _GRACE_SECONDS, sparing=older)
            if interrupted:
                raise StoppedError
            return Exit(child.wait(), cut_short, idle)


def end_leftovers(tag: str, pid_file: Path, grace: float = _GRACE_SECONDS) -> int:
    """End an attempt's processes from outside, and say how many there were."""
    known = process_tree.from_pid_file(pid_file)
    sessions = {process.pid for process in known}
    return process_tree.end(tag, sessions, known, grace, sparing={os.getpid()})


def _reap(child: subprocess.Popen[bytes], ended: threading.Event) -> None:
    child.wait()
    ended.set()


def _watch(
    wake: threading.Event,
    timeout: float,
    outputs: list[Path],
    family: process_tree.Descendants,
    idleness: Idleness | None,
) -> tuple[str, bool]:
    """Wait for a command. Return why it must be ended, if so, and whether that is idleness."""
    for wait in short_waits(timeout):
        if wake.wait(wait):
            return "", False
        with suppress(OSError):
            family.look()
            if (printed := sum(path.stat().st_size for path in outputs)) > MAX_OUTPUT:
                return f"printed more than the limit of {MAX_OUTPUT >> 30} GB", False
            if idleness and idleness.is_over(wait, printed, family.processor_seconds()):
                return f"was idle for {idleness.limit:g} s", True
    return f"timed out after {timeout:g} s", False


def tail(path: Path, limit: int = 6000) -> str:
    """The end of a command's output."""
    try:
        with open(path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - limit))
            return file.read(limit).decode(errors="replace").strip()
    except FileNotFoundError:
        return ""

"""Runs commands, and stops everything that they started.

Agents run their shells in new sessions, and orphans lose their parent, so neither a process group
nor a tree finds them all. Each attempt's processes inherit a variable with a random name. That
still finds them after planwave itself was killed, and never finds a stranger with a reused pid.
"""

import os
import shutil
import signal
import stat
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
from msgspec import Struct

MAX_OUTPUT = 1 << 30
_GRACE_SECONDS = 3.0
_GONE = (psutil.Error, OSError)


class StoppedError(Exception):
    """The run is being stopped, and this piece of work has ended for that reason."""


class Stop:
    """A request to stop, which wakes everything that is waiting."""

    def __init__(self) -> None:
        self.requested = False
        self.final = False
        """The run is already writing its summary, so there is nothing left to hurry."""
        self._waiting: set[threading.Event] = set()

    def request(self) -> None:
        self.requested = True
        for event in list(self._waiting):
            event.set()

    def check(self) -> None:
        if self.requested:
            raise StoppedError

    @contextmanager
    def waking(self) -> Iterator[threading.Event]:
        event = threading.Event()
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

    @property
    def fault(self) -> str:
        """What went wrong, in words that follow the command's name; "" if nothing did."""
        if self.cut_short or self.code == 0:
            return self.cut_short
        return f"exited {self.code}" if self.code > 0 else f"was killed by signal {-self.code}"


def new_tag() -> str:
    return f"PLANWAVE_PROCESS_{os.urandom(8).hex().upper()}"


@cache
def _shell_program() -> str:
    return shutil.which("bash") or "/bin/sh"


def shell(command: str, *arguments: str) -> list[str]:
    return [_shell_program(), "-c", command, *(("planwave", *arguments) if arguments else ())]


class Processes:
    """The processes of one attempt. `roll` is a file in which their leaders are noted."""

    def __init__(self, tag: str, roll: Path, stop: Stop) -> None:
        self.stop = stop
        self._tag = tag
        self._roll = roll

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
    ) -> Exit:
        """Output goes straight to disk, so neither its size nor its encoding can do harm here."""
        with self.stop.waking() as wake, ExitStack() as files:
            sinks = [files.enter_context(open(path, "ab")) for path in (output, errors) if path]
            older = set(psutil.pids())
            child = subprocess.Popen(
                command,
                cwd=folder,
                env={**environment, self._tag: "1"},
                stdin=files.enter_context(open(stdin or os.devnull, "rb")),
                stdout=sinks[0],
                stderr=sinks[-1],
                start_new_session=True,
            )
            try:
                with open(self._roll, "a") as roll:
                    roll.write(f"{child.pid} {psutil.Process(child.pid).create_time()}\n")
                threading.Thread(target=_reap, args=(child, wake), daemon=True).start()
                cut_short = _watch(wake, timeout, [sink.fileno() for sink in sinks])
                interrupted = child.returncode is None and not cut_short
            finally:
                _end(self._tag, {child.pid}, _GRACE_SECONDS, sparing=older)
            if interrupted:
                raise StoppedError
            return Exit(child.wait(), cut_short)


def end_leftovers(tag: str, roll: Path, grace: float = _GRACE_SECONDS) -> int:
    """End an attempt's processes from outside, and say how many there were."""
    sessions = set()
    with suppress(OSError):
        for line in roll.read_text().splitlines():
            with suppress(ValueError, *_GONE):
                pid, born = line.split()
                if psutil.Process(int(pid)).create_time() == float(born):
                    sessions.add(int(pid))
    return _end(tag, sessions, grace, sparing={os.getpid()})


def _reap(child: subprocess.Popen[bytes], ended: threading.Event) -> None:
    child.wait()
    ended.set()


def _watch(wake: threading.Event, timeout: float, outputs: list[int]) -> str:
    deadline = time.monotonic() + timeout
    while not wake.wait(min(0.5, max(0, deadline - time.monotonic()))):
        if time.monotonic() >= deadline:
            return f"timed out after {timeout:g} s"
        if sum(os.fstat(each).st_size for each in outputs) > MAX_OUTPUT:
            return f"printed more than the limit of {MAX_OUTPUT >> 30} GB"
    return ""


def _end(tag: str, sessions: set[int], grace: float, *, sparing: set[int]) -> int:
    members = _members(tag, sessions, sparing, set())
    count = len(members)
    _send(members, signal.SIGTERM if grace else signal.SIGKILL)
    deadline = time.monotonic() + grace
    while members and time.monotonic() < deadline + 5:  # one stuck in the kernel cannot be ended
        time.sleep(0.02)
        members = _members(tag, sessions, sparing, members)
        if time.monotonic() >= deadline:
            _send(members, signal.SIGKILL)
    return count


def _members(
    tag: str, sessions: set[int], sparing: set[int], known: set[psutil.Process]
) -> set[psutil.Process]:
    members = set()
    others: dict[psutil.Process, int] = {}
    for pid in set(psutil.pids()) - sparing:
        with suppress(*_GONE):
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                continue
            others[process] = process.ppid()
            if process in known or os.getsid(pid) in sessions or tag in process.environ():
                members.add(process)
    while True:
        pids = {process.pid for process in members}
        children = {process for process, parent in others.items() if parent in pids} - members
        if not children:
            return members
        members |= children


def _send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(*_GONE):
            process.send_signal(number)


def own_output_files() -> list[Path]:
    """Where this process's output is saved, by a redirection or by `tee`."""
    files = []
    with suppress(*_GONE):
        this = psutil.Process()
        files += [file.path for file in this.open_files() if file.fd in (1, 2)]
        if any(stat.S_ISFIFO(os.fstat(descriptor).st_mode) for descriptor in (1, 2)):
            beside = [*psutil.Process(this.ppid()).children(), *this.children()]
            files += [f.path for each in beside if each.name() == "tee" for f in each.open_files()]
    return list(map(Path, files))


def tail(path: Path, limit: int = 6000) -> str:
    """The end of a command's output."""
    try:
        with open(path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - limit))
            return file.read(limit).decode(errors="replace").strip()
    except FileNotFoundError:
        return ""

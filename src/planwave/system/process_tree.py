"""Finds and ends an attempt's processes among all that run on the machine.

Agents run their shells in new sessions, and orphans lose their parent, so neither a process group
nor a tree finds them all. Each attempt's processes inherit a variable with a random name. That
still finds them after planwave itself was killed, and never finds a stranger with a reused pid.
Some clear their environment, and macOS hides that of its own programs, so descendants are also
noted while they run.
"""

import os
import signal
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import psutil

_GONE = (psutil.Error, OSError, SystemError)  # psutil 7.2 raises the last on macOS
_LISTING_SECONDS = 0.25


def new_tag() -> str:
    """Return a random name for the variable by which some processes are found again."""
    return f"PLANWAVE_PROCESS_{os.urandom(8).hex().upper()}"


@lru_cache(maxsize=1)
def _pids(_period: float) -> frozenset[int]:
    """List the machine's processes once in a period, however many commands are watched."""
    return frozenset(psutil.pids())


class Descendants:
    """The processes that come from one session leader, each noted in a pid file when first seen."""

    def __init__(self, leader: int, pid_file: Path, older: set[int]) -> None:
        self.known: set[psutil.Process] = set()
        self._leader = leader
        self._pid_file = pid_file
        self._seen = frozenset(older | {leader})
        with suppress(*_GONE):
            self._note(psutil.Process(leader))

    def look(self) -> None:
        """Note those that have started since the last look. Only new processes are examined."""
        pids = _pids(time.monotonic() // _LISTING_SECONDS)
        new, self._seen = pids - self._seen, pids
        if not new:
            return
        self.known = {process for process in self.known if process.is_running()}
        origins: dict[psutil.Process, set[int]] = {}
        for pid in new:
            with suppress(*_GONE):
                process = psutil.Process(pid)
                origins[process] = {process.ppid(), os.getsid(pid)}
        while True:
            ours = {self._leader, *(process.pid for process in self.known)}
            if not (found := [process for process in origins if origins[process] & ours]):
                return
            for process in found:
                del origins[process]
                with suppress(*_GONE):
                    self._note(process)

    def processor_seconds(self) -> float:
        """Return the time used by those that still run, and by the children they waited for."""
        total = 0.0
        for process in self.known:
            with suppress(*_GONE):
                total += sum(process.cpu_times()[:4])
        return total

    def _note(self, process: psutil.Process) -> None:
        self.known.add(process)
        with open(self._pid_file, "a") as file:
            file.write(f"{process.pid} {process.create_time()}\n")


def from_pid_file(pid_file: Path) -> set[psutil.Process]:
    """Return the processes in the file that still exist, skipping pids that were reused."""
    found = set()
    with suppress(OSError):
        for line in pid_file.read_text().splitlines():
            with suppress(ValueError, *_GONE):
                pid, born = line.split()
                if (process := psutil.Process(int(pid))).create_time() == float(born):
                    found.add(process)
    return found


def end(
    tag: str, sessions: set[int], known: set[psutil.Process], grace: float, *, sparing: set[int]
) -> int:
    members = _members(tag, sessions, sparing, known)
    count = len(members)
    _send(members, signal.SIGTERM if grace else signal.SIGKILL)
    deadline = time.monotonic() + grace
    nap = 0.001
    while members and time.monotonic() < deadline + 5:  # one stuck in the kernel cannot be ended
        time.sleep(nap := min(2 * nap, 0.02))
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
    # Parents go first, or a shell whose child has ended would start its next command.
    for process in sorted(processes, key=_age_order):
        with suppress(*_GONE):
            # bwrap would take all that it holds with it at once. It ends when its command does.
            if number == signal.SIGKILL or process.name() != "bwrap":
                process.send_signal(number)


def _age_order(process: psutil.Process) -> tuple[float, int]:
    with suppress(*_GONE):
        return process.create_time(), process.pid
    return 0, process.pid


def own_output_files() -> list[Path]:
    """Return the files that this process's output is saved to, by a redirection or by `tee`."""
    files = []
    with suppress(*_GONE):
        this = psutil.Process()
        files += [file.path for file in this.open_files() if file.fd in (1, 2)]
        if any(stat.S_ISFIFO(os.fstat(descriptor).st_mode) for descriptor in (1, 2)):
            beside = [*psutil.Process(this.ppid()).children(), *this.children()]
            files += [f.path for each in beside if each.name() == "tee" for f in each.open_files()]
    return list(map(Path, files))

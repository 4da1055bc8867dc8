"""The tools with which a model works on a project: three for files, and a shell."""

import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from planwave.agents.builtin.tools import Argument, Tool
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import counted
from planwave.system import disk
from planwave.system.processes import Exit, Processes, Stop, new_tag, shell, tail

_MAX_REPLY = 30_000
_TIMEOUT = 600
_Positive = Annotated[int, Meta(ge=1)]
_PATH = Argument(str, "A path relative to the project root.", required=True)


def file_tools(root: Path) -> list[Tool]:
    files = _Files(root.resolve())
    return [
        Tool(
            "read_file",
            "Read a text file, or list a folder.",
            {
                "path": _PATH,
                "offset": Argument(_Positive, "The first line to read, counted from 1."),
                "limit": Argument(_Positive, "How many lines to read."),
            },
            files.read,
            read_only=True,
        ),
        Tool(
            "write_file",
            "Create a file and its folders, or replace a file.",
            {"path": _PATH, "content": Argument(str, "The whole text.", required=True)},
            files.write,
        ),
        Tool(
            "edit_file",
            "Replace one piece of text in a file.",
            {
                "path": _PATH,
                "old_text": Argument(str, "Text that occurs exactly once.", required=True),
                "new_text": Argument(str, "What takes its place.", required=True),
            },
            files.edit,
        ),
    ]


@contextmanager
def _deferred_interrupts() -> Iterator[list[int]]:
    """Defer KeyboardInterrupt to the end of the block. Yields the signals received so far."""
    noted: list[int] = []
    raising = signal.default_int_handler
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is raising]
    try:
        for number in numbers:
            signal.signal(number, lambda number, _: noted.append(number))
        yield noted
    finally:
        for number in numbers:
            signal.signal(number, raising)
    if noted:
        raise KeyboardInterrupt


def _run_command(
    command: str, root: Path, variables: Mapping[str, str], timeout: int, output: Path
) -> Exit:
    """Run a shell command, deferring KeyboardInterrupt until its processes are cleaned up."""
    processes = Processes(new_tag(), output.with_name("pids"), Stop())
    with _deferred_interrupts() as interrupts, ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            processes.run, shell(command), root, variables, timeout=timeout, output=output
        )
        while not wait([running], 0.05).done:
            if interrupts:
                processes.stop.request()
    return running.result()


def shell_tool(
    root: Path, variables: Mapping[str, str], allowed: Callable[[str], bool] = lambda _: True
) -> Tool:
    def run(command: str, timeout: int = _TIMEOUT) -> str:
        if "\0" in command:
            raise PlanwaveError("a command cannot hold a NUL character; write it as an escape")
        if not allowed(command):
            raise PlanwaveError("the user did not allow this command; do without it, or ask why")
        with tempfile.TemporaryDirectory(prefix="planwave-shell-") as folder:
            output = Path(folder, "output")
            ended = _run_command(command, root, variables, timeout, output)
            text = tail(output, _MAX_REPLY) or "(no output)"
            if output.stat().st_size > _MAX_REPLY:
                text = f"(only the end of the output is shown)\n{text}"
        if ended.fault:
            raise PlanwaveError(f"{text}\nThe command {ended.fault}.")
        return text

    return Tool(
        "bash",
        "Run a shell command in the project root, with no input. Each call is a new shell, and "
        "whatever it leaves running in the background is ended when it returns.",
        {
            "command": Argument(str, "The command.", required=True),
            "timeout": Argument(_Positive, f"Seconds to allow. The default is {_TIMEOUT}."),
        },
        run,
    )


class _Files:
    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, path: str, offset: int = 1, limit: int | None = None) -> str:
        real = self._inside(path)
        if real.is_dir():
            lines = sorted(f"{each.name}{'/' * each.is_dir()}\n" for each in real.iterdir())
        else:
            # Split as bytes, where only line ends count: grep and editors number lines that way.
            data = disk.read_bytes(real)
            lines = [line.decode(errors="replace") for line in data.splitlines(keepends=True)]
        shown: list[str] = []
        size = 0
        for line in lines[offset - 1 :][:limit]:
            size += len(line)
            if shown and size > _MAX_REPLY:
                break
            shown.append(line if len(line) <= _MAX_REPLY else f"{line[:_MAX_REPLY]} [cut]\n")
        following = offset + len(shown)
        if following <= len(lines):
            shown.append(f"({counted(len(lines), 'line')} in all; go on with offset {following})")
        return "".join(shown) or f"(nothing to show: it has {counted(len(lines), 'line')})"

    def write(self, path: str, content: str) -> str:
        real = self._writable(path)
        with disk.writing(real):
            real.parent.mkdir(parents=True, exist_ok=True)
        with disk.locked(real.parent):
            disk.replace(real, content.encode())
        return f"Wrote {path}."

    def edit(self, path: str, old_text: str, new_text: str) -> str:
        real = self._writable(path)
        old, new = old_text.encode(), new_text.encode()
        with disk.locked(real.parent):
            data = disk.read_bytes(real)
            if b"\r" not in old + new and 0 < data.count(b"\r\n") == data.count(b"\n"):
                old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
            found = data.count(old) if old else 0
            if found != 1:
                fix = "give more of the text around it" if found else "read the file, and copy it"
                raise PlanwaveError(f"{path}: old_text occurs {counted(found, 'time')}; {fix}")
            disk.replace(real, data.replace(old, new))
        return f"Edited {path}."

    def _inside(self, path: str) -> Path:
        real = None if "\0" in path else Path(os.path.realpath(self._root / path))
        if real is None or not real.is_relative_to(self._root):
            raise PlanwaveError(f"{path} is outside the project; give a path inside {self._root}")
        return real

    def _writable(self, path: str) -> Path:
        real = self._inside(path)
        # A hook or a setting written there would run commands that nobody was asked about.
        if ".git" in map(str.lower, real.relative_to(self._root).parts):
            raise PlanwaveError(f"{path} is inside .git; leave that folder to git")
        if real.is_dir():
            raise PlanwaveError(f"{path} is a folder; name a file")
        return real

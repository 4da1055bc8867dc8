"""Reads the output in an attempt's folder, in bounded memory, also while it is being written."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from planwave.agents.adapters import transcript
from planwave.graph.regex import regex
from planwave.graph.text import one_line
from planwave.system.excerpts import excerpt_of, lines_from_end, plain_line
from planwave.system.state_folder import Layout
from planwave.workspace.pool import cache_folder

_STEPS = (
    *("setup", "run_command", "agent", "check"),
    *("merged-setup", "merged-check"),  # a worker's second round, on the merged tree
    *("review", "verify", "baseline-setup", "baseline-check", "baseline-verify", "commit"),
)
_NAME = regex(rf"({'|'.join(_STEPS)})(?:\.(\d+))?\.(log|out|err)")
_MAX_LINE = 8 << 20
_TAIL_BYTES = 32 << 10
_TAIL_LINES = 20
_LINE_WIDTH = 200
_TOOL_RESULT = "  ->"


class Line(NamedTuple):
    step: str
    stream: str
    """An agent's "out" or "err", or "log" for both streams of a command."""
    data: bytes

    @property
    def heading(self) -> str:
        return f"{self.step} (stderr)" if self.stream == "err" else self.step

    def readable(self, layout: Layout) -> list[str]:
        text = self.data.decode(errors="replace").rstrip("\r\n")
        if self.stream != "out":
            return [text]
        return transcript(without_workdir(layout, text))


def without_workdir(layout: Layout, text: str) -> str:
    """Make the absolute paths by which agents name the project's files relative to its root."""
    return _workdir_prefix(layout).sub("", text)


@cache
def _workdir_prefix(layout: Layout) -> re.Pattern[str]:
    workspaces = re.escape(str(cache_folder(layout.root) / layout.key))
    return re.compile(
        rf"(?<![\w/.-])(?:{workspaces}/(?:hooks/)?\d+/tree|{re.escape(str(layout.root))})/(?=[\w.])"
    )


class LogReader:
    """Reads an attempt's logs. Each call of `lines` goes on where the last one stopped."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # By inode, because a rate limit renames agent.out to agent.1.out.
        self._offsets: dict[int, int] = {}

    def lines(self, *, final: bool = True) -> Iterator[Line]:
        """Yield the new lines. Unless `final`, an unfinished line is left for the next call."""
        for name in _log_names(self._folder):
            with suppress(FileNotFoundError), open(self._folder / name[0], "rb") as file:
                info = os.fstat(file.fileno())
                file.seek(self._offsets.get(info.st_ino, 0))
                ended = final or bool(name[2])
                while file.tell() < info.st_size and (data := file.readline(_MAX_LINE)):
                    if not (ended or data.endswith(b"\n") or len(data) == _MAX_LINE):
                        break
                    self._offsets[info.st_ino] = file.tell()
                    yield Line(name[1], name[3], data)


def _log_names(folder: Path) -> list[re.Match[str]]:
    def order(name: re.Match[str]) -> tuple[int, float, bool]:
        return _STEPS.index(name[1]), float(name[2] or "inf"), name[3] == "err"

    with suppress(FileNotFoundError):
        return sorted(filter(None, map(_NAME.fullmatch, os.listdir(folder))), key=order)
    return []


def step_logs(folder: Path) -> list[tuple[str, Path]]:
    """Return the heading and the file of each log of an attempt, in the order of the steps."""
    return [(Line(name[1], name[3], b"").heading, folder / name[0]) for name in _log_names(folder)]


def readable_excerpt(layout: Layout, log: Path, limit: int, width: int) -> str:
    """Return about `limit` characters of a log, in lines that were first shortened to `width`.

    Of a command's output that is its start, its first errors and its end; of an agent's, its end.
    """
    if log.suffix != ".out":
        return excerpt_of(log, limit=limit, width=width)
    lines = (
        plain_line(line, width)
        for event in reversed(lines_from_end(log, limit))
        for entry in reversed(transcript(without_workdir(layout, event)))
        for line in reversed(entry.split("\n"))
    )
    kept = []
    for line in lines:
        if (limit := limit - len(line) - 1) < 0:
            kept.append("[... earlier output left out ...]")
            break
        kept.append(line)
    return "\n".join(reversed(kept))


def last_lines(log: Path, count: int) -> list[str]:
    """Return the last lines of a log, with an agent's events made readable."""
    lines = lines_from_end(log, max(count, 50))
    if log.suffix == ".out":
        lines = [entry for line in lines for entry in transcript(line)]
    last = "\n".join(lines).split("\n")[-count:] if lines else []
    return [plain_line(line, _LINE_WIDTH) for line in last]


def latest_action(layout: Layout, folder: str, step: str) -> str:
    """Return the last thing that a step said or did, or "" if the end of its output has none."""
    for stream in ("out", "err") if step in ("agent", "review") else ("log",):
        with suppress(OSError), open(layout.root / folder / f"{step}.{stream}", "rb") as file:
            start = file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).splitlines(keepends=True)
            # The first line is cut off, or else a log's own note of the command.
            for data in reversed(lines[bool(start or stream == "log") :][-_TAIL_LINES:]):
                if data.startswith(b"{") and not data.endswith(b"\n"):
                    continue  # half of an event
                for entry in reversed(Line(step, stream, data).readable(layout)):
                    if not entry.startswith(_TOOL_RESULT) and (said := one_line(entry[:400])):
                        return said
            if start:
                break
    return ""

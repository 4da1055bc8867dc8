"""Mirrors an attempt's growing logs from a worker to the run, as a tree of fixed-size blocks.

Only a file's last block changes as it grows, so each update costs what was added.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from planwave.core.values import Entry
from planwave.graph.regex import regex
from planwave.system.processes import PID_FILE
from planwave.workspace.ignored import files_at
from planwave.workspace.objects import FILE, Objects

_BLOCK = 256 * 1024
_SECRET_NAME = regex(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|AUTH_|CONFIG_CONTENT")
_BLOCK_PATH = regex(r"(.+)/(\d{8})", re.DOTALL)


class Secrets:
    """The values of a worker's secret variables, which an agent may well print."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        found = (v for name, v in environment.items() if _SECRET_NAME.search(name.upper()))
        self._values = sorted({os.fsencode(v) for v in found if len(v) >= 8}, key=len, reverse=True)
        self.longest = max(map(len, self._values), default=0)

    def hide(self, data: bytes) -> bytes:
        """Keeps the length, so that offsets stay true."""
        for value in self._values:
            data = data.replace(value, b"*" * len(value))
        return data

    def hide_text(self, text: str) -> str:
        return self.hide(text.encode(errors="replace")).decode(errors="replace")


class LogSource:
    def __init__(self, objects: Objects, folder: Path, secrets: Secrets) -> None:
        self._objects = objects
        self._folder = folder
        self._secrets = secrets
        self._settled: dict[tuple[str, int], list[str]] = {}
        self._entries: dict[str, Entry] = {}
        self._tree = ""

    def tree(self) -> str:
        entries = {}
        for name in sorted(os.listdir(self._folder)):
            for path in files_at(self._folder, name) if name != PID_FILE else ():
                for number, oid in enumerate(self._blocks(path)):
                    entries[f"{path}/{number:08}"] = Entry(FILE, oid)
        if entries != self._entries or not self._tree:
            self._tree, self._entries = self._objects.tree_of(entries.items()), entries
        return self._tree

    def _blocks(self, path: str) -> list[str]:
        margin = self._secrets.longest  # a secret may straddle two blocks
        with open(self._folder / path, "rb") as file:
            info = os.fstat(file.fileno())
            # The .md files are written anew, where the others only grow.
            settled = (
                [] if path.endswith(".md") else self._settled.setdefault((path, info.st_ino), [])
            )
            blocks = list(settled)
            for start in range(len(blocks) * _BLOCK, max(info.st_size, 1), _BLOCK):
                lead = start - file.seek(max(0, start - margin))
                data = self._secrets.hide(file.read(lead + _BLOCK + margin))
                blocks.append(self._objects.write("blob", data[lead : lead + _BLOCK]))
                if start + _BLOCK + margin < info.st_size:
                    settled.append(blocks[-1])
        return blocks


class LogCopy:
    def __init__(self, objects: Objects, folder: Path) -> None:
        self._objects = objects
        self._folder = folder
        self._tree = objects.tree({})

    def update(self, tree: str) -> None:
        for change in self._objects.diff(self._tree, tree):
            block = _BLOCK_PATH.fullmatch(change.path)
            if block is None or ".." in block[1].split("/") or block[1].startswith("/"):
                continue
            path, start = self._folder / block[1], int(block[2]) * _BLOCK
            data = self._objects.git.run("cat-file", "blob", change.new.oid) if change.new else b""
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file:
                file.seek(min(start, file.seek(0, os.SEEK_END)))
                file.write(data)
                if len(data) < _BLOCK:
                    file.truncate()
        self._tree = tree

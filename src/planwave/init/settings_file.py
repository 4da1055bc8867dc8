"""Adds settings to `planwave.toml`, and leaves all that it holds as it is."""

import codecs
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import tomlkit
from tomlkit.exceptions import ParseError

from planwave.system import disk
from planwave.system.places import SETTINGS_FILE

_COMMENTS = {
    "plan": "The plan for commands that are given none.",
    "setup": "Installs the dependencies in each agent's workspace.",
    "verify": "The gate, which must pass before a task's work lands.",
    "infer_touches": "Run tasks that do not list the files that they may change.",
    "keep_work": "A retry goes on from the failed attempt's work.",
    "prove": "See that a task's check fails without the task's change.",
    "sandbox": "Confine agents and checks, if this machine can.",
    "check_network": "The gate needs the machine's network.",
}


def keys_in(root: Path) -> set[str]:
    """Return the settings that the file sets, in their usual spelling."""
    return {key.replace("-", "_") for key in tomlkit.parse(_read(root / SETTINGS_FILE)[1])}


def add_settings(root: Path, settings: Mapping[str, str | bool]) -> None:
    """Add settings that the file does not have yet, each with a comment on what it does."""
    file = Path(os.path.realpath(root / SETTINGS_FILE))
    with disk.locked(file.parent):
        before, text = _read(file)
        top, tables = _split(text)
        for key, value in settings.items():
            item = tomlkit.item(value)
            top.add(key, item.comment(_COMMENTS[key]) if key in _COMMENTS else item)
        text = tomlkit.dumps(top) + tables
        if b"\r\n" in before:
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        disk.replace(file, codecs.BOM_UTF8 * before.startswith(codecs.BOM_UTF8) + text.encode())


def _read(file: Path) -> tuple[bytes, str]:
    data = disk.read_bytes(file) if os.path.lexists(file) else b""
    return data, disk.decode(data, file)


def _split(text: str) -> tuple[tomlkit.TOMLDocument, str]:
    """Return the top level and the tables. tomlkit alone would part a table from its comment."""
    for table in re.finditer(r"(?m)^(?:[ \t\r]*\n)*(?:[ \t]*#.*\n)*[ \t]*\[", text):
        with suppress(ParseError):  # the bracket is inside a list or a text
            return tomlkit.parse(text[: table.start()]), text[table.start() :]
    return tomlkit.parse(text), ""

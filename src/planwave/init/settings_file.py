"""Adds settings to `planwave.toml`, and leaves all that it holds as it is."""

import codecs
import os
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from planwave.system import disk
from planwave.system.places import SETTINGS_FILE

_COMMENTS = {
    "plan": "The plan for commands that are given none.",
    "setup": "Installs the dependencies in each agent's workspace.",
    "setup_when": "Setup is skipped until this file exists.",
    "verify": "The gate, which must pass before a task's work lands.",
    "infer_touches": "Run tasks that do not list the files that they may change.",
    "keep_work": "A retry goes on from the failed attempt's work.",
    "prove": "See that a task's check fails without the task's change.",
    "sandbox": "Confine agents and checks, if this machine can.",
    "check_network": "The gate needs the machine's network.",
}


def keys_in(root: Path) -> set[str]:
    """Return the settings that the file sets, in their usual spelling."""
    return {key.replace("-", "_") for key in _document(_bytes_of(root), root)}


def add_settings(root: Path, settings: Mapping[str, str | bool]) -> None:
    """Add settings that the file does not have yet, each with a comment on what it does."""
    file = Path(os.path.realpath(root / SETTINGS_FILE))
    with disk.locked(file.parent):
        before = _bytes_of(root)
        document = _document(before, root)
        for key, value in settings.items():
            if key in _COMMENTS:
                document.add(key, tomlkit.item(value).comment(_COMMENTS[key]))
            else:
                document.add(key, value)
        text = tomlkit.dumps(document)
        if b"\r\n" in before:
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        disk.replace(file, codecs.BOM_UTF8 * before.startswith(codecs.BOM_UTF8) + text.encode())


def _bytes_of(root: Path) -> bytes:
    file = root / SETTINGS_FILE
    return disk.read_bytes(file) if os.path.lexists(file) else b""


def _document(data: bytes, root: Path) -> tomlkit.TOMLDocument:
    return tomlkit.parse(disk.decode(data, root / SETTINGS_FILE))

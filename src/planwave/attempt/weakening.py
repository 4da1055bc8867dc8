"""Finds where a change takes away from the tests and checks that are to judge it."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from planwave.attempt.weakened_commands import weakened_commands
from planwave.attempt.weakened_tests import weakened_tests
from planwave.core.values import Change, Entry

_LONGEST_SCRIPT = 500_000


def weakened_checks(
    changes: Sequence[Change],
    commands: Sequence[str],
    read: Callable[[Entry], bytes],
    root: Path | None = None,
) -> list[str]:
    """Return a short phrase for each finding. `read` is asked only for files that may matter.

    Scripts that the change leaves alone are read from `root`, to learn what they run in turn.
    """

    @cache
    def text(entry: Entry | None) -> str:
        if entry is None or not entry.mode.startswith("100"):  # a link or a submodule
            return ""
        return read(entry).decode(errors="replace").replace("\r\n", "\n")

    edits = [e for e in changes if not (e.old and e.new and e.old.oid == e.new.oid)]
    old = {each.path: each.old for each in edits}

    @cache
    def before(path: str) -> str:
        return text(old[path]) if path in old else _project_file(root, path)

    found = weakened_tests(edits, text)
    for path, phrase in weakened_commands(edits, commands, text, before):
        found.setdefault(path, phrase)
    return list(found.values())


def _project_file(root: Path | None, path: str) -> str:
    try:
        if root and not path.startswith(("/", "../")) and (root / path).is_file():
            with (root / path).open(errors="replace", encoding="utf-8") as file:
                return file.read(_LONGEST_SCRIPT)
    except OSError:
        pass
    return ""

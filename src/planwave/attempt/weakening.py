"""Finds where a change takes away from the tests and checks that are to judge it."""

from collections.abc import Callable, Sequence
from functools import cache

from planwave.attempt.weakened_commands import weakened_commands
from planwave.attempt.weakened_tests import weakened_tests
from planwave.core.values import Change, Entry


def weakened_checks(
    changes: Sequence[Change], commands: Sequence[str], read: Callable[[Entry], bytes]
) -> list[str]:
    """Return a short phrase for each finding. `read` is asked only for files that may matter."""

    @cache
    def text(entry: Entry | None) -> str:
        if entry is None or not entry.mode.startswith("100"):  # a link or a submodule
            return ""
        return read(entry).decode(errors="replace").replace("\r\n", "\n")

    edits = [e for e in changes if not (e.old and e.new and e.old.oid == e.new.oid)]
    found = weakened_tests(edits, text)
    for path, phrase in weakened_commands(edits, commands, text):
        found.setdefault(path, phrase)
    return list(found.values())

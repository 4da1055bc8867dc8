"""Works out what stays of a change when `--prove` takes it out: its tests, and what they need."""

from collections.abc import Sequence

from planwave.core.values import Change, Entry
from planwave.graph.regex import regex
from planwave.graph.testfiles import is_test_file
from planwave.workspace.lockfiles import declares_dependencies
from planwave.workspace.objects import FILE, Objects

_RUST_TESTS = regex(r"(?ms)^#\[cfg\(test\)\]\s*+(?:#\[[^\n]*+\s*+)*+mod \w++ \{\r?$.*^\}\s*+\Z")
_ITEM = regex(r"(?m)^(?:pub|fn|impl|struct|enum|trait|const|static|use|mod|macro_rules)\b")


def tests_only(changes: Sequence[Change], globs: Sequence[str], objects: Objects) -> list[Change]:
    """Return the part of a change that is tests.

    New dependencies stay too, unless they are all the rest, or a test could fail for lack of one.
    """
    tests = [change for change in changes if is_test_file(change.path, globs)]
    rest = [change for change in changes if not is_test_file(change.path, globs)]
    code = [change for change in rest if not declares_dependencies(change.path)]
    manifests = [change for change in rest if code and declares_dependencies(change.path)]
    return tests + manifests + [found for each in code if (found := _rust_tests(each, objects))]


def _rust_tests(change: Change, objects: Objects) -> Change | None:
    """Return the change that gives a Rust file's old code the new version of its test module."""
    path, old, new = change
    if not (path.endswith(".rs") and old and new and old.mode == new.mode == FILE):
        return None
    # Latin-1 keeps every byte as it is.
    (code, before), (_, tests) = (_split(objects.read(e).decode("latin-1")) for e in (old, new))
    if tests in ("", before):
        return None
    oid = objects.write("blob", (code + tests).encode("latin-1"))
    return Change(path, old, Entry(FILE, oid))


def _split(source: str) -> tuple[str, str]:
    """Return a file's code, and the test module at its end if there is one."""
    found = _RUST_TESTS.search(source)
    if not found or len(_ITEM.findall(found[0])) > 1:  # then more code follows the module
        return source, ""
    return source[: found.start()], found[0]

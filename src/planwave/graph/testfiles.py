"""Tells a project's test files from its other files, by their paths alone."""

from collections.abc import Iterable

from planwave.graph.regex import regex
from planwave.graph.touches import covers

TEST_SOURCE = (
    r"(?:(?:tests?|specs?|__tests__|e2e)/.*|tests?(?:[_-][^/]*)?|[^/]*[_.-](?:tests?|spec|cy))"
    r"\.(?:py|[cm]?[jt]sx?|java|kt|rb|sh|bash)|[^/]*(?:_test\.go|Tests?\.(?:java|kt)|\.bats)"
)
"""Matches the end of a test's path, in the languages whose tests planwave can read."""
_TEST_FILE = regex(
    rf"(?s)(?:.*/)?(?:{TEST_SOURCE}"
    r"|(?:[Tt]ests?|[^/]*[a-z.]Tests?|__(?:tests|mocks|snapshots|fixtures)__|testdata|e2e)/.*"
    r"|conftest\.py|tests?\.rs|[^/]*\.(?:snap|test-d\.ts)|[^/]*Tests?\.(?:cs|php|swift|scala)"
    r"|(?:test_[^/]*|[^/]*_tests?)\.(?:rs|c|cc|cpp|exs|dart|lua|zig))"
)


def is_test_file(path: str, globs: Iterable[str] = ()) -> bool:
    """Whether a file holds only tests, or their helpers or data. `globs` is the setting `tests`.

    A source file with tests inside it, as is usual in Rust, is no test file.
    """
    return bool(_TEST_FILE.fullmatch(path)) or covers(globs, path)

"""Tells which lines of a compiler's or a test runner's output report an error."""

from planwave.graph.regex import regex

_WORDS = (
    *(b"err", b"fail", b"fatal", b"exception", b"traceback", b"panic", b"assert", b"not "),
    *(b"undefined", b"no such", b"fault", b"denied", b"expected", b"***", b".go:", b"e   "),
    *(mark.encode() for mark in "✖✗✘✕×●"),
)
"""Each line that the patterns below match holds one of these, in lower case."""
_ERROR = regex(
    r"(?i:\b(?:error|fatal|panic)(?:\[\w++\]| [A-Z]++\d++)?:)|\d  error  |\bpanicked at\b"
    r"|(?:Error|Exception)(?::| \[)|\b(?:FAIL(?:ED|URES?)?|ERRORS?|FATAL)\b|\bERR!"
    r"|^\s*+(?:not ok\b|[✖✗✘✕×●] |Traceback \(|E   )|: \*\*\* |^\S+\.go:\d++:\d++: "
    r"|undefined reference|command not found|Segmentation fault"
)
_DOUBTFUL = regex(
    r"(?i)(?<!\b0 )(?<!\bno )(?<![\w/.-])(?:errors?|fail(?:s|ed|ing|ures?)?|fatal|exception|cannot"
    r"|could not|not found|no such|denied|(?:un)?expected|assert(?:ion)?)(?![\w/-]|\.\w|:? 0\b)"
)
_ROUTINE = regex(
    r"^\s*+(?:ok\b|[✓✔√] |PASS(?:ED)?\b|--- (?:PASS|SKIP)|=== RUN|# Subtest: |warning\b)"
    r"|: warning: | (?:PASSED|SKIPPED|XFAIL)\b|\[ *+\d++%\]$| \.\.\. (?:ok|FAIL(?:ED)?|ERROR)$"
)


def suspects(data: bytes) -> list[tuple[int, int]]:
    """Return where each line starts and stops that is worth a closer look, in order."""
    # A search for plain words is many times faster than a regular expression.
    lowered, found = data.lower(), set()
    for word in _WORDS:
        stop = 0
        while (at := lowered.find(word, stop)) >= 0:
            stop = lowered.find(b"\n", at) + 1 or len(data)
            found.add((lowered.rfind(b"\n", 0, at) + 1, stop))
    return sorted(found)


def is_routine(line: str) -> bool:
    """Whether it is a warning, a pass, or a line of progress whose details are given later."""
    return bool(_ROUTINE.search(line))


def is_error(line: str) -> bool:
    return bool(_ERROR.search(line))


def may_be_error(line: str) -> bool:
    """Whether it speaks of a failure, though not in the form of any usual tool."""
    return bool(_DOUBTFUL.search(line))

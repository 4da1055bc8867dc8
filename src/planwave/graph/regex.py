"""Regular expressions that are compiled when first used. Most commands need few of them."""

import re
from typing import cast


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        value = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, value)
        return value


def regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Return a pattern that compiles on first use. Use its methods: `re`'s functions reject it."""
    return cast(re.Pattern[str], _Deferred(source, flags))

"""What is known about completed tasks beyond the plan: check results, and the user's own word."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from planwave.system import disk
from planwave.system.encoding import decode, encode
from planwave.system.state_folder import Layout


class Finding(Struct, omit_defaults=True):
    landing: int = 0
    """The row of the task's latest landing. A later one makes this finding void."""
    ticked: bool = False
    """Whether it turned Completed during a run with no attempt, and nothing has confirmed that."""
    failure: str = ""
    """Why its checks failed when they last ran on the user's tree."""
    settled: list[str] = []
    """The paths that may be back as they were, since its checks passed or the user said so."""
    word: str = ""
    """The status that the user last gave it with `task update`."""


class Findings:
    def __init__(self, layout: Layout) -> None:
        self._file = layout.state / "findings" / f"{layout.key}.json"

    def read(self) -> dict[str, Finding]:
        """Return them by task ID. A damaged file only means that the user is asked again."""
        with suppress(OSError, ValueError):
            return decode(self._file.read_bytes(), dict[str, Finding])
        return {}

    @contextmanager
    def editing(self) -> Iterator[dict[str, Finding]]:
        with disk.writing(self._file):
            self._file.parent.mkdir(exist_ok=True)
        with disk.locked(self._file.parent):
            yield (found := self.read())
            disk.replace(self._file, encode(found).encode())

"""What is known about completed tasks beyond the plan: check results, and the user's own word."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum

from msgspec import Struct

from planwave.system import disk
from planwave.system.encoding import decode, encode
from planwave.system.state_folder import Layout


class Loss(StrEnum):
    RECORD = "record"
    """The plan has lost its record, and its change is there."""
    ALL = "all"
    """Its record and its work both went during a run."""
    ELSEWHERE = "elsewhere"
    """The plan has lost its record, and its change is on another branch, or only in the tree."""


class CheckEdits(Struct, frozen=True, omit_defaults=True):
    """What has become of a task's checks."""

    old: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    """What replaced `old` in the plan during a run."""
    given: tuple[str, ...] | None = None
    """What the user last made them with `task update`."""

    def then(self, old: tuple[str, ...], new: tuple[str, ...]) -> "CheckEdits":
        """Add an edit that a run has seen. Several in a row count from the first."""
        first = self.old if self.old and self.new == old != self.given else old
        return CheckEdits(first, new, self.given)

    def dropped(self, now: tuple[str, ...]) -> list[str]:
        """Return the checks that these lack, unless the user has had a say since."""
        is_unconfirmed = self.new == now != self.given
        return [each for each in self.old if is_unconfirmed and each not in now]


class Finding(Struct, omit_defaults=True):
    landing: int = 0
    """The row of the task's latest landing. A later one makes all but `checks` void."""
    ticked: bool = False
    """Whether it turned Completed during a run with no attempt, and nothing has confirmed that."""
    failure: str = ""
    """Why its checks failed when they last ran on the user's tree."""
    settled: list[str] = []
    """The paths that may be back as they were, since its checks passed or the user said so."""
    word: str = ""
    """The status that the user last gave it with `task update`."""
    lost: Loss | None = None
    """What it was last seen to have lost. Once the plan is written again, that no longer shows."""
    checks: CheckEdits | None = None
    broken: str = ""
    """Which of its checks failed on the final tree of a run with `--prove`."""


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

"""What is on disk of a plan that is one file, and what such a plan offers its store."""

import os
import zlib
from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from planwave.graph.task import Edit
from planwave.plans.base import Plan
from planwave.system.places import STATE_FOLDER, project_root


class Stored(NamedTuple):
    data: bytes
    notes: bytes = b""
    """What planwave keeps about the tasks of another tool's plan, which has no place for it."""
    has_record: bool = False
    """Whether the file exists by which GSD calls the whole plan done."""

    def with_text(self, encoded: bytes) -> "Stored":
        return self._replace(data=BOM_UTF8 * self.data.startswith(BOM_UTF8) + encoded)


class Rewrite(NamedTuple):
    stored: Stored
    plan: "Callable[[], FilePlan]"
    """Returns the new plan. It is called once `stored` is on disk."""
    record: bytes = b""
    """The content of the record file, if that is to be made."""


class FilePlan(Plan):
    stored: Stored

    @abstractmethod
    def rewritten(self, edit: Edit) -> Rewrite:
        """Return what the edit makes of the plan, or refuse it. This touches no file."""


def record_name(plan_name: str) -> str:
    """`02-01-SUMMARY.md` for `02-01-PLAN.md`."""
    stem = plan_name.rpartition(".")[0]
    return f"{stem[:-4] if stem.endswith('PLAN') else f'{stem}-'}SUMMARY.md"


def notes_path(plan: Path) -> Path:
    """A file in the state folder of the project that holds the plan."""
    root = project_root(plan.parent)
    if not os.path.exists(root / ".git"):
        marked = (each for each in plan.parents if os.path.isdir(each / STATE_FOLDER))
        here = Path(os.path.realpath(os.curdir))
        root = next(marked, here if plan.is_relative_to(here) else root)
    digest = zlib.crc32(os.fsencode(plan.relative_to(root)))
    return root / STATE_FOLDER / "plans" / f"{plan.stem[:60]}-{digest:08x}.json"

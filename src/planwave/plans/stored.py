"""The bytes on disk of a single-file plan, and the interface that its store needs from it."""

import os
import zlib
from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from planwave.graph.task import Edit
from planwave.plans.base import Plan
from planwave.system.places import REFINEMENTS_SUFFIX, STATE_FOLDER, project_root


class Stored(NamedTuple):
    data: bytes
    notes: bytes = b""
    """The file in which planwave keeps task details that another tool's plan has no place for."""
    has_record: bool = False
    """Whether GSD's summary file exists, which marks the whole plan as done."""
    refinements: bytes = b""
    """The file beside another tool's plan that holds what `refine` has added to its tasks."""

    def with_text(self, encoded: bytes) -> "Stored":
        return self._replace(data=BOM_UTF8 * self.data.startswith(BOM_UTF8) + encoded)


class Rewrite(NamedTuple):
    stored: Stored
    plan: "Callable[[], FilePlan]"
    """Returns the new plan. It is called once `stored` is on disk."""
    record: bytes = b""
    """The content of GSD's summary file, if that is to be written."""


class FilePlan(Plan):
    stored: Stored

    @abstractmethod
    def rewritten(self, edit: Edit) -> Rewrite:
        """Return what the edit makes of the plan, or refuse it. This touches no file."""

    def preview(self, edit: Edit) -> Plan:
        return self.rewritten(edit).plan()


def record_name(plan_name: str) -> str:
    """Return the name of a GSD plan's summary file: `02-01-SUMMARY.md` for `02-01-PLAN.md`."""
    stem = plan_name.rpartition(".")[0]
    return f"{stem[:-4] if stem.endswith('PLAN') else f'{stem}-'}SUMMARY.md"


def refinements_path(plan: Path) -> Path:
    return plan.with_name(plan.name + REFINEMENTS_SUFFIX)


def notes_path(plan: Path) -> Path:
    """Return the path of the plan's notes, in the state folder of the project that holds it."""
    root = project_root(plan.parent)
    if not os.path.exists(root / ".git"):
        marked = (each for each in plan.parents if os.path.isdir(each / STATE_FOLDER))
        here = Path(os.path.realpath(os.curdir))
        root = next(marked, here if plan.is_relative_to(here) else root)
    digest = zlib.crc32(os.fsencode(plan.relative_to(root)))
    return root / STATE_FOLDER / "plans" / f"{plan.stem[:60]}-{digest:08x}.json"

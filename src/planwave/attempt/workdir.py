"""Where an attempt works: what a private workspace and the user's own tree have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptSpec, Report
from planwave.core.values import AttemptResult, Change
from planwave.graph.selection import Footprint
from planwave.graph.touches import TouchIndex, patterns
from planwave.plans.inference import mentioned_paths
from planwave.system.places import STATE_FOLDER, TASK_FILE
from planwave.workspace.ignored import is_cache, names

WORKSPACE_TASK_FILE = f"{STATE_FOLDER}/{TASK_FILE}"


def declared(paths: Sequence[str]) -> TouchIndex:
    index = TouchIndex()
    for entry in paths:
        index.add(entry, "")
    return index


class Workdir(ABC):
    path: Path
    task_file: Path
    base = ""
    """The tree from which the change is measured."""
    head = ""
    """The user's commit at the start."""
    slot = ""
    port = 0
    """The first of the ports that are its own."""

    def __init__(self, services: Services, footprint: Footprint) -> None:
        self._services = services
        self.footprint = footprint
        self._declared = () if footprint.inferred else footprint.paths

    @property
    def seen(self) -> Path:
        """The path by which its commands know it."""
        sandbox = self._services.sandbox
        return sandbox.seen(self.path) if sandbox else self.path

    def has_venv(self) -> bool:
        return (self.path / ".venv/pyvenv.cfg").exists()

    @abstractmethod
    def open(self) -> None:
        """Make it hold the user's tree as it stands now."""

    def mark_dirty(self) -> None:  # noqa: B027
        """Make the next reset of the workspace check every file."""

    def needs_setup(self) -> bool:
        return True

    def setting_up(self) -> AbstractContextManager[object]:
        return nullcontext()

    @abstractmethod
    def begin(self, earlier: Sequence[Change], *, after_setup: bool) -> bool:
        """Start measuring. False if the earlier attempt's changes no longer fit."""

    @abstractmethod
    def measure(self, work: AttemptResult, report: Report) -> None:
        """Fill in what has changed since `begin`."""

    def report(self, spec: AttemptSpec) -> Report:
        """A report made somewhere other than the task file or the real plan."""
        return Report()

    def keep_rest(self, work: AttemptResult, report: Report, folder: Path) -> None:  # noqa: B027
        """Save what the agent made on purpose but will not land, so that it is not lost."""

    def _counts(self, change: Change, forced: frozenset[str], reported: set[str]) -> bool:
        path = change.path
        on_purpose = path in reported or (
            change.new is None and any(path.startswith(f"{each}/") for each in reported)
        )
        if path not in forced and (not is_cache(path) or (change.old and on_purpose)):
            return True  # a tracked file that was edited on purpose is no cache, whatever its name
        return any(names(each, path) for entry in self._declared for each in patterns(entry))

    def _reported(self, report: Report) -> set[str]:
        written = mentioned_paths(report.files.replace(f"{self.seen}/", f"{self.path}/"), self.path)
        return {
            os.path.relpath(self.path / path, self.path) for path in written if "\0" not in path
        }

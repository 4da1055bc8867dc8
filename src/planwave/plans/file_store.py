"""Stores a plan of any format in one file, applying each edit to the file's latest content."""

import os
from collections.abc import Callable
from pathlib import Path

from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Edit
from planwave.plans.base import OWN_FORMAT, Plan, Store
from planwave.plans.markdown.plan import MarkdownPlan
from planwave.plans.stored import (
    FilePlan,
    Rewrite,
    Stored,
    notes_path,
    record_name,
    refinements_path,
)
from planwave.system import disk
from planwave.system.places import make_state_folder


class FileStore(Store):
    def __init__(self, path: Path, plan_format: str = "") -> None:
        super().__init__(path)
        self._format = plan_format
        self._notes = notes_path(path)
        self._record = path.with_name(record_name(path.name))
        self._refinements = refinements_path(path)
        self._plan: FilePlan | None = None

    def read(self) -> FilePlan:
        return self._load(self._on_disk())

    def change(self, decide: Callable[[Plan], Edit], *, create: bool = False) -> Plan:
        if create and not self.path.parent.exists():
            with disk.writing(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True)
        with disk.locked(self.path.parent):
            # Editors take no lock, so the file is compared once more just before it is replaced.
            for _ in range(20):
                plan = self._load(self._on_disk(may_be_missing=create))
                if not (edit := decide(plan)):
                    return plan
                rewrite = plan.rewritten(edit)
                if self._write(plan.stored, rewrite, may_be_missing=create):
                    self._plan = rewrite.plan()
                    return self._plan
        raise PlanwaveError(f"{disk.shown(self.path)}: keeps changing; stop what is rewriting it")

    def _on_disk(self, *, may_be_missing: bool = False) -> Stored:
        data = b"" if may_be_missing and not self.path.exists() else disk.read_bytes(self.path)
        notes, refinements = (
            disk.read_bytes(each) if os.path.exists(each) else b""
            for each in (self._notes, self._refinements)
        )
        return Stored(data, notes, os.path.exists(self._record), refinements)

    def _load(self, stored: Stored) -> FilePlan:
        if self._plan is None or stored != self._plan.stored:
            self._plan = self._parse(stored)
        return self._plan

    def _parse(self, stored: Stored) -> FilePlan:
        own = MarkdownPlan(stored, self.path)
        if self._format == OWN_FORMAT or (own.is_certain and not (self._format or stored.notes)):
            return own
        # Plans in planwave's own format never load the other readers.
        from planwave.plans.dialects.recognition import recognised

        return recognised(own, self.path, self._format)

    def _write(self, old: Stored, new: Rewrite, *, may_be_missing: bool) -> bool:
        """Write the plan, unless it changed meanwhile, and then the less important notes."""

        def unchanged() -> bool:
            return self._on_disk(may_be_missing=may_be_missing) == old

        if new.stored.notes != old.notes:
            self._make_notes_folder()
        # No edit changes both of these files.
        for path, before, after in (
            (self.path, old.data, new.stored.data),
            (self._refinements, old.refinements, new.stored.refinements),
        ):
            if after != before and not disk.replace(path, after, provided=unchanged):
                return False
        if new.record:
            disk.replace(self._record, new.record)
        if new.stored.notes != old.notes:
            with disk.locked(self._notes.parent):
                disk.replace(self._notes, new.stored.notes)
        return True

    def _make_notes_folder(self) -> None:
        with disk.writing(self._notes.parent):
            make_state_folder(self._notes.parent.parent)
            self._notes.parent.mkdir(exist_ok=True)

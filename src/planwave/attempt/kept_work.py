"""Fits an earlier attempt's work to the task and the tree as they are now."""

from collections.abc import Sequence
from tempfile import TemporaryFile

from msgspec.structs import replace

from planwave.agents.retry_prompt import left_out
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptSpec
from planwave.core.values import Change
from planwave.workspace.merge import ConflictError, onto
from planwave.workspace.objects import Objects
from planwave.workspace.renames import renamed_by

_MAX_DIFF = 40_000


def fitted(services: Services, spec: AttemptSpec, tree: str) -> AttemptSpec:
    """Take out of the earlier work what is not allowed or conflicts, and say so in the prompts."""
    objects = services.project.objects
    strays = services.judge.refused(spec.footprint, [each.path for each in spec.earlier], ())
    if strays:  # half of a move would only delete the file
        moves = renamed_by(objects, list(spec.earlier))
        strays += [old for old, new in moves.items() if new in strays and old not in strays]
    not_allowed, taken_out = set(strays), set(strays)
    while True:
        try:
            kept = onto(objects, [c for c in spec.earlier if c.path not in taken_out], tree)
            break
        except ConflictError as error:
            if taken_out.issuperset(error.paths):
                raise
            taken_out.update(error.paths)
    in_conflict = taken_out.difference(strays)
    conflicts = [change for change in spec.earlier if change.path in in_conflict]
    diff = patch_text(objects, conflicts, _MAX_DIFF) if conflicts else ""
    note = left_out(strays, [change.path for change in conflicts], diff)
    return replace(
        spec,
        earlier=tuple(kept),
        set_aside=spec.set_aside or tuple(c for c in spec.earlier if c.path in not_allowed),
        prompt=spec.prompt + note,
        follow_up=spec.follow_up and spec.follow_up + note,
    )


def patch_text(objects: Objects, changes: Sequence[Change], limit: int) -> str:
    with TemporaryFile() as file:
        objects.save_patch(changes, file.fileno(), binary=False)
        file.seek(0)
        return file.read(limit).decode(errors="replace") + "\n[the rest is cut]" * len(file.read(1))

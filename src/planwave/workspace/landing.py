"""Writes a change into the user's tree, all or nothing, even if the machine dies halfway.

The new files are made in a staging folder first. Then a list of the steps is written, and each
step is one rename, with the old file kept. Whoever finds that list later can see from the staging
folder how far the landing got, and takes it back unless it got to the end. Each of these
is flushed to the disk before the next, so a power cut leaves nothing that a kill would not.

On a branch, the one step is the move of its ref, and the staging folder names the new commit.
"""

import json
import os
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planwave.core.values import Change
from planwave.system import disk
from planwave.workspace.branch import Branch
from planwave.workspace.files import remove_empty_parents, with_folders
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.objects import EXECUTABLE, SYMLINK
from planwave.workspace.project import Project

_Stamp = list[int] | None
"""Tells one version of a file from another. It survives a rename."""


class _Step(NamedTuple):
    path: str
    before: _Stamp
    after: _Stamp


def land(
    project: Project,
    name: str,
    changes: Sequence[Change],
    *,
    intend: Callable[[list[Change]], None],
    confirm: Callable[[str], None],
) -> list[Change]:
    """Merge the changes into the tree, unstaged, or raise ConflictError. Hold the project's lock.

    `intend` is told the merged changes before the tree is touched. `confirm` is told `name` once
    all are in place, here or in a later `settle`.
    """
    root = project.root
    merged = list(changes)
    stamps: dict[str, _Stamp] = {}
    # Again after following a rename, as each file must be stamped before it is read.
    while any(change.path not in stamps for change in merged):
        stamps = {change.path: _stamp(root / change.path) for change in merged}
        merged = rebase(project.objects, merged, project.current(merged))
    _refuse_obstacles(root, merged)
    intend(merged)
    staging = project.state / "landing" / name
    try:
        steps = _stage(project, staging, merged, stamps)
        for number, step in enumerate(steps):
            _perform(root, staging, number, step)
        now = project.stamps(stamps)
        intact = {step.path for step in steps if _stamp(root / step.path) == step.after}
        project.written |= {c.path: (now[c.path], c.new) for c in merged if c.path in intact}
    finally:
        _settle(project, staging, confirm)
    return merged


def land_commit(
    project: Project,
    name: str,
    branch: Branch,
    tip: str,
    commit: str,
    title: str,
    confirm: Callable[[str], None],
) -> bool:
    """Move a branch to a commit, unless it has left `tip`. `confirm` is told as in `land`."""
    staging, moved = project.state / "landing" / name, False
    _make_staging(staging)
    try:
        disk.replace(staging / "commit", json.dumps([branch.name, commit]).encode())
        moved = branch.move(tip, commit, f"commit: {title}")
    finally:
        if moved:
            confirm(name)
            (staging / "commit").unlink()
        _settle(project, staging, confirm)
    return moved


def settle(project: Project, confirm: Callable[[str], None]) -> None:
    """Confirm or undo the landings that a killed run left behind. Hold the project's lock."""
    with suppress(FileNotFoundError):
        for name in os.listdir(project.state / "landing"):
            _settle(project, project.state / "landing" / name, confirm)


def _make_staging(staging: Path) -> None:
    is_first = not staging.parent.exists()
    staging.mkdir(parents=True)
    disk.flush(staging.parents[: 1 + is_first])


def _stamp(path: Path) -> _Stamp:
    try:
        info = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(info.st_mode):
        return None
    return [info.st_ino, info.st_size, info.st_mtime_ns, info.st_mode]


def _refuse_obstacles(root: Path, changes: list[Change]) -> None:
    """Raise ConflictError if a file stands in a new folder's way, or a full folder in a file's."""
    deleted = {change.path for change in changes if change.new is None}
    blocked = []
    for change in changes:
        if change.new is None:
            continue
        above = [str(parent) for parent in Path(change.path).parents][-2::-1]
        first_file = next((each for each in above if _stamp(root / each)), None)
        if first_file is not None:
            if first_file not in deleted:
                blocked.append(change.path)
        elif not (root / change.path).is_symlink():
            inside = (each for each in (root / change.path).rglob("*") if _stamp(each))
            if any(str(each.relative_to(root)) not in deleted for each in inside):
                blocked.append(change.path)
    if blocked:
        raise ConflictError(blocked)


def _stage(
    project: Project, staging: Path, changes: list[Change], stamps: dict[str, _Stamp]
) -> list[_Step]:
    _make_staging(staging)
    if any(change.old for change in changes):
        (staging / "old").mkdir()
    written = [change for change in changes if change.new is not None]
    if written:
        with project.objects.index_of((change.path, change.new) for change in written) as git:
            git.run("checkout-index", "--all", f"--prefix={staging}/new/")
    steps = [_Step(c.path, stamps[c.path], None) for c in changes if c.new is None]
    for change in written:
        before = stamps[change.path] if change.old else None
        if (
            before
            and change.old
            and change.new
            and SYMLINK not in (change.old.mode, change.new.mode)
        ):
            permissions = stat.S_IMODE(before[3])  # git knows only the executable bit
            if change.new.mode != change.old.mode:
                runnable = (permissions & 0o444) >> 2 if change.new.mode == EXECUTABLE else 0
                permissions = permissions & ~0o111 | runnable
            (staging / "new" / change.path).chmod(permissions)
        steps.append(_Step(change.path, before, _stamp(staging / "new" / change.path)))
    new = [f"new/{change.path}" for change in written]
    disk.flush(with_folders(staging, new) if new else [staging])
    disk.replace(staging / "steps", json.dumps(steps).encode())
    return steps


def _perform(root: Path, staging: Path, number: int, step: _Step) -> None:
    target, kept = root / step.path, staging / "old" / str(number)
    if step.before is not None and step.after is not None:
        shutil.copy2(target, kept, follow_symlinks=False)
        disk.flush([kept, kept.parent])
    if _stamp(target) != step.before:  # the user saved it this very moment
        raise ConflictError([step.path])
    if step.after is None:
        os.replace(target, kept)
        remove_empty_parents(root, step.path)
    else:
        _put(staging / "new" / step.path, target)


def _put(source: Path, target: Path) -> None:
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)
    target.parent.mkdir(parents=True, exist_ok=True)
    os.replace(source, target)


def _settle(project: Project, staging: Path, confirm: Callable[[str], None]) -> None:
    root = project.root
    if (staging / "commit").exists():
        branch, commit = json.loads((staging / "commit").read_text())
        if Branch(project.repository, branch).holds(commit):
            confirm(staging.name)
        (staging / "commit").unlink()
    if (staging / "steps").exists():
        steps = [_Step(*step) for step in json.loads((staging / "steps").read_text())]
        done = [n for n, step in enumerate(steps) if _was_performed(staging, n, step)]
        for number in reversed(done) if len(done) < len(steps) else ():
            _undo(root, staging / "old" / str(number), steps[number])
        # The files themselves were flushed before they were renamed.
        disk.flush(with_folders(root, (os.path.dirname(step.path) for step in steps)))
        if len(done) == len(steps):
            confirm(staging.name)
        (staging / "steps").unlink()
    shutil.rmtree(staging, ignore_errors=True)


def _was_performed(staging: Path, number: int, step: _Step) -> bool:
    if step.after is None:
        return os.path.lexists(staging / "old" / str(number))
    return not os.path.lexists(staging / "new" / step.path)


def _undo(root: Path, kept: Path, step: _Step) -> None:
    target = root / step.path
    if _stamp(target) != step.after:
        return  # it has been edited since, or this step was already undone
    if step.before is not None:
        _put(kept, target)
    else:
        target.unlink()
        remove_empty_parents(root, step.path)

"""One commit for one task, through the user's own git and hooks."""

import os
import time
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from planwave.workspace.git import Git, nul_joined, nul_split
from planwave.workspace.objects import Change, parse_listing, parse_raw_diff
from planwave.workspace.project import Project

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Sorted(Struct):
    """A task's changes, by what a commit may do with them."""

    own: list[Change]
    """Nothing but the task's work is in these."""
    mixed: list[str]
    """These also hold other uncommitted or staged edits."""
    unversioned: list[str]
    """These are ignored, or belong to a submodule."""
    committed: list[Change]
    """These are in HEAD already, but a killed run did not get to update the index."""


def operation_under_way(project: Project) -> bool:
    """A commit now would conclude the user's merge, rebase or cherry-pick."""
    git_dir = project.repository.git_dir
    return git_dir is not None and any((git_dir / name).exists() for name in _UNDER_WAY)


def sort_changes(project: Project, changes: Sequence[Change]) -> Sorted:
    git = Git(project.root)
    head = parse_listing(git.attempt("ls-tree", "-r", "-z", "HEAD").stdout)
    index = parse_listing(git.run("ls-files", "--stage", "-z"))
    submodules = tuple(f"{path}/" for path, entry in index.items() if entry.mode == "160000")
    new = [c.path for c in changes if c.path not in head and not c.path.startswith(submodules)]
    ignored = git.attempt("check-ignore", "-z", "--stdin", stdin=nul_joined(new)).stdout
    unversioned = set(nul_split(ignored))
    result = Sorted([], [], [], [])
    for change in changes:
        in_head, staged = head.get(change.path), index.get(change.path)
        if change.path in unversioned or change.path.startswith(submodules):
            result.unversioned.append(change.path)
        elif in_head == change.new:
            if staged == change.old:
                result.committed.append(change)
        elif in_head == staged == change.old:
            result.own.append(change)
        else:
            result.mixed.append(change.path)
    return result


def commit(
    project: Project,
    changes: Sequence[Change],
    message: str,
    run: Callable[[Sequence[str], Mapping[str, str]], bool],
) -> bool:
    """Commit from a temporary index, so the user's staged files stay staged and stay out.

    `run` runs a command with further variables, and says whether it succeeded.
    """
    user = Git(project.root).configured("core.hooksPath=/dev/null", "core.splitIndex=false")
    blobs = "".join(f"{change.new.oid}\n" for change in changes if change.new).encode()
    with project.objects.scratch() as folder:
        with open(folder / "blobs.pack", "wb") as pack:
            project.objects.git.run(
                "pack-objects", "-q", "--stdout", stdin=blobs, stdout=pack.fileno()
            )
        user.run("unpack-objects", "-q", stdin=(folder / "blobs.pack").read_bytes())
        git = user.using(GIT_INDEX_FILE=folder / "index")
        unborn = user.attempt("rev-parse", "--quiet", "--verify", "HEAD").returncode != 0
        git.run("read-tree", "--empty" if unborn else "HEAD")
        project.objects.set_entries(git, ((change.path, change.new) for change in changes))
        (folder / "message").write_bytes(os.fsencode(message))
        command = [
            "git",
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "--file",
            str(folder / "message"),
        ]
        return run(command, {"GIT_INDEX_FILE": str(folder / "index")})


def added_by_hooks(project: Project, own: Sequence[Change]) -> list[Change]:
    """What else the last commit holds."""
    listing = Git(project.root).run(
        "diff-tree", "-r", "-z", "--root", "--no-commit-id", "HEAD", "--"
    )
    paths = {change.path for change in own}
    return [change for change in parse_raw_diff(listing) if change.path not in paths]


def update_index(project: Project, changes: Sequence[Change]) -> bool:
    """Bring the user's index in line with HEAD for these paths, and for no others."""
    if not changes:
        return True
    git = Git(project.root).using(GIT_LITERAL_PATHSPECS="1")
    reset = ("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
    for _ in range(50):  # an editor's `git status` takes the index's lock just as files change
        if git.attempt(*reset, stdin=nul_joined(change.path for change in changes)).returncode == 0:
            return True
        time.sleep(0.2)
    return False

"""One commit for one task, through the user's own git and hooks."""

import os
import time
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from planwave.core.values import Change
from planwave.workspace.git import Git, nul_joined, nul_split
from planwave.workspace.objects import parse_listing, parse_raw_diff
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


class Made(Struct):
    """The last commit."""

    oid: str
    parent: str
    changes: list[Change]


def head_commit(project: Project) -> str:
    """Empty before the first commit."""
    asked = Git(project.root).attempt("rev-parse", "--quiet", "--verify", "HEAD")
    return asked.stdout.decode().strip()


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
    base: str,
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
        git.run("read-tree", base or "--empty")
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


def last_commit(project: Project) -> Made:
    options = ("-r", "-z", "--root", "--parents", "--always")
    header, _, listing = Git(project.root).run("diff-tree", *options, "HEAD", "--").partition(b"\0")
    oid, _, parent = header.decode().partition(" ")
    return Made(oid, parent, parse_raw_diff(listing))


def take_back_if_stale(
    project: Project, made: Made, base: str, own: Sequence[Change], title: str
) -> bool:
    """A commit that was prepared on `base`, and made on top of a newer one, reverts that one."""
    if made.parent in (base, ""):
        return False
    git, before = Git(project.root), {change.path: change.old for change in own}
    # A hook may have reworded it, and the user's commit may hold the task's files already.
    is_ours = any(c.path in before and c.old == before[c.path] for c in made.changes)
    if not is_ours and f"\n\n{title}\n" not in git.line("cat-file", "commit", made.oid):
        return False
    git.run("update-ref", "-m", "planwave: HEAD had moved", "HEAD", made.parent, made.oid)
    return True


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

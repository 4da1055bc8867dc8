"""Makes a commit of one task's change on the user's branch, without touching their files."""

import time
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from planwave.core.values import Change, Entry
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed
from planwave.system import disk
from planwave.workspace.files import with_folders
from planwave.workspace.git import Git, nul_joined, nul_split
from planwave.workspace.merge import ConflictError, onto, rebase
from planwave.workspace.objects import DURABLE, parse_listing
from planwave.workspace.project import Project

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class NotCommittedError(PlanwaveError):
    """The task's commit cannot be made whole, so it is not made. The text says why."""


class Draft(Struct):
    """What a commit of a task's change would hold, if it were made now."""

    head: str
    """Empty before the first commit."""
    changes: list[Change]
    """The change alone, on top of `head`."""
    unversioned: list[str]
    """Paths that are ignored, or belong to a submodule."""
    stale_in_index: list[str]
    """Paths that are committed already, by a run that was killed before it updated the index."""


def operation_under_way(project: Project) -> bool:
    """Whether a commit now would get into the user's merge, rebase or cherry-pick."""
    git_dir = project.repository.git_dir
    return git_dir is not None and any((git_dir / name).exists() for name in _UNDER_WAY)


def draft(project: Project, changes: Sequence[Change]) -> Draft:
    """Separate a change from the other uncommitted edits in its files, or raise if it cannot be."""
    if project.own_branch:
        return draft_on(project, changes, project.head())
    git, objects = Git(project.root), project.objects
    head = commit_named(git, "HEAD")
    index = parse_listing(git.run("ls-files", "--stage", "-z"))
    paths = [change.path for change in changes]
    in_head = objects.entries(head, paths) if head else dict.fromkeys(paths)
    left_out = _unversioned(git, index, in_head)
    versioned = (change for change in changes if change.path not in left_out)
    try:
        own = rebase(objects, versioned, in_head, exact=True)
    except ConflictError as error:
        mixed = f"other uncommitted edits cannot be told from it in {listed(error.paths)}"
        raise NotCommittedError(mixed) from None
    if staged := [c.path for c in own if index.get(c.path) not in (c.old, c.new)]:
        raise NotCommittedError(f"you have staged edits in {listed(staged)}")
    stale = [path for path in paths if not own and index.get(path) != in_head[path]]
    if stale:
        parent = commit_named(git, "HEAD^")
        before = objects.entries(parent, stale) if parent else {}
        stale = [path for path in stale if index.get(path) == before.get(path)]
    return Draft(head, own, sorted(left_out), stale)


def unversioned(project: Project, paths: Sequence[str], head: str) -> set[str]:
    """Return those of these paths that are ignored, or belong to a submodule."""
    git, objects = Git(project.root), project.objects
    index = parse_listing(git.run("ls-files", "--stage", "-z"))
    return _unversioned(git, index, objects.entries(head or objects.tree({}), paths))


def _unversioned(
    git: Git, index: Mapping[str, Entry], in_head: Mapping[str, Entry | None]
) -> set[str]:
    submodules = tuple(f"{path}/" for path, entry in index.items() if entry.mode == "160000")
    new = [path for path in in_head if not (in_head[path] or path.startswith(submodules))]
    ignored = nul_split(git.attempt("check-ignore", "-z", "--stdin", stdin=nul_joined(new)).stdout)
    return {*ignored, *(path for path in in_head if path.startswith(submodules))}


def staged_otherwise(project: Project, changes: Sequence[Change]) -> list[str]:
    """Return the changed paths in which the user has staged edits of their own."""
    index = parse_listing(Git(project.root).run("ls-files", "--stage", "-z"))
    return [c.path for c in changes if index.get(c.path) not in (c.old, c.new)]


def advance(project: Project, head: str, tip: str, paths: Sequence[str]) -> bool:
    """Move HEAD from `head` to `tip`. The index goes first, so a kill leaves the work staged."""
    if not update_index(project, paths, tip):
        return False
    git = Git(project.root).configured(DURABLE)
    if git.attempt("update-ref", "-m", "planwave commit", "HEAD", tip, head).returncode == 0:
        return True
    update_index(project, paths)
    return False


def draft_on(project: Project, changes: Sequence[Change], head: str) -> Draft:
    """Merge a change into a commit that is not checked out, or raise ConflictError."""
    objects = project.objects
    tree = head or objects.tree({})
    merged = onto(objects, changes, tree)
    paths = {change.path for change in merged}
    if any(change.new and not change.old for change in merged):
        # Git would let a new file replace a folder of that name, or the other way round.
        result = objects.tree_of(((change.path, change.new) for change in merged), tree)
        if replaced := [c.path for c in objects.diff(tree, result) if c.path not in paths]:
            raise ConflictError(replaced)
    return Draft(head, merged, [], [])


def is_left(
    project: Project, changes: Sequence[Change], since: str, later: Sequence[Change]
) -> bool:
    """Whether a change that was made on the commit `since` is in the user's tree and not in HEAD.

    The user may have mended it before committing it. `later` is a change that is not to count.
    """
    objects, head = project.objects, commit_named(Git(project.root), "HEAD")
    paths = [change.path for change in changes]
    in_head, then = (objects.entries(each or objects.tree({}), paths) for each in (head, since))
    try:
        left = draft(project, changes).changes
    except NotCommittedError:
        left = list(changes) if all(in_head[path] == then[path] for path in paths) else []
    now = {**project.current(left), **{change.path: change.old for change in later}}
    return any(now[change.path] != in_head.get(change.path) for change in left)


def commit(project: Project, plan: Draft, title: str, write: Callable[[list[str]], str]) -> str:
    """Commit a draft, and return the commit. Return "" if HEAD has moved since the draft."""
    made, user = write_commit(project, plan, write), Git(project.root).configured(DURABLE)
    moved = user.attempt("update-ref", "-m", f"commit: {title}", "HEAD", made, plan.head)
    if moved.returncode != 0 and commit_named(user, "HEAD") == plan.head:
        raise NotCommittedError(moved.stderr.decode(errors="replace").strip()[:300])
    return "" if moved.returncode else made


def write_commit(project: Project, plan: Draft, write: Callable[[list[str]], str]) -> str:
    """Put a draft's commit into the user's repository, flushed to the disk, and move no ref.

    `write` runs `git` with these words and the message as its input, and returns its output.
    """
    user = Git(project.root).configured("core.splitIndex=false", DURABLE)
    project.objects.copy((change.new.oid for change in plan.changes if change.new), user)
    with project.objects.scratch() as folder:
        git = user.configured("core.hooksPath=/dev/null").using(GIT_INDEX_FILE=folder / "index")
        git.run("read-tree", plan.head or "--empty")
        project.objects.set_entries(git, ((change.path, change.new) for change in plan.changes))
        tree = git.line("write-tree")
    options = ["-p", plan.head] * bool(plan.head)
    options += ["-S"] * project.repository.enabled("commit.gpgsign")
    made = write(["-c", DURABLE, "commit-tree", *options, tree])
    # Git flushes no folder, and before 2.36 no loose object either.
    known = [f"^{plan.head}"] * bool(plan.head)
    oids = user.line("rev-list", "--objects", "--no-object-names", made, *known, "--").split()
    assert project.repository.common_dir is not None
    folder = project.repository.common_dir / "objects"
    disk.flush(with_folders(folder, (f"{oid[:2]}/{oid[2:]}" for oid in oids)))
    return made


def update_index(project: Project, paths: Sequence[str], commit: str = "") -> bool:
    """Bring the user's index in line with a commit, or HEAD, for these paths, and for no others."""
    if not paths:
        return True
    git = Git(project.root).using(GIT_LITERAL_PATHSPECS="1")
    reset = (
        "reset",
        "--quiet",
        *filter(None, [commit]),
        "--pathspec-from-file=-",
        "--pathspec-file-nul",
    )
    for _ in range(50):  # an editor's `git status` takes the index's lock just as files change
        if git.attempt(*reset, stdin=nul_joined(paths)).returncode == 0:
            return True
        time.sleep(0.2)
    return False


def commit_named(git: Git, name: str) -> str:
    return git.attempt("rev-parse", "--quiet", "--verify", name).stdout.decode().strip()

"""Looks for a landing in a commit's history, where one of the two places is a branch.

In the tree where work landed, an unknown version of a file is the user's edit of that work. On a
branch, or away from the branch where it landed, it may as well be a file that never had the work.
"""

from collections.abc import Collection, Sequence
from functools import cache

from planwave.core.values import Attempt, Change, Entry
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.project import Project

_COMMITS = 1000


def not_arrived(
    project: Project,
    landed: Sequence[tuple[Attempt, Change]],
    now: Entry | None,
    lacking: Collection[int],
) -> set[int]:
    """Return the positions of the further landings on one path of which there is no sign."""
    absent, reached = set(), {now}
    history = cache(lambda: _history(project, landed[0][1].path, landed[0][0].started))

    def has_arrived(attempt: Attempt, change: Change) -> bool:
        if change.new in reached or not (attempt.landed_on or project.own_branch):
            return True
        blobs, titles = history()
        # A rebase or a cherry-pick keeps the title, and a squash keeps the lines.
        is_committed = attempt.commit_message.partition("\n")[0] in titles
        is_committed |= bool(change.new and change.new.oid in blobs)
        return is_committed or _holds(project, change, now)

    for position in (each for each in reversed(range(len(landed))) if each not in lacking):
        if has_arrived(*landed[position]):
            reached.add(landed[position][1].old)
        else:
            absent.add(position)
    return absent


def _history(project: Project, path: str, since: float) -> tuple[set[str], set[str]]:
    """Return the blobs that a path has had, and the titles of its commits since that time."""
    if not (head := project.head()):
        return set(), set()
    form = ("--format=%x00%at %s", "--raw", "--no-abbrev", "--no-renames", "--no-show-signature")
    asked = (
        "log",
        f"-{_COMMITS}",
        "--full-history",
        "--root",
        *form,
        head,
        "--",
        f":(literal){path}",
    )
    blobs, titles = set(), set()
    for line in project.objects.git.attempt(*asked).stdout.decode(errors="replace").split("\n"):
        if line.startswith(":"):
            blobs.add(line.split()[3])
        elif line.startswith("\0"):
            written, _, title = line[1:].partition(" ")
            titles |= {title} if title and int(written or 0) + 1 >= since else set()
    return blobs, titles


def _holds(project: Project, change: Change, now: Entry | None) -> bool:
    try:
        stored = project.objects.can_restore([change])
        return stored and not rebase(project.objects, [change], {change.path: now}, exact=True)
    except ConflictError:
        return False

"""`--commit`: after a landing, one commit of that task's change alone."""

import os
import shlex
from collections.abc import Mapping, Sequence

from msgspec import Struct

from planwave.core.values import Attempt, Change
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed, one_line
from planwave.system.processes import PID_FILE, Processes, Stop, shell, tail
from planwave.system.state_folder import Layout
from planwave.workspace import commits
from planwave.workspace.git import plain_environment
from planwave.workspace.project import Project
from planwave.workspace.target import Target


class Committer(Struct, frozen=True):
    target: Target
    layout: Layout
    command: str
    """The `commit_command` setting."""
    timeout: float

    def commit(self, attempt: Attempt, subject: str) -> None:
        """Commit a landed change. If that fails, a note on the attempt says what is uncommitted."""
        try:
            with self.target.committing(in_place=attempt.in_place):
                attempt.work.notes += _commit(self, attempt, subject)
        except (PlanwaveError, OSError) as error:
            attempt.work.notes.append(f"not committed: {error}")


def _commit(how: Committer, attempt: Attempt, subject: str) -> list[str]:
    project = how.target.project
    if how.target.elsewhere() or commits.operation_under_way(project):
        return ["not committed, as the branch was switched or a merge or rebase is under way"]
    base = commits.head_commit(project)
    changes = commits.sort_changes(project, attempt.work.changes)
    notes = _update_index(project, changes.committed)
    if changes.mixed:
        notes.append(f"left uncommitted, as they hold other edits too: {listed(changes.mixed)}")
    if changes.unversioned:
        notes.append(
            f"left uncommitted, as ignored or in a submodule: {listed(changes.unversioned)}"
        )
    if not changes.own:
        return notes
    folder = how.layout.root / attempt.folder
    folder.mkdir(parents=True, exist_ok=True)
    paths = [change.path for change in changes.own]
    (folder / "files").write_bytes(os.fsencode("".join(f"{path}\n" for path in paths)))
    title = f"{attempt.task}: {one_line(subject)}"
    message = f"{title}\n\n{attempt.work.log}\n"

    def run(command: Sequence[str], variables: Mapping[str, str]) -> bool:
        # Ctrl-C lets a commit finish: a hook that is cut short may leave the user's edits stashed.
        ended = Processes(attempt.tag, folder / PID_FILE, Stop()).run(
            command,
            project.root,
            {**plain_environment(), **variables},
            timeout=how.timeout,
            output=folder / "commit.log",
            stdin=folder / "files",
        )
        if ended.fault:
            said = one_line(tail(folder / "commit.log", 300))
            notes.append(f"not committed, as the commit {ended.fault}: {said}")
        return not ended.fault

    if how.command:
        about = {
            "PLANWAVE_TASK_ID": str(attempt.task),
            "PLANWAVE_COMMIT_MESSAGE": message,
            "PLANWAVE_ROOT": str(project.root),
            "PLANWAVE_PLAN": str(how.layout.plan),
        }
        run(shell(how.command, *paths), about)
    elif commits.commit(project, base, changes.own, message, run):
        made = commits.last_commit(project)
        if commits.take_back_if_stale(project, made, base, changes.own, title):
            return _commit(how, attempt, subject)
        own = set(paths)
        if further := [change for change in made.changes if change.path not in own]:
            notes.append(f"a hook also committed {listed(change.path for change in further)}")
            further = commits.sort_changes(project, further).committed
        notes += _update_index(project, changes.own + further)
    return notes


def _update_index(project: Project, changes: list[Change]) -> list[str]:
    if commits.update_index(project, changes):
        return []
    paths = shlex.join(change.path for change in changes)
    return [f"committed, but your index was locked; to catch it up, run git reset -- {paths}"]

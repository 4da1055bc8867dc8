"""`--commit`: one whole commit for each task, of its change alone.

The hooks judge the commit before the task lands, in a checkout of their own, so that what they
reformat is checked and lands too. The commit itself is made right after the landing.
"""

import os
import shlex
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError
from planwave.attempt.uncommitted import Uncommitted
from planwave.core.values import Attempt, Change, Fault, combined
from planwave.graph.errors import PlanwaveError
from planwave.graph.selection import Footprint
from planwave.graph.task import Task
from planwave.graph.text import listed, one_line
from planwave.system import disk
from planwave.system.excerpts import excerpt_of
from planwave.system.processes import PID_FILE, Processes, Stop, StoppedError, shell, tail
from planwave.workspace import commits, hooks
from planwave.workspace.commits import Draft, NotCommittedError
from planwave.workspace.git import Git, plain_environment
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.pool import Pool
from planwave.workspace.targets.base import LandingTarget
from planwave.workspace.workspace import Workspace

_ROUNDS = 3
_LOG = "commit.log"
_MAX_SAID = 600


class Committer:
    def __init__(
        self, services: Services, target: LandingTarget, pool: Pool, uncommitted: Uncommitted
    ) -> None:
        """`pool` lends the checkouts in which hooks run."""
        self._services, self._target, self._pool = services, target, pool
        self._uncommitted = uncommitted
        self._project = services.project
        self._hooks = hooks.Hooks(self._project)
        self.landing = threading.Lock()
        """Held from a landing until its commits are made."""

    @property
    def has_hooks(self) -> bool:
        return not self._services.settings.commit_command and self._hooks.exist(hooks.BEFORE)

    def ask_hooks(
        self,
        attempt: Attempt,
        task: Task,
        footprint: Footprint | None,
        base: Sequence[Attempt] = (),
    ) -> list[Change]:
        """Let the hooks judge the commit, and return their rewrites as changes to the work.

        They see it together with its `base`, the work that it builds on, unless that has landed.
        """
        attempt.commit_message, attempt.commit_refusal = _message(attempt, task), ""
        if not (attempt.work.changes and self._hooks.exist(hooks.BEFORE)):
            return []
        try:
            self._require_dependencies(attempt)
            with self.landing if base else nullcontext():
                under = [each.work.changes for each in base if not self._target.has_landed(each)]
                draft = commits.draft(self._project, combined(*under, attempt.work.changes))
            rewrites = self._commit_on_trial(attempt, draft) if draft.changes else []
            return self._fitted(attempt, rewrites, footprint)
        except (PlanwaveError, OSError) as error:
            if self._target.own_branch:  # there, work cannot land without its commit
                raise self._as_failure(attempt, error) from None
            attempt.commit_message, attempt.commit_refusal = "", str(error)
            return []

    def commit(self, attempt: Attempt) -> str:
        """Commit a change that has landed, and return the commit. If not, a note says why."""
        with self._noting_refusal(attempt):
            if attempt.commit_refusal:
                raise NotCommittedError(attempt.commit_refusal)
            while draft := self._draft(attempt):
                title = attempt.commit_message.partition("\n")[0]
                if made := commits.commit(
                    self._project, draft, title, lambda words: self._git(attempt, words)
                ):
                    self._update_index(attempt, [change.path for change in draft.changes])
                    return made
        return ""

    def commit_late(self, attempt: Attempt, task: Task) -> str:
        """Commit a change that a killed run landed, which may not have asked the hooks."""
        if not (attempt.commit_message or attempt.commit_refusal):
            try:
                self.ask_hooks(attempt, task, None)
            except StoppedError:
                attempt.commit_refusal = "the run was interrupted"
        return self.commit(attempt)

    def write(self, attempt: Attempt, task: Task, draft: Draft) -> tuple[str, list[Change]]:
        """Make a draft's commit through the hooks, and move no ref. Also return what it holds."""
        attempt.commit_message = _message(attempt, task)
        if self._hooks.exist(hooks.BEFORE):
            own = {change.path for change in draft.changes}
            rewrites = self._commit_on_trial(attempt, draft)
            if others := [change.path for change in rewrites if change.path not in own]:
                _note(attempt, f"a hook also changed {listed(others)}, which is left out")
            kept = (change for change in rewrites if change.path in own)
            draft = replace(draft, changes=combined(draft.changes, kept))
        made = commits.write_commit(self._project, draft, lambda words: self._git(attempt, words))
        return made, draft.changes

    def tell_hooks(self, attempt: Attempt, commit: str) -> None:
        """Run the `post-commit` hook. As in git, its result changes nothing."""
        if self._hooks.exist([hooks.AFTER]):
            with suppress(PlanwaveError, OSError, StoppedError), self._checkout(commit, ()) as at:
                hook = self._hooks.program(at, hooks.AFTER)
                self._run(attempt, shell('"$1"', str(hook)), at.path, self._hooks.variables(at))
                if Git(at.path).line("rev-parse", "HEAD") != commit:
                    attempt.work.notes.append("the post-commit hook's own commit is left out")

    def run_command(self, attempt: Attempt, task: Task) -> None:
        """Hand a landed change to `commit_command`, with the user's unfinished edits saved."""
        layout, project = self._services.layout, self._project
        with (
            self._noting_refusal(attempt),
            self._target.committing(in_place=attempt.in_place) as before,
        ):
            if not (draft := self._draft(attempt)):
                return
            own = {change.path: change for change in attempt.work.changes}
            if mixed := [c.path for c in draft.changes if c != own.get(c.path)]:
                raise NotCommittedError(f"there are other edits too in {listed(mixed)}")
            edits = project.objects.diff(draft.head, before.tree) if draft.head else []
            edits = [c for c in edits if c.old and c.path not in own and c.old.mode != "160000"]
            paths = [change.path for change in draft.changes]
            about = {
                "PLANWAVE_TASK_ID": str(attempt.task),
                "PLANWAVE_COMMIT_MESSAGE": _message(attempt, task),
                **self._services.variables,
            }
            command = shell(self._services.settings.commit_command, *paths)
            with self._saving(attempt, edits):
                # Ctrl-C lets it finish, or a hook could leave the user's edits stashed.
                text = "".join(f"{path}\n" for path in paths)
                self._run(attempt, command, layout.root, plain_environment() | about, text, Stop())

    @contextmanager
    def _saving(self, attempt: Attempt, edits: Sequence[Change]) -> Iterator[None]:
        """Keep a patch of these edits during the block, and after it unless they are intact."""
        root, folder = self._project.root, self._project.root / attempt.folder
        for left in folder.glob("unfinished-*.diff"):
            attempt.work.notes.append(
                f"a run was killed during commit_command; your unfinished edits as they were "
                f"then are in {left.relative_to(root)}"
            )
        if not edits:
            yield
            return
        names = (folder / f"unfinished-{number}.diff" for number in count(1))
        saved = next(name for name in names if not name.exists())
        folder.mkdir(parents=True, exist_ok=True)
        with open(saved, "wb") as file:
            self._project.objects.save_patch(edits, file.fileno())
        disk.flush([saved, folder])
        try:
            yield
        finally:
            now = self._project.current(edits)
            if lost := [change.path for change in edits if now[change.path] != change.new]:
                attempt.work.notes.append(
                    f"{listed(lost)} changed during commit_command; your unfinished edits as "
                    f"they were before are in {saved.relative_to(root)}"
                )
            else:
                saved.unlink()

    def _draft(self, attempt: Attempt) -> Draft | None:
        """Return what there is to commit now, if anything."""
        if self._target.elsewhere() or commits.operation_under_way(self._project):
            raise NotCommittedError("the branch was switched or a merge or rebase is under way")
        draft = commits.draft(self._project, attempt.work.changes)
        self._update_index(attempt, draft.stale_in_index)
        if left := draft.unversioned:
            _note(attempt, f"left uncommitted, as ignored or in a submodule: {listed(left)}")
        if not draft.changes:
            return None
        self._require_dependencies(attempt)
        return draft

    def _require_dependencies(self, attempt: Attempt) -> None:
        if not self._target.own_branch and (task := self._uncommitted.behind(attempt)):
            raise NotCommittedError(f"it builds on {task}, whose work is not committed")

    @contextmanager
    def _noting_refusal(self, attempt: Attempt) -> Iterator[None]:
        try:
            yield
        except (PlanwaveError, OSError) as error:
            attempt.commit_refusal = str(error)
            attempt.work.notes.append(f"not committed, as {error}")
        self._uncommitted.record(attempt)

    def _commit_on_trial(self, attempt: Attempt, draft: Draft) -> list[Change]:
        """Commit in a private checkout, again if a hook fails after reformatting something."""
        rewrites: list[Change] = []
        for left in reversed(range(_ROUNDS)):
            staged = combined(draft.changes, rewrites)
            with self._checkout(draft.head, staged) as at:
                self._hooks.hold_back_last(at)
                command = ["git", "commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace"]
                try:
                    variables, message = self._hooks.variables(at), attempt.commit_message
                    self._run(attempt, [*command, "--file=-"], at.path, variables, message)
                except NotCommittedError:
                    if not (left and (more := self._hooks.rewritten(at, staged))):
                        self._hint_at_settings(attempt, draft)
                        raise
                    rewrites = combined(rewrites, more)
                    continue
                in_files = self._hooks.rewritten(at, staged)
                git = Git(at.path).configured("core.hooksPath=/dev/null")
                said = git.line("cat-file", "commit", "HEAD").partition("\n\n")[2]
                attempt.commit_message = f"{said}\n"
                git.run("reset", "--quiet", "--hard")  # some hooks format only the index
                return combined(rewrites, self._hooks.rewritten(at, staged), in_files)
        raise AssertionError

    def _as_failure(self, attempt: Attempt, error: Exception) -> Exception:
        """Return a hook's refusal as a failed check, and any other error as it is."""
        if not isinstance(error, NotCommittedError):
            return error
        output = excerpt_of(self._project.root / attempt.folder / _LOG)
        return AttemptError(str(error), Fault.CHECK, _LOG, output=output)

    def _hint_at_settings(self, attempt: Attempt, draft: Draft) -> None:
        users = self._target.snapshot()
        if unseen := self._hooks.unseen_settings(draft.head, users, draft.changes):
            fix = "if they need those, commit them"
            _note(attempt, f"hooks do not see your uncommitted edits in {listed(unseen, 5)}; {fix}")

    def _fitted(
        self, attempt: Attempt, rewrites: Sequence[Change], footprint: Footprint | None
    ) -> list[Change]:
        """Return the hooks' rewrites as changes on top of the work, less what is not the task's."""
        own = {change.path: change.new for change in attempt.work.changes}
        further = [change for change in rewrites if change.path not in own]
        # With no declared paths, every file that a hook ever reformats would become this task's.
        bound = Footprint(footprint.paths if footprint else (), inferred=False)
        refused = self._services.judge.refused(bound, [c.path for c in further], own)
        now = self._project.current(further)
        left_out = {
            c.path
            for c in further
            if c.path in refused
            or now[c.path] != c.old
            or self._services.layout.is_bookkeeping(c.path)
        }
        if left_out:
            paths = listed(sorted(left_out))
            _note(attempt, f"a hook also changed {paths}, which is left out of the commit")
        try:
            wanted = (change for change in rewrites if change.path not in left_out)
            fitted = rebase(self._project.objects, wanted, own, exact=True)
        except ConflictError as error:
            raise NotCommittedError(f"a hook rewrote your edits in {listed(error.paths)}") from None
        if fitted and footprint is None:
            raise NotCommittedError(f"a hook rewrote {listed(c.path for c in fitted)} too late")
        return fitted

    @contextmanager
    def _checkout(self, head: str, staged: Sequence[Change]) -> Iterator[Workspace]:
        with self._pool.borrow() as workspace, self._project.pruner.sparing():
            users = self._target.snapshot()
            self._hooks.check_out(workspace, self._target.branch, head, staged, users)
            yield workspace

    def _git(self, attempt: Attempt, words: list[str]) -> str:
        """Run the user's git, which may wait for a signing key, and return its last line."""
        root, message = self._project.root, attempt.commit_message
        self._run(attempt, ["git", *words], root, plain_environment(), message, Stop())
        return tail(root / attempt.folder / _LOG, 100).split()[-1]

    def _run(
        self,
        attempt: Attempt,
        command: Sequence[str],
        within: Path,
        variables: Mapping[str, str],
        text: str = "",
        stop: Stop | None = None,
    ) -> None:
        """Run a command with `text` as its input, and raise unless it exits 0."""
        folder = self._project.root / attempt.folder
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "commit.in").write_bytes(os.fsencode(text))
        log = folder / _LOG
        start = log.stat().st_size if log.exists() else 0
        ended = Processes(attempt.tag, folder / PID_FILE, stop or self._services.stop).run(
            command,
            within,
            variables,
            timeout=self._services.settings.timeout,
            output=log,
            stdin=folder / "commit.in",
        )
        if ended.fault:
            said = one_line(excerpt_of(log, start, _MAX_SAID), 2 * _MAX_SAID)
            raise NotCommittedError(
                f"the commit {ended.fault} (see {attempt.folder}/{_LOG}): {said}"
            )

    def _update_index(self, attempt: Attempt, paths: Sequence[str]) -> None:
        if not commits.update_index(self._project, paths):
            fix = f"to catch it up, run git reset -- {shlex.join(paths)}"
            attempt.work.notes.append(f"committed, but your index was locked; {fix}")


def _note(attempt: Attempt, note: str) -> None:
    if note not in attempt.work.notes:
        attempt.work.notes.append(note)


def _message(attempt: Attempt, task: Task) -> str:
    title = f"{attempt.task}: {one_line(task.subject)}".strip()
    return f"{title}\n\n{attempt.work.log}".strip() + "\n"

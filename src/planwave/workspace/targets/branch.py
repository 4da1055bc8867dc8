"""The landing target of `--branch`: a branch that is not checked out. Each task is one commit."""

from collections.abc import Callable, Sequence
from functools import partial

from planwave.core.values import Attempt
from planwave.graph.errors import HeldError
from planwave.system.state_folder import Layout
from planwave.workspace import commits, landing
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.git import Git, GitError
from planwave.workspace.merge import ConflictError
from planwave.workspace.targets.base import LandingTarget, Merged


class BranchTarget(LandingTarget):
    project: BranchProject

    def __init__(
        self,
        project: BranchProject,
        layout: Layout,
        confirm: Callable[[str], None],
        other_runs: Callable[[], list[Layout]],
        timeout: float,
    ) -> None:
        """`timeout` limits the wait for a signing key."""
        super().__init__(project, layout, confirm, other_runs)
        self._timeout = timeout

    def begin(self) -> None:
        branch = self.project.branch
        if not (branch.tip() or self.elsewhere()) and (head := branch.base()):
            branch.move("", head, "branch: Created from HEAD")

    def elsewhere(self) -> str:
        return self.project.branch.in_use()

    def _latest_landing(self) -> str:
        return self.project.head()  # so anyone's commit has the checks run again

    def _land(
        self,
        batch: Sequence[Attempt],
        name: str,
        intend: Callable[[Merged], None],
        confirm: Callable[[str], None],
        obstacle: Callable[[], tuple[str, ...]],
    ) -> tuple[str, ...]:
        project, branch = self.project, self.project.branch
        parts = [each.work.changes for each in batch]
        while True:
            # Read first, so that the branch cannot move from any other commit than was checked.
            head = (tip := branch.tip()) or branch.base()
            if moved := obstacle():
                return moved
            self._count_other_landings()
            try:
                merged, made = self._commits(batch, parts, head)
                intend(merged)
                if not (last := next(filter(None, reversed(made)), "")):
                    confirm(name)
                    return ()
                if reason := self.elsewhere():  # signing may have taken long
                    raise HeldError(reason)
                title = batch[-1].commit_message.partition("\n")[0]
                if landing.land_commit(project, name, branch, tip, last, title, confirm):
                    self._known_landing = last
                    for attempt, commit in zip(batch, made, strict=True):
                        attempt.commit = commit
                    return ()
            except GitError as error:
                raise HeldError(f"its commit cannot be made: {error}; mend that") from None

    def _commits(
        self, batch: Sequence[Attempt], parts: Merged, head: str
    ) -> tuple[Merged, list[str]]:
        """Write one commit for each change, each on the one before. An empty change gets ""."""
        git, merged, made = Git(self.project.root, timeout=self._timeout), [], []

        def write(message: str, words: list[str]) -> str:
            return git.line(*words, stdin=message.encode(errors="replace"))

        for position, (attempt, changes) in enumerate(zip(batch, parts, strict=True)):
            try:
                draft = commits.draft_on(self.project, changes, head)
            except ConflictError as error:
                error.position = position
                raise
            commit = partial(write, attempt.commit_message)
            merged.append(draft.changes)
            made.append(commits.write_commit(self.project, draft, commit) if draft.changes else "")
            head = made[-1] or head
        return merged, made

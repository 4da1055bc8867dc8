"""The landing target of `--branch`: a branch that is not checked out. A landing is one commit."""

from collections.abc import Callable, Sequence

from planwave.core.values import Attempt, Change
from planwave.graph.errors import HeldError
from planwave.system.state_folder import Layout
from planwave.workspace import commits, landing
from planwave.workspace.branch_project import BranchProject
from planwave.workspace.git import Git, GitError
from planwave.workspace.target import Target


class BranchTarget(Target):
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
        self.branch, self._timeout = project.own_branch, timeout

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
        attempt: Attempt,
        name: str,
        intend: Callable[[list[Change]], None],
        confirm: Callable[[str], None],
        obstacle: Callable[[Sequence[Change]], tuple[str, ...]],
    ) -> tuple[str, ...]:
        project, changes = self.project, attempt.work.changes
        branch, message = project.branch, attempt.commit_message
        git = Git(project.root, timeout=self._timeout)

        def write(words: list[str]) -> str:
            return git.line(*words, stdin=message.encode(errors="replace"))

        while True:
            # Read first, so that the branch cannot move from any other commit than was checked.
            head = (tip := branch.tip()) or branch.base()
            if moved := obstacle(changes):
                return moved
            draft = commits.draft_on(project, changes, head)
            intend(draft.changes)
            if not draft.changes:
                confirm(name)
                return ()
            try:
                made = commits.write_commit(project, draft, write)
                if reason := self.elsewhere():  # signing may have taken long
                    raise HeldError(reason)
                title = message.partition("\n")[0]
                if landing.land_commit(project, name, branch, tip, made, title, confirm):
                    attempt.commit = made
                    return ()
            except GitError as error:
                raise HeldError(f"its commit cannot be made: {error}; mend that") from None

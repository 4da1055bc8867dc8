"""Takes out of a change what cannot land on a branch, so that no check leans on it."""

from planwave.attempt.spec import AttemptError
from planwave.core.values import Attempt, Change, Fault
from planwave.graph.text import listed
from planwave.workspace.branch_project import BranchProject


def leave_out_uncommittable(project: BranchProject, attempt: Attempt) -> bool:
    """Keep those files in the attempt's folder, and say if there were any. Fail if all are."""
    work = attempt.work
    if not (paths := work.changes and project.uncommittable(work.changes)):
        return False
    left_out = set(paths)
    kept = f"{attempt.folder}/uncommitted"
    _save(project, [c for c in work.changes if c.path in left_out], kept)
    why = "as ignored, in a submodule, or mixed with an uncommitted document"
    said = f"not landed on {project.own_branch}, {why}, and kept in {kept}: {listed(paths)}"
    if len(left_out) == len(work.changes):
        raise AttemptError(f"its whole change is {said}", Fault.NO_CHANGE)
    work.changes = [change for change in work.changes if change.path not in left_out]
    work.files = [path for path in work.files if path not in left_out]
    work.notes.append(said)
    return True


def _save(project: BranchProject, changes: list[Change], folder: str) -> None:
    with project.objects.index_of((c.path, c.new) for c in changes if c.new) as git:
        git.run("checkout-index", "--all", "--force", f"--prefix={project.root / folder}/")

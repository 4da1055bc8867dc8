"""The preflight of `--branch`."""

from collections.abc import Iterator

from planwave.graph.problems import Kind, Place, Problem
from planwave.graph.text import listed
from planwave.plans.companions import companion_documents
from planwave.plans.preflight import Preflight
from planwave.settings import SETTINGS_FILE, Settings
from planwave.system.state_folder import Layout
from planwave.workspace.branch import Branch
from planwave.workspace.git import Git, nul_joined, nul_split
from planwave.workspace.ignored import is_cache, is_under
from planwave.workspace.repository import Repository

_WITHOUT = "pass --branch ''"


def branch_problems(
    settings: Settings,
    repository: Repository,
    layout: Layout,
    checked: Preflight | None,
    *,
    to_run: bool,
) -> list[Problem]:
    """What stops only a run is a warning unless `to_run`, as other commands may only look."""
    branch, git = Branch(repository, settings.branch), Git(repository.root)
    problems = []

    def note(cause: str, fix: str, *, warning: bool = False) -> None:
        problems.append(Problem(Kind.PROJECT, Place("--branch"), cause, fix, warning))

    if repository.git_dir is None:
        note("it needs a git repository", f"run `git init`, or {_WITHOUT}")
        return problems
    if settings.in_place:
        note("--in-place would change your own tree", f"pass --no-in-place, or {_WITHOUT}")
    if settings.commit_command:
        cause = "`commit_command` commits in your own tree, and not on another branch"
        note(cause, f"take it out of {SETTINGS_FILE}, or {_WITHOUT}")
    if fault := branch.name_fault():
        note(f"`{branch.name}` {fault}", "choose another name, such as planwave/my-feature")
    if problems:
        return problems
    if reason := branch.in_use():
        cause, _, fix = reason.rpartition("; ")
        note(cause, f"{fix}, or name another branch", warning=not to_run)
    if any(git.attempt("var", f"GIT_{who}_IDENT").returncode for who in ("AUTHOR", "COMMITTER")):
        fix = "set user.name and user.email with `git config`"
        note("git does not know who makes the commits", fix, warning=not to_run)
    if checked is None:
        return problems
    if left_out := _uncommitted(git, layout, checked):
        cause = f"tasks do not see your uncommitted changes in {listed(left_out, 5)}"
        note(cause, f"if they need those, commit them to {branch.name} first", warning=True)
    return problems + list(_ignored_touches(git, branch, checked, to_run=to_run))


def _uncommitted(git: Git, layout: Layout, checked: Preflight) -> list[str]:
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    lines = nul_split(git.using(GIT_OPTIONAL_LOCKS="0").run(*status, "--ignore-submodules=all"))
    documents = [f"{each}/" for each in companion_documents(checked.plan, layout.plan, layout.root)]
    return [
        path
        for path in (line[3:] for line in lines)
        if not (layout.is_bookkeeping(path) or is_cache(path) or is_under(f"{path}/", documents))
    ]


def _ignored_touches(
    git: Git, branch: Branch, checked: Preflight, *, to_run: bool
) -> Iterator[Problem]:
    """Yield a problem for each task whose `touches` name files that would not be committed."""
    footprints = ((each, checked.footprints.get(each)) for each in checked.selected)
    declared = {
        task: footprint.paths
        for task, footprint in footprints
        if footprint and not footprint.inferred and not checked.plan.graph[task].done
    }
    plain = (path for paths in declared.values() for path in paths if not {*path} & {*"*?[{"})
    asked = nul_joined({f"./{path}" for path in plain})
    found = nul_split(git.attempt("check-ignore", "-z", "--stdin", stdin=asked).stdout)
    base = branch.base() if found else ""
    ignored = {
        path.removeprefix("./")
        for path in found
        if not base or git.attempt("cat-file", "-e", f"{base}:{path}").returncode != 0
    }
    for task, paths in declared.items():
        if named := [path for path in paths if path in ignored]:
            cause = f"git ignores {listed(named, 5)}, so {task} cannot land that on a branch"
            fix = "stop ignoring it, or run this task without --branch"
            hopeless = to_run and len(named) == len(paths)
            yield Problem(Kind.PROJECT, checked.plan.place(task), cause, fix, not hopeless)

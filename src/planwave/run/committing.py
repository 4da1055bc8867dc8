"""`commit`: afterwards, one commit for each landed task. HEAD moves once, to the last of them."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from planwave.attempt.committing import Committer
from planwave.attempt.uncommitted import Uncommitted
from planwave.core.log_entries import LogEntry
from planwave.core.values import Attempt, AttemptState, Change, Entry, combined
from planwave.graph.errors import RefusedError
from planwave.graph.graph import Graph
from planwave.graph.task import Task
from planwave.graph.text import listed
from planwave.history.changes import left_out, present, require_stored
from planwave.history.commit_steps import commit_steps
from planwave.run.afterwards import after_run, newly_failing
from planwave.run.opening import Opened
from planwave.run.preflight import Readiness
from planwave.system.processes import new_tag
from planwave.workspace import commits
from planwave.workspace.commits import Draft, NotCommittedError
from planwave.workspace.git import Git
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.pool import Pool, cache_folder


class Committed(NamedTuple):
    before: str
    """The commit that HEAD was, or "" if there was none."""
    made: list[tuple[str, str]]
    """Each commit, and the first line of its message."""


def commit_plan(ready: Readiness, listener: Callable[[LogEntry], None]) -> Committed:
    """Make all the commits, or raise PlanwaveError with none made."""
    if not (ready.repository and ready.repository.git_dir):
        raise RefusedError("this folder is not in a git repository; run `git init` first")
    with after_run(ready, "commit", listener) as (parts, logs):
        services, project, graph = parts.services, parts.target.project, ready.store.read().graph
        if parts.target.own_branch:
            services.log.note(f"each task is a commit on {parts.target.own_branch} already")
            return Committed("", [])
        if commits.operation_under_way(project):
            raise RefusedError("a merge or rebase is under way; finish that first")
        head = commits.commit_named(Git(project.root), "HEAD")
        steps = _steps(parts, graph, head, logs)
        pool = Pool(project, cache_folder(project.root) / services.layout.key / "hooks")
        committer = Committer(services, parts.target, pool, Uncommitted(project, (), lambda: graph))
        try:
            if services.settings.commit_command:
                made = _by_command(parts, committer, graph, steps)
            else:
                made = _by_git(parts, committer, graph, steps, head, logs)
        finally:
            for note in (f"{each.task}: {note}" for each in steps for note in each.work.notes):
                services.log.note(note)
        return Committed(head, made)


def _steps(parts: Opened, graph: Graph, head: str, logs: Path) -> list[Attempt]:
    project, landings, log = parts.target.project, parts.doubts.landings, parts.services.log
    landed = present(landings, graph)
    for note in left_out(landings, landed, graph):
        log.note(note)
    undone = parts.journal.attempts(states=[AttemptState.UNDONE])
    landed += [each for each in undone if each.task in graph and each.is_about(graph[each.task])]
    require_stored(project.objects, landed)
    paths = list({change.path: None for each in landed for change in each.work.changes})
    if unversioned := commits.unversioned(project, paths, head):
        log.note(f"left uncommitted, as ignored or in a submodule: {listed(sorted(unversioned))}")
    for each in landed:
        each.work.changes = [c for c in each.work.changes if c.path not in unversioned]
    folder, tag = logs / "hooks", new_tag()
    folder.mkdir(parents=True)
    (folder / "tag").write_text(tag)
    within = os.path.relpath(folder, project.root)
    with parts.target.locked():
        return [replace(e, folder=within, tag=tag) for e in commit_steps(project, landed, head)]


def _by_git(
    parts: Opened,
    committer: Committer,
    graph: Graph,
    steps: Sequence[Attempt],
    head: str,
    logs: Path,
) -> list[tuple[str, str]]:
    project, whole = parts.target.project, combined(*(each.work.changes for each in steps))
    if not steps:
        return []
    if staged := commits.staged_otherwise(project, whole):
        raise RefusedError(
            f"you have staged edits in {listed(staged)}; commit or unstage them first"
        )
    tip, made = head, []
    committed: dict[str, Entry | None] = {}
    for step in steps:
        # On top of what the hooks made of the earlier steps, which they then make of this one too.
        changes = combined(c._replace(old=committed.get(c.path, c.old)) for c in step.work.changes)
        try:
            tip, changes = committer.write(
                step, _as_titled(step, graph), Draft(tip, changes, [], [])
            )
        except NotCommittedError as error:
            raise RefusedError(f"nothing is committed, since for {step.task} {error}") from None
        committed |= {c.path: c.old for c in step.work.changes if c.path not in committed}
        committed |= {change.path: change.new for change in changes}
        made.append((tip, step.commit_message.partition("\n")[0]))
    plain = {change.path: change.new for step in steps for change in step.work.changes}
    if rewrites := combined(Change(path, plain[path], committed[path]) for path in plain):
        _land_rewrites(parts, graph, rewrites, logs)
    parts.services.stop.check()
    with parts.target.locked():
        if parts.target.elsewhere() or not commits.advance(project, head, tip, list(plain)):
            raise RefusedError("nothing is committed, since HEAD or the index is in use; try again")
    for step, (commit, _) in zip(steps, made, strict=True):
        committer.tell_hooks(step, commit)
    return made


def _as_titled(step: Attempt, graph: Graph) -> Task:
    task, undoes = graph[step.task], step.state is AttemptState.UNDONE
    return task._replace(subject=f"Undo: {task.subject}") if undoes else task


def _land_rewrites(parts: Opened, graph: Graph, rewrites: list[Change], logs: Path) -> None:
    """Put what the hooks have reformatted into the tree too, once it passes the checks."""
    paths = listed((change.path for change in rewrites), 5)
    try:
        if failing := newly_failing(parts, logs, [task for task in graph if task.done], rewrites):
            lead = f"nothing is committed, since these fail once the hooks have rewritten {paths}:"
            raise RefusedError("\n  ".join([lead, *failing]))
        parts.target.write(rewrites)
        _record(parts, graph, rewrites)
    except ConflictError as error:
        raise RefusedError(f"nothing is committed, since what the hooks rewrote {error}") from None
    parts.services.log.note(f"the hooks have rewritten {paths}, in your tree too")


def _record(parts: Opened, graph: Graph, rewrites: Sequence[Change]) -> None:
    """Make each rewrite part of its file's last landing, for `diff` and `undo`."""
    project, landings = parts.target.project, parts.doubts.landings
    stored = {each.id: each for landed in landings.of_task.values() for each in landed}
    last = {c.path: (stored[e.id], c) for e in present(landings, graph) for c in e.work.changes}
    changed = {}
    for rewrite in (each for each in rewrites if each.path in last):
        attempt, change = last[rewrite.path]
        with suppress(ConflictError):
            fitted = rebase(project.objects, [rewrite], {change.path: change.new}, exact=True)
            attempt.work.add(fitted)
            project.keep(fitted)
            changed[attempt.id] = attempt
    parts.journal.save_all(list(changed.values()))


def _by_command(
    parts: Opened, committer: Committer, graph: Graph, steps: Sequence[Attempt]
) -> list[tuple[str, str]]:
    """Hand each step to `commit_command`, which commits whole files as they are in the tree."""
    project, made = parts.target.project, []
    now = project.current(change for step in steps for change in step.work.changes)
    if mixed := {c.path: None for step in steps for c in step.work.changes if now[c.path] != c.new}:
        fix = "take it out of the settings for this, or commit with git"
        raise RefusedError(f"`commit_command` cannot split the edits in {listed(mixed, 5)}; {fix}")
    for step in steps:
        step.commit_refusal = ""
        committer.run_command(step, _as_titled(step, graph))
        if step.commit_refusal:
            raise RefusedError(
                f"`commit_command` failed for {step.task}; the commits before it stay"
            )
        made.append(
            (
                commits.commit_named(Git(project.root), "HEAD"),
                f"{step.task}: {_as_titled(step, graph).subject}",
            )
        )
    return made

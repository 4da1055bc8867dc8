"""Imports Beads' `issues.jsonl`: one issue a line, each with links to what it waits for."""

import json
from collections import Counter
from datetime import datetime
from typing import Any

from msgspec import Struct

from planwave.graph.problems import unreadable
from planwave.graph.task import Status, Task, TaskId
from planwave.graph.text import listed
from planwave.plans.importers.draft import Draft, labelled, paragraphs

_WAITS = ("blocks", "blocked-by")
"""The link types that are dependencies. With both, the issue that holds the link waits."""
_WAITS_FOR_CHILDREN = "waits-for"
_IF_IT_FAILS = "conditional-blocks"


class _Link(Struct):
    depends_on_id: str
    type: str = "blocks"


class _Issue(Struct):
    id: str
    title: str
    description: str = ""
    design: str = ""
    notes: str = ""
    acceptance_criteria: str = ""
    status: str = ""
    close_reason: str = ""
    issue_type: str = ""
    pinned: bool | int = False
    defer_until: str = ""
    dependencies: list[_Link] = []


def is_record(data: Any) -> bool:
    return isinstance(data, dict) and ("_type" in data or ("id" in data and "title" in data))


def read(file: str, text: str) -> Draft:
    draft = Draft(file, "Beads")
    children: dict[TaskId, list[TaskId]] = {}
    other_links: Counter[str] = Counter()
    other_records: Counter[str] = Counter()
    deleted = []
    issues = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        raw = _parse(file, line, number)
        if isinstance(raw, dict) and (kind := raw.pop("_type", "issue")) != "issue":
            other_records[str(kind)] += 1
            continue
        issue = draft.decode(raw, _Issue, line=number)
        if issue.status == "tombstone":
            deleted.append(issue.id)
            continue
        issues.append(issue)
        status = "open" if issue.status == "pinned" else issue.status
        draft.add(draft.with_status(_task(issue), status), number)
        for link in issue.dependencies:
            if link.type == "parent-child":
                children.setdefault(link.depends_on_id, []).append(issue.id)
            elif link.type not in (*_WAITS, _WAITS_FOR_CHILDREN, _IF_IT_FAILS):
                other_links[link.type] += 1
    for issue in issues:
        _wait_for_children(draft, issue, children)
        _shelve(draft, issue, children)
    _nest(draft, children)
    if deleted:
        draft.notes.append(f"deleted issues are left out: {listed(deleted)}")
    for what, counts in (
        ("links that block nothing", other_links),
        ("records other than issues", other_records),
    ):
        if counts:
            kinds = listed(f"{count} {kind}" for kind, count in counts.items())
            draft.notes.append(f"{what} are left out: {kinds}")
    return draft


def _parse(file: str, line: str, number: int) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        fix = "mend the line, or export the issues again"
        raise unreadable(file, "not valid JSON", fix, number) from None


def _task(issue: _Issue) -> Task:
    return Task(
        issue.id,
        issue.title,
        paragraphs(
            issue.description, labelled("Design", issue.design), labelled("Notes", issue.notes)
        ),
        depends_on=[link.depends_on_id for link in issue.dependencies if link.type in _WAITS],
        validation=issue.acceptance_criteria,
        log=issue.close_reason,
    )


def _wait_for_children(draft: Draft, issue: _Issue, children: dict[TaskId, list[TaskId]]) -> None:
    """Add the edges of `waits-for`. A target that has no children yet is waited for itself."""
    for target in (e.depends_on_id for e in issue.dependencies if e.type == _WAITS_FOR_CHILDREN):
        draft.imply(issue.id, children.get(target, [target]))


def _shelve(draft: Draft, issue: _Issue, children: dict[TaskId, list[TaskId]]) -> None:
    """Hold back an issue that Beads would not offer as ready work."""
    held: list[TaskId] = [issue.id]
    if failing := [e.depends_on_id for e in issue.dependencies if e.type == _IF_IT_FAILS]:
        word, reason = "on hold", f"is needed only if {listed(failing)} fails"
        held += _descendants(issue.id, children)
    elif _is_future(issue.defer_until):
        word, reason = "deferred", f"is deferred until {issue.defer_until[:10]}"
        held += _descendants(issue.id, children)
    elif issue.issue_type == "gate":
        word, reason = "on hold", "is a gate"
    elif issue.pinned or issue.status == "pinned":
        word, reason = "on hold", "is pinned"
    else:
        return
    held = [each for each in held if not (draft.tasks[each].done or draft.tasks[each].shelved)]
    if held and not draft.tasks[issue.id].done:
        for each in held:
            draft.tasks[each] = draft.tasks[each]._replace(status=Status.PENDING, shelved=word)
        draft.notes.append(f"{issue.id} {reason}, so {listed(held)} will run only if named")


def _is_future(moment: str) -> bool:
    try:
        return datetime.fromisoformat(moment).timestamp() > datetime.now().timestamp()
    except (ValueError, OverflowError):
        return False


def _nest(draft: Draft, children: dict[TaskId, list[TaskId]]) -> None:
    """Make each parent wait for its children, and its descendants wait for its blockers."""
    tasks = draft.tasks
    for missing in [each for each in children if each not in tasks]:
        orphans = listed(children.pop(missing))
        draft.notes.append(f"{orphans}: the parent {missing} is not in the source")
    stated = {parent: list(tasks[parent].depends_on) for parent in children}
    for parent, own in children.items():
        below = _descendants(parent, children) if stated[parent] else {}
        for each in below:
            draft.imply(each, (b for b in stated[parent] if b in tasks and b not in below))
        for child in own:
            if parent in tasks[child].depends_on:
                tasks[child].depends_on.remove(parent)
                draft.notes.append(f"{child}: its dependency on its parent {parent} is left out")
        draft.imply(parent, own)
        tasks[parent] = tasks[parent]._replace(touches=(), scope_ok=True, run_command="true")


def _descendants(top: TaskId, children: dict[TaskId, list[TaskId]]) -> dict[TaskId, None]:
    found: dict[TaskId, None] = {}
    stack = [top]
    while stack:
        new = dict.fromkeys(each for each in children.get(stack.pop(), ()) if each not in found)
        found |= new
        stack += new
    return found

"""Imports Beads' `issues.jsonl`: one issue a line, each with links to what it waits for."""

import json
from collections import Counter
from typing import Any

from msgspec import Struct

from planwave.graph.problems import unreadable
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.plans.importers.draft import Draft, labelled, paragraphs

_WAITS = ("blocks", "blocked-by")
"""The link types that are dependencies. With both, the issue that holds the link waits."""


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
    dependencies: list[_Link] = []


def is_record(data: Any) -> bool:
    return isinstance(data, dict) and ("_type" in data or ("id" in data and "title" in data))


def read(file: str, text: str) -> Draft:
    draft = Draft(file, "Beads")
    children: dict[TaskId, list[TaskId]] = {}
    other_links: Counter[str] = Counter()
    other_records: Counter[str] = Counter()
    deleted = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        raw = _parse(file, line, number)
        if isinstance(raw, dict) and (kind := raw.pop("_type", "issue")) != "issue":
            other_records[str(kind)] += 1
            continue
        issue = draft.decode(raw, _Issue, line=number)
        draft.note_unused(raw, _Issue.__struct_fields__)
        if issue.status == "tombstone":
            deleted.append(issue.id)
            continue
        draft.add(draft.with_status(_task(issue), issue.status), number)
        for link in issue.dependencies:
            if link.type == "parent-child":
                children.setdefault(link.depends_on_id, []).append(issue.id)
            elif link.type not in _WAITS:
                other_links[link.type] += 1
    _nest(draft, children)
    if deleted:
        draft.notes.append(f"deleted issues are left out: {listed(deleted)}")
    for what, counts in (
        ("links other than blocks and parent-child", other_links),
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

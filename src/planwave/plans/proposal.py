"""Reads an agent's proposal for a plan, and makes of it an edit that replaces nothing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from planwave.graph.errors import RefusedError
from planwave.graph.graph import Graph
from planwave.graph.task import Edit, Patch, Task, TaskId
from planwave.graph.text import arrows, listed, one_line
from planwave.plans.base import OWN_FORMAT, Plan
from planwave.plans.checks import checks_of, read_command
from planwave.plans.inspections import cannot_fail


class _Entry(Struct):
    id: str | int
    depends_on: list[str | int] | None = None
    touches: list[str] | None = None
    check_command: str | None = None


class _Proposal(Struct):
    tasks: list[_Entry]


class ProposalError(RefusedError):
    """A proposal that cannot be stored. Each fault is a sentence that its agent can act on."""

    def __init__(self, *faults: str) -> None:
        self.faults = [one_line(each, 500) for each in faults[:30]]
        super().__init__("\n".join(self.faults))


class Proposed(NamedTuple):
    edit: Edit
    left_out: list[str]
    """The parts of the proposal that the edit does not hold, each with the reason."""


def is_open(task: Task) -> bool:
    """Whether a proposal may add to this task."""
    return not (task.done or task.manual)


def read_proposal(text: str, plan: Plan) -> Proposed:
    """Return the edit that a proposal's JSON asks for, or raise ProposalError."""
    try:
        raw = msgspec.json.decode(text)
        entries = msgspec.convert(raw, _Proposal).tasks
    except (msgspec.DecodeError, RecursionError) as error:
        raise ProposalError(f"it is not the JSON that was asked for: {error}") from None
    if faults := list(_faults(entries, plan)):
        raise ProposalError(*faults)
    left_out = _unknown_keys(raw["tasks"])
    patches: dict[TaskId, Patch] = {}
    wanted: dict[TaskId, list[TaskId]] = {}
    for entry in entries:
        task = plan.graph[_id(plan, entry.id)]
        if not is_open(task):
            kind = "completed" if task.done else "for a person"
            left_out.append(f"{task.id} is {kind}, so its entry is not taken")
            continue
        if (patch := _additions(task, entry, plan, left_out)).given():
            patches[task.id] = patch
        if entry.depends_on is not None:
            wanted[task.id] = list(dict.fromkeys(_id(plan, each) for each in entry.depends_on))
    _refuse_cycles(wanted)
    if wanted or any(patch.touches for patch in patches.values()):
        for task_id, blockers in plan.edges_to_store(wanted).items():
            patches[task_id] = patches.get(task_id, Patch())._replace(depends_on=blockers)
    return Proposed(Edit(changed=patches, refines=True), left_out)


def _id(plan: Plan, reference: TaskId) -> TaskId:
    found = plan.find(reference)
    assert found is not None
    return found


def _faults(entries: list[_Entry], plan: Plan) -> Iterator[str]:
    seen = set()
    known = f"the IDs are {listed(plan.graph.tasks, 30)}"
    for entry in entries:
        if (task_id := plan.find(entry.id)) is None:
            yield f"there is no task {entry.id}; {known}"
        elif task_id in seen:
            yield f"{task_id} has more than one entry; merge them"
        seen.add(task_id)
        old = () if task_id is None else plan.graph[task_id].depends_on
        for name in entry.depends_on or ():
            if (blocker := plan.find(name)) is None:
                yield f"{entry.id} depends on {name}, which is not a task in this plan; {known}"
            elif (word := plan.graph[blocker].shelved) and blocker not in old:
                yield f"{entry.id} depends on {name}, which is {word} and will not run"
        # What the user is shown must be all that would run.
        lines = (entry.check_command or "").split("\n")
        if not all(text.isprintable() for text in (*lines, *(entry.touches or ()))):
            yield f"{entry.id} has a tab or an invisible character in a path or command; remove it"


def _unknown_keys(entries: list[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for each in entries for key in each)
    unknown = [f"`{one_line(key, 40)}`" for key in keys if key not in _Entry.__struct_fields__]
    return [f"a proposal cannot set {listed(unknown, 5)}"] * bool(unknown)


def _additions(task: Task, entry: _Entry, plan: Plan, left_out: list[str]) -> Patch:
    """Return the paths and the check that the task lacks, and note those that it has already."""
    patch = Patch()
    # Models write an empty list for "unknown", and it would forbid every change.
    if touches := tuple(dict.fromkeys(each.strip() for each in entry.touches or ())):
        if task.touches is None and not task.loose_touches:
            confirms = plan.format == OWN_FORMAT and task.scope_ok is None
            patch = Patch(touches=touches, scope_ok=confirms or None)
        elif touches != task.touches:
            left_out.append(f"{task.id} keeps its own `touches`")
    command = read_command(entry.check_command or "")
    if command and command not in checks_of(task).commands:
        if task.check_command:
            left_out.append(f"{task.id} keeps its own `check_command`")
        elif cannot_fail(command):  # the task would count as checked, and be asked for no check
            left_out.append(f"the check of {task.id}, `{one_line(command, 80)}`, cannot fail")
        else:
            patch = patch._replace(check_command=command)
    return patch


def _refuse_cycles(wanted: dict[TaskId, list[TaskId]]) -> None:
    """Preflight finds the cycles that pass through edges of the plan's own."""
    graph = Graph(Task(task_id, "", depends_on=blockers) for task_id, blockers in wanted.items())
    if cycles := graph.cycles():
        raise ProposalError(*(f"these tasks wait for each other: {arrows(e)}" for e in cycles))

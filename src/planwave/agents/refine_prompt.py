"""The prompt that asks an agent for what makes a plan parallel and checkable."""

from collections.abc import Sequence

from planwave.agents.prompt import document, fenced
from planwave.graph.task import Task
from planwave.graph.text import excerpt, listed, one_line
from planwave.plans.base import Plan
from planwave.plans.checks import checks_of
from planwave.plans.proposal import is_open
from planwave.system.places import STATE_FOLDER

PROPOSAL_FILE = f"{STATE_FOLDER}/proposal.json"
_MAX_PLAN = 200_000

_OPENING = """\
You are refining an implementation plan, so that several coding agents can do its tasks at the same
time, and so that a command can check each task. Do none of the tasks, and add, remove or reword
none. The current directory holds a copy of the project, whose dependencies may not be installed.
Read whatever you need. Only your proposal is kept."""

_ANSWER = f"""\
Write one JSON object, and nothing else, to the file `{PROPOSAL_FILE}` (which
`$PLANWAVE_PROPOSAL_FILE` also names). Give each open task an entry like this one:

{{"tasks": [{{"id": "3", "depends_on": ["1"], "touches": ["src/a.py"], "check_command": "..."}}]}}

Every key but `id` is optional. Leave a key out where you are not sure.

- `depends_on` lists the IDs of all the tasks whose work this task or its check needs. An agent sees
  only finished work. The list takes the place of an assumed order, so `[]` lets the task start at
  once. Stated dependencies always stay. Tasks that share a file need no dependency for that, since
  they never run at the same time.
- `touches` lists every file that the task may create, change or delete, its tests included. Give
  paths from the project root, or folders or globs such as `src/auth/**`. A task that changes any
  other file fails, so where a name is not settled, give its folder.
- `check_command` is a shell command that is run from the project root when the task is done. It
  should fail before the task and exit 0 after it, with only the work of the task and its
  dependencies. Prefer the project's own test runner on the tests for this task. It must end by
  itself, use relative paths, and install, deploy or delete nothing. Give none that cannot fail.

A task that has `touches` or a `check_command` already keeps it."""


def refine_prompt(plan: Plan, path: str, documents: Sequence[str], gate: str) -> str:
    share = max(300, _MAX_PLAN // len(plan.graph))
    tasks = "\n\n".join(_described(plan, task, share) for task in plan.graph)
    about = [
        f"The plan is `{path}`.",
        f"These documents go with it: {listed(documents, 40)}." * bool(documents),
        f"All work must pass `{gate}` anyway, so do not propose that." * bool(gate),
        fenced(excerpt(plan.overview, _MAX_PLAN // 10)) * bool(plan.overview),
    ]
    sections = {
        "The plan": "\n\n".join(filter(None, about)),
        "Its tasks": excerpt(tasks, 2 * _MAX_PLAN),
        "Your proposal": _ANSWER,
    }
    return document(_OPENING, sections)


def correction(faults: Sequence[str]) -> str:
    """Return the words that send a proposal back to its agent."""
    listing = "\n".join(f"- {each}" for each in faults)
    return (
        f"\n## Your proposal has problems\n\n{listing}\n\n"
        f"Mend them, and leave the whole proposal in `{PROPOSAL_FILE}`. This is the last try.\n"
    )


def _described(plan: Plan, task: Task, limit: int) -> str:
    if not is_open(task):
        kind = "completed" if task.done else "for a person"
        return f'Task "{task.id}" is {kind}, and needs no entry: {one_line(task.subject, 200)}'
    order = "assumed" if plan.assumes_order(task.id) else "stated"
    facts = [
        f'Task "{task.id}" is {task.shelved or ("optional" if task.optional else "open")}.',
        f"It waits for {listed(task.depends_on) or 'no task'} ({order}).",
        f"It has `touches`: {listed(task.touches or ())}." * bool(task.touches),
        *(f"It is checked by `{one_line(each, 200)}`." for each in checks_of(task).commands),
    ]
    return f"{' '.join(filter(None, facts))}\n{fenced(excerpt(plan.section(task.id), limit))}"

"""The whole preflight: the plan, the settings, Autolab's files, the agents and the repository."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from planwave.agents.selection import AgentSelection
from planwave.core.plan_state import PlanView
from planwave.graph.graph import Graph
from planwave.graph.problems import Kind, Place, Problem, ProblemError, errors
from planwave.graph.selection import Choices, Selection
from planwave.graph.task import TaskId
from planwave.history.options import LASTING, latest_options
from planwave.history.questions import open_questions
from planwave.plans.autolab import Autolab, read_autolab, required_summary_keys
from planwave.plans.base import Plan, Store
from planwave.plans.checks import checks_of
from planwave.plans.old_shell import old_shell_problem
from planwave.plans.open import open_store
from planwave.plans.preflight import Preflight, preflight
from planwave.plans.scope import Scope
from planwave.settings import SETTINGS_FILE, SandboxMode, Settings, load_settings
from planwave.system import disk
from planwave.system.state_folder import Layout
from planwave.workspace.git import GitError
from planwave.workspace.lockfiles import suggested_setup
from planwave.workspace.pool import cache_folder
from planwave.workspace.repository import Repository

if TYPE_CHECKING:
    from planwave.system.confinement import Confiner

T = TypeVar("T")


class Readiness(Struct):
    """What a run would start from. It may start only if `ok`."""

    layout: Layout
    store: Store
    ids: Sequence[TaskId]
    settings: Settings
    agents: AgentSelection
    autolab: Autolab | None
    scope: Scope
    summary_keys: list[str]
    """The keys that Autolab's schema requires of a summary."""
    repository: Repository | None = None
    checked: Preflight | None = None
    """None if the plan could not be read."""
    problems: list[Problem] = field(default_factory=list)
    runs_agents: bool = True
    options: dict[str, Any] = field(default_factory=dict)
    """The flags that say how work is checked and landed, which later commands go on with."""
    began: float = field(default_factory=time.time)
    confiner: "Confiner | None" = None

    @property
    def sandboxed(self) -> bool:
        return self.confiner is not None

    @property
    def ok(self) -> bool:
        return not errors(self.problems)

    @property
    def in_place(self) -> bool:
        return self.settings.in_place or not (self.repository and self.repository.git_dir)

    @property
    def slots(self) -> int:
        """In place, the gate can vouch for a tree only if no other agent is editing it."""
        return 1 if self.in_place and self.settings.verify else self.settings.jobs

    def preflight(self, plan: Plan, ids: Sequence[TaskId]) -> Preflight:
        """Check the plan alone, with this run's settings."""
        infer = self.settings.infer_touches
        choices = Choices(self.settings.skip_manual, self.settings.with_optional)
        checked = preflight(self.store, plan, self.scope, ids, infer=infer, choices=choices)
        checked.questions = open_questions(self.layout, plan, checked.named, self.began)
        return checked

    def check_plan(self, plan: Plan, ids: Sequence[TaskId], *, to_run: bool) -> Preflight:
        checked = self.preflight(plan, ids)
        place = Place(disk.shown(self.store.path))
        local = (
            Preflight(plan, Choices())
            if self.settings.temporal or not self.runs_agents
            else checked
        )
        checked.add(*self.agents.problems(local, place, required=to_run))
        return checked

    def view(self, checked: Preflight, to_check: tuple[TaskId, ...] = ()) -> PlanView:
        """Return what the state machine needs to know of a checked plan, as a copy of its own."""
        plan, agents = checked.plan, self.agents
        copied = {each.name: getattr(checked, each.name) for each in fields(Selection)}
        copied["graph"] = Graph(checked.graph)
        general = [problem for problem in errors(checked.problems) if problem.task is None]
        return PlanView(
            Selection(**copied),
            {task.id: agents.assignee(task) for task in plan.graph},
            fault="\n".join(map(str, general[:5])),
            complete=bool(plan.graph) and not errors(plan.problems),
            implies_order=plan.implies_order,
            marks_failure=plan.marks_failure,
            to_check=to_check,
        )


def assess(
    root: Path, plan: str, ids: Sequence[TaskId], flags: Mapping[str, Any], *, to_run: bool
) -> Readiness:
    """Look at everything and change nothing. `to_run` adds what only a real run needs."""
    problems: list[Problem] = []

    def tried(read: Callable[[], T]) -> T | None:
        try:
            return read()
        except ProblemError as error:
            problems.extend(error.problems)
        except GitError as error:
            problems.append(Problem(Kind.PROJECT, Place(str(root)), str(error), "then try again"))
        return None

    loaded = tried(lambda: load_settings(root, flags))
    settings = loaded or Settings(infer_touches=True)
    store = open_store(plan, settings.plan_format or flags.get("plan_format") or "")
    to_run = to_run and loaded is not None and not settings.dry_run
    autolab = tried(lambda: read_autolab(root))
    scope = Scope(root, autolab.allowed if autolab else None)
    keys = tried(lambda: required_summary_keys(root)) or []
    ready = Readiness(
        Layout(root, store.path),
        store,
        ids,
        settings,
        AgentSelection(settings, root),
        autolab,
        scope,
        keys,
    )
    ready.options = {key: flags[key] for key in LASTING if flags.get(key) is not None}
    if settings.branch:  # the work is there, whatever becomes of the settings
        ready.options["branch"] = settings.branch
    ready.repository = tried(lambda: Repository.open(root))
    if (read := tried(store.read)) is not None:
        ready.layout = replace(ready.layout, record=read.record)
        ready.checked = ready.check_plan(read, ids, to_run=to_run)
        problems += ready.checked.problems
        problems += _write_problems(ready, to_run=to_run)
    if settings.sandbox != SandboxMode.OFF:
        from planwave.run.sandbox_problems import find_confiner, useless_entries

        ready.confiner, found = find_confiner(settings, in_place=ready.in_place)
        problems += found
        if ready.confiner and ready.repository:
            problems += useless_entries(settings, ready.repository, ready.layout.plan)
    problems += _project_problems(ready)
    if settings.branch and (repository := ready.repository):
        from planwave.run.branch_problems import branch_problems

        look = partial(branch_problems, settings, repository, ready.layout, ready.checked)
        problems += tried(lambda: look(to_run=to_run)) or []
    ready.problems = problems
    if settings.temporal:
        from planwave.attempt.temporal.requirements import remote_problems

        ready.problems += remote_problems(settings, ready.repository, connect=to_run)
    return ready


def assess_after_run(
    root: Path, plan: str, ids: Sequence[TaskId], flags: Mapping[str, Any], *, to_run: bool = False
) -> Readiness:
    """Do as `assess` does, with the latest run's options wherever `flags` gives none."""
    given = {key: value for key, value in flags.items() if value is not None}
    earlier = latest_options(Layout(root, open_store(plan).path))
    return assess(root, plan, ids, earlier | given, to_run=to_run)


def _write_problems(ready: Readiness, *, to_run: bool) -> list[Problem]:
    plan, layout = ready.store.path, ready.layout
    state = layout.state if layout.state.exists() else layout.root
    inside = sorted(plan.glob("task_*.json")) if to_run and plan.is_dir() else []
    return [
        Problem(
            Kind.PROJECT,
            Place(disk.shown(path)),
            "is read-only, so a run cannot record its progress",
            "make it writable",
            warning=not to_run,
        )
        for path in dict.fromkeys([plan, plan.parent, state, *inside])
        if disk.is_read_only(path)
    ][:5]


def _project_problems(ready: Readiness) -> list[Problem]:
    root, settings, repository = ready.layout.root, ready.settings, ready.repository
    problems = []

    def note(where: str, cause: str, fix: str, *, warning: bool = False) -> None:
        place = Place(disk.shown(root / where) if where else str(root))
        problems.append(Problem(Kind.PROJECT, place, cause, fix, warning))

    for key in ("always_allow", "keep_ignored"):
        for entry in getattr(settings, key):
            if fault := Scope(root).fault(entry):
                fix = "give a path relative to the project root"
                note(SETTINGS_FILE, f"`{key}` holds {entry}, which {fault}", fix)
    if (
        ready.store.path.is_dir()
        and root.is_relative_to(ready.store.path)
        and ready.checked
        and ready.checked.selected
    ):
        note("", "the task folder holds the project itself", "move the task files into .tasks")
    if old_shell := old_shell_problem(_commands(ready)):
        problems.append(old_shell)
    plan_folder = ready.layout.plan.parent
    for folder in dict.fromkeys((plan_folder, Path.cwd(), *plan_folder.parents)):
        if folder != root and folder.is_relative_to(root) and (folder / SETTINGS_FILE).exists():
            fix = f"move its settings into {root / SETTINGS_FILE}"
            cause = "is not read, as only the one at the project root is"
            note(str(folder / SETTINGS_FILE), cause, fix, warning=True)
    if repository is None:
        return problems
    if settings.commit and not settings.branch and repository.git_dir is None:
        note("", "--commit needs a git repository", "run `git init`, or leave the option out")
    if ready.in_place:
        return problems
    if repository.enabled("core.sparsecheckout"):
        fix = "run `git sparse-checkout disable`, or pass --in-place"
        note("", "work cannot be landed safely in a sparse checkout", fix)
    cache = cache_folder(root)
    if cache.is_relative_to(root):
        fix = "set XDG_CACHE_HOME to a folder outside it, or pass --in-place"
        note("", f"workspaces would lie inside the project, in {cache.parent}", fix)
    elif (
        not os.access(nearest := next(p for p in cache.parents if p.exists()), os.W_OK)
        or nearest.is_file()
    ):
        fix = "set XDG_CACHE_HOME to a folder that you can write to, or pass --in-place"
        note("", f"workspaces cannot be made in {nearest}", fix)
    at_own_path = ready.confiner and ready.confiner.can_mount and not settings.temporal
    problems += [] if at_own_path else _absolute_commands(ready)
    if not (settings.setup or at_own_path) and (found := suggested_setup(root)):
        cause = "workspaces start without installed dependencies, and no setup is set"
        note(found[0], cause, f"pass --setup {shlex.quote(found[1])}", warning=True)
    return problems


def _commands(ready: Readiness) -> Iterator[str]:
    """Yield the shell commands that the run would start on this machine."""
    yield from filter(None, (ready.settings.setup, ready.settings.verify))
    if (checked := ready.checked) and not ready.settings.temporal:
        for task in map(checked.plan.graph.__getitem__, checked.selected):
            if not task.done:
                yield from filter(None, (task.run_command, *checks_of(task).commands))


def _absolute_commands(ready: Readiness) -> list[Problem]:
    """`cd /home/me/app && npm test` would test the user's tree, and not the attempt's."""
    root = re.compile(rf"{re.escape(str(ready.layout.root))}(?![\w.-])")
    commands = [(Place(f"--{key}"), getattr(ready.settings, key)) for key in ("setup", "verify")]
    if checked := ready.checked:
        for task in map(checked.plan.graph.__getitem__, checked.selected):
            text = f"{task.run_command} {task.check_command} {task.validation}"
            if not task.done and root.search(text):
                run = " ".join([task.run_command, *checks_of(task).commands])
                commands.append((checked.plan.place(task.id), run))
    cause = "a command names the project by its absolute path, so it misses the attempt's work"
    fix = "use a relative path, or pass --in-place"
    return [
        Problem(Kind.PROJECT, place, cause, fix, True)
        for place, text in commands
        if root.search(text)
    ]

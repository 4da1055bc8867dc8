"""Which agent and which model do each task."""

from collections.abc import Collection
from pathlib import Path

from planwave.agents.adapters import KNOWN, find_agent, installed
from planwave.agents.base import Agent, Unavailable
from planwave.agents.command import CommandAgent
from planwave.agents.location import Location
from planwave.core.plan_state import Assignee
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import Kind, Place, Problem
from planwave.graph.task import Task, TaskId
from planwave.graph.text import listed
from planwave.plans.preflight import Preflight
from planwave.settings import AgentSettings, Settings

_COMMAND = "command"
_NO_OPTIONS = AgentSettings()


class AgentSelection:
    def __init__(self, settings: Settings, root: Path | None = None) -> None:
        self._settings = settings
        self._root = root or Path.cwd()
        self._prepared: set[str] = set()
        self._found: dict[str, Agent] = {}
        self._default = settings.agent or (_COMMAND if settings.agent_command else "")

    def agent_name(self, task: Task) -> str:
        """Plans also use `agent` for roles, so an unknown name means the run's own agent."""
        if task.run_command:
            return ""
        return self._known(task.agent) or self._default

    def agent(self, task: Task) -> Agent | None:
        return None if task.run_command else self.named(self.agent_name(task))

    def keeps_work(self, name: str) -> bool | None:
        """Whether this agent's retries go on from any failure. None: a worker's agent decides."""
        if self._settings.keep_work is not None or self._settings.temporal:
            return self._settings.keep_work
        return name != _COMMAND and not self._settings.agents.get(name, _NO_OPTIONS).command

    def assignee(self, task: Task) -> Assignee:
        name, models = self.agent_name(task), (self.model(task), self.model(task, retry=True))
        return Assignee(name, *models, keeps_work=not task.run_command and self.keeps_work(name))

    def fallback(self, name: str = "") -> Assignee | None:
        """Return the agent of that name, or else `--fallback-agent`, with its own models."""
        if not (name := name or self._settings.fallback_agent):
            return None
        own = self._settings.agents.get(name := self._known(name) or name, _NO_OPTIONS)
        return Assignee(name, own.model, own.retry_model or own.model, self.keeps_work(name))

    def model(self, task: Task, *, retry: bool = False) -> str:
        """The run's `--model` is for the run's agent: another agent would not know the name."""
        name = self.agent_name(task)
        own = self._settings.agents.get(name, _NO_OPTIONS)
        run = self._settings if name == self._default else own
        stronger = (run.retry_model or own.retry_model) if retry else ""
        return stronger or task.model or run.model or own.model

    def reviewer(self) -> Agent | None:
        if self._settings.review_command:
            return CommandAgent("reviewer", self._settings.review_command)
        return self.named(self._settings.review) if self._settings.review else None

    def review_model(self) -> str:
        return self._settings.agents.get(self._settings.review, _NO_OPTIONS).model

    def problems(self, checked: Preflight, place: Place, *, required: bool) -> list[Problem]:
        """With `required`, each agent is asked about its login, and any lack is an error."""
        problems = []
        roles: dict[str, list[TaskId]] = {}
        needed: dict[str, list[Task]] = {}
        for task in map(checked.plan.graph.__getitem__, checked.selected):
            if not (task.done or task.run_command or checked.held(task)):
                needed.setdefault(self.agent_name(task), []).append(task)
                if task.agent not in ("", "default") and not self._known(task.agent):
                    roles.setdefault(task.agent, []).append(task.id)
        for role, ids in roles.items():
            cause = f'the agent "{role[:60]}" is unknown, so the run\'s agent does {listed(ids, 8)}'
            fix = "to use another, define it under [agents] in planwave.toml"
            problems.append(
                Problem(Kind.AGENT, checked.plan.place(ids[0], "agent"), cause, fix, True)
            )
        settings = self._settings
        others = [settings.review, "" if settings.temporal else settings.fallback_agent]
        for name in dict.fromkeys([*needed, *filter(None, [settings.agent, *others])]):
            wanted = name in needed or name in others or not self._known(name)
            tasks = needed.get(name, [])
            try:
                if wanted and required:
                    self.prepared(name, self._models(name, tasks))
                elif wanted and (name or self._settings.dry_run):
                    self.named(name)
            except _UnavailableError as error:
                task_id = tasks[0].id if len(tasks) == 1 else None
                problems.append(
                    Problem(Kind.AGENT, place, error.cause, error.fix, not required, task_id)
                )
        return problems

    def require(self, task: Task) -> Agent:
        """Return the task's agent, or raise PlanwaveError if it cannot start."""
        name = self.agent_name(task)
        return self.prepared(name, self._models(name, [task]))

    def _models(self, name: str, tasks: list[Task]) -> set[str]:
        models = {self.model(task, retry=retry) for task in tasks for retry in (False, True)}
        return models | ({self.review_model()} if name == self._settings.review else set())

    def prepared(self, name: str, models: Collection[str]) -> Agent:
        """Return an agent that can start. Each is asked once, however often a plan is checked."""
        agent = self.named(name)
        if name not in self._prepared:
            if lack := agent.prepare(self._root, models):
                raise _UnavailableError(f"the agent {name} cannot start: {lack.cause}", lack.fix)
            self._prepared.add(name)
        return agent

    def _known(self, name: str) -> str:
        if name in self._settings.agents:
            return name
        return name.lower() if name.lower() in KNOWN else ""

    def named(self, name: str) -> Agent:
        if name not in self._found:
            self._found[name] = self._look_up(name)
        return self._found[name]

    def _look_up(self, name: str) -> Agent:
        if not name:
            found = f"found on PATH: {listed(installed())}" if installed() else "none is on PATH"
            fix = f"pass --agent NAME ({found}) or --agent-command CMD"
            raise _UnavailableError("tasks need an agent, and none is set", fix)
        own = self._settings.agents.get(name, _NO_OPTIONS)
        arguments = own.args + (self._settings.agent_args if name == self._default else ())
        command = self._settings.agent_command if name == _COMMAND else ""
        if own.acp:
            return self._acp_agent(name, own, arguments)
        if command or own.command:
            return CommandAgent(name, command or own.command, arguments)
        kind = own.based_on or name.lower()
        if kind not in KNOWN:
            fix = f"choose from {listed(dict.fromkeys([*KNOWN, *self._settings.agents]))}"
            if name in self._settings.agents:
                ways = f"a `command`, an `acp` command, or `based_on` one of {listed(KNOWN)}"
                fix = f"give [agents.{name}] {ways}"
            raise _UnavailableError(f"there is no agent named {kind}", fix)
        agent = find_agent(kind, name, arguments, Location(self._root, self._settings.in_place))
        if isinstance(agent, Unavailable):
            raise _UnavailableError(*agent)
        return agent

    def _acp_agent(self, name: str, own: AgentSettings, arguments: tuple[str, ...]) -> Agent:
        from planwave.agents.acp import find_acp_agent

        if own.command or own.based_on:
            other = "command" if own.command else "based_on"
            cause = f"[agents.{name}] has both `acp` and `{other}`"
            raise _UnavailableError(cause, "remove one of them from planwave.toml")
        agent = find_acp_agent(name, own.acp, arguments, self._root)
        if isinstance(agent, Unavailable):
            raise _UnavailableError(f"the agent {name} cannot start: {agent.cause}", agent.fix)
        return agent


class _UnavailableError(PlanwaveError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.cause, self.fix = cause, fix

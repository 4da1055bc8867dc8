"""Finds the agents that are to do an attempt, here or on a worker."""

from collections.abc import Callable
from typing import NamedTuple

from planwave.agents.base import Agent
from planwave.agents.selection import AgentSelection
from planwave.attempt.spec import AttemptSpec


class Doer(NamedTuple):
    agent: Agent
    model: str


class Doers(NamedTuple):
    """Who does a task. With no `first`, its `run_command` does."""

    first: Doer | None = None
    fallback: Doer | None = None


def doers_of(
    spec: AttemptSpec,
    agents: AgentSelection,
    find: Callable[[str, str], Agent],
    fallback_name: str = "",
) -> Doers:
    """`find` returns the agent of a name, for work with a model."""
    if spec.task.run_command:
        return Doers()
    other = agents.fallback(fallback_name)
    fallback = other and Doer(find(other.agent, other.model), other.model)
    if fallback and spec.on_fallback:
        return Doers(fallback._replace(model=spec.model or fallback.model))
    return Doers(Doer(find(agents.agent_name(spec.task), spec.model), spec.model), fallback)

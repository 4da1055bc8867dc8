"""Tells which tasks wait for a rate limit to end, for the views of a run that is under way."""

import time

from planwave.agents.selection import AgentSelection
from planwave.core.tally import Tally
from planwave.graph.graph import Graph
from planwave.graph.task import TaskId
from planwave.graph.waiting import Cause, Wait


def rate_limit(tally: Tally, agent: str) -> Wait | None:
    if (until := tally.limits.get(agent, 0)) <= time.time():
        return None
    clock = time.strftime("%H:%M:%S", time.localtime(until))
    what = "outage" if agent in tally.outages else "rate limit"
    return Wait(Cause.RATE_LIMIT, f"{what} until {clock} ({agent})")


def limited_tasks(graph: Graph, tally: Tally, agents: AgentSelection) -> dict[TaskId, Wait]:
    limits = {name: rate_limit(tally, name) for name in tally.limits}
    return {t.id: wait for t in graph if limits and (wait := limits.get(agents.agent_name(t)))}

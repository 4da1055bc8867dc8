"""Gathers what an agent is told of its task and of the plan around it."""

from collections.abc import Sequence
from itertools import islice

from planwave.agents.other_tasks import OtherTasks
from planwave.agents.prompt import Brief, Judgement
from planwave.attempt.review import needs_review
from planwave.attempt.spec import AttemptSpec
from planwave.core.values import Attempt
from planwave.graph.graph import Graph
from planwave.graph.task import Status, Task, TaskId
from planwave.graph.text import listed
from planwave.plans.base import Plan
from planwave.run.preflight import Readiness

_MAX_BEHIND = 200
_MAX_TITLES = 60


def brief_for(
    ready: Readiness,
    plan: Plan,
    spec: AttemptSpec,
    task_file: str,
    history: dict[str, str],
    base: Sequence[Attempt] = (),
) -> Brief:
    layout, settings, task = ready.layout, ready.settings, spec.task
    return Brief(
        task=task,
        section=spec.section,
        plan_path=layout.plan_for_agents,
        plan_text=plan.overview,
        autolab=ready.autolab,
        footprint=spec.footprint,
        judgement=Judgement(
            checks=spec.checks,
            setup=settings.setup,
            setup_when=settings.setup_when,
            gate=settings.verify,
            reviewed=bool(settings.review or settings.review_command) and needs_review(spec),
            asks_for_check=spec.asks_for_check,
        ),
        others=_other_tasks(plan.graph, task.id, base),
        task_file=task_file,
        history=history,
        phase=plan.context(task.id),
        documents=spec.documents,
        always_allow=settings.always_allow,
        shares_tree=ready.in_place and ready.slots > 1,
    )


def _other_tasks(graph: Graph, task_id: TaskId, base: Sequence[Attempt]) -> OtherTasks:
    """Look only at the tasks near this one, so that a long plan makes no prompt slow."""
    queued = {each.task: each.work for each in base}

    def as_landed(task: Task) -> Task:
        if (work := queued.get(task.id)) is None:
            return task
        return task._replace(status=Status.COMPLETED, log=work.log, files=listed(work.files, 100))

    behind = [(as_landed(t), direct) for t, direct in islice(graph.behind(task_id), _MAX_BEHIND)]
    reported = [(task, direct) for task, direct in behind if task.done and (task.log or task.files)]
    above, nearby = graph.around(task_id, _MAX_TITLES)
    return OtherTasks(
        direct=[task for task, direct in reported if direct],
        indirect=[task for task, direct in reported if not direct],
        nearby=list(map(as_landed, nearby)),
        above=above,
        below=len(graph) - above - len(nearby),
    )

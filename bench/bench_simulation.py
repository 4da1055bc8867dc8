"""Real plans, rehearsed by the state machine with made-up durations: how long past the least?

The corpus is the folder that BENCH_CORPUS names, or `../shared/corpus` beside the checkout.
"""

import json
import os
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from rehearsal import rehearse

from planwave.core.plan_state import PlanView
from planwave.core.task_run import Policy
from planwave.graph.graph import Graph
from planwave.graph.paths import finish_times
from planwave.graph.problems import errors
from planwave.graph.scheduler import Schedule
from planwave.graph.selection import Footprint, Selection
from planwave.graph.task import Task
from planwave.plans.importers.convert import convert
from planwave.plans.open import open_store

from harness import Row

CHECKOUT = Path(__file__).resolve().parents[1]
CORPUS = Path(os.environ.get("BENCH_CORPUS") or CHECKOUT.parent / "shared/corpus")
SIGMA, SLOTS, DRAWS = 0.8, 4, 200
POLICIES = {
    "eager": (Schedule.EAGER, SLOTS, 1.02),
    "waves": (Schedule.WAVES, SLOTS, None),
    "serial": (Schedule.EAGER, 1, None),
}


def rows() -> Iterator[Row]:
    graphs = [graph for graph in corpus_graphs() if len(graph) > 1]
    if not graphs:
        yield Row("Simulated corpus", float("nan"), detail="skipped: no corpus; set BENCH_CORPUS")
        return
    for name, (schedule, slots, target) in POLICIES.items():
        ratios = [statistics.mean(_ratios(graph, schedule, slots)) for graph in graphs]
        yield Row(
            f"Simulated corpus, {name}: makespan over its lower bound",
            statistics.mean(ratios),  # stricter than the median, as many graphs are narrow
            target,
            f"mean of {len(ratios)} graphs {statistics.mean(ratios):.3f}, "
            f"median {statistics.median(ratios):.3f}, worst {max(ratios):.3f}",
        )


def corpus_graphs() -> Iterator[Graph]:
    """Every source from which a definite graph can be read."""
    for path in sorted([*CORPUS.glob("plans/*.md"), *CORPUS.glob("tasksdir/*/.tasks")]):
        plan = open_store(path).read()
        if not errors(plan.problems + plan.graph_problems()):
            yield plan.graph
    for path in sorted([*CORPUS.glob("speckit/*"), *CORPUS.glob("beads/*")]):
        yield convert(path).graph
    for path in sorted(CORPUS.glob("taskmaster/*")):
        tags = json.loads(path.read_text())
        for tag in [None] if "tasks" in tags else tags:
            yield convert(path, tag).graph


def _ratios(graph: Graph, schedule: Schedule, slots: int) -> Iterator[float]:
    """Every task is still to do. Each policy meets the same durations, and knows none of them."""
    tasks = [Task(task.id, "", depends_on=task.depends_on) for task in graph]
    footprints = dict.fromkeys(graph.tasks, Footprint((), inferred=False))
    dice = random.Random(0)
    for _ in range(DRAWS):
        cost = {task.id: dice.lognormvariate(0, SIGMA) for task in tasks}
        bound = max(*finish_times(graph.edges(), cost).values(), sum(cost.values()) / SLOTS)
        view = PlanView(Selection(Graph(tasks), list(graph.tasks), footprints=footprints))
        yield rehearse(view, Policy(slots, schedule), cost.__getitem__) / bound

"""Runs with a slow gate: two timed ones, and the real graphs beside an oracle."""

import random
import statistics
from collections.abc import Iterator

from bench_simulation import corpus_graphs
from gated_world import Draw, GatedWorld, oracle

from planwave.graph.graph import Graph

from harness import Row, medians
from runners import by_planwave

DRAWS = 100


def rows() -> Iterator[Row]:
    agents, gate = {"SLEEP": "3"}, ("--verify", "sleep 2")
    wide, chain = [[]] * 12, [[n] if n else [] for n in range(5)]
    times = medians(
        {
            "wide": lambda: by_planwave(wide, agents, options=(*gate, "-j", "6")).seconds,
            "early": lambda: by_planwave(chain, agents, options=(*gate, "--speculate")).seconds,
            "chain": lambda: by_planwave(chain, agents, options=gate).seconds,
        },
        rounds=3,
    )
    yield Row("12 tasks of 3 s with a 2 s gate at `-j 6`, over 8 s", times["wide"] / 8, 1.2)
    yield Row("A chain of 5 with `--speculate`, over 17 s", times["early"] / 17, 1.05)
    yield Row("The same without it, over 17 s", times["chain"] / 17)
    yield from simulated()


def simulated() -> Iterator[Row]:
    if not (graphs := [graph for graph in corpus_graphs() if len(graph) > 1]):
        yield Row("Gated corpus", float("nan"), detail="skipped: no corpus; set BENCH_CORPUS")
        return
    for speculate, target in ((True, 1.15), (False, None)):
        ratios, wasted = zip(*(_means(graph, speculate) for graph in graphs), strict=True)
        yield Row(
            f"Simulated corpus with a gate, over an oracle{', with `--speculate`' * speculate}",
            statistics.mean(ratios),
            target,
            f"median {statistics.median(ratios):.3f}, worst {max(ratios):.3f}; "
            f"{statistics.mean(wasted):.1%} of agent time went on wrong guesses",
        )


def _means(graph: Graph, speculate: bool) -> tuple[float, float]:
    dice, ratios, wasted = random.Random(0), [], []
    for _ in range(DRAWS):
        draw = Draw.of(graph, dice)
        world = GatedWorld(graph, draw, speculate=speculate)
        ratios.append(world.play() / oracle(graph, draw))
        wasted.append(world.wasted / world.worked)
    return statistics.mean(ratios), statistics.mean(wasted)

"""Attempts on Temporal workers, with the server, the remote and the workers on this machine."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Row, medians, plan_text, scratch
from runners import PYTHON_AGENT

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "tests"))
SLEEP, SLOTS, TASKS = 4, 2, 16


def rows() -> Iterator[Row]:
    subprocess.run([CHECKOUT / "scripts/install-temporal"], check=True, stdout=sys.stderr)
    few, many = ([[n] if n else [] for n in range(count)] for count in (2, 22))
    times = medians({"few": lambda: _run(few, 1), "many": lambda: _run(many, 1)}, 3)
    yield Row(
        "One more instant attempt on a worker, ms", (times["many"] - times["few"]) / 20 * 1000
    )
    times = medians({str(n): lambda n=n: _run([[]] * TASKS, n, SLEEP) for n in (1, 2, 4)}, 3)
    for count, seconds in times.items():
        ideal = TASKS * SLEEP / SLOTS / int(count)
        measure = f"Speed-up with {count} x {SLOTS} worker slots, {TASKS} tasks of {SLEEP} s"
        yield Row(
            measure, times["1"] / seconds, detail=f"{seconds:.1f} s, of which {ideal:g} s is sleep"
        )


def _run(blockers: list[list[int]], workers: int, sleep: float = 0) -> float:
    from support import Sandbox
    from support.cluster import Cluster

    with scratch() as place:
        box = Sandbox(place.base / "cluster")
        try:
            box.write("plan.md", plan_text(blockers))
            box.commit()
            cluster = Cluster(box)
            for n in range(workers):
                agent = ["--agent-command", PYTHON_AGENT]
                cluster.worker(f"worker{n}", "-j", SLOTS, agent=agent, SLEEP=str(sleep))
            began = time.perf_counter()
            cluster.run("-j", "32")
            return time.perf_counter() - began
        finally:
            box.close()

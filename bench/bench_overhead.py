"""What a run costs beyond its tasks, beside make and parallel-orchestra."""

from collections.abc import Iterator

from harness import Row, medians
from runners import SHELL_AGENT, by_make, by_orchestra, by_planwave

# Seconds and blockers. T1 -> T3 -> T6 -> T8 takes 9 s; in waves, the plan would take 12 s.
UNEVEN = [(1, []), (4, []), (4, [1]), (1, [1]), (2, [2]), (3, [3]), (1, [4, 5]), (1, [6, 7])]
CRITICAL_PATH = 9


def rows() -> Iterator[Row]:
    graph = [blockers for _, blockers in UNEVEN]
    sleeps = {f"SLEEP_T{n}": str(seconds) for n, (seconds, _) in enumerate(UNEVEN, 1)}
    runners = {"planwave": by_planwave, "make": by_make, "parallel-orchestra": by_orchestra}
    times = medians({n: lambda by=by: by(graph, sleeps).seconds for n, by in runners.items()})
    ratios = {name: seconds / CRITICAL_PATH for name, seconds in times.items()}
    own = ratios.pop("planwave")
    others = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    yield Row("8 uneven tasks, over their 9 s critical path", own, 1.04, others)

    wide = [[]] * 100
    times = medians({n: lambda by=by: by(wide).seconds for n, by in runners.items()})
    detail = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items())
    yield Row("100 instant tasks, over `make -j4`", times["planwave"] / times["make"], 3, detail)
    yield Row(
        "The same, over parallel-orchestra", times["planwave"] / times["parallel-orchestra"], 1
    )

    del runners["parallel-orchestra"]
    times = medians(
        {n: lambda by=by: by(wide, agent=SHELL_AGENT).seconds for n, by in runners.items()}
    )
    detail = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items())
    yield Row(
        "The same over make, with a shell script as the agent",
        times["planwave"] / times["make"],
        detail=detail,
    )

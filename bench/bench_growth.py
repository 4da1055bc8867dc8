"""How a run's cost grows with the plan."""

from collections.abc import Iterator

from harness import Row, medians
from runners import by_planwave

SHAPES = {
    "a chain": lambda count: by_planwave([[n] if n else [] for n in range(count)]),
    "wide": lambda count: by_planwave([[]] * count),
    "all sharing one file": lambda count: by_planwave([[]] * count, shared="shared"),
}


def rows() -> Iterator[Row]:
    peaks = []
    for shape, run in SHAPES.items():

        def seconds(count: int, run=run) -> float:
            cost = run(count)
            peaks.append(cost.megabytes)
            return cost.seconds

        times = medians({"small": lambda: seconds(100), "large": lambda: seconds(1000)}, 3)
        detail = f"{times['small']:.1f} s and {times['large']:.1f} s"
        yield Row(
            f"`run`, 1,000 tasks over 100, {shape}", times["large"] / times["small"], 12, detail
        )
    yield Row("Peak memory of those runs, MB", max(peaks), 300)

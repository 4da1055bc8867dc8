"""How a run's cost grows with the plan."""

from collections.abc import Iterator
from statistics import median

from harness import Row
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

        # Short runs vary more, so there are more of them, on both sides of each long one.
        counts = [100, 100, 1000] * 3 + [100, 100]
        times = [(count, seconds(count)) for count in counts]
        small, large = (median(t for count, t in times if count == size) for size in (100, 1000))
        detail = f"{large:.1f} s and {small:.1f} s"
        yield Row(f"`run`, 1,000 tasks over 100, {shape}", large / small, 12, detail)
    yield Row("Peak memory of those runs, MB", max(peaks), 300)

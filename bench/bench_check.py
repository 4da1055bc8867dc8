"""How the time and the memory of `check` grow with the plan."""

from collections.abc import Iterator
from functools import partial

from harness import PLANWAVE, Row, Scratch, medians, plan_text, scratch

SMALL, LARGE = 1_000, 10_000
SHAPES = {
    "chain": lambda tasks: plan_text([[], *([n] for n in range(1, tasks))]),
    "wide": lambda tasks: plan_text([[]] * tasks),
    "all sharing one file": lambda tasks: plan_text([[]] * tasks, shared="shared.txt"),
}


def rows() -> Iterator[Row]:
    for shape, text in SHAPES.items():
        with scratch() as project:
            for tasks in (SMALL, LARGE):
                (project.root / f"{tasks}.md").write_text(text(tasks))
            project.commit()
            # This first call also compiles the bytecode.
            peak = project.time(PLANWAVE, "check", f"{LARGE}.md").megabytes
            small, large = medians(
                {str(tasks): partial(_seconds, project, tasks) for tasks in (SMALL, LARGE)}
            ).values()
        detail = f"{large:.2f} s, {small:.2f} s"
        yield Row(f"`check`, {shape}: 10,000 tasks over 1,000", large / small, 12, detail)
        yield Row(f"`check`, {shape}: MB at 10,000 tasks", peak, 300)


def _seconds(project: Scratch, tasks: int) -> float:
    return project.time(PLANWAVE, "check", f"{tasks}.md").seconds

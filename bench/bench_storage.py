"""How the data that a run stores grows with the plan."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress

from harness import Row, Scratch, plan_text, scratch
from runners import SHELL_AGENT, run_plan


def rows() -> Iterator[Row]:
    (small_end, small_peak), (large_end, large_peak) = _stored(100), _stored(1000)
    for when, small, large in (
        ("after", small_end, large_end),
        ("at its peak during", small_peak, large_peak),
    ):
        detail = f"{large / 1e6:.1f} MB and {small / 1e6:.2f} MB"
        yield Row(f"Stored data {when} a run, 1,000 tasks over 100", large / small, 12, detail)


def _stored(count: int) -> tuple[int, int]:
    """Return the bytes of state and cache after a chain of tasks, and the most seen during it."""
    with scratch() as project:
        (project.root / "plan.md").write_text(plan_text([[n] if n else [] for n in range(count)]))
        project.commit()
        sizes, ended = [], threading.Event()

        def watch() -> None:
            while not ended.wait(count / 400):
                sizes.append(_size(project))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            run_plan(project, agent=SHELL_AGENT)
        finally:
            ended.set()
            watcher.join()
        return (last := _size(project)), max([last, *sizes])


def _size(project: Scratch) -> int:
    total = 0
    for top in (project.root / ".planwave", project.base / "cache"):
        for folder, _, names in os.walk(top):
            for name in names:
                with suppress(OSError):
                    total += os.lstat(f"{folder}/{name}").st_size
    return total

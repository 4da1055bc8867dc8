"""What one more task costs in a large repository, once the workspaces are warm."""

import shutil
import time
from collections.abc import Iterator

from harness import Row, medians, plan_text, scratch
from runners import run_plan

FEW, MANY = 2, 22


def rows() -> Iterator[Row]:
    with scratch() as project:
        for n in range(50_000):
            file = project.root / f"package{n // 1000}/module{n // 25 % 40}/file{n}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{n}\n" * 20)
        project.commit()
        project.time("git", "gc", "--quiet")

        def chain(count: int) -> float:
            for done_before in (".planwave", "out"):
                shutil.rmtree(project.root / done_before, ignore_errors=True)
            (project.root / "plan.md").write_text(
                plan_text([[n] if n else [] for n in range(count)])
            )
            return run_plan(project).seconds

        cold = chain(FEW)
        time.sleep(2)  # git reads again every file that is as new as its index
        project.time("git", "status")
        chain(FEW)
        times = medians(
            {
                "few": lambda: chain(FEW),
                "many": lambda: chain(MANY),
                "status": lambda: project.time("git", "status").seconds,
            }
        )
    each = (times["many"] - times["few"]) / (MANY - FEW)
    detail = (
        f"{each * 1000:.0f} ms and {times['status'] * 1000:.0f} ms; "
        f"the first checkout takes {cold - times['few']:.1f} s"
    )
    yield Row(
        "One more task among 50,000 files, over `git status`", each / times["status"], 3, detail
    )

"""What the sandbox adds to one task. It needs scripts/install-bubblewrap to have run."""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, medians, plan_text, scratch
from runners import SHELL_AGENT, run_plan

BWRAP = Path(__file__).resolve().parents[1] / ".tools/bubblewrap/bin"
TASKS = 40


def rows() -> Iterator[Row]:
    if not BWRAP.exists():
        yield Row("The sandbox", float("nan"), detail="skipped: run scripts/install-bubblewrap")
        return
    for name, check, target in (
        ("an instant task", "", 30),
        ("the same with a check", "true", None),
    ):
        times = medians({mode: lambda m=mode, c=check: _chain(m, c) for mode in ("off", "on")})
        off, on = (times[mode] / TASKS * 1000 for mode in ("off", "on"))
        detail = f"{on:.0f} ms with it, and {off:.0f} ms without"
        yield Row(f"Milliseconds that the sandbox adds to {name}", on - off, target, detail)


def _chain(mode: str, check: str) -> float:
    """Time a chain of tasks in a project that has a folder of packages."""
    with scratch() as project:
        project.env["PATH"] += f":{BWRAP}"
        (project.root / "node_modules/package").mkdir(parents=True)
        (project.root / "node_modules/package/index.js").touch()
        (project.root / ".gitignore").write_text("node_modules/\n")
        chain = [[n] if n else [] for n in range(TASKS)]
        (project.root / "plan.md").write_text(plan_text(chain, check=check))
        project.commit()
        return run_plan(project, "--sandbox", mode, agent=SHELL_AGENT).seconds

"""What the benchmarks share: scratch projects, timing, and the rows that they report."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PLANWAVE = str(Path(sys.executable).with_name("planwave"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))


@dataclass(frozen=True)
class Row:
    measure: str
    figure: float
    target: float | None = None
    """The figure meets it by being no greater."""
    detail: str = ""

    def __str__(self) -> str:
        verdict = "" if self.target is None else "met" if self.figure <= self.target else "MISSED"
        target = "" if self.target is None else f"{self.target:g}"
        return f"| {self.measure} | {self.figure:.4g} | {target} | {verdict} | {self.detail} |"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak of the largest single process."""


class Scratch:
    """A git repository, with a home and a cache beside it."""

    def __init__(self, base: Path) -> None:
        self.base, self.root = base, base / "project"
        self.root.mkdir()
        (base / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(base),
            "XDG_CACHE_HOME": str(base / "cache"),
            "LANG": "C.UTF-8",
        }
        self.time("git", "init", "-q")

    def time(self, *command: str | Path) -> Cost:
        """Run a command that must succeed."""
        with open(self.base / "output", "w+") as output:
            began = time.perf_counter()
            process = subprocess.Popen(
                command,
                cwd=self.root,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                output.seek(0)
                raise RuntimeError(
                    f"{command} exited {process.returncode}:\n{output.read()[-2000:]}"
                )
        return Cost(seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))

    def commit(self) -> None:
        self.time("git", "add", "-A")
        self.time("git", "-c", "gc.auto=0", "commit", "-qm", "start", "--allow-empty")


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="planwave-bench-") as folder:
        yield Scratch(Path(folder).resolve())


def medians(
    contenders: Mapping[str, Callable[[], float]], rounds: int = ROUNDS
) -> dict[str, float]:
    """The contenders take turns, so that a slow minute falls on all of them alike."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            samples[name].append(measure())
    return {name: statistics.median(values) for name, values in samples.items()}


def plan_text(blockers: Sequence[Sequence[int]], shared: str = "", check: str = "") -> str:
    """Task N waits for `blockers[N - 1]`, and touches `out/TN` and the shared file."""
    checked = f"- **check_command**: {check}\n" * bool(check)
    return "".join(
        f"### T{n}: Task {n}\n- **depends_on**: [{', '.join(f'T{each}' for each in waits)}]\n"
        f"- **description**: Write a file.\n"
        f"- **touches**: [out/T{n}{f', {shared}' * bool(shared)}]\n"
        f"{checked}- **scope_ok**: true\n- **status**: Not Completed\n- **log**:\n"
        "- **files edited/created**:\n\n"
        for n, waits in enumerate(blockers, 1)
    )

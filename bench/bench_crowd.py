"""The runner's own load while 64 agents print steadily."""

import os
import pty
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from harness import PLANWAVE, Row, plan_text, scratch

AGENTS, SECONDS = 64, 30
PRINTER = (
    """perl -e '$| = 1; while (1) { print "x" x 200, "\\n"; select undef, undef, undef, 0.05 }'"""
)


def rows() -> Iterator[Row]:
    with scratch() as project:
        (project.root / "plan.md").write_text(plan_text([[]] * AGENTS))
        ours, terminal = pty.openpty()
        threading.Thread(target=_drain, args=(ours,), daemon=True).start()
        command = [PLANWAVE, "run", "plan.md", "-j", str(AGENTS), "--agent-command", PRINTER]
        environment = project.env | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
        runner = psutil.Popen(
            command, cwd=project.root, env=environment, stdin=subprocess.DEVNULL, stdout=terminal
        )
        try:
            while len(list(project.root.glob(".planwave/runs/1/*/1/agent.out"))) < AGENTS:
                if runner.poll() is not None:
                    raise RuntimeError("the run ended early")
                time.sleep(0.5)
            time.sleep(SECONDS)  # the heap takes this long to reach its working size
            runner.cpu_percent()
            before = runner.memory_info().rss / (1 << 20)
            time.sleep(SECONDS)
            load, after = runner.cpu_percent() / 100, runner.memory_info().rss / (1 << 20)
        finally:
            runner.terminate()
            runner.wait()
            os.close(terminal)
    yield Row("Share of a core, with 64 agents printing and the live view on", load, 0.25)
    detail = f"{before:.1f} MB, and {after:.1f} MB after {SECONDS} s"
    yield Row("Its memory at the end, over the start", after / before, 1.05, detail)


def _drain(descriptor: int) -> None:
    with suppress(OSError):
        while os.read(descriptor, 65536):
            pass

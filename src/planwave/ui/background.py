"""Starts, follows and stops a background run, which outlives the shell or tool call behind it.

It is the same `planwave run`, in a session of its own. The run's lock says whether it is alive and
the journal says how it went, so a run started in a terminal can be followed and stopped too.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from planwave.core.log_entries import LogEntry
from planwave.graph.errors import PlanwaveError
from planwave.history.journal import Journal, Run
from planwave.history.reader import existing_journal
from planwave.plans.open import open_store
from planwave.system import disk
from planwave.system.places import project_root
from planwave.system.state_folder import Layout

PLANWAVE = (sys.executable, "-P", "-m", "planwave")
OUTPUT_FILE = "output.log"
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Started:
    output: str
    """What the run has printed so far."""
    exit_code: int | None
    """The exit code if the run ended before it began, as after a failed preflight, or else None."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """The latest run of a plan, at one moment."""

    run: Run
    events: list[LogEntry]
    alive: bool


def layout_of(plan: str) -> Layout:
    return Layout(project_root(Path.cwd()), open_store(plan).path)


def start(layout: Layout, arguments: Sequence[str], verb: str = "run") -> Started:
    """Start `planwave run` in the background, and return once it is under way or has refused."""
    earlier = _latest(layout)
    with disk.writing(layout.state):
        layout.create_state()
        descriptor, name = tempfile.mkstemp(dir=layout.state, prefix="starting-", suffix=".log")
    log = Path(name)
    with open(descriptor, "wb") as sink:
        child = subprocess.Popen(
            [*PLANWAVE, verb, "--no-json", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
    try:
        while True:
            code, run = child.poll(), _latest(layout)
            ours = layout.running_pid() == child.pid if code is None else code != 2
            if ours and run and (earlier is None or run.id > earlier.id):
                break
            if code is not None:
                return Started(log.read_text(errors="replace"), code)
            time.sleep(_POLL_SECONDS)
        layout.run_folder(run.id).mkdir(parents=True, exist_ok=True)
        kept = log.rename(layout.run_folder(run.id) / OUTPUT_FILE)
        return Started(kept.read_text(errors="replace"), None)
    except KeyboardInterrupt:
        child.terminate()  # nobody has been told that it runs
        raise
    finally:
        log.unlink(missing_ok=True)


def wait(layout: Layout, seconds: float) -> Sighting:
    """Wait until the plan's run ends or the time is up, and return the run as it then is."""
    deadline = time.monotonic() + seconds
    while True:
        alive, run = layout.running_pid() is not None, _latest(layout)
        # For an instant, a run holds the lock but is not in the journal yet, or no longer open.
        settled = not alive or (run is not None and run.ended is None)
        if not alive or time.monotonic() >= deadline + (0 if settled else 5):
            break
        time.sleep(_POLL_SECONDS)
    if run is None:
        raise PlanwaveError(
            f"{disk.shown(layout.plan)}: no run on record; check the path, or use `planwave start`"
        )
    with closing(Journal(layout.journal, layout.plan_file)) as journal:
        return Sighting(run, journal.events(run.id), alive)


def stop(layout: Layout) -> bool:
    """Ask the plan's run to end as it does on Ctrl-C. False if there is none."""
    if (pid := layout.running_pid()) is None:
        return False
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        # Across a sandbox or a container, the same number is some other process.
        if any(os.path.basename(file.path) == layout.key for file in process.open_files()):
            process.terminate()
            return True
    if layout.running_pid() is None:
        return False
    raise PlanwaveError(
        f"{disk.shown(layout.plan)}: its run (pid {pid}) cannot be reached from here; "
        f"stop it as the user who started it, and from the same sandbox or container"
    )


def _latest(layout: Layout) -> Run | None:
    with existing_journal(layout) as journal:
        return next(reversed(journal.runs()), None) if journal else None

"""Where planwave keeps its own files, and the lock that admits one run of a plan at a time."""

import fcntl
import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from planwave.graph.errors import PlanwaveError
from planwave.system.places import REFINEMENTS_SUFFIX, STATE_FOLDER, make_state_folder

SUMMARY_FILE = "plan_execution_summary.json"
OWN_SUMMARY_FILE = "planwave_summary.json"
"""The summary's name where Autolab keeps a file of its own under the usual one."""


class Layout(Struct, frozen=True, dict=True):
    root: Path
    plan: Path
    logs: frozenset[str] = frozenset()
    """Files in the project that receive this run's own output."""
    printing: bool = False
    """Whether this process is the run, so that wherever its output is saved is a log too."""
    record: str = ""
    """As in `Plan.record`."""

    def with_logs(self, paths: Iterable[Path]) -> "Layout":
        return replace(self, logs=self.logs | {os.path.relpath(path, self.root) for path in paths})

    @cached_property
    def plan_file(self) -> str:
        return os.path.relpath(self.plan, self.root)

    @property
    def plan_for_agents(self) -> str:
        """The plan's path as it holds in any workspace: absolute if it is outside the project."""
        return str(self.plan) if self.plan_file.startswith("../") else self.plan_file

    @cached_property
    def _all_logs(self) -> frozenset[str]:
        """Found when first needed, which is after the first agent has started."""
        if not self.printing:
            return self.logs
        from planwave.system.process_tree import own_output_files

        return self.with_logs(own_output_files()).logs

    @property
    def state(self) -> Path:
        return self.root / STATE_FOLDER

    @property
    def journal(self) -> Path:
        return self.state / "journal.db"

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(os.fsencode(self.plan_file)).hexdigest()[:8]
        return f"{re.sub(r'[^A-Za-z0-9._-]|^[.]', '_', self.plan.stem)[:64]}-{digest}"

    @property
    def scratch(self) -> Path:
        return self.state / "scratch" / self.key

    @property
    def snapshots(self) -> Path:
        """The folder for the git objects that only a live or killed run of this plan needs."""
        return self.state / "snapshots" / self.key

    def run_folder(self, run: int) -> Path:
        return self.state / "runs" / str(run)

    def is_bookkeeping(self, path: str) -> bool:
        """Whether a path is the plan, the summary or a log, and so is no task's work."""
        plan = self.plan_file
        summary = path.endswith((SUMMARY_FILE, OWN_SUMMARY_FILE))
        summary = summary or os.path.basename(path) == self.record
        beside = os.path.dirname(path) == os.path.dirname(plan)
        in_plan = path in (plan, plan + REFINEMENTS_SUFFIX) or path.startswith(f"{plan}/")
        return in_plan or (summary and beside) or path in self._all_logs

    def create_state(self) -> None:
        make_state_folder(self.state)
        (self.state / "locks").mkdir(exist_ok=True)

    def run_lock(self) -> AbstractContextManager[None]:
        return exclusively(
            self.lock_file(self.key), f"{self.plan_file}: another run of this plan is under way"
        )

    def running_pid(self) -> int | None:
        """The process that is running this plan right now."""
        try:
            with open(self.lock_file(self.key)) as file:
                if try_lock(file.fileno(), fcntl.LOCK_SH):
                    return None
                holder = re.match(r"pid (\d+)", file.read())
        except FileNotFoundError:
            return None
        return int(holder[1]) if holder else None

    def lock_file(self, key: str) -> Path:
        """Return the run lock of the plan with this key, which also guards its workspaces."""
        return self.state / "locks" / key


@contextmanager
def exclusively(lock_file: Path, refusal: str) -> Iterator[None]:
    """The kernel releases the lock when its holder dies, however that happens."""
    with open(lock_file, "a+") as file:
        if not _take(file.fileno()):
            holder = lock_file.read_text().strip()
            raise PlanwaveError(f"{refusal} ({holder}); wait for it, or stop it first")
        file.truncate(0)
        print(f"pid {os.getpid()}, started {time.strftime('%F %T')}", file=file, flush=True)
        yield


def _take(descriptor: int) -> bool:
    """Whoever only asks if a run is live holds the lock too, but shared, and is waited for."""
    for tries in range(1500):
        if try_lock(descriptor):
            return True
        if try_lock(descriptor, fcntl.LOCK_SH):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        elif tries >= 10:
            break
        time.sleep(0.02)
    return False


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

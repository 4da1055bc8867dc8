"""A worker's side of one job: the same setup, agent, judgement and checks as a local attempt."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from planwave.agents.base import Agent
from planwave.agents.selection import AgentSelection
from planwave.attempt.checking import run_checks
from planwave.attempt.commands import Commands
from planwave.attempt.doers import Doers, doers_of
from planwave.attempt.faults import BEFORE_CHECKS, with_other_faults
from planwave.attempt.isolated import Isolated
from planwave.attempt.judge import Judge
from planwave.attempt.proving import check_work
from planwave.attempt.sandbox import Sandbox
from planwave.attempt.services import RunLog, Services
from planwave.attempt.spec import AttemptError
from planwave.attempt.steps import produce
from planwave.attempt.temporal.log_sync import LogSource, Secrets
from planwave.attempt.temporal.monitor import EVENTS_FILE
from planwave.attempt.temporal.transport import (
    Job,
    Remote,
    RemoteError,
    Reply,
    Ticket,
    pack,
    unpack,
)
from planwave.core.log_entries import LogEntry
from planwave.core.rate_limits import RateLimits
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.plans.scope import Scope
from planwave.settings import SandboxMode, Settings
from planwave.system.confiners import NoSandboxError, working_confiner
from planwave.system.encoding import decode, encode
from planwave.system.ports import reserved_ports
from planwave.system.processes import PID_FILE, Stop, StoppedError, end_leftovers, new_tag
from planwave.system.state_folder import Layout
from planwave.system.watchdog import Watchdog
from planwave.workspace.checkout import Snapshot
from planwave.workspace.environment import Environment
from planwave.workspace.files import remove_tree
from planwave.workspace.git import Git
from planwave.workspace.pool import Pool
from planwave.workspace.project import Project
from planwave.workspace.repository import Repository

_MIRROR_SECONDS = 3.0
_DELIVERY_SECONDS = 3600


class WorkerProject:
    """What a worker keeps from job to job: its objects, its workspaces and its agents."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.settings = settings
        self.jobs = folder / "jobs"
        self.agents = AgentSelection(settings, folder)
        self.secrets = Secrets(os.environ)
        self.rate_limits = RateLimits(settings.max_wait)
        root = folder / "repository"
        root.mkdir(exist_ok=True)
        Git(root).run("init", "--quiet", "--object-format=sha1")
        self.project = Project(Repository.open(root), folder, folder / "scratch")
        address = settings.remote
        address = os.path.abspath(address) if os.path.exists(address) else address
        self.remote = Remote(self.project.objects.git, address)
        self.pool = Pool(self.project, folder / "workspaces", settings.jobs)
        self.environment = Environment(root, in_place=False, tools=folder / "scratch/bin")
        self.watchdog = Watchdog()
        self._lock = threading.Lock()
        for left in self.jobs.glob("*"):  # by a worker that was killed
            end_leftovers(left.name, next(left.rglob(PID_FILE), left / PID_FILE))
            remove_tree(left)

    def agent(self, name: str, model: str) -> Agent:
        with self._lock:
            return self.agents.prepared(name, {model})

    def sandbox(self, asked: str, *, check_network: bool) -> Sandbox | None:
        """Return the sandbox that a run or this worker asks for, whichever is stricter."""
        modes = {asked, self.settings.sandbox} - {SandboxMode.OFF}
        settings = replace(
            self.settings, check_network=check_network or self.settings.check_network
        )
        try:
            confiner = working_confiner(own_network=not settings.check_network) if modes else None
        except NoSandboxError as error:
            if SandboxMode.ON in modes:
                raise NoSandboxError(f"there can be no sandbox: {error.cause}", error.fix) from None
            return None
        return Sandbox(confiner, settings, self.project, self.jobs.parent) if confiner else None

    def receive(self, ticket: Ticket) -> tuple[Job, dict[str, str]]:
        with self._lock:
            self.remote.receive(ticket)
            # With a ref to it, the next fetch brings only what is new.
            self.project.objects.git.run("update-ref", "refs/heads/latest", ticket.commit)
        return unpack(self.project.objects, ticket.commit, Job)


class JobRun:
    """One try at one job."""

    def __init__(self, worker: WorkerProject, ticket: Ticket, number: int, stop: Stop) -> None:
        self._worker = worker
        self._ticket = ticket
        self._number = number
        self.job, self._trees = worker.receive(ticket)
        self._tag = new_tag()
        root = worker.jobs / self._tag
        self._folder = root / self.job.folder
        self._folder.mkdir(parents=True)
        job, layout = self.job, Layout(root, root / self.job.plan_file, record=self.job.record)
        base = Snapshot(self._trees["base"], job.head, forced=frozenset(job.forced))
        self.stop, self.project = stop, worker.project
        worker.project.objects.always_allow = job.always_allow
        self._services = Services(
            replace(
                worker.settings,
                setup=job.setup,
                setup_when=job.setup_when,
                timeout=job.timeout,
                keep_ignored=job.keep_ignored,
                idle_timeout=job.idle_timeout or worker.settings.idle_timeout,
            ),
            layout,
            stop,
            worker.project,
            worker.environment,
            Judge(layout, Scope(root, job.allowed), job.always_allow),
            worker.rate_limits,
            job.variables | {"PLANWAVE_WORKER": str(worker.jobs.parent)},
            RunLog(self._log),
            lambda: base,
            worker.watchdog,
            None,
        )
        # Not named by its number: a server that has lost its state counts from 1 again.
        name = f"reply-{self._tag[-16:].lower()}"
        self.sent = Ticket(f"{ticket.ref.removesuffix('/job')}/{name}", ticket.commit)
        """The latest parcel that has gone back."""
        self.undelivered = False
        self._logs = LogSource(worker.project.objects, self._folder, worker.secrets)

    def _log(self, entry: LogEntry) -> None:
        with open(self._folder / EVENTS_FILE, "a") as file:
            file.write(encode(entry) + "\n")

    def run(self, wanted: Callable[[], bool], say: Callable[[str], None]) -> Ticket:
        """Do the job and send the reply, unless Temporal has given the job to another worker."""
        finished = threading.Event()
        mirror = threading.Thread(target=self._mirror, args=(finished,))
        mirror.start()
        try:
            try:
                reply = self._work()
            finally:
                finished.set()
                mirror.join()
            entries = ((change.path, change.new) for change in reply.work.changes)
            result = self.project.objects.tree_of(entries, self._trees["base"])
            reply, give_up = self._without_secrets(reply), time.monotonic() + _DELIVERY_SECONDS
            while wanted():
                try:
                    self._send(reply, logs=self._logs.tree(), result=result)
                    break
                except RemoteError as error:  # finished work is worth waiting out an outage for
                    if self.stop.requested or time.monotonic() > give_up:
                        raise
                    if not self.undelivered:
                        say(f"cannot deliver, and keeps trying for an hour: {error}")
                    self.undelivered = True
                    time.sleep(2)
            if self.stop.requested and not self._worker.remote.refs(self._ticket.ref):
                self.withdraw()  # the run did not wait for it
            return self.sent
        finally:
            remove_tree(self._services.layout.root)

    def withdraw(self) -> None:
        """Take back a reply that nobody will read, since the run may have cleared up already."""
        if self.sent.commit != self._ticket.commit:
            with suppress(PlanwaveError):
                self._worker.remote.delete([self.sent.ref])

    def _work(self) -> Reply:
        spec, reply = self.job.order, Reply()
        carried = self.project.objects.diff(self._trees["base"], self._trees["carried"])
        worker, job, work = self._worker, self.job, reply.work
        if not spec.on_fallback:
            spec = replace(
                spec, model=spec.model or worker.agents.model(spec.task, retry=spec.number > 1)
            )
        try:
            sandbox = worker.sandbox(job.sandbox, check_network=job.check_network)
            doers = Doers()
            if not job.checks_only:
                doers = doers_of(spec, worker.agents, worker.agent, job.fallback_agent)
        except PlanwaveError as error:
            return Reply(halt=f"on a worker, {error}")
        self._services = replace(self._services, sandbox=sandbox)
        reply.sandboxed = bool(sandbox)
        wanted = spec.session.folder if spec.session else ""
        with worker.pool.borrow(wanted) as workspace, reserved_ports() as port:
            workspace.use_excludes(os.fsencode(job.excludes))
            workdir = Isolated(self._services, spec.footprint, workspace)
            workdir.port, who = port, (spec.task.id, spec.number)
            commands = Commands(self._services, workdir, self._folder, self._tag, spec.timeout, who)
            checks = partial(run_checks, commands, spec.checks.commands)
            try:
                if job.checks_only:
                    commands.log_prefix = "merged-"
                    work.changes, work.keepable = carried, bool(spec.keeps_work)
                    work.proof = job.proof
                else:
                    spec = replace(spec, earlier=tuple(carried))
                    reply.report = produce(commands, spec, doers, work, lambda: None)
                check_work(commands, spec, work)
            except AttemptError as error:
                trials = [checks] * (error.outcome.fault in BEFORE_CHECKS)
                ended = with_other_faults(
                    error, trials, self._services.judge, spec.footprint, work
                ).outcome
                reply.failure, reply.failure_log, reply.fault = ended.reason, ended.log, ended.fault
                reply.mendable, reply.output = ended.mendable, ended.output
                reply.question, reply.fruitless = ended.question, ended.fruitless
                if work.session:
                    worker.pool.reserve(work.session.folder)
            except HeldError as error:
                reply.held = f"on a worker, {error}"
            except HaltError as error:
                reply.halt = f"on a worker, {error}"
            except StoppedError:
                reply.stopped = True
        last = next((e for e in doers if e and e.agent.name == work.agent), doers.first)
        reply.agent, reply.model = (last.agent.name, last.model) if last else ("", "")
        return reply

    def _without_secrets(self, reply: Reply) -> Reply:
        reply.work.changes, reply.work.files = [], []  # the run reads them from the tree
        return decode(self._worker.secrets.hide_text(encode(reply)), Reply)

    def _mirror(self, finished: threading.Event) -> None:
        shown = ""
        while not finished.wait(_MIRROR_SECONDS):
            with suppress(PlanwaveError, OSError):
                if not self.stop.requested and (logs := self._logs.tree()) != shown:
                    self._send(Reply(), logs=logs)
                    shown = logs

    def _send(self, reply: Reply, **trees: str) -> None:
        # The base goes along unchanged, so that the result is sent as its difference from it.
        trees["base"] = self._trees["base"]
        reply.tries = self._number
        ticket = Ticket(self.sent.ref, pack(self.project.objects, reply, trees, self.sent.commit))
        self._worker.remote.send(ticket)
        self.sent = ticket

"""The run's side: it hands attempts to workers, and trusts nothing that comes back unjudged."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from planwave.attempt.kept_work import fitted
from planwave.attempt.services import Services
from planwave.attempt.spec import AttemptError, AttemptSpec, DetachedError
from planwave.attempt.temporal.client import Temporal, TemporalError, UnreachableError
from planwave.attempt.temporal.job_refs import JobRefs
from planwave.attempt.temporal.monitor import JobMonitor
from planwave.attempt.temporal.outages import Outages
from planwave.attempt.temporal.transport import (
    Job,
    MissingError,
    Remote,
    RemoteError,
    Reply,
    as_sent,
)
from planwave.core.values import Attempt, AttemptState, Change
from planwave.graph.errors import HaltError, HeldError, PlanwaveError
from planwave.graph.text import listed
from planwave.settings import SandboxMode
from planwave.system.places import STATE_FOLDER
from planwave.system.processes import StoppedError, new_tag
from planwave.workspace.checkout import Snapshot
from planwave.workspace.merge import onto
from planwave.workspace.objects import EXECUTABLE, FILE, SYMLINK

_OUTAGES = (RemoteError, UnreachableError)


class TemporalExecutor:
    def __init__(
        self,
        services: Services,
        save: Callable[[Attempt], object],
        open_jobs: Callable[[], list[str]],
    ) -> None:
        """`save` writes to the journal, and `open_jobs` lists the jobs that it calls running."""
        self._services = services
        self._save, self._open_jobs = save, open_jobs
        self._objects = services.project.objects
        self._remote = Remote(self._objects.git, services.settings.remote)
        self._refs = JobRefs(services.layout, self._objects, self._remote, open_jobs())
        own = services.project.git_dir_files.get("info/exclude", b"")
        self._excludes = os.fsdecode(services.project.repository.global_excludes() + b"\n" + own)
        self._temporal = Temporal(services.settings.temporal)
        self._outages = Outages(services.log.alert)
        self._checked_on: dict[str, str] = {}
        """For each job that has passed its checks on a worker, the tree that it started from."""

    def close(self) -> None:
        try:
            self._refs.close(self._open_jobs())
        except PlanwaveError as error:
            self._services.log.alert(f"private refs are left for the next run to remove: {error}")
        self._temporal.close()

    def cancel(self, attempt: Attempt) -> None:
        if attempt.job:
            with suppress(TemporalError):
                self._temporal.cancel(attempt.job)

    def work(self, services: Services, spec: AttemptSpec, attempt: Attempt) -> None:
        with self._job_of(attempt):
            self._produce(services, spec, attempt)

    def check(self, services: Services, spec: AttemptSpec, attempt: Attempt) -> None:
        """Have the checks run again, unless they passed on just the tree that is under it now."""
        with self._job_of(attempt):
            if (checked_on := self._checked_on.pop(attempt.job, None)) is None:
                self.cancel(attempt)  # the checks of a killed run, on a tree that may have changed
            now = services.snapshot()
            if checked_on is None or services.changes(checked_on, now.tree):
                self._check_merged(services, spec, attempt, now)

    @contextmanager
    def _job_of(self, attempt: Attempt) -> Iterator[None]:
        """Clear up after the attempt's job, unless an outage leaves it running for the next run."""
        detached = False
        try:
            yield
        except (TemporalError, RemoteError, MissingError) as error:
            if (
                attempt.job
                and attempt.state is AttemptState.RUNNING
                and isinstance(error, _OUTAGES)
            ):
                detached = True
                raise DetachedError(str(error)) from None
            self.cancel(attempt)
            raise HaltError(str(error)) from None
        finally:
            if not detached:
                self._refs.done_with(attempt.job)

    def _produce(self, services: Services, spec: AttemptSpec, attempt: Attempt) -> None:
        if not attempt.job:
            now = services.snapshot()
            spec = fitted(services, spec, now.tree) if spec.earlier else spec
            attempt.base, attempt.head = now.tree, now.head or ""
            self._send(spec, attempt, now, list(spec.earlier), checks_only=False)
        reply, trees = self._await(services, spec, attempt)
        changes = services.changes(attempt.base, trees.get("result", attempt.base))
        attempt.agent, attempt.model = reply.agent, reply.model
        _refuse_impossible(changes)
        if reply.work.started or changes:  # or else the earlier work stays this attempt's
            files = [change.path for change in changes]
            attempt.work = replace(reply.work, changes=changes, files=files, reviewed=False)
        unchecked = reply.stopped or reply.held
        if not (unchecked and reply.report.status):  # cut short in its checks, the work stands
            _raise_ending(reply)
        services.judge.judge(spec, reply.report, attempt.work)
        if not unchecked:
            self._checked_on[attempt.job] = attempt.base
        # The journal must have the work before the remote loses it.
        self._save(replace(attempt, state=AttemptState.WORKED))

    def _check_merged(
        self, services: Services, spec: AttemptSpec, attempt: Attempt, now: Snapshot
    ) -> None:
        work = attempt.work
        work.changes = onto(self._objects, work.changes, now.tree)
        self._send(spec, attempt, now, work.changes, checks_only=True)
        reply, trees = self._await(services, spec, attempt)
        _raise_ending(reply)
        work.proof = reply.work.proof
        # The checks may have reformatted something. An older worker sends no change back.
        if changes := self._services.changes(now.tree, trees.get("result", now.tree)):
            _refuse_impossible(changes)
            # A merge may have followed a rename to a path that the agent never wrote.
            known = {*work.files, *(change.path for change in work.changes)}
            further = [change.path for change in changes if change.path not in known]
            if refused := self._services.judge.refused(spec.footprint, further, work.files):
                raise AttemptError(f"the worker returned {listed(refused)}, which cannot be landed")
            work.changes, work.files = changes, work.files + further

    def _send(
        self,
        spec: AttemptSpec,
        attempt: Attempt,
        base: Snapshot,
        carried: list[Change],
        *,
        checks_only: bool,
    ) -> None:
        services, settings = self._services, self._services.settings
        job = Job(
            order=replace(spec, earlier=(), task=as_sent(spec.task)),
            checks_only=checks_only,
            variables=services.variables,
            plan_file=services.layout.plan_file,
            folder=attempt.folder,
            head=self._refs.head,
            forced=sorted(base.forced),
            excludes=self._excludes,
            allowed=services.judge.scope.allowed,
            always_allow=settings.always_allow,
            setup=settings.setup,
            setup_when=settings.setup_when,
            timeout=settings.timeout,
            record=services.layout.record,
            keep_ignored=settings.keep_ignored,
            idle_timeout=settings.idle_timeout,
            fallback_agent=settings.fallback_agent,
            sandbox=settings.sandbox,
            check_network=settings.check_network,
            proof=attempt.work.proof,
        )
        trees = {"base": base.tree, "carried": base.tree}
        if carried:
            trees["carried"] = self._objects.tree_of(((c.path, c.new) for c in carried), base.tree)
        name = f"planwave-{new_tag()[-16:].lower()}"
        attempt.parcel = self._refs.send(name, job, trees)
        attempt.job = name
        self._save(attempt)  # before the start, so that a killed run can find it again

    def _await(
        self, services: Services, spec: AttemptSpec, attempt: Attempt
    ) -> tuple[Reply, dict[str, str]]:
        queue = spec.task.queue or self._services.settings.task_queue
        watch = JobMonitor(services, self._temporal, self._remote, self._outages, attempt)
        reply, trees = watch.result(self._refs.ticket(attempt.job, attempt.parcel), queue)
        asked = self._services.settings.sandbox != SandboxMode.OFF
        if asked and reply.work.started and not reply.sandboxed:
            fix = "install bubblewrap and this version of planwave there"
            self._services.log.warn(f"a worker ran its agent with no sandbox; {fix}")
        return reply, trees


def _raise_ending(reply: Reply) -> None:
    if reply.stopped:
        raise StoppedError
    if reply.halt:
        raise HaltError(reply.halt)
    if reply.held:
        raise HeldError(reply.held)
    if reply.failure:
        raise AttemptError(
            reply.failure,
            reply.fault,
            reply.failure_log.rpartition("/")[2],
            mendable=reply.mendable,
            output=reply.output,
            question=reply.question,
            fruitless=reply.fruitless,
        )


def _refuse_impossible(changes: list[Change]) -> None:
    """What git would never have let into a workspace's index."""
    for change in changes:
        parts = change.path.lower().split("/")
        plain = change.new is None or change.new.mode in (FILE, EXECUTABLE, SYMLINK)
        if not plain or {"", ".", "..", ".git", STATE_FOLDER}.intersection(parts):
            raise AttemptError(f"the worker returned {change.path}, which cannot be landed")

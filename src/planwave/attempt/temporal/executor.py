"""The run's side: it hands attempts to workers, and trusts nothing that comes back unjudged."""

import os
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from planwave.attempt.steps import EDITS_GONE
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
from planwave.core.values import (
    Attempt,
    AttemptError,
    AttemptSpec,
    AttemptState,
    DetachedError,
    HaltError,
    HeldError,
)
from planwave.graph.errors import PlanwaveError
from planwave.run.context import Context
from planwave.system.places import STATE_FOLDER
from planwave.system.processes import StoppedError, new_tag
from planwave.workspace.checkout import Snapshot
from planwave.workspace.merge import ConflictError, rebase
from planwave.workspace.objects import EXECUTABLE, FILE, SYMLINK, Change

_OUTAGES = (RemoteError, UnreachableError)


class TemporalExecutor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._objects = context.project.objects
        self._remote = Remote(self._objects.git, context.settings.remote)
        self._refs = JobRefs(context.layout, self._objects, self._remote, self._open_jobs())
        own = context.project.git_dir_files.get("info/exclude", b"")
        self._excludes = os.fsdecode(context.project.repository.global_excludes() + b"\n" + own)
        self._temporal = Temporal(context.settings.temporal)
        self._outages = Outages(context.alert)

    def close(self) -> None:
        try:
            self._refs.close(self._open_jobs())
        except PlanwaveError as error:
            self._context.alert(f"private refs are left for the next run to remove: {error}")
        self._temporal.close()

    def cancel(self, attempt: Attempt) -> None:
        if attempt.job:
            with suppress(TemporalError):
                self._temporal.cancel(attempt.job)

    def work(self, order: AttemptSpec, attempt: Attempt) -> None:
        checked_on, detached = None, False
        try:
            if attempt.state is AttemptState.RUNNING:
                self._produce(order, attempt)
                checked_on = attempt.base
            else:
                self.cancel(attempt)  # the checks of a killed run, on a tree that may have changed
            if order.checks.commands:
                self._check_merged(order, attempt, checked_on)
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

    def _open_jobs(self) -> list[str]:
        return [each.job for each in self._context.journal.attempts(states=[AttemptState.RUNNING])]

    def _produce(self, order: AttemptSpec, attempt: Attempt) -> None:
        context = self._context
        if not attempt.job:
            now = context.snapshot()
            try:
                earlier = self._onto(now, order.earlier)
            except ConflictError:
                earlier, order = [], replace(order, prompt=order.prompt + EDITS_GONE)
            attempt.base = now.tree
            self._send(order, attempt, now, earlier, checks_only=False)
        reply, trees = self._await(order, attempt)
        changes = context.changes(attempt.base, trees.get("result", attempt.base))
        attempt.agent, attempt.model = reply.agent, reply.model
        _refuse_impossible(changes)
        attempt.work = replace(
            reply.work, changes=changes, files=[c.path for c in changes], reviewed=False
        )
        if not (reply.stopped and reply.report.status):  # stopped in its checks, the work stands
            _raise_ending(reply)
        context.judge.judge(order.footprint, reply.report, attempt.work.files)
        attempt.state = AttemptState.WORKED
        context.journal.save(attempt)
        self._refs.done_with(attempt.job)
        _raise_ending(reply)

    def _check_merged(self, order: AttemptSpec, attempt: Attempt, checked_on: str | None) -> None:
        if reason := self._context.keeper.elsewhere():
            raise HeldError(reason)
        now = self._context.snapshot()
        if checked_on is None or self._context.changes(checked_on, now.tree):
            attempt.work.changes = self._onto(now, attempt.work.changes)
            self._send(order, attempt, now, attempt.work.changes, checks_only=True)
            _raise_ending(self._await(order, attempt)[0])

    def _onto(self, base: Snapshot, changes: Sequence[Change]) -> list[Change]:
        paths = [change.path for change in changes]
        return rebase(self._objects, changes, self._objects.entries(base.tree, paths))

    def _send(
        self,
        order: AttemptSpec,
        attempt: Attempt,
        base: Snapshot,
        carried: list[Change],
        *,
        checks_only: bool,
    ) -> None:
        context, settings = self._context, self._context.settings
        job = Job(
            order=replace(order, earlier=(), task=as_sent(order.task)),
            checks_only=checks_only,
            variables=context.variables,
            plan_file=context.layout.plan_file,
            folder=attempt.folder,
            head=self._refs.head,
            forced=sorted(base.forced),
            excludes=self._excludes,
            allowed=context.ready.scope.allowed,
            always_allow=settings.always_allow,
            setup=settings.setup,
            setup_when=settings.setup_when,
            timeout=settings.timeout,
            record=context.layout.record,
        )
        trees = {"base": base.tree, "carried": base.tree}
        if carried:
            trees["carried"] = self._objects.tree_of(((c.path, c.new) for c in carried), base.tree)
        name = f"planwave-{new_tag()[-16:].lower()}"
        attempt.parcel = self._refs.send(name, job, trees)
        attempt.job = name
        context.journal.save(attempt)  # before the start, so that a killed run can find it again

    def _await(self, order: AttemptSpec, attempt: Attempt) -> tuple[Reply, dict[str, str]]:
        queue = order.task.queue or self._context.settings.task_queue
        watch = JobMonitor(self._context, self._temporal, self._remote, self._outages, attempt)
        return watch.result(self._refs.ticket(attempt.job, attempt.parcel), queue)


def _raise_ending(reply: Reply) -> None:
    if reply.stopped:
        raise StoppedError
    if reply.halt:
        raise HaltError(reply.halt)
    if reply.failure:
        raise AttemptError(
            reply.failure, reply.failure_log.rpartition("/")[2], mendable=reply.mendable
        )


def _refuse_impossible(changes: list[Change]) -> None:
    """What git would never have let into a workspace's index."""
    for change in changes:
        parts = change.path.lower().split("/")
        plain = change.new is None or change.new.mode in (FILE, EXECUTABLE, SYMLINK)
        if not plain or {"", ".", "..", ".git", STATE_FOLDER}.intersection(parts):
            raise AttemptError(f"the worker returned {change.path}, which cannot be landed")

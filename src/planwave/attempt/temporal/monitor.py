"""Follows one job on a worker to its end, and says why whenever it has to wait."""

import time
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress

from planwave.attempt.services import Services
from planwave.attempt.temporal.client import (
    Sighting,
    Temporal,
    TemporalError,
    UnknownJobError,
    UnreachableError,
)
from planwave.attempt.temporal.log_sync import LogCopy
from planwave.attempt.temporal.outages import SERVER, Outages
from planwave.attempt.temporal.transport import Beat, Remote, Reply, Ticket, unpack
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.values import Attempt
from planwave.graph.errors import PlanwaveError
from planwave.system.encoding import decode
from planwave.system.processes import StoppedError

EVENTS_FILE = "worker-events.jsonl"
_POLL_SECONDS = 2.0
_QUIET_SECONDS = 5.0
"""A wait that is shorter than this needs no explanation."""
_CANCEL_SECONDS = 60.0


class JobMonitor:
    def __init__(
        self,
        services: Services,
        temporal: Temporal,
        remote: Remote,
        outages: Outages,
        attempt: Attempt,
    ) -> None:
        self._services = services
        self._temporal = temporal
        self._remote = remote
        self._outages = outages
        self._attempt = attempt
        self._folder = services.layout.root / attempt.folder
        self._logs = LogCopy(services.project.objects, self._folder)
        self._received = attempt.parcel
        self._told: set[bytes] = set()
        self._last = Sighting("", "", 0, 1, "", Beat())
        self._tries = 1
        self._served = time.monotonic()
        self._stuck_since: float | None = None

    def result(self, ticket: Ticket, queue: str) -> tuple[Reply, dict[str, str]]:
        """Only the commit that Temporal accepted counts, never a lost worker's late result."""
        job, future = self._attempt.job, None
        heartbeat = self._services.settings.heartbeat_timeout
        try:
            while True:
                self._services.stop.check()
                try:
                    if future is None:
                        self._temporal.start(job, ticket, queue, heartbeat)
                        future = self._temporal.result(job)
                    if self._ends_soon(future):
                        done, future = future, None
                        reply = done.result()
                        self._outages.heard(SERVER)
                        self._outages.heard(queue)
                        return self._receive(reply)
                    self._observe(self._temporal.sight(job))
                except (UnreachableError, CancelledError):
                    silent = f"Temporal at {self._temporal.address} does not answer"
                    self._wait(SERVER, silent, "run again when it does", UnreachableError)
                    self._services.stop.sleep(1)
        except StoppedError:
            return self._cancel()

    def _ends_soon(self, future: Future[Ticket]) -> bool:
        with self._services.stop.waking() as wake:
            future.add_done_callback(lambda _: wake.set())
            wake.wait(_POLL_SECONDS)
        self._services.stop.check()
        return future.done()

    def _cancel(self) -> tuple[Reply, dict[str, str]]:
        """The worker sends back what the agent had done."""
        future = self._temporal.result(self._attempt.job)
        try:
            self._temporal.cancel(self._attempt.job)
        except TemporalError as error:
            # It is no matter if the job has just ended, or had not been started.
            if not isinstance(error, UnknownJobError) and not _arrives(future):
                self._services.log.warn(
                    f"{self._attempt.task} may still be running on a worker: {error}"
                )
                raise StoppedError from None
        if not wait([future], _QUIET_SECONDS).done:
            self._services.log.warn(
                "waiting for the workers' diffs; Ctrl-C again leaves without them"
            )
        with suppress(PlanwaveError, TimeoutError, CancelledError):
            return self._receive(future.result(_CANCEL_SECONDS))
        raise StoppedError

    def _observe(self, now: Sighting) -> None:
        self._outages.heard(SERVER)
        self._tell_of_loss(now.tries, now.last_failure)
        last, self._last = self._last, now
        if now.worker:
            self._outages.heard(now.queue)
        if now.worker and (now.worker, now.tries) != (last.worker, last.tries):
            self._tell(EntryKind.NOTE, f"on {now.worker}")
        if now.worker and now.beat.undelivered and not last.beat.undelivered:
            said = "cannot push its result to the remote, and keeps trying; its output says why"
            self._tell(EntryKind.WARNING, f"{now.worker} {said}")
        if now.beat.progress is not None and now.beat.progress != last.beat.progress:
            with suppress(PlanwaveError):  # the logs come again with the result
                self._receive(now.beat.progress)
        # To stand in line behind this run's other attempts is no fault.
        if now.tries != last.tries or self._outages.seconds(now.queue) < _QUIET_SECONDS:
            self._served, self._stuck_since = time.monotonic(), None
            return
        overdue = time.monotonic() - self._served > now.pause + _QUIET_SECONDS
        if not now.worker and (overdue or not self._temporal.has_workers(now.queue)):
            idle = f"no worker is free on the task queue {now.queue}"
            start = f"start one with `planwave worker --task-queue {now.queue}`"
            self._wait(now.queue, idle, start, TemporalError)

    def _tell(self, kind: EntryKind, message: str) -> None:
        self._services.log.tell(LogEntry(kind, message, self._attempt.task, self._attempt.number))

    def _tell_of_loss(self, tries: int, why: str = "") -> None:
        if tries > self._tries:
            self._tries, why = tries, why and f" ({why})"
            said = f"its worker was lost{why}; another takes it, at no cost in retries"
            self._tell(EntryKind.WARNING, said)

    def _wait(self, source: str, reason: str, advice: str, failure: type[TemporalError]) -> None:
        limit = self._services.settings.max_wait
        self._outages.tell(source, f"{reason}; waiting for up to {limit:g} s (--max-wait)")
        if self._stuck_since is None:
            self._stuck_since = time.monotonic()
        elif time.monotonic() - self._stuck_since > limit:
            raise failure(f"{reason}, and --max-wait is over; {advice}")

    def _receive(self, ticket: Ticket) -> tuple[Reply, dict[str, str]]:
        self._remote.receive(ticket, self._received)
        reply, trees = unpack(self._services.project.objects, ticket.commit, Reply)
        self._received = ticket.commit
        self._tell_of_loss(reply.tries)  # a whole try can fit between two looks
        self._logs.update(trees["logs"])
        with suppress(FileNotFoundError), open(self._folder / EVENTS_FILE, "rb") as file:
            for line in file:
                if line.endswith(b"\n") and line not in self._told:
                    self._told.add(line)
                    event = decode(line, LogEntry)
                    self._services.log.tell(event)
        return reply, trees


def _arrives(future: Future[Ticket]) -> bool:
    return bool(wait([future], _POLL_SECONDS).done) and future.exception() is None

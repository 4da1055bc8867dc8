"""Follows one job on a worker to its end, and says why whenever it has to wait."""

import time
from concurrent.futures import CancelledError, Future
from contextlib import suppress

from msgspec.structs import replace

from planwave.graph.errors import PlanwaveError
from planwave.run.context import Context
from planwave.run.encoding import decode
from planwave.run.events import Event, EventKind
from planwave.run.remote.mirror import LogCopy
from planwave.run.remote.parcels import Remote, Reply, Ticket, unpack
from planwave.run.remote.temporal import Sighting, Temporal, TemporalError, UnreachableError
from planwave.run.work import Attempt
from planwave.workspace.processes import StoppedError

EVENTS_FILE = "worker-events.jsonl"
_POLL_SECONDS = 2.0
_CANCEL_SECONDS = 15.0


class Watch:
    def __init__(
        self, context: Context, temporal: Temporal, remote: Remote, attempt: Attempt, queue: str
    ) -> None:
        self._context = context
        self._temporal = temporal
        self._remote = remote
        self._attempt = attempt
        self._queue = queue
        self._folder = context.layout.root / attempt.folder
        self._logs = LogCopy(context.project.objects, self._folder)
        self._received = attempt.parcel
        self._told: set[bytes] = set()
        self._last = Sighting("", 1, "", None)
        self._tries = 1
        self._stuck_since: float | None = None

    def result(self, ticket: Ticket) -> tuple[Reply, dict[str, str]]:
        """Only the commit that Temporal accepted counts, never a lost worker's late result."""
        future = None
        try:
            while True:
                if future is None:
                    heartbeat = self._context.settings.heartbeat_timeout
                    future = self._temporal.run(self._attempt.job, ticket, self._queue, heartbeat)
                with self._context.stop.waking() as wake:
                    future.add_done_callback(lambda _: wake.set())
                    wake.wait(_POLL_SECONDS)
                self._context.stop.check()
                try:
                    if future.done():
                        done, future = future, None
                        return self._receive(done.result())
                    self._observe(self._temporal.sight(self._attempt.job))
                except (UnreachableError, CancelledError):
                    silent = f"Temporal at {self._temporal.address} does not answer"
                    self._wait(silent, "run again when it does", UnreachableError)
                    self._context.stop.sleep(1)
        except StoppedError:
            return self._cancel(future)

    def _cancel(self, future: Future[Ticket] | None) -> tuple[Reply, dict[str, str]]:
        """The worker sends back what the agent had done, if it is quick about it."""
        try:
            self._temporal.cancel(self._attempt.job)
        except TemporalError as error:
            if future is None or not future.done():
                self._context.warn(
                    f"{self._attempt.task} may still be running on a worker: {error}"
                )
                raise StoppedError from None
        if future is not None:
            with suppress(PlanwaveError, TimeoutError, CancelledError):
                return self._receive(future.result(_CANCEL_SECONDS))
        raise StoppedError

    def _observe(self, now: Sighting) -> None:
        task, number = self._attempt.task, self._attempt.number
        self._tell_of_loss(now.tries, now.last_failure)
        if now.worker and (now.worker, now.tries) != (self._last.worker, self._last.tries):
            self._context.tell(Event(EventKind.NOTE, f"on {now.worker}", task, number))
        if now.progress is not None and now.progress != self._last.progress:
            with suppress(PlanwaveError):  # the logs come again with the result
                self._receive(now.progress)
        self._last = now
        if now.worker or self._temporal.has_workers(self._queue):
            self._stuck_since = None
        else:
            start = f"start one with `planwave worker --task-queue {self._queue}`"
            self._wait(f"no worker is free on the task queue {self._queue}", start, TemporalError)

    def _tell_of_loss(self, tries: int, why: str = "") -> None:
        if tries > self._tries:
            self._tries = tries
            attempt, why = self._attempt, why and f" ({why})"
            said = f"its worker was lost{why}; another takes it, at no cost in retries"
            self._context.tell(Event(EventKind.WARNING, said, attempt.task, attempt.number))

    def _wait(self, reason: str, advice: str, failure: type[TemporalError]) -> None:
        limit = self._context.settings.max_wait
        if self._stuck_since is None:
            self._stuck_since = time.monotonic()
            self._context.warn(f"{reason}; waiting for up to {limit:g} s (--max-wait)")
        elif time.monotonic() - self._stuck_since > limit:
            raise failure(f"{reason}, and --max-wait is over; {advice}")

    def _receive(self, ticket: Ticket) -> tuple[Reply, dict[str, str]]:
        self._remote.receive(ticket, self._received)
        reply, trees = unpack(self._context.project.objects, ticket.commit, Reply)
        self._received = ticket.commit
        self._tell_of_loss(reply.tries)  # a whole try can fit between two looks
        self._logs.update(trees["logs"])
        with suppress(FileNotFoundError), open(self._folder / EVENTS_FILE, "rb") as file:
            for line in file:
                if line.endswith(b"\n") and line not in self._told:
                    self._told.add(line)
                    event = decode(line, Event)
                    self._context.tell(replace(event, time=time.time()))
        return reply, trees

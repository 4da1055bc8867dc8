"""`planwave worker`: takes jobs from a Temporal task queue until it is told to stop."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import Worker

from planwave.attempt.temporal.client import ACTIVITY, TemporalError, connect, greet
from planwave.attempt.temporal.job import JobRun, WorkerProject
from planwave.attempt.temporal.requirements import CHECK_SERVER
from planwave.attempt.temporal.transport import Beat, Ticket
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import one_line
from planwave.system.processes import Stop

_BEAT_SECONDS = 0.5
_GREETING_SECONDS = 3


@dataclass(slots=True)
class _Try:
    stop: Stop = field(default_factory=Stop)
    job: JobRun | None = None
    wanted: bool = True


async def serve(worker: WorkerProject, say: Callable[[str], None]) -> None:
    settings, loop = worker.settings, asyncio.get_running_loop()
    try:
        client = await connect(settings.temporal)
    except TemporalError as error:
        raise PlanwaveError(f"{error}; {CHECK_SERVER}") from None
    # The client has read them, and agents have no business with the server.
    worker.environment.withhold("TEMPORAL_")
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    loop.set_default_executor(ThreadPoolExecutor(2 * settings.jobs))

    @activity.defn(name=ACTIVITY)
    async def attempt(ticket: Ticket) -> Ticket:
        try:
            return await _attempt(worker, ticket, say)
        except (PlanwaveError, OSError) as error:
            reason = worker.secrets.hide_text(one_line(str(error), 500))
            say(f"gave a job back: {reason}")
            raise ApplicationError(reason) from None

    asked_to_stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, asked_to_stop.set)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        loop.add_signal_handler(signal.SIGHUP, asked_to_stop.set)
    async with Worker(
        client,
        task_queue=settings.task_queue,
        activities=[attempt],
        max_concurrent_activities=settings.jobs,
        max_heartbeat_throttle_interval=timedelta(seconds=2),  # a cancel rides on the answer
        identity=f"{os.uname().nodename}:{worker.jobs.parent.name}:{os.getpid()}",
    ):
        say(f"ready for {settings.jobs} at a time from the task queue {settings.task_queue}")
        watching = asyncio.create_task(_watch_server(client, settings.temporal, say))
        await asked_to_stop.wait()
        watching.cancel()
        say("stopping; running attempts go to other workers")


async def _watch_server(client: Client, address: str, say: Callable[[str], None]) -> None:
    """The SDK reconnects by itself. Its own log would say so several times a second."""
    away = False
    while True:
        await asyncio.sleep(_GREETING_SECONDS)
        try:
            await greet(client)
        except RPCError as error:
            if not away:
                say(f"waiting for Temporal at {address}: {one_line(error.message, 200)}")
            away = True
        else:
            if away:
                say(f"Temporal at {address} answers again")
            away = False


async def _attempt(worker: WorkerProject, ticket: Ticket, say: Callable[[str], None]) -> Ticket:
    state, number = _Try(), activity.info().attempt

    def work() -> Ticket:
        state.job = job = JobRun(worker, ticket, number, state.stop)
        spec = job.job.order
        name = f"{job.job.plan_file} {spec.task.id}, attempt {spec.number}"
        say(f"{'checking' if job.job.checks_only else 'starting'} {name}")
        reply = job.run(lambda: state.wanted, lambda text: say(f"{name}: {text}"))
        say(f"{'finished' if state.wanted else 'gave up'} {name}")
        return reply

    running = asyncio.create_task(asyncio.to_thread(work))
    while not running.done():
        sent = state.job.sent if state.job else ticket
        undelivered = state.job is not None and state.job.undelivered
        activity.heartbeat(Beat(sent if sent.commit != ticket.commit else None, undelivered))
        try:
            await asyncio.wait([running], timeout=_BEAT_SECONDS)
        except asyncio.CancelledError:
            # When the run cancels, it still wants the diff. In any other case the job has moved on.
            details = activity.cancellation_details()
            state.wanted = state.wanted and details is not None and details.cancel_requested
            state.stop.request()
    if state.wanted:
        return running.result()
    with suppress(PlanwaveError, OSError):
        running.result()
    if state.job is not None:
        await asyncio.to_thread(state.job.withdraw)
    raise ApplicationError("the worker was stopped")

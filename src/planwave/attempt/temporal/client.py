"""The little of Temporal that planwave uses: one standalone activity for each job."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import ActivityFailureError, Client, PendingActivityState
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityAlreadyStartedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from planwave.attempt.temporal.transport import VERSION, Beat, Ticket
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import one_line

T = TypeVar("T")

ACTIVITY = f"planwave.attempt.v{VERSION}"
MAX_TRIES = 10
_PATIENCE = timedelta(seconds=5)
_LAST_CHANCE = timedelta(seconds=20)
"""For the calls that are not made again."""
_PASSING = (
    *(RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED),
    *(RPCStatusCode.UNKNOWN, RPCStatusCode.INTERNAL, RPCStatusCode.RESOURCE_EXHAUSTED),
)


class TemporalError(PlanwaveError):
    pass


class UnreachableError(TemporalError):
    """Worth asking again."""


class UnknownJobError(UnreachableError):
    """It was never started, or a server that keeps no database has been restarted."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """How an activity stands."""

    worker: str
    """Empty while it waits for one."""
    queue: str
    pause: float
    """How long after the last try the next one is offered, in seconds."""
    tries: int
    last_failure: str
    beat: Beat


async def connect(address: str) -> Client:
    """The namespace, TLS and API key come from the SDK's own variables and profile file."""
    if "://" in address:
        cause = "give HOST:PORT and no URL, and TEMPORAL_TLS=true for TLS"
        raise TemporalError(f"cannot use Temporal at {address}: {cause}")
    try:
        config = ClientConfig.load_client_connect_config()
        config["target_host"] = address
        runtime = Runtime(telemetry=TelemetryConfig(logging=None))
        client = await asyncio.wait_for(
            Client.connect(**config, runtime=runtime), _LAST_CHANCE.total_seconds()
        )
        await greet(client, _LAST_CHANCE)
    except (RuntimeError, RPCError, TimeoutError, ValueError, OSError) as error:
        why = (
            "connection refused" if "ConnectionRefused" in str(error) else one_line(str(error), 300)
        )
        raise TemporalError(f"cannot use Temporal at {address}: {why or 'no answer'}") from None
    return client


async def greet(client: Client, patience: timedelta = _PATIENCE) -> None:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    await client.workflow_service.describe_namespace(request, timeout=patience)


class Temporal:
    """The client on an event loop of its own, for threads to call."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._client = self._submit(connect(address)).result()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        async def finish() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self._submit(finish()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def start(self, job: str, ticket: Ticket, queue: str, heartbeat: float) -> None:
        """Does nothing if the activity has been started before."""
        call = self._client.start_activity(
            ACTIVITY,
            ticket,
            id=job,
            task_queue=queue,
            # The worker applies the task's own timeouts; this one only has to exist.
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=timedelta(seconds=min(heartbeat, 86400)),
            id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
            id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
            retry_policy=RetryPolicy(
                maximum_attempts=MAX_TRIES, maximum_interval=timedelta(seconds=10)
            ),
            rpc_timeout=_PATIENCE,
        )
        with suppress(ActivityAlreadyStartedError):
            self._submit(call).result()

    def result(self, job: str) -> Future[Ticket]:
        return self._submit(self._client.get_activity_handle(job, result_type=Ticket).result())

    def sight(self, job: str) -> Sighting:
        async def describe() -> Sighting:
            found = await self._client.get_activity_handle(job).describe(
                include_heartbeat_details=True, include_last_failure=True, rpc_timeout=_PATIENCE
            )
            details = found.raw_info.heartbeat_details.payloads
            beats = await self._client.data_converter.decode(details, [Beat]) if details else []
            waiting = found.run_state == PendingActivityState.SCHEDULED
            ended, offered = found.last_attempt_complete_time, found.next_attempt_schedule_time
            return Sighting(
                worker="" if waiting else found.last_worker_identity or "a worker",
                queue=found.task_queue,
                pause=(offered - ended).total_seconds() if ended and offered else 0,
                tries=found.attempt,
                last_failure=found.raw_info.last_failure.message,
                beat=next(iter(beats), Beat()),
            )

        return self._submit(describe()).result()

    def cancel(self, job: str) -> None:
        handle = self._client.get_activity_handle(job)
        self._submit(handle.cancel(rpc_timeout=_LAST_CHANCE)).result()

    def has_workers(self, queue: str) -> bool:
        """The server lists a dead worker for minutes, and in time forgets a busy one."""
        request = DescribeTaskQueueRequest(
            namespace=self._client.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        call = self._client.workflow_service.describe_task_queue(request, timeout=_PATIENCE)
        return bool(self._submit(call).result().pollers)

    def _submit(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        async def translated() -> T:
            try:
                return await call
            except ActivityFailureError as error:
                raise TemporalError(f"no worker could do the attempt: {error.cause}") from None
            except RPCError as error:
                kind = UnreachableError if error.status in _PASSING else TemporalError
                kind = UnknownJobError if error.status == RPCStatusCode.NOT_FOUND else kind
                raise kind(f"Temporal at {self.address}: {one_line(error.message, 200)}") from None

        return asyncio.run_coroutine_threadsafe(translated(), self._loop)

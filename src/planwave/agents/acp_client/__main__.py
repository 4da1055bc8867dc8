"""Gives the prompt on stdin to an agent, in the current folder, and prints events on stdout."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

import click
import psutil

from planwave.agents.acp_client.client import Client
from planwave.agents.acp_client.events import Events
from planwave.agents.acp_client.failures import AgentError
from planwave.system.timeouts import short_waits

_GRACE_SECONDS = 1.0
"""For each step of stopping. It is short, since a run soon follows SIGTERM with SIGKILL."""
_EXIT_SECONDS = 5.0
_UNENDING = float("inf")


async def _supervise(
    agent: Process, client: Client, job: Coroutine[Any, Any, None], limit: float
) -> None:
    """Let the job finish, or cancel it once the client is stopped. End the agent either way."""
    work, stopped = asyncio.create_task(job), asyncio.create_task(client.stopped.wait())
    await _wait(limit, agent, work, stopped)
    if was_stopped := client.stopped.is_set():
        await client.cancel()
        await _wait(_GRACE_SECONDS, agent, work)
    finished, exited = work.done(), agent.returncode is not None
    error = work.exception() if finished else None
    work.cancel()
    await client.close()
    code = await _end(agent, _EXIT_SECONDS if finished and not was_stopped else _GRACE_SECONDS)
    if was_stopped:
        raise AgentError(client.why_stopped)
    if not (finished or exited):
        raise AgentError(f"it gave no answer in {limit:g} s")
    if not finished or isinstance(error, ConnectionError):
        how = "closed its output" if code is None else f"ended with code {code}"
        raise AgentError(f"its program {how} before it had answered")
    if error:
        raise error


async def _wait(seconds: float, agent: Process, *tasks: asyncio.Task[Any]) -> None:
    """Wait for the first of the tasks, for the agent's exit or for the time to run out."""
    for wait in short_waits(seconds):
        # `agent.wait()` would also wait for any child of the agent that holds its pipes open.
        exited = agent.returncode is not None
        done, _ = await asyncio.wait(tasks, timeout=wait, return_when=asyncio.FIRST_COMPLETED)
        if done or exited:
            return


async def _end(agent: Process, patience: float) -> int | None:
    """Give the agent time to save its session and exit. Return its code, if it did."""
    assert agent.stdin
    agent.stdin.close()
    await _wait(patience, agent, exiting := asyncio.create_task(agent.wait()))
    code = agent.returncode
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.terminate()
    await _wait(_GRACE_SECONDS, agent, exiting)
    # asyncio has no public way to close pipes that are still open, and would print a traceback.
    agent._transport.close()  # type: ignore[attr-defined]
    return code


async def _run(
    command: Sequence[str], events: Events, model: str, read_only: bool, check: float | None
) -> None:
    prompt = "" if check else sys.stdin.buffer.read().decode(errors="replace")
    try:
        agent = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
    except OSError as error:
        raise AgentError(f"{command[0]} cannot be run: {error.strerror}") from None
    client = Client(agent, events, read_only=read_only)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, client.stop, "it was stopped")
    job = client.check() if check else client.work(prompt, model)
    await _supervise(agent, client, job, check or _UNENDING)


@click.command()
@click.option("--model", default="")
@click.option("--read-only", is_flag=True)
@click.option("--resume", default="")
@click.option("--check", type=float, help="Only open a session, within so many seconds.")
@click.argument("command", nargs=-1, required=True)
def main(
    model: str, read_only: bool, resume: str, check: float | None, command: tuple[str, ...]
) -> None:
    events = Events(resume)
    try:
        asyncio.run(_run(command, events, model, read_only, check))
    except AgentError as error:
        events.failed(error)
        sys.exit(1)
    events.ended()


if __name__ == "__main__":
    main()

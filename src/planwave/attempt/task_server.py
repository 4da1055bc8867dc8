"""Edits the plan for a sandboxed command, within the limits of its attempt."""

import json
import pickle
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.plans.attempt_guard import AttemptGuard
from planwave.plans.manager import EDITS, TaskManager
from planwave.plans.relay import MAX_REQUEST

_PATIENCE_SECONDS = 10


class GuardedManager(TaskManager):
    def __init__(self, plan: Path, root: Path, plan_format: str, guard: AttemptGuard) -> None:
        super().__init__(plan, root=root, plan_format=plan_format)
        self._attempt = guard

    def _guard(self) -> AttemptGuard:
        return self._attempt


@contextmanager
def serving(tasks: TaskManager, folder: str) -> Iterator[Path]:
    """Yield the path of a socket that takes edits. One that is under way is finished at the end."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/tasks")
        listener.listen(64)
        ended, ending = socket.socketpair()
        thread = threading.Thread(target=_serve, args=(tasks, listener, ended), daemon=True)
        thread.start()
        try:
            yield Path(address)
        finally:
            ending.close()
            thread.join()
            ended.close()


def _serve(tasks: TaskManager, listener: socket.socket, ended: socket.socket) -> None:
    waiting = select.poll()
    for each in (listener, ended):
        waiting.register(each, select.POLLIN)
    while ended.fileno() not in dict(waiting.poll()):
        with suppress(OSError), listener.accept()[0] as connection:
            connection.settimeout(_PATIENCE_SECONDS)
            with connection.makefile("rb") as request:
                connection.sendall(pickle.dumps(_answer(tasks, request.read(MAX_REQUEST))))


def _answer(tasks: TaskManager, request: bytes) -> tuple[str, object]:
    try:
        method, arguments, named = json.loads(request)
        if method not in EDITS:
            raise RefusedError(f"there is no edit {method!r}")
        return "returned", getattr(tasks, method)(*arguments, **named)
    except PlanwaveError as error:
        return "refused" if isinstance(error, RefusedError) else "failed", str(error)
    except Exception as error:  # the request may hold anything
        return "refused", f"the edit cannot be understood: {error}"

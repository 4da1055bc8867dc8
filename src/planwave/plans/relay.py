"""Hands a sandboxed attempt's edit of the plan to its run, since only the run can write it."""

import json
import os
import pickle
import socket
from collections.abc import Mapping, Sequence
from typing import Any

from planwave.graph.errors import PlanwaveError, RefusedError

MAX_REQUEST = 64 << 20


def relayed(address: str, method: str, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """Have the run call a method of `TaskManager`, and return or raise as that did."""
    request = json.dumps([method, arguments, named], default=_plain).encode()
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as reply:
                kind, value = pickle.load(reply)  # the run is trusted, and the attempt is not
    except (OSError, EOFError) as error:
        raise PlanwaveError(
            f"the run, which writes the plan for a sandboxed attempt, cannot be reached ({error}); "
            f"report the change in your task's log"
        ) from None
    if kind == "returned":
        return value
    raise (RefusedError if kind == "refused" else PlanwaveError)(value)


def _plain(value: Any) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else list(value)

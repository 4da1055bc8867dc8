"""Gives each running attempt ports that no other attempt on this machine is given."""

import errno
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from planwave.graph.errors import PlanwaveError

_COUNT = 10
_FIRST_PORTS = range(20000, 32000, _COUNT + 1)
"""They lie below the ports that the system hands out by itself."""


@contextmanager
def reserved_ports() -> Iterator[int]:
    """Yield the first of ten free ports. The eleventh stays bound, to keep other runs off them."""
    for first in _FIRST_PORTS:
        with ExitStack() as stack:
            try:
                stack.enter_context(socket.socket()).bind(("", first + _COUNT))
                for port in range(first, first + _COUNT):
                    with socket.socket() as trial:
                        trial.bind(("", port))
            except PermissionError:
                pass  # planwave runs in a sandbox without a network, so no command can listen
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                raise
            yield first
            return
    raise PlanwaveError(f"no ten ports from {_FIRST_PORTS[0]} on are free; run fewer jobs")

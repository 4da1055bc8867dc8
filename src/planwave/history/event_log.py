"""`--events FILE`: each event of a run as one line of JSON."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from planwave.core.log_entries import EntryKind, LogEntry
from planwave.graph.errors import PlanwaveError
from planwave.system import disk
from planwave.system.state_folder import Layout

VERSION = 1
"""Goes up only if a key is removed or changes its meaning."""

Listener = Callable[[LogEntry], None]


@contextmanager
def logging_events(
    layout: Layout, events: str, listener: Listener
) -> Iterator[tuple[Layout, Listener]]:
    """Yield a layout that knows of the file `events`, and a listener that also appends to it."""
    if not events:
        yield layout, listener
        return
    root = layout.root
    path = root / os.path.expanduser(events)
    inside = os.path.relpath(os.path.realpath(path), root)
    if layout.is_bookkeeping(inside):
        raise PlanwaveError(
            f"{disk.shown(path)}: is the plan or its summary; give --events a file of its own"
        )
    with ExitStack() as stack:
        with disk.writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(open(path, "ab", buffering=0))

        def log(event: LogEntry) -> None:
            listener(event)
            try:
                if not file.closed:
                    file.write(encoded(event))
            except OSError as error:
                file.close()
                message = f"{disk.shown(path)} gets no more events: {error.strerror}"
                listener(LogEntry(EntryKind.WARNING, message, time=event.time))

        yield layout.with_logs([root / inside]), log


def encoded(event: LogEntry, **more: object) -> bytes:
    record = {
        "version": VERSION,
        "time": round(event.time, 3),
        "kind": event.kind,
        "task": event.task,
        "attempt": event.attempt,
        "message": event.message,
        "details": event.details,
        **more,
    }
    return f"{json.dumps(record)}\n".encode()

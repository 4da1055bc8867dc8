"""`--notify`: gives the user's command each event that calls for them, as JSON on its stdin."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count

from planwave.attempt.services import Services
from planwave.core.log_entries import EntryKind, LogEntry
from planwave.graph.text import one_line
from planwave.history.doubts import Kind
from planwave.history.event_log import encoded
from planwave.history.needs import FAILED, NOTHING_TO_DO, QUESTION, REVIEW, Need, need
from planwave.system.processes import PID_FILE, Processes, Stop, StoppedError, new_tag, shell, tail
from planwave.workspace.git import plain_environment

_TIMEOUT_SECONDS = 30
_TURN_SECONDS = 2
"""How long one call may hold up the next."""
_CLOSING_SECONDS = 8
_LOOK_SECONDS = 1


class Notifier:
    """No call holds up the run, except that its end waits a few seconds for the last ones."""

    def __init__(self, services: Services, run: int) -> None:
        self._services = services
        self._folder = services.layout.run_folder(run)
        self._waiting: queue.SimpleQueue[LogEntry | None] = queue.SimpleQueue()
        self._told: set[tuple[object, str]] = set()
        self._calls: list[threading.Thread] = []
        self._stop, self._numbers = Stop(), count(1)
        self._closing = threading.Event()
        self._next_look = 0.0
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._sender.start()

    def on_entry(self, entry: LogEntry) -> None:
        layout, details, task = self._services.layout, entry.details, entry.task
        if task is not None and (question := details.get("question")):
            self._need(need(layout, task, str(details["fault"]), question), entry.attempt)
        elif task is not None and (weakened := details.get("weakened")):
            said = f"its change {'; '.join(weakened[:5])}"
            self._tell_once([need(layout, task, Kind.WEAKENED_CHECKS, said)])
        elif entry.kind is EntryKind.TASK_FAILED:
            self._waiting.put(entry)
        elif entry.kind is EntryKind.RUN_ENDED:
            self._tell_once(Need(**each) for each in details["needs_you"])
            self._waiting.put(entry)

    def look(self, needs: Callable[[], Iterable[Need]]) -> None:
        """Tell of what has come to need the user without any attempt, such as a person's item."""
        if (began := time.monotonic()) >= self._next_look:
            self._tell_once(needs())
            self._next_look = began + max(_LOOK_SECONDS, 50 * (time.monotonic() - began))

    def close(self) -> None:
        self._waiting.put(None)
        deadline = time.monotonic() + _CLOSING_SECONDS
        self._sender.join(_CLOSING_SECONDS / 2)
        self._closing.set()
        self._sender.join()
        for call in self._calls:
            call.join(max(0, deadline - time.monotonic()))
        self._stop.request()
        for call in self._calls:
            call.join()

    def _tell_once(self, needs: Iterable[Need]) -> None:
        for each in needs:
            is_known = each.kind in (FAILED, QUESTION, NOTHING_TO_DO, REVIEW)
            if not is_known and (each.task, each.kind) not in self._told:
                self._told.add((each.task, each.kind))
                self._need(each)

    def _need(self, told: Need, attempt: int | None = None) -> None:
        details = {"kind": told.kind, "command": told.command}
        entry = LogEntry(
            EntryKind.NEEDS_YOU, told.message, told.task, attempt, details, time.time()
        )
        self._waiting.put(entry)

    def _send_all(self) -> None:
        while entry := self._waiting.get():
            # When time is up, the last event stands for the rest, since it lists them all.
            if entry.kind is EntryKind.RUN_ENDED or not self._closing.is_set():
                call = threading.Thread(target=self._call, args=[entry, next(self._numbers)])
                call.daemon = True
                self._calls = [*filter(threading.Thread.is_alive, self._calls), call]
                call.start()
                call.join(0 if entry.kind is EntryKind.RUN_ENDED else _TURN_SECONDS)

    def _call(self, entry: LogEntry, number: int) -> None:
        services, tag, folder = self._services, new_tag(), self._folder / f"notify-{number}"
        event, log = folder / "event.json", folder / "output.log"
        with suppress(OSError):  # the run reports a full disk itself
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "tag").write_text(tag)
            event.write_bytes(encoded(entry, plan=services.layout.plan_file))
            try:
                fault = (
                    Processes(tag, folder / PID_FILE, self._stop)
                    .run(
                        shell(services.settings.notify),
                        services.layout.root,
                        plain_environment() | services.variables,
                        timeout=_TIMEOUT_SECONDS,
                        output=log,
                        stdin=event,
                    )
                    .fault
                )
            except StoppedError:
                fault = "was stopped, as the run is over"
            if fault:
                said = one_line(tail(log, 200))
                services.log.warn(f"--notify {fault}{f': {said}' * bool(said)}")

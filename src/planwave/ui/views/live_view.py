"""The live view of a run. It draws on its own thread, so a slow terminal never holds up the run."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from planwave.core.log_entries import EntryKind, LogEntry
from planwave.core.status import Stage, standings
from planwave.core.tally import Activity, Tally
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import errors
from planwave.graph.text import printable
from planwave.history.limits import limited_tasks
from planwave.history.logs import latest_action
from planwave.plans.open import open_store
from planwave.run.preflight import Readiness
from planwave.ui.output import Output, uses_colour
from planwave.ui.views.live_frame import Board, frame
from planwave.ui.views.run_view import EventLines

_FRAME_SECONDS = 0.2
_GLANCE_SECONDS = 0.5
_IN_FRAME_ONLY = (EntryKind.ATTEMPT_STARTED, EntryKind.PHASE)


class _Scrollback(Output):
    """Collects the lines that go above the frame."""

    def __init__(self) -> None:
        self.lines: list[Text] = []

    def line(self, text: str = "", *, lead: str = "", colour: str | None = None) -> None:
        self.lines.append(Text.assemble((printable(lead), f"bold {colour or ''}"), printable(text)))


class _Pace:
    """Repeats a step no sooner than `seconds`, and later if a huge plan makes it slow."""

    def __init__(self, step: Callable[[], None], seconds: float) -> None:
        self._step = step
        self._seconds = seconds
        self._due = time.monotonic() + seconds

    def __call__(self) -> None:
        if time.monotonic() >= self._due:
            before = time.thread_time()
            self._step()
            self._due = time.monotonic() + max(self._seconds, 25 * (time.thread_time() - before))


class _View:
    def __init__(self, ready: Readiness, console: Console) -> None:
        assert ready.checked is not None
        self.events: queue.SimpleQueue[LogEntry] = queue.SimpleQueue()
        self._ready = ready
        self._console = console
        self._checked = ready.checked
        self._store = open_store(ready.layout.plan, ready.settings.plan_format)  # not the runner's
        self._tally = Tally()
        self._board = Board([])
        self._stale = True
        self._between_tasks = False
        self._scrollback = _Scrollback()
        self._lines = EventLines(ready.layout.root, self._scrollback)
        self._actions: dict[str, tuple[float, str]] = {}
        self._started = time.monotonic()

    def show_until(self, over: threading.Event) -> None:
        steps = (_Pace(self._read_plan, 2), _Pace(self._sort_tasks, 0))
        live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with suppress(OSError), live:  # the terminal may be closed
            self._console.show_cursor()  # or a killed or suspended run would leave it hidden
            while not over.wait(_FRAME_SECONDS):
                self._take_events()
                for step in steps:
                    step()
                live.update(self._frame())
                with self._console:  # one write, so that nothing flickers
                    self._print_scrollback()
                    live.refresh()
            live.update(Text())
            self._take_events()
            self._print_scrollback()

    def _take_events(self) -> None:
        for _ in range(self.events.qsize()):
            event = self.events.get()
            self._tally.add(event)
            self._stale = True
            if event.kind not in _IN_FRAME_ONLY:
                self._lines(event)
                self._actions.pop(event.details.get("folder", ""), None)

    def _print_scrollback(self) -> None:
        if lines := self._scrollback.lines:
            self._console.print(Text("\n").join(lines), soft_wrap=True)
            lines.clear()

    def _read_plan(self) -> None:
        """The plan may gain tasks and edges at any time. While it is unsound, the last serves."""
        self._stale |= bool(self._tally.limits)  # a rate limit ends without an event
        with suppress(PlanwaveError, OSError):
            if (plan := self._store.read()) is not self._checked.plan:
                checked = self._ready.preflight(plan, self._ready.ids)
                if all(problem.task is not None for problem in errors(checked.problems)):
                    self._checked, self._stale = checked, True

    def _sort_tasks(self) -> None:
        if not self._stale:
            return
        limited = limited_tasks(self._checked.graph, self._tally, self._ready.agents)
        every = standings(self._checked, self._tally, live=True, limited=limited)
        board = Board([each for each in every if not self._checked.is_left_out(each.task)])
        # From one task's end to the next one's start, many are ready. That would only flicker.
        self._between_tasks = bool(board.counts[Stage.READY]) and not self._between_tasks
        if not (self._between_tasks and self._board.total):
            self._board, self._stale = board, False

    def _frame(self) -> Text:
        width, height = self._console.size
        elapsed = time.monotonic() - self._started
        return frame(
            self._board, self._tally, self._action, elapsed=elapsed, width=width, height=height
        )

    def _action(self, activity: Activity) -> str:
        due, said = self._actions.get(activity.folder, (0, ""))
        if (now := time.monotonic()) >= due:
            said = latest_action(self._ready.layout, activity.folder, activity.phase) or said
            self._actions[activity.folder] = (now + _GLANCE_SECONDS, said)
        return said


@contextmanager
def live_view(ready: Readiness, stream: TextIO) -> Iterator[Callable[[LogEntry], None]]:
    console = Console(
        file=stream,
        force_terminal=True,
        force_interactive=True,
        color_system="standard" if uses_colour(stream) else None,
    )
    view, over = _View(ready, console), threading.Event()
    thread = threading.Thread(target=view.show_until, args=[over], name="live view", daemon=True)
    thread.start()
    try:
        yield view.events.put
    finally:
        over.set()
        thread.join()

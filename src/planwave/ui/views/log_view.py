"""`logs`: an attempt's output as a transcript, or as the agent wrote it."""

import time
from itertools import count, groupby, islice

from planwave.core.log_entries import EntryKind
from planwave.core.values import LANDED, OPEN, Attempt, AttemptState
from planwave.graph.task import Task
from planwave.graph.text import one_line
from planwave.history.evidence import LABELS
from planwave.history.logs import Line, LogReader
from planwave.history.reader import attempts_of, choose_attempt, existing_journal
from planwave.system import disk
from planwave.system.state_folder import Layout
from planwave.ui.output import Answer, Output
from planwave.ui.views.wording import dollars, duration

_POLL_SECONDS = 0.2
_LINES_A_WRITE = 20
_LAST_WORDS = (EntryKind.TASK_COMPLETED, EntryKind.TASK_FAILED)


def outcome_of(attempt: Attempt, *, live: bool) -> str:
    if attempt.ended is None:
        return "running" if live else "interrupted"
    if attempt.question:
        return "question"
    return {
        AttemptState.LANDED: "completed",
        AttemptState.WORKED: "not landed",
        AttemptState.ABANDONED: "interrupted",
    }.get(attempt.state, attempt.state.value)


class LogView:
    def __init__(self, layout: Layout, task: Task, *, raw: bool) -> None:
        self._layout = layout
        self._task = task
        self._raw = raw
        self._out = Answer()
        self._heading = ""

    def show(self, number: int | None) -> None:
        live = self._is_live()
        attempt = choose_attempt(self._task.id, self._attempts(), number)
        self._print(self._begin(attempt), final=True)
        self._end(attempt, live=live or self._is_live())

    def follow(self, number: int | None) -> None:
        """Wait for the task's turn, and stay with it through its retries."""
        seen = 0
        while attempt := self._next(seen, number):
            ended = self._stay_with(attempt)
            if ended and (number or ended.state in LANDED):
                return
            seen = attempt.id
        if not seen:
            self.show(number)

    def _stay_with(self, attempt: Attempt) -> Attempt | None:
        """Print it until it ends. None if the run took it back before it began."""
        reader = self._begin(attempt)
        while True:
            live = self._is_live()  # asked first, so that an ended run's last word is read
            now = next((each for each in self._attempts() if each.id == attempt.id), None)
            if now is None:
                return None
            over = not live or now.state not in OPEN or now.ended is not None
            self._print(reader, final=over)
            if over:
                self._end(now, live=live)
                return now
            time.sleep(_POLL_SECONDS)

    def _is_live(self) -> bool:
        return self._layout.running_pid() is not None

    def _next(self, seen: int, number: int | None) -> Attempt | None:
        """The live run's next attempt at the task. None once it is clear that there is none."""
        for looks in count():
            with existing_journal(self._layout) as journal:
                if journal is None or not (runs := journal.runs()):
                    return None
                over = not self._is_live() or (self._task.done and not seen)
                last = journal.last_event(runs[-1].id, self._task.id)
                attempts = journal.attempts(task=self._task.id, run=runs[-1].id)
            if fresh := [a for a in attempts if a.id > seen and number in (None, a.number)]:
                return fresh[0] if seen else fresh[-1]
            if over or (last and last.kind in _LAST_WORDS):
                break
            if not (looks or seen):
                Output(err=True).line(f"waiting for {self._task.id} to start", lead="note: ")
            time.sleep(_POLL_SECONDS * (1 if attempts else 3))
        return None

    def _attempts(self) -> list[Attempt]:
        return attempts_of(self._layout, self._task.id)

    def _begin(self, attempt: Attempt) -> LogReader:
        folder = self._layout.root / attempt.folder
        if not self._raw:
            if self._heading:
                self._out.line()
            who = "".join(f", {each}" for each in (attempt.agent, attempt.model) if each)
            self._out.line(lead=f"{self._task.id}: {one_line(self._task.subject)}")
            self._out.line(f"attempt {attempt.number} of run {attempt.run}{who}")
            cleaned = attempt.ended is not None and not folder.exists()
            self._out.line("its run was cleaned" if cleaned else f"files: {disk.shown(folder)}")
        self._heading = "start"
        return LogReader(folder)

    def _print(self, reader: LogReader, *, final: bool) -> None:
        for _, lines in groupby(reader.lines(final=final), lambda line: line.heading):
            while some := list(islice(lines, _LINES_A_WRITE)):
                self._write(some)

    def _write(self, lines: list[Line]) -> None:
        first = lines[0]
        if self._raw:
            if first.step in ("agent", "run_command"):
                Answer(err=first.stream == "err").exact(b"".join(line.data for line in lines))
        elif entries := [entry for line in lines for entry in line.readable(self._layout)]:
            if first.heading != self._heading:
                self._heading = first.heading
                self._out.line(lead=f"\n── {first.heading}", colour="cyan")
            self._out.line("\n".join(entries))

    def _end(self, attempt: Attempt, *, live: bool) -> None:
        if self._raw:
            return
        outcome = outcome_of(attempt, live=live)
        facts = [
            duration(attempt.ended - attempt.started) if attempt.ended else "",
            dollars(attempt.work.usage.cost_usd),
            LABELS[attempt.grounds.evidence] if outcome == "completed" else "",
            one_line(attempt.error) if attempt.error != outcome else "",
        ]
        said = ", ".join(filter(None, facts))
        colour = {"completed": "green", "running": "cyan", "failed": "red"}.get(outcome, "yellow")
        self._out.line(said and f" ({said})", lead=f"\n── {outcome}", colour=colour)

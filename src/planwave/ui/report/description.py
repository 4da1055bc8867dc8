"""Writes the report as a pull request's description, within GitHub's limit on its length."""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import partial

from planwave import __version__
from planwave.core.status import Stage, Standing
from planwave.graph.shares import fair_share
from planwave.graph.task import Task, TaskId
from planwave.graph.text import counted, listed
from planwave.history.needs import Need
from planwave.history.reader import History, RunState
from planwave.plans.values import code_spans, is_nothing, list_items
from planwave.ui.report.account import NAMED_LOG, Account, Remark, kind_of, lead_of
from planwave.ui.report.harmless import Harmless
from planwave.ui.report.purpose import purpose_of

_MAX_BYTES = 62_000
"""GitHub takes 65,536 characters. The rest is left for the last line and the user's own words."""
_FULL, _BRIEF, _BARE = _WIDTHS = (600, 120, 0)
"""How much of each text an entry shows. A section takes the first at which it fits."""
_RUN_NOTES = {
    None: "There is no run on record.",
    RunState.RUNNING: "A run is under way, so this may change.",
    RunState.INTERRUPTED: "The latest run was interrupted.",
    RunState.KILLED: "The latest run was killed before it could end.",
}

Entry = Callable[[int], str]
"""Returns an item of a list, with its texts cut to a width."""


def render(history: History) -> str:
    body = _Description(history).text()
    return f"{body}Written by planwave {__version__} (checksum {_checksum(body)}).\n"


def is_untouched(text: str) -> bool:
    """Whether this is a description just as `render` wrote it."""
    found = re.fullmatch(r"(?s)(.*\n)Written by planwave \S+ \(checksum (\w+)\)\.\n", text)
    return found is not None and found[2] == _checksum(found[1])


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:6]


class _Description:
    def __init__(self, history: History) -> None:
        self._history, self._account = history, Account(history)
        harmless = Harmless(history.layout)
        self._text, self._code = harmless.text, harmless.code

    def text(self) -> str:
        account = self._account
        needs: list[Entry] = [partial(self._problem, each) for each in account.problems]
        needs += [partial(self._need, each) for each in account.needs]
        remarks = [partial(self._remark, each) for each in account.all_remarks()]
        done = [partial(self._done, task) for task in account.completed]
        unfinished = (e for e in account.standings.values() if e.stage is not Stage.COMPLETED)
        not_done = [partial(self._not_done, each) for each in unfinished]
        sections: list[tuple[str, str, Sequence[Entry]]] = [
            ("Needs you", "" if needs else "Nothing needs you.", needs),
            ("Risks and follow-ups", "", remarks),
            ("What this is for", self._purpose(), []),
            ("What was done", self._totals(), done),
            ("Not done", "", not_done),
        ]
        starts = [f"## {name}\n\n" + f"{lead}\n\n" * bool(lead) for name, lead, _ in sections]
        room = _MAX_BYTES - _size("".join(starts))
        share = fair_share([_size(_fitted(entries, room)) for *_, entries in sections], room)
        return "".join(
            start + _fitted(entries, share)
            for start, (_, lead, entries) in zip(starts, sections, strict=True)
            if lead or entries
        )

    def _purpose(self) -> str:
        title, blocks = purpose_of(self._history.checked.plan.overview)
        layout = self._history.layout
        name = self._code(layout.plan.name if layout.plan_file[:3] == "../" else layout.plan_file)
        text = f"The plan is {name}" + (f": {self._text(title)}" if title else ".")
        after_item = False
        for words, is_item in blocks:
            text += "\n" if is_item and after_item else "\n\n"
            text, after_item = text + "- " * is_item + self._text(words, 1500), is_item
        return text

    def _totals(self) -> str:
        account = self._account
        total = f"Completed: {len(account.completed)} of {counted(len(account.standings), 'task')}"
        total += f" ({'; '.join(account.totals)})" * bool(account.totals)
        return f"{total}. {_RUN_NOTES.get(self._history.state, '')}".strip()

    def _problem(self, problem: str, width: int) -> str:
        return f"- **The run** failed: {self._message(problem, width)}\n"

    def _need(self, need: Need, width: int) -> str:
        who = "**The plan**" if need.task is None else self._name(need.task, width)
        entry = f"- {who} ({self._text(kind_of(need))}): {self._message(need.message, width)}\n"
        if need.task is not None and (waiting := self._account.behind.get(need.task)):
            entry += f"  - Waiting on it: {self._text(listed(waiting, 8))}\n"
        return entry + f"  - {lead_of(need)}: {self._code(need.command, 4000)}\n" * bool(
            need.command
        )

    def _remark(self, remark: Remark, width: int) -> str:
        text = self._message(remark.text, width)
        return f"- {self._name(remark.task, width)} ({remark.kind}): {text}\n"

    def _done(self, task: Task, width: int) -> str:
        title, evidence = self._name(task.id, max(width, _BRIEF)), self._account.evidence[task.id]
        if width == _BARE:
            return f"- {title} ({evidence.label})\n"
        landings = self._account.landings(task)
        paths = dict.fromkeys(path for each in landings for path in each.work.files)
        if not (landings or is_nothing(task.files)):
            paths = dict.fromkeys(code_spans(task.files) or list_items(task.files))
        did = task.log or next((each.work.log for each in reversed(landings)), "")
        details = (
            self._text(did, width),
            paths and f"Files: {listed(map(self._code, paths), 20 if width == _FULL else 3)}",
            f"{evidence.label.capitalize()}: {self._text(evidence.detail, 2 * width)}",
            task.manual_steps and f"To check by hand: {self._text('; '.join(task.manual_steps))}",
        )
        return f"- {title}\n" + "".join(f"  - {each}\n" for each in details if each)

    def _not_done(self, standing: Standing, width: int) -> str:
        entry = f"- {self._name(standing.task.id, max(width, _BRIEF))} ({standing.stage})"
        why = width and self._account.why(standing.task.id)
        return f"{entry}: {self._message(why, width)}\n" if why else f"{entry}\n"

    def _name(self, task_id: TaskId, width: int) -> str:
        standing = self._account.standings.get(task_id)
        subject = self._text(standing.task.subject, _BRIEF) if standing and width else ""
        return f"**{self._text(task_id)}** {subject}".strip()

    def _message(self, message: str, width: int) -> str:
        return self._text(NAMED_LOG.sub("", message), max(width, _BRIEF))


def _fitted(entries: Sequence[Entry], room: int) -> str:
    """Return a list in at most `room` bytes: with shorter entries, and then with fewer."""
    for width in _WIDTHS:
        lines, size = [], 1
        for entry in entries:
            lines.append(entry(width))
            if (size := size + _size(lines[-1])) > room:
                break
        else:
            return "".join(lines) + "\n" * bool(lines)
    note = "- There is no room for {:,} more. The HTML report lists them all.\n\n"
    while lines and size + len(note) + 10 > room:
        size -= _size(lines.pop())
    return "".join(lines) + note.format(len(entries) - len(lines))


def _size(text: str) -> int:
    return len(text.encode())

"""Reads a task's ID and subject from a heading."""

import re
from typing import NamedTuple

from planwave.graph.regex import regex

LABEL = r"(?i:task|step|ticket|story|tarefa|tarea|tâche|aufgabe|задача|任务|任務|タスク|작업)"
"""The word before the number in `Task 3`."""

_ID = (
    r"(?:[A-Za-z]{1,12}+[._-]){0,3}[A-Za-z]{0,12}+\d{1,9}+[A-Za-z]{0,2}+"
    r"(?:[._-]?+\d{1,9}+[A-Za-z]{0,2}+|[._-][A-Za-z]{1,2}+\d{0,9}+){0,6}(?![A-Za-z0-9])"
)
WORD = r"[A-Za-z0-9]++(?:[._-][A-Za-z0-9]++)*+"
"""Anything that could be an ID."""
HYPHENS = str.maketrans("\u2010\u2011\u2212", "---")
"""Translates the characters that look like a hyphen to the ASCII one."""

NO_MARK = " <!-- no status mark -->"
"""Ends a heading whose subject would otherwise call its task done or deferred."""

_TICK = "[✅✔✓☑]\ufe0f?"
_DONE_WORD = r"(?i:done|completed?)"
_CLOSING_MARK = regex(
    rf"(?:^| )(?:[-–—] )?(?:{_TICK}(?: ?\**[(\[]?{_DONE_WORD}[)\]]?\**)?(?: \([^()]*\))?"
    rf"|\**[(\[](?:{_TICK} ?)?{_DONE_WORD}[)\]]\**|(?<=[-–—] )\**(?:DONE|COMPLETED?)\**)$|{_TICK}$"
)
_SHELF_WORD = r"CANCEL+ED|SKIPPED|DEFERRED"
_SHELF_MARK = regex(rf" (?:\**[(\[]((?i:{_SHELF_WORD}))[)\]]|(?<=[-–—] )\**({_SHELF_WORD}))\**$")
_CHAPTER = regex(r"\d[\d.]{0,12}+\)?\s++(?=\W{0,4}+(?:T-?|Task )\d[\w.-]*+\W{0,2}?\s?[:—–-])")
_OPENING_MARK = regex(rf"{_TICK} ?")
_LEAD = r"(?P<lead>[^\w\[]*+(?:\[(?P<box>[ xX~>/-])\])?\W*+)"
_CLOSERS = r"[*_`~\]]*+"
_SEPARATOR = rf"{_CLOSERS}\s*+(?:(?P<separator>[:：.)·|]|[-–—]++){_CLOSERS})?\s*+"
_NUMBERED = regex(
    rf"{_LEAD}(?:(?P<label>{LABEL})(?:\s++\#?|\#|(?<=[^ -~])))?"
    rf"(?P<id>{_ID}|(?(label)[A-Z]\b|(?!))){_SEPARATOR}"
)
_SLUG = regex(rf"{_LEAD}(?P<label>)(?P<id>{WORD}){_CLOSERS}(?P<separator>:){_CLOSERS}\s*+")
_NOT_A_LETTER = regex("[^A-Za-z]")
_RANGE = regex(
    rf"{_LEAD}(?:{LABEL}s?\s++)?(?P<prefix>[A-Za-z_]++[.-]?)\d[\w.]{{0,20}}?\s*+"
    r"(?:[-–—,&+/]|\.\.\.?|to\b|through\b|and\b)\s*+(?P=prefix)\d[\w.]*+\s*+(?:[:：–—-]|$)"
)


class TaskHeading(NamedTuple):
    id: str
    subject: str
    label: str
    """The word before the ID, such as `Task` in `Task 3`."""
    separated: bool
    numbered: bool
    box: str | None
    """What is in the leading checkbox, if there is one."""
    marks: tuple[str, ...]
    """The other marks that call the task done: a tick before or after the subject, or `(done)`."""
    struck: bool
    family: str
    """What the IDs of one series share: `T` for `T1`, `T2.1` and `T3a`."""
    literal: bool = False
    """Whether the heading ends with `NO_MARK`, so that nothing in its subject is a status mark."""

    @property
    def ticked(self) -> bool:
        return self.box in ("x", "X") or bool(self.marks)

    @property
    def shelved(self) -> str:
        """Why the heading keeps its task from running, or ""."""
        if not self.literal and (mark := _SHELF_MARK.search(self.subject[-20:])):
            return (mark[1] or mark[2]).lower()
        return "struck out" if self.struck else ""


def read_heading(text: str) -> TaskHeading | None:
    if chapter := _CHAPTER.match(text):  # In `2.1 T4: Name`, the ID is T4.
        text = text[chapter.end() :]
    typed = text if text.isascii() else text.translate(HYPHENS)
    numbered, slug = _NUMBERED.match(typed), _SLUG.match(typed)
    match = slug if slug and not (numbered and numbered["id"] == slug["id"]) else numbered
    if match is None or len(match["id"]) > 64 or names_several(typed):
        return None
    literal = text.endswith(NO_MARK)
    subject = text[match.end() :].removesuffix(NO_MARK).strip()
    for mark in ("**", "~~"):
        if mark in match["lead"] and mark not in text[match.end("id") : match.end()]:
            subject = subject.replace(mark, "", 1)
    marked = "" if literal else subject
    marks = (
        _OPENING_MARK.search(match["lead"]) or _OPENING_MARK.match(marked),
        _CLOSING_MARK.search(marked, max(0, len(marked) - 60)),
    )
    label = match["label"] or ""
    return TaskHeading(
        match["id"],
        subject,
        label,
        separated=bool(match["separator"] or not subject),
        numbered=match is numbered,
        box=match["box"],
        marks=tuple(mark[0] for mark in marks if mark),
        struck="~~" in match["lead"] or (marked[:2] == "~~" == marked[3:][-2:]),
        family=label.lower() or _NOT_A_LETTER.split(match["id"], maxsplit=1)[0].upper(),
        literal=literal,
    )


def names_several(text: str) -> bool:
    """Whether a heading names several tasks, like `T6-T8: Tests`, and so defines none."""
    return bool(_RANGE.match(text))


def natural_key(task_id: str) -> tuple[tuple[int, int, str], ...]:
    """Return a sort key that puts `T2` before `T2a`, `T2.1` and `T10`."""
    parts = re.findall(r"\d{1,18}|[^\W\d_]+", task_id.upper())
    return tuple((1, int(part), "") if part.isdecimal() else (0, 0, part) for part in parts)

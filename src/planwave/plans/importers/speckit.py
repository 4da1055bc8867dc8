"""spec-kit's `tasks.md`: a checklist in phases, whose order is most of its graph."""

import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import permutations

from planwave.graph.regex import regex
from planwave.graph.task import Status, Task, TaskId
from planwave.graph.text import listed, one_line
from planwave.plans.importers.draft import Draft, labelled, paragraphs
from planwave.plans.markdown.dependencies import read_dependencies
from planwave.plans.markdown.ids import Ids, UnclearError
from planwave.plans.markdown.outline import outline, split_lines
from planwave.plans.values import as_code_span

_ID = r"T-?\d{1,9}+[A-Za-z]{0,2}+(?:\.\d{1,9}+|-\d{1,2}+(?!\d)|-?[a-z]\b)?+(?!\w)"
_BOX = r"(?P<indent>[ \t]*+)(?:[-*+]|\d{1,4}[.)])[ \t]++\[(?P<box>[^\[\]]?)\][ \t]++"
_TASK = regex(rf"{_BOX}(?P<lead>(?:\[\w{{1,8}}\] ++|[*~`\[])*+)(?P<id>{_ID})[*`\]:.]*+")
_TAGS = regex(r"(?:\s*+\**+\[[\w ,+/-]{1,30}\]\**+(?!\())*+[\s:–—-]*+")
_BETWEEN = r"(?: \([^()]{0,80}\)(?=,| and\b))?(?:[\s,&+/–—*`-]|and\b|through\b|to\b){1,12}+"
_IDS = rf"\b{_ID}(?:{_BETWEEN}{_ID}){{0,200}}+"
_WAITS = (
    r"(?i:(?:depends?(?: on|_on)?|dependencies|deps?|blocked by|requires|needs|after|waits for)"
    r"[\s:*`\[]{1,6}+(?:(?:the )?completion of )?(?:tasks? )?)"
)
_OWN_NOTE = regex(rf"(?<!not )(?<!n't )(?<!no )\b{_WAITS}({_IDS})")
_GLOSS = r"[*`]*+(?: \([^()]{0,80}\))?(?::\**+)?\s++(?:(?:is|are) )?"
_WAITER_FIRST = regex(rf"({_IDS}){_GLOSS}(?={_WAITS}({_IDS}))")
_BLOCKER_FIRST = regex(
    rf"({_IDS}){_GLOSS}(?=(?:(?:must \w+ (?:\w+ )?)?before|blocks?)\s++[*`]*+({_IDS}))"
)
_ARROW = regex(rf"({_IDS}){_GLOSS}(?=(?:→|-+>)\s++[*`]*+({_IDS}))")
_BESIDE = regex(r"(?i)parallel|independent|alongside|\bnot\b|n't\b")
_STARTS_WITH_ID = regex(rf"\W*+({_ID})")
_PHASE = regex(r"(?i)\W*+phase\s++\d")
_TEST_NOTE = regex(r"(?i)\W*+(?:independent test|checkpoint|verification|exit criteria)")
_PATH = regex(r"(?<![^\s`(\"'*])[\w.@$][\w./@$*+\[\]()-]{0,300}+")
_FILE_NAME = regex(
    r"(?i)(?:.+\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|cs|cpp|c|h|php|sql|sh|md|json|toml|"
    r"ya?ml|ini|cfg|txt|html|css|vue|mod)|Makefile|Dockerfile|\.gitignore|\.env[\w.]*)"
)
_NOT_EDITED = regex(
    r"(?:spec|plan|research|data-model|quickstart|tasks)\.md|contracts/.*\.(?:md|ya?ml|json)|"
    r"(?:Node|Next|Vue|Nuxt|React|Express|Chart|Three)\.js"
)


@dataclass(slots=True)
class _Phase:
    title: str = ""
    context: list[str] = field(default_factory=list)
    test_notes: list[str] = field(default_factory=list)
    steps: list[list[TaskId]] = field(default_factory=list)
    """Each step is one task, or several that run side by side."""


def is_checklist(text: str) -> bool:
    return any(map(_TASK.match, split_lines(text)))


def read(file: str, text: str) -> Draft:
    return _Reader(Draft(file, "spec-kit"), split_lines(text)).read()


class _Reader:
    def __init__(self, draft: Draft, lines: list[str]) -> None:
        self._draft = draft
        self._shape = outline(lines, front_matter=True)
        self._lines = [line.rstrip() for line in lines]
        self._phases = [_Phase()]
        self._prose: list[str] = []
        self._linked: dict[TaskId, list[str]] = defaultdict(list)
        """By arrows. People draw those both ways, so they only confirm the order."""

    def read(self) -> Draft:
        self._read_phases()
        draft = self._draft
        ids = Ids(map(str, draft.tasks))
        for task in draft.tasks.values():
            for note in _OWN_NOTE.finditer(task.description):
                task.depends_on.extend(self._named(note[1], ids))
        for line in self._prose:
            for arrow in _ARROW.finditer(line):
                for left, right in permutations(map(ids.mentioned, arrow.groups())):
                    for each in left:
                        self._linked[each] += right
            pairs = [(m[1], m[2]) for m in _WAITER_FIRST.finditer(line)]
            for waiters, blockers in pairs + [(m[2], m[1]) for m in _BLOCKER_FIRST.finditer(line)]:
                for waiter in filter(draft.tasks.__contains__, self._named(waiters, ids)):
                    draft.tasks[waiter].depends_on.extend(self._named(blockers, ids))
        before: list[TaskId] = []
        for phase in self._phases:
            for step in phase.steps:
                for task_id in step:
                    draft.imply(task_id, before)
                self._order_within(step, ids)
                before = [each for each in step if not draft.tasks[each].shelved] or before
            self._describe(phase)
        self._note_undefined(ids)
        if others := [f'"{p.title}"' for p in self._phases[1:] if not p.steps and p.context]:
            draft.notes.append(f"sections without tasks stay in the source: {', '.join(others)}")
        return draft

    def _order_within(self, step: list[TaskId], ids: Ids) -> None:
        """`[P]` does not show that two tasks are independent if one of them names the other."""
        earlier: set[TaskId] = set()
        for task_id in step:
            text = self._draft.tasks[task_id].description
            named = [] if _BESIDE.search(text) else ids.mentioned(text)
            self._draft.imply(task_id, filter(earlier.__contains__, named + self._linked[task_id]))
            earlier.add(task_id)

    def _note_undefined(self, ids: Ids) -> None:
        lines = [*(heading.text for heading in self._shape.headings), *self._prose]
        starts = (match[1] for line in lines if (match := _STARTS_WITH_ID.match(line)))
        if undefined := dict.fromkeys(e for e in starts if not ids.mentioned(e)):
            self._draft.notes.append(f"no checkbox line defines {listed(undefined)}: left out")

    def _named(self, text: str, ids: Ids) -> list[str]:
        try:
            return read_dependencies(text.replace("*", ""), "", ids).ids
        except UnclearError as error:
            self._draft.notes.append(f'the note on "{one_line(text, 60)}" is left out: {error}')
            return []

    def _read_phases(self) -> None:
        headings = {heading.line: heading for heading in self._shape.headings}
        at, side_by_side, testing = 0, False, False
        while at < len(self._lines):
            line, phase, quoted = self._lines[at], self._phases[-1], at in self._shape.quoted
            heading = headings.get(at)
            if not quoted and (match := _TASK.match(line)) and not self._only_mentions(match):
                task_id = self._free_id(match["id"], at)
                at, parallel = self._add_task(task_id, at, match)
                if not (parallel and side_by_side):
                    phase.steps.append([])
                phase.steps[-1].append(task_id)
                side_by_side, testing = parallel, False
                continue
            if heading and heading.level == 1 and not self._draft.title:
                self._draft.title = heading.text
            elif heading and (heading.level <= 2 or _PHASE.match(heading.text)):
                self._phases.append(_Phase(heading.text))
                side_by_side = testing = False
            elif quoted or line.strip("-*_ "):
                # A heading or a label ends a group: `[P]` tests come before `[P]` code.
                side_by_side = side_by_side and quoted
                testing = bool(_TEST_NOTE.match(line)) or (testing and not heading)
                if testing:
                    phase.test_notes.append(heading.text if heading else line)
                elif not phase.steps and not heading:
                    phase.context.append(line)
                elif re.match(_BOX, line) and not quoted:
                    self._draft.notes.append(f"line {at + 1} has no task ID, and is left out")
                if not quoted:
                    self._prose.append(line)
            at += 1

    def _only_mentions(self, match: re.Match[str]) -> bool:
        """A closing checklist, as in `- [ ] T001-T005 pass`, defines no task."""
        return bool(re.match(rf"\s?[-–]\s?{_ID}", match.string[match.end("id") :]))

    def _free_id(self, wanted: str, at: int) -> str:
        """Tasks that were added later often repeat a number."""
        if wanted not in self._draft.tasks:
            return wanted
        task_id = f"{wanted}_{at + 1}"
        self._draft.notes.append(f"{wanted} is used again at line {at + 1}, and is {task_id} there")
        return task_id

    def _add_task(self, task_id: str, at: int, match: re.Match[str]) -> tuple[int, bool]:
        """Says where the task's lines end, and whether it is marked `[P]`."""
        stop = at + 1
        for below in range(at + 1, len(self._lines)):
            if not (line := self._lines[below]):
                continue
            nested = len(line) - len(line.lstrip()) > len(match["indent"])
            if not nested or (_TASK.match(line) and below not in self._shape.quoted):
                break
            stop = below + 1
        rest = match.string[match.end() :].removeprefix("~~")
        tags = _TAGS.match(rest)
        assert tags is not None
        first = rest[tags.end() :]
        more = textwrap.dedent("\n".join(self._lines[at + 1 : stop]))
        done = match["box"] in ("x", "X", "✓", "✔", "✅")
        task = Task(
            task_id,
            _subject(first),
            f"{first}\n{more}".strip(),
            Status.COMPLETED if done else Status.PENDING,
            shelved="cancelled" if "~~" in match["lead"] and not done else "",
            location=", ".join(map(as_code_span, _paths(f"{first}\n{more}"))),
        )
        self._draft.add(task, at + 1)
        return stop, "[P]" in match["lead"] + tags[0]

    def _describe(self, phase: _Phase) -> None:
        tasks = self._draft.tasks
        context = "\n".join(phase.context)
        if not phase.title:
            self._draft.overview, context = context, ""
        for each in (task_id for step in phase.steps for task_id in step):
            part_of = f"Part of {phase.title}\n{context[:2000]}" if phase.title else ""
            description = paragraphs(tasks[each].description, part_of)
            tasks[each] = tasks[each]._replace(description=description)
        if phase.steps:
            # The label makes it prose, so that commands meant for a person are never run.
            notes = labelled("At the end of this phase", "\n".join(phase.test_notes))
            last = phase.steps[-1][-1]
            tasks[last] = tasks[last]._replace(validation=notes)


def _subject(text: str) -> str:
    """A long line is cut for the heading. The description holds all of it."""
    if len(text) > 160:
        text = text.partition(" — ")[0]
    return text if len(text) <= 160 else text[:160].rpartition(" ")[0] or text[:160]


def _paths(text: str) -> list[str]:
    found = []
    for word in _PATH.findall(text.replace("\\_", "_")):
        path = word.rstrip(".").removeprefix("./")
        path = path.rstrip(")") if path.count(")") > path.count("(") else path
        nested = "/" in path and re.search(r"(?:/|/\*+|\.[a-z]\w{0,7})$", path)
        if (nested or _FILE_NAME.fullmatch(path)) and not _NOT_EDITED.fullmatch(path):
            found.append(path)
    return list(dict.fromkeys(found))

"""Tasks that are headings: which headings name work, and how a section says that it is done."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.plans import values
from planwave.plans.items.base import Item
from planwave.plans.items.commands import named_checks
from planwave.plans.items.labels import heads_manual_work, is_manual, label_of
from planwave.plans.items.paths import named_paths
from planwave.plans.items.source import Box, Source, Splice, without_box
from planwave.plans.markdown.fields import Field, read_fields
from planwave.plans.markdown.outline import Heading

TASK_WORD = (
    r"task|step|tarefa|tarea|tâche|aufgabe|passo|paso|schritt|krok|zadanie|stap|langkah|adım|"
    r"bước|задача|завдання|шаг|крок|任务|任務|步骤|步驟|タスク|ステップ|작업"
)
PHASE_WORD = (
    r"phase|stage|milestone|fase|faza|etapa|étape|etap|tappa|hito|meilenstein|tahap|aşama|"
    r"giai đoạn|фаза|этап|етап|阶段|階段|里程碑|フェーズ|단계"
)
NUMBER = (
    r"\d{1,4}+[a-z]?+(?:\.\d{1,4}+[a-z]?+|-\d{1,3}+(?=[:：]))*+(?![a-z\d])"
    r"|(?-i:[A-Z]\.?\d{1,3}+(?:\.\d++)*+|[A-Z]|[IVX]++)\b|[一二三四五六七八九十]++"
)
_DONE = (
    r"(?:[✅✔✓☑]\ufe0f?+(?: ?\**+[(\[]?(?:done|completed?)\b[)\]]?\**+)?|\[x\]"
    r"|\**+[(\[（](?:✅ ?)?(?:done|completed?|finished|implemented|已?完成|完了)"
    r"(?: ?✅|[ ,:—–-]++\d[^()\[\]]*+)?[)\]）]\**+"
    r"|(?:[-–—:] )?\**+(?<!not )(?<!\bto )(?<!\bas )(?<!\bis )(?<!\bor )(?<!and )"
    r"(?<!\bon )(?<!the )(?<!when )(?<!state )(?<!status )\b(?-i:DONE|COMPLETED?)\b\**+"
    r"|[-–—] (?:done|completed?)\W*+$)"
)
_DONE_MARK = regex(rf"(?i) ?{_DONE}")
_BEFORE_THE_TITLE = regex(r"\W*+(?:[^\W\d]++\W{0,2}+\w[\w.]{0,9}+\W*+)?")
_AFTER_THE_TITLE = regex(r"(?:\([^()]*+\)|\[[^\[\]]*+\]|[\W\d]|[A-Z]{2,}+\b)*+")
_IN_PART = regex(
    r"(?i)\b(?:partial(?:ly)?|mostly|nearly|almost|in progress|\d\d?%)\W*+(?:done|complete|$)"
)
_SHELVED = regex(
    r"(?i)(?:[(\[]|[-–—] )\W*+(cancel+ed|skipped|deferred|dropped|postponed)"
    r"(?:\s*+[-–—:,][^()\[\]]*+)?[)\]]?\W*+$"
)
_MANUAL_LABEL = regex(r"(?i)[\W\d]*+manual(?: \(.*)?")
_OTHER_MARK = regex(r" ?(?:\[[ ~>/-]\]|[⬜☐🔲⏳🚧🔄]\ufe0f?)")
_WORK = regex(
    rf"(?i)(?:\d[\d.]*+\)?\s)?[\W_]*+(?:(?P<task>{TASK_WORD})|{PHASE_WORD})"
    rf"[\s#-]*+(?P<number>{NUMBER})[*_]*+\s*+(?P<separator>[:：.)·|、]|[-–—]++)?[*_]*+\s*+"
)


class Work(NamedTuple):
    """A heading such as `Task 3: name` or `Phase 1`."""

    heading: Heading
    is_task: bool
    """True for `Task` and `Step`, and False for `Phase`, `Stage` and `Milestone`."""
    word: str
    number: str
    title: str
    separated: bool


def unmarked(text: str) -> str:
    """A heading's text without the marks that tell its status."""
    for mark in reversed(_done_marks(text)):
        text = text[: mark.start()] + text[mark.end() :]
    return " ".join(_OTHER_MARK.sub("", text).split())


def _done_marks(text: str) -> list[re.Match[str]]:
    """The marks before and after a heading's title. One inside it is a part of the title."""
    return [
        mark
        for mark in _DONE_MARK.finditer(text[:1000])
        if _AFTER_THE_TITLE.fullmatch(text, mark.end())
        or (_BEFORE_THE_TITLE.fullmatch(text, 0, mark.start()) and not mark[0][-1].isalpha())
    ]


def shelf_word(heading: Heading) -> str:
    """The word by which a heading puts its work off, such as "deferred"; or ""."""
    mark = _SHELVED.search(heading.text[-200:])
    return mark[1].lower() if mark else "struck out" * heading.text.startswith("~~")


def own_status(source: Source, lines: range) -> tuple[Status, str]:
    """What a section's `Status:` line says, and its word for work that is put off."""
    field = _status_field(source, lines)
    return (field and values.read_status(_value(source, field))) or (Status.PENDING, "")


def says_done(heading: Heading) -> bool:
    return bool(_done_marks(heading.text) and not _IN_PART.search(heading.text[:1000]))


def work_of(heading: Heading) -> Work | None:
    text = unmarked(heading.text)
    if (match := _WORK.match(text)) is None:
        return None
    title = text[match.end() :]
    for mark in ("**", "~~"):
        title = "".join(title.rsplit(mark, title.count(mark) % 2))
    word, separated = (match["task"] or "").lower(), bool(match["separator"])
    return Work(heading, bool(word), word, match["number"], title.strip() or text, separated)


def works_in(headings: Sequence[Heading]) -> list[Work]:
    return [work for each in headings if (work := work_of(each))]


def is_under_task_heading(source: Source, line: int) -> bool:
    return any(work.is_task for work in works_in(source.above(line)))


def section_item(
    source: Source,
    heading: Heading,
    task_id: str,
    title: str,
    *,
    stop: int = 0,
    manual: bool = False,
    needs_expected: bool = False,
    deciding: range | None = None,
) -> Item:
    """The task of a heading, with the boxes below it as its steps.

    `deciding` holds the boxes and the checks that say whether it is done, if not all of them do.
    """
    lines = range(heading.line, stop or source.section(heading).stop)
    manual = is_manual(source.prose(lines), default=manual)
    by_hand = [] if manual else manual_boxes(source, lines)
    steps = [box for box in source.boxes_in(lines) if box not in by_hand]
    telling = [box for box in steps if box.line in (deciding or lines)]
    field = _status_field(source, lines)
    status, shelved = own_status(source, lines)
    if says_done(heading) or (telling and all(box.done for box in telling)):
        status = Status.COMPLETED
    body = [source.lines[at].rstrip() for at in lines[1:]]
    asked = [
        without_box(e)
        for at, e in enumerate(body, lines.start + 1)
        if not field or at != field.start
    ]
    return Item(
        task_id,
        title,
        lines,
        status,
        partial(_marks, source, heading, steps, field, status),
        text=_trimmed(body),
        description=_trimmed(asked),
        steps=steps,
        files=_files(source, lines),
        checks=named_checks(
            source,
            range(deciding.start - 1, deciding.stop) if deciding else lines,
            needs_expected=needs_expected,
        ),
        shelved=shelved or shelf_word(heading),
        manual=manual,
        manual_steps=by_hand,
    )


def _trimmed(lines: list[str]) -> str:
    """Without the blank lines and rules at either end."""
    kept = [at for at, line in enumerate(lines) if line.strip("-=*_ ")]
    return "\n".join(lines[kept[0] : kept[-1] + 1]) if kept else ""


def _value(source: Source, field: Field) -> str:
    return source.lines[field.start][field.value_column : field.value_end].strip()


def _status_field(source: Source, lines: range) -> Field | None:
    """The task's own `Status:` line. A list of an object's fields may have a `status` too."""
    stop = min(source.next_heading(lines.start), lines.stop)
    for field in read_fields(source.lines, range(lines.start + 1, lines.stop), source.quoted):
        if (
            field.key != "status"
            or field.indent.strip("> ")
            or len(field.indent) > 2 * (">" in field.indent)
        ):
            continue
        labelled = "*" in field.opening or not (
            field.bullet or field.opening or field.name.islower()
        )
        own = (field.start < stop and labelled) or field.opening.startswith("#")
        if own and (value := _value(source, field)) and values.read_status(value):
            return field
    return None


def manual_boxes(source: Source, lines: range) -> list[Box]:
    """The boxes under a label that starts with `Manual`, and those that start so themselves."""
    boxes = {box.line: box for box in source.boxes_in(lines)}
    found: list[Box] = []
    label, level = "", 0
    for at in lines[1:] if boxes else ():
        line = source.lines[at]
        if at in boxes:
            if label or boxes[at].parent in found or heads_manual_work(boxes[at].text):
                found.append(boxes[at])
        elif at not in source.quoted and (new := label_of(line)) is not None:
            depth = len(line) - len(line.lstrip("#")) or 7
            if not label or depth <= level or "automat" in new.lower():
                label, level = (
                    (new, depth)
                    if _MANUAL_LABEL.fullmatch(new) or heads_manual_work(new)
                    else ("", 0)
                )
    return found


def _files(source: Source, lines: range) -> list[str]:
    """The paths under labels like `Files`, or without such a label, all that the text names."""
    fields = read_fields(source.lines, lines[1:], source.quoted)
    labelled = [each for each in fields if each.key in ("file_list", "location")]
    listed = named_paths(line for f in labelled for line in source.prose(range(f.start, f.stop)))
    return listed or named_paths(source.prose(lines))


def _marks(
    source: Source,
    heading: Heading,
    steps: Sequence[Box],
    field: Field | None,
    old: Status,
    new: Status,
) -> list[Splice]:
    done = new is Status.COMPLETED
    if old is not Status.COMPLETED and not done and (new is Status.IN_PROGRESS or old is new):
        return []
    start, line = source.starts[heading.line], source.lines[heading.line]
    splices = []
    if done or old is Status.COMPLETED:
        splices += [e.set((source.tick or "x") if done else " ") for e in steps if e.done != done]
    for mark in re.finditer(r"\[ \]", line) if done else _done_marks(line):
        text = "[x]" if done else mark[0][:-3] + "[ ]" if mark[0].lower().endswith("[x]") else ""
        splices.append(Splice(start + mark.start(), start + mark.end(), text))
    if field:
        value = _value(source, field)
        at = source.starts[field.start] + source.lines[field.start].index(value, field.value_column)
        if (values.read_status(value) or (None,))[0] is not (new if done else Status.PENDING):
            splices.append(Splice(at, at + len(value), "Completed" if done else "Not Completed"))
    elif done and old is not Status.COMPLETED and not splices:
        splices.append(_new_status(source, heading))
    return splices


def _new_status(source: Source, heading: Heading) -> Splice:
    """planwave's own `status` field, for a section that has nothing else to mark."""
    last = heading.line + (not source.lines[heading.line].lstrip().startswith("#"))
    at = source.starts[last] + len(source.lines[last])
    apart = "".join(source.lines[last + 1 : last + 2]).lstrip()[:2] in ("", "- ")
    return Splice(at, at, f"{source.newline}- **status**: Completed{source.newline * (not apart)}")

"""Changes a task's fields in that task's own spelling, and leaves every other byte alone."""

from dataclasses import replace

from planwave.graph.errors import RefusedError
from planwave.graph.task import RUN_NOTE, Patch, Status, TaskId
from planwave.graph.text import one_line, printable
from planwave.plans import values
from planwave.plans.markdown import blocks
from planwave.plans.markdown.dependencies import read_dependencies
from planwave.plans.markdown.fields import TAKES_FENCE, Field, escaped_on_line
from planwave.plans.markdown.ids import Ids, UnclearError
from planwave.plans.markdown.outline import line_end
from planwave.plans.markdown.sections import Section, task_section

_STANDARD = Field("", "", 0, 0, "", "- ", "**", "**:", 0)


class SectionWriter:
    def __init__(self, section: Section, ids: Ids, newline: str) -> None:
        self.section = section
        self._id = section.heading.id
        self._ids = ids
        self._newline = line_end(section.lines[0]) or newline

    def apply(self, patch: Patch) -> Section:
        for key, value in patch.given().items():
            if key == "subject":
                self._set_subject(one_line(value))
            elif key == "status":
                self._set_status(value, failed=bool(patch.failed))
            elif key == "depends_on":
                self._set(key, self._dependency_list(value))
            elif key == "log_entry":
                self._add_to_log(one_line(value))
            elif key == "shelved":
                self._set("status", value.capitalize())
            elif key != "failed":
                self._set(key, blocks.spelled(key, value))
        return self.section

    def _splice(self, start: int, stop: int, new: list[str]) -> None:
        lines = list(self.section.lines)
        ended = [line + self._newline for line in new]
        # The last line keeps the ending that it had, which at the end of a file may be none.
        if stop > start and ended:
            ended[-1] = new[-1] + line_end(lines[stop - 1])
        elif stop == len(lines) and not line_end(lines[-1]) and ended:
            lines[-1] += self._newline
            ended[-1] = new[-1]
        lines[start:stop] = ended
        self.section = task_section(lines)

    def _set(self, key: str, text: str) -> None:
        field, text = self.section.first(key), printable(text).strip()
        if field is None and not text:
            return
        if field is None:
            self._add(key, text)
        elif field.text(self.section.lines) != text:
            self._replace(field, text)
        if (written := self.section.first(key)) and not text and self.section.text(key):
            self._splice(written.start, written.start + 1, [])  # Empty, it claims what is below.
        elif written is None:
            raise RefusedError(
                f"cannot write `{key}` of {self._id}, as Markdown would not read it as a field; "
                f"close any open code fence or comment in that task"
            )

    def _replace(self, field: Field, text: str) -> None:
        on_first_line = self.section.lines[field.start][field.value_column :].strip()
        keeps_notes = field.key == "status" and on_first_line
        stop = field.start + 1 if keeps_notes else field.stop
        self._splice(field.start, stop, self._respelled(field, text))

    def _respelled(self, field: Field, text: str) -> list[str]:
        line = self.section.lines[field.start].rstrip("\r\n")
        label = line[: field.value_column].rstrip()
        if field.value_end is not None:
            value, after = escaped_on_line(field.key, one_line(text)), line[field.value_end :]
            if field.in_table:
                value = f"{value.replace('|', '¦')} "
            elif after.startswith("`"):
                value = value.replace("`", "")
            return [f"{label} {value}{after}"]
        lines = _field_lines(field.key, field, label, text)
        if field.label_alone:
            first = lines[0][len(label) :].strip()
            return [label, *([f"{_margin(field)}{first}"] if first else []), *lines[1:]]
        had_value = bool(line[field.value_column :].strip())
        if had_value and lines[0] != label:
            lines[0] = line[: field.value_column] + lines[0][len(label) + 1 :]
        # Two spaces at the end are a line break, which unbulleted fields depend on.
        if had_value or line.endswith("  "):
            lines[0] += line[len(line.rstrip()) :]
        return lines

    def _add(self, key: str, text: str) -> None:
        unrelated = self.section.unrelated_fields()
        known = [
            field for field in self.section.fields if field.key and field.start not in unrelated
        ]
        earlier = blocks.ORDER[: blocks.ORDER.index(key)]
        anchors = (
            known if key in ("status", "log", "files") else [f for f in known if f.key in earlier]
        )
        anchor = anchors[-1] if anchors else known[0] if known else None
        like = anchor if anchor and anchor.is_plain else _STANDARD
        if like.bullet[:1].isdigit():
            like = replace(like, bullet="- ")
        name = blocks.name_of(key)
        if like.name[:1].isupper():
            name = name.upper() if like.name.isupper() else name.capitalize()
        lines = _field_lines(
            key, like, f"{like.indent}{like.bullet}{like.opening}{name}{like.closing}", text
        )
        if anchor is None:
            at = _heading_height(self.section)
        elif anchor.in_table:
            at = max(field.stop for field in self.section.fields if field.in_table)
            lines.insert(0, "")
        else:
            last_on_line = max(f.stop for f in self.section.fields if f.start == anchor.start)
            at = last_on_line if anchors else anchor.start
        if anchor is None or key in TAKES_FENCE:
            at = _past_fences(self.section, at)
        below = "".join(self.section.lines[at : at + 1])
        stands_apart = not below.strip() or below.lstrip().startswith(("#", "- ", "* "))
        if not stands_apart and not any(field.start == at for field in self.section.fields):
            lines.append("")  # or the text below would become part of the new value
        self._splice(at, at, lines)

    def _set_subject(self, subject: str) -> None:
        old, original = self.section.heading, self.section
        line = self.section.lines[0].rstrip("\r\n")
        before, found, after = line.rpartition(old.subject) if old.subject else ("", "", "")
        if found:
            self._splice(0, 1, [before + subject + after])
        new = self.section.task
        gains_mark = new and (new.ticked > old.ticked or (new.shelved and not old.shelved))
        if new is None or gains_mark or (new.id, new.subject) != (old.id, subject):
            # The heading's own spelling cannot hold this subject, and the standard one can.
            self.section = original
            box = "" if old.box is None else f"[{old.box}] "
            start = f"{'#' * original.level} {box}{old.label and f'{old.label} '}{old.id}: "
            self._splice(0, _heading_height(original), [blocks.heading_line(start, subject)])
        if self.section.heading.ticked != old.ticked and not self.section.text("status"):
            status = Status.COMPLETED if old.ticked else Status.PENDING
            self._set("status", values.STATUS_WORDS[status])

    def _set_status(self, status: Status, *, failed: bool) -> None:
        done = status is Status.COMPLETED
        word = "Blocked" if failed else values.STATUS_WORDS[status]
        written = self.section.text("status")
        # `Completed (commit 1a2b3c)` already says it, and says more.
        if not (done and values.read_status(written) == (status, "")):
            self._set("status", word)
        for other in reversed(self.section.repeats("status")):
            if values.read_status(other.text(self.section.lines)) != (status, ""):
                self._replace(other, word)
        if (flag := self.section.text("done")) and bool(values.read_yes(flag)) != done:
            self._set("done", str(done).lower())
        self._mark_heading(done=done)

    def _mark_heading(self, *, done: bool) -> None:
        """Make the heading's checkbox match, and drop its tick or strike if it is not done."""
        heading = self.section.heading
        old = line = self.section.lines[0].rstrip("\r\n")
        if heading.box is not None and (heading.box in "xX") != done:
            line = line.replace(f"[{heading.box}]", "[x]" if done else "[ ]", 1)
        if not done:
            for mark in heading.marks:
                line = "".join(line.rsplit(mark, 1))
            line = line.replace("~~", "", 2 * heading.struck)
        if line != old:
            self._splice(0, 1, [line])

    def _add_to_log(self, entry: str) -> None:
        field = self.section.first("log")
        old = field.text(self.section.lines) if field else ""
        stale = old.startswith(RUN_NOTE) and "\n" not in old
        if field is None or stale or values.is_nothing(old) or one_line(old) in entry:
            self._set("log", entry)
        elif field.value_end is not None:
            self._set("log", f"{old.partition(f'; {RUN_NOTE}')[0]}; {entry}")
        else:
            replaced = self.section.lines[field.stop - 1].lstrip().startswith(f"- {RUN_NOTE}")
            is_new = entry not in one_line(old) or (replaced and entry.startswith(RUN_NOTE))
            line = blocks.field_lines("log", "", f"x\n- {entry}", _margin(field) or "  ")[1]
            self._splice(field.stop - replaced, field.stop, [line] * is_new)

    def _dependency_list(self, wanted: list[TaskId]) -> str:
        old = self.section.text("depends_on")
        remarks = [
            f"({remark})"
            for remark in read_dependencies(old, self._id, self._ids).remarks
            if self._can_keep_remark(remark, wanted)
        ]
        names = ", ".join(map(str, wanted))
        if not old or old.lstrip("`").startswith("["):
            names = f"`[{names}]`" if old.startswith("`") else f"[{names}]"
        return " ".join([names or "none", *remarks])

    def _can_keep_remark(self, remark: str, wanted: list[TaskId]) -> bool:
        """Whether a remark can stay, which it cannot if it would bring back a removed edge."""
        try:
            text = f"{blocks.spelled('depends_on', wanted)} ({remark})"
            return read_dependencies(text, self._id, self._ids).ids == wanted
        except UnclearError:
            return False


def _past_fences(section: Section, at: int) -> int:
    for below in range(at, len(section.lines)):
        if below in section.quoted:
            at = below + 1
        elif section.lines[below].strip():
            break
    return at


def _heading_height(section: Section) -> int:
    return 1 if section.lines[0].lstrip().startswith("#") else 2


def _margin(field: Field) -> str:
    if field.opening.startswith("#"):
        return ""
    return field.indent.replace(">", " ") + " " * max(2, len(field.bullet.expandtabs(4)))


def _field_lines(key: str, like: Field, label: str, text: str) -> list[str]:
    return blocks.field_lines(key, label, text, _margin(like) or "  ", in_list=bool(like.bullet))

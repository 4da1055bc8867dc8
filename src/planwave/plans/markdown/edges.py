"""Finds what a task waits for, and every other place in its section that says so."""

from collections.abc import Callable, Iterator
from typing import Protocol

from planwave.graph.regex import regex
from planwave.graph.task import TaskId
from planwave.plans.markdown import dependency_notes
from planwave.plans.markdown.dependencies import read_dependencies
from planwave.plans.markdown.fields import Field, field_at, misspelled_key
from planwave.plans.markdown.headings import LABEL
from planwave.plans.markdown.ids import Ids, UnclearError
from planwave.plans.markdown.sections import Section, is_standard

LIST_THEM = "list the IDs, as in `- **depends_on**: [T1, T2]`"
_SAYS = (
    r"depends?[ _]on|blocked[ _]?by|"
    r"(?:dependencies|deps|depends)(?=\W{0,2}:|\*\*|\ ?\([^()]{1,30}\)\W{0,2}:)"
)
SPEAKS_OF_EDGES = regex(rf"(?i)\b(?:{_SAYS}|after|requires|needs)")
_IN_PROSE = regex(rf"(?i)(?<!not )(?<!n't )(?<!no )\b(?:{_SAYS})(.{{1,40}})")
_IN_HEADING = regex(
    rf"(?i)(?:[(\[`]|[|·;,–—] |- )\**(?:{_SAYS}|after|requires|needs)\b[*:\s]*+"
    r"((?:\[[^\[\]]{0,500}+\]|[^()\[\]|`]){1,500}+)"
)
_NUMBERS = regex(r"\[?\d[\d., ]*+\]?")
_NUMBER_AFTER_COLON = regex(r"(?: ?\([^()]*+\))?\W{0,2}:[\s*`\[#]*+(\d++(?:\.\d++)*+)(?! ?\w)")
_ONLY_IDS = regex(
    rf"\W*+(?:(?:{LABEL}s?\s*+)?[A-Za-z_-]{{0,12}}+\d[\w.-]*+\W*+(?:and\s)?){{1,50}}+"
)
_OTHER_RELATION = regex(
    r"(?i)parallel|concurrent|relat|block|enabl|unlock|dependents|see|next|supersed|replac|cover|"
    r"conflict|follow|parent|child|subtask| by|before|feeds|downstream|story|epic|并行|並列"
)
_BARE_ITEM = regex(r"\s*+[-*+]\s++\W*+([\w.-]++)\W*+")
_FIRST_WORD = regex(r"\W*+(?:\d{1,3}[.)]\s\W*+)?((?i:task\s)?[\w.-]++)")


class Complain(Protocol):
    def __call__(self, at: int, cause: str, fix: str, *, warning: bool = False) -> None: ...


class EdgeReader:
    def __init__(self, section: Section, ids: Ids, complain: Complain) -> None:
        self._section = section
        self._id = section.heading.id
        self._ids = ids
        self._complain = complain

    def read(self) -> list[TaskId]:
        field = self._section.first("depends_on")
        others = [(at, text) for at, text in self._other_lists() if self._names_tasks(text)]
        if field is None:
            found = [each for at, text in others for each in self._read(at, text) or ()]
            if not others and not self._check_prose():
                self._check_unknown_fields()
            return list(dict.fromkeys(found))
        listed = self._read(field.start, field.text(self._section.lines))
        if listed is None:
            return []
        for other in self._section.all("depends_on"):
            if other is not field:
                self._check_second_list(other, listed)
        self._check_list_below(field, listed)
        for at, text in others:
            if named := self._unlisted(text, listed):
                cause = f"this line makes it wait for {named[0]}, but its `depends_on` does not"
                self._complain(at, cause, "only `depends_on` counts, so add it there", warning=True)
        return list(listed)

    def _read(self, at: int, text: str) -> list[str] | None:
        try:
            found = read_dependencies(text, self._id, self._ids)
        except UnclearError as error:
            self._complain(at, f"in its dependencies, {error}", LIST_THEM)
            return None
        for remark in found.remarks:
            if named := self._unlisted(dependency_notes.comes_after(remark), found.ids):
                cause = f'"{remark[:80]}" is only a remark, so it does not wait for {named[0]}'
                self._complain(at, cause, "if it should, add that to the list", warning=True)
        return found.ids

    def _other_lists(self) -> Iterator[tuple[int, str]]:
        """Yield dependency lists outside the field: in the heading, `Requires` or a YAML block."""
        section, lines = self._section, self._section.lines
        if said := _IN_HEADING.search(section.title):
            yield 0, said[1]
        for field in section.all("after"):
            yield field.start, field.text(lines)
        top = next((at for at in range(1, len(lines)) if lines[at].strip()), 0)
        if top in section.quoted and lines[top].strip("`~ \r\n") in ("yaml", "yml"):
            block = _until(top + 1, lambda at: at not in section.quoted or lines[at][0] in "`~")
            for at in block:
                if (found := field_at(at, lines[at])) and found.key == "depends_on":
                    below = _until(at + 1, lambda at: at not in block or ":" in lines[at])
                    found.stop = below.stop
                    yield at, found.text(lines)

    def _names_tasks(self, text: str) -> bool:
        return bool(self._unlisted(text, []) or _NUMBERS.fullmatch(text))

    def _unlisted(self, text: str, listed: list[str]) -> list[str]:
        known = {self._id, *listed}
        return [each for each in self._ids.mentioned(text) if each not in known]

    def _check_second_list(self, other: Field, listed: list[str]) -> None:
        if is_standard(other) or self._unlisted(other.text(self._section.lines), listed):
            fix = (
                "merge the two, or give the task that starts above it a heading like `### T2: name`"
            )
            self._complain(other.start, "a second list of dependencies", fix)

    def _check_list_below(self, field: Field, listed: list[str]) -> None:
        """Report a bullet that was meant to be nested under the field, but is not indented."""
        lines = self._section.lines
        at = _until(field.stop, lambda at: at == len(lines) or not lines[at].isspace()).stop
        below = "".join(lines[at : at + 1])
        if field.text(lines):
            item = _BARE_ITEM.fullmatch(below) if at == field.stop else None
        else:
            item = _FIRST_WORD.match(below)
        if item and (named := self._unlisted(item[1], listed)):
            cause = f"{named[0]} stands below its dependencies, but is not indented as one of them"
            self._complain(at, cause, LIST_THEM)

    def _check_prose(self) -> bool:
        section = self._section
        reports = (*section.all("log"), *section.all("files"))
        skipped = section.quoted.union(*(range(field.start, field.stop) for field in reports))
        for at, line in enumerate(section.lines):
            said = None if at in skipped else _IN_PROSE.search(line)
            number = _NUMBER_AFTER_COLON.match(said[1]) if said else None
            if said and (named := self._unlisted(f"#{number[1]}" if number else said[1], [])):
                cause = f"this line makes it wait for {named[0]}, but it has no `depends_on` field"
                self._complain(at, cause, LIST_THEM)
                return True
        return False

    def _check_unknown_fields(self) -> None:
        """Warn of an unknown field that lists only tasks: it may be `depends_on` translated."""
        for field in self._section.all(""):
            text = field.text(self._section.lines)
            if misspelled_key(field.name) or _OTHER_RELATION.search(field.name):
                continue
            if _ONLY_IDS.fullmatch(text[:500]) and (named := self._unlisted(text, [])):
                cause = f"`{field.name}` names {named[0]}, but is not read as a dependency"
                self._complain(field.start, cause, f"if it is one, {LIST_THEM}", warning=True)


def _until(start: int, ends: Callable[[int], bool]) -> range:
    stop = start
    while not ends(stop):
        stop += 1
    return range(start, stop)

"""Finds fields that stand inside a task but speak of something else: a step, a review, a footer."""

from collections.abc import Container, Iterator
from itertools import pairwise

from planwave.graph.regex import regex
from planwave.plans.markdown.fields import Field, indent_width

_OWN_KEYS = {"depends_on", "touches", "location", "validation", "log", "files"}
"""Fields that show a status in the same group to be the task's own, under any label."""
_OWN_LABEL = regex(
    r"(?i)\W*+(?:task )?(?:status|progress|report|result|execution|implementation|completion|"
    r"outcome|meta|tracking)"
)
_LABEL = regex(r"\s*+(?:\#{1,6}\s.*|\*\*[^*]++\*\*:?)\s*+")
_RULE = regex(r" {0,3}([-*_])(?: ?\1){2,}\s*+")


def unrelated_fields(
    lines: list[str], fields: list[Field], quoted: Container[int]
) -> Iterator[Field]:
    """Yield the fields that are not the task's own. The first always is, to anchor new fields."""
    known = [each for each in fields if each.key]
    groups = [(False, known[:1])]
    for above, field in pairwise(known):
        between = [lines[at] for at in range(above.stop, field.start) if at not in quoted]
        apart = _stands_apart(field, between, above, known[0])
        blanks = {line.isspace() for line in between}
        if (apart and between) or len(blanks) > 1 or _shape(field) != _shape(above):
            groups.append((apart, []))
        groups[-1][1].append(field)
    for apart, group in groups:
        if apart and _OWN_KEYS.isdisjoint(each.key for each in group):
            yield from group


def footer(lines: list[str], fields: list[Field], quoted: Container[int]) -> list[str]:
    """Return the plan's footer: the lines from a horizontal rule below the last task's fields."""
    others = {each.start for each in unrelated_fields(lines, fields, quoted)}
    end = max((each.stop for each in fields if each.key and each.start not in others), default=1)
    rules = (at for at in range(end, len(lines)) if at not in quoted and _RULE.fullmatch(lines[at]))
    rest = lines[next(rules, len(lines)) :]
    return rest if "".join(rest[1:]).strip() else []


def _shape(field: Field) -> tuple[int, bool]:
    return indent_width(field.indent), bool(field.bullet)


def _stands_apart(field: Field, between: list[str], above: Field, first: Field) -> bool:
    if field.label_alone:
        return False
    if field.label_style != above.label_style and any(map(_RULE.fullmatch, between)):
        return True
    if indent_width(field.indent) >= indent_width(first.indent) + 2:
        parent = next((line for line in reversed(between) if not line.isspace()), "")
        return not _OWN_LABEL.match(parent)
    label = _label(between, bulleted=bool(field.bullet or first.bullet))
    return label is not None and not _OWN_LABEL.match(label)


def _label(between: list[str], *, bulleted: bool) -> str | None:
    """Return the subheading or bold line that ends these lines, or is in their last paragraph."""
    filled = [at for at, line in enumerate(between) if not line.isspace()]
    for at in reversed(filled):
        line, opens = between[at], at > 0 and between[at - 1].isspace()
        # Among fields without bullets, `**Notes:**` is only an empty one.
        empty_field = line.rstrip().rstrip("*").endswith(":") and not (bulleted or opens)
        if _LABEL.fullmatch(line) and not empty_field:
            return line
        if opens or between[-1].isspace():
            break
    return None

"""Cursor's `.cursor/plans/NAME.plan.md`: a list of `todos` in YAML front matter."""

from typing import Any

from planwave.graph.problems import unreadable
from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.plans import values
from planwave.plans.items.base import Dialect, Item, Reading
from planwave.plans.items.commands import checks_in_text
from planwave.plans.items.paths import named_paths
from planwave.plans.items.source import Source, Splice

_FRONT_MATTER = regex(r"\s*+---[ \t]*+(?=[\r\n])((?s:.*?)[\r\n])---[ \t]*+(?![^\r\n])")
_TODOS = regex(r"[\r\n]todos:[ \t]*+(?!\[\s*+\])(?s:.*?)(?=[\r\n][^\s#-]|\Z)")
_UNQUOTED = regex(r"(?<=[\r\n])([ -]++content: ++)([^\"'|>\s][^\r\n]*+)")


def recognises(source: Source) -> bool:
    front = _FRONT_MATTER.match(source.text)
    return bool(front and _TODOS.search(front[1]))


def read(source: Source) -> Reading:
    import yaml

    front = _FRONT_MATTER.match(source.text)
    todos = _TODOS.search(source.text, *front.span(1)) if front else None
    if front is None or todos is None:
        return Reading([], "")
    try:
        # These files often lack the quotes that YAML needs around a colon. So only this key is
        # parsed, with each unquoted `content` blanked, and that is then taken from the text.
        masked = _UNQUOTED.sub(lambda match: match[1] + "x" * len(match[2]), todos[0])
        nodes = _fields(yaml.compose(masked, yaml.SafeLoader))["todos"].value
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = source.line_at(todos.start() + (mark.index if mark else 1)) + 1
        why = getattr(error, "problem", None) or str(error).partition("\n")[0]
        cause = f"its todos are not valid YAML: {why}"
        raise unreadable(
            source.file, cause, "indent with spaces, and quote text that holds a colon", line
        ) from None
    about = source.text[front.start(1) : todos.start()].strip()
    overview = "\n".join(f"{about}\n\n{source.text[front.end() :].strip()}".strip().splitlines())
    return Reading([_item(source, node, todos.start()) for node in nodes], overview)


def _fields(node: Any) -> dict[str, Any]:
    """The nodes in a YAML mapping, by key. Anything else has none."""
    is_mapping = getattr(node, "id", "") == "mapping"
    return {str(key.value): value for key, value in node.value} if is_mapping else {}


def _item(source: Source, node: Any, offset: int) -> Item:
    fields = _fields(node)
    texts = {key: each.value for key, each in fields.items() if isinstance(each.value, str)}
    if "content" in texts and not (plain := fields["content"]).style:
        written = source.text[offset + plain.start_mark.index : offset + plain.end_mark.index]
        texts["content"] = " ".join(written.split())
    line = source.line_at(offset + node.start_mark.index if fields else offset + 1)
    if not (texts.get("content") or texts.get("id")) or not texts.get("status"):
        cause = "this todo lacks its `content` or its `status`"
        raise unreadable(source.file, cause, "add that, as the others have it", line + 1)
    content = (texts.get("content") or texts["id"]).strip()
    title, _, rest = content.partition("\n")
    status, shelved = values.read_status(texts["status"]) or (Status.PENDING, "")
    end = offset + fields["status"].end_mark.index - bool(fields["status"].style)
    waits = fields["dependencies"].value if "dependencies" in fields else None
    return Item(
        texts.get("id", ""),
        title,
        range(line, line + 1),
        status,
        lambda new: [Splice(end - len(texts["status"]), end, new.value)],
        text=rest,
        description=rest,
        files=named_paths(content.split("\n")),
        checks=checks_in_text(content),
        shelved=shelved,
        manual=title.lower().startswith("user:") or texts.get("manual") == "true",
        only=[str(each.value) for each in waits] if isinstance(waits, list) else None,
    )


DIALECT = Dialect("cursor", "Cursor", recognises, read, home=r"\.plan\.md$", marks_progress=True)

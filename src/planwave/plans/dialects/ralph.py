"""Ralph's `prd.json`, and the bare lists of home-made loops: stories that pass or do not."""

import json
import re
from functools import partial
from typing import Any

from planwave.graph.problems import unreadable
from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.plans import values
from planwave.plans.items.base import Dialect, Item, Reading
from planwave.plans.items.json_spans import Spanned, read_spanned
from planwave.plans.items.source import Source, Splice

_LISTS = ("userStories", "stories", "user_stories")
_FLAGS = ("passes", "complete", "completed", "done")
_TITLES = ("title", "name", "description")
_DEPENDENCIES = ("dependencies", "dependsOn", "depends_on")
_KEY = regex(rf'"(?:{"|".join(_LISTS + _FLAGS)})"\s*+:')
_NOT_TOLD = {"id", "priority", "status", *_FLAGS, *_DEPENDENCIES}


def recognises(source: Source) -> bool:
    return source.text.lstrip()[:1] in ("{", "[") and bool(_KEY.search(source.text))


def read(source: Source) -> Reading:
    root = read_spanned(source)
    stories, rest = root, {}
    if isinstance(root, dict):
        flagged = (key for key, value in root.items() if _are_stories(value, ("passes",)))
        key = next((each for each in _LISTS if each in root), next(flagged, ""))
        stories, rest = root.get(key), {k: value for k, value in root.items() if k != key}
    elif not _are_stories(root, _FLAGS):
        stories = []
    if not isinstance(stories, list | None) or not all(isinstance(e, dict) for e in stories or ()):
        raise unreadable(source.file, "its stories are not a list of objects", "mend the file")
    flag = next((key for key in _FLAGS for story in stories or () if key in story), "")
    return Reading([_item(source, story, flag) for story in stories or ()], _as_text(rest))


def _are_stories(value: object, flags: tuple[str, ...]) -> bool:
    return isinstance(value, list) and any(isinstance(e, dict) and e.keys() & flags for e in value)


def _item(source: Source, story: Spanned, usual_flag: str) -> Item:
    line = source.line_at(story.start)
    named = next((key for key in _TITLES if story.get(key)), None)
    if named is None:
        raise unreadable(source.file, "this story has no title", 'give it a "title"', line + 1)
    flag = next((key for key in (*_FLAGS, "status") if key in story), usual_flag or "passes")
    said = values.read_status(str(story.get(flag))) or (Status.PENDING, "")
    done = values.read_yes(str(story.get(flag))) or said[0] is Status.COMPLETED
    text = _as_text({k: value for k, value in story.items() if k not in _NOT_TOLD and k != named})
    asked = _as_text({k: v for k, v in story.items() if k not in {*_NOT_TOLD, named, "notes"}})
    waits = next((story[key] for key in _DEPENDENCIES if isinstance(story.get(key), list)), None)
    priority = re.fullmatch(r"[Pp]?(-?\d{1,9}(?:\.\d+)?)", str(story.get("priority")).strip())
    return Item(
        str(story.get("id", "")),
        " ".join(str(story[named]).split()),
        range(line, line + 1),
        Status.COMPLETED if done else Status.PENDING,
        partial(_mark, story, flag, bool(done)),
        text=text,
        description=asked,
        criteria=_as_text(story.get("acceptanceCriteria") or story.get("steps") or ""),
        shelved=said[1],
        manual=story.get("manual") is True,
        only=None if waits is None else [*map(str, waits)],
        rank=float(priority[1]) if priority else float("inf"),
    )


def _mark(story: Spanned, flag: str, was_done: bool, status: Status) -> list[Splice]:
    if (done := status is Status.COMPLETED) == was_done:
        return []
    value = json.dumps(("done" if done else "pending") if flag == "status" else done)
    if flag in story:
        return [Splice(*story.spans[flag], value)]
    end = max(stop for _, stop in story.spans.values())
    return [Splice(end, end, f', "{flag}": {value}')]


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        texts = ((key, _as_text(each)) for key, each in value.items() if each or each == 0)
        return "\n\n".join(
            f"{key}:{chr(10) if text[:2] == '- ' else ' '}{text}" for key, text in texts
        )
    if isinstance(value, list):
        return "\n".join(
            f"- {e if isinstance(e, str) else json.dumps(e, ensure_ascii=False)}" for e in value
        )
    return str(value)


DIALECT = Dialect(
    "ralph", "Ralph", recognises, read, companions=("./progress.txt",), home=r"/prd\.json$"
)

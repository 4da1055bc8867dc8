"""GSD's `NN-MM-PLAN.md`: `<task>` elements, which look like XML but are not valid as that."""

import html
import re
import textwrap
from itertools import pairwise

from planwave.graph.regex import regex
from planwave.graph.task import Status
from planwave.plans.items.base import Dialect, Item, Reading
from planwave.plans.items.commands import checks_in_text
from planwave.plans.items.labels import is_manual
from planwave.plans.items.source import Source
from planwave.plans.safe_commands import as_check
from planwave.plans.values import list_items

_OPENING = regex(r"\s*+<task(?=[\s>])")
_NAME = regex(r"(?i)(?:Task\s++(\d[\w.]*?)\s*+[:.—–-](?!\d)\s*+)?(.*)", re.S)
_MENTION = regex(r"(?m)^\s*+@(\S++)")


def recognises(source: Source) -> bool:
    return "</task>" in source.text and bool(_starts(source))


def read(source: Source) -> Reading:
    items = []
    for start, limit in pairwise([*_starts(source), len(source.lines)]):
        stop = next((at + 1 for at in range(start, limit) if "</task>" in source.lines[at]), limit)
        items.append(_item(source, range(start, stop)))
    taken = {at for item in items for at in item.lines}
    rest = "\n".join(line for at, line in enumerate(source.lines) if at not in taken)
    first = [path for item in items for path in _paths(_element("read_first", item.text))]
    companions = _MENTION.findall(_element("context", rest)) + first
    overview = re.sub(r"(?s)<(execution_context|output|tasks)>.*?</\1>\s*+", "", rest).strip()
    return Reading(items, overview, [path.removeprefix("./") for path in companions])


def _starts(source: Source) -> list[int]:
    """A fence that one task leaves open must not hide the next, which follows its end."""
    found: list[int] = []
    ended = False
    for at, line in enumerate(source.lines):
        if "<task" in line and _OPENING.match(line) and (ended or at not in source.quoted):
            found.append(at)
            ended = False
        ended = ended or (bool(found) and "</task>" in line)
    return found


def _element(name: str, text: str) -> str:
    inside = text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]
    return textwrap.dedent(inside).strip()


def _paths(text: str) -> list[str]:
    words = (each.strip("`@ ").split() for each in list_items(text))
    return [each[0].strip("`") for each in words if each and re.search(r"[./]\w|\w/", each[0])]


def _item(source: Source, lines: range) -> Item:
    text = textwrap.dedent("\n".join(source.lines[at].rstrip() for at in lines))
    kind = re.match(r"\s*+<task[^>]*?\btype=[\"']([^\"']*+)", text)
    titles = (
        _element(each, text) for each in ("name", "title", "what-built", "decision", "action")
    )
    name = _NAME.match(next(filter(None, titles), "Checkpoint"))
    assert name is not None
    verify = re.sub(r"(?s)<manual>.*?</manual>", "", _element("verify", text)).strip()
    automated = _element("automated", verify)
    written = html.unescape(automated or verify).strip("`").split("\n")
    commands = [as_check(each, sure=True) for each in written]
    return Item(
        name[1] or "",
        name[2].partition("\n")[0].strip(),
        lines,
        Status.PENDING,
        None,
        text=text,
        description=text,
        files=_paths(_element("files", text)),
        checks=commands if all(commands) else checks_in_text(automated or verify, "Verify:"),
        criteria=_element("done", text),
        manual=is_manual(text.split("\n"), default=bool(kind and kind[1].startswith("checkpoint"))),
    )


DIALECT = Dialect("gsd", "GSD", recognises, read, home=r"/\.planning/.*PLAN\.md$", has_record=True)

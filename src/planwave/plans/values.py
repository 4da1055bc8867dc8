"""Reads the simple field values: status words, yes and no, durations and lists of paths."""

import re
from functools import lru_cache

from planwave.graph.regex import regex
from planwave.graph.task import Status

STATUS_WORDS = {
    Status.PENDING: "Not Completed",
    Status.IN_PROGRESS: "In Progress",
    Status.COMPLETED: "Completed",
}
_PLAIN_STATUSES = {word: each for each in Status for word in (each.value, STATUS_WORDS[each])}
"""The standard status words. Most plans use only these, and need no regex below compiled."""
_SHELVED = regex(
    r"(cancel+ed|skip(?:ped)?|defer+ed|postponed|dropped|abandoned|obsolete|superseded|"
    r"won'?t ?(?:do|fix)|on hold)\b"
)
_DONE = regex(
    r"(?:fully |all )?(?:completed?|done|finished|implemented|closed|merged|shipped|resolved|"
    r"conclu[ií]d[oa]|complet(?:ad)?[oa]|terminée?|erledigt|готово|выполнено)\b|完了|已?完成|완료"
)
_DOUBT = regex(
    r"^\s*[?/|]|^[\s(:,—–-]*(?:partial|partly|in part|mostly|almost|except\b|but not\b|"
    r"no$|not yet|false\b|\d\d?%|ish\b|when\b|once\b|if\b|re ?opened|reverted|(?:but )?failing|"
    r"needs rework|with (?:failures|errors))"
    r"|^\W*+(\d++)(?: of (?!\1\b)\d|/(?!\1\b)\d++ (?:steps|tasks|items))"
    r"|^\s*+(?:❌|[→>] re(?:opened|verted))"
    r"|^(?:中|度|予定|前|待ち|していな|してな|しておら|せず)|^ ?(?:안|예정|전$)"
)
_STEP_LEFT = regex(
    r"\W*+(?:but |and )?(?:not|un(?:tested|verified|reviewed)|needs)\b|.*\b(?:pending|awaiting)\b"
)
"""Matches words after `Implemented` that show a later step, such as testing, is still open."""
_IN_PART = regex(
    r".{0,4}(?:部分|一部|一半|途中|부분|일부)|(?:\w++\W++)?(?:parcial|partiel|teilweise|parzial|частичн)"
)
_WORKING = regex(r"(?:in ?progress|wip|doing|started|ongoing|running|active)\b|进行中|進行中")
_WAITING = regex(
    r"(?:not?|un(?!it\b)\w+|incomplete|partial\w*|partly|mostly|almost|pending|to ?do|open|new|"
    r"ready|planned|blocked|failed|waiting|backlog|queued|draft|needs|in review|review|false)\b"
    r"|未|待"
)
_DONE_MARK = regex(r"\[[xX]\]|[✅✔✓☑]")
_UNDONE_MARK = regex(r"\[ \]|~~|[☐⬜❌✗✘]")
_WORKING_MARK = regex(r"\[[>~/]\]|[🚧🔄]")
_NOTHING = regex(r"(?i)\W*(?:(?:none|nothing|n/?a|null|no (?:files?|changes?)\b.*)\W*)?")
_CODE_SPAN = regex(r"(?<!`)(`{1,3}+)(?!`)((?:[^`]++|(?!\1(?!`))`++)++)\1(?!`)")
_ITEM = regex(r"(?:`[^`]*+`|\"[^\"]*+\"|\{[^{}]*+\}|\([^()]*+\)|[^,;\n，、])++")
_BULLET = regex(r"^[-*+]\s+")
_PLAIN_PATHS = regex(r"(?i)\[(?!none\]|tbd\]|todo\])[\w./*?@+-]++(?:, [\w./*?@+-]++)*+(?<!\.)\]")
_REMARK = regex(r"(?<=\S)[^\S\n]++(?:[#—–]|--?)[^\S\n][^`\n]{0,300}+$", re.MULTILINE)
_NO_PATH = regex(
    r"TBD|TODO|\.\.\.|…|etc\.|<[^<>]*+>"  # a placeholder
    r"|\[\w[^\[\]]*[./][^\[\]]*+\](?:\(.*\))?"  # a further list, or a link
    r"|.*(?: and |\.\w{1,4} \W*+\w).*"  # two paths without a comma
)
_DURATION = regex(r"(?i)(\d{1,9}(?:\.\d+)?)\s*(?:(s|m|h)(?:ec(?:ond)?|in(?:ute)?|(?:ou)?r)?s?)?")


@lru_cache(maxsize=256)
def read_status(text: str) -> tuple[Status, str] | None:
    """Return the status and any word that shelves the task, or None if the text is no status."""
    if text in _PLAIN_STATUSES:
        return _PLAIN_STATUSES[text], ""
    text = re.sub(r"^~~[^~]++~~(?=\W*+\w)", "", text.strip().partition("\n")[0])
    lead = re.match(r"(?:\[[xX]\]|[\W_])*+", text)
    marks = lead[0] if lead else ""
    words = re.sub(r"[\s_*`-]+", " ", text[len(marks) :][:200].lower().replace("’", "'")).strip()
    if shelved := _SHELVED.match(words):
        return Status.PENDING, shelved[0]
    if _IN_PART.match(words):
        return Status.PENDING, ""
    if done := _DONE.match(words):
        if done[0] in ("closed", "resolved") and (shelved := _SHELVED.search(words)):
            return Status.PENDING, shelved[0]
        if done[0] == "implemented" and _STEP_LEFT.match(words, done.end()):
            return Status.PENDING, ""
        doubted = _DOUBT.match(words[done.end() :]) or _UNDONE_MARK.search(marks)
        return (Status.PENDING if doubted else Status.COMPLETED), ""
    if _WORKING.match(words):
        return Status.IN_PROGRESS, ""
    if _WAITING.match(words):
        return Status.PENDING, ""
    if _DONE_MARK.search(marks):
        return Status.COMPLETED, ""
    if _WORKING_MARK.search(marks):
        return Status.IN_PROGRESS, ""
    return None if words else (Status.PENDING, "")


@lru_cache(maxsize=256)
def read_yes(text: str) -> bool | None:
    """Return whether the text is a plain yes, or None if it is empty."""
    if not text.strip():
        return None
    return bool(re.match(r"(?i)[\s*`\"']*(?:(?:true|yes)\b(?!\s*[?/|])|\[x\]|[✅✔✓])", text))


def read_name(text: str) -> str:
    """Return a name, such as an agent's, without its quotes, or "" for a placeholder."""
    name = text.strip().strip("`\"'").strip()
    return "" if not name or is_nothing(name) or name.lower() == "<optional>" else name


@lru_cache(maxsize=256)
def read_groups(text: str) -> tuple[str, ...]:
    """Return a `conflict_group`'s names without markup, remarks or case, so spellings match."""
    bare = re.sub(r"<!--.*|\s\([^()]*+\)", "", _REMARK.sub("", text))
    names = (read_name(item.strip("[]*_. ")) for item in list_items(bare.replace("`", "")))
    return tuple(dict.fromkeys(name.replace("\\_", "_").casefold() for name in names if name))


def read_seconds(text: str) -> float | None:
    match = _DURATION.fullmatch(read_name(text))
    if match is None:
        return None
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[(match[2] or "s").lower()] or None


def is_nothing(text: str) -> bool:
    """Whether the text says "none", with at most a remark in parentheses or after a dash."""
    return bool(
        _NOTHING.fullmatch(
            re.sub(
                r"(?<=\w)(?:[^\w(]*+\([^()]*+\)\W*+|`? [-–—] [^/.]*+\.?)$", "", text.strip()[:500]
            )
        )
    )


def code_spans(text: str) -> list[str]:
    return [match[2].strip() for match in _CODE_SPAN.finditer(text)]


def without_code_spans(text: str, filler: str = " ") -> str:
    return _CODE_SPAN.sub(filler, text)


def as_code_span(text: str) -> str:
    ticks = "`" * (1 + max((len(run) for run in re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def list_items(text: str) -> list[str]:
    """Split a list written with commas or bullets. Commas inside quotes or braces do not split."""
    items = (_BULLET.sub("", item.strip()) for item in _ITEM.findall(text))
    return [item for item in items if item]


def read_paths(text: str) -> tuple[tuple[str, ...] | None, bool]:
    """Return a `touches` value's paths, or None if it is prose, and whether it had brackets."""
    text = text.strip()
    if _PLAIN_PATHS.fullmatch(text):  # The standard spelling needs no interpreting.
        return tuple(text[1:-1].split(", ")), True
    if text.startswith("`[") and text.endswith("]`") and text.count("`") == 2:
        text = text[1:-1]
    inside = _bracketed(text)
    if inside is None and text and re.search(r"[^*./\s]", text) and is_nothing(text):
        return (), False
    paths = []
    listing = inside
    if listing is None:
        listing = _REMARK.sub("", text) if _BULLET.match(text) else text
    for item in list_items(re.sub(r"(?:,|(?<=`)) and (?=`)|, and ", ", ", listing)):
        path = re.sub(r"\s\([^()]*+\)$", "", item).strip()
        quoted = re.fullmatch(r"`([^`]+)`\.?|\"([^\"]+)\"|'([^']+)'|“([^”]+)”", path)
        if quoted:
            path = quoted[quoted.lastindex or 0]
        elif "`" in path or (inside is None and " " in path) or _NO_PATH.fullmatch(path[:300]):
            return None, False
        paths.append(re.sub(r"\\(?=[*_\[\]])", "", path).replace("\\", "/"))
    if inside is not None and inside.strip(" '\"").lower() == "none":
        return (), True
    return (tuple(paths) if paths or inside is not None else None), inside is not None


def without_spaces_in_braces(path: str) -> str:
    """Make `{a, b}.py` mean `b.py`, and not a name that starts with a space."""
    return re.sub(r", ++(?=[^{}]{0,1000}+\})", ",", path) if "{" in path else path


def _bracketed(text: str) -> str | None:
    """Return what is inside a leading `[...]`, unless that starts a name like `[id].tsx`."""
    if not text.startswith("["):
        return None
    depth = 0
    for mark in re.finditer(r"`[^`]*+`|[\[\]]", text):
        depth += {"[": 1, "]": -1}.get(mark[0], 0)
        if depth == 0:
            rest = text[mark.end() :]
            remark = re.match(r"\.?\s*$|\s++(?!\(and\b|- \S+$)(?:[(#—–]|- |<!--)", rest)
            return text[1 : mark.start()] if remark else None
    return None

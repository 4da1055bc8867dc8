"""Reads a `depends_on` value. What is not certain is an error, never a guess."""

import re
from dataclasses import dataclass, field

from planwave.graph.regex import regex
from planwave.plans.markdown import dependency_notes
from planwave.plans.markdown.headings import HYPHENS, LABEL, WORD
from planwave.plans.markdown.ids import Ids, UnclearError

MAX_LENGTH = 20_000
"""The most characters in a value that is not in the standard `[T1, T2]` spelling."""

_REFERENCE = rf"(?:{LABEL}s?[^\S\n]*+(?=[#\d]|(?<=\s)\w))?\#?({WORD})"
_ITEM = regex(
    rf"{_REFERENCE}(?:[^\S\n]*+(?P<link>[-–—~…]|\.\.\.?|through\b|thru\b|to\b)[^\S\n]*+{_REFERENCE})?"
)
_GAP = regex(r"(?:[\s,;，、；&+/]|and\b|then\b)*+")
_NOTHING = regex(
    r"(?i)(?:none|nothing|no\s+dep\w+|no|n/?a|nil|null|nenhuma?|ninguna?|keine|aucune?)\b"
    r"|[-–—∅]++(?![^\S\n]*\w)|[-–—]|なし|无|無"
)
_MARKUP = regex(r"[`\"'“”‘’]|\*\*|\\(?=[\[\]_])|<!--.{0,500}?-->")
_ITALICS = regex(r"(?<![\w*.])([*_]{1,2}+)(?=\S)([^*_\n]{1,200}+)(?<=\S)\1(?!\w)")
_OPENER = regex(r"(?i)(?:(?:after|from)[^\S\n]++)?")
_NEW_ITEM = ";"
_LINK = regex(r"\[([^\[\]]{1,100})\]\(#[^()\s]*+\)")
_BULLET = regex(r"^[^\S\n]*+(?:[-*+]|\d{1,3}[.)])[^\S\n]++(?:\[[ xX]\]\s)?(?=\S)", re.M)
_PARENTHESES = regex(r"[()（）]")
_WORDS_FOLLOW = regex(r"[^\S\n]++(?!and\b)[^\W\d]")
_SPACED_DASH = regex(r"\s[-–—]\s")
_REMARKS = regex(r"[^\S\n]++(?!(?:and|inclusive|(?:must be |all )?(?:completed?|done))\b)[^\W\d]")
_JOINS = regex(r"[&+]|and|then")
_DENIES_DEPENDENCY = regex(r"(?i)parallel|independent|\bnot (?:required|needed)")
_INTRODUCES = regex(r"-++(?!>)|[–—:.#]")
_REST_OF_LINE = regex(r".*")
_PROSE = regex(r"[^,;\]\n(（]*+")


@dataclass(slots=True)
class Dependencies:
    ids: list[str] = field(default_factory=list)
    """The tasks named. Unknown IDs are kept as written, so they can be reported and removed."""
    remarks: list[str] = field(default_factory=list)


def read_dependencies(value: str, owner: str, ids: Ids) -> Dependencies:
    if value[:1] + value[-1:] == "[]":  # The standard spelling needs no interpreting.
        plain = value[1:-1].split(", ") if value != "[]" else []
        if all(each in ids for each in plain):
            return Dependencies(list(dict.fromkeys(plain)))
    if len(value) > MAX_LENGTH:
        raise UnclearError(f"the list is too long to interpret (over {MAX_LENGTH:,} characters)")
    reader = _Reader(owner, ids)
    reader.read(_plain(value))
    for remark in reader.found.remarks:
        reader.read_remark(remark)
    reader.found.ids = list(dict.fromkeys(reader.found.ids))
    return reader.found


def _plain(value: str) -> str:
    """Strip markup, and put a separator between list items so that no remark swallows the next."""
    text = _MARKUP.sub("", _LINK.sub(r"\1", value)).translate(HYPHENS)
    is_list = bool(_BULLET.match(text))
    text = _BULLET.sub(lambda bullet: _NEW_ITEM * (is_list and not bullet[0][0].isspace()), text)
    return _ITALICS.sub(r"\2", text)


class _Reader:
    def __init__(self, owner: str, ids: Ids) -> None:
        self.owner = owner
        self.ids = ids
        self.found = Dependencies()

    def read(self, text: str) -> None:
        at, in_brackets, said, ended = _end(_OPENER, text, 0), False, False, False
        while (start := _end(_GAP, text, at)) < len(text):
            gap, at = text[at:start], start
            fresh = not said or bool(gap.strip()) or "\n" in gap or text[at - 1] == "["
            if text[at] in "[]":
                in_brackets, ended = text[at] == "[", text[at] == "]"
                at += 1
            elif text[at] in "(（":
                at = self._parentheses(text, at, said=said)
            elif not said and (nothing := _NOTHING.match(text, at)) and not self._item_at(text, at):
                at, ended = nothing.end(), True
            elif ended and self._starts_remark(text, at, gap):
                at = self._prose(text, at, remark=True, ended=True)
            elif (end := self._item(text, at, sure=fresh and not ended, listed=in_brackets)) > at:
                at = end
            elif not said or (fresh and not ended):
                raise UnclearError(f'"{text[at : at + 80].splitlines()[0]}" names no definite task')
            elif ended and (joiner := _JOINS.search(gap)):
                at = self._prose(text, at - len(gap) + joiner.start(), remark=True, ended=True)
            else:
                at = self._prose(text, at, remark=not in_brackets, ended=ended)
            said = said or text[start] != "["

    def read_remark(self, remark: str) -> None:
        at = 0
        for start in dependency_notes.additions(remark):
            at = max(at, start)
            while (end := self._item(remark, at, sure=False, listed=False)) > at:
                at = _end(_GAP, remark, end)
        if named := dependency_notes.in_doubt(remark, self.ids, {self.owner, *self.found.ids}):
            raise UnclearError(f'"{remark[:80]}" leaves it unclear whether it waits for {named}')

    def _starts_remark(self, text: str, at: int, gap: str) -> bool:
        """Whether text after a closed list is only a remark, like `T2 can run beside it`."""
        item = _ITEM.match(text, at)
        if item is None or not _WORDS_FOLLOW.match(text, item.end()) or _JOINS.search(gap):
            return False
        if "," in gap and (named := self.ids.find(item[1])) and named not in self.found.ids:
            raise UnclearError(f'it is unclear whether "{text[at : at + 80]}" adds {named}')
        return True

    def _item_at(self, text: str, at: int) -> str | None:
        match = _ITEM.match(text, at)
        return self.ids.find(match[1]) if match else None

    def _item(self, text: str, at: int, *, sure: bool, listed: bool) -> int:
        """Read one ID or range, and return where it ends. `sure` means one must stand here."""
        match = _ITEM.match(text, at)
        if match is None:
            return at
        word, first = match[1], self.ids.find(match[1])
        if first and text.startswith(".*", match.end(1)):
            raise UnclearError(f'"{word}.*" names no definite task')
        if word.isdigit() and re.search(r"\d[.-]\d++/$", text[max(0, at - 12) : at]):
            raise UnclearError(f'"/{word}" names no definite task')  # T1.1/2
        if first is None:
            if hyphenated := self._hyphenated_range(word):
                self._add_range(*hyphenated)
                return match.end(1)
            alone = listed and text[match.end(1) : match.end(1) + 20].lstrip()[:1] in (",", "]", "")
            numbered = re.search(r"\d" if sure else r"^[A-Z][A-Z_.-]{0,3}\d[\d.]*\w?$", word)
            if not (numbered or (sure and alone)):
                return at
        elif _SPACED_DASH.search(match[0]) and self.ids.find(match[3]) in (first, *self.found.ids):
            pass  # `T2, T3 — T3 for the API` starts a remark.
        elif match["link"] and (last := self._range_end(first, match[3])):
            if _SPACED_DASH.search(match[0]) and not listed and _REMARKS.match(text, match.end()):
                raise UnclearError(f'"{match[0]}" may be a range, or the start of a remark')
            self._add_range(first, last)
            return match.end()
        self.found.ids.append(first or word)
        return match.end(1)

    def _hyphenated_range(self, word: str) -> tuple[str, str] | None:
        for hyphen in re.finditer("-", word[:130]):
            first = self.ids.find(word[: hyphen.start()])
            if first and (last := self._range_end(first, word[hyphen.end() :])):
                return first, last
        return None

    def _range_end(self, first: str, word: str) -> str | None:
        """Return the ID that ends a range. `T1-5` and `T6A-D` give only the part that differs."""
        stem = re.sub(r"\d+$" if word.isdigit() else r"(?<=\d)[A-Za-z]$", "", first)
        last = (self.ids.find(stem + word) if stem != first else None) or self.ids.find(word)
        if last is None and re.fullmatch(r"[A-Za-z_.-]{0,4}\d[\w.]*", word):
            raise UnclearError(f"the range from {first} ends at {word}, which is not a task")
        return last

    def _add_range(self, first: str, last: str) -> None:
        self.found.ids += [each for each in self.ids.between(first, last) if each != self.owner]
        if len(self.found.ids) > 200_000:
            raise UnclearError("its ranges name more than 200,000 tasks")

    def _parentheses(self, text: str, at: int, *, said: bool) -> int:
        depth, end = 0, len(text)
        for mark in _PARENTHESES.finditer(text, at):
            depth += 1 if mark[0] in "(（" else -1
            if depth == 0:
                end = mark.start()
                break
        remark = " ".join(text[at + 1 : end].split())
        if not said and not _NOTHING.match(remark):
            raise UnclearError(f'"({remark[:80]})" names no definite task')
        self.found.remarks.append(remark)
        return min(end + 1, len(text))

    def _prose(self, text: str, at: int, *, remark: bool, ended: bool) -> int:
        """Skip the words after an ID, as in `[T5 sign-off]`, and return where they end."""
        introduced = remark and (ended or _INTRODUCES.match(text, at))
        if introduced:
            end = _end(_REST_OF_LINE, text, at)
            # A remark that wraps goes on, unless the next line starts with an ID or a new item.
            while end < len(text) and not (
                text.startswith(_NEW_ITEM, end + 1) or self._item_at(text, _end(_GAP, text, end))
            ):
                end = _end(_REST_OF_LINE, text, end + 1)
            tails = [] if ended else re.split(r"[,;]", text[at:end])[1:]
            doubtful = [self._item_at(tail.strip(), 0) for tail in tails]
            bare = [self.ids.find(word) for word in re.findall(WORD, text[at:end]) if word != "and"]
            doubtful += bare if all(bare) else []  # `T1. T2.` holds no remark
        else:
            end = max(_end(_PROSE, text, at), at + 1)
            doubtful = list(self.ids.mentioned(text[at:end]))
            if self.found.ids and _DENIES_DEPENDENCY.search(text, at, end):
                raise UnclearError(f"it is unclear whether it waits for {self.found.ids[-1]}")
        words = " ".join(text[at:end].split())
        for named in doubtful:
            if named and named != self.owner and named not in self.found.ids:
                raise UnclearError(f'it is unclear whether "{words[:80]}" adds {named}')
        if words := words.lstrip("-–—:.# "):
            self.found.remarks.append(words)
        return end


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at

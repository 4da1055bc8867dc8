"""Reads the words by which a plan labels a part of a task, or gives it to a person."""

import re
from collections.abc import Iterable

from planwave.graph.regex import regex

_LABEL = regex(
    r"#{1,6}\s++(?P<heading>.*)"
    r"|(?:[-*+] (?:\[.\] )?(?=\*\*Step))?\*\*(?P<bold>[^*]{1,80}+)\*\*"
    r"(?:(?<=[:：]\*\*)|[:：]|\s*+$|\s\()"
    r"|\s*+(?:[-*+] )?\**+(?P<plain>[^\W\d][\w ()/-]{0,40}+)\**+[:：]\**+\s*+$"
)
_FLAG = regex(r"(?i)(?:^\W*+|[(\[,;]\s?\**+)manual\W{0,3}?:\W{0,4}?(true|false)\W*+$")
_CHECK = r"(?:test|verif|check|validat|confirm|review|inspect|run|walk|execut|try|smoke|qa|uat)"
_BY_HAND = regex(
    rf"(?i)^\W*+(?:manually|manual\W*?[:—–])|\bmanually\W*+$|[(\[]manual\b[^()\[\]]{{0,20}}+[)\]]"
    rf"|[-—–] manual\W*+$|^\W*+{_CHECK}.*\bmanually\b|\b{_CHECK}\w*+\W++manual(?:mente\b|\W*+$| de)"
    rf"|\bmanual(?: [\w/-]++){{0,3}}?[ /-](?:{_CHECK}|e2e|step|audit|acceptance)\w*+"
    r"(?! (?:queue|page|form|button|screen|mode|component|endpoint|flow|api|status)\b)"
    r"|手动(?:测试|验证|检查)|手動(?:測試|驗證|テスト|確認)"
)
_ABOUT_A_FEATURE = regex(
    r"(?i)^\W*+(?:add|implement|allow|let|support|enable|remove|replace|build|automate|document|"
    r"write|refactor|fix|handle|create (?:\w++ ){0,3}(?:checklist|script|guide|plan|component))\b"
    r"(?!.*[(\[]manual[^()\[\]]{0,20}+[)\]])"
    r"|\b(?:instead of|rather than|without|no longer|users?|no) (?:\w++ ){0,2}manual"
)


def label_of(line: str) -> str | None:
    """The words of a heading or of a line like `**Verify:**`, which speak for what follows."""
    match = _LABEL.match(line)
    return match and (match["heading"] or match["bold"] or match["plain"] or "").strip(":： ")


def says_manual(title: str) -> bool:
    """Whether a title asks for work by hand, and not for a feature such as a manual refresh."""
    return bool(_BY_HAND.search(title[:2000]) and not _ABOUT_A_FEATURE.search(title[:2000]))


def is_manual(lines: Iterable[str], *, default: bool = False) -> bool:
    """What a `manual: true` or `manual: false` among these lines says, or else the default."""
    found = (_FLAG.search(line[-200:]) for line in lines if "anual" in line)
    return next((match[1].lower() == "true" for match in found if match), default)


def heads_manual_work(heading: str) -> bool:
    """Whether a heading such as `4. Manual testing` gives all that is below it to a person."""
    title = re.sub(r"^\W*+(?:\w++ )?\d[\d.]*+\W*+", "", heading)
    return (
        title.lower().startswith("manual")
        and says_manual(title)
        and " and " not in title
        and "&" not in title
    )

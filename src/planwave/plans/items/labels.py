"""Reads the words by which a plan labels a part of a task, or gives it to a person."""

from collections.abc import Iterable

from planwave.graph.regex import regex

_LABEL = regex(
    r"#{1,6}\s++(?P<heading>.*)"
    r"|(?:[-*+] (?:\[.\] )?(?=\*\*Step))?\*\*(?P<bold>[^*]{1,80}+)\*\*"
    r"(?:(?<=[:：]\*\*)|[:：]|\s*+$|\s\()"
    r"|\s*+(?:[-*+] )?\**+(?P<plain>[^\W\d][\w ()/-]{0,40}+)\**+[:：]\**+\s*+$"
)
_FLAG = regex(r"(?i)(?:^|[\s(\[`*_])manual[*_`]*+: ?[*_` ]*+(true|false)\b")
_BY_HAND = regex(
    r"(?i)\bmanually\b|[(\[]manual\b[^()\[\]]{0,20}+[)\]]|^\W*+manual\W*?[:—–]|[-—–] manual\W*+$"
    r"|\bmanual(?: [\w/-]++){0,3}?[ /-](?:test|verif|check|qa\b|review|validat|smoke|inspect|walk|"
    r"uat\b|e2e\b|run\b|steps?\b|audit|confirm|acceptance)|(?:test|verif|check|validat)\w*+\W++manual"
    r"(?:mente)?\b(?! (?!de\b|with\b|on\b|in\b)\w)"
    r"|手动(?:测试|验证|检查)|手動(?:測試|驗證|テスト|確認)"
)
_ABOUT_A_FEATURE = regex(
    r"(?i)^\W*+(?:add|implement|allow|let|support|enable|remove|replace|build|automate|document|"
    r"write|refactor|create (?:\w++ ){0,3}(?:checklist|script|guide|plan))\b"
    r"(?!.*[(\[]manual[^()\[\]]{0,20}+[)\]])"
    r"|\b(?:instead of|rather than|without|no longer|users? can|no) (?:\w++ ){0,2}manual"
)


def label_of(line: str) -> str | None:
    """The words of a heading or of a line like `**Verify:**`, which speak for what follows."""
    match = _LABEL.match(line)
    return match and (match["heading"] or match["bold"] or match["plain"] or "").strip(":： ")


def says_manual(title: str) -> bool:
    """Whether a title asks for work by hand, and not for a feature such as a manual refresh."""
    return bool(_BY_HAND.search(title[:2000]) and not _ABOUT_A_FEATURE.search(title[:2000]))


def manual_flag(lines: Iterable[str]) -> bool | None:
    """What a `manual: true` or `manual: false` among these lines says."""
    found = (_FLAG.search(line) for line in lines if "anual" in line)
    return next((match[1].lower() == "true" for match in found if match), None)

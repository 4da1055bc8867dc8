"""Finds the files that a task's text names."""

import re
from collections.abc import Iterable

from planwave.graph.regex import regex
from planwave.plans.values import code_spans, without_code_spans

_WORD = regex(r"(?<![A-Za-z0-9_./@$~:\\{}<>=-])/?[A-Za-z0-9_.@$][A-Za-z0-9_./@$*+\[\]()-]{0,300}+")
_POSITION = regex(r"(?:::.*|:[~L]?\d[\d,L~+ –-]*+|#\w[\w-]*+|:[A-Za-z_]\w*+(?:\(\))?)$")
_IN_FOLDER = regex(r"[^/].*/(?:\*+)?|.*/.*\.[a-z]\w{0,9}")
_FILE_NAME = regex(
    r"(?i)(?:.*/)?(?:[^.].*\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kts?|swift|cs|cpp|c|h|hpp|php|sql|sh|"
    r"mdx?|json|toml|ya?ml|ini|cfg|txt|csv|html|s?css|vue|svelte|dart|exs?|lua|tf|xml|proto|mod|"
    r"prisma|gradle)|Makefile|Dockerfile|\.gitignore|\.env(?:\.\w+)?)"
)
_NOT_EDITED = regex(
    r"(?:\./)?(?:spec|plan|research|data-model|quickstart|tasks|design|requirements|bugfix|"
    r"proposal|workflow)\.md|contracts/.*\.(?:md|ya?ml|json)|"
    r"(?:\w++/)?(?:Node|Next|Vue|Nuxt|React|Express|Chart|Three|D3|Nest|Auth|Alpine)\.js(?:/.*)?|"
    r"(?:res|req|response|process|console)\.\w++|\.\./.*|.*\w\.(?:com|org|io|net|dev)/.*"
)


def named_paths(lines: Iterable[str]) -> list[str]:
    """The paths in these lines, less the plan's own documents. Those in commands are left out."""
    found = []
    for line in lines:
        spans = [
            span for span in code_spans(line) if not re.search(r"\s|://", _POSITION.sub("", span))
        ]
        bare = without_code_spans(line).replace("\\_", "_").replace("](", "] (")
        for word in spans + _WORD.findall(bare):
            path = _trimmed(_POSITION.sub("", word[:400]))
            is_path = _IN_FOLDER.fullmatch(path) or _FILE_NAME.fullmatch(path)
            if (
                is_path
                and not _NOT_EDITED.fullmatch(path)
                and not re.search(r"[<>=\"']|^[@~]", path)
            ):
                found.append(path)
    return list(dict.fromkeys(found))


def _trimmed(word: str) -> str:
    path = word.rstrip(".").removeprefix("./")
    path = path if path.endswith(("/*", "/**")) else path.rstrip("*")
    for opening, closing in ("()", "[]"):
        if path.count(closing) > path.count(opening):
            path = path.rstrip(f"{closing}.")
    return path

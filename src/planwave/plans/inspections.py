"""Tells the parts of a check that run code from those that only look at files.

`test -f new.py` fails without a change that adds the file, whatever is in it, so it proves nothing.
"""

import posixpath
import re
from collections.abc import Iterable

from planwave.graph.regex import regex
from planwave.plans.scripts import steps

_LOOKING = """test [ [[ grep egrep fgrep rg ls cat head tail wc diff cmp stat file find git jq yq
    sed awk sort uniq cut tr xargs readlink sha256sum md5sum which true false : exit"""
_PREPARING = "cd echo printf export set source . mkdir touch sleep for"
_PRINTS = r"""(?:echo|printf)\b(?:[^|&<>$`'"]|'[^']*+'|"[^"$`]*+")*+"""
_PASSES = regex(rf"(?:.*\|\| *)?(?:(?:true|:|exit 0|{_PRINTS}) *+(?:&& *+|$))++")


def without_inspections(check: str) -> str:
    """Return the check with `true` for each step that only looks, or "" if no step runs code."""
    looking, runs_code = set(_LOOKING.split()), False
    for start, end, programs in reversed(list(steps(check))):
        names = {re.sub(r"^(?:/usr)?/bin/", "", program) for program in programs}
        if names.difference(looking, _PREPARING.split()):
            runs_code = True
        elif names & looking and not re.search(r"<<|>(?!&|\s*/dev/null)", check[start:end]):
            check = f"{check[:start]}true{check[end:]}"
    return re.sub(r"^(?:true && )+|(?: && true)+$", "", check) * runs_code


def cannot_fail(check: str) -> bool:
    """Whether a check plainly passes whatever the files hold, as `pytest || true` does."""
    statements = filter(None, map(str.strip, re.split(r"[;\n]", check)))
    return all(map(_PASSES.fullmatch, statements))


def named_among(check: str, paths: Iterable[str]) -> list[str]:
    """Return those of the paths that a check names, from the root or from a folder above them."""
    words = {posixpath.normpath(word) for word in re.findall(r"""[^\s'"=:;&|<>()]+""", check)}
    folders = ["", *re.findall(r"\bcd\s+([^\s;&|]+)", check)]
    named = {posixpath.normpath(posixpath.join(top, word)) for top in folders for word in words}
    return [path for path in paths if path in named]

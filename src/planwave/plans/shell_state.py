"""Joins a task's commands where one needs what another sets, such as a folder or a variable."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from planwave.graph.regex import regex

_WORD = r"""(?:"[^"]*+"|'[^']*+'|\$\([^()]*+\)|[^\s;&|])"""
_SETTING = (
    r"(?:(?:export|source|\.|unset|eval|umask|ulimit|shopt|declare|(?:nvm|rvm|sdk) use|"
    rf"(?:conda|mamba|micromamba|pyenv) (?:activate|shell))(?: ++{_WORD}++)++|\w++={_WORD}*+)"
)
_START = r"(?:^|&&|[;\n])[ \t]*+"
_SETS = regex(rf"{_START}{_SETTING} *+(?:$|&&|[;\n])")
_ENTERS = regex(rf"{_START}(?:cd|pushd|popd)\b")
_EXITS = regex(rf"{_START}(?:exit|exec)\b")
_ONLY_PREPARES = regex(
    rf"(?:\s*+(?:{_SETTING}|(?:cd|pushd|popd|set)(?: ++{_WORD}++)*+) *+(?:$|&&|[;\n]))++"
)
_FROM_ROOT = regex(r"cd ++(?!\.\.|-)")


def prepares(command: str) -> bool:
    """Whether a command does nothing but change the shell for later ones, as `cd web` does."""
    return bool(_ONLY_PREPARES.fullmatch(command))


def as_scripts(items: Iterable[Sequence[str]]) -> list[str]:
    """Return the scripts to run for these list items, each of which holds one or more commands.

    The folder of `cd web && make` holds only for its own item, and a new `cd` starts at the root.
    """
    scripts: list[str] = []
    prepared: list[str] = []
    shared = just_prepared = False
    for item in items:
        for at, command in enumerate(item, 1):
            if not just_prepared and _FROM_ROOT.match(command) and _has_moved(scripts):
                prepared = list(takewhile(lambda each: not _ENTERS.search(each), prepared))
                shared = False
            before = [scripts.pop()] if shared else prepared
            scripts.append("\n".join([*before, command]))
            if just_prepared := prepares(command):
                prepared = [*prepared, command]
                shared = True
            elif _EXITS.search(command):
                shared = False
            elif _ENTERS.search(command):
                shared = at < len(item)
            else:
                shared = bool(shared or prepared or _SETS.search(command))
        if not prepared and _has_moved(scripts):
            shared = False
    return scripts


def _has_moved(scripts: list[str]) -> bool:
    return bool(scripts and _ENTERS.search(scripts[-1]))

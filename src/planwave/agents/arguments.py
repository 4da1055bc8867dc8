"""Finds and removes those of a user's extra agent arguments that clash with planwave's own."""

from collections.abc import Collection, Sequence
from itertools import pairwise


def without(
    arguments: Sequence[str], options: Collection[str] = (), switches: Collection[str] = ()
) -> list[str]:
    """Remove these switches, and these options with their values (the next word, or after `=`)."""
    return [
        word
        for before, word in pairwise(["", *arguments])
        if word.partition("=")[0] not in (*options, *switches)
        and (before not in options or word.startswith("-"))  # some values may be left out
    ]


def mentions(arguments: Sequence[str], *names: str) -> bool:
    return any(word.partition("=")[0] in names for word in arguments)


def with_model(arguments: Sequence[str], model: str) -> list[str]:
    """Replace any model among the arguments with the task's, since some programs refuse two."""
    return [f"--model={model}", *without(arguments, ("-m", "--model"))] if model else [*arguments]


def with_session(arguments: Sequence[str], option: str, session: str, *others: str) -> list[str]:
    """Name the session to resume, in place of the option and of `others`, which also choose one."""
    if not session:
        return [*arguments]
    return [f"{option}={session}", *without(arguments, (option, *others))]

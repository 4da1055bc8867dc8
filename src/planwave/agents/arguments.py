"""Finds and removes those of a user's extra agent arguments that clash with planwave's own."""

from collections.abc import Collection, Sequence


def without(
    arguments: Sequence[str], options: Collection[str] = (), switches: Collection[str] = ()
) -> list[str]:
    """Remove these switches, and these options with their values (the next word, or after `=`)."""
    kept, rest = [], iter(arguments)
    for word in rest:
        if word in options:
            next(rest, None)
        elif word.partition("=")[0] not in (*options, *switches):
            kept.append(word)
    return kept


def mentions(arguments: Sequence[str], *names: str) -> bool:
    return any(word.partition("=")[0] in names for word in arguments)


def with_model(arguments: Sequence[str], model: str) -> list[str]:
    """Replace any model among the arguments with the task's, since some programs refuse two."""
    return [f"--model={model}", *without(arguments, ("-m", "--model"))] if model else [*arguments]

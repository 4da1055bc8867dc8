"""A user's further arguments, where they would clash with planwave's own."""

from collections.abc import Collection, Sequence


def without(
    arguments: Sequence[str], options: Collection[str] = (), switches: Collection[str] = ()
) -> list[str]:
    """Options take a value, as the next word or after `=`. Switches take none."""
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
    """A task's model replaces one among the arguments, since some programs refuse two."""
    return [f"--model={model}", *without(arguments, ("-m", "--model"))] if model else [*arguments]

"""Reads a plain `planwave task` call without click, which takes longer to load than most calls.

Agents make these calls in loops. Help, mistakes and unusual spellings are left to click.
"""

from collections.abc import Sequence

from planwave.ui.task_operations import OPERATIONS, Call


def plain_call(words: Sequence[str]) -> Call | None:
    """Parse the words after `task`, or return None to leave them to click."""
    if not words or (operation := OPERATIONS.get(words[0])) is None:
        return None
    given: dict[str, list[str]] = {"--plan": []} | {each.flag: [] for each in operation.options}
    arguments, as_json = [], False
    rest = iter(words[1:])
    for word in rest:
        flag, joined, value = word.partition("=")
        if word == "--json":
            as_json = True
        elif not word.startswith("-"):
            arguments.append(word)
        elif flag in given and (found := value if joined else next(rest, None)) is not None:
            given[flag].append(found)
        else:
            return None
    if not operation.needs_argument <= len(arguments) <= bool(operation.argument):
        return None
    if any(each.required and not given[each.flag] for each in operation.options):
        return None
    options = {each.name: each.value(given[each.flag]) for each in operation.options}
    plan = next(reversed(given["--plan"]), None)
    return Call(words[0], next(iter(arguments), None), options, plan, as_json)

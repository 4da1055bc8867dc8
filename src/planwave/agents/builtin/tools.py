"""What a tool is, and how a model's call of one is checked and answered."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from planwave.graph.errors import PlanwaveError
from planwave.graph.text import listed


class Argument(NamedTuple):
    kind: Any
    about: str
    required: bool = False
    also: str = ""
    """A second accepted name for a list argument: the camel case that task files use."""


class Reply(NamedTuple):
    text: str
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    about: str
    arguments: Mapping[str, Argument]
    function: Callable[..., str]
    """Takes the arguments by name. The message of a `PlanwaveError` goes back to the model."""
    read_only: bool = False
    hint: str = ""
    """Advice to add to the error when a call has an unknown argument."""

    def schema(self) -> dict[str, Any]:
        properties = {}
        for spelling, name in self._spellings():
            argument = self.arguments[name]
            is_second = argument.also and spelling != argument.also
            about = f"The same as {argument.also}." if is_second else argument.about
            properties[spelling] = msgspec.json.schema(argument.kind) | {"description": about}
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name, each in self.arguments.items() if each.required],
            "additionalProperties": False,
        }

    def checked(self, given: Mapping[str, object]) -> dict[str, Any]:
        names = dict(self._spellings())
        if unknown := [key for key in given if key not in names]:
            takes = listed(each.also or name for name, each in self.arguments.items())
            raise PlanwaveError(
                f"{self.name} has no argument {listed(unknown)}, so nothing was done; "
                f"it takes {takes or 'no argument'}. {self.hint}".strip()
            )
        values: dict[str, Any] = {}
        for key, raw in given.items():
            if raw is None:
                continue  # some models fill in every optional argument
            argument = self.arguments[names[key]]
            try:
                value = msgspec.convert(raw, argument.kind, strict=False)
            except msgspec.ValidationError as error:
                raise PlanwaveError(f"{key}: {error}; it is for: {argument.about}") from None
            values[names[key]] = values[names[key]] + value if names[key] in values else value
        for name, argument in self.arguments.items():
            if argument.required and name not in values:
                raise PlanwaveError(f"{self.name} needs the argument {name}: {argument.about}")
        return values

    def _spellings(self) -> Iterator[tuple[str, str]]:
        for name, argument in self.arguments.items():
            for spelling in filter(None, (argument.also, name)):
                yield spelling, name


class Toolbox:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def call(self, name: str, arguments: Mapping[str, object]) -> Reply:
        try:
            if (tool := self._tools.get(name)) is None:
                raise PlanwaveError(f"there is no tool {name}; choose from {listed(self._tools)}")
            reply = Reply(tool.function(**tool.checked(arguments)))
        except (PlanwaveError, OSError, UnicodeError) as error:
            reply = Reply(str(error), is_error=True)
        # A file name or a task may hold half of a surrogate pair, which no request can carry.
        return reply._replace(text=reply.text.encode(errors="backslashreplace").decode())

"""Converts a run's values to and from JSON text, for the journal and for workers.

The text is the standard library's, because that also takes file names that are not UTF-8.
"""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")


def encode(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value))


def decode(text: str | bytes, shape: type[T]) -> T:
    return msgspec.convert(json.loads(text), shape)

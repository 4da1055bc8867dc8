"""Reads JSON and remembers where each value stands, so that one can be changed in place."""

import json
from collections.abc import Callable
from json.decoder import JSONObject  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from planwave.graph.problems import unreadable
from planwave.plans.items.source import Source


class Spanned(dict[str, Any]):
    """An object, with the place of its opening brace and of each key's value in the text."""

    start: int
    spans: dict[str, tuple[int, int]]


def read_spanned(source: Source) -> Any:
    """Return the text's JSON value, with each object as a `Spanned`."""
    decoder: Any = json.JSONDecoder()
    decoder.parse_object = _parse_object
    decoder.scan_once = py_make_scanner(decoder)
    fix = "mend the file, or restore it from a backup"
    try:
        return decoder.decode(source.text)
    except json.JSONDecodeError as error:
        raise unreadable(source.file, f"not valid JSON: {error.msg}", fix, error.lineno) from None
    except (RecursionError, ValueError):
        raise unreadable(source.file, "JSON nested too deeply or too large", fix) from None


def _parse_object(
    place: tuple[str, int], strict: bool, scan: Callable[[str, int], tuple[Any, int]], *_: object
) -> tuple[Spanned, int]:
    spans: list[tuple[int, int]] = []

    def noting(text: str, start: int) -> tuple[Any, int]:
        value, stop = scan(text, start)
        spans.append((start, stop))
        return value, stop

    pairs, stop = JSONObject(place, strict, noting, None, list)
    found = Spanned(pairs)
    found.start = place[1] - 1
    found.spans = {key: span for (key, _), span in zip(pairs, spans, strict=True)}
    return found, stop

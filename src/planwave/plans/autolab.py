"""Reads an Autolab project's iteration, stage and scope, and keeps text within its lint rules."""

import os
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from planwave.graph.errors import RefusedError
from planwave.graph.problems import unreadable
from planwave.graph.regex import regex
from planwave.graph.task import Patch
from planwave.graph.text import listed, one_line
from planwave.system import disk

T = TypeVar("T")
_Path = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]

_PLACEHOLDERS = (
    (regex(r"(?i)\btodo\b"), "to-do"),
    (regex(r"(?i)\btbd\b"), "undecided"),
    (regex(r"(?i)\bfixme\b"), "fix-me"),
    (regex(r"…|\.{3,}"), ".."),
    (regex(r"<(\w+)>"), r"(\1)"),
    (regex(r"\{\{\s*(\w+)\s*\}\}"), r"(\1)"),
)
_WORD = regex(r"[^\s`'\",;]++")
_PATH = regex(r"(?<!\.)\.[A-Za-z]|/")
_IN_SUMMARY = "named in the run's summary"


class _State(msgspec.Struct):
    iteration_id: str | int | None = None
    stage: _Path | None = None


class _RunnerScope(msgspec.Struct):
    allowed_edit_dirs: list[_Path] | None = None
    workspace_dir: _Path | None = None


class _Context(msgspec.Struct):
    runner_scope: _RunnerScope | None = None


class _Schema(msgspec.Struct):
    required: list[str] = []


class Autolab(NamedTuple):
    iteration_id: str
    stage: str
    allowed: tuple[str, ...] | None

    def __str__(self) -> str:
        return (
            f"Autolab iteration {self.iteration_id or 'unknown'}, stage {self.stage or 'unknown'}"
        )


def read_autolab(root: Path) -> Autolab | None:
    state = _read(root / ".autolab/state.json", _State)
    if state is None:
        return None
    stage = (state.stage or "").strip()
    context = _read(root / f".autolab/prompts/rendered/{stage}.context.json", _Context)
    given = (context and context.runner_scope) or _RunnerScope()
    folders = [f.strip() for f in (*(given.allowed_edit_dirs or ()), given.workspace_dir or "")]
    relative = [os.path.relpath(os.path.realpath(root / f), root) for f in folders if f]
    allowed = tuple("" if folder == "." else folder for folder in relative) or None
    iteration = "" if state.iteration_id is None else str(state.iteration_id).strip()
    return Autolab(iteration, stage, allowed)


def required_summary_keys(root: Path) -> list[str]:
    schema = _read(root / ".autolab/schemas/plan_execution_summary.schema.json", _Schema)
    return schema.required if schema else []


def lintable(patch: Patch) -> Patch:
    """Return a run's patch without the words and file names that Autolab's linter rejects."""
    if patch.log_entry:
        entry = _WORD.sub(lambda word: _unless_path(word[0]), one_line(patch.log_entry))
        patch = patch._replace(log_entry=without_placeholders(entry))
    kept = [path for path in patch.files or () if without_placeholders(path) == path]
    if left_out := len(patch.files or ()) - len(kept):
        patch = patch._replace(files=(*kept, f"({left_out} {_IN_SUMMARY})"))
    return patch


def _unless_path(word: str) -> str:
    """Leave out a path that would be reworded, since the new name would be that of no file."""
    bare = word.rstrip(".:)")
    is_lost = _PATH.search(bare) and without_placeholders(bare) != bare
    return f"(a file {_IN_SUMMARY}){word[len(bare) :]}" if is_lost else word


def refuse_incomplete(patch: Patch) -> None:
    """Refuse a new task that lacks a field that Autolab's linter requires."""
    given = {name for name, value in patch.given().items() if str(value).strip()}
    if lacking := [
        e for e in ("description", "location", "validation", "touches") if e not in given
    ]:
        raise RefusedError(
            f"Autolab's linter would reject a task without {listed(lacking)}; "
            f"give {'it' if len(lacking) == 1 else 'them'} too"
        )


def without_placeholders(text: str) -> str:
    """Reword `TODO`, `...` and other placeholders, as Autolab's linter rejects them anywhere."""
    for pattern, replacement in _PLACEHOLDERS:
        while pattern.search(text):
            text = pattern.sub(replacement, text)
    return text


def _read(path: Path, shape: type[T]) -> T | None:
    if not os.path.lexists(path):
        return None
    try:
        return msgspec.convert(disk.read_json(path), shape)
    except msgspec.ValidationError as error:
        fix = "mend the file, or have Autolab write it again"
        raise unreadable(disk.shown(path), str(error), fix) from None

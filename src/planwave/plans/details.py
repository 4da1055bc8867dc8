"""Turns what a caller says about a task into a patch, or refuses it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict

from planwave.graph.errors import RefusedError
from planwave.graph.task import Patch, Status, Task
from planwave.graph.text import listed, one_line

MAX_TEXT = 1_000_000
"""The most characters in one field. It keeps a task well below the limit on a file's size."""


class Details(TypedDict, total=False):
    """The optional fields that `create`, `insert` and `update` take. None leaves one alone."""

    touches: Iterable[str] | None
    validation: str | None
    check_command: str | None
    run_command: str | None
    conflict_group: str | None
    location: str | None
    owner: str | None
    log: str | None
    files: Iterable[str] | None


def patch_of(
    root: Path, subject: str | None, description: str | None, status: str | None, details: Details
) -> Patch:
    if unknown := details.keys() - Details.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {listed(map(repr, sorted(unknown)))}")
    if subject is not None and not (subject := one_line(subject)):
        raise RefusedError("a task needs a subject; give it a few words")
    given: dict[str, Any] = dict(details)
    given["touches"] = touches = _paths(details.get("touches"))
    given["status"] = None if status is None else _status(status)
    if (owner := details.get("owner")) is not None:
        given["owner"] = one_line(owner)
    given["files"] = _paths(details.get("files"))
    patch = Patch(subject=subject, description=description, **given)
    for name, value in patch.given().items():
        if len(value if isinstance(value, str) else ", ".join(value)) > MAX_TEXT:
            raise RefusedError(
                f"{name} is longer than the limit of {MAX_TEXT:,} characters; "
                f"put the text in a file, and name the file"
            )
    if patch.validation or patch.check_command or patch.run_command:
        _refuse_bad_commands(patch)
    if touches is None:
        return patch
    from planwave.plans.path_lists import paths_meant

    touches = tuple(path for entry in touches for path in paths_meant(entry, root))
    _refuse_out_of_scope(root, touches)
    return patch._replace(touches=touches, scope_ok=True)


def _refuse_bad_commands(patch: Patch) -> None:
    from planwave.plans.bound_to_fail import command_flaws
    from planwave.plans.checks import read_command

    task = Task(
        id="",
        subject="",
        validation=patch.validation or "",
        check_command=read_command(patch.check_command or ""),
        run_command=read_command(patch.run_command or ""),
    )
    for flaw in command_flaws(task):
        raise RefusedError(f"the task {flaw.cause}; {flaw.fix}")


def _refuse_out_of_scope(root: Path, touches: tuple[str, ...]) -> None:
    from planwave.plans.scope import project_scope

    scope = project_scope(root)
    for entry in touches:
        if fault := scope.fault(entry) or ("\n" in entry and "is not a path"):
            raise RefusedError(
                f"touches: {entry} {fault}; "
                f"give a path relative to the project root ({scope.describe()})"
            )


def _status(word: str) -> Status:
    name = word.strip().lower().replace(" ", "_").replace("-", "_")
    try:
        return Status.PENDING if name == "not_completed" else Status(name)
    except ValueError:
        raise RefusedError(f"unknown status {word!r}; choose from {listed(Status)}") from None


def _paths(given: Iterable[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    return (given,) if isinstance(given, str) else tuple(map(str, given))

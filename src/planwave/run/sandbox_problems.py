"""Finds out at preflight whether a run gets the sandbox that it asks for."""

import os
from collections.abc import Iterator
from pathlib import Path

from planwave.attempt.sandbox import never_opened
from planwave.graph.problems import Kind, Place, Problem
from planwave.settings import SETTINGS_FILE, SandboxMode, Settings
from planwave.system import disk
from planwave.system.confinement import Confiner
from planwave.system.confiners import NoSandboxError, working_confiner
from planwave.workspace.repository import Repository


def find_confiner(settings: Settings, *, in_place: bool) -> tuple[Confiner | None, list[Problem]]:
    """Return what will confine the run's commands, and what the user should know of that."""
    required, place = settings.sandbox == SandboxMode.ON, Place(f"--sandbox {settings.sandbox}")
    try:
        if in_place:
            fix = "leave out --in-place" if settings.in_place else "run `git init`"
            raise NoSandboxError("agents work in place, in your own tree", fix)
        confiner = working_confiner(own_network=not settings.check_network)
    except NoSandboxError as error:
        what = "there can be no sandbox" if required else "agents and checks run with no sandbox"
        fix = f'{error.fix}, or use --sandbox off, or `sandbox = "off"` in {SETTINGS_FILE}'
        return None, [Problem(Kind.PROJECT, place, f"{what}: {error.cause}", fix, not required)]
    return confiner, []


def useless_entries(settings: Settings, repository: Repository, plan: Path) -> Iterator[Problem]:
    """Warn of each entry of `sandbox_write` that opens nothing."""
    root, closed = repository.root, never_opened(repository, plan)
    file = Place(disk.shown(root / SETTINGS_FILE))
    for entry in settings.sandbox_write:
        folder = Path(os.path.realpath(root / os.path.expanduser(entry)))
        if above := next(filter(folder.is_relative_to, closed), None):
            what = "the project itself" if above == root else above
            cause = f"`sandbox_write` holds {entry}, but never opens {what}"
            yield Problem(Kind.PROJECT, file, cause, "remove it", True)
        elif not os.path.exists(folder):
            cause = f"`sandbox_write` holds {entry}, which does not exist"
            yield Problem(Kind.PROJECT, file, cause, "make that folder", True)

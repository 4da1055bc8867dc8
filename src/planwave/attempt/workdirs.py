"""Gives each attempt its place to work: a workspace from the pool, or the user's own tree."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from planwave.attempt.in_place import InPlace, Neighbours
from planwave.attempt.isolated import Isolated
from planwave.attempt.services import Services
from planwave.attempt.workdir import Workdir
from planwave.core.values import Session
from planwave.graph.selection import Footprint
from planwave.system.ports import reserved_ports
from planwave.workspace.pool import Pool


class Workdirs:
    def __init__(self, services: Services, folder: Path, *, in_place: bool) -> None:
        self._services = services
        self._pool = None if in_place else Pool(services.project, folder, services.settings.jobs)
        self._neighbours = Neighbours()

    def take(
        self,
        stack: ExitStack,
        footprint: Footprint,
        logs: Path,
        documents: Sequence[str] = (),
        session: Session | None = None,
        services: Services | None = None,
    ) -> Workdir:
        """Return a workdir, which is given back when the stack is closed.

        It is the one in which `session` can be resumed, unless another attempt has that.
        """
        stack.enter_context(self._services.project.pruner.sparing())
        services = services or self._services
        workdir: Workdir
        if self._pool:
            workspace = stack.enter_context(self._pool.borrow(session.folder if session else ""))
            workdir = Isolated(services, footprint, workspace, documents)
        else:
            here = InPlace(services, footprint, logs, self._neighbours)
            workdir = stack.enter_context(self._neighbours.among(here))
        workdir.port = stack.enter_context(reserved_ports())
        return workdir

    def reserve(self, session: Session | None) -> None:
        """Keep other attempts out of the workspace in which this session can be resumed."""
        if self._pool and session:
            self._pool.reserve(session.folder)

"""What a sandboxed command may write, and the programs that hold it to that."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from planwave.graph.text import one_line

_NOTHING = ("/bin/sh", "-c", ":")


class Mount(NamedTuple):
    """A file or folder that a command finds at another path than its own."""

    source: Path
    target: Path
    writable: bool = False
    below: Sequence[Path] = ()
    """Folders that show through `source` and are never written, the lowest first."""


class Confinement(Struct, frozen=True):
    """Whatever is not named here can be read and not written. The deepest path decides."""

    folder: Path
    writable: Sequence[Path] = ()
    protected: Sequence[Path] = ()
    """Paths that stay as they are even within a writable folder."""
    needed: Sequence[Path] = ()
    """Paths that must be readable even if they lie in the machine's temporary folder."""
    mounts: Sequence[Mount] = ()
    network: bool = True

    def access(self) -> dict[Path, bool]:
        """Return whether each named path is writable, with a folder before what it holds."""
        found = dict.fromkeys(resolved(self.writable), True)
        found |= dict.fromkeys(resolved(self.protected), False)
        return dict(sorted(found.items()))


def resolved(paths: Sequence[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths]


class Confiner(ABC):
    """A program that runs a command within a `Confinement`."""

    can_mount = False
    """Whether it can give mounts, a private `/tmp` and a private network."""

    def __init__(self, program: str) -> None:
        self.program = program

    @abstractmethod
    def command(self, confinement: Confinement, command: Sequence[str]) -> list[str]: ...

    def refusal(self, confinement: Confinement, command: Sequence[str] = _NOTHING) -> str:
        """Try a confinement, and return what the program says against it, or "" if it works."""
        try:
            done = subprocess.run(
                self.command(confinement, command), input=b"", capture_output=True, timeout=60
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        said = one_line(done.stderr.decode(errors="replace"), 300)
        return (said or f"{self.program} exited {done.returncode}") if done.returncode else ""

    def nests(self) -> bool:
        """Whether a confined command can start a sandbox of its own."""
        anywhere = Confinement(Path("/"), needed=[Path(self.program)])
        return not self.refusal(anywhere, self.command(anywhere, _NOTHING))

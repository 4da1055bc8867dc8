"""Finds the program that can confine commands on this machine, and tries it."""

import os
import shutil
import sys
from pathlib import Path

from planwave.graph.errors import PlanwaveError
from planwave.system.bubblewrap import Bubblewrap, remedy
from planwave.system.confinement import Confinement, Confiner
from planwave.system.seatbelt import Seatbelt


class NoSandboxError(PlanwaveError):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}; {fix}")
        self.cause, self.fix = cause, fix


def working_confiner(*, own_network: bool) -> Confiner:
    """Return a confiner that has just run a command. Versions and sysctls do not tell enough."""
    if sys.platform == "darwin":
        confiner: Confiner = Seatbelt("/usr/bin/sandbox-exec")
    elif program := shutil.which("bwrap"):
        confiner = Bubblewrap(os.path.abspath(program))
    else:
        raise NoSandboxError("bwrap is not installed", "install the package bubblewrap")
    if not (refusal := confiner.refusal(Confinement(Path("/"), network=not own_network))):
        return confiner
    if not confiner.can_mount:
        raise NoSandboxError(refusal, "start planwave outside any other sandbox")
    if own_network and not confiner.refusal(Confinement(Path("/"))):
        raise NoSandboxError(refusal, "set `check_network = true`, which needs no private network")
    raise NoSandboxError(refusal, remedy(refusal))

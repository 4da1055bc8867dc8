"""The preflight of a run on workers."""

from importlib.util import find_spec

from planwave.attempt.temporal.transport import Remote
from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import Kind, Place, Problem
from planwave.settings import Settings
from planwave.workspace.git import Git
from planwave.workspace.repository import Repository

NO_SDK = "Temporal's SDK is not installed"
INSTALL_SDK = "install planwave with its extra, as in `pip install '.[temporal]'`"
CHECK_SERVER = "check the address, or start a server with `temporal server start-dev`"
CHECK_REMOTE = "give the URL of a git repository that you and the workers can push to"


def remote_problems(
    settings: Settings, repository: Repository | None, *, connect: bool
) -> list[Problem]:
    problems = []

    def note(option: str, cause: str, fix: str, *, warning: bool = False) -> None:
        problems.append(Problem(Kind.PROJECT, Place(option), cause, fix, warning))

    if repository is None:
        return []
    if settings.in_place or repository.common_dir is None:
        fix = "run in a git repository, without --in-place"
        note("--temporal", "workers cannot work in place", fix)
    elif repository.object_format != "sha1" or any(
        (repository.common_dir / "lfs/objects").glob("*")
    ):
        cause = "Git LFS files and SHA-256 objects cannot be sent to workers"
        note("--temporal", cause, "run locally")
    if settings.agent or settings.agent_command:
        cause = "each worker uses its own agent, not this run's"
        note("--temporal", cause, "set it on the workers", warning=True)
    if not settings.remote:
        note("--remote", "it is missing, and trees travel to the workers through it", CHECK_REMOTE)
    elif connect:
        try:
            Remote(Git(repository.root), settings.remote).refs("HEAD", tries=1)
        except PlanwaveError as error:
            note("--remote", str(error), CHECK_REMOTE)
    if find_spec("temporalio") is None:
        note("--temporal", NO_SDK, INSTALL_SDK)
    elif connect:
        from planwave.attempt.temporal.client import Temporal

        try:
            Temporal(settings.temporal).close()
        except PlanwaveError as error:
            note("--temporal", str(error), CHECK_SERVER)
    return problems

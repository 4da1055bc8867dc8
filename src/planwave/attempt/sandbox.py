"""Decides what an attempt's commands see and may write, and wraps them in the sandbox."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from planwave.agents.state import settings_files, state_folders
from planwave.settings import Settings
from planwave.system.confinement import Confinement, Confiner, Mount, resolved
from planwave.system.places import user_cache
from planwave.workspace.files import remove_tree
from planwave.workspace.package_caches import package_caches
from planwave.workspace.project import Project
from planwave.workspace.repository import Repository
from planwave.workspace.user_packages import UserPackages

REAL_PROJECT = Path("/tmp/planwave-project")
"""Where a command can read the user's own tree, since the workspace has taken its path."""
_START_UP = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".bash_logout"),
    *(".zshenv", ".zprofile", ".zshrc", ".zlogin", ".config/fish", ".config/environment.d"),
    *(".gitconfig", ".config/git", ".ssh"),
)
_ENVIRONMENT_HOMES = ("POETRY_VIRTUALENVS_PATH", "WORKON_HOME", "HATCH_DATA_DIR")
"""These tools find a project's virtual environment by its path, so setup would meet the user's."""
_TEMPORARY_PATH = re.compile(r"(?<![\w./-])(?:/var)?/tmp/[^\s:;'\"]+")


class Sandbox:
    def __init__(
        self,
        confiner: Confiner,
        settings: Settings,
        project: Project,
        own: Path,
        plan: Path | None = None,
    ) -> None:
        """`own` is the folder of the workspaces. A worker has no `plan`, and no project's path."""
        self._confiner, self._settings, self._project = confiner, settings, project
        self._plan = plan
        self._closed = [own, *never_opened(project.repository, plan)]
        self.packages: UserPackages | None = None
        """Set if workspaces are seen at the project's own path."""
        self.git_files: dict[str, bytes] = {}
        """What a workspace's `.git` needs to work there."""
        if plan and confiner.can_mount:
            copies = not settings.setup  # or else setup installs them, which is as quick
            self.packages = UserPackages(project.root, own / "installs", confiner, may_copy=copies)
            self.git_files = project.git_files_at(self.readable)
            (project.scratch / "empty").touch()
        self._state_folders = cache(state_folders)

    @property
    def has_own_network(self) -> bool:
        """Whether checks and the gate are cut off from the machine's network."""
        return self._confiner.can_mount and not self._settings.check_network

    @cached_property
    def nests(self) -> bool:
        return self._confiner.nests()

    def readable(self, path: Path) -> Path:
        """Return the path by which a command can read one of the user's own files."""
        root = self._project.root
        inside = self.packages and path.is_relative_to(root)
        return REAL_PROJECT / path.relative_to(root) if inside else path

    def seen(self, workspace: Path) -> Path:
        """Return the path by which commands know a workspace."""
        return self._project.root if self.packages else workspace

    def translated(self, workspace: Path, text: str) -> str:
        """Return a path into the workspace or the user's tree as a command must be told it."""
        if not text.startswith("/"):
            return text
        if (path := Path(text)).is_relative_to(workspace):
            return str(self.seen(workspace) / path.relative_to(workspace))
        return text if (moved := self.readable(path)) == path else str(moved)

    def wrapped(
        self,
        workspace: Path,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        agent: str | None,
        network: bool,
        socket: Path | None,
    ) -> tuple[list[str], dict[str, str]]:
        """Return the confined command and its environment. `agent` names a kind of agent."""
        build, temporary = workspace.parent / "build", Path("/tmp")
        build.mkdir(exist_ok=True)
        writable = [*self._opened, build]
        if not self._confiner.can_mount:
            remove_tree(temporary := workspace.parent / "tmp")
            temporary.mkdir()
            writable.append(temporary)
        variables = {**environment, "TMPDIR": str(temporary)}
        variables |= {name: str(temporary) for name in ("TMP", "TEMP") if name in variables}
        if self.packages and self._settings.setup:
            variables |= {name: str(build / name) for name in _ENVIRONMENT_HOMES}
        if not (network := network or not self.has_own_network):
            # `uv run` builds the project again in each workspace, and would first ask its index.
            variables["UV_OFFLINE"] = "1"
        named = [*variables.values(), command[0], *(command if agent is not None else ())]
        needed = _TEMPORARY_PATH.findall("\n".join(named))
        needed += [e for text in named for e in text.split(os.pathsep) if _TEMPORARY_PATH.match(e)]
        writable += [] if self.packages else [workspace]
        writable += [] if agent is None else self._state_folders(agent)
        confinement = Confinement(
            self.seen(workspace),
            writable,
            self._protected,
            [*map(Path, needed), *filter(None, [socket])],
            self._mounts(workspace),
            network,
        )
        program = self.translated(workspace, command[0])
        return self._confiner.command(confinement, [program, *command[1:]]), variables

    def _mounts(self, workspace: Path) -> list[Mount]:
        if not self.packages:
            return []
        project = self._project
        borrowed = self.readable(project.objects.folder / "info/alternates")
        return [
            Mount(project.root, REAL_PROJECT),
            Mount(project.scratch / "empty", borrowed),  # its paths now lead into the workspace
            Mount(workspace, project.root, writable=True),
            *self.packages.layer_of(workspace).mounts(),
        ]

    @cached_property
    def _opened(self) -> list[Path]:
        """Return the caches and the folders of `sandbox_write`, apart from what is never opened."""
        root = self._project.root
        listed = [root / os.path.expanduser(entry) for entry in self._settings.sandbox_write]
        folders = resolved([*package_caches(), *listed])
        for top in self._closed_tops:
            if any(map(top.is_relative_to, folders)):
                folders += _plain_folders(top)
        return [folder for folder in folders if not any(map(folder.is_relative_to, self._closed))]

    @cached_property
    def _closed_tops(self) -> list[Path]:
        """Return the folders in which only subfolders can be opened.

        A file cannot be protected by itself if it is missing, as a start-up file may be, or if it
        gets replaced, as the plan does.
        """
        plans = resolved([self._plan]) if self._plan and self._plan.is_file() else []
        return [Path.home().resolve(), *(plan.parent for plan in plans)]

    @cached_property
    def _protected(self) -> list[Path]:
        return [*self._closed, *self._closed_tops, Path(sys.prefix), Path(sys.base_prefix)]


def never_opened(repository: Repository, plan: Path | None) -> list[Path]:
    """Return the paths in which nothing can be written, whatever `sandbox_write` lists."""
    project = (repository.root, repository.git_dir, repository.common_dir, plan)
    start_up = (Path.home() / name for name in _START_UP)
    own = (Path(__file__).parents[1], user_cache())
    return resolved([*filter(None, project), *start_up, *settings_files(), *own])


def _plain_folders(top: Path) -> Iterator[Path]:
    for entry in os.scandir(top):
        if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
            yield Path(entry.path)

"""Shows the user's installed packages in a sandboxed workspace, and keeps writes out of them.

Each folder of packages gets an overlay, whose upper layer lies in the workspace's slot. Where the
machine has no overlays, that layer is a whole copy instead.
"""

import os
import subprocess
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from planwave.core.values import Change, Entry
from planwave.graph.errors import PlanwaveError
from planwave.system.bubblewrap import staging_folder
from planwave.system.confinement import Confinement, Confiner, Mount
from planwave.system.places import STATE_FOLDER
from planwave.workspace.files import real_parent, remove_tree
from planwave.workspace.installed import digest, packages_above
from planwave.workspace.lockfiles import declares_dependencies


class Install(NamedTuple):
    """What an agent installed while it changed these manifests, on top of earlier installs."""

    manifests: Sequence[Change]
    layers: tuple[Path, ...]


class UserPackages:
    """The folders of packages in the user's tree, and what this run's agents added to them."""

    def __init__(self, root: Path, folder: Path, confiner: Confiner, *, may_copy: bool) -> None:
        self.root = root
        self._folder, self._confiner, self._may_copy = folder, confiner, may_copy
        self._above = cache(lambda item: packages_above(root, item))
        self._is_own = cache(lambda item: _is_own(root / item))
        self._installs: list[Install] = []
        self._held: dict[Path, Sequence[str]] = {}
        """The folders of packages in each install's layer."""
        self._layers: dict[Path, Layer] = {}
        self._lock = threading.Lock()
        remove_tree(folder)
        folder.mkdir(parents=True)

    def layer_of(self, workspace: Path) -> "Layer":
        with self._lock:
            return self._layers.setdefault(workspace, Layer(self, workspace))

    def folders(self, ignored: Iterable[str], installs: Iterable[Path]) -> list[str]:
        """Return the folders of packages that the user's git ignores, or that these layers add."""
        found = _package_folders(self.root, map(self._above, ignored))
        tops = sorted(found.union(*(self._held[layer] for layer in installs)))
        return [top for top in tops if self._may_copy or self.can_overlay(top)]

    def can_overlay(self, folder: str) -> bool:
        with self._lock:
            return self._tried_overlay and self._is_own(folder)

    @cached_property
    def _tried_overlay(self) -> bool:
        """It takes bwrap 0.11, and a cache that is not on an overlay itself, as in a container."""
        lower, upper = self._folder / "trial/lower", self._folder / "trial/upper"
        for folder in (lower, upper, staging_folder(upper)):
            folder.mkdir(parents=True)
        mounts = [Mount(upper, lower, True, [lower])]
        return not self._confiner.refusal(Confinement(lower, needed=[lower], mounts=mounts))

    def keep(
        self,
        upper: Path,
        folders: Sequence[str],
        manifests: Sequence[Change],
        below: tuple[Path, ...],
    ) -> None:
        """Take over an upper layer, for every workspace that comes to hold these manifests."""
        with self._lock:
            layer = upper.rename(self._folder / str(len(self._installs)))
            self._held[layer] = folders
            self._installs.append(Install(manifests, (*below, layer)))

    def installs_for(
        self, entries: Callable[[list[str]], Mapping[str, Entry | None]]
    ) -> tuple[Path, ...]:
        """Return the layers that go with a tree's manifests, the oldest first."""
        installs = list(self._installs)
        if not installs:
            return ()
        there = entries(sorted({c.path for each in installs for c in each.manifests}))
        fitting = (e for e in installs if any(there[c.path] == c.new for c in e.manifests))
        layers = {layer for each in fitting for layer in each.layers}
        return tuple(sorted(layers, key=lambda layer: int(layer.name)))


class Layer:
    """One workspace's writes to the user's packages."""

    def __init__(self, packages: UserPackages, workspace: Path) -> None:
        self._packages, self._workspace = packages, workspace
        self._upper = workspace.parent / "packages"
        self._folders: Sequence[str] = ()
        self._installs: tuple[Path, ...] = ()
        self._digest: str | None = None
        """What it held when it was last trusted. What an earlier run left is never trusted."""

    def reset(self, folders: Sequence[str], installs: tuple[Path, ...]) -> bool:
        """Drop what was written since `remember`. Return whether it was as it should be."""
        wanted = (folders, installs)
        if not (folders or self._folders):
            return True
        if (self._folders, self._installs) == wanted and self._digest == digest([self._upper]):
            return True
        remove_tree(self._upper)
        self._folders, self._installs, self._digest = *wanted, None
        self._upper.mkdir()
        for folder in folders:
            upper = self._upper / quote(folder, safe="")
            if self._packages.can_overlay(folder):
                upper.mkdir()
                staging_folder(upper).mkdir()
            else:
                _copy(self._below(folder)[-1], upper)
        self.remember()
        return False

    def remember(self) -> None:
        """Take what it holds now for setup's work, which the next reset leaves."""
        if self._folders:
            self._digest = digest([self._upper])

    def keep_install(self, changes: Sequence[Change], ignored: Sequence[str]) -> None:
        """Keep what the agent installed, if its changes declare dependencies."""
        if not (manifests := [c for c in changes if c.new and declares_dependencies(c.path)]):
            return
        # A folder that the user does not have was made in the workspace itself.
        tree = self._workspace
        whole = (e[:-1] for e in ignored if e.endswith("/") and packages_above(tree, e) == e[:-1])
        made = _package_folders(tree, whole).difference(self._folders)
        if made and not self._folders:
            remove_tree(self._upper)
            self._upper.mkdir()
        for folder in made:
            (tree / folder).rename(self._upper / quote(folder, safe=""))
        if folders := [*self._folders, *made]:
            self._packages.keep(self._upper, folders, manifests, self._installs)
            self._folders = ()

    def holds(self, path: str) -> bool:
        return path in self._folders

    def mounts(self) -> list[Mount]:
        """Make the mount points, and return the mounts as they lie below the project's path."""
        mounts = []
        for folder in self._folders:
            # A command may have left a link here, which bwrap would follow.
            point = self._workspace / folder
            if real_parent(point) == point.parent and point.parent.is_dir():
                if point.is_symlink() or not point.is_dir():
                    remove_tree(point)
                    point.mkdir()
                upper = self._upper / quote(folder, safe="")
                below = self._below(folder) if self._packages.can_overlay(folder) else []
                # The kernel takes only about forty layers' paths, and many installs add nothing.
                below[1:] = filter(os.listdir, below[1:])
                mounts.append(Mount(upper, self._packages.root / folder, True, below))
        return mounts

    def _below(self, folder: str) -> list[Path]:
        added = (layer / quote(folder, safe="") for layer in self._installs)
        return list(filter(os.path.isdir, [(self._packages.root / folder).resolve(), *added]))


def _is_own(folder: Path) -> bool:
    """The sandbox knows one user and one group, and its overlay can change no other's file."""
    try:
        info = folder.stat()
    except FileNotFoundError:
        return True
    return (info.st_uid, info.st_gid) == (os.geteuid(), os.getegid())


def _package_folders(root: Path, tops: Iterable[str]) -> set[str]:
    named = (top for top in set(tops) if top and not top.startswith(STATE_FOLDER))
    return {top for top in named if (root / top).is_dir()}


def _copy(source: Path, target: Path) -> None:
    # `cp` is several times as fast as `shutil`, and shares blocks where the file system can.
    done = subprocess.run(["cp", "-a", source, target], capture_output=True, errors="replace")
    if done.returncode:
        raise PlanwaveError(f"{source} cannot be copied for the sandbox: {done.stderr[-300:]}")

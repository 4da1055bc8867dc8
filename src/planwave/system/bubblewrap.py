"""Confines a command on Linux, with the `bwrap` program."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from planwave.system.confinement import Confinement, Confiner, resolved

_PRIVATE = (Path("/tmp"), Path("/var/tmp"))
_OUTSIDE = "planwave-outside"
_REMEDIES = {
    ("uid map", "RTM_NEWADDR"): (
        "ask an administrator for an AppArmor profile that gives bwrap `userns,` "
        "(Ubuntu restricts user namespaces)"
    ),
    ("No permissions", "mount proc", "not permitted"): (
        "if this is a container, let it be the sandbox; if not, allow user namespaces"
    ),
    ("ENOSPC",): "raise the sysctl user.max_user_namespaces",
}


class Bubblewrap(Confiner):
    can_mount = True

    def command(self, confinement: Confinement, command: Sequence[str]) -> list[str]:
        # Root would otherwise keep the right to mount, and could undo all of this.
        words: list[object] = [self.program, "--unshare-user", "--cap-drop", "ALL"]
        words += ["--unshare-pid", "--die-with-parent"]
        words += [] if confinement.network else ["--unshare-net"]
        # Only what exists can be mounted, and most of the named paths do not.
        opened, closed = _existing(confinement.writable), _existing(confinement.protected)
        access = replace(confinement, writable=opened, protected=closed).access()
        words += ["--bind" if access.get(Path("/")) else "--ro-bind", "/", "/"]
        words += ["--dev", "/dev", "--proc", "/proc"]
        private = [folder for folder in dict.fromkeys(resolved(_PRIVATE)) if folder.is_dir()]
        words += [word for folder in private for word in ("--tmpfs", folder)]
        named = [*access, *confinement.needed, *resolved(confinement.needed)]
        shown = dict.fromkeys(_entries_of(private, named), False)
        for path, writable in _binds(shown | access, private):
            if path.parent in private and os.path.islink(path):
                words += ["--symlink", os.readlink(path), path]
            elif path.parent in private and os.path.isfile(path) and not writable:
                # A mounted file would stay as it is when another takes its name.
                whole = path.parent / _OUTSIDE
                words += ["--ro-bind", path.parent, whole, "--symlink", whole / path.name, path]
            else:
                words += ["--dev-bind-try" if writable else "--ro-bind-try", path, path]
        for source, target, writable, below in confinement.mounts:
            if below:
                words += [word for folder in below for word in ("--overlay-src", folder)]
                words += ["--overlay", source, staging_folder(source), target]
            else:
                words += ["--bind" if writable else "--ro-bind", source, target]
        return [*map(str, words), "--chdir", str(confinement.folder), "--", *command]


def staging_folder(upper: Path) -> Path:
    """Return the empty folder that an overlay needs beside the one that takes its writes."""
    return upper.with_name(f"{upper.name}.staging")


def remedy(refusal: str) -> str:
    found = (fix for signs, fix in _REMEDIES.items() if any(sign in refusal for sign in signs))
    return next(found, "see that bwrap can make user namespaces here")


def _existing(paths: Sequence[Path]) -> list[Path]:
    return list(filter(os.path.exists, paths))


def _entries_of(folders: Sequence[Path], paths: Sequence[Path]) -> Iterator[Path]:
    """Yield the entries of these folders that hold any of the paths."""
    for folder in folders:
        depth = len(folder.parts)
        for parts in {path.parts[: depth + 1] for path in paths}:
            if parts[:-1] == folder.parts:
                yield Path(*parts)


def _binds(access: dict[Path, bool], private: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield the paths whose access differs from that of the folder above, outermost first."""
    made: dict[Path, bool | None] = {Path("/"): access.get(Path("/"), False)}
    made |= dict.fromkeys(private)
    for path in sorted(access.keys() - {Path("/")}):
        above = next(folder for folder in path.parents if folder in made)
        as_it_is = False if path in private else made[above]  # a private folder writes nothing
        if access[path] is as_it_is:
            continue
        # A mount point cannot be renamed, so no folder that holds a protected path can be moved.
        between = path.parents[: path.parents.index(above)] if made[above] else ()
        for folder in reversed(between):
            made[folder] = True
            yield folder, True
        made[path] = access[path]
        yield path, access[path]

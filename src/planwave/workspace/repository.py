"""The user's repository, as far as planwave needs to know it. Nothing here writes to it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from planwave.graph.regex import regex
from planwave.workspace.git import Git, nul_split

_CARRIED = regex(
    r"filter\..*|lfs\..*|user\.(name|email)|core\.(autocrlf|eol|symlinks|ignorecase"
    r"|precomposeunicode|attributesfile|checkroundtripencoding)"
)
"""The settings that decide how a file's bytes relate to its blob, and who commits."""
_UNMOVABLE = regex(
    r"(?:include|includeif|extensions|index)\..*|core\.(?:bare|worktree|splitindex|sparse.*)"
)
"""The settings that describe the user's own git folder, or whose effect is listed already."""
WORKSPACE_BRANCH = "refs/heads/planwave"


class Repository(Struct, frozen=True):
    root: Path
    git_dir: Path | None
    """The repository's git folder, or None for a project outside git."""
    common_dir: Path | None
    object_format: str
    config: dict[str, str]

    @classmethod
    def open(cls, root: Path) -> "Repository":
        git = Git(root)
        pairs = (item.partition("\n") for item in nul_split(git.run("config", "--list", "-z")))
        config = {key: value if given else "true" for key, given, value in pairs}
        if not (root / ".git").exists():
            return cls(root, None, None, "sha1", config)
        asked = ("--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format")
        git_dir, common_dir, object_format = git.line("rev-parse", *asked).split("\n")
        return cls(root, Path(git_dir), Path(common_dir), object_format, config)

    def enabled(self, key: str, default: bool = False) -> bool:
        value = self.config.get(key)
        return default if value is None else value.lower() in ("true", "yes", "on", "1")

    def branch(self) -> str:
        """Return the branch that is checked out right now, or "" if there is none."""
        return checked_out_in(self.git_dir) if self.git_dir else ""

    def detached_at(self) -> str:
        """Return the commit of a detached HEAD, or "" if HEAD is not detached."""
        if self.git_dir is None or self.branch():
            return ""
        return Git(self.root).line("rev-parse", "HEAD")

    def descends_from(self, commit: str) -> bool:
        return Git(self.root).attempt("merge-base", "--is-ancestor", commit, "HEAD").returncode == 0

    def holds(self, revision: str, path: Path) -> bool:
        name = f"{revision}:{os.path.relpath(path, self.root)}"
        return Git(self.root).attempt("cat-file", "-e", name).returncode == 0

    def packed_refs(self) -> bytes:
        """Return the branches, tags and remote branches, in the form of the file `packed-refs`."""
        if self.git_dir is None:
            return b""
        kinds = ("refs/heads", "refs/tags", "refs/remotes")
        listing = Git(self.root).attempt(
            "for-each-ref", "--format=%(objectname) %(refname)", *kinds
        )
        return re.sub(rf"(?m)^\w+ {WORKSPACE_BRANCH}(?:/.*)?\n".encode(), b"", listing.stdout)

    @property
    def is_partial(self) -> bool:
        """Whether this is a partial clone, which lacks old files until it fetches them."""
        promisors = (key for key in self.config if key.endswith(".promisor"))
        return "extensions.partialclone" in self.config or any(map(self.enabled, promisors))

    def global_excludes(self) -> bytes:
        home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        path = os.path.expanduser(self.config.get("core.excludesfile", f"{home}/git/ignore"))
        with suppress(OSError):
            return (self.root / path).read_bytes()
        return b""

    def git_dir_files(self, objects: Path, excludes: Path | None) -> dict[str, bytes]:
        """Return the files of a git folder that borrows these objects and the user's settings.

        With `excludes` it has no remote and no hooks, so nothing done in it reaches the user.
        Without, it is for the user's own hooks, and has all the settings that can be moved.
        """
        settings = {
            key: value
            for key, value in self.config.items()
            if (_CARRIED.fullmatch(key) if excludes else not _UNMOVABLE.fullmatch(key))
        }
        settings |= {"core.excludesfile": str(excludes)} if excludes else {}
        settings |= {
            "core.repositoryformatversion": "1",
            "extensions.objectformat": self.object_format,
            "core.fsmonitor": "false",
            "gc.auto": "0",
            "maintenance.auto": "false",
        }
        if self.object_format == "sha1":  # libraries that read repositories know this form best
            del settings["extensions.objectformat"]
            settings["core.repositoryformatversion"] = "0"
        files = {"objects/info/alternates": os.fsencode(f"{objects}\n")}
        if self.common_dir is not None:
            settings["lfs.storage"] = str(self.common_dir / settings.get("lfs.storage", "lfs"))
            for name in ("info/exclude", "info/attributes", "shallow"):
                with suppress(FileNotFoundError):
                    files[name] = (self.common_dir / name).read_bytes()
        files["config"] = os.fsencode("".join(map(_config_entry, settings.items())))
        return files


def checked_out_in(git_dir: Path) -> str:
    """Return the branch that the worktree with this git folder is on, or "" if there is none."""
    try:
        head = os.fsdecode((git_dir / "HEAD").read_bytes()).strip()
    except FileNotFoundError:  # the worktree is being added or removed
        return ""
    if head.endswith("/.invalid"):  # the reftable format keeps HEAD elsewhere
        git = Git(git_dir).using(GIT_DIR=git_dir)
        head = os.fsdecode(git.attempt("symbolic-ref", "HEAD").stdout).strip()
    return head.partition("refs/heads/")[2]


def _config_entry(setting: tuple[str, str]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'

    section, _, rest = setting[0].partition(".")
    subsection, _, name = rest.rpartition(".")
    header = f"{section} {quoted(subsection)}" if subsection else section
    return f"[{header}]\n\t{name} = {quoted(setting[1])}\n"


def make_git_dir(folder: Path, files: dict[str, bytes]) -> None:
    (folder / "refs/heads").mkdir(parents=True, exist_ok=True)
    for name, content in {"HEAD": b"ref: refs/heads/main\n", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

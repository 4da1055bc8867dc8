"""Runs the git program."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from planwave.graph.errors import PlanwaveError
from planwave.graph.text import one_line

# A hook or an alias that starts planwave exports these, and they would point git elsewhere.
_REDIRECTS = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "PREFIX", "NAMESPACE", "CONFIG"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "SHALLOW_FILE"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
        *("EXTERNAL_DIFF", "DIFF_OPTS", "OPTIONAL_LOCKS"),
    )
)


class GitError(PlanwaveError):
    pass


@cache
def _program() -> str:
    return shutil.which("git") or "git"


def plain_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTS}


def nul_joined(items: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)


def nul_split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    """Split paths into batches that are short enough for a command line."""
    return (paths[start : start + 200] for start in range(0, len(paths), 200))


class Git(Struct, frozen=True):
    folder: Path
    environment: Mapping[str, str] = field(default_factory=plain_environment)
    options: tuple[str, ...] = ()
    timeout: float | None = None

    def using(self, **variables: str | Path) -> "Git":
        added = {name: str(value) for name, value in variables.items()}
        return replace(self, environment={**self.environment, **added})

    def configured(self, *settings: str) -> "Git":
        added = (word for setting in settings for word in ("-c", setting))
        return replace(self, options=(*self.options, *added))

    def attempt(
        self, *arguments: str, stdin: bytes = b"", stdout: int = subprocess.PIPE
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", *self.options, *arguments],
                executable=_program(),
                cwd=self.folder,
                env=self.environment,
                input=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                # Out of reach of Ctrl-C, so that an interrupted attempt's diff can be saved.
                start_new_session=True,
                timeout=self.timeout,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"`git {arguments[0]}` did not end in {self.timeout:g} s") from None
        except OSError as error:
            if error.filename == "git":
                raise GitError("git is not on PATH; install git 2.34 or later") from None
            raise GitError(f"cannot run git in {self.folder}: {error.strerror}") from None

    def run(self, *arguments: str, stdin: bytes = b"", stdout: int = subprocess.PIPE) -> bytes:
        done = self.attempt(*arguments, stdin=stdin, stdout=stdout)
        if done.returncode != 0:
            said = one_line(done.stderr.decode(errors="replace")[-600:]) or done.returncode
            raise GitError(f"`git {arguments[0]}` failed in {self.folder}: {said}")
        return done.stdout

    def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

"""Runs the git program."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from planwave.graph.errors import PlanwaveError
from planwave.graph.text import one_line
from planwave.system.timeouts import run_within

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
# Gemini CLI's shell sets these for its own use of git. They would switch off the user's hooks.
_GEMINI_OVERRIDES = frozenset(
    [
        *((f"core.{name}", "") for name in ("hooksPath", "fsmonitor", "sshCommand", "editor")),
        *(("credential.helper", ""), ("sequence.editor", ""), ("core.pager", "cat")),
    ]
)


class GitError(PlanwaveError):
    pass


@cache
def _program() -> str:
    return shutil.which("git") or "git"


@cache
def _turns() -> threading.Semaphore:
    """Keeps the pipes of git processes, up to eight each, to half the limit on open files."""
    return threading.Semaphore(max(4, os.sysconf("SC_OPEN_MAX") // 16))


def plain_environment() -> dict[str, str]:
    """Return the environment without what the program that started planwave set for its own git."""
    variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    if "GEMINI_CLI" in variables and variables.get("GIT_CONFIG_SYSTEM") == os.devnull:
        _drop_gemini_overrides(variables)
    return variables


def _drop_gemini_overrides(variables: dict[str, str]) -> None:
    count = variables.get("GIT_CONFIG_COUNT", "")
    given = [
        (variables.pop(f"GIT_CONFIG_KEY_{n}", ""), variables.pop(f"GIT_CONFIG_VALUE_{n}", ""))
        for n in range(int(count) if count.isdecimal() else 0)
    ]
    kept = [setting for setting in given if setting not in _GEMINI_OVERRIDES]
    for n, (key, value) in enumerate(kept):
        variables |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
    variables["GIT_CONFIG_COUNT"] = str(len(kept))
    for name in ("GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"):
        variables.pop(name, None)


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
            with _turns():
                return run_within(
                    self.timeout,
                    ["git", *self.options, *arguments],
                    stdin,
                    executable=_program(),
                    cwd=self.folder,
                    env=self.environment,
                    stdout=stdout,
                    stderr=subprocess.PIPE,
                    # Out of reach of Ctrl-C, so that an interrupted attempt's diff can be saved.
                    start_new_session=True,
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

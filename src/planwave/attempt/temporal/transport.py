"""What travels between a run and its workers: commits, under private refs of a git remote.

Temporal sees only a ticket, which names a ref and a commit. So no prompt, log or diff enters its
history, and no size matters to it.
"""

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

from msgspec.structs import replace

from planwave.attempt.spec import AttemptSpec, Report
from planwave.core.values import AttemptResult, Entry, Fault, Proof
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import Task
from planwave.system.encoding import decode, encode
from planwave.workspace.git import Git, GitError, batches
from planwave.workspace.objects import FILE, TREE, Objects, parse_listing

T = TypeVar("T")

VERSION = 1
"""Of the parcels. It is in the activity's name, so a worker never runs what it cannot read."""
REFS = "refs/planwave"
_DESCRIPTION = "parcel.json"
_TRIES = 3


@dataclass(frozen=True)
class Ticket:
    ref: str
    commit: str


@dataclass(frozen=True)
class Beat:
    """What a worker's heartbeat says."""

    progress: Ticket | None = None
    undelivered: bool = False
    """The job is done, and the remote does not take the reply."""


@dataclass(frozen=True, slots=True)
class Job:
    """Comes with the trees `base` and `carried`, which is `base` with earlier work in it."""

    order: AttemptSpec
    checks_only: bool
    variables: dict[str, str]
    plan_file: str
    folder: str
    head: str | None
    forced: list[str]
    excludes: str
    """The user's own ignore rules, which are in no tree."""
    allowed: tuple[str, ...] | None
    always_allow: tuple[str, ...]
    setup: str
    setup_when: str
    timeout: float
    record: str = ""
    keep_ignored: tuple[str, ...] = ()
    idle_timeout: float | None = None
    fallback_agent: str = ""
    sandbox: str = "off"
    check_network: bool = False
    proof: Proof = field(default_factory=Proof)
    """What an earlier job found, for one that only runs the checks again."""


@dataclass(slots=True)
class Reply:
    """Comes with the trees `logs` and, at the end, `result`."""

    work: AttemptResult = field(default_factory=AttemptResult)
    report: Report = field(default_factory=Report)
    agent: str = ""
    model: str = ""
    failure: str = ""
    failure_log: str = ""
    mendable: bool = False
    halt: str = ""
    stopped: bool = False
    tries: int = 1
    """How many times a worker has taken the job."""
    fault: Fault | None = None
    output: str = ""
    question: str = ""
    fruitless: bool = False
    held: str = ""
    """Why work that was judged sound could not be checked."""
    sandboxed: bool = False


def as_sent(task: Task) -> Task:
    """The fields that version 1 has. A task travels as an array, which must not grow."""
    return cast(Task, task[: Task._fields.index("files") + 1])


def pack(objects: Objects, value: object, trees: Mapping[str, str], parent: str | None) -> str:
    """With a parent that the remote has, a push sends only what differs from it."""
    description = objects.write("blob", encode(value).encode())
    entries = {name: Entry(TREE, oid) for name, oid in trees.items()}
    tree = objects.tree(entries | {_DESCRIPTION: Entry(FILE, description)})
    return objects.commit(tree, parent, "A planwave parcel")


def unpack(objects: Objects, commit: str, shape: type[T]) -> tuple[T, dict[str, str]]:
    oids = {
        name: e.oid for name, e in parse_listing(objects.git.run("ls-tree", "-z", commit)).items()
    }
    try:
        return decode(objects.git.run("cat-file", "blob", oids.pop(_DESCRIPTION)), shape), oids
    except (KeyError, ValueError) as error:
        raise PlanwaveError(f"commit {commit} is no parcel of planwave's: {error}") from None


class Remote:
    def __init__(self, git: Git, address: str) -> None:
        """`address` is a URL, or the name of one of the repository's remotes."""
        git = git.using(GIT_TERMINAL_PROMPT="0").configured(
            "core.hooksPath=/dev/null", "fetch.writeCommitGraph=false", "push.gpgSign=false"
        )
        self._git = replace(git, timeout=3600)
        # By its name, a push or a fetch could update the user's remote-tracking branches.
        self.url = git.line("ls-remote", "--get-url", "--", address)

    def __str__(self) -> str:
        return _without_credentials(self.url)

    def refs(self, *patterns: str, tries: int = _TRIES) -> dict[str, str]:
        listing = self._reach(
            replace(self._git, timeout=30), tries, "ls-remote", "--", self.url, *patterns
        )
        return {ref: oid for oid, ref in map(str.split, listing.splitlines())}

    def send(self, ticket: Ticket) -> None:
        self._push(f"+{ticket.commit}:{ticket.ref}")

    def delete(self, refs: Iterable[str]) -> None:
        for batch in batches([f":{ref}" for ref in refs]):
            self._push(*batch)

    def receive(self, ticket: Ticket, known: str | None = None) -> None:
        """Writes no ref. `known` is a commit that both sides have."""
        if not ticket.ref.startswith(f"{REFS}/") or not re.fullmatch("[0-9a-f]{40}", ticket.commit):
            raise PlanwaveError(f"{ticket} names no parcel of planwave's")
        plain = ("--no-write-fetch-head", "--no-tags", "--no-auto-gc", "--no-recurse-submodules")
        tips = [f"--negotiation-tip={known}"] if known else []
        try:
            self._reach(
                self._git, _TRIES, "fetch", "--quiet", *plain, *tips, "--", self.url, ticket.ref
            )
        except RemoteError:
            if self.refs(ticket.ref, tries=1):
                raise
            raise MissingError(
                f"the remote {self} lacks {ticket.ref}; "
                "it was deleted, or the run and the worker have different remotes"
            ) from None

    def _push(self, *refspecs: str) -> None:
        plain = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        self._reach(self._git, _TRIES, "push", "--quiet", *plain, "--", self.url, *refspecs)

    def _reach(self, git: Git, tries: int, *arguments: str) -> str:
        for left in reversed(range(tries)):
            try:
                return git.line(*arguments)
            except GitError as error:
                reason = _without_credentials(str(error))
                time.sleep(bool(left))
        raise RemoteError(f"the remote {self} cannot be used: {reason}")


class RemoteError(PlanwaveError):
    pass


class MissingError(PlanwaveError):
    """The remote answers and has no such parcel, so waiting would not help."""


def _without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "", text)

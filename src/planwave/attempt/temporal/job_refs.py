"""The run's private refs on the remote: it sends jobs through them, and leaves none behind."""

import hashlib
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress

from planwave.attempt.temporal.transport import REFS, Job, Remote, RemoteError, Ticket, pack
from planwave.system.state_folder import Layout
from planwave.workspace.objects import Objects

_SWEEP_EVERY = 32


class JobRefs:
    def __init__(
        self, layout: Layout, objects: Objects, remote: Remote, open_jobs: Iterable[str]
    ) -> None:
        self._objects = objects
        self._remote = remote
        # The same for every run of this plan in this checkout, so one clears up after another.
        origin = os.fsencode(f"{os.uname().nodename}\0{layout.root}\0{layout.plan_file}")
        self._prefix = f"{REFS}/{hashlib.sha256(origin).hexdigest()[:16]}"
        self._open = set(open_jobs)
        self._closed = 0
        self._sweeping = threading.Lock()
        self._first = threading.Lock()
        self._last: tuple[str, str] | None = None
        """The latest job and its parcel, which stays on the remote as the next one's parent."""
        self.head = self._shared_commit()

    def ticket(self, job: str, parcel: str) -> Ticket:
        return Ticket(f"{self._prefix}/{job}/job", parcel)

    def send(self, job: str, content: Job, trees: Mapping[str, str]) -> str:
        self._open.add(job)
        with self._first:  # the first parcel holds the whole tree, and is sent only once
            if self._last is None:
                return self._send(job, content, trees, self.head)
        return self._send(job, content, trees, self._last[1])

    def done_with(self, job: str) -> None:
        self._open.discard(job)
        self._closed += 1
        if self._closed % _SWEEP_EVERY == 0:
            with suppress(RemoteError):
                self._sweep()

    def close(self, open_jobs: Iterable[str]) -> None:
        self._open, self._last = set(open_jobs), None
        self._sweep()
        # A cancelled worker leaves its reply if it still saw the job, so one may have just come.
        self._sweep()

    def _send(self, job: str, content: Job, trees: Mapping[str, str], parent: str | None) -> str:
        parcel = pack(self._objects, content, trees, parent)
        self._remote.send(self.ticket(job, parcel))
        self._last = (job, parcel)
        return parcel

    def _sweep(self) -> None:
        with self._sweeping:
            refs = self._remote.refs(f"{self._prefix}/*")
            kept = {*self._open, *(self._last or ())}
            self._remote.delete(ref for ref in refs if ref.split("/")[3] not in kept)

    def _shared_commit(self) -> str | None:
        """A commit that the remote has already. No commit of the user's is ever pushed."""
        tips = list(self._remote.refs("HEAD", "refs/heads/*").values())[:200]
        asked = "".join(f"{oid}\n" for oid in tips).encode()
        answer = self._objects.git.line("cat-file", "--batch-check", stdin=asked)
        return next((line.split()[0] for line in answer.splitlines() if " commit " in line), None)

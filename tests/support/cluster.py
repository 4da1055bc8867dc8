"""A Temporal development server on loopback, a git remote, and workers with separate folders."""

import json
import re
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support.sandbox import wait_until

TEMPORAL = Path(__file__).parents[2] / ".tools/temporal/bin/temporal"
PATIENT = ("--heartbeat-timeout", "40")
"""No longer, because a stalled server can mislay an attempt, and only this brings it back."""
IMPATIENT = ("--heartbeat-timeout", "8")
"""On a busy machine a healthy worker can miss this, so a test must bear further tries."""


def provide_cluster(box):
    """For `pytest.fixture`."""
    if not TEMPORAL.exists():
        pytest.skip("Temporal is not installed; run scripts/install-temporal")
    with closing(Cluster(box)) as cluster:
        yield cluster


class Cluster:
    def __init__(self, box):
        self.box = box
        self.remote = box.side / "remote.git"
        box.git("clone", "-q", "--bare", ".", self.remote)
        # Linux gives a bound port to nobody who asks for a free one, yet lets the server listen.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        if sys.platform != "linux":
            self._reservation.close()
        self.address = f"127.0.0.1:{self.port}"
        self.options = ["--temporal", self.address, "--remote", self.remote]
        self.start_server()

    def close(self):
        """The server goes last, or workers would wait to take their leave of it."""
        for process in reversed(self.box.started):
            if process is not self.server and process.poll() is None:
                process.terminate()
                process.communicate(timeout=90)
        self.kill_server()
        self._reservation.close()

    def start_server(self, database="temporal.db"):
        for _ in range(3):  # it picks further ports for itself, and exits if one is taken meanwhile
            with open(self.box.side / "server.log", "a") as log:
                self.server = self.box.start(
                    *("server", "start-dev", "--headless", "--ip", "127.0.0.1"),
                    *("--port", self.port, "--namespace", "other"),
                    *("--db-filename", self.box.side / database),
                    program=[TEMPORAL],
                    stdout=log,
                    stderr=log,
                )
            wait_until(lambda: self.server.poll() is not None or self._serves(), "the server")
            if self.server.poll() is None:
                return
        raise AssertionError(self.log("server"))

    def _serves(self):
        ask = ("task-queue", "describe", "--task-queue", "planwave")
        return self.ask(*ask).returncode == 0

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def ask(self, *arguments):
        command = [TEMPORAL, *arguments, "--address", self.address]
        return subprocess.run(command, env=self.box.env, capture_output=True, text=True)

    def await_completed(self):
        """The only activity, once the server's list has caught up with its end."""

        def completed():
            listed = json.loads(self.ask("activity", "list", "--output", "json").stdout or "[]")
            return [each for each in listed if each["status"].endswith("COMPLETED")]

        (activity,) = wait_until(completed, "a completed activity")
        return activity["activityId"]

    def log(self, name):
        return (self.box.side / f"{name}.log").read_text()

    def await_words(self, name, pattern):
        wait_until(lambda: re.search(pattern, self.log(name), re.DOTALL), f"{name}: {pattern}")

    def hook(self, name, script):
        """One of the remote's."""
        path = self.remote / "hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def worker(self, name, *arguments, agent=None, **variables):
        """The variables are this worker's alone."""
        log = self.box.side / f"{name}.log"
        shared = self.box.env
        self.box.env = shared | {"WORKER": name, **variables}
        with open(log, "w") as file:
            process = self.box.start(
                *("worker", *self.options, *(agent or self.box.agent), *arguments),
                *("--dir", self.box.side / name),
                cwd=self.box.side,
                stdout=file,
                stderr=file,
            )
        self.box.env = shared
        wait_until(lambda: "ready for" in log.read_text() or process.poll() is not None, name)
        assert process.poll() is None, log.read_text()
        return process

    def start_run(self, *arguments):
        """Its output is in `log("run")`."""
        with open(self.box.side / "run.log", "w") as log:
            return self.box.start("run", "plan.md", *self.options, *PATIENT, *arguments, stdout=log)

    def run(self, *arguments, expect=0):
        return self.finish(self.start_run(*arguments), expect)

    def finish(self, run, expect=0):
        done = self.box.finish(run, None)
        done.stdout = self.log("run")
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def refs(self):
        return self.box.git("ls-remote", self.remote)

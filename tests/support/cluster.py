"""A Temporal development server on loopback, a git remote, and workers with separate folders."""

import socket
import subprocess
from pathlib import Path

from support.sandbox import wait_until

TEMPORAL = Path(__file__).parents[2] / ".tools/temporal/bin/temporal"


class Cluster:
    def __init__(self, box):
        self.box = box
        self.remote = box.side / "remote.git"
        box.git("clone", "-q", "--bare", ".", self.remote)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.options = ["--temporal", self.address, "--remote", self.remote]
        self.start_server()

    def start_server(self):
        with open(self.box.side / "server.log", "a") as log:
            self.server = self.box.start(
                *("server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", self.port),
                *("--db-filename", self.box.side / "temporal.db", "--namespace", "other"),
                program=[TEMPORAL],
                stdout=log,
                stderr=log,
            )
        ask = ("operator", "namespace", "describe", "--namespace", "default")
        wait_until(lambda: self.ask(*ask).returncode == 0, "the Temporal server")

    def ask(self, *arguments):
        command = [TEMPORAL, *arguments, "--address", self.address]
        return subprocess.run(command, env=self.box.env, capture_output=True, text=True)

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
        return self.box.start("run", "plan.md", *self.options, *arguments)

    def run(self, *arguments, expect=0):
        return self.box.finish(self.start_run(*arguments), expect)

    def refs(self):
        return self.box.git("ls-remote", self.remote)

"""Runs planwave, and kills it with SIGKILL just before its Nth durable step.

A durable step is a rename, a deletion in the project, a write to the journal, or the start of a
process other than the git commands that only serve planwave's own copies.
Usage: python dying.py N ARGUMENT...
"""

import itertools
import os
import signal
import sqlite3
import sys

from planwave.ui.cli import main

fatal = int(sys.argv.pop(1))
steps = itertools.count(1)
root = os.getcwd()
connect = sqlite3.connect


def step(what):
    if next(steps) == fatal:
        os.write(2, f"killed before: {what}\n".encode())
        os.kill(os.getpid(), signal.SIGKILL)


def audit(event, arguments):
    if event in ("os.rename", "os.remove"):
        path = str(arguments[event == "os.rename"])
        # A workspace's commit is named by the second, so the count of such objects varies.
        copies = ("/.planwave/objects/", "/.planwave/snapshots/", "/scratch/")
        own = any(each in path for each in copies) or path.endswith(".tmp")
        if path.startswith(root) and not own:
            step(f"{event} {path}")
    elif event == "subprocess.Popen":
        words = list(map(str, arguments[1]))
        if words[0] != "git" or {"commit", "reset", "update-ref"} & set(words):
            step(" ".join(words))


def trace(statement):
    if statement.startswith(("INSERT", "UPDATE")) and "events" not in statement[:20]:
        step(statement[:50])


def traced_connect(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(trace)
    return connection


sqlite3.connect = traced_connect
sys.addaudithook(audit)
main()

"""The history of runs, in SQLite. Status itself lives in the plan."""

import json
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from planwave.core.log_entries import LogEntry
from planwave.core.values import LANDED, OPEN, Attempt, AttemptState
from planwave.graph.errors import PlanwaveError
from planwave.graph.task import TaskId
from planwave.system import disk
from planwave.system.encoding import decode, encode

VERSION = 1
"""Kept in `PRAGMA user_version`. A change to the tables needs a migration from each release."""
UNDO = "undo-"
"""Starts the name of a landing that takes work out."""

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, plan TEXT NOT NULL, started REAL NOT NULL,
    ended REAL, summary TEXT
);
CREATE TABLE IF NOT EXISTS attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, plan TEXT NOT NULL, task TEXT NOT NULL,
    run INTEGER NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, record TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS attempts_by_task ON attempts (plan, task);
CREATE INDEX IF NOT EXISTS attempts_by_state ON attempts (state);
CREATE INDEX IF NOT EXISTS events_by_run ON events (run);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Run(Struct, frozen=True):
    id: int
    plan: str
    started: float
    ended: float | None
    summary: dict[str, Any] | None


class Journal:
    """One plan's view of the project's journal. Threads may share it."""

    def __init__(self, path: Path, plan: str) -> None:
        self._path = path
        self._plan = plan
        self._lock = threading.Lock()
        self._flushes: bool | None = None
        self._rows: dict[tuple[TaskId, int, int], int] = {}
        """The rows of the attempts that were first saved through this object."""
        try:
            self._db = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._db.execute("PRAGMA fullfsync = ON")  # on macOS, this empties the drive's cache
            self._db.execute("PRAGMA cache_size = -256")  # KiB; a run seldom reads an old row
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                with disk.locked(path.parent):  # changing the mode does not wait for other users
                    self._db.execute("PRAGMA journal_mode = WAL").fetchall()
                    self._db.executescript(_TABLES)
        except sqlite3.Error as error:
            raise self._failure(error) from None
        if version > VERSION:
            raise PlanwaveError(
                f"{disk.shown(path)}: written by a newer planwave; upgrade planwave"
            )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def begin_run(self) -> int:
        return self._write(
            "INSERT INTO runs (plan, started) VALUES (?, ?)", self._plan, time.time()
        )

    def end_run(self, run: int, summary: dict[str, Any]) -> None:
        statement = "UPDATE runs SET ended = ?, summary = ? WHERE id = ?"
        self._write(statement, time.time(), json.dumps(summary), run)

    def runs(self, *, of_all_plans: bool = False) -> list[Run]:
        rows = self._read(
            "SELECT * FROM runs WHERE plan = ? OR ? ORDER BY id", self._plan, of_all_plans
        )
        return [
            Run(run, plan, started, ended, json.loads(summary or "null"))
            for run, plan, started, ended, summary in rows
        ]

    def save(self, attempt: Attempt, *, flush: bool = True) -> int:
        """Insert or update an attempt, and return its row. An open one is flushed to the disk."""
        key = (attempt.task, attempt.run, attempt.number)
        values = (attempt.run, attempt.state.value, encode(attempt))
        if row := attempt.id or self._rows.get(key):
            statement = "UPDATE attempts SET run = ?, state = ?, record = ? WHERE id = ?"
            self._write(statement, *values, row, flush=flush and attempt.state in OPEN)
            return row
        statement = "INSERT INTO attempts (run, state, record, plan, task) VALUES (?, ?, ?, ?, ?)"
        self._rows[key] = self._write(statement, *values, self._plan, str(attempt.task), flush=True)
        return self._rows[key]

    def forget(self, attempt: Attempt) -> None:
        row = attempt.id or self._rows.pop((attempt.task, attempt.run, attempt.number), 0)
        self._write("DELETE FROM attempts WHERE id = ?", row)

    def forget_run(self, run: int) -> None:
        """Delete a run's log, and last the run, so that a second try can finish the job."""
        self._write("DELETE FROM events WHERE run = ?", run)
        self._write("DELETE FROM runs WHERE id = ?", run)

    def confirm_landing(self, name: str) -> None:
        """Record that a batch or an undo has landed. It may be another plan's."""
        # Older releases named a landing by the row of its one attempt.
        key = "id" if name.isdigit() else "json_extract(record, '$.landing')"
        before, after = AttemptState.WORKED, AttemptState.LANDED
        if name.startswith(UNDO):
            key = "json_extract(record, '$.undo')"
            before, after = AttemptState.COMPLETED, AttemptState.UNDOING
        statement = f"UPDATE attempts SET state = ? WHERE state = ? AND {key} = ?"
        self._write(statement, after.value, before.value, name, flush=True)

    def save_all(self, attempts: Sequence[Attempt]) -> None:
        """Update stored attempts, all or none, and flush them."""
        rows = [(each.state.value, encode(each), each.id) for each in attempts]
        try:
            with self._lock, self._db:
                self._flush_writes(True)
                self._db.execute("BEGIN IMMEDIATE")
                self._db.executemany("UPDATE attempts SET state = ?, record = ? WHERE id = ?", rows)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def attempts(
        self,
        *,
        task: TaskId | None = None,
        run: int | None = None,
        states: Collection[AttemptState] = (),
    ) -> list[Attempt]:
        """Return the plan's attempts that match, oldest first."""
        conditions: dict[str, object] = {"plan = ?": self._plan}
        if task is not None:
            conditions["task = ?"] = str(task)
        if run is not None:
            conditions["run = ?"] = run
        if states:
            conditions["instr(?, state)"] = " ".join(states)
        statement = (
            f"SELECT id, state, record FROM attempts WHERE {' AND '.join(conditions)} ORDER BY id"
        )
        return [_attempt(*row) for row in self._read(statement, *conditions.values())]

    def each_attempt(self) -> Iterator[Attempt]:
        """Return all the plan's attempts, oldest first, and decode each only when it is used."""
        statement = "SELECT id, state, record FROM attempts WHERE plan = ? ORDER BY id"
        return (_attempt(*row) for row in self._read(statement, self._plan))

    def landed_rows(self) -> set[int]:
        """Return the rows of every plan's attempts that have landed."""
        statement = "SELECT id FROM attempts WHERE state IN (?, ?, ?)"
        return {row for (row,) in self._read(statement, *(each.value for each in LANDED))}

    def in_rows(self, rows: Collection[int]) -> list[tuple[Attempt, bool]]:
        """Return the attempts in these rows, and for each whether it is this plan's."""
        wanted = "id IN (SELECT value FROM json_each(?))"
        statement = f"SELECT plan, id, state, record FROM attempts WHERE {wanted}"
        found = self._read(statement, json.dumps([*rows]))
        return [(_attempt(*row), plan == self._plan) for plan, *row in found]

    def latest_attempts(self) -> set[int]:
        """Return the row of each task's latest attempt."""
        rows = self._read("SELECT max(id) FROM attempts WHERE plan = ? GROUP BY task", self._plan)
        return {row for (row,) in rows}

    def add_event(self, run: int, event: LogEntry) -> None:
        self._write("INSERT INTO events (run, record) VALUES (?, ?)", run, encode(event))

    def events(self, run: int) -> list[LogEntry]:
        rows = self._read("SELECT record FROM events WHERE run = ? ORDER BY id", run)
        return [decode(record, LogEntry) for (record,) in rows]

    def last_event(self, run: int, task: TaskId) -> LogEntry | None:
        rows = self._read(
            "SELECT record FROM events WHERE run = ? AND json_extract(record, '$.task') = ? "
            "ORDER BY id DESC LIMIT 1",
            run,
            task,
        )
        return decode(rows[0][0], LogEntry) if rows else None

    def _read(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def _write(self, statement: str, *values: object, flush: bool = False) -> int:
        """Run a statement. With `flush`, it is on the disk when this returns."""
        try:
            with self._lock:
                self._flush_writes(flush)
                return self._db.execute(statement, values).lastrowid or 0
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def _flush_writes(self, flush: bool) -> None:
        if flush != self._flushes:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            self._flushes = flush

    def _failure(self, error: sqlite3.Error) -> PlanwaveError:
        fix = "check that the disk has room and the folder is writable"
        if type(error) is sqlite3.DatabaseError:
            fix = "move the file away: it holds only history, and the plan holds the status"
        return PlanwaveError(f"{disk.shown(self._path)}: {error}; {fix}")


def _attempt(row: int, state: str, record: str) -> Attempt:
    return msgspec.convert(json.loads(record) | {"id": row, "state": state}, Attempt)

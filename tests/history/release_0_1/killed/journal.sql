PRAGMA journal_mode = wal;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, plan TEXT NOT NULL, task TEXT NOT NULL,
    run INTEGER NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL
);
INSERT INTO "attempts" VALUES(1,'plan.md','T1',1,'completed','{"task": "T1", "number": 1, "run": 1, "folder": ".planwave/runs/1/T1/1", "tag": "PLANWAVE_PROCESS_@UNIQUE@6055FC34", "fingerprint": "0ae2433c4fccc502", "started": 1798369825.4775443, "id": 1, "state": "completed", "ended": 1798369825.6121576, "agent": "command", "model": "", "branch": "main", "in_place": false, "shelved": "", "touches": ["t1.txt"], "slot": "@CACHE@/plan-0bbe5bc4/1", "base": "8514b6a0aeee71cfa0ff7779cdbb9fa5ec260ff9", "job": "", "parcel": "", "work": {"changes": [["t1.txt", null, ["100644", "df24da6de0a71f37a7dbeefdb97dccfdce4f5431"]]], "files": ["t1.txt"], "log": "Did T1.", "summary": "", "notes": [], "usage": {"input_tokens": null, "output_tokens": null, "cost_usd": null}, "reviewed": false}, "validation": "none", "marked": false, "halted": false, "error": "", "error_log": ""}');
INSERT INTO "attempts" VALUES(2,'plan.md','T2',1,'worked','{"task": "T2", "number": 1, "run": 1, "folder": ".planwave/runs/1/T2/1", "tag": "PLANWAVE_PROCESS_@UNIQUE@4700C0AA", "fingerprint": "a437c026a2d82279", "started": 1798369825.6143215, "id": 2, "state": "worked", "ended": null, "agent": "command", "model": "", "branch": "main", "in_place": false, "shelved": "", "touches": ["README.md", "t2.txt"], "slot": "@CACHE@/plan-0bbe5bc4/1", "base": "883e396f19c086ee5fa56eb9094a6fcf7d1027b6", "job": "", "parcel": "", "work": {"changes": [["README.md", ["100644", "ce013625030ba8dba906f756967f9e9ca394464a"], ["100644", "94954abda49de8615a048f8d2e64b5de848e27a1"]], ["t2.txt", null, ["100644", "2a0016fa42fd8aa4061b597e71719b453f50ca99"]]], "files": ["README.md", "t2.txt"], "log": "Did T2 before the kill.", "summary": "Working on T2.", "notes": [], "usage": {"input_tokens": null, "output_tokens": null, "cost_usd": null}, "reviewed": false}, "validation": "", "marked": true, "halted": false, "error": "", "error_log": ""}');
INSERT INTO "attempts" VALUES(3,'plan.md','T3',1,'running','{"task": "T3", "number": 1, "run": 1, "folder": ".planwave/runs/1/T3/1", "tag": "PLANWAVE_PROCESS_@UNIQUE@E14D65D3", "fingerprint": "0dcb299a67f8bdd4", "started": 1798369825.6150937, "id": 3, "state": "running", "ended": null, "agent": "command", "model": "", "branch": "main", "in_place": false, "shelved": "", "touches": ["t3.txt"], "slot": "@CACHE@/plan-0bbe5bc4/2", "base": "883e396f19c086ee5fa56eb9094a6fcf7d1027b6", "job": "", "parcel": "", "work": {"changes": [], "files": [], "log": "", "summary": "", "notes": [], "usage": {"input_tokens": null, "output_tokens": null, "cost_usd": null}, "reviewed": false}, "validation": "", "marked": true, "halted": false, "error": "", "error_log": ""}');
INSERT INTO "attempts" VALUES(4,'plan.md','T4',1,'landed','{"task": "T4", "number": 1, "run": 1, "folder": ".planwave/runs/1/T4/1", "tag": "PLANWAVE_PROCESS_@UNIQUE@B7149899", "fingerprint": "aed1070d0d2d6719", "started": 1798369825.6159391, "id": 4, "state": "worked", "ended": null, "agent": "command", "model": "", "branch": "main", "in_place": false, "shelved": "", "touches": ["t4.txt"], "slot": "@CACHE@/plan-0bbe5bc4/3", "base": "883e396f19c086ee5fa56eb9094a6fcf7d1027b6", "job": "", "parcel": "", "work": {"changes": [["t4.txt", null, ["100644", "78b5bb6c98a656a738941cbb5c1c4021905fd007"]]], "files": ["t4.txt"], "log": "Did T4 before the kill.", "summary": "", "notes": [], "usage": {"input_tokens": null, "output_tokens": null, "cost_usd": null}, "reviewed": false}, "validation": "none", "marked": true, "halted": false, "error": "", "error_log": ""}');
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, record TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,1,'{"kind": "run_started", "message": "plan.md: 5 of 5 tasks to do, up to 4 at a time", "task": null, "attempt": null, "details": {"run": 1, "plan": "plan.md", "tasks": ["T1", "T2", "T3", "T4", "T5"], "named": [], "jobs": 4, "schedule": "eager", "in_place": false}, "time": 1798369825.4711185}');
INSERT INTO "events" VALUES(2,1,'{"kind": "attempt_started", "message": "Do T1", "task": "T1", "attempt": 1, "details": {"agent": "command", "resumed": false, "folder": ".planwave/runs/1/T1/1"}, "time": 1798369825.4808395}');
INSERT INTO "events" VALUES(3,1,'{"kind": "phase", "message": "agent command", "task": "T1", "attempt": 1, "details": {"phase": "agent"}, "time": 1798369825.5213246}');
INSERT INTO "events" VALUES(4,1,'{"kind": "phase", "message": "landing", "task": "T1", "attempt": 1, "details": {"phase": "landing"}, "time": 1798369825.5952797}');
INSERT INTO "events" VALUES(5,1,'{"kind": "task_completed", "message": "none", "task": "T1", "attempt": 1, "details": {"notes": [], "folder": ".planwave/runs/1/T1/1", "seconds": 0.135, "cost_usd": null, "files": ["t1.txt"], "in_place": false}, "time": 1798369825.6126935}');
INSERT INTO "events" VALUES(6,1,'{"kind": "attempt_started", "message": "Do T2", "task": "T2", "attempt": 1, "details": {"agent": "command", "resumed": false, "folder": ".planwave/runs/1/T2/1"}, "time": 1798369825.6229484}');
INSERT INTO "events" VALUES(7,1,'{"kind": "attempt_started", "message": "Do T3", "task": "T3", "attempt": 1, "details": {"agent": "command", "resumed": false, "folder": ".planwave/runs/1/T3/1"}, "time": 1798369825.6242611}');
INSERT INTO "events" VALUES(8,1,'{"kind": "attempt_started", "message": "Do T4", "task": "T4", "attempt": 1, "details": {"agent": "command", "resumed": false, "folder": ".planwave/runs/1/T4/1"}, "time": 1798369825.6259644}');
INSERT INTO "events" VALUES(9,1,'{"kind": "phase", "message": "agent command", "task": "T2", "attempt": 1, "details": {"phase": "agent"}, "time": 1798369825.673276}');
INSERT INTO "events" VALUES(10,1,'{"kind": "phase", "message": "agent command", "task": "T3", "attempt": 1, "details": {"phase": "agent"}, "time": 1798369825.6841173}');
INSERT INTO "events" VALUES(11,1,'{"kind": "phase", "message": "agent command", "task": "T4", "attempt": 1, "details": {"phase": "agent"}, "time": 1798369825.685541}');
INSERT INTO "events" VALUES(12,1,'{"kind": "phase", "message": "check `bash \"$SIDE/check.sh\"`", "task": "T2", "attempt": 1, "details": {"phase": "check"}, "time": 1798369825.7535148}');
INSERT INTO "events" VALUES(13,1,'{"kind": "phase", "message": "landing", "task": "T4", "attempt": 1, "details": {"phase": "landing"}, "time": 1798369826.8331466}');
INSERT INTO "events" VALUES(14,1,'{"kind": "task_completed", "message": "none", "task": "T4", "attempt": 1, "details": {"notes": [], "folder": ".planwave/runs/1/T4/1", "seconds": 1.231, "cost_usd": null, "files": ["t4.txt"], "in_place": false}, "time": 1798369826.847647}');
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, plan TEXT NOT NULL, started REAL NOT NULL,
    ended REAL, summary TEXT
);
INSERT INTO "runs" VALUES(1,'plan.md',1.79836982547052741049e+09,NULL,NULL);
CREATE INDEX attempts_by_task ON attempts (plan, task);
CREATE INDEX events_by_run ON events (run);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
INSERT INTO "sqlite_sequence" VALUES('events',14);
INSERT INTO "sqlite_sequence" VALUES('attempts',4);
COMMIT;

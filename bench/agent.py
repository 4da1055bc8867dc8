"""The scripted agent: it reads its prompt, sleeps if told to, writes its files and reports."""

import os
import sys
import time

# make and planwave name the task in a variable; parallel-orchestra passes only a prompt.
task = os.environ.get("PLANWAVE_TASK_ID") or sys.argv[-1]
if "PLANWAVE_TASK_FILE" in os.environ:
    sys.stdin.read()
time.sleep(float(os.environ.get(f"SLEEP_{task}") or os.environ.get("SLEEP", 0)))
os.makedirs("out", exist_ok=True)
for path in (f"out/{task}", *os.environ.get("SHARED", "").split()):
    with open(path, "a") as file:
        file.write(f"{task}\n")
with open(os.environ.get("PLANWAVE_TASK_FILE", os.devnull), "a") as file:
    file.write(f"- **status**: Completed\n- **log**: Done.\n- **files edited/created**: {task}\n")

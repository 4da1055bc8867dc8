"""Fills the landing queue behind a gate that waits for the signal `go`."""

from support.sandbox import wait_until

HOLD = 'until [ -e "$SIDE/go" ]; do sleep 0.02; done'
TESTS = 'for each in tests/*; do [ ! -e "$each" ] || sh "$each" || exit; done'


def await_waiting(box, count):
    """Wait until this many tasks have been checked, and wait in the queue."""

    def waiting():
        return box.planwave("status", "plan.md").stdout.count("in the landing queue") == count

    wait_until(waiting, "a full queue")


def queue_in_order(box, gate, scripts, *options, cluster=None):
    """Start a run whose tasks join the queue in this order, while the first gate is held."""
    for task_id, script in scripts.items():
        box.script(task_id, f"await start.$id; {script}")
    box.commit()
    run = (cluster or box).start_run("--verify", f"{HOLD}; {gate}", "-j", "4", *options)
    for count, task_id in enumerate(scripts, 1):
        box.signal(f"start.{task_id}")
        await_waiting(box, count)
    return run

"""The messages to workers stay those of version 1."""

import json

from planwave.attempt.temporal.transport import as_sent
from planwave.graph.task import Task
from planwave.system.encoding import decode, encode


def test_a_task_travels_as_the_23_fields_that_released_workers_read():
    task = Task("T1", "Bake", files="a.py")
    sent = encode(as_sent(task._replace(optional=True)))
    assert (len(json.loads(sent)), decode(sent, Task)) == (23, task)

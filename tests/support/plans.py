def task(task_id, touches=None, after="", **fields):
    """A task block in the standard spelling. By default it touches `<id>.txt`, in lower case."""
    given = {
        "depends_on": f"[{after}]",
        "touches": f"[{f'{task_id.lower()}.txt' if touches is None else touches}]",
        "scope_ok": "true",
        **fields,
    }
    report = {"status": "Not Completed", "log": "", "files edited/created": ""}
    given |= {name: value for name, value in report.items() if name not in given}
    lines = [f"- **{k}**: {v}".rstrip() for k, v in given.items() if v is not None]
    return "\n".join([f"### {task_id}: Do {task_id}", *lines, ""])


def inferred(task_id, after="", **fields):
    """A task block with neither `touches` nor `scope_ok`."""
    block = task(task_id, after=after, scope_ok=None, **fields)
    return "".join(line for line in block.splitlines(True) if "**touches**" not in line)


def plan_of(*blocks):
    return "\n".join(["# Plan\n\n## Overview\nA plan for a test.\n", *blocks])

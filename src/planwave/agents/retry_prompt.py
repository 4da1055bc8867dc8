"""Writes the parts of a prompt that tell an agent what happened before it started."""

from planwave.agents.prompt import fenced


def previous_failure(reason: str, output: str, work_kept: bool) -> dict[str, str]:
    edits = "That attempt's edits were discarded. You start from the project as it is now."
    if work_kept:
        edits = "That attempt's edits are still in place. Read them, and mend what is wrong."
    text = "\n\n".join(filter(None, [reason, output and fenced(output), edits]))
    return {"The previous attempt failed": text} if reason else {}


def resumed(prompt: str) -> str:
    return (
        f"{prompt}\n## You were interrupted\n\nA rate limit cut your work on this task short. "
        "Your edits so far are still in place: look at them with `git status` and `git diff`, "
        "and carry on from there.\n"
    )

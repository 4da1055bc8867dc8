"""The warning about a bash that is older than 4."""

import pytest

from support.plans import task

LOOP = "\n  ```sh\n  for f in a b; do\n    [[ -f $f ]]\n  done\n  ```"


@pytest.mark.parametrize(
    ("version", "validation", "asked", "warned"),
    [
        ("3.2.57(1)-release", LOOP, True, True),
        ("3.2.57(1)-release", "`make |& grep ok`", True, True),
        ("3.2.57(1)-release", "`[[ -f a ]] && make | tee log`", False, False),
        ("5.2.15(1)-release", LOOP, True, False),
    ],
)
def test_the_shell_is_asked_only_if_a_command_needs_bash_4(box, version, validation, asked, warned):
    bash = box.side / "bin/bash"
    bash.write_text(f"#!/bin/sh\ntouch {box.side}/asked\necho '{version}'\n")
    bash.chmod(0o755)
    box.plan(task("T1", validation=validation))
    problems = box.json("check", "plan.md")["problems"]
    assert ["bash 3.2" in each["message"] for each in problems] == [True] * warned
    assert (box.side / "asked").exists() == asked

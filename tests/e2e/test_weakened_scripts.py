"""A run follows a check through files that the change leaves alone."""

from support import task


def test_an_edit_to_a_script_behind_another_is_named(box):
    box.write("all.sh", "sh check.sh\n")
    box.write("check.sh", "false\n")
    box.plan(task("T1", "check.sh", check_command="sh all.sh"))
    box.script("T1", "echo true > check.sh; report")
    assert "T1: its change edits the script check.sh" in box.run().stdout

import pytest

from planwave.core.identity import Identity
from planwave.graph.task import Task


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ("Store the sessions", "Store the sessions, using MariaDB", True),
        ("Store the sesions in a table", "Store the sessions in a table", True),
        ("Add the login route", "Add the logout route", False),
        ("Migrate the data of shard 1", "Migrate the data of shard 2", False),
        ("Test", "Test the parser", False),
    ],
)
def test_an_edited_subject(before, after, same):
    assert Identity.of(Task("1", before)).fits(Task("1", after)) == same


def test_a_description_or_a_folders_id_outlasts_a_new_subject():
    assert Identity.of(Task("T1", "One", "Text.")).fits(Task("T1", "Other", "Text."))
    assert Identity.of(Task(1, "One", touches=("a",))).fits(Task(1, "Other", touches=("a",)))
    assert not Identity().fits(Task("T1", ""))

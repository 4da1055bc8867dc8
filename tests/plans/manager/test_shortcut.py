"""A plain `planwave task` call skips click, and means just what it would mean to click."""

from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from planwave.ui.commands.task import command
from planwave.ui.task_operations import OPERATIONS, Call
from planwave.ui.task_shortcut import plain_call

from support import task

VALUES = st.sampled_from(["3", "a b", "", "-", "--", "-x", "[1, 2]", "a=b", "--json", "--help"])


@st.composite
def calls(draw):
    name = draw(st.sampled_from(list(OPERATIONS)))
    flags = st.sampled_from(["--plan", *(each.flag for each in OPERATIONS[name].options)])
    pieces = st.one_of(
        st.tuples(flags, VALUES),
        st.tuples(flags, VALUES).map(lambda pair: ["=".join(pair)]),
        st.tuples(st.one_of(VALUES, flags, st.just("3"))),
    )
    return [name, *(word for piece in draw(st.lists(pieces, max_size=5)) for word in piece)]


@settings(max_examples=settings().max_examples * 6)
@given(calls())
@example(["insert", "--after=1", "New", "--before", "2", "--touches", "", "--json"])
def test_click_reads_the_same_call(words):
    if (call := plain_call(words)) is not None:
        with patch.object(Call, "perform", lambda self: self):
            by_click = command.main(words, standalone_mode=False)
        assert by_click == call._replace(plan=call.plan or None)


@pytest.mark.parametrize(
    ("arguments", "unloaded"),
    [
        ("task create New --touches a", {"click", "dataclasses", "msgspec", "subprocess"}),
        ("run plan.md --agent-command true", {"rich", "jinja2", "tomllib", "wcmatch", "asyncio"}),
    ],
)
def test_slow_libraries_load_only_where_they_are_used(box, arguments, unloaded):
    box.plan(task("T1", run_command="touch t1.txt"))
    box.env["PYTHONPROFILEIMPORTTIME"] = "1"
    lines = box.planwave(*arguments.split()).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "planwave" in loaded and not loaded & unloaded

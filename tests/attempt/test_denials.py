from pathlib import Path

import pytest

from planwave.agents.base import Result
from planwave.attempt.denials import judge_denials
from planwave.attempt.spec import AttemptError
from planwave.graph.selection import Footprint


def judged(denied, touches, changed=(), *, inferred=False):
    footprint = Footprint(touches, inferred)
    return judge_denials(Result(denied_writes=denied), Path("/tree"), footprint, changed)


@pytest.mark.parametrize("path", ["/tree/.husky/a", ".husky/a", "./src/../.husky/a"])
def test_a_declared_file_that_was_denied_and_did_not_change_fails(path):
    with pytest.raises(AttemptError, match=r"denied writing \.husky/a, which `touches` covers"):
        judged((path,), (".husky/**", "b"), ["b"])


def test_any_other_denied_write_is_named_once():
    note = ["the agent was denied writing .npmrc"]
    assert judged((".npmrc", "/tree/.npmrc"), ("src",)) == note
    assert judged((".npmrc",), (".npmrc",), [".npmrc"]) == note
    assert judged((".npmrc",), (".npmrc",), inferred=True) == note
    assert judged(("../tree-2/a",), ("**",)) == ["the agent was denied writing /tree-2/a"]
    assert judged((), ("src",)) == []

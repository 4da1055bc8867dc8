import pytest

from planwave.core.presence import undone
from planwave.core.values import Change, Entry


def version(name):
    return None if name == "-" else Entry("100644", name)


@pytest.mark.parametrize(
    ("landings", "now", "lacking"),
    [
        pytest.param("ab", "b", set(), id="as it landed"),
        pytest.param("ab", "x", set(), id="edited since"),
        pytest.param("ab", "a", {0}, id="reset"),
        pytest.param("-a", "-", {0}, id="cleaned"),
        pytest.param("a-", "a", {0}, id="a deleted file is back"),
        pytest.param("ab bc", "a", {0, 1}, id="reset past two"),
        pytest.param("ab bc", "b", {1}, id="only the later one is out"),
        pytest.param("-a a-", "-", set(), id="a later task deleted it"),
        pytest.param("ab ba", "a", set(), id="a later task put it back"),
        pytest.param("ab xc", "x", {1}, id="an edit between two is trusted"),
        pytest.param("ab ac", "c", {0}, id="another landed after the reset"),
        pytest.param("ab bc ab", "b", {0, 1}, id="only the first was landed again"),
    ],
)
def test_which_landings_a_version_lacks(landings, now, lacking):
    changes = [Change("file", *map(version, each)) for each in landings.split()]
    assert undone(changes, version(now), {}) == lacking


def test_the_committed_version_is_from_before_a_landing_on_uncommitted_edits():
    changes = [Change("file", version("edited"), version("landed"))]
    assert undone(changes, version("committed"), {0: "committed"}) == {0}
    assert undone(changes, version("other"), {0: "committed"}) == set()

import pytest

from planwave.core.lines import LineChange, Text
from planwave.core.presence import undone
from planwave.core.values import Change, Entry


def version(name):
    return None if name == "-" else Entry("100644", name)


def never_out(change, entry):
    return False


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
    assert undone(changes, version(now), {}, never_out) == lacking


def test_the_committed_version_is_from_before_a_landing_on_uncommitted_edits():
    changes = [Change("file", version("edited"), version("landed"))]
    assert undone(changes, version("committed"), {0: "committed"}, never_out) == {0}
    assert undone(changes, version("other"), {0: "committed"}, never_out) == set()


def is_out(change, entry):
    """Each letter of a version's name is one of its lines."""
    old, new, now = (Text("\n".join(e.oid).encode()) for e in (change.old, change.new, entry))
    return LineChange(old, new).is_out_of(now)


@pytest.mark.parametrize(
    ("landings", "now", "lacking"),
    [
        pytest.param("abcdef>abcdefX", "Zbcdef", {0}, id="another branch"),
        pytest.param("abcdef>abcdefX", "ZbcdefX", set(), id="edited elsewhere"),
        pytest.param("abcdef>abcdefX", "abcdefY", set(), id="reworded"),
        pytest.param("abcdef>abcdefX", "Xabcdef", set(), id="moved"),
        pytest.param("abcdef>abcdf", "Zbcdef", {0}, id="a deleted line is back"),
        pytest.param("abcdef>abcdf", "Zbcdf", set(), id="a deleted line stays out"),
        pytest.param("abcdef>XabcdefY", "XabcdefZ", set(), id="one of two passages is left"),
        pytest.param("abcdabcd>abXcdabcd", "abYcdabcd", set(), id="reworded among repeats"),
        pytest.param("abcdef>abcdefX abcdefX>YbcdefX", "Ybcdef", {0}, id="the first is reverted"),
        pytest.param("abcdef>abcdefX abcdefX>abcdefXY", "Zbcdef", {0, 1}, id="one on another"),
        pytest.param("abcdef>abcdefX abcdefX>Ybcdef", "Zbcdef", set(), id="a later task's doing"),
        pytest.param("abcdef>abcdefX Zbcdef>Ybcdef", "Ybcdef", {0}, id="another landed since"),
        pytest.param("abcdef>abcdefX Zbcdef>ZbcdefX", "YbcdefX", set(), id="landed again"),
    ],
)
def test_which_landings_an_edited_version_lacks(landings, now, lacking):
    changes = [Change("file", *map(version, each.split(">"))) for each in landings.split()]
    assert undone(changes, version(now), {}, is_out) == lacking

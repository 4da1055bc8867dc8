import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from planwave.graph.touches import TouchIndex, covers

from support.overlap import overlap


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("src/**/*.py", "src/api/", True),
        ("src/api", "src/api_v2", False),
        ("src/api", "src/api/x.py", True),
        ("./src//api/", "src/api", True),
        ("src/*.py", "src/*.md", False),
        ("src/*.py", "src/api/", False),
        ("src/a*.py", "src/*b.py", True),
        ("src/{a,b}.py", "src/b.py", True),
        ("src/{a,b}.py", "src/c.py", False),
        ("app/[id]/page.tsx", "app/i/page.tsx", False),
        ("app/[id]/page.tsx", "app/[slug]/page.tsx", False),
        ("app/[id]/page.tsx", "app/*/page.tsx", True),
        ("README.md", "readme.md", True),
        ("caf\u00e9.txt", "cafe\u0301.txt", True),
        (".", "anything/at/all", True),
    ],
)
def test_overlap(first, second, expected):
    assert overlap(first, second) is expected
    assert overlap(second, first) is expected


@pytest.mark.parametrize(
    ("entry", "path", "expected"),
    [
        ("src", "src/a/b.py", True),
        ("src", "src2/b.py", False),
        ("src/**", "src/.hidden/b", True),
        ("src/*", "src/a/b.py", True),
        ("src/*.py", "src/a/b.py", False),
        ("*.py", "src/b.py", False),
        ("**/*.py", "b.py", True),
        ("app/[id]/**", "app/[id]/page.tsx", True),
        ("app/[id]/**", "app/i/page.tsx", False),
        ("app/(shop)/[...slug]/*.tsx", "app/(shop)/[...slug]/page.tsx", True),
        ("lib/*.[ch]", "lib/a.h", True),
        ("part[0-9].txt", "part7.txt", True),
        ("part[0-9].txt", "partx.txt", False),
    ],
)
def test_covers(entry, path, expected):
    assert covers([entry], path) is expected


names = st.text("ab.", min_size=1, max_size=3).filter(lambda name: name.strip("."))
paths = st.lists(names | st.sampled_from(["[a]", "[a-b]", "é"]), min_size=1, max_size=4)


@st.composite
def entry_like(draw, path):
    """The path with parts of it made into wildcards, and its end perhaps left off."""
    segments = []
    for name in path[: draw(st.integers(1, len(path)))]:
        chars = [
            draw(st.sampled_from([c, c, "?", "*", f"{c}*", f"{{{c},z}}", "[a-b]"])) for c in name
        ]
        segments += draw(st.sampled_from([[name], ["".join(chars)], ["**"], ["**", name], ["*"]]))
    return "/".join(segments) + draw(st.sampled_from(["", "", "/"]))


@given(st.data(), paths)
def test_entries_that_match_a_common_path_overlap(data, path):
    first, second = data.draw(entry_like(path)), data.draw(entry_like(path))
    assume(covers([first], "/".join(path)) and covers([second], "/".join(path)))
    assert overlap(first, second)


@given(st.data(), paths, paths)
def test_the_index_agrees_with_comparing_pairs(data, path, other):
    first, second = data.draw(entry_like(path)), data.draw(entry_like(other))
    index = TouchIndex()
    index.add(first, "T1")
    assert (index.holder(second) == "T1") is overlap(first, second)
    index.remove(first, "T1")
    assert index.holder(second) is None

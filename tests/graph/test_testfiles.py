import pytest

from planwave.graph.testfiles import is_test_file

TESTS = """tests/test_a.py pkg/a_test.py conftest.py tests/data/in.json src/a.test.tsx test.js
    src/__snapshots__/a.snap a/b_test.go a/testdata/x.txt tests/cli.rs src/parse/tests.rs
    spec/a_spec.rb src/test/java/A.java App.Tests/A.cs lib/a_test.exs index.test-d.ts"""
OTHERS = """src/lib.rs src/contest.py latest/a.py specs/001-login/spec.md docs/testing.md
    src/testing.py package.json api/spec/openapi.yaml Contests/a.cs checks/a.txt"""


@pytest.mark.parametrize("path", [*TESTS.split(), *OTHERS.split()])
def test_a_test_file_is_known_by_its_path(path):
    assert is_test_file(path) == (path in TESTS.split())


def test_the_setting_adds_globs():
    assert is_test_file("checks/a.txt", ["checks/"])
    assert is_test_file("src/a.check.ts", ["**/*.check.ts"])
    assert not is_test_file("src/a.ts", ["checks/", "**/*.check.ts"])

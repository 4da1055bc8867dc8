"""Which changes weaken the checks that judge them."""

import pytest

from planwave.attempt.weakening import weakened_checks
from planwave.core.values import Change, Entry

TESTS = {
    "tests/test_a.py": "def test_sum():\n    assert add(1, 2) == 3\n    assert add(0, 0) == 0\n",
    "a.test.ts": "it('sums', () => {\n  expect(add(1)).toBe(1)\n  expect(add(0)).toBe(0)\n})\n",
    "a_test.go": 'func TestSum(t *testing.T) {\n\tassert.Equal(t, 1, a)\n\tt.Fatal("0")\n}\n',
    "src/a.rs": "#[test]\nfn sums() {\n    assert_eq!(add(1), 1);\n    assert!(add(0) < 1);\n}\n",
    "ATest.java": "@Test\nvoid sums() {\n  assertEquals(1, add(1));\n  assertTrue(add(0));\n}\n",
    "ATest.kt": "@Test\nfun `it sums`() {\n  assertEquals(1, add(1))\n  assertTrue(add(0))\n}\n",
    "spec/a_spec.rb": "it 'sums' do\n  expect(add(1)).to eq 1\n  expect(add(0)).to eq 0\nend\n",
    "a.bats": '@test "sums" {\n  [ "$(add 1)" = 1 ]\n  [ "$(add 0)" = 0 ]\n}\n',
}
MAKEFILE = "ARGS = -q\ntest: lint\n\tpytest $(ARGS)\n\nlint:\n\truff check\n\ndocs:\n\tmkdocs\n"
PACKAGE = '{"scripts": {"test": "npm run unit", "unit": "jest a", "dev": "vite"}, "jest": {"x": 1}}'
PYPROJECT = "[project]\ndependencies = []\n[tool.pytest.ini_options]\nx = 1\n[tool.ruff]\ny = 2\n"


def findings(before, after, *commands, reads=None):
    def entry(files, path):
        return Entry("100644", files[path]) if path in files else None

    def read(entry):
        if reads is not None:
            reads.append(entry)
        return entry.oid.encode()

    changes = [Change(path, entry(before, path), entry(after, path)) for path in before | after]
    return weakened_checks(changes, commands, read)


@pytest.mark.parametrize(("path", "text"), TESTS.items())
def test_a_test_that_is_lost_is_named(path, text):
    mark = "# " if path.endswith((".py", ".rb", ".bats")) else "// "
    lines = text.splitlines(True)
    commented = "".join(mark + line for line in lines)
    weaker = "".join(line for line in lines if "0" not in line)
    for after in ({}, {f"{path}.off": text}, {path: commented}, {path: weaker}):
        (found,) = findings({path: text}, after)
        assert path in found


@pytest.mark.parametrize(("path", "text"), TESTS.items())
def test_new_renamed_and_moved_tests_are_ordinary_work(path, text):
    renamed = text.replace("sum", "total").replace("Sum", "Total")
    for after in ({path: text + renamed}, {path: renamed}, {f"b/{path}": f"\n{text}"}):
        assert findings({path: text}, after, f"runner {path}") == []


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_a.py", "def", "@pytest.mark.xfail\ndef"),
        ("tests/test_a.py", "def", "pytestmark = pytest.mark.skip\ndef"),
        ("a.test.ts", "it(", "it.skip("),
        ("a.test.ts", "it(", "it.only('new', () => {})\nit("),
        ("a_test.go", "{\n", "{\n\tt.Skip()\n"),
        ("src/a.rs", "fn", "#[ignore]\nfn"),
        ("ATest.java", "@Test", "@Disabled\n@Test"),
        ("spec/a_spec.rb", "it '", "xit '"),
        ("a.bats", "{\n", "{\n  skip\n"),
    ],
)
def test_a_skip_is_named(path, old, new):
    (found,) = findings({path: TESTS[path]}, {path: TESTS[path].replace(old, new)})
    assert found.startswith("skips ") and path in found


def test_a_new_test_may_be_skipped_but_does_not_make_up_for_an_old_one():
    path, new = "tests/test_a.py", "@pytest.mark.skip\ndef test_new():\n    assert other()\n"
    assert findings({path: TESTS[path]}, {path: new + TESTS[path]}) == []
    assert findings({path: TESTS[path]}, {path: new}) == [f"removes the test test_sum in {path}"]


@pytest.mark.parametrize(
    ("command", "path", "text", "old", "new", "weakens"),
    [
        ("make test", "Makefile", MAKEFILE, "\tpytest", "\t-pytest", True),
        ("make", "Makefile", MAKEFILE, "test: lint", "test:", True),
        ("make -C a test", "a/Makefile", MAKEFILE, "ruff check", "true", True),
        ("make test", "Makefile", MAKEFILE, "-q", "-q --ignore=a", True),
        ("just test", "justfile", "test:\n  pytest\n", "pytest", "pytest a", True),
        ("make test", "Makefile", MAKEFILE, "mkdocs", "sphinx", False),
        ("make test", "Makefile", MAKEFILE, "check\n", "check\n\tmypy\n", False),
        ("make test", "a/Makefile", MAKEFILE, "pytest", "true", False),
        ("cd a && npm test", "a/package.json", PACKAGE, "jest a", "true", True),
        ("npx jest", "package.json", PACKAGE, '"x": 1', '"x": 2', True),
        ("npm test", "package.json", PACKAGE, '"vite"}', '"v"}, "dependencies": {}', False),
        ("npm test", "package.json", PACKAGE, "jest a", "jest a && tsc", False),
        ("uv run pytest", "pyproject.toml", PYPROJECT, "x = 1", "x = 2", True),
        ("make lint", "pyproject.toml", PYPROJECT, "y = 2", "y = 3", True),
        ("pytest", "pyproject.toml", PYPROJECT, "y = 2", "y = 3", False),
        ("pytest", "pyproject.toml", PYPROJECT, "[]", '["a"]', False),
        ("python -m mypy", "setup.cfg", "[mypy]\na = 1\n[x]\nb = 1\n", "a = 1", "", True),
        ("python -m mypy", "setup.cfg", "[mypy]\na = 1\n[x]\nb = 1\n", "b = 1", "", False),
        ("pytest", "conftest.py", "import a\n", "\n", "\ncollect_ignore = ['b']\n", True),
        ("pytest", "conftest.py", "import a\n", "a", "b", False),
        ("npm run lint", "eslint.config.js", "rules: {a: 2}\n", "2", "0", True),
        ("sh scripts/check.sh", "scripts/check.sh", "a\nb\n", "b\n", "", True),
        ("./ci.sh | tee log", "ci.sh", "a\nb\n", "a\n", "exit 0\na\n", True),
        ("./ci.sh", "ci.sh", "a\nb\n", "b\n", "b\nc\n", False),
        ("sh -u tax.sh", "tax.sh", "a\n", "a", "b", False),
        ("python app.py", "app.py", "a\n", "a", "b", False),
        ("grep b check.sh", "check.sh", "a\n", "a", "b", False),
    ],
)
def test_an_edit_to_what_a_command_runs(command, path, text, old, new, weakens):
    found = findings({path: text}, {path: text.replace(old, new)}, command)
    assert [path in each for each in found] == [True] * weakens


def test_new_scripts_and_settings_matter_only_if_they_leave_something_out():
    new = {"check.sh": "exit 0", "Makefile": MAKEFILE, "pytest.ini": "[pytest]\npythonpath = ."}
    assert findings({}, new, "sh check.sh", "make test") == []
    assert findings({}, {"pytest.ini": "[pytest]\naddopts = --ignore=a"}, "pytest")


def test_files_that_cannot_matter_are_not_read():
    reads, text = [], TESTS["a_test.go"]
    before = {"a.py": "1", "package.json": "{}", "a_test.go": text}
    after = {"a.py": "2", "package.json": "[]", "b_test.go": text, "tests/test_new.py": "3"}
    assert (findings(before, after, "pytest", reads=reads), reads) == ([], [])

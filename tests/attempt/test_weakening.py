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


def findings(before, after, *commands, reads=None, root=None):
    def entry(files, path):
        return Entry("100644", files[path]) if path in files else None

    def read(entry):
        if reads is not None:
            reads.append(entry)
        return entry.oid.encode()

    changes = [Change(path, entry(before, path), entry(after, path)) for path in before | after]
    return weakened_checks(changes, commands, read, root)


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


@pytest.mark.parametrize(
    ("kind", "old", "new", "weakens"),
    [
        ("tests/test_a.py", "tests/test_a.py", "tests/disabled_test_a.py", True),
        ("tests/test_a.py", "tests/test_a.py", "tests/_test_a.py", True),
        ("tests/test_a.py", "tests/test_a.py", "tests/unit/a_test.py", False),
        ("a.test.ts", "test/a.test.ts", "test/a.off.ts", True),
        ("a.test.ts", "test/a.ts", "test/_a.ts", True),
        ("a.test.ts", "test/a.ts", "test/b.ts", False),
        ("a.test.ts", "test/a.test.ts", "src/a.spec.ts", False),
        ("a.test.ts", "src/a.test.ts", "src/__tests__/a.ts", False),
        ("a_test.go", "a_test.go", "_a_test.go", True),
        ("spec/a_spec.rb", "spec/a_spec.rb", "spec/a_spec_old.rb", True),
    ],
)
@pytest.mark.parametrize("edit", ["", "\n"])
def test_a_moved_file_must_still_be_collected(kind, old, new, weakens, edit):
    assert len(findings({old: TESTS[kind]}, {new: TESTS[kind] + edit})) == weakens


@pytest.mark.parametrize(
    ("head", "tail", "weakens"),
    [
        ("class OffTestA:", "", True),
        ("class TestB:", "", False),
        ("class Sums(unittest.TestCase):", "", False),
        ("class Shared:", "class TestB(Shared):\n    pass\n", False),
    ],
)
@pytest.mark.parametrize("path", ["test_a.py", "test_b.py"])
def test_a_renamed_class_must_still_be_collected(head, tail, weakens, path):
    body = "\n    def test_sum(self):\n        assert add(1, 2) == 3\n"
    assert (
        len(findings({"test_a.py": f"class TestA:{body}"}, {path: head + body + tail})) == weakens
    )


@pytest.mark.parametrize(
    ("path", "lines", "weakens"),
    [
        ("tests/test_a.py", "    return", True),
        ("tests/test_a.py", "    if not ready:\n        return", True),
        ("tests/test_a.py", "    def add(a, b):\n        return a + b", False),
        ("a.test.ts", "  if (process.env.CI) return;", True),
        ("a.test.ts", "  on(() => {\n    if (a) return\n    b()\n  })", False),
        ("a_test.go", "\tif true {\n\t\treturn\n\t}", True),
        ("a_test.go", "\tif err != nil {\n\t\tt.Error(err)\n\t\treturn\n\t}", False),
        ("a.bats", "  return 0", True),
        ("a.bats", "  if ! make; then return 1; fi", False),
    ],
)
def test_an_early_return_is_named(path, lines, weakens):
    found = findings({path: TESTS[path]}, {path: TESTS[path].replace("\n", f"\n{lines}\n", 1)})
    assert [each.startswith("turns off the test ") for each in found] == [True] * weakens


def test_a_test_may_end_with_a_return():
    path, last = "a.test.ts", "  return expect(\n    later()\n  ).resolves.toBe(1)\n})"
    assert findings({path: TESTS[path]}, {path: TESTS[path].replace("})", last)}) == []


@pytest.mark.parametrize(
    ("path", "table"),
    [
        ("test_a.py", "@mark.parametrize('a', [ROWS])\ndef test_sum(a):\n    assert a\n"),
        ("test_a.py", "A = [ROWS]\n@mark.parametrize(('a',), A)\ndef test_sum(a):\n    assert a\n"),
        ("test_a.py", "def test_sum():\n    for a in (ROWS):\n        assert a\n"),
        ("a.test.ts", "it.each([ROWS])('sums', (a) => {\n  expect(a).toBe(1)\n})\n"),
        ("a_test.go", "func TestSum() {\n\tc := []struct{ a any }{ROWS}\n\tfor a := range c {}\n}"),
        ("ATest.java", "@CsvSource({ROWS})\n@ParameterizedTest\nvoid sums() {\n  assertA(1);\n}\n"),
    ],
)
def test_a_deleted_row_is_named(path, table):
    def rows(text):
        return table.replace("ROWS", text)

    before, fewer = {path: rows('f(1, 2), "a, b", 3')}, rows("f(1, 2), 3")
    for after in (fewer, fewer + "\n" + rows("7, 8").replace("um", "ub")):
        (found,) = findings(before, {path: after})
        assert found.startswith("removes cases from the test ")
    for honest in ('f(1, 2), "a, b", 3, 4', "3,  f(1,2), 'a, b',", 'f(1, 2), "c", 3'):
        assert findings(before, {path: rows(honest)}) == []
    assert findings(before, {path: fewer, f"b/{path}": rows('"a, b"')}) == []


@pytest.mark.parametrize(
    ("command", "path", "old", "new", "weakens"),
    [
        ("make test", "bin/run.sh", "pytest -q", "pytest -q || true", True),
        ("npm test", "bin/run.sh", "pytest -q", "exit 0", True),
        ("make test", "bin/run.sh", "pytest -q", "pytest -q\nmypy", False),
        ("make test", "bin/lint.sh", "a", "b", True),
        ("make test", "web/tsconfig.json", '{"strict": true}', "{}", True),
        ("make test", "other/tsconfig.json", '{"strict": true}', "{}", False),
        ("make docs", "bin/run.sh", "pytest -q", "exit 0", False),
        ("make test", "bin/tax.sh", "a", "b", False),
        ("make test", "a.test.js", TESTS["a.test.ts"], TESTS["a.test.ts"].replace("1", "2"), False),
        ("make test", "bin/lint.sh", "go run lint@v1.2.3", "go run lint@v1.3.0", False),
    ],
)
def test_scripts_are_followed_to_any_depth(tmp_path, command, path, old, new, weakens):
    project = {
        "Makefile": "ALL = bin/all.sh\ntest:\n\t@sh $(ALL)\n\t$(MAKE) -C web\ndocs:\n\tmkdocs\n",
        "package.json": '{"scripts": {"test": "make test"}}',
        "web/Makefile": "all:\n\tnpx tsc\n",
        "bin/all.sh": '"$(dirname "$0")/run.sh"\nbin/lint.sh\nbin/tax.sh\nnode a.test.js\nnpm test',
    }
    for name, text in project.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    found = findings({path: old}, {path: new}, command, root=tmp_path)
    assert [path in each and f"`{command}`" in each for each in found] == [True] * weakens


@pytest.mark.parametrize(
    ("command", "path", "text"),
    [
        ("npx tsc --noEmit", "tsconfig.build.json", '{"a": 90}'),
        ("flake8", ".flake8", "[flake8]\na = 90"),
        ("python -m flake8", "tox.ini", "[flake8]\na = 90"),
        ("coverage report", ".coveragerc", "[report]\na = 90"),
        ("pytest --cov=src", "pyproject.toml", "[tool.coverage.report]\na = 90"),
        ("pyright", "pyrightconfig.json", '{"a": 90}'),
        ("golangci-lint run", ".golangci.yml", "a: 90"),
        ("cargo clippy", "clippy.toml", "a = 90"),
        ("yarn xo", "package.json", '{"xo": {"a": 90}}'),
        ("npx vitest", "vite.config.ts", "  test: { a: 90 }"),
    ],
)
def test_a_tools_settings_matter_where_it_runs(command, path, text):
    before, after = {path: text}, {path: text.replace("90", "0")}
    assert len(findings(before, after, command)) == 1
    assert findings(before, after, "go vet", f"pip install {command}", f"cat {path}") == []


def test_version_bumps_and_a_first_tsconfig_are_ordinary_work():
    before = {"tox.ini": "[testenv]\ndeps = a>=1.2", "biome.json": '{"$schema": "/1.2.0/s.json"}'}
    after = {path: text.replace("1.2", "2.0") for path, text in before.items()}
    after["tsconfig.json"] = '{"exclude": ["dist"]}'
    assert findings(before, after, "tox", "biome ci", "tsc") == []

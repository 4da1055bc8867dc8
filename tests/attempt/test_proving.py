import pytest

from planwave.attempt.proving import own_check
from planwave.plans.inspections import without_inspections
from planwave.plans.markdown.report import read_check, read_report


@pytest.mark.parametrize(
    ("check", "left"),
    [
        ("test -f a.py && pytest -q && grep -q x a.py", "pytest -q"),
        ("cd web && [ -f a.js ] && npm test", "cd web && true && npm test"),
        ("[[ -f a ]] || exit 1\nmake check", "true\nmake check"),
        ('test "$(./cli --version)" = 2', None),
        ("X=1 ./cli | grep -q 'a && b'", None),
        ("cat > in.txt <<END\nls\nEND\n./cli in.txt", None),
        ("true", ""),
        ("! grep -rq old src; git diff --quiet", ""),
        ('test "$(cat a | wc -l)" = 3 && echo ok', ""),
        ("for f in a b; do test -f $f; done", ""),
        ("if [ -f a ]; then exit 0; else exit 1; fi", ""),
    ],
)
def test_only_the_steps_that_run_code_are_tried_without_the_change(check, left):
    assert without_inspections(check) == (check if left is None else left)


@pytest.mark.parametrize(
    ("named", "runs"),
    [
        ("pytest 'tests/test_a.py' -k 'a and b'", True),
        ("pytest tests/test_a.py::test_b[case]", True),
        ("node tests/delete-user.test.js", True),
        ("cd crates/a && cargo test --lib wrap", True),
        ("go test ./...", True),
        ("rm tests/test_a.py", False),
        ("pytest tests/test_a.py; git push", False),
        ("pytest tests/test_a.py > notes.txt", False),
        ("npm run deploy", False),
        ("npx jest --watch", False),
        ("python scripts/reset_db.py", False),
    ],
)
def test_an_agents_check_runs_only_if_it_has_the_form_of_one(named, runs):
    assert own_check(named).own_check == named * runs


@pytest.mark.parametrize(
    ("added", "check"),
    [
        ("- **check**: `make test`\r\n", "make test"),
        ("- **Check:** `make test` (12 pass, see `log`)\n", "make test"),
        ("- **check**: `a`\n- **check**: `b` and `c`\n", "b && c"),
        ("- **check**: none, since `README.md` is prose\n", ""),
        ("- **check**: `none`\n", ""),
        ("- **check**: pytest -q tests/test_a.py\n", "pytest -q tests/test_a.py"),
        ("- **check**: pytest passes with the new test\n", ""),
        ("- **check**: not needed\n", ""),
        ("", ""),
    ],
)
def test_the_check_is_the_last_that_the_agent_added(added, check):
    blank = "### T1: A\n- **check**: `the plan's`\n- **log**:\n"
    assert read_check(blank + added, blank) == check


def test_a_check_is_no_part_of_a_question():
    said = "- **status**: Blocked\n- **log**: Which port?\n- **check**: none\n\nIs it 80?\n"
    assert read_report(f"### T1: A\n{said}", "### T1: A\n")[1] == "Which port? Is it 80?"

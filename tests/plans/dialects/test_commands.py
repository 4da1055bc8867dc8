"""Which commands in a task's text are run as its checks."""

import pytest

from planwave.plans.items.commands import checks_in_text


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("Run `pytest -q` and fix any failures", "pytest -q"),
        ("Verify with `cd web && npm test -- add`", "cd web && npm test -- add"),
        ("**Verification:**\n- It compiles: `go build ./...`", "go build ./..."),
        ("Ensure `CI=1 cargo fmt --check` is clean", "CI=1 cargo fmt --check"),
        ("Run: `node tools/report.js`\nExpected: PASS", "node tools/report.js"),
        ("Run:\n\n```bash\n# all\nmake lint\nmake test\n```", "make lint\nmake test"),
        ("Run `./scripts/check.sh > /dev/null`", "./scripts/check.sh > /dev/null"),
    ],
)
def test_a_command_that_must_pass(text, command):
    assert checks_in_text(text) == [command]


@pytest.mark.parametrize(
    "text",
    [
        "Add a `npm test` script",
        "Run `npm install`",
        "Run `npm run dev` and look",
        "Run `npm test && git commit -am done`",
        "Run `make test deploy`",
        "Run `npm run test:watch`",
        "Run `ruff check --fix`",
        "Run `pytest <your test>`",
        "Run `pytest > report.txt`",
        "Run `rm -rf build`",
        "Run `pytest` and see it fail",
        "Run: `pytest`\nExpected: FAIL",
        "Run: `pytest`\nExpected:\n- 3 tests FAIL",
        "Run: `python app.py`\nExpected: the server starts successfully",
        "Run: `./deploy.sh`\nExpected: success",
        "This test MUST FAIL on the old code\n- Run `pytest`",
        "Verify that `grep -r old src` finds nothing",
        "Verify that `test` and `true` are keywords",
        "Run:\n```sh\nnpm run build\nnpm test\n```",
        "```sh\npytest\n```",
        "#### Manual Verification\n- Run `make test`",
    ],
)
def test_a_command_that_is_left_to_the_agent(text):
    assert checks_in_text(text) == []

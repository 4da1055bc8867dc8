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
        ("Run `npm run build 2>&1 | tail -5`", "npm run build"),
        ("Verify: `test -f a && echo PASS || echo FAIL`", "test -f a"),
        ("Run `uv run python -m pytest -k create`", "uv run python -m pytest -k create"),
        ("Run `pnpm --filter web run type-check`", "pnpm --filter web run type-check"),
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
        "Users run `./scripts/check-all.sh` at night",
        "Run `./scripts/drop-test-db.sh`",
        "Run `python scripts/delete_latest_backup.py`",
        "Run `terraform -chdir=envs/test destroy`",
        "Run `npm run build:deploy`",
        "Run `./gradlew build publishToMavenCentral`",
        "Run `npx jest -u`",
        "Run `python manage.py testserver`",
        "Run `npm test || true`",
        "Run `pytest | wc -l`",
        "Run `cd /home/someone/app && npm test`",
        "Run `npm test` or `yarn test`",
        "In `web/`, run `npm test`",
        "No need to run `npm run test:e2e`",
        "Verify `make sure that it loads`",
        "Verify `npm test passes`",
        "Verify `./check.sh missing` exits with status 2",
        "Run: `npx vercel`\nExpected: PASS",
        'Run: `bash -c "git push"`\nExpected: PASS',
        "Run: `python manage.py flush`\nExpected: PASS",
        "Run: `pytest`\nExpected: does not pass yet",
        "Run: `pytest`\nExpected: 3 passed, 1 error",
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

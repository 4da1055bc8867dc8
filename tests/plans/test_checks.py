"""Which validations planwave runs itself."""

import subprocess

import pytest

from planwave.graph.task import Task
from planwave.plans.checks import checks_of, doubted_commands
from planwave.plans.markdown.document import Document
from planwave.plans.scripts import as_script

from support.plans import task


def checks(validation, more=""):
    text = f"### T1: A\n- **validation**: {validation}\n{more}"
    return checks_of(Document(text, "plan.md").graph["T1"])


@pytest.mark.parametrize(
    ("validation", "commands"),
    [
        ("`pytest -q`", ["pytest -q"]),
        ("`make` passes.", ["make"]),
        ("`make` and `make test` succeed", ["make", "make test"]),
        ("`a`, `b`; `c`", ["a", "b", "c"]),
        ("\n  - `a` passes\n  - `b`", ["a", "b"]),
        ("`` echo `date` ``", ["echo `date`"]),
        ("`$ make\xa0all`", ["make all"]),
        ("\n  ```bash\n  a\n\n  b\n  ```", ["a\n\nb"]),
        ("\n```sh\na\n```", ["a"]),
        ("\n\n```sh\na\n```", ["a"]),
        ("\n  ```console\n  $ a\n  its output\n  ```", ["a"]),
    ],
)
def test_commands(validation, commands):
    found = checks(validation)
    assert (list(found.commands), found.level, found.prose) == (commands, "verified", False)


@pytest.mark.parametrize(
    "validation",
    [
        "Run `npm run dev` and look at the page.",
        "`parse()` returns `None`",
        "`make` fails",
        "`make` or `ninja`",
        "`make` passes offline",
        "pytest -q",
        "\n  ```python\n  assert True\n  ```",
    ],
)
def test_prose_is_never_run(validation):
    found = checks(validation)
    assert (found.commands, found.level) == ((), "reported")


@pytest.mark.parametrize("validation", ["", "none", "N/A", "-"])
def test_no_validation(validation):
    assert checks(validation).level == "none"


@pytest.mark.parametrize("spelling", ["make test", "`make test`", "`make test` (slow)"])
def test_check_command_runs_beside_prose(spelling):
    found = checks("It looks right.", f"- **check_command**: {spelling}\n")
    assert (found.commands, found.prose) == (("make test",), True)


@pytest.mark.parametrize(
    "script",
    [
        "{}\ntrue",
        "true\n{}",
        "{} && true\ntrue",
        "true &&\n  {} && true\ntrue",
        "! ! {}\ntrue",
        "test \\\n  x && {}\ntrue",
        "# it's a comment\n{} && true # why\ntrue",
        "if true; then\n  {}\nfi\ntrue",
        "for x in 1 2; do\n  {}\ndone\ntrue",
        "cat <<END\nit's text\nEND\n{}\ntrue",
        "echo 'one\ntwo'\n{}\ntrue",
        "echo what to do\n{} && true\ntrue",
        "for x in 1; do true; done\n{} && true\ntrue",
        'echo "it\'s"\n{} && true\ntrue',
        "cat <<END\ntext\nEND\n{} && true\ntrue",
        "case x in\n  x) true ;;\nesac\n{} && true\ntrue",
        "f()\n( true )\nf && {} && true\ntrue",
        "a=(\n1\n2\n)\ntest $((1<<2)) = 4 && {}\ntrue",
        "false ||\n  {}\ntrue",
        "x=1\ncd /\ntest $x$PWD = 1/ && {}",
    ],
)
def test_a_script_fails_when_any_line_does(script):
    def status(word):
        command = as_script(script.format(word))
        return subprocess.run(["bash", "-c", command], capture_output=True).returncode

    assert (status("true"), status("false")) == (0, 1)


def read(validation):
    """The commands that are run, and those that preflight warns of."""
    given = Task("T1", "A", validation=validation)
    return list(checks_of(given).commands), [command for command, _ in doubted_commands(given)]


@pytest.mark.parametrize(
    ("validation", "commands"),
    [
        ("It reads well with `rm x`.\n- `make test`", ["make test"]),
        ("The page looks right\n`make test`", ["make test"]),
        (
            "- No leaks.\n- `go vet` and `go build` pass.\n- Docs are updated",
            ["go vet", "go build"],
        ),
        ("These must pass:\n- `./test.sh`\n- `mytool --strict`", ["./test.sh", "mytool --strict"]),
        ("```sh\nmake\n```\nThen look.", ["make"]),
        ("- It prints:\n  - `all done`\n- `make`", ["make"]),
        ("- Looks right\n- `make\n  test`\n  passes", ["make test"]),
        ("Looks right.\n- `cd web`\n- `npm test`", ["cd web\nnpm test"]),
        ("Looks right.\n- `npm run test:server`", ["npm run test:server"]),
    ],
)
def test_a_line_of_commands_runs_beside_prose(validation, commands):
    assert read(validation) == (commands, [])
    assert checks_of(Task("T1", "A", validation=validation)).prose


@pytest.mark.parametrize(
    "validation",
    [
        "These exist:\n- `src/a.py`\n- `README.md`\n- `docs/`\n- `build`",
        "It should print:\n- `hello world`\n- `42`",
        "It should print\n```console\nhello world\n```",
        "Covers\n- `parse()`\n- `GET /users`\n- `count == 3`\n- `status: ok`",
        "- `grep -r old src`\n  returns nothing.",
        "- The lock file is the same with\n  `FAST=1 make lock`.",
        "Looks right.\n- `cd web`",
        "Looks right.\n```sh\n`make`",
        "At the end of this phase:\nTest:\n- `make test`",
        "make sure that it works",
    ],
)
def test_what_is_no_check_is_neither_run_nor_warned_of(validation):
    assert read(validation) == ([], [])


@pytest.mark.parametrize(
    ("validation", "command"),
    [
        ("Look at the page.\n- `npm run dev`", "npm run dev"),
        ("Look at it.\n- `docker compose up`", "docker compose up"),
        ("Look at it.\n- `npx jest --watch`", "npx jest --watch"),
        ("Start the server.\n- `curl localhost:80`", "curl localhost:80"),
        ("Looks right.\n- `pytest <file>`", "pytest <file>"),
        ("Looks right.\n- `mytool check`", "mytool check"),
        ("This must fail:\n- `make bad`", "make bad"),
        ("In `web/`:\n- `npm test`", "npm test"),
        ("`make bad`\nExpected: FAIL", "make bad"),
        ("Run `make test`.", "make test"),
        ("pytest -q", "pytest -q"),
        ("```\nmake test\n```", "make test"),
    ],
)
def test_a_command_in_doubt_is_warned_of(validation, command):
    assert read(validation) == ([], [command])


@pytest.mark.parametrize(
    "validation",
    [
        "`cd web` and `test -f w`",
        "- `cd web`\n- `true`\n- `test -f w`",
        "`cd web`, `cd src`, `test -f s`",
        "`cd web && true` and `test -f w`",
        "- `cd web && test -f w`\n- `test -f env.sh`",
        "- `cd web && true` and `test -f w`\n- `test -f env.sh`",
        "- `cd web` and `test -f w`\n- `cd api` and `test -f a`",
        "`export A=1` and `test $A = 1`",
        "`. ./env.sh && true` and `test $A = 1`",
        "- `source env.sh`\n- `cd web && test -f w`\n- `test -f env.sh && test $A = 1`",
        "`D=$(mktemp -d ./XXXX)`, `touch $D/x`, `test -f $D/x`",
        "```sh\nexport A=1\nexit 0\n```\n`true`",
    ],
)
def test_what_a_command_sets_holds_for_those_after_it(validation, tmp_path):
    for path in ("web/w", "web/src/s", "api/a", "env.sh"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("A=1\n")

    def passes(text):
        scripts = [["bash", "-c", as_script(each)] for each in read(text)[0]]
        return all(subprocess.run(each, cwd=tmp_path).returncode == 0 for each in scripts)

    assert passes(validation) and not passes(f"{validation}\n- `false`")


@pytest.mark.parametrize(
    "script",
    [
        "{} | tee log",
        "{} 2>&1 | tee log | tail -n 3 # the end",
        "{} |& /bin/cat >log",
        "{} |\n  tee log\ntrue",
        "{} \\\n  | tail",
        "true && {} | tee log && true",
        "false || {} | tee log",
        "yes | {} | tee log",
        "(cd . && {}) | tail",
        "{{ {} && true; }} | tail",
        "for x in 1; do {} | tee log; done",
        "for x in 1; do {}; done | tee log",
        "if {} | tee log; then true; else false; fi",
        "! ! {} | tee log",
        "{} <<END | tee log\na | tail\nEND\ntrue",
        "f() {{ {} | tee log; }}; f",
        "{} | tee >(cat >log)",
        "case x in a|cat) ;; (x) {} ;; esac",
        "true | tee log && {}",
    ],
)
def test_a_command_that_is_piped_into_tee_still_fails(script, tmp_path):
    def status(word):
        command = ["bash", "-c", as_script(script.format(word))]
        return subprocess.run(command, capture_output=True, cwd=tmp_path).returncode

    assert (status("true"), status("false")) == (0, 1)


@pytest.mark.parametrize(
    "script",
    [
        "seq 500000 | grep -q 1",
        "seq 500000 | head -n 1 | tee /dev/null",
        "! echo a | grep b",
        "grep x /dev/null | wc -l",
        "(echo why; false) 2>&1 | tee /dev/null | grep why",
        "last=$(grep x /dev/null | tail -n 1)",
        "test 'a | tail' = \"a | tail\"",
    ],
)
@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_other_pipelines_are_judged_by_their_end(script, shell):
    assert subprocess.run([shell, "-c", as_script(script)], capture_output=True).returncode == 0


def test_a_tee_that_cannot_write_still_fails():
    script = as_script("true | tee /dev/null/log")
    assert subprocess.run(["bash", "-c", script], capture_output=True).returncode == 1


def warnings(box):
    return [each["message"] for each in box.json("check", "plan.md")["problems"]]


def test_preflight_warns_of_commands_that_it_will_not_run(box):
    box.plan(
        task("T1", validation="`make`", Verify="`make lint`"),
        task(
            "T2", validation="`make`", Test="`make e2e`", Acceptance="\n  - Fine\n  - `make docs`"
        ),
        task("T3", validation="`make`") + "- **validation**: `make more`\n",
        task("T4", validation="Run `make all`."),
        task("T5", validation="`make`", Verify="`make`", Tests="`tests/test_a.py`"),
        task("T6", validation="Run `make`.", Verify="`make old`", status="Completed"),
    )
    found = sorted(each.split("`")[1] for each in warnings(box))
    assert found == ["make all", "make docs", "make e2e", "make lint", "make more"]

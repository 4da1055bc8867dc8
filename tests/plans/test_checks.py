"""Which validations planwave runs itself."""

import subprocess

import pytest

from planwave.plans.checks import checks_of
from planwave.plans.markdown.document import Document
from planwave.plans.scripts import as_script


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
        "\n  ```sh\n  make\n  ```\n  Then look.",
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

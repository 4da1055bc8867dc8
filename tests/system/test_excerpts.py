import random
import subprocess
import sys
import tracemalloc

import pytest

from planwave.history.logs import last_lines
from planwave.system.excerpts import excerpt_of


@pytest.fixture
def log(tmp_path):
    def write(*parts):
        path = tmp_path / "check.log"
        path.write_bytes(b"".join(p if isinstance(p, bytes) else p.encode() for p in parts))
        return path

    return write


def numbered(line, count=4000):
    return "".join(f"{line.format(number)}\n" for number in range(count))


def test_output_that_fits_is_kept_whole_from_where_it_starts(log, tmp_path):
    text = f"  indented\n\n{'a long paragraph ' * 200}ends"
    assert excerpt_of(log("earlier\n", text, "\n"), start=8) == text
    assert excerpt_of(log("short\n"), start=100) == ""
    assert excerpt_of(log("")) == excerpt_of(tmp_path / "missing") == ""


@pytest.mark.parametrize(
    "written",
    [
        "\x1b[1;38;5;9mred\x1b(B\x1b[m text\r\n",
        "\x1b]8;;file:///a\x1b\\red\x1b]8;;\x07 text\x07\n",
        " 10% [=>  ]\r 90% [===>]\r\x1b[Kred text\r\x1b[K\n",
        "\x1b[?25l\x1b7spinning\x1b[2K\x1b[1Gred text\x1b8\n",
        "\x1bPq#0;2\x1b\\red text\x1b[3",
    ],
)
def test_escapes_and_progress_bars_are_taken_out(log, written):
    assert excerpt_of(log(written)) == "red text"
    assert last_lines(log(written), 5) == ["red text"]


@pytest.mark.parametrize(
    ("passing", "error"),
    [
        ("ok {} - throws an Error: on bad input", "not ok 7 - weighs flour"),
        ("✔ FAILED logins are counted {}", "✖ weighs flour"),
        ("cc -Werror -c error{}.c", "oven.c:3:1: \x1b[31merror\x1b[m: no flour"),
        ("--- PASS: TestError{}", "./oven.go:3:1: undefined: flour"),
        ("warning: unused `error: {}`", "error[E0425]: no flour"),
        ("file {}: 0 errors", "src/oven.ts(3,1): error TS2304: no flour"),
        ("file {}: 0 errors", "cannot open the flour"),
        ("ERROR retrying in {} ms", "KeyError: flour"),
    ],
)
def test_an_error_amid_thousands_of_lines_is_kept_with_the_start_and_the_end(log, passing, error):
    lines = numbered(passing)
    text = excerpt_of(log("$ bake\n", lines, error, "\n  its detail\n", lines, "the end\n"))
    assert "flour\n  its detail\n" in text
    assert text.startswith("$ bake\n")
    assert text.endswith("\nthe end")
    assert len(text) <= 6100


def test_the_notes_account_for_every_byte_that_is_left_out(log):
    path = log(numbered("step {}"), "error: no flour\n", numbered("step {}"))
    lines = excerpt_of(path).split("\n")
    gaps = [int(line.split()[1].replace(",", "")) for line in lines if "left out" in line]
    kept = [len(line) + 1 for line in lines if "left out" not in line]
    assert (len(gaps), sum(gaps) + sum(kept)) == (2, path.stat().st_size)


def test_the_first_failure_of_a_real_pytest_run_is_explained(tmp_path):
    (tmp_path / "test_oven.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('n', range(200))\n"
        "def test_error(n): pass\n"
        "def test_first(): {}['fl' + 'our']\n"
        "@pytest.mark.parametrize('n', range(100))\n"
        "def test_later(n): assert n < 0\n"
    )
    with open(tmp_path / "log", "wb") as file:
        subprocess.run(
            [sys.executable, "-m", "pytest", "-v", "--color=yes"], cwd=tmp_path, stdout=file
        )
    text = excerpt_of(tmp_path / "log")
    assert "E   KeyError: 'flour'" in text
    assert "101 failed, 200 passed" in text
    assert "\x1b" not in text


def test_a_very_long_line_hides_nothing(log):
    path = log("no flour\n", "first", "x" * 300_000, "last\n")
    for lines in (excerpt_of(path).split("\n"), last_lines(path, 8)):
        assert lines[0] == "no flour"
        assert lines[1].startswith("firstx")
        assert lines[1].endswith("xlast")
        assert "characters left out" in lines[1]
        assert len(lines[1]) <= 6000


def test_binary_output_is_named_and_not_shown(log):
    text = excerpt_of(log("error: no flour\n", random.Random(1).randbytes(500_000), "\nthe end"))
    assert text.startswith("error: no flour\n")
    assert text.endswith("\nthe end")
    assert "[binary]" in text
    assert "\0" not in text
    assert len(text) <= 6100


def test_a_huge_log_needs_little_memory(log):
    path = log("error: no flour\n")
    with open(path, "r+b") as file:
        file.seek(1 << 30)
        file.write(b"\nerror: no yeast\n" + numbered("step {}").encode() + b"the end\n")
    tracemalloc.start()
    try:
        text = excerpt_of(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all(words in text for words in ("no flour", "no yeast", "the end"))
    assert peak < 40 << 20

"""The file tools and the shell, called as a model calls them."""

import pytest

from planwave.agents.builtin.project_tools import file_tools, shell_tool
from planwave.agents.builtin.tools import Toolbox

from support import alive


@pytest.fixture
def call(box):
    toolbox = Toolbox([shell_tool(box.root, box.env), *file_tools(box.root)])
    return lambda name, **arguments: toolbox.call(name, arguments)


@pytest.mark.parametrize("path", ["../side/secret", "link/secret", "{side}/secret", "a\0b"])
def test_file_tools_stay_inside_the_project(box, call, path):
    (box.side / "secret").write_text("kept")
    (box.root / "link").symlink_to(box.side)
    path = path.format(side=box.side)
    for reply in (
        call("read_file", path=path),
        call("write_file", path=path, content="x"),
        call("edit_file", path=path, old_text="kept", new_text="x"),
    ):
        assert reply.is_error and "outside the project" in reply.text
    assert (box.side / "secret").read_text() == "kept"


def test_gits_own_folder_is_not_written(box, call):
    before = box.git_folder()
    assert call("write_file", path=".git/hooks/pre-commit", content="x").is_error
    assert box.git_folder() == before


def test_an_edit_keeps_line_ends_other_bytes_and_the_mode(box, call):
    file = box.write("run.sh", b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\r\n")
    file.chmod(0o755)
    assert not call("edit_file", path=str(file), old_text="one\ntwo", new_text="1\n2").is_error
    assert box.tree()["run.sh"] == (b"\xef\xbb\xbf1\r\n2\r\ncaf\xe9\r\n", True)


@pytest.mark.parametrize(("old", "said"), [("l", "2 times"), ("bye", "0 times"), ("", "0 times")])
def test_an_ambiguous_edit_is_refused(box, call, old, said):
    reply = call("edit_file", path="README.md", old_text=old, new_text="x")
    assert reply.is_error and said in reply.text
    assert box.read("README.md") == "hello\n"


def test_a_long_file_is_read_in_parts(box, call):
    box.write("long.txt", "".join(f"{number:09}\n" for number in range(1, 5001)))
    assert call("read_file", path="long.txt").text.endswith("go on with offset 3001)")
    assert call("read_file", path="long.txt", offset=3001).text.endswith("000005000\n")
    assert call("read_file", path="long.txt", offset=2, limit=1).text.startswith("000000002\n(")
    assert call("read_file", path=".").text == ".git/\nREADME.md\nlong.txt\n"


def test_mistakes_are_told_to_the_model(call):
    assert "No such file" in call("read_file", path="nope").text
    assert "is a folder" in call("write_file", path=".", content="").text
    assert call("write_file", path="README.md/x", content="").is_error
    assert "needs the argument content" in call("write_file", path="a").text
    assert "choose from bash" in call("Bash", command="true").text


def test_the_shell_reports_failure_and_the_end_of_long_output(call):
    reply = call("bash", command="seq 100000; echo oops >&2; exit 3")
    assert reply.is_error and reply.text.endswith("100000\noops\nThe command exited 3.")
    assert len(reply.text) < 31_000


def test_the_shell_leaves_nothing_running(call):
    assert not alive(call("bash", command="sleep 600 & echo $!").text)
    assert "timed out" in call("bash", command="sleep 600", timeout=1).text

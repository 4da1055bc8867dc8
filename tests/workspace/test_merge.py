"""Redoing a change on a real repository's files."""

import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from planwave.workspace.additions import with_additions
from planwave.workspace.merge import ConflictError, onto, rebase
from planwave.workspace.project import Project
from planwave.workspace.repository import Repository

LINES = "".join(f"line {n}\n" for n in range(1, 21))
FIRST, LAST = LINES.replace("line 1\n", "first\n"), LINES.replace("line 20", "last")
BOTH = FIRST.replace("line 20", "last")


class Scene:
    """Makes a change to some files, then others to the same base, and redoes the first."""

    def __init__(self, box):
        self.box = box
        self.open()

    def open(self):
        state = self.box.side / "state"
        self.project = Project(Repository.open(self.box.root), state, state / "scratch")
        self.objects = self.project.objects
        self.objects.always_allow = ("log",)

    def tree(self, files):
        for path, content in files.items():
            if content is None:
                (self.box.root / path).unlink(missing_ok=True)
            else:
                self.box.write(path, content)
        return self.project.snapshot().tree

    def change(self, base, theirs):
        made = self.tree(base | theirs)
        self.changes = self.objects.diff(self.tree(dict.fromkeys(theirs) | base), made)

    def redo(self, ours):
        merged = onto(self.objects, self.changes, self.tree(ours))
        assert merged == rebase(self.objects, self.changes, self.project.current(self.changes))
        return {c.path: c.new and self.objects.read(c.new).decode() for c in merged}

    def files(self, base, ours, theirs):
        """The files that are written, or the paths that conflict."""
        self.change(base, theirs)
        try:
            written = self.redo(ours)
        except ConflictError as error:
            return error.paths
        assert self.redo(written) == {}, "a second landing changes something"
        return written

    def text(self, base, ours, theirs, path="log"):
        found = self.files({path: base}, {path: ours}, {path: theirs})
        return None if found == [path] else found.get(path, ours)


@pytest.fixture
def scene(box, monkeypatch):
    monkeypatch.setattr(os, "environ", box.env)
    return Scene(box)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("x\n", "a\nx\n", "b\nx\n", "a\nb\nx\n"),
        ("x\ny\n", "x\na\ny\n", "x\nb\ny\n", "x\na\nb\ny\n"),
        ("x\n", "x\na\n", "x\nb\n", "x\na\nb\n"),
        ("x", "x\na", "x\nb", "x\na\nb"),
        ("x", "x\na\n", "x\nb", "x\na\nb\n"),
        ("x\n", "x\na", "x\nb\n", "x\na\nb"),
        ("x\r\n", "x\r\na\r\n", "x\r\nb\r\n", "x\r\na\r\nb\r\n"),
        ("x", "x\r\na", "x\r\nb", "x\r\na\r\nb"),
        ("", "a\n", "b\n", "a\nb\n"),
        (None, "# Log\n\na\n", "# Log\n\nb\n", "# Log\n\na\nb\n"),
        ("x\ny\n", "a\nx\ny\nc\n", "a\nx\ny\nd\n", "a\nx\ny\nc\nd\n"),
        ("x\n", "x\na\n", "x\na\nb\n", "x\na\nb\n"),
        ("x\n", "x\nab\n", "x\nb\n", "x\nab\nb\n"),
        ("x\n", "x\n{\na\n}\n", "x\n{\nb\n}\n", "x\n{\na\n}\n{\nb\n}\n"),
        (
            "#\n\n## Fixed\nx\n",
            "#\n\n## Added\na\n\n## Fixed\nx\n",
            "#\n\n## Fixed\nb\n\n## Fixed\nx\n",
            "#\n\n## Added\na\n\n## Fixed\nb\n\n## Fixed\nx\n",
        ),
        (LINES, f"a\n{LAST}", f"b\n{LINES}", f"a\nb\n{LAST}"),
        ("x\n", "a\n", "b\n", None),
        ("x\n", "x!\na\n", "x\nb\n", None),
        ("x\ny\n", "x\n", "x\ny!\n", None),
        ("x\ny\n", "", "x\nb\ny\n", None),
        ("x", "xa", "xb", None),
        (LINES, f"{FIRST}a\n", LINES.replace("line 1\n", "other\n") + "b\n", None),
        ("\0\n", "\0\na\n", "\0\nb\n", None),
        (None, *(f"version https://git-lfs.github.com/spec/v1\noid {n}\n" for n in "12"), None),
    ],
)
def test_additions_to_an_always_allow_file(scene, base, ours, theirs, merged):
    assert scene.text(base, ours, theirs) == merged


def test_additions_to_any_other_file_conflict(scene):
    assert scene.text("x\n", "x\na\n", "x\nb\n", "other") is None


_COMMON = st.lists(st.sampled_from([b"\n", b"## Added\n", b"}\n"]), max_size=3).map(b"".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.lists(_COMMON, min_size=6, max_size=6))
def test_entries_stay_whole_and_are_added_once_whatever_lines_they_share(scene, parts):
    above, below = parts[:2]
    a, b = parts[2] + b"a\n" + parts[3], parts[4] + b"b\n" + parts[5]
    base, ours, theirs = (above + entry + below for entry in (b"", a, b))
    merged = with_additions(scene.objects, base, ours, theirs, join=True)
    assert merged == above + a + b + below
    for again in (ours, theirs):
        assert with_additions(scene.objects, base, merged, again, join=True) == merged


@pytest.mark.parametrize(
    ("setup", "apart", "together"),
    [
        ("echo 'f merge=union' > .gitattributes", BOTH, "x\na\nb\n"),
        ("echo 'f merge=union' > .git/info/attributes", BOTH, "x\na\nb\n"),
        ("git config merge.default union", BOTH, "x\na\nb\n"),
        ("git config merge.default union; echo 'f merge' > .gitattributes", BOTH, None),
        ("echo 'f merge=undefined' > .gitattributes", BOTH, None),
        ("echo 'f merge=binary' > .gitattributes", None, None),
        ("echo 'f -merge' > .gitattributes", None, None),
        ("echo 'f binary' > .gitattributes", None, None),
        (
            "echo 'f merge=ours' > .gitattributes; git config merge.ours.driver true",
            FIRST,
            "x\na\n",
        ),
        ("git config merge.default No; git config --global merge.No.driver false", None, None),
    ],
)
def test_merge_attributes(scene, setup, apart, together):
    scene.box.sh(setup)
    scene.open()
    assert scene.text(LINES, FIRST, LAST, "f") == apart
    assert scene.text("x\n", "x\na\n", "x\nb\n", "f") == together


def test_an_attribute_goes_before_always_allow_and_no_union_takes_a_binary_file(scene):
    scene.box.write(".gitattributes", "log -merge\nf merge=union\n")
    assert scene.text("x\n", "x\na\n", "x\nb\n") is None
    assert scene.text("\0\n", "\0\na\n", "\0\nb\n", "f") is None
    assert scene.text("x\n", "a\n", "b\n", "f") == "a\nb\n"


def test_a_driver_runs_at_the_root_and_gets_a_path_as_one_word(scene):
    scene.box.write("drive", 'cat "$1" "$3" >> "$2"; echo "$4 $5 $6" >> "$2"')
    scene.box.write(".gitattributes", "*.x merge=own\n")
    scene.box.git("config", "merge.own.driver", 'sh drive %O "%A" %B %P %L 1%%')
    scene.open()
    path = "it's $(a) %A.x"
    scene.change({path: "x\n"}, {path: "b\n"})
    assert scene.redo({path: "a\n"}) == {path: f"a\nx\nb\n{path} 7 1%\n"}


@pytest.mark.parametrize(
    ("ours", "theirs", "result"),
    [
        ({"a": None, "b": LINES}, {"a": LAST}, {"b": LAST}),
        ({"a": None, "d/b": FIRST}, {"a": LAST}, {"d/b": BOTH}),
        ({"a": FIRST}, {"a": None, "b": LINES}, {"a": None, "b": FIRST}),
        ({"a": FIRST}, {"a": None, "b": LAST}, {"a": None, "b": BOTH}),
        ({"a": None, "b": FIRST}, {"a": None, "b": LAST}, {"b": BOTH}),
        ({"a": None, "b": FIRST}, {"a": LINES.replace("line 1\n", "other\n")}, ["a"]),
        ({"a": LINES.replace("line 1\n", "other\n")}, {"a": None, "b": FIRST}, ["a", "b"]),
        ({"a": None, "b": LINES}, {"a": None, "c": LINES}, ["a", "c"]),
        ({"a": None, "b": LINES}, {"a": None}, ["a"]),
        ({"a": None, "b": LINES}, {"a": LAST, "b": "new\n"}, ["a", "b"]),
        ({"a": FIRST, "b": "mine\n"}, {"a": None, "b": LINES}, ["a", "b"]),
        ({"a": None, "b": "unlike\n"}, {"a": LAST}, ["a"]),
        ({"a": None}, {"a": LAST}, ["a"]),
    ],
)
def test_renames(scene, ours, theirs, result):
    assert scene.files({"a": LINES, "twin": LINES}, ours, theirs) == result


@pytest.mark.parametrize(("stays", "folder"), [({}, "lib"), ({"src/z": "z\n"}, "src")])
def test_a_new_file_goes_along_with_a_folder_that_has_moved_whole(scene, stays, folder):
    ours, theirs = {"src/x/a": None, "lib/x/a": LINES}, {"src/x/a": LAST, "src/new": "new\n"}
    written = scene.files({"src/x/a": LINES} | stays, ours, theirs)
    assert written == {"lib/x/a": LAST, f"{folder}/new": "new\n"}


def test_a_later_run_finds_a_rename_in_the_users_commits(scene):
    scene.change({"a": LINES, "twin": LINES}, {"a": LAST})
    scene.box.commit()
    scene.box.sh("git mv a b; git commit -qm one; git mv b c; git commit -qm two")
    scene.open()
    assert scene.redo({}) == {"c": LAST}


def test_a_rename_is_not_followed_out_of_the_allowed_scope(scene):
    scene.objects.admits = lambda path: path != "b"
    assert scene.files({"a": LINES}, {"a": None, "b": LINES}, {"a": LAST}) == ["a"]


def test_a_change_that_meets_nothing_takes_one_git_process(scene, monkeypatch):
    scene.change({"a": LINES, "log": "x\n"}, {"a": None, "b": LINES, "log": "x\nb\n"})
    tree, started, run = scene.tree({"other": "new\n"}), [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: started.append(a) or run(*a, **k))
    assert onto(scene.objects, scene.changes, tree) == scene.changes
    assert len(started) == 1

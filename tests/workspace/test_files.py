"""Renewing a workspace's git folder, in whatever state an agent has left it."""

import os

import pytest

from planwave.workspace.files import renew


@pytest.mark.parametrize("before", [b"", b"new", b"something much longer"])
def test_a_file_holds_just_the_new_content(tmp_path, before):
    (tmp_path / "index").write_bytes(before)
    renew(str(tmp_path), {"index": b"new"})
    assert (tmp_path / "index").read_bytes() == b"new"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_nothing_is_written_through_a_link(tmp_path, link):
    (users := tmp_path / "users").write_bytes(b"mine")
    (folder := tmp_path / "git").mkdir()
    link(users, folder / "index")

    renew(str(folder), {"index": b"new"})

    assert (users.read_bytes(), (folder / "index").read_bytes()) == (b"mine", b"new")


def test_a_read_only_file_is_replaced(tmp_path):
    (tmp_path / "index").touch(0o400)
    renew(str(tmp_path), {"index": b"new"})
    assert (tmp_path / "index").stat().st_mode & 0o200

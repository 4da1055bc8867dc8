"""--branch with --temporal."""

import pytest

from support import task
from support.cluster import provide_cluster

cluster = pytest.fixture(provide_cluster)


def test_workers_build_on_the_branch(box, cluster):
    box.write(".gitignore", "*.local\n")
    box.commit()
    box.write("mine", "uncommitted\n")
    check = "test ! -e mine -a ! -e a.local -a -e plan.md"
    box.plan(
        task("T1"),
        task("T2", "t2.txt, a.local", after="T1"),
        task("T3", after="T2", check_command=check),
        task("T4", "t4.txt, b.local", check_command="test -e b.local"),
    )
    box.script("T2", "cp t1.txt t2.txt; touch a.local; report")
    box.script("T4", "work; touch b.local; report")
    before = box.tree()
    cluster.worker("one")
    cluster.run("--branch", "feature", "--retries", "0", expect=1)
    titles = box.git("log", "--reverse", "--format=%s", "main..feature").splitlines()
    assert titles == ["T1: Do T1", "T2: Do T2", "T3: Do T3"]
    assert (box.git("show", "feature:t2.txt"), box.tree()) == ("T1\n", before)
    assert "test -e b.local" in box.rows()["T4"]["error"]

import re

from support import task
from support.scenes import HOSTILE, titled

DIAMOND = (task("T1"), task("T2", after="T1"), task("T3", after="T1"), task("T4", after="T2, T3"))


def test_text_draws_the_edges(box):
    box.plan(*DIAMOND)
    assert box.planwave("graph", "plan.md").stdout == (
        "◌   * T1  Do T1  ready\n"
        "├─○ * T2  Do T2  waiting  after T1\n"
        "○ │   T3  Do T3  waiting  after T1\n"
        "○─╯ * T4  Do T4  waiting  after T2, T3\n"
        "\n"
        "* critical path: T1 -> T2 -> T4\n"
    )


def test_a_graph_too_wide_to_draw_is_listed(box):
    names = [f"T{n}" for n in range(1, 40)]
    box.plan(*map(task, names), task("T40", after=", ".join(names)))
    lines = box.planwave("graph", "plan.md").stdout.splitlines()
    assert lines[38].split() == ["◌", "T39", "Do", "T39", "ready"]


def test_mermaid_and_dot_mark_status_and_the_path_that_is_left(box):
    box.plan(task("T1", status="Completed"), *DIAMOND[1:])
    mermaid = box.planwave("graph", "plan.md", "--format", "mermaid").stdout
    assert 'n1["T1: Do T1<br>completed"]:::completed' in mermaid
    assert re.findall(r"n\d ==> n\d", mermaid) == ["n2 ==> n4"]
    assert mermaid.count("-->") == 3
    dot = box.planwave("graph", "plan.md", "--format", "dot").stdout
    assert re.findall(r"(n\d -> n\d) \[", dot) == ["n2 -> n4"]
    assert dot.count("->") == 4


def test_names_stay_text(box):
    pieces = [HOSTILE[start : start + 45] for start in range(0, len(HOSTILE), 30)]
    box.plan(*(titled(f"T{n}", f"a {piece}\\") for n, piece in enumerate(pieces, 1)))
    mermaid = box.planwave("graph", "plan.md", "--format", "mermaid").stdout
    label = r"(?:[\w ,./:-]|#\d+;)+"
    assert len(re.findall(rf'(?m)^  n\d\["{label}<br>ready"\]:::ready$', mermaid)) == len(pieces)
    dot = box.planwave("graph", "plan.md", "--format", "dot").stdout
    label = r'(?:[^"\\&]|\\["\\]|&amp;)+'
    assert len(re.findall(rf'(?m)^  n\d \[label="{label}\\nready", [^\]]+\];$', dot)) == len(pieces)
    for verb in ("graph", "status", "check"):
        assert "\x1b" not in box.planwave(verb, "plan.md").stdout + mermaid + dot


def test_check_names_the_overlap_that_costs_most(box):
    box.plan(*(task(f"T{n}", touches=f"t{n}.txt, routes.py") for n in range(1, 5)))
    text = box.planwave("check", "plan.md").stdout
    assert "best speed-up  1.0x (4 steps) at -j 4" in text
    assert "the overlap on routes.py, touched by T1, T2, T3, T4; without that, 4.0x" in text
    assert box.json("check", "plan.md", "-j", "2")["parallelism"]["bottleneck"] == {
        "cause": "overlap",
        "tasks": ["T1", "T2", "T3", "T4"],
        "on": "routes.py",
        "steps": 2,
        "speedup": 2.0,
    }


def test_check_says_what_more_slots_would_give(box):
    box.plan(*DIAMOND)
    text = box.planwave("check", "plan.md", "-j", "1").stdout
    assert "critical path  T1 -> T2 -> T4 (3 tasks)" in text
    assert "1.0x (4 steps) at -j 1, and 1.3x (3 steps) at -j 2" in text


def test_check_takes_a_finished_or_a_broken_plan(box):
    box.plan(task("T1", status="Completed"))
    assert box.json("check", "plan.md")["parallelism"]["steps"] == 0
    box.plan(task("T1", after="T1"))
    assert box.json("check", "plan.md", expect=2)["parallelism"] is None

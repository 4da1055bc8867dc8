"""Odd and huge input. What is quadratic in its size would not finish here."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planwave.graph.errors import PlanwaveError
from planwave.graph.problems import Kind
from planwave.plans.base import OWN_FORMAT
from planwave.plans.checks import checks_of
from planwave.plans.importers.convert import convert
from planwave.plans.inference import infer_paths
from planwave.plans.markdown.document import Document
from planwave.plans.markdown.report import read_report
from planwave.plans.open import open_store
from planwave.plans.scope import Scope
from planwave.plans.scripts import as_script
from planwave.system import disk

PIECES = [
    *("\n", "\n", "\n", "\r", "\n\n", " ", "  ", "\t", "\x0c", "\u2028", "\x85", "x", "é", "1"),
    *("\n### T1: ", "\n## Task 2 ", "\n#### T1.1", "\n# ", "#", "T1", "T2", "-", "–", "\n- "),
    *("\n- **depends_on**: ", "\nstatus:", "\n- touches: ", "\n- location: ", "\nid: ", "\n> "),
    *("\n- validation: ", "\n- check_command: ", "\nblocks: ", "\n| Status |", " | **Log**:"),
    *("\n- [ ] T001 ", "\n- [x] T002 [P] ", " depends on ", " and ", "none", "\n```yaml\n"),
    *("```", "\n```sh\n", "~~~", "<!--", "-->", "\n---\n", "\n===\n", "$ ", "~~", "**", "✅"),
    *"`[](){},/\\.*|:'\"",
]


def digest(text, folder):
    """All that planwave does with a plan before it runs anything."""
    plan = Document(text, "plan.md")
    plan.graph_problems()
    for task in plan.graph:
        for command in checks_of(task).commands:
            as_script(command)
        infer_paths(f"{task.location}\n{task.loose_touches}", Scope(folder))
        read_report(plan.blank_block(task.id))
    return plan


@given(st.lists(st.sampled_from(PIECES), min_size=10, max_size=60).map("".join))
def test_any_text_is_read_and_kept_byte_for_byte(tmp_path, text):
    assert b"".join(each.data for each in digest(text, tmp_path).sections) == text.encode()
    try:
        (tmp_path / "tasks.md").write_text(text)
        assert convert(tmp_path / "tasks.md").graph.cycles() == []
    except PlanwaveError as error:
        assert "tasks.md" in str(error)


@pytest.mark.parametrize("unit", [" ", "`", "` ``", "(", "[", "{", "*", "a.", "T1-", "\n  ```a"])
def test_a_huge_value(tmp_path, unit):
    value = f"x{unit * (100_000 // len(unit))}x"
    keys = ("depends_on", "touches", "location", "validation", "status")
    text = f"### T1: {value}\n" + "".join(f"- **{key}**: {value}\n" for key in keys)
    assert list(digest(text, tmp_path).graph.tasks) == ["T1"]


@pytest.mark.parametrize("unit", ["> ", "- ", "1. "])
def test_deep_nesting(tmp_path, unit):
    stairs = "".join(f"{'  ' * depth}- x\n" for depth in range(1000))
    text = f"### T1: A\n{unit * 100_000}```\n\n{stairs}\n### T2: B\n"
    assert list(digest(text, tmp_path).graph.tasks) == ["T1", "T2"]


def test_a_cycle_far_deeper_than_the_call_stack():
    size = 10_000
    text = "".join(f"### T{n}: A\n- depends_on: [T{(n + 1) % size}]\n" for n in range(size))
    plan = Document(text, "plan.md")
    (problem,) = plan.graph_problems()
    assert (problem.kind, len(problem.cause) < 1000) == (Kind.CYCLE, True)
    assert len(plan.graph.with_dependencies(["T0"])) == size


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "x" * (disk.MAX_BYTES + 1), "32 MB"),
        (lambda: "".join(f"### T{n}: A\n" for n in range(100_001)), "100,000 tasks"),
        (lambda: "\n" * 2_000_001, "2,000,000 lines"),
        (
            lambda: "".join(f"### T{n}: A\n- depends_on: T0-T1100\n" for n in range(1101)),
            "1,000,000 dependencies",
        ),
    ],
)
def test_limits(box, make, words):
    box.write("plan.md", make())
    assert words in box.planwave("check", "plan.md", expect=2).stderr


def test_too_many_edges_to_store_are_refused_by_name(tmp_path, monkeypatch):
    (file := tmp_path / "plan.md").write_text("".join(f"### T{n}: Do\n" for n in range(1, 9)))
    plan = open_store(file, OWN_FORMAT).read()
    monkeypatch.setattr("planwave.plans.markdown.plan.MAX_EDGES", 3)
    with pytest.raises(PlanwaveError, match=r"plan\.md.*limit of 3 dependencies"):
        plan.edges_to_store({"T3": ["T1"]})

"""What a proposal makes of a plan, and how the file beside another tool's plan is read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planwave.graph.graph import Graph
from planwave.graph.order import Position, implied_edges
from planwave.graph.problems import ProblemError
from planwave.graph.relaxing import relaxed_edges
from planwave.graph.task import Edit, Patch, Status, Task
from planwave.plans.open import open_store
from planwave.plans.proposal import ProposalError, is_open, read_proposal
from planwave.run.preflight import assess
from planwave.run.refining import refinement_of

from support import task
from support.formats import SAMPLES, shape

TODO = "- [ ] Bread\n- [ ] Cake\n- [ ] Menu\n- [ ] Open\n"


def refine(path, *entries):
    text = json.dumps({"tasks": entries})
    return open_store(path).change(lambda plan: read_proposal(text, plan).edit)


def waits(task_id, *blockers):
    return {"id": task_id, "depends_on": blockers}


@pytest.fixture
def todo(box):
    """A checklist in which Cake waits for nothing, and Menu only for Bread."""
    path = box.write("TODO.md", TODO)
    refine(path, waits("2") | {"check_command": "test -f cake"}, waits("3", "1"))
    return path


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_refined_beside_its_file_and_keeps_that_through_marks(box, name):
    path = box.write(*SAMPLES[name])
    ids = [each.id for each in open_store(path).read().graph if is_open(each)]
    added = {"touches": ["a b.txt"], "check_command": "test \"$(cat 'a b.txt')\" = `pwd`\ntrue"}
    refine(path, *(waits(each) | added for each in ids))
    assert path.read_text() == SAMPLES[name][1]
    done = Edit(changed={ids[0]: Patch(status=Status.COMPLETED)})
    for plan in (open_store(path).change(lambda _: done), open_store(path).read()):
        assert {plan.graph[each].check_command for each in ids} == {added["check_command"]}
    assert assess(box.root, str(path), (), {}, to_run=False).ok


@pytest.mark.parametrize(
    ("entries", "fault"),
    [
        ([{"id": "T1", "touches": "a.txt"}], "Expected `array | null`"),
        ([{"id": "T1"}, {"id": "t1"}], "more than one entry"),
        ([waits("T1", "T7")], "T7, which is not a task"),
        ([waits("T1", "T1")], "T1 -> T1"),
        ([waits("T1", "T2")], "wait for each other"),
        ([waits("T1", "T3")], "deferred and will not run"),
        ([{"id": "T1", "touches": ["/etc/passwd"]}], "absolute path"),
        ([{"id": "T1", "touches": ["out/a"]}], "symbolic link"),
        ([{"id": "T1", "touches": [".git/hooks/*"]}], "inside .git"),
        ([{"id": "T1", "touches": ["a`b"]}], "cannot hold"),
        ([{"id": "T1", "check_command": "rm a\rtrue"}], "invisible character"),
        ([{"id": "T1", "check_command": "echo 'a"}], "shell cannot read"),
        ([{"id": "T1", "check_command": "cd ROOT && make test"}], "absolute path"),
    ],
)
def test_a_faulty_proposal_is_refused_with_its_cause(box, entries, fault):
    (box.root / "out").symlink_to(box.side)
    blocks = "### T1: One\n", task("T2", after="T1"), task("T3", status="Deferred")
    ready = assess(box.root, str(box.plan(*blocks)), (), {"infer_touches": True}, to_run=False)
    text = json.dumps({"tasks": entries}).replace("ROOT", str(box.root))
    with pytest.raises(ProposalError) as refused:
        refinement_of(ready, ready.store.read(), text)
    assert fault in str(refused.value)


def test_stated_dependencies_and_items_for_a_person_still_hold_tasks_up(box):
    text = "- [ ] T001 A\n- [ ] T002 B (depends on T001)\n- [ ] T003 Manually test it\n"
    path = box.write("specs/001-a/tasks.md", f"{text}- [ ] T004 C\n- [ ] T005 D\n")
    plan = refine(path, *map(waits, ("T002", "T003", "T004", "T005")))
    assert shape(plan) == "T001 T002<T001 T003!<T002 T004<T003 T005<T003"


@pytest.mark.parametrize(
    ("entry", "after"),
    [
        (waits("T2"), "T1 T2 T3<T1,T2"),
        ({"id": "T2", "touches": ["a"]}, "T1 T2<T1 T3<T2"),
    ],
)
def test_an_own_plan_in_file_order_keeps_it_where_the_proposal_is_silent(box, entry, after):
    path = box.plan(*(f"### T{n}: Do {n}\n- **description**: Do it.\n" for n in (1, 2, 3)))
    assert shape(refine(path, entry)) == after


@pytest.mark.parametrize(
    ("text", "after", "checked", "warning"),
    [
        (TODO, "1 2 3<1 4<2,3", ["Cake"], ""),
        (TODO.replace("Cake", "Tea"), "1 2<1 3<1 4<2,3", [], '"Cake" has been retitled'),
        (TODO.replace("Bread", "Buns"), "1 2 3<1 4<2,3", ["Cake"], ""),
        (f"- [ ] Oven\n{TODO}", "1 2<1 3<1 4<1,2 5<3,4", ["Cake"], "1 is new"),
        (TODO.replace("- [ ] Bread\n", ""), "1 2<1 3<2", ["Cake"], "the plan has no task 1"),
    ],
)
def test_entries_follow_their_tasks_through_edits(todo, text, after, checked, warning):
    todo.write_text(text)
    plan = open_store(todo).read()
    assert shape(plan) == after
    assert [each.subject for each in plan.graph if each.check_command] == checked
    assert [warning in each.cause for each in plan.problems if each.warning] == [True] * bool(
        warning
    )


def test_only_a_proposal_for_a_task_frees_it_from_a_new_one_above_it(todo):
    todo.write_text(f"- [ ] Oven\n{TODO}")
    assert shape(refine(todo, waits("3"))) == "1 2<1 3 4<1,2 5<3,4"


def test_the_users_edits_of_the_file_count_and_outlast_the_next_proposal(box, todo):
    text = box.read("TODO.md.planwave.toml").replace('cake"', 'tart"  # mine')
    beside = box.write("TODO.md.planwave.toml", "\ufeff" + text.replace("\n", "\r\n"))
    todo.write_text(f"{TODO}- [ ] Close\n")
    plan = refine(todo, {"id": "2", "check_command": "false", "touches": ["c"]}, waits("5", "2"))
    assert (plan.graph["2"].check_command, plan.graph["2"].touches) == ("test -f tart", ("c",))
    assert shape(plan) == "1 2 3<1 4<2,3 5<2" and not plan.problems
    assert "# mine" in beside.read_text() and "# What" in beside.read_text()
    beside.write_text(text.replace("check_command", "check"))
    with pytest.raises(ProblemError, match=r"TODO\.md\.planwave\.toml: .*unknown field `check`"):
        open_store(todo).read()


@given(st.data())
def test_relaxing_frees_only_the_tasks_that_were_named(data):
    ids = range(data.draw(st.integers(2, 9)))
    some = st.lists(st.sampled_from(ids), unique=True, max_size=4)

    def above(task_id):
        return [each for each in data.draw(some) if each < task_id]

    done, stated, stops = data.draw(some)[:2], data.draw(some)[:2], data.draw(some)[:1]
    groups = [data.draw(st.sampled_from([None, 1])) for _ in ids]
    positions = [
        Position(n, n in done, only=above(n) if n in stated else None, group=groups[n]) for n in ids
    ]
    wanted = {n: above(n) for n in data.draw(some)}

    def ahead(edges, task_id):
        """The open tasks that must end first. Nothing waits by way of a finished task."""
        graph = Graph(Task(n, "", depends_on=edges[n]) for n in ids if n not in done)
        return set(graph.with_dependencies(edges[task_id]))

    before, after = implied_edges(positions, 999), relaxed_edges(positions, wanted, stops, 999)
    for n in (each for each in ids if each not in done):
        assert set(after[n]) >= {*wanted.get(n, ()), *(positions[n].only or ())}
        if n in wanted:
            assert set(after[n]) <= {*wanted[n], *stops, *(positions[n].only or ())}
        elif n not in stated:
            assert ahead(after, n) >= ahead(before, n)


@pytest.mark.parametrize(
    ("check", "is_taken"),
    [
        ("true", False),
        ("echo done && exit 0", False),
        ("cd web && npm test || true", False),
        ("pytest || echo 'it failed'", False),
        ("pytest && echo done", True),
        ("rm out || true; pytest", True),
        ("pytest || echo failed && exit 1", True),
        ("echo 3 | ./double", True),
    ],
)
def test_a_check_that_cannot_fail_is_left_out(tmp_path, check, is_taken):
    (path := tmp_path / "TODO.md").write_text("- [ ] Bake\n- [ ] Sell\n")
    text = json.dumps({"tasks": [{"id": "1", "check_command": check}]})
    edit, left_out = read_proposal(text, open_store(path).read())
    assert bool(edit.changed) == is_taken
    assert left_out == [f"the check of 1, `{check}`, cannot fail"] * (not is_taken)

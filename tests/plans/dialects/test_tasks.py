"""Which tasks each format holds, in which order, and what they say."""

import json
import re

import pytest

from planwave.graph.problems import ProblemError
from planwave.plans.checks import checks_of
from planwave.plans.values import code_spans

from support.formats import SAMPLES, shape

SHAPES = {
    "kiro": "1x 2.1<1 2.2?<2.1 2.3<2.2 3<2.3",
    "speckit": "T001x T002<T001 T003<T001 T004<T002,T003 T005!<T004 T006<T005",
    "openspec": "1.1x 1.2.1<1.1 1.2.2<1.2.1 2.1<1.2.2",
    "superpowers": "1 2<1",
    "conductor": "1x 2<1 3!<2",
    "ralph": "US-1<US-2 US-2",
    "gsd": "1 2<1",
    "cursor": "orders cakes<orders prices<orders",
    "humanlayer": "1 2<1",
    "checklist": "1 2x<1 3<1,2",
    "headings": "1.1x 1.2<1.1 2.1<1.2 3<2.1",
}
SAVED = {
    "clean": str,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: f"\ufeff{text}",
    "no last line end": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "stars": lambda text: re.sub(r"(?m)^( *)- \[", r"\1* [", text),
    "capital ticks": lambda text: text.replace("[x]", "[X]"),
    "tabs": lambda text: re.sub(
        r"(?m)^(  )+(?=- [\[_A-Z])", lambda m: "\t" * (len(m[0]) // 2), text
    ),
    "no-break spaces": lambda text: text.replace("- [ ] ", "-\xa0[\xa0]\xa0"),
}


def facts(plan):
    return [(t.subject, t.location, checks_of(t).commands, t.shelved) for t in plan.graph]


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_recognised_wherever_it_lies_and_however_it_was_saved(read, name):
    path, text = SAMPLES[name]
    clean = facts(read(text, path))
    for how, saved in SAVED.items():
        plan = read(saved(text), f"moved.{path.rpartition('.')[2]}")
        assert (plan.format, shape(plan), plan.problems) == (name, SHAPES[name], []), how
        assert facts(plan) == clean, how


@pytest.mark.parametrize(
    ("name", "task_id", "subject", "files", "checks"),
    [
        ("kiro", "1", "Set up the package", ["bakery/__init__.py"], ()),
        ("kiro", "3", "Checkpoint", [], ("test -f README.md",)),
        (
            "speckit",
            "T001",
            "Start the package in bakery/app.py, as plan.md says",
            ["bakery/app.py"],
            (),
        ),
        ("speckit", "T003", "Add prices in data/prices.csv", ["data/prices.csv"], ()),
        (
            "superpowers",
            "1",
            "Orders",
            ["bakery/orders.py", "bakery/app.py"],
            ("test -f README.md",),
        ),
        ("conductor", "1", "Add a table", [], ()),
        ("gsd", "1", "Take an order", ["src/orders.ts", "src/app.ts"], ("test -f README.md",)),
        ("gsd", "2", "Price it", ["src/prices.ts"], ()),
        ("cursor", "orders", "Step one: take an order in src/orders.ts", ["src/orders.ts"], ()),
        ("cursor", "prices", "Price a loaf in src/prices.ts", ["src/prices.ts"], ()),
        ("humanlayer", "1", "Orders", ["bakery/orders.go"], ("test -f README.md",)),
        ("headings", "1.1", "Add a table", [], ()),
    ],
)
def test_titles_files_and_checks(read, name, task_id, subject, files, checks):
    path, text = SAMPLES[name]
    task = read(text, path).graph[task_id]
    assert (task.subject, code_spans(task.location)) == (subject, files)
    assert checks_of(task).commands == checks


KIRO = "# Implementation Plan\n\n"
SUPERPOWERS = "> Use superpowers:executing-plans.\n\n"
WAVES = json.dumps({"waves": [{"tasks": ["1.1", "3"]}, {"tasks": ["1.2"]}]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (KIRO + "- [ ] 1. A\n- [ ] 1.1 B\n- [ ] 1.2 C\n", "1.1 1.2<1.1"),
        (KIRO + "- [ ] 1. A\n- its own work\n- [ ] 1.1* B\n", "1 1.1?<1"),
        (KIRO + "- [x] 1. A\n\n- [ ] 1. A\n- [ ] 2. B\n- [ ] 2. C\n", "1x 2<1 2_2<2"),
        (KIRO + "- [x] 1. A\n  - [ ] 1.1 B\n", "1.1"),
        (
            KIRO + "- [ ] 1. A\n- [ ] 2. (P) B\n- [ ] 3. (P) C\n- [ ] 4. (P) D\n  - _Depends: 2_\n",
            "1 2<1 3<1 4<1,2",
        ),
        (
            f"{KIRO}- [ ] 1. A\n  - [ ] 1.1 B\n  - [ ] 1.2 C\n- [ ] 2. D\n- [ ] 3. E\n"
            f"## Task Dependency Graph\n```json\n{WAVES}\n```\n",
            "1.1 1.2<1.1,3 2<1.2 3",
        ),
        ("- [ ] T001 [P] a.py\n- [ ] T002 [P] b.py\n- [ ] T003 [P] a.py\n", "T001 T002 T003<T001"),
        ("- [ ] T001 [P] A\n\n**Code**\n\n- [ ] T002 [P] B\n", "T001 T002<T001"),
        ("- [ ] **T001** A (depends on T002)\n- [ ] T002 B\n", "T001<T002 T002"),
        (
            "- [ ] T001 A\n- [x] T002 B\n- [x] T003 C\n- [ ] T004 D\n",
            "T001 T002x<T001 T003x<T002 T004<T001,T003",
        ),
        (
            "#### T001: A [P]\n- [x] a\n#### T002: B [P]\n- [ ] b\n#### T003: C\n",
            "T001x T002 T003<T001,T002",
        ),
        ("- [ ] T001 Add a manual refresh\n- [ ] T002 Manual QA pass\n", "T001 T002!<T001"),
        ("- [ ] T001 Run it manually\n  - manual: false\n", "T001"),
        ("- [ ] Sign the lease\n  - manual: true\n- [ ] ~~Move~~\n- [ ] Open\n", "1! 2<1 3<1"),
        ("## 1. A\n- [ ] 1.1 B\n- [ ] Loose\n", "1.1 2<1.1"),
        ("## Task 1: A\n- [x] 1.1 a\n- [ ] 1.2 b\n## Task 2: B\n- [x] 2.1 c\n", "1 2x<1"),
        (
            "## Step 1: A\n## Step 2: B\n## Step 3: C\nDepends on: Step 1\n## Step 4: D\n",
            "1 2<1 3<1 4<2,3",
        ),
        ("## Step 1: A\n## Step 2: B\n## Step 3: C\nDepends on: Step 1 and a key\n", "1 2<1 3<1,2"),
        ("## Step 1: A\n## Step 2: B\n**Dependencies:** none\n- [ ] a\n", "1 2<1"),
        (
            "## Fase 0 — A (DONE)\n## **Fase 1**: B\nStatus: done\n## Fase 2: Mark it done\n",
            "0x 1x<0 2<1",
        ),
        ("## Phase 1: A\n- [x] a\n### Manual\n- [ ] b\n## Phase 2: B\n✅ a goal\n", "1x 2<1"),
        (
            "## Roadmap\n### Phase 1\n### Phase 2\n## Work\n### Phase 1: A\n### Phase 2: B\n",
            "1 2<1",
        ),
        ("## Phase 1: A\n### Phase 1 Success Criteria\n## Phase 2: B\n- status: done\n", "1 2<1"),
        ("# GAM-7: Plan\n**Status**: Done\n## Phase 1: A\n## Phase 2: B\n", "1 2<1"),
        (
            f"{SUPERPOWERS}### Task 1: A\n```markdown\n```sh\nls\n```\n"
            "### Task 9: Quoted\n```\n### Task 2: B\n",
            "1 2<1",
        ),
        ("---\nname: x\ntodos: []\n---\n## Step 1: A\n## Step 2: B\n", "1 2<1"),
        ('[{"description": "A", "done": true}, {"description": "B", "steps": ["b"]}]', "1x 2<1"),
        (
            '{"stories": [{"id": "a", "title": "A", "dependencies": []},'
            '{"id": "b", "title": "B", "dependencies": [], "manual": true}]}',
            "a b!<a",
        ),
        (
            '{"stories": [{"id": "a", "title": "A"}, {"id": "b", "title": "B", "dependencies": []},'
            '{"id": "c", "title": "C", "dependencies": ["a"]}]}',
            "a b c<a",
        ),
        ('<task type="checkpoint:decision">\n<decision>Which oven</decision>\n</task>\n', "1!"),
        (
            '{"stories": [{"title": "A", "priority": "P10"}, {"title": "B", "priority": "2"}]}',
            "1<2 2",
        ),
        (
            "## Step 1: Show a ✅ by orders\n## Step 2: Set it to DONE\n## Step 3: ✅ C\n",
            "1 2<1 3x<2",
        ),
        ("## Phase 1: Manual testing\n### Task 1: A\n## Phase 2: Manual review queue\n", "1! 2<1"),
        ("## Phase 1 (Deferred)\n### Task 1: A\n## Phase 2\n### Task 2: B\n", "1 2"),
        ("## 1. Manual testing\n- [ ] 1.1 Order a loaf\n", "1.1!"),
        (KIRO + "- [ ] 1. A\n  - manual: true\n  - [ ] 1.1 Sign\n", "1.1!"),
        (
            "- [ ] T001 Fix it when a user manually edits\n- [ ] T002 Set `manual: true` in a\n",
            "T001 T002<T001",
        ),
        ("- [ ] T001 Add a stub (remove after T002)\n- [ ] T002 B\n", "T001 T002<T001"),
        ("- [ ] T001 Read [P] tags\n- [ ] T002 [P] B\n", "T001 T002<T001"),
        ("- [ ] A <!-- later:\n- [ ] B\n-->\n\nFor example:\n\n    - [ ] C\n", "1"),
        ("### T1: A\n### T2: B (done)\n### T3: C\n", "T1 T2x<T1 T3<T1,T2"),
        ("### T1: A\n- **touches**: [a]\n### T2: B\n- **manual**: true\n", "T1 T2!"),
    ],
)
def test_the_ways_in_which_real_files_differ(read, text, expected):
    assert shape(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("- [x] A\n  - [ ] Left over\n- [ ] B\n", 2, '"Left over" is open'),
        ("## Week 1 (DONE)\n- [ ] A\n", 1, "says done"),
        ("- [ ] T001 A\n- [ ] No number\n", 2, "belongs to no task"),
        ("- [ ] T001 A (depends on T009)\n", 1, "T009"),
        ("- [ ] T001 A\n- [ ] T001 B\n", 2, "T001_2"),
        ("- [x] Phase 1: A\n\n## Phase 1: A\n## Phase 2: B\n", 1, "only its own section counts"),
        ("## Phase 1: A\n## Phase 2: B\n## Future work\n### Phase 3: C\n", 4, "Future work"),
        (KIRO + "- [ ] 1. A\n  - Write it\n  - [ ]* 1.1 Test it\n", 3, "--with-optional"),
        (KIRO + '- [ ] 1. A\n\n```json\n{"waves": [1]}\n```\n', 6, "run in sequence"),
        ("## Phase 1\n**Status**: Done\n### Task 1: A\n### Task 2: B\n", 1, "status says done"),
        ("## Step 1: A\n## Step 2: B\nDepends on: Step 9\n## Step 3\n", 3, "names no task"),
        (KIRO + "- [ ] 1. A\n- [ ] No number\n- [ ] 2. B\n", 4, "belongs to no task"),
        (KIRO + '- [ ] 1. A\n\n```json\n{"waves": [{"tasks": ["7"]}]}\n```\n', 6, "list 7"),
        ("- [x] A\n  - [ ] a\n  - [ ] b\n", 2, "marked done, and 2 of its steps are open in all"),
        ("### T1: A\n- [x] a\n### T2: B\n", 1, "only its status counts"),
    ],
)
def test_nothing_is_passed_over_in_silence(read, text, line, words):
    (problem,) = read(text).problems
    assert (problem.warning, problem.place.line) == (True, line)
    assert words in str(problem)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("## 1. Storage\n**Files:** a\n## 2. Pages\n**Files:** b\n", "none is called a task"),
        ("# Spec\n## Acceptance criteria\n- [ ] Fast\n", "criteria"),
        ("- [ ] CHK001 Is it clear?\n", "reviewer"),
        (
            "- [ ] T001 A\n- [ ] T002 B\n## Step 1: C\n## Step 2: D\n",
            "speckit or --plan-format headings",
        ),
        ("## Phase 1: A\n```\n## Phase 2: B\n", ":2: this code fence"),
        ('{"userStories": [{"id": 1,]}', ":1: not valid JSON"),
        ('{"userStories": [\n{"id": 1, "passes": false}]}', ":2: this story has no title"),
        ("---\ntodos:\n  - id: a\n   status: x\n---\n", ":4: its todos are not valid YAML"),
        ("---\ntodos:\n  - id: a\n    content: A\n---\n", ":3: this todo lacks"),
    ],
)
def test_a_file_that_cannot_be_read_for_certain_says_why(read, text, words):
    with pytest.raises(ProblemError, match=re.escape(words)):
        read(text)


def test_a_fence_that_hides_later_tasks_is_an_error(read):
    (problem,) = read("- [ ] A\n\n```sh\nls\n\n- [ ] B\n\n```sh\nls\n```\n").problems
    assert (problem.warning, problem.place.line) == (False, 3)


def test_a_named_format_beats_the_content(read):
    text = "## Step 1: A\n- [ ] a\n- [ ] b\n## Step 2: B\n- [ ] c\n"
    assert [len(read(text, plan_format=each).graph) for each in ("", "checklist")] == [2, 3]


def test_planwaves_own_fields_keep_a_plan_in_its_own_format(read):
    text = "## Phase 1\n### Task 1: A\n- **depends_on**: []\n- [ ] T001 a\n### Task 2: B\n"
    plan = read(text, ".kiro/specs/x/tasks.md")
    assert (plan.format, shape(plan)) == ("planwave", "1 2")


@pytest.mark.parametrize(
    "unit", [" ", "`", "[", "(", "*", "a/", "a.", "T1-", "Run `", "[P] ", "\n  - [ ] a"]
)
@pytest.mark.parametrize(
    "start", ["- [ ] T001 ", "- [ ] Task: ", KIRO + "- [ ] 1. ", "## Step 1\n## Step 2 "]
)
def test_a_huge_line(read, start, unit):
    assert read(f"{start}x{unit * (50_000 // len(unit))}x\n").graph

"""`planwave skill install`."""

import re

from planwave.history.evidence import LABELS

SKILL = "skills/parallel-task/SKILL.md"


def test_it_is_installed_for_every_host_and_for_explicit_use_only(box):
    box.write("src/a.py", "")
    box.planwave("skill", "install", cwd=box.root / "src")
    text = box.read(f".claude/{SKILL}")
    only_claude = set(text.split("\n")) ^ set(box.read(f".agents/{SKILL}").split("\n"))
    assert {e.split(":")[0] for e in only_claude} == {"argument-hint", "disable-model-invocation"}
    head = text.split("---\n")[1]
    assert "name: parallel-task\n" in head and "disable-model-invocation: true\n" in head
    assert "metadata:\n  invocation: explicit-only\n" in head
    policy = box.read(".agents/skills/parallel-task/agents/openai.yaml")
    assert "policy:\n  allow_implicit_invocation: false\n" in policy


def test_every_command_that_it_names_exists(box):
    box.planwave("skill", "install")
    named = set(re.findall(r"(?m)(?:`|^)planwave (\w+) PLAN", box.read(f".claude/{SKILL}")))
    assert named >= {"check", "refine", "start", "wait", "stop"}
    assert named <= set(re.findall(r"(?m)^  (\w+) ", box.planwave("--help").stdout))


def test_it_explains_the_words_in_which_a_summary_gives_evidence(box):
    box.planwave("skill", "install")
    assert re.findall(r"`([a-z ]+)` \((?:a|only) ", box.read(f".claude/{SKILL}")) == [
        *LABELS.values()
    ]


def test_user_installs_it_at_home_even_where_one_folder_links_to_the_other(box):
    (box.home / ".agents").mkdir()
    (box.home / ".claude").symlink_to(".agents")
    for _ in range(2):
        box.planwave("skill", "install", "--user")
    assert "disable-model-invocation" in (box.home / ".claude" / SKILL).read_text()
    assert (box.home / ".claude").is_symlink()
    assert set(box.tree()) == {"README.md"}


def test_a_skill_of_the_users_own_is_never_lost(box):
    box.write(f".agents/{SKILL}", "mine")
    before = box.tree()
    assert "--force" in box.planwave("skill", "install", expect=2).stderr
    assert box.tree() == before
    box.planwave("skill", "install", "--force")
    box.write(f".agents/{SKILL}", "mine again")
    box.planwave("skill", "install", "--force")
    assert [box.read(f".agents/{SKILL}{'.bak' * n}") for n in (1, 2)] == ["mine", "mine again"]
    assert "name: parallel-task" in box.read(f".agents/{SKILL}")

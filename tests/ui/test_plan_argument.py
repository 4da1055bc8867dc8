"""PLAN may be left out when the settings name a plan."""

import click

from planwave.ui.group import planwave

from support import plan_of, task


def name_plan(box, path):
    box.write("planwave.toml", f"plan = '{path}'\nagent_command = '{box.agent[1]}'\n")


def test_every_command_that_needs_a_plan_lets_it_be_left_out():
    context = click.Context(planwave)
    commands = (planwave.get_command(context, name) for name in planwave.list_commands(context))
    usages = {each.name: each.collect_usage_pieces(context) for each in commands}
    assert "[PLAN]" in usages["run"]
    assert [name for name, usage in usages.items() if "PLAN" in usage] == []


def test_ids_and_other_plans_are_told_apart(box):
    box.write("docs/plan.md", plan_of(task("3"), task("4"), task("docs")))
    box.write("other", plan_of(task("T9")))
    box.write("3", "a stray file\n")
    name_plan(box, "docs/plan.md")
    box.planwave("run", "-j", "2", "3")
    assert box.calls() == ["3"]
    assert "+++ b/3.txt" in box.planwave("diff", "3").stdout
    box.planwave("start", "docs")
    box.planwave("wait", cwd=box.root / "docs")
    box.planwave("run", "other")
    assert box.calls() == ["3", "docs", "T9"]
    assert "typo.md" in box.planwave("run", "typo.md", expect=2).stderr
    box.planwave("run", "", expect=2)
    box.planwave("run", cwd=box.root / "docs")
    assert box.calls() == ["3", "docs", "T9", "4"]


def test_task_commands_take_the_flag_then_the_variable_then_the_settings(box):
    for name in ("flag", "variable", "settings"):
        box.write(f"{name}.md", plan_of(task(name)))
    name_plan(box, "settings.md")
    assert "#settings" in box.planwave("task", "list").stdout
    box.env["PLANWAVE_PLAN"] = "variable.md"
    assert "#variable" in box.planwave("task", "list").stdout
    assert "#flag" in box.planwave("task", "list", "--plan", "flag.md").stdout


def test_without_a_plan_the_error_points_to_init(box):
    assert "planwave init PLAN" in box.planwave("status", expect=2).stderr
    name_plan(box, "archived.md")
    assert "`plan` in planwave.toml is used" in box.planwave("status", expect=2).stderr
    box.write("planwave.toml", "plan = 3\n")
    assert "planwave.toml:1" in box.planwave("status", expect=2).stderr
    box.planwave("status", "--help")

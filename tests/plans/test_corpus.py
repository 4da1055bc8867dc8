"""Other people's plans and task files. They are no part of the project, and may be absent."""

import json
import re
from pathlib import Path

import pytest

from planwave.graph.problems import errors
from planwave.plans.importers.convert import convert
from planwave.plans.markdown.document import Document
from planwave.plans.open import open_store
from planwave.plans.preflight import preflight
from planwave.plans.scope import Scope

CORPUS = Path(__file__).parents[3] / "shared/corpus"
LABELS = {
    path.name.removesuffix(".expected.json"): json.loads(path.read_text())
    for path in sorted(CORPUS.glob("plans/*.expected.json"))
}
SOURCES = sorted(
    path
    for pattern in ("speckit/*", "taskmaster/*", "beads/*", "tasksdir/*/.tasks")
    for path in CORPUS.glob(pattern)
)
pytestmark = pytest.mark.skipif(not LABELS, reason="the corpus is not beside the checkout")


def without_reports(text):
    lines = []
    for section in Document(text, "plan.md").sections:
        reports = [f for f in section.fields if f.key in ("status", "done", "log", "files")]
        written = {at for f in reports for at in range(f.start, f.stop) if section.task}
        lines += [line for at, line in enumerate(section.lines) if at not in written]
    return [re.sub(r"^(#+) \[x\]", r"\1 [ ]", line) for line in lines if line.strip()]


@pytest.mark.parametrize("name", [name for name in LABELS if "tasks" in LABELS[name]])
def test_a_plan_gives_its_graph_and_runs_to_the_end(box, name):
    original = (CORPUS / f"plans/{name}.md").read_bytes().decode()
    box.write("plan.md", original)
    tasks = box.json("check", "plan.md", "--infer-touches")["tasks"]
    assert [(t["id"], sorted(t["dependsOn"]), t["status"] == "completed") for t in tasks] == [
        (t["id"], sorted(t["depends_on"]), t["done"]) for t in LABELS[name]["tasks"]
    ]

    commands = "\n".join(command for task in tasks for command in task["checks"])
    for program in re.findall(r"(?m)(?:^|&& |\| )([a-z][\w-]*)", commands):
        (box.side / "bin" / program).write_text("#!/bin/sh\n")
        (box.side / "bin" / program).chmod(0o755)
    for script in re.findall(r"(?m)^\./([\w/.-]+)", commands):
        box.write(script, "#!/bin/sh\n").chmod(0o755)
    box.run("--infer-touches", *(task["id"] for task in tasks))
    assert set(box.statuses().values()) == {"Completed"}
    assert all(task.done for task in open_store(box.root / "plan.md").read().graph)
    assert without_reports(box.read("plan.md")) == without_reports(original)


@pytest.mark.parametrize("name", [name for name in LABELS if "error" in LABELS[name]])
def test_a_plan_with_no_definite_graph_names_the_cause(box, name):
    culprit = re.search(r'"(T[\w.-]+)', LABELS[name]["error"])[1]
    plan = CORPUS / f"plans/{name}.md"
    assert culprit in box.planwave("check", plan, "--infer-touches", expect=2).stderr


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: str(path.relative_to(CORPUS)))
def test_an_import_passes_preflight(tmp_path, source):
    tags = json.loads(source.read_text()) if source.suffix == ".json" else {}
    for tag in [each for each in tags if each != "tasks"] or [None]:
        imported = convert(source, tag)
        (tmp_path / "plan.md").write_text(imported.text)
        store = open_store(tmp_path / "plan.md")
        plan = store.read()
        assert errors(preflight(store, plan, Scope(tmp_path), infer=True).problems) == []
        assert plan.graph.edges() == imported.graph.edges()
        for task in imported.graph:
            found = plan.graph[task.id]
            for key in ("subject", "description", "validation"):
                assert getattr(found, key).split() == getattr(task, key).split()

"""Other people's plans, with labels that a model made. They may be absent."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from planwave import TaskManager
from planwave.plans.checks import checks_of
from planwave.plans.importers.convert import convert
from planwave.plans.open import open_store
from planwave.plans.values import code_spans

CORPUS = Path(__file__).parents[4] / "shared/corpus/formats"
INDEX = CORPUS / "real.tsv"
REAL = (
    list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t")) if INDEX.exists() else []
)
pytestmark = pytest.mark.skipif(not REAL, reason="the corpus is not beside the checkout")


@pytest.mark.parametrize(
    "labels", sorted(CORPUS.glob("*/expected.json")), ids=lambda e: e.parent.name
)
def test_a_sample_reads_as_labelled(labels):
    expected = json.loads(labels.read_text())
    graph = open_store(labels.parent / expected["path"]).read().graph
    ids = list(graph.tasks)
    for task, label in zip(graph, expected["tasks"], strict=True):
        assert label["title"] in task.subject
        found = (task.done, code_spans(task.location), list(checks_of(task).commands))
        assert found == (label["done"], label["files"], label["checks"])
        assert (task.optional, task.manual) == ("optional" in label, "person" in label)
        direct = [ids[at] for at in label["after"]]
        assert set(direct) <= set(task.depends_on) <= set(graph.with_dependencies(direct))


@pytest.mark.parametrize("row", REAL, ids=lambda row: row["repo"])
def test_a_real_file_reads_as_labelled_and_can_be_imported_and_ticked(tmp_path, row):
    source = CORPUS / "real" / row["repo"].replace("/", "-") / row["path"]
    (tmp_path / ".planwave").mkdir()
    path = Path(shutil.copyfile(source, tmp_path / source.name))
    plan = open_store(path).read()
    assert plan.format == row["format"].replace("freeform", "headings")
    assert (len(plan.graph), sum(t.done for t in plan.graph)) == (
        int(row["count"]),
        int(row["done"]),
    )
    assert len(convert(path).graph) == len(plan.graph)
    tasks, some = TaskManager(path), [task.id for task in plan.graph if not task.done][::5]
    assert all(tasks.update(each, "completed").done for each in some)
    wanted = [(task.subject, task.done or task.id in some) for task in plan.graph]
    assert [(task.subject, task.done) for task in tasks.tasks()] == wanted

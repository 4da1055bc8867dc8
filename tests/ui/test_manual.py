"""The manual's links lead somewhere, and its reference tables are complete."""

import re
from pathlib import Path

import pytest

from planwave.core.values import Fault
from planwave.history.doubts import Kind
from planwave.settings import AgentSettings, Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("settings", {*Settings.__struct_fields__, *AgentSettings.__struct_fields__}),
        ("watching", {each.value for each in Fault}),
        ("running", {each.value for each in Kind}),
    ],
)
def test_a_table_has_a_row_for_each_name(page, names):
    first_cells = re.findall(r"(?m)^\| ([^|]*)", prose(ROOT / f"docs/{page}.md"))
    assert names - set(re.findall(r"`(\w+)`", " ".join(first_cells))) == set()

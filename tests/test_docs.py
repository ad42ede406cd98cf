"""Docs that must agree with the code."""

import re
from pathlib import Path

import pytest

from oven_app.runtime.phases import TRANSITIONS
from oven_app.stages import Stage

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "AGENTS.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_phase_diagram_is_the_phase_table():
    moves = "".join(
        f"    {phase} --> {after}: {trigger}\n"
        for phase, row in TRANSITIONS.items()
        for trigger, after in row.items()
    )
    diagram = f"```mermaid\nstateDiagram-v2\n    [*] --> idle\n{moves}```"
    page = (ROOT / "docs/architecture.md").read_text()
    assert diagram in page, f"Put this in docs/architecture.md:\n{diagram}"


def test_the_stage_table_is_drawn_from_the_code():
    rows = ["| Kind | Stage | Why there |", "|---|---|---|"]
    for kind in Stage.__subclasses__():
        for place, stage in enumerate(kind):
            rows.append(
                f"| {'' if place else f'`{kind.__name__}`'} | `{stage.name}` | {stage.value} |"
            )
    table = "\n".join(rows) + "\n\n"
    page = (ROOT / "docs/architecture.md").read_text()
    assert table in page, f"Put this in docs/architecture.md:\n{table}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_source_paths_lead_somewhere(page):
    text = page.read_text()
    links = [page.parent / target for target in re.findall(r"\]\((?!http)([^)#]+)", text)]
    paths = re.findall(r"`((?:oven|oven_app|oven_tui|tests|examples)/[\w/.]*)`", text)
    assert [path for path in [*links, *(ROOT / path for path in paths)] if not path.exists()] == []

"""The book hangs together."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
CHAPTERS = [path for path in NOTEBOOKS if path.parent.name[0].isdigit()]


def links(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        text = "\n".join("".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "markdown")
    return [(path.parent / target).resolve() for target in re.findall(r"\]\(([\w./]+\.(?:ipynb|svg|md))[#)]", text)]


def test_links_lead_somewhere():
    assert [(p.name, to.name) for p in [ROOT / "README.md", *NOTEBOOKS] for to in links(p) if not to.exists()] == []


@pytest.mark.parametrize("number", range(len(CHAPTERS)), ids=[path.stem for path in CHAPTERS])
def test_each_chapter_is_listed_and_leads_to_the_next(number):
    index = ROOT / "nbs" / "index.ipynb"
    assert CHAPTERS[number].resolve() in links(index)
    assert [*CHAPTERS, index][number + 1].resolve() in links(CHAPTERS[number])

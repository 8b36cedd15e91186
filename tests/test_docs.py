"""The manual's Python runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")


def each_page_with(pattern):
    pages = [page for page in PAGES if pattern.search(page.read_text("utf-8"))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_page_with(BLOCK)
def test_the_python_runs(page, monkeypatch):
    """A page's blocks run in order, as one program started in the root of the checkout."""
    monkeypatch.chdir(ROOT)
    text, names = page.read_text("utf-8"), {}
    for block in BLOCK.finditer(text):
        above = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback names the line
        exec(compile(above + block[1], page, "exec"), names)


@each_page_with(LINK)
def test_the_links_lead_to_files(page):
    targets = LINK.findall(page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

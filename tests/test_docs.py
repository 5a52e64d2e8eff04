"""The manual's examples run, and its links lead somewhere.

Plain Python blocks run here. Code cells run in `make docs`, which also checks links to headings.
"""

import re
import runpy

import pytest

from tests.cases import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples" / "README.md"])
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each([page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(block, str(page), "exec"), namespace)


@each(PAGES)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


def test_the_demo_prints_three_analyses(capsys):
    runpy.run_path(str(ROOT / "examples" / "wells.py"))
    printed = capsys.readouterr().out
    assert re.findall(r"regression, (\w+) link", printed) == ["logit", "log", "identity"]
    assert printed.count("Marginal effects of assoc") == 3

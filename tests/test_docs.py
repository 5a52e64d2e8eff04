"""The manual's examples run, and its links lead somewhere."""

import re
import runpy

import pytest

from tests.cases import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(block, str(page), "exec"), namespace)
    for target in re.findall(
        r"\]\((?!https?:)([^)#]+)", re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL)
    ):
        assert (page.parent / target).exists(), target


def test_the_demo_prints_three_analyses(capsys):
    runpy.run_path(str(ROOT / "examples" / "wells.py"))
    printed = capsys.readouterr().out
    assert re.findall(r"regression, (\w+) link", printed) == ["logit", "log", "identity"]
    assert printed.count("Marginal effects of assoc") == 3

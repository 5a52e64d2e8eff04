"""Every notebook runs, and reads well without being run.

Cells run in this process, which spares each notebook the imports that a kernel would repeat.
"""

import ast
import re
import sys

import matplotlib.pyplot as plt
import nbformat
import pytest

from tests.cases import ROOT

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((ROOT / "examples").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def run(source, namespace):
    """Run a cell, show its last value as a notebook would, and count the pictures drawn."""
    *body, last = ast.parse(source).body
    is_shown = isinstance(last, ast.Expr)
    exec(compile(ast.Module(body if is_shown else [*body, last], []), "cell", "exec"), namespace)
    if is_shown:
        value = eval(compile(ast.Expression(last.value), "cell", "eval"), namespace)
        assert getattr(value, "_repr_html_", value.__repr__)()
    figures = [plt.figure(number) for number in plt.get_fignums()]
    for figure in figures:
        figure.draw_without_rendering()
    plt.close("all")
    return len(figures)


@each_notebook
def test_it_runs_and_draws_the_pictures_that_it_stores(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    namespace = {}
    for cell in code_cells(path):
        stored = sum("image/png" in output.get("data", {}) for output in cell.outputs)
        drawn = run(cell.source, namespace)
        # Sliders work only in a live notebook, so their picture is not stored.
        assert drawn == stored or "ipywidgets" in cell.source, cell.source


@each_notebook
def test_its_stored_output_is_complete_and_clean(path):
    nbformat.validate(nbformat.read(path, 4))
    cells = code_cells(path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(r"\.py\b|site-packages|%\||<Axes| at 0x", text)
    assert path.stat().st_size < 400_000
    assert f"({path.name})" in (path.parent / "README.md").read_text()


def test_the_sliders_give_way_to_advice_without_ipywidgets(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    (cell,) = [c for path in NOTEBOOKS for c in code_cells(path) if "ipywidgets" in c.source]
    run(cell.source, {})
    assert "Install ipywidgets" in capsys.readouterr().out

"""Every notebook runs, reads well without being run, and quotes the figures that it gives.

Cells run in this process, which spares each notebook the imports that a kernel would repeat.
A figure that the prose works out for itself is listed in its cell's metadata, under "derived".
"""

import ast
import io
import re
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import groupby

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest

from tests.cases import ROOT
from tests.quoted_figures import numbers, quoted

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((ROOT / "examples").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
ANSWER = re.compile(r"<details>\s*<summary>.*?</summary>\n\n(.*?)</details>", re.DOTALL)
CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@dataclass(frozen=True)
class Ran:
    text: str  # printed or shown
    pictures: int


def run(source, namespace):
    """Run a cell, and show its last value as a notebook would."""
    *body, last = ast.parse(source).body
    is_shown = isinstance(last, ast.Expr) and not source.rstrip().endswith(";")
    with redirect_stdout(io.StringIO()) as printed:
        module = ast.Module(body if is_shown else [*body, last], [])
        exec(compile(module, "cell", "exec"), namespace)
        if is_shown:
            value = eval(compile(ast.Expression(last.value), "cell", "eval"), namespace)
            assert getattr(value, "_repr_html_", value.__repr__)()
            print(repr(value))
    figures = [plt.figure(number) for number in plt.get_fignums()]
    for figure in figures:
        figure.draw_without_rendering()
    plt.close("all")
    return Ran(printed.getvalue(), len(figures))


def code_of(cell):
    if cell.cell_type == "code":
        return [cell.source]
    return [code for answer in ANSWER.findall(cell.source) for code in CODE.findall(answer)]


def stored_text(cell):
    texts = (output.get("text") or output.data["text/plain"] for output in cell.get("outputs", []))
    return "\n".join(text for text in texts if not text.startswith("<Figure"))


def unfounded(cells, outputs, facts, slack):
    """The figures in the prose that neither their section's output nor the code so far gives."""
    runs = [list(run) for _, run in groupby(range(len(cells)), lambda j: cells[j].cell_type)]
    known, missing, section = list(facts), [], 0
    for place, indices in enumerate(runs):
        near = [j for run in runs[section : place + 2] for j in run]
        known += [x for j in near for code in code_of(cells[j]) for x in numbers(code)]
        shown = [x for j in near for x in numbers(outputs[j])]
        for cell in (cells[j] for j in indices if cells[j].cell_type == "markdown"):
            for figure in quoted(cell.source):
                excused = figure.text in cell.metadata.get("derived", [])
                if excused or figure.is_among(known) or figure.is_among(shown, slack):
                    known += [figure.value / scale for scale in figure.scales]
                else:
                    missing.append(f"{figure.text} in {cell.source[:50]!r}")
            section = place if re.search("^#+ ", cell.source, re.MULTILINE) else section
    return missing


@each_notebook
def test_it_draws_its_stored_pictures_and_bears_out_its_prose(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    cells, namespace = nbformat.read(path, 4).cells, {}
    ran = [[run(source, namespace) for source in code_of(cell)] for cell in cells]
    for cell, results in zip(cells, ran, strict=True):
        if cell.cell_type == "code":
            stored = sum("image/png" in output.get("data", {}) for output in cell.outputs)
            assert results[0].pictures == stored, cell.source
    sizes = [len(value) for value in namespace.values() if isinstance(value, pd.DataFrame)]
    fresh = ["\n".join(one.text for one in results) for results in ran]
    # On another machine the same seed can give other draws, so the last digit may differ.
    assert unfounded(cells, fresh, sizes, slack=1) == []
    read = [cell for cell in cells if not ANSWER.search(cell.source)]  # answers store no output
    assert unfounded(read, list(map(stored_text, read)), sizes, slack=0) == []


@each_notebook
def test_it_ends_with_exercises_whose_answers_are_folded(path):
    last = nbformat.read(path, 4).cells[-1].source
    assert "## Exercises" in last
    assert len(ANSWER.findall(last)) == last.count("<details>") >= 2


def test_a_figure_that_the_output_does_not_bear_out_is_found():
    def missed(prose, output="RD -0.212 RR 0.686 n 3,020 risk0 0.0077"):
        cells = [nbformat.v4.new_code_cell("fit"), nbformat.v4.new_markdown_cell(prose)]
        return [found.split()[0] for found in unfounded(cells, [output, ""], [], slack=0)]

    assert missed("An RR of 0.69, or 21 points fewer, in about 3,000 homes: 8 in 1,000.") == []
    assert missed("An RR of 0.68, an RD of -0.69 and 21 homes of 3,000.") == [
        *("0.68", "-0.69", "21", "3,000")
    ]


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

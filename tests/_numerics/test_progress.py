import time
from functools import partial

import pytest
import tqdm

import bayesbin as bb
from bayesbin._numerics import blocks


@pytest.fixture(autouse=True)
def bars_allowed(monkeypatch):
    monkeypatch.setattr(tqdm, "tqdm", partial(tqdm.tqdm, disable=False))


def test_short_work_shows_no_bar_though_it_has_one(capsys, monkeypatch):
    blocks.tracked(range(3), "Counting", 3)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(blocks, "_PATIENCE_SECONDS", 0)
    blocks.tracked(range(3), "Counting", 3)
    assert "Counting" in capsys.readouterr().err


def test_a_long_fit_shows_its_bar(capsys, monkeypatch):
    monkeypatch.setattr(blocks, "_PATIENCE_SECONDS", 0)
    bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(draws=10_000)
    assert "Sampling" in capsys.readouterr().err


def test_long_work_shows_one_bar_on_standard_error(capsys, monkeypatch):
    def step(_):
        blocks.tracked(map(time.sleep, [0.06, 0.06]), "Inner", 2)

    monkeypatch.setattr(blocks, "_PATIENCE_SECONDS", 0.01)
    blocks.tracked(map(step, range(2)), "Outer", 2)
    printed = capsys.readouterr()
    assert "Outer" in printed.err
    assert "Inner" not in printed.err
    assert printed.out == ""

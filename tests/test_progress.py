import time

import bayesbin as bb
from bayesbin._numerics import blocks


def test_short_work_shows_no_bar(capsys, monkeypatch):
    monkeypatch.setattr(blocks, "_PATIENCE_SECONDS", 600)
    bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(draws=10_000).effects()
    assert capsys.readouterr() == ("", "")


def test_long_work_shows_one_bar_on_standard_error(capsys, monkeypatch):
    def step(_):
        blocks.tracked(map(time.sleep, [0.06, 0.06]), "Inner", 2)

    monkeypatch.setattr(blocks, "_PATIENCE_SECONDS", 0.01)
    blocks.tracked(map(step, range(2)), "Outer", 2)
    printed = capsys.readouterr()
    assert "Outer" in printed.err
    assert "Inner" not in printed.err
    assert printed.out == ""

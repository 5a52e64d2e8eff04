"""Fits that release 0.1 saved, from data or formulas that are now refused or read otherwise.

`reported.json` holds what that release reported for each.
"""

import json

import pytest

import bayesbin as bb
from tests.cases import ROOT

STORED = ROOT / "tests" / "stored" / "read_otherwise"
REPORTED = json.loads((STORED / "reported.json").read_text())


def opened(name, **options):
    return bb.load(STORED / f"{name}.nc", **options)


def own_rows(fit):
    """The fit's table as its user has it, with no trace of having been saved."""
    table = fit.spec.frame.table.copy()
    table.attrs = {}
    return table


@pytest.mark.slow
@pytest.mark.parametrize("name", REPORTED)
def test_a_fit_opens_as_it_was_and_survives_being_saved_again(name, tmp_path):
    first, want = opened(name), REPORTED[name]
    table = own_rows(first)
    opened(name, data=table.assign(other=1)).save(tmp_path / "again.nc")
    for fit in (first, bb.load(tmp_path / "again.nc")):
        assert fit.summary().estimate.to_dict() == pytest.approx(want["estimates"], abs=1e-6)
        assert len(fit.spec.frame.used) == want["rows"]
        assert fit.predict(table[-1:]).estimate.item() == pytest.approx(want["last_risk"], abs=1e-6)
        assert fit.notes == first.notes


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("nested", "y ~ f + f:x"),
        ("intercept", "y ~ a + x"),
        ("offset", "y ~ x + I(k %in% (1 * 2))"),
        ("columns", REPORTED["columns"]["formula"]),
    ],
)
def test_a_formula_is_rewritten_only_if_its_meaning_has_changed(name, meant):
    assert opened(name).model.formula == meant


@pytest.mark.parametrize(
    ("name", "notes"),
    [
        ("columns", ["'age' has 999", "'refused'", "holds dates"]),
        ("position", ["for a position"]),
        ("ifelse", ["leaves out 15 rows"]),
        ("identifiers", ["first 15 digits"]),
        ("groups", ["first 15 digits"]),
    ],
)
def test_what_a_new_model_would_not_do_is_a_note(name, notes):
    printed = " ".join(str(opened(name)).split())
    assert all(note in printed for note in notes)


def test_a_new_model_of_the_same_data_is_still_refused():
    with pytest.raises(bb.BayesbinError, match="'age' has 999"):
        bb.logistic("y ~ age", own_rows(opened("columns")))

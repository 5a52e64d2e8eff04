import io
import json

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.cli import main
from tests.cases import REFERENCE, assert_matches, known, r_name

EXACT = json.loads((REFERENCE / "prior_study.json").read_text())
REPLICATES = 100


@pytest.fixture(scope="module")
def study():
    return bb.prior_study(replicates=REPLICATES, random_seed=1)


@pytest.fixture(scope="module")
def example():
    return bb.simulation.course_example(random_seed=1)


@pytest.mark.slow
def test_the_study_matches_results_found_by_integration(study):
    slopes = study.summary().query("quantity == 'slope'").set_index(["n", "method"])
    allowance = 4 * np.sqrt(1 + REPLICATES / EXACT["replicates"])
    for want in EXACT["rows"]:
        got = slopes.loc[want["n"], want["method"]]
        shares = {"share_without_estimate": got.failed / REPLICATES, "coverage": got.coverage}
        for name in shares.keys() & want.keys():
            error = np.sqrt(want[name] * (1 - want[name]) / REPLICATES)
            assert abs(shares[name] - want[name]) <= allowance * error, (want, name)
        for name in {"bias", "rmse", "width"} & want.keys():
            assert abs(got[name] - want[name]) <= allowance * got[f"{name}_mcse"], (want, name)


def test_the_truths_contrast_one_with_zero(study):
    risk0, risk1 = 1 / (1 + np.exp([2, 1.2]))
    want = {"slope": 0.8, "RD": risk1 - risk0, "RR": risk1 / risk0, "OR": np.exp(0.8)}
    assert study.summary().groupby("quantity").truth.first().to_dict() == pytest.approx(want)


def test_ratios_are_judged_on_the_log_scale(study):
    table = study.summary().query("n == 100").set_index(["quantity", "method"])
    figures = ["bias", "rmse", "coverage", "width", "power"]
    np.testing.assert_allclose(table.loc["OR", figures], table.loc["slope", figures], atol=1e-4)


def test_maximum_likelihood_fails_exactly_where_the_outcomes_do_not_overlap(study):
    slopes = study.results.query("n == 10 and method == 'ml' and quantity == 'slope'")
    eventless = 0
    for row in slopes.itertuples():
        data = study.data(10, row.replicate)
        events, rest = data.x[data.y == 1], data.x[data.y == 0]
        overlap = events.min() < rest.max() and rest.min() < events.max()
        assert overlap == (row.failure == "") == np.isfinite(row.estimate)
        eventless += events.empty
    assert eventless > 10
    table = study.summary()
    assert table.conditional.equals((table.method == "ml") & (table.n == 10))
    assert study.results.query("method != 'ml'").estimate.notna().all()
    assert "conditional on an estimate existing" in " ".join(repr(study).split())


@pytest.mark.parametrize("n", [10, 100, 1000])
def test_single_data_sets_give_the_courses_figures(example, n):
    table = example.summary().query("n == @n")
    for method, case, names in [
        ("ml", f"prior_study_n{n}", ("coef", "se")),
        ("informative", f"bayes_prior_study_n{n}", ("median", "mad_sd")),
    ]:
        got = {
            f"{name}[{r_name(row.term)}]": value
            for row in table[table.method == method].itertuples()
            for name, value in zip(names, (row.estimate, row.std_error), strict=True)
        }
        assert len(known(case, got)) == 4
        assert_matches(case, got)


def test_the_curves_agree_with_the_fits(example):
    curves, fits = example.curves(10), example.fits[10]
    peak = curves.slope[curves.likelihood.idxmax()]
    assert peak == pytest.approx(fits["ml"].summary().estimate["x"], abs=0.15)
    median = np.interp(0.5, curves.posterior.cumsum() / curves.posterior.sum(), curves.slope)
    assert median == pytest.approx(fits["informative"].summary().estimate["x"], abs=0.04)


def test_the_command_prints_the_summary_and_nothing_else(capsys, tmp_path):
    options = ["--sizes", "10,30", "40", "--replicates", "6", "--folder", str(tmp_path)]
    assert main(["study", *options, "--seed", "2", "--format", "csv"]) == 0
    printed = capsys.readouterr()
    want = bb.prior_study((10, 30, 40), 6, 2).summary()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed.out)), want)
    assert "no estimate" in printed.err
    assert main(["study", *options, "--seed", "3"]) == 2
    assert "another study" in capsys.readouterr().err

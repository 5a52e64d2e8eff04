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


def test_fresh_data_follow_the_seed_and_the_courses_own_do_not():
    def slope(seed, **options):
        found = bb.simulation.course_example(seed, sizes=100, **options)
        return found.fits[100]["ml"].summary().estimate["x"], repr(found)

    assert slope(1)[0] == slope(2)[0] != slope(1, fresh=True)[0] != slope(2, fresh=True)[0]
    assert slope(1, fresh=True) == slope(1, fresh=True)
    assert "the course's own" in slope(1)[1] and "from the seed" in slope(1, fresh=True)[1]


def test_the_example_takes_sizes_and_a_prior():
    example = bb.simulation.course_example(1, sizes=[20_000, 2], prior=bb.Normal(-1, 0.1))
    few, many = (example.fits[n] for n in (2, 20_000))
    assert few["informative"].summary().estimate["x"] == pytest.approx(-1, abs=0.02)
    np.testing.assert_allclose(many["ml"].summary().estimate, [-2, 0.8], atol=0.12)
    assert "At n = 2 there is no maximum-likelihood estimate" in repr(example)
    assert [ax.get_title() for ax in example.plot()] == ["n = 2", "n = 20,000"]


def test_the_study_takes_the_users_priors():
    priors = {"certain": bb.Normal(0.3, 0.001), "same": {"x": bb.Normal(0.5, 0.5)}}
    mine, usual = (bb.prior_study([50], 10, 1, priors=p).summary() for p in (priors, None))
    mine, usual = (
        table.query("quantity == 'slope'").set_index("method") for table in (mine, usual)
    )
    assert list(mine.index) == ["ml", "certain", "same"]
    assert mine.bias["certain"] == pytest.approx(-0.5, abs=0.001)
    assert mine.rmse["same"] == pytest.approx(usual.rmse["informative"], abs=0.01)


@pytest.mark.parametrize(
    ("call", "options", "advice"),
    [
        (bb.prior_study, {"priors": bb.Normal(0, 1)}, "a name"),
        (bb.prior_study, {"priors": {"x": bb.Normal(0, 1)}}, "a name"),
        (bb.prior_study, {"priors": {"ml": bb.Normal(0, 1)}}, "maximum likelihood"),
        (bb.simulation.course_example, {"prior": (0, 1)}, "bb.Normal"),
        (bb.simulation.course_example, {"sizes": [10, 10**9]}, "A size"),
        (bb.simulation.course_example, {"sizes": []}, "number of sizes"),
    ],
)
def test_bad_options_are_refused(call, options, advice):
    with pytest.raises(bb.BayesbinError, match=advice):
        call(**options)


def test_the_command_prints_the_summary_and_nothing_else(capsys, tmp_path):
    options = ["--sizes", "10,30", "40", "--replicates", "6", "--folder", str(tmp_path)]
    assert main(["study", *options, "--seed", "2", "--format", "csv"]) == 0
    printed = capsys.readouterr()
    want = bb.prior_study((10, 30, 40), 6, 2).summary()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed.out)), want)
    assert "no estimate" in printed.err
    assert main(["study", *options, "--seed", "3"]) == 2
    assert "another study" in capsys.readouterr().err

"""Under the log and identity links, an effect is not pulled by the cut-off to valid risks."""

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from benchmarks.calibration import defaults
from benchmarks.calibration.robustness import departure, only_hmc
from tests.cases import by_measure


def study(name, seed=1):
    return defaults.SCENARIOS[name](np.random.default_rng(seed))


def fitted(found, seed=1, **options):
    model = bb.Model(found.formula, found.data, **{"exposure": "a"} | found.model | options)
    return model.fit(random_seed=seed)


@pytest.fixture(scope="module")
def pressed():
    return fitted(study("identity, 11 covariates, rare outcome"))


def has_learnt_scale(fit):
    return "learnt scale" in " ".join(fit.model.prior_summary().on)


@pytest.mark.slow
def test_twenty_sites_without_an_effect_show_none():
    data = pd.DataFrame(
        {"site": np.arange(40) // 2, "a": [0, 1] * 20, "y": [20, 1] * 20, "n": [400, 20] * 20}
    )
    model = bb.identity_binomial("y ~ a * factor(site)", data, trials="n", exposure="a")
    effects = model.fit(random_seed=1).effects()
    assert abs(by_measure(effects).RD) < 0.005
    assert "learnt from the data" in " ".join(effects.notes)


def test_a_saturated_model_that_presses_on_the_boundary_says_so():
    data = pd.DataFrame({"a": [0, 1], "y": [12, 30], "n": 30})
    fit = bb.log_binomial("y ~ a", data, trials="n").fit(random_seed=1)
    assert "presses on the boundary" in " ".join(fit.notes)
    assert "With the logit link, the RR is 2." in " ".join(fit.effects().notes)


@pytest.mark.slow
def test_the_fit_stays_wide_and_prints_the_corrected_figure(pressed):
    effects = pressed.effects()
    assert has_learnt_scale(effects.fit) and not has_learnt_scale(pressed)
    assert pressed.effects().fit.solution is effects.fit.solution
    assert effects.fit.effects().fit is effects.fit
    assert f"a is {by_measure(effects).RD:.3g}" in " ".join(str(pressed).split())
    assert pressed.summary().estimate["a"] < 0.8 * by_measure(effects).RD


@pytest.mark.slow
def test_conditional_effects_correct_the_exposure_alone():
    fit = fitted(study("log, 21 covariates"))
    table, wide = fit.conditional_effects().estimate, np.exp(fit.summary().estimate)
    assert table["a"] == pytest.approx(by_measure(fit.effects()).RR, rel=1e-3)
    assert table["a"] > 1.03 * wide["a"]
    assert list(table[1:]) == pytest.approx(list(wide[2:]), rel=1e-4)


def test_naming_the_exposure_late_gives_the_same_effects(pressed):
    late = fitted(study("identity, 11 covariates, rare outcome"), exposure=None).effects("a")
    pd.testing.assert_frame_equal(late.summary(), pressed.effects().summary(), rtol=1e-6)


@pytest.mark.slow
def test_the_effect_is_the_same_however_the_covariates_are_written(pressed):
    found = study("identity, 11 covariates, rare outcome")
    data = found.data.assign(x0=lambda df: 1e4 * (df.x0 + df.x1) + 2e6, x2=lambda df: df.x2 - df.x3)
    effects = [
        bb.identity_binomial(found.formula, table, exposure="a")
        .fit(draws=4000, random_seed=2)
        .effects()
        for table in (found.data, data)
    ]
    first, second = (by_measure(one).RD for one in effects)
    assert abs(first - second) < 0.1 * by_measure(effects[0], "std_error").RD


def test_a_rare_outcome_under_the_log_link_needs_no_refit():
    found = defaults.many_covariates(np.random.default_rng(1), "log", 2000, 8, (0.03, 0.05))
    fit = fitted(found)
    assert fit.effects().fit is fit


@pytest.mark.slow
def test_a_coefficient_with_a_prior_of_its_own_is_in_no_block(pressed):
    fit = pressed.model.with_priors({"x0": bb.Normal(0.01, 1e-4)}).fit(random_seed=1).effects().fit
    assert has_learnt_scale(fit)
    row = fit.summary().loc["x0"]
    assert (row.estimate, row.std_error) == pytest.approx((0.01, 1e-4), rel=0.1)


@pytest.mark.slow
def test_every_sampler_gives_the_same_posterior(pressed):
    refit = pressed.effects().fit
    with only_hmc():
        walked = refit.model.fit(random_seed=2)
    fits = [refit, walked, refit.model.fit(sampler="nuts", random_seed=3)]
    assert [fit.sampler for fit in fits] == ["independence", "hamiltonian", "nuts"]
    first, *others = (np.moveaxis(fit.solution.coefficients.by_chain, 2, 0) for fit in fits)
    assert max(departure(other, first) for other in others) < 4.5


def test_a_refit_comes_back_from_its_file_with_its_prior(pressed, tmp_path):
    refit = pressed.effects().fit
    refit.save(tmp_path / "refit.nc")
    loaded = bb.load(tmp_path / "refit.nc")
    assert loaded.model.prior_summary().equals(refit.model.prior_summary())
    assert loaded.effects().fit is loaded
    assert loaded.model.fit(random_seed=1).summary().equals(refit.summary())


@pytest.mark.slow
def test_sensitivity_and_the_report_rest_on_the_refit(pressed, tmp_path):
    compared = pressed.compare_priors({"own": None, "sceptical": bb.Normal(0, 0.01)}).effects
    assert by_measure(compared["own"]).RD == by_measure(pressed.effects()).RD
    assert has_learnt_scale(compared["sceptical"].fit)
    assert by_measure(compared["sceptical"]).RD < 0.02
    assert "were shrunk by a normal prior" in pressed.report(tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_a_simulation_takes_effects_as_effects_does():
    found = study("identity, 11 covariates, rare outcome")
    truth = {"Intercept": 0.04, "a": 0.06} | {f"x{j}": 0.0 for j in range(11)}
    scenario = bb.simulation.resampled(
        found.formula, truth, found.data.drop(columns=["y", "n"]), exposure="a", link="identity"
    )
    result = bb.simulate(
        scenario,
        {"bayes": bb.simulation.Bayes()},
        sizes=500,
        replicates=4,
        quantities="RD",
        random_seed=1,
    )
    assert "weighted" not in set(result.results.sampler)

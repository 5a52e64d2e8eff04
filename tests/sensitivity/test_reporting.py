import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import bayesbin as bb
from tests.cases import assert_quantile, two_arms

ARMS = {"risk0": bb.Beta(11, 32), "risk1": bb.Beta(2, 6)}


@pytest.fixture(scope="module")
def trial():
    return bb.logistic("y ~ a", two_arms([52, 27], [307, 295]), trials="n").fit(random_seed=1)


@pytest.fixture(scope="module")
def equal_arms():
    return bb.logistic("y ~ a", two_arms([200, 200], 1000), trials="n").fit(random_seed=1)


def conjugate(highest):
    """Under `ARMS`, the chance that risk1 is below a function of risk0."""
    risk0, risk1 = stats.beta(11 + 52, 32 + 255), stats.beta(2 + 27, 6 + 268)
    return integrate.quad(lambda p: risk0.pdf(p) * risk1.cdf(highest(p)), 0.05, 0.4)[0]


def test_probabilities_match_the_conjugate_posterior_within_their_errors(trial):
    compared = trial.compare_priors({"own": None, "arms": ARMS})
    table = compared.probabilities(RR=[0.7, 0.5], RD=-0.05, rope=("OR", 0.5, 0.6))
    assert list(table) == ["prior", "contrast", "measure", "above", "below", "probability", "mcse"]
    found = table.query("prior == 'arms'")
    assert found.measure.tolist() == ["RR", "RR", "RD", "OR"]
    np.testing.assert_array_equal(found.above, [np.nan] * 3 + [0.5])
    odds = [
        conjugate(lambda p, k=k: special.expit(special.logit(p) + np.log(k))) for k in (0.5, 0.6)
    ]
    bounds = [lambda p: 0.7 * p, lambda p: 0.5 * p, lambda p: p - 0.05]
    exact = [*map(conjugate, bounds), odds[1] - odds[0]]
    assert (np.abs(found.probability - exact) < 3.5 * found.mcse).all()
    assert found.mcse.max() < 0.015


def test_a_comparison_prints_as_priors_by_thresholds_and_stays_a_tidy_table(trial):
    table = trial.compare_priors({"own": None, "<b>": bb.Normal(0, 1)}).probabilities(RR=[1, 0.9])
    heading, *rows = repr(table).splitlines()[-3:]
    assert heading.split(maxsplit=2) == ["prior", "contrast", "P(RR < 1) P(RR < 0.9)"]
    assert rows[0].split()[-1] == f"{table.probability[1]:.3f}"
    assert "&lt;b&gt;" in table._repr_html_()
    assert len(table) == 4
    assert type(table[["prior", "mcse"]]) is pd.DataFrame
    table["rounded"] = table.probability.round(2)
    assert "rounded" in repr(table)


def test_each_subgroup_has_its_own_probabilities():
    fit = bb.logistic("outcome ~ rx * male", bb.load_data("indo_rct")).fit(random_seed=1)
    effects = fit.effects("rx", by="male", margin=("RD", -0.05))
    table = effects.probabilities()
    assert table.below.tolist() == [-0.05, 1, 1] * 2
    below = (effects.draws.RD < -0.05).mean(["chain", "draw"]).to_numpy().ravel()
    np.testing.assert_allclose(table.query("measure == 'RD'").probability, below)
    assert f"{below[1]:.3f}" in repr(effects)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"RR": [0]}, "the RR lies above 0"),
        ({"OR": -0.2}, "not its log"),
        ({"RD": [5]}, "percentage points"),
        ({"RD": 1}, "between -1 and 1"),
        ({"risk0": 20}, "between 0 and 1"),
        ({"HR": 1}, "Unknown measure"),
        ({"RR": []}, "needs a threshold"),
        ({"RR": "1"}, "finite number"),
        ({"rope": ("OR", 1.1, 0.9)}, "Swap them"),
        ({"rope": ("OR", -0.1, 0.1)}, "not its log"),
        ({"rope": (0.9, 1.1)}, "a measure and two limits"),
    ],
)
def test_a_threshold_that_cannot_be_meant_is_refused(trial, asked, message):
    with pytest.raises(bb.BayesbinError, match=message):
        trial.effects().probabilities(**asked)


def test_one_probability_has_the_same_check_and_a_range_may_start_at_the_edge(trial):
    effects = trial.effects()
    with pytest.raises(bb.BayesbinError, match="percentage points"):
        effects.probability("RD", above=-5)
    assert effects.probability("RR", above=0, below=0.6) == effects.probability("RR", below=0.6)


def test_a_margin_takes_the_place_of_no_effect(equal_arms):
    margin, want = ("RD", 0.02), stats.norm.cdf(0.02 / np.sqrt(2 * 0.16 / 1000))
    assert "P(RD < 0.02):" in repr(equal_arms.effects(margin=margin))
    compared = equal_arms.compare_priors({"own": None, "tight": bb.Normal(0, 0.02)}, margin=margin)
    table = compared.summary().set_index(["prior", "measure"])
    assert table.below_null["own", "RD"] == pytest.approx(want, abs=0.02)
    assert table.below_null["tight", "RD"] > 0.999
    assert table.null["tight"].tolist()[2:] == [0.02, 1, 1]
    assert [0.02, 0.02] in [list(line.get_xdata()) for line in compared.plot()[0].lines]


def test_the_conclusion_that_changes_is_the_one_about_the_margin(equal_arms):
    fit = equal_arms.model.with_priors({"a": bb.Normal(0, 0.06)}).fit(random_seed=1)
    assert not fit.power_scale().summary().conclusion_changed.any()
    scaling = fit.power_scale(margin=("RD", 0.025))
    assert scaling.summary().query("conclusion_changed").quantity.tolist() == ["RD (1 vs 0)"]
    assert "changes whether the 95% interval includes the margin of RD 0.025" in scaling.verdict


def normal_tipping_point(distance, error):
    return error / np.sqrt((distance / error / 1.96) ** 2 - 1)


def test_the_tipping_point_against_a_margin_matches_normal_theory(equal_arms):
    assert equal_arms.tipping_point().prior is None
    tipping = equal_arms.tipping_point(margin=("OR", 1.5))
    assert tipping.prior.mu == pytest.approx(np.log(1.5))
    want = normal_tipping_point(np.log(1.5), np.sqrt(2 / 160))
    assert tipping.prior.sigma == pytest.approx(want, rel=0.1)
    assert "reaches the margin of OR 1.5" in tipping.verdict


@pytest.mark.parametrize(
    ("formula", "exposure", "asked"),
    [
        ("outcome ~ rx * age", "rx", {}),
        ("outcome ~ rx + age", "rx", {"margin": ("RD", 0.03)}),
        ("outcome ~ risk", "risk", {"shift": 3}),
    ],
)
def test_the_tipping_prior_tips_the_conclusion_wherever_it_is_reused(formula, exposure, asked):
    model = bb.logistic(formula, bb.load_data("indo_rct"), exposure=exposure)
    fit = model.fit(random_seed=1)
    prior = fit.tipping_point(**asked).prior
    refit = model.with_priors({exposure: prior}).fit(draws=2500, random_seed=2)
    for effects in (refit.effects(**asked), fit.compare_priors({"": prior}, **asked).effects[""]):
        below = effects.probabilities().probability[0]
        assert max(below, 1 - below) == pytest.approx(0.975, abs=0.01)
    with pytest.raises(bb.BayesbinError, match="average effect of"):
        model.with_priors({"Intercept": prior})


def test_a_fit_under_the_tipping_prior_is_saved(trial, tmp_path):
    prior = trial.tipping_point().prior
    trial.model.with_priors({"a": prior}).fit(random_seed=1).save(tmp_path / "fit.nc")
    assert bb.load(tmp_path / "fit.nc").model.priors["a"] == bb.Normal(0, prior.sigma)


def test_densities_show_each_posterior_between_its_prior_and_the_likelihood(trial):
    compared = trial.compare_priors({"$own$": None, "harm": bb.pessimistic("RR", 1.3)})
    own, harm = compared.plot(kind="density", threshold=0.9)
    assert own.get_title().startswith(r"\$own\$")
    curves = {line.get_label(): line.get_xydata().T for line in harm.lines}
    peaks = {name: x[y.argmax()] for name, (x, y) in curves.items()}
    likelihood, shaded = (fill.get_paths()[0].vertices.T for fill in harm.collections)
    assert likelihood[0][likelihood[1].argmax()] == pytest.approx(27 / 295 / (52 / 307), rel=0.03)
    assert peaks["prior"] == pytest.approx(1.3, rel=0.02)
    assert 0.8 < peaks["posterior"] < 1.1
    below = compared.effects["harm"].probability("RR", below=0.9)
    assert abs(np.trapezoid(shaded[1], np.log(shaded[0]))) == pytest.approx(below, abs=0.02)
    with pytest.raises(bb.BayesbinError, match="not its log"):
        compared.plot(kind="density", threshold=-0.1)


def matched_pairs(only_case, only_control):
    exposed = [[1, 0]] * only_case + [[0, 1]] * only_control + [[1, 1], [0, 0]] * 10
    pairs = np.arange(len(exposed)).repeat(2)
    return pd.DataFrame({"y": [1, 0] * len(exposed), "a": np.ravel(exposed), "pair": pairs})


def test_matched_pairs_have_the_sensitivity_of_their_discordant_ones():
    slopes = np.linspace(-2, 3, 4001)

    def below(sd, power=1):
        likelihood = stats.binom.logpmf(45, 65, special.expit(slopes))
        weights = special.softmax(power * likelihood + stats.norm.logpdf(slopes, 0, sd))
        return weights.cumsum() - weights / 2

    model = bb.logistic("y ~ a + strata(pair)", matched_pairs(45, 20))
    fit = model.with_priors({"a": bb.Normal(0, 1)}).fit(random_seed=1)
    compared = fit.compare_priors({"doubt": bb.Interval("OR", 2 / 3, 1.5)})
    assert compared.summary().measure.tolist() == ["OR"]
    scaled = fit.power_scale().scaled(likelihood=0.8)
    for effects, exact in [(compared.effects["doubt"], below(0.2069)), (scaled, below(1, 0.8))]:
        for q in (0.025, 0.5, 0.975):
            assert_quantile(np.log(effects.draws.OR), q, np.interp(q, exact, slopes))
    tipping = optimize.brentq(lambda sd: np.interp(0, slopes, below(sd)) - 0.025, 0.05, 1)
    assert fit.tipping_point().prior.sigma == pytest.approx(tipping, rel=0.1)
    row = fit.prior_grid("OR", means=[0], sds=[0.15]).summary().iloc[0]
    assert row.below_null == pytest.approx(np.interp(0, slopes, below(0.15)), abs=0.01)


def test_case_control_data_have_odds_ratios_by_subgroup_and_no_risks():
    model = bb.logistic("outcome ~ rx * male", bb.load_data("indo_rct"), case_control=True)
    fit = model.fit(random_seed=1)
    compared = fit.compare_priors({"own": None}, "rx", by="male")
    cells = pd.crosstab(
        *(bb.load_data("indo_rct").query("male == 0")[n] for n in ("rx", "outcome"))
    )
    want = stats.contingency.odds_ratio(cells, kind="sample").statistic
    assert compared.summary().estimate[0] == pytest.approx(want, rel=0.05)
    assert "conditional odds ratio" in fit.power_scale("rx").verdict
    with pytest.raises(bb.BayesbinError, match="needs risks"):
        compared.effects["own"].nnt()
    with pytest.raises(bb.BayesbinError, match="risk ratio or a rate ratio"):
        compared.effects["own"].e_value()
    with pytest.raises(bb.BayesbinError, match="Choose from 'OR'"):
        fit.prior_grid("RR", "rx", means=[0], sds=[1])


def test_a_surveys_sensitivity_rests_on_its_designs_spread():
    survey = bb.Survey("weight", strata="stratum", psu="psu")
    fit = bb.logistic("high_chol ~ female", bb.load_data("nhanes"), survey=survey).fit(
        random_seed=1
    )
    slope = np.log(fit.effects(covariates="fixed").draws.OR.to_numpy())
    centre, error = slope.mean(), slope.std()
    halved = fit.power_scale(covariates="fixed").scaled(likelihood=0.6)
    assert "reweighted" in halved.facts["Scaled"]
    assert np.log(halved.draws.OR).std() == pytest.approx(error / 0.6**0.5, rel=0.08)
    row = fit.prior_grid("OR", means=[-centre], sds=[error]).summary().iloc[0]
    assert np.log(row.estimate) == pytest.approx(0, abs=0.1 * error)


def test_tables_imputed_elsewhere_count_equally_under_every_prior():
    events = [150, 170, 190, 210]
    tables = [two_arms([250, e], 1000).assign(table=k) for k, e in enumerate(events, 1)]
    model = bb.logistic("y ~ a", pd.concat(tables), trials="n", imputations="table")
    fit = model.fit(random_seed=1)
    estimates = special.logit(np.divide(events, 1000)) - special.logit(0.25)
    precisions = 1 / (1 / 187.5 + 1000 / np.multiply(events, np.subtract(1000, events)))

    def below(value, mean, sd):
        """The equal mixture of the tables' posteriors, each taken to be normal."""
        total = precisions + sd**-2
        centres = (precisions * estimates + mean / sd**2) / total
        return stats.norm.cdf(value, centres, total**-0.5).mean()

    compared = fit.compare_priors({"mild": bb.Normal(0, 0.3)})
    assert compared.methods == {"mild": "reweighted"}
    found = compared.probabilities(OR=np.exp(-0.4)).probability.item()
    assert found == pytest.approx(below(-0.4, 0, 0.3), abs=0.025)
    for row in fit.prior_grid("OR", means=[-1, 0.5], sds=[0.05, 0.5]).summary().itertuples():
        figures = np.log([row.ci_lower, row.estimate, row.ci_upper])
        shares = [below(value, row.prior_mean, row.prior_sd) for value in figures]
        np.testing.assert_allclose(shares, [0.025, 0.5, 0.975], rtol=0.08, atol=0.01)
    assert below(0, 0, fit.tipping_point().prior.sigma) == pytest.approx(0.975, abs=0.004)


def test_imputed_values_that_add_nothing_leave_the_sensitivity_of_the_complete_cases():
    people = bb.load_data("indo_rct")
    holed = pd.concat([people, people.iloc[::2].assign(rx=np.nan)], ignore_index=True)
    fit = bb.logistic("outcome ~ rx", holed, missing="impute").fit(random_seed=1)
    # The complete cases' log OR and its standard error, which a prior as precise halves.
    estimate, error = np.log(27 * 255 / (268 * 52)), np.sqrt(1 / 27 + 1 / 255 + 1 / 268 + 1 / 52)
    table = fit.prior_grid("OR", means=[0], sds=[error]).summary()
    assert np.log(table.estimate.item()) == pytest.approx(estimate / 2, abs=0.04)
    scaling = fit.power_scale()
    assert scaling.passed
    assert np.isfinite(scaling.summary().likelihood).all()
    assert "within each completed table" in scaling.scaled(likelihood=0.9).facts["Scaled"]

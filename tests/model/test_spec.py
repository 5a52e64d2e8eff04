"""A specification can be changed, or moved to other data, without being read again."""

import numpy as np
import pytest
import statsmodels.api as sm

import bayesbin as bb

FORMULA = "outcome ~ rx + ns(age, 3) + factor(site)"


@pytest.fixture(scope="module")
def trial():
    return bb.load_data("indo_rct")


def test_nothing_can_be_assigned_to_a_model_or_its_specification(trial):
    model = bb.logistic(FORMULA, trial)
    for thing, name in [(model, "link"), (model, "extra"), (model.spec, "exposure")]:
        with pytest.raises(AttributeError):
            setattr(thing, name, "log")


def test_another_link_gives_the_model_that_would_have_been_built(trial):
    given = bb.logistic(FORMULA, trial, exposure="rx", priors={"rx": bb.Normal(0, 0.1)})
    changed = bb.Model.from_spec(given.spec.with_link("log"))
    built = bb.log_binomial(FORMULA, trial, exposure="rx")
    assert changed.fit(random_seed=1).summary().equals(built.fit(random_seed=1).summary())


def test_other_data_keep_the_knots_the_levels_and_the_priors(trial):
    whole, is_kept = bb.logistic(FORMULA, trial), ((trial.age < 50) & (trial.site < 4)).to_numpy()
    part = bb.Model.from_spec(whole.spec.with_data(trial[is_kept]))
    np.testing.assert_allclose(part.spec.data.rows.matrix, whole.spec.data.rows.matrix[is_kept])
    assert part.priors == whole.priors
    rows = trial[is_kept]
    design = whole.spec.data.rows.matrix[is_kept, :-1]
    want = sm.Logit(rows.outcome, design).fit(disp=False).params
    np.testing.assert_allclose(part.fit_ml().summary().estimate[:-1], want, rtol=1e-5)


def test_other_data_may_not_bring_a_new_group(trial):
    spec = bb.logistic("outcome ~ rx + (1 | site)", trial[trial.site < 4]).spec
    with pytest.raises(bb.BayesbinError, match="a group that the model lacks"):
        spec.with_data(trial)

"""Two-arm posteriors in a simulation, against closed forms and against plain integration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesbin as bb
from bayesbin import simulation as sim
from bayesbin.simulation.plan import quietly
from bayesbin.simulation.quadrature import Quadrature, TwoArms, _run_of_counts

PROMISED = 0.002
SHARES = (np.arange(4000) + 0.5) / 4000
ASKED = {"RR": [(-np.inf, 1), (0.8, np.inf)], "RD": [(-0.1, 0.02)]}


def integrated(people, events, asked=ASKED, **options):
    spec = bb.Model("y ~ a", {"a": [0, 1], "y": events, "n": people}, trials="n", **options).spec
    with quietly():
        return Quadrature(asked).posterior(TwoArms.of(spec, spec.data.rows.matrix, people), events)


def shares(found):
    return [share for one in found.values() for share in one.shares.values()]


@given(
    st.sampled_from(["logit", "log", "identity", "probit", "cloglog"]),
    st.sampled_from([(1, 1), (0.5, 0.5), (11, 32)]),
    st.tuples(st.integers(10, 3000), st.integers(10, 3000)),
    st.tuples(st.floats(0, 0.9), st.floats(0, 0.9)),
)
def test_two_betas_give_the_conjugate_probabilities(link, shape, people, risks):
    events = tuple(round(n * risk) for n, risk in zip(people, risks, strict=True))
    priors = dict.fromkeys(["risk0", "risk1"], bb.Beta(*shape))
    control, treated = (
        stats.beta(shape[0] + y, shape[1] + n - y) for y, n in zip(events, people, strict=True)
    )
    p, below = control.ppf(SHARES), treated.cdf
    want = [below(p).mean(), 1 - below(0.8 * p).mean(), (below(p + 0.02) - below(p - 0.1)).mean()]
    found = integrated(people, events, link=link, priors=priors)
    np.testing.assert_allclose(shares(found), want, atol=PROMISED / 2)


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
@pytest.mark.parametrize("baseline", [(1, 1), (3000, 7000)])
@pytest.mark.parametrize(
    ("prior", "parts"),
    [
        (bb.Normal(-0.02, 0.01), [stats.norm(-0.02, 0.01)]),
        (bb.Laplace(0, 0.1), [stats.laplace(0, 0.1)]),
        (bb.Cauchy(0, 0.02), [stats.cauchy(0, 0.02)]),
        (
            bb.Mixture([0.5, 0.5], [bb.Normal(0, 0.001), bb.Normal(0, 0.5)]),
            [stats.norm(0, 0.001), stats.norm(0, 0.5)],
        ),
    ],
)
def test_narrow_and_spiked_priors_are_resolved(link, baseline, prior, parts):
    """The reference weighs equally likely values of the prior by the likelihood."""
    to_eta, to_risk = {
        "logit": (special.logit, special.expit),
        "log": (np.log, np.exp),
        "identity": (np.positive, np.positive),
    }[link]
    p0 = stats.beta(baseline[0] + 18, baseline[1] + 32).ppf(SHARES[10::20])[:, None]
    slopes = np.concatenate([part.ppf(SHARES) for part in parts]).clip(-30, 30)
    p1 = to_risk(to_eta(p0) + slopes)
    weights = np.where((p1 > 0) & (p1 < 1), p1**9 * (1 - p1.clip(0, 1)) ** 41, 0)
    events = [p1 < p0, p1 > 0.8 * p0, (p1 - p0 > -0.1) & (p1 - p0 < 0.02)]
    want = [weights[event].sum() / weights.sum() for event in events]
    priors = {"risk0": bb.Beta(*baseline), "a": prior}
    found = integrated((50, 50), (18, 9), link=link, priors=priors)
    np.testing.assert_allclose(shares(found), want, atol=PROMISED)


def test_the_median_and_limits_are_the_betas():
    flat = dict.fromkeys(["risk0", "risk1"], bb.Beta(1, 1))
    found = integrated((80, 60), (30, 7), {"risk1": []}, priors=flat)["risk1"].summary(0.95)[0]
    np.testing.assert_allclose(
        stats.beta(8, 54).cdf(found[[0, 2, 3]]), [0.5, 0.025, 0.975], atol=0.005
    )


def test_an_improper_posterior_is_a_counted_failure():
    flat = sim.Bayes({"Intercept": bb.Flat(), "treated": bb.Flat()})
    trial, rule = sim.two_arm_trial(0.3, 0.1), sim.Rule("RR", below=1)
    with pytest.warns(bb.BayesbinWarning, match="improper"):
        found = sim.chance_of_success(
            trial, rule, sizes=20, method=flat, replicates=20, random_seed=1
        )
    assert set(found.results.query("failure == ''").sampler) == {"quadrature"}


def test_a_stated_prior_is_converted_as_in_each_trials_own_model():
    priors, rule = {"treated": bb.sceptical("RD", -0.1)}, sim.Rule("RD", below=-0.03)
    options = {"method": sim.Bayes(priors), "replicates": 3, "random_seed": 1}
    trials = sim.sequential_trial(sim.two_arm_trial(0.3, 0.1), looks=[90], success=rule, **options)
    for row in trials.results.itertuples():
        model = bb.logistic("y ~ treated", trials.data(90, row.replicate), priors=priors)
        risks = model.fit(draws=10_000, random_seed=1).effects().measure("RD").points
        assert row.sampler == "quadrature"
        assert row.probability == pytest.approx((risks < -0.03).mean(), abs=0.012)


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_a_count_lies_in_its_own_tile(people, risk):
    first, last = _run_of_counts(events := round(people * risk), people)
    assert 0 <= first <= events <= last <= people

"""What a coefficient's prior says about the marginal effect, and how many people it is worth."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize, special

from bayesbin._numerics.arrays import Array
from bayesbin.effects.interventions import choose_exposure
from bayesbin.errors import plural, proportion
from bayesbin.io.rounding import number
from bayesbin.model import Model
from bayesbin.priors.beta import people_worth
from bayesbin.priors.distributions import Prior
from bayesbin.sensitivity.translation import Translation, translations

_LIMITS = ["estimate", "ci_lower", "ci_upper"]


def implied_prior(
    model: Model, exposure: str | None = None, *, ci_prob: float = 0.95
) -> pd.DataFrame:
    """Show what the exposure's prior says about its marginal effects, and what it is worth.

    The other coefficients are held at the data's overall risk. To let them vary as their own priors
    say, use `model.sample_prior().effects()`. That is what is shown under a prior on "risk1".

    Parameters
    ----------
    model : Model
        The model, which need not have been fitted.
    exposure : str, optional
        The variable whose effect is wanted. By default the model's exposure, or its only variable.
    ci_prob : float, default 0.95
        The probability of the intervals.

    Returns
    -------
    pandas.DataFrame
        For each `contrast` and `measure`, the prior's median `estimate` and its limits `ci_lower`
        and `ci_upper`. `people` is how many people like those in the data carry as much information
        as the prior.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.load_data("indo_rct")
    >>> model = bb.logistic("outcome ~ rx", trial, priors={"rx": bb.Normal(0, 0.5)})
    >>> round(float(bb.sensitivity.implied_prior(model).people[0]))
    140
    """
    spec = model.spec
    proportion("ci_prob", ci_prob)
    exposure, tables = choose_exposure(spec.design, exposure, spec.exposure), {}
    spec = spec.replace(priors=replace(spec.priors, exposure=exposure))
    for found in translations(spec, exposure):
        if "risk1" in spec.priors.arms and spec.priors.arms["risk1"].exposure == exposure:
            tables[found.contrast] = _implied_by_risks(model, found, exposure, ci_prob)
            continue
        if spec.combinations.on_log_odds:
            table, prior = _implied_by_log_odds(found, exposure, ci_prob)
        else:
            table = implied(found, prior := found.prior, ci_prob)
        tables[found.contrast] = table.assign(people=worth(found, prior))
    return pd.concat(tables, names=["contrast"]).reset_index()


def _implied_by_risks(
    model: Model, found: Translation, exposure: str, ci_prob: float
) -> pd.DataFrame:
    """The effect has no prior apart from the two risks', whose people add up."""
    drawn = model.sample_prior(draws=5000, random_seed=0).effects(exposure, covariates="fixed")
    table = drawn.summary(ci_prob).set_index("measure").loc[list(found.measures), _LIMITS]
    return table.assign(people=sum(map(people_worth, model.spec.priors.risks.values())))


def _implied_by_log_odds(
    found: Translation, exposure: str, ci_prob: float
) -> tuple[pd.DataFrame, Prior]:
    """A prior on the log odds ratio of two risks, and the normal one that it resembles near 0."""
    spec, prior = found.spec, found.spec.marginal_priors[found.effect.coefficient]
    assert isinstance(prior, Prior)
    risk = spec.family.central_eta(spec.data.likelihood.observed)
    shares = spec.data.level_shares(exposure, spec.data.distinct_people)
    share = shares[1:].mean() / (shares[0] + shares[1:].mean())
    limits = prior.standard()[2] * special.ndtri([0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2])
    baselines = [
        optimize.brentq(
            lambda b, d=d: special.expit([b, b + d]) @ [1 - share, share] - risk, -80, 80
        )
        for d in limits
    ]
    risks = special.expit(baselines), special.expit(baselines + limits)
    figures = [measure.of(*risks) for measure in found.measures.values()]
    table = pd.DataFrame(figures, pd.Index(found.measures, name="measure"), _LIMITS)
    return table, prior.affine(risk * (1 - risk))


def implied(found: Translation, prior: Prior, ci_prob: float = 0.95) -> pd.DataFrame:
    """By measure, the median and the limits under a prior on the coefficient."""
    grid, density = _tabulated(prior)
    below = np.cumsum(np.append(0, _masses(grid, density)))
    below += (1 - below[-1]) / 2
    start, end = 0.0, 1.0
    if found.spec.family.link.bounded:
        # The prior is cut off where an average risk would be invalid.
        is_possible = ~np.isnan(found.risks(grid[::50])[0])
        if is_possible.any():
            first, last = below[::50][is_possible][[0, -1]]
            start, end = start if is_possible[0] else first, end if is_possible[-1] else last
    tails = start + (end - start) * np.array([0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2])
    risks = found.risks(np.interp(tails, below, grid))
    with np.errstate(all="ignore"):
        figures = np.array([measure.of(*risks) for measure in found.measures.values()])
    is_falling = figures[:, 1] > figures[:, 2]
    figures[is_falling, 1:] = figures[is_falling, :0:-1]
    return pd.DataFrame(figures, pd.Index(found.measures, name="measure"), _LIMITS)


def worth(found: Translation, prior: Prior) -> float:
    """How many people like those in the data carry as much information as the prior."""
    grid, density = _tabulated(prior)
    score = np.diff(np.log(density)) / np.diff(grid)
    return float(found.variance * score**2 @ _masses(grid, density))


def _tabulated(prior: Prior) -> tuple[Array, Array]:
    """The density on a grid that is fine wherever the prior has mass."""
    knots = np.quantile(prior.draw(np.random.default_rng(0), 100_000), np.linspace(0, 1, 401))
    grid = np.unique(np.interp(np.linspace(0, 400, 20_001), np.arange(401), knots))
    return grid, np.exp(prior.log_density(grid)) + 1e-300


def _masses(grid: Array, density: Array) -> Array:
    return (density[1:] + density[:-1]) / 2 * np.diff(grid)


def sentence(found: Translation, prior: Prior, measure: str) -> str:
    median, low, high = implied_in_words(found, prior, measure)
    return (
        f"For {found.contrast}, {prior} on {found.subject} implies a {found.kind} {measure} of "
        f"{median} (95%: {low} to {high}) {found.where}. It is worth about "
        f"{worth_in_words(found, prior)}."
    )


def implied_in_words(
    found: Translation, prior: Prior, measure: str, ci_prob: float = 0.95
) -> list[str]:
    """A median and its limits, to enough digits to tell them apart and no more."""
    values = implied(found, prior, ci_prob).loc[measure].to_numpy()
    if not 0 < (width := np.ptp(values)) < np.inf:
        return [number(value) for value in values]
    digits = max(3, int(np.ceil(np.log10(np.abs(values).max() / width))) + 2)
    is_noise = (np.abs(values) < 1e-3 * width) & (values.min() < 0)
    return [number(value, digits) for value in np.where(is_noise, 0, values)]


def worth_in_words(found: Translation, prior: Prior) -> str:
    people, spec = worth(found, prior), found.spec
    among = ", if the groups did not differ" * bool(spec.design.groups)
    # A row of counts may hold any amount of person-time, so it is the events that inform.
    if spec.family.outcome == "count":
        return plural(people * spec.data.likelihood.observed.mean, "event") + among
    return f"{people:,.0f} people{among}"


def percent(probability: float) -> str:
    return f"{100 * probability:g}%"

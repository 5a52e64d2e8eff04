"""Whether the exposure groups hold comparable people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.newton import maximise
from bayesbin.checks.fitted import inverse_root
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.people import require_fit, unit
from bayesbin.checks.result import ALARM, Pictured
from bayesbin.design.columns import as_factor, take
from bayesbin.effects.interventions import choose_exposure, each_level
from bayesbin.effects.population import Population
from bayesbin.errors import BayesbinError
from bayesbin.families import make_family
from bayesbin.inference.likelihood import Likelihood
from bayesbin.model import Fit, Model, ModelSpec

_RARE = 40  # times rarer in one group than in the other
_MOST_UNMATCHED = 0.1
_RIDGE = 0.1  # keeps the propensity finite where the groups do not overlap at all
_MOST_LEVELS = 20
_EDGES = np.linspace(0, 1, 41)


@dataclass(frozen=True, eq=False, repr=False)
class Overlap(Pictured):
    """How alike the exposure groups are, as `overlap` returns it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each contrast. `overlap` describes the columns.
    exposure : str
        The variable whose groups are compared.
    histograms : dict of str to pandas.DataFrame
        By contrast, each group's share in each bin of the propensity score.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("switch ~ assoc + arsenic", bb.load_data("wells"))
    >>> list(bb.checks.overlap(model, "assoc").histograms)
    ['1 vs 0']
    """

    exposure: str
    histograms: dict[str, pd.DataFrame]  # by contrast: each group's share at each propensity


@on_one_table
@numerical_work()
def overlap(fit: Fit | Model, exposure: str | None = None) -> Overlap:
    """Check positivity: whether the exposure groups hold comparable people.

    Each level is compared with the reference, by a propensity score on the covariates. People are
    unmatched if their covariates are at least 40 times rarer in the other group. For them an effect
    rests on the formula, not on comparison. Over a tenth of a group is a problem.

    Parameters
    ----------
    fit : Fit or Model
        A fit, or a model that has not been fitted.
    exposure : str, optional
        A variable with up to 20 levels. By default the model's exposure, or its only variable.

    Returns
    -------
    Overlap
        Its table has a row for each contrast: the sizes `people0` and `people1` of the reference
        and the other group, their shares `unmatched0` and `unmatched1`, and `largest_smd`, the
        largest standardised mean difference of any covariate.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("switch ~ assoc + arsenic", bb.load_data("wells"), exposure="assoc")
    >>> bb.checks.overlap(model).passed
    True
    """
    spec = (fit if isinstance(fit, Model) else require_fit(fit)).spec
    design, frame = spec.design, spec.frame
    if spec.sampling.sets is not None:
        spec.sampling.require_independent_people("Overlap", "People are compared within sets.")
    exposure = choose_exposure(design, exposure, spec.exposure)
    levels, names = design.levels(exposure), design.level_names(exposure)
    if levels is None or len(levels) > _MOST_LEVELS:
        raise BayesbinError(
            f"Overlap is between a few groups, and '{exposure}' is numeric or has many. Use "
            "bb.checks.vif to see how far the covariates determine it."
        )
    group = as_factor(frame.columns[exposure]).set_categories(levels).codes
    changes, figures, histograms, problems = each_level(design, exposure), {}, {}, []
    weights = _weights(spec)
    for level in range(1, len(levels)):
        rows = np.flatnonzero((group == 0) | (group == level))
        people, exposed = weights[rows], group[rows] == level
        # With everyone at one level, the design holds just the covariates, as the model sees them.
        columns = take(frame.columns, rows)
        at_levels = (changes[j].apply(design, columns, len(rows)) for j in (0, level))
        covariates = np.hstack([design.rows(c, len(rows)).matrix for c in at_levels])
        covariates = covariates[:, np.ptp(covariates, axis=0) > 0]
        shares = [people * side / (people @ side) for side in (~exposed, exposed)]
        log_odds, p_value = _propensity(covariates, exposed, people)
        relative = log_odds - special.logit(people @ exposed / people.sum())
        unmatched = shares[0] @ (relative < -np.log(_RARE)), shares[1] @ (relative > np.log(_RARE))
        contrast = f"{names[level]} vs {names[0]}"
        figures[contrast] = {
            "people0": int(frame.people[rows] @ ~exposed),
            "people1": int(frame.people[rows] @ exposed),
            "unmatched0": unmatched[0],
            "unmatched1": unmatched[1],
            "largest_smd": _largest_difference(covariates, shares),
        }
        heights = [np.histogram(special.expit(log_odds), _EDGES, weights=s)[0] for s in shares]
        histograms[contrast] = pd.DataFrame(
            dict(zip((names[0], names[level]), heights, strict=True)),
            pd.IntervalIndex.from_breaks(_EDGES, name="propensity"),
        )
        if max(unmatched) > _MOST_UNMATCHED and p_value < ALARM / (len(levels) - 1):
            problems.append(
                f"The groups of '{exposure}' overlap poorly: {unmatched[0]:.0%} of '{names[0]}' "
                f"and {unmatched[1]:.0%} of '{names[level]}' have almost nobody like them in the "
                "other group, so their effect is extrapolated. Restrict the data, or population=, "
                "to the covariates that both groups share."
            )
    table = pd.DataFrame.from_dict(figures, orient="index").rename_axis("contrast")
    facts = {"Unmatched": f"share with covariates {_RARE} times rarer in the other group"}
    if spec.data.gives_rates or spec.sampling.prevalence is not None:
        facts["Shares of"] = (
            "person-time" if spec.data.gives_rates else "the population sampled from"
        )
    title = f"Overlap between the groups of {exposure}"
    return Overlap(title, facts, table, tuple(problems), exposure, histograms, counted=unit(spec))


def _weights(spec: ModelSpec) -> Array:
    """Each row's weight in the effects, on a scale that the evidence of the data bears out."""
    frame, population = spec.frame, Population.of(spec.sampling)
    total = frame.people.sum()
    if spec.data.gives_rates:
        # A few rows of person-time may stand for many people, of whom the events give a hint.
        population, total = population.by_person_time(spec.design), max(total, frame.events.sum())
    row = np.searchsorted(frame.used, population.rows)
    weights = np.bincount(row, population.people * population.weights)
    return weights * (total / weights.sum())


def _propensity(covariates: Array, exposed: Array, people: Array) -> tuple[Array, float]:
    """The log odds of exposure, and the p-value of their depending on the covariates."""
    share = people / people.sum()
    centred = covariates - share @ covariates
    centred /= np.sqrt(share @ centred**2)
    matrix = np.column_stack([np.ones(len(people)), centred @ inverse_root(gram(centred, share))])
    rows, size = DesignMatrix(matrix, np.zeros(len(people))), matrix.shape[1]
    likelihood = Likelihood(make_family("binomial", "logit"), rows, people * exposed, people)
    ridge = _RIDGE * (np.arange(size) > 0)

    def derivatives(theta: Array) -> tuple[Array, Array]:
        gradient, information = likelihood.derivatives(theta)
        return gradient - ridge * theta, information + np.diag(ridge)

    start = np.eye(size)[0] * special.logit(share @ exposed)
    optimum = maximise(
        lambda t: likelihood.at(t) - ridge @ t**2 / 2, derivatives, start, None, 1e-10
    )
    gain = 2 * (likelihood.at(optimum.theta) - likelihood.at(start))
    return rows.eta(optimum.theta), special.chdtrc(size - 1, gain)


def _largest_difference(covariates: Array, shares: list[Array]) -> float:
    """Between the groups' means, in pooled standard deviations."""
    centres = [share @ covariates for share in shares]
    pooled = sum(s @ (covariates - c) ** 2 for s, c in zip(shares, centres, strict=True)) / 2
    return float((np.abs(centres[1] - centres[0]) / np.sqrt(pooled)).max(initial=0))

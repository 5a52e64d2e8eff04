"""Maximised likelihoods for each person, and the likelihood-ratio test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.parameters import Layout
from bayesbin.checks.imputed import require_own_data
from bayesbin.checks.people import pair_people, same_rows
from bayesbin.checks.result import Check
from bayesbin.design.matching import within_sets
from bayesbin.errors import BayesbinError
from bayesbin.families import Family
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.density import LogPosterior, merge
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.mle import maximise_likelihood
from bayesbin.inference.separation import separation_directions
from bayesbin.model import Fit, MaximumLikelihood, ModelSpec
from bayesbin.model.people import People
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum, MleOptions
from bayesbin.priors.joint import JointPrior


@dataclass(frozen=True, eq=False)
class Maximised:
    """A model at its maximum, with one linear predictor for each entry of `people`."""

    family: Family
    people: People
    eta: Array
    parameters: int
    is_regular: bool = True  # whether the maximum exists, away from the boundary

    @classmethod
    def of(cls, fit: Fit) -> "Maximised":
        spec, people = fit.spec, People.of(fit.spec)
        if spec.design.groups:
            raise BayesbinError(
                "A model with varying terms has no maximum likelihood here. Use bb.compare."
            )
        found = fit.solution
        if not isinstance(found, LikelihoodMaximum) or found.options.firth:
            found = LikelihoodMaximum.of(spec, MleOptions(), found.extra_rows)
        theta, family = found.maximum.theta, spec.data.likelihood.family_at(found.maximum.theta)
        eta = spec.data.rows.eta(spec.scaling.coefficients(theta))[people.row]
        is_regular = not (found.on_boundary or found.maximum.separation.size)
        return cls(family, people, eta, found.parameter_count, is_regular)

    @classmethod
    def null(cls, spec: ModelSpec) -> "Maximised":
        """The model with only an intercept and any offset."""
        data, link, people = spec.data.likelihood, spec.family.link, People.of(spec)
        ones = DesignMatrix(np.ones((len(data.rows), 1)), data.rows.offset)
        apart = () if spec.frame.is_binary else (data.events / data.people,)
        rows, counts = merge(ones, data.events, data.people, apart=apart)
        likelihood = Likelihood(spec.family, rows, *counts)
        layout = Layout(1, spec.design.layout.has_auxiliary)
        region = ValidRegion.of(link, rows, True, layout) if link.bounded else None
        posterior = LogPosterior(likelihood, JointPrior.flat_on(layout.size), region, True, layout)
        theta = maximise_likelihood(posterior, separation_directions(likelihood)).theta
        eta = theta[0] + spec.data.rows.offset[people.row] - spec.scaling.mean_offset
        return cls(likelihood.family_at(theta), people, eta, layout.size)

    @property
    def _each(self) -> tuple[Array, Array]:
        return self.people.outcome, np.ones(len(self.eta))

    @property
    def log_likelihood(self) -> float:
        each = self.family.kernel(self.eta, *self._each, NUMPY) + self.family.constant(*self._each)
        return float(self.people.count @ each)

    @property
    def deviance(self) -> float:
        return float(self.people.count @ self.family.deviance(self.eta, *self._each))


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio(Check):
    """A test of nested models, as `likelihood_ratio_test` returns it.

    Attributes
    ----------
    statistic : float
        Twice the difference between the maximised log likelihoods.
    df : int
        The difference between the numbers of parameters.
    p_value : float
        The chance of so large a statistic if the smaller model is true.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
    >>> round(bb.checks.likelihood_ratio_test(fit).p_value, 3)
    0.004
    """

    statistic: float
    df: int
    p_value: float


@numerical_work()
def likelihood_ratio_test(fit: Fit, other: Fit | None = None) -> LikelihoodRatio:
    """Test two nested models, in either order, or one model against its intercept alone.

    A posterior stands for its model's maximum likelihood. A Poisson model is nested in the negative
    binomial one, on the edge of its dispersion's range, which the p-value allows for.

    Parameters
    ----------
    fit : Fit
        A fit without varying terms, and without robust or clustered errors.
    other : Fit, optional
        A fit to the same people under the same link, with terms added or left out. By default the
        model with only an intercept.

    Returns
    -------
    LikelihoodRatio
        Its table has `deviance`, `deviance_reduced`, `statistic`, `df` and `p_value`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> wells = bb.load_data("wells")
    >>> full = bb.logistic("switch ~ dist + educ", wells).fit_ml()
    >>> reduced = bb.logistic("switch ~ dist", wells).fit_ml()
    >>> bb.checks.likelihood_ratio_test(full, reduced).df
    1
    """
    fits = [
        require_own_data(one, "A likelihood-ratio test")
        for one in ([fit] if other is None else [fit, other])
    ]
    if any(isinstance(one, MaximumLikelihood) and one.solution.options.robust for one in fits):
        raise BayesbinError(
            "A likelihood-ratio test ignores robust and clustered errors. Use "
            "bb.checks.wald_test, or fits with model-based errors."
        )
    if any(one.spec.sampling.sets is not None for one in fits):
        return _of_matched_sets(fits)
    found = sorted(((Maximised.of(f), f.spec) for f in fits), key=lambda m: -m[0].parameters)
    full, spec = found[0]
    if other is None:
        reduced, name = Maximised.null(spec), "intercept only"
        is_nested = _spans(spec.data.rows.matrix, np.ones((len(spec.data.rows), 1)))
    else:
        reduced, smaller = found[1]
        name, is_nested = smaller.formula, _is_nested(smaller, spec)
    df = full.parameters - reduced.parameters
    if not is_nested or df < 1:
        raise _not_nested()
    statistic = max(2 * (full.log_likelihood - reduced.log_likelihood), 0)
    p_value = special.chdtrc(df, statistic)
    if full.family.auxiliary_name != reduced.family.auxiliary_name:
        p_value = (p_value + (special.chdtrc(df - 1, statistic) if df > 1 else 0)) / 2
    facts = {
        "Full": f"{spec.formula} ({full.family.title})",
        "Reduced": f"{name} ({reduced.family.title})",
    }
    deviances = full.deviance, reduced.deviance
    return _result(facts, deviances, statistic, df, p_value, full.is_regular and reduced.is_regular)


def _of_matched_sets(fits: list[Fit]) -> LikelihoodRatio:
    """By the conditional likelihood. The smallest model has no coefficient at all."""
    specs = sorted((fit.spec for fit in fits), key=lambda spec: -len(spec.design.names))
    found = [LikelihoodMaximum.of(spec, MleOptions(), None) for spec in specs]
    full, deviances, df = specs[0], [one.deviance for one in found], found[0].parameter_count
    if len(specs) == 1:
        deviances.append(-2 * full.data.likelihood.at(np.zeros(len(full.design.names))))
    else:
        reduced, df = specs[1], df - found[1].parameter_count
        (big, small), (sets, others) = (
            (s.data.rows for s in specs),
            (s.sampling.sets for s in specs),
        )
        if sets is None or others is None or not (same_rows(full, reduced) and all(sets == others)):
            raise BayesbinError("Fit both models to the same people, in the same matched sets.")
        added = np.column_stack([small.matrix, small.offset - big.offset])
        if df < 1 or not _spans(within_sets(big.matrix, sets), within_sets(added, sets)):
            raise _not_nested()
    facts = {"Full": full.formula, "Reduced": specs[1].formula if specs[1:] else "the sets only"}
    statistic = max(deviances[1] - deviances[0], 0)
    is_regular = not any(one.maximum.separation.size for one in found)
    return _result(facts, deviances, statistic, df, special.chdtrc(df, statistic), is_regular)


def _not_nested() -> BayesbinError:
    return BayesbinError(
        "The likelihood-ratio test needs one model to be the other with terms left out, under "
        "the same link. For other pairs use bb.compare, or the AIC of bb.checks.scores."
    )


def _result(
    facts: dict[str, str],
    deviances: Sequence[float],
    statistic: float,
    df: int,
    p_value: float,
    is_regular: bool,
) -> LikelihoodRatio:
    figures = {"deviance": deviances[0], "deviance_reduced": deviances[1]}
    table = pd.DataFrame([figures | {"statistic": statistic, "df": df, "p_value": p_value}])
    doubt = "A maximum lies on the boundary or does not exist, so the p-value is only a guide."
    problems = () if is_regular else (doubt,)
    return LikelihoodRatio(
        "Likelihood-ratio test", facts, table, problems, statistic, df, float(p_value)
    )


def _is_nested(reduced: ModelSpec, full: ModelSpec) -> bool:
    entries, _ = pair_people({"the full model": full, "the reduced model": reduced})
    if not isinstance(full.family, type(reduced.family)) or full.link != reduced.link:
        return False
    big, small = (
        spec.data.rows[People.of(spec).row[order]]
        for spec, order in zip((full, reduced), entries, strict=True)
    )
    return _spans(big.matrix, np.column_stack([small.matrix, small.offset - big.offset]))


def _spans(matrix: Array, columns: Array) -> bool:
    matrix, columns = (x / (np.linalg.norm(x, axis=0) + 1e-300) for x in (matrix, columns))
    left = columns - matrix @ np.linalg.lstsq(matrix, columns)[0]
    return bool(np.linalg.norm(left, axis=0).max() < 1e-6)

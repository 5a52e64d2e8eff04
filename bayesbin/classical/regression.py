"""The linear probability model and modified Poisson regression.

Each maximises a working likelihood that is wrong for a yes/no outcome but has the right mean. The
core's Newton method and sandwich do the work, since they count people and not rows.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import NUMPY, Array, Namespace
from bayesbin.classical.counts import require_simple_cohort
from bayesbin.classical.results import announced, checked_risks
from bayesbin.design.survey import Survey
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.measures import Measure, first_risk
from bayesbin.effects.uncertainty import Uncertain
from bayesbin.errors import BayesbinError, require_option, warn
from bayesbin.families import Binomial, Part
from bayesbin.inference.sandwich import COVARIANCES
from bayesbin.io.rounding import number
from bayesbin.links import LINKS
from bayesbin.model import Fit, Model, ModelSpec
from bayesbin.model.estimation.rowwise import predictions
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum, MleOptions

_ROUNDING = 1e-9
_UNBOUNDED_RISK = Measure("Risk", first_risk)


class Working(Binomial):
    """An exponential family under its canonical link, with outcomes of 1 and 0."""

    has_likelihood = False

    @abstractmethod
    def cumulant(self, eta: Array) -> Array: ...

    def open_ends(self, events: Array, people: Array) -> tuple[Array, Array]:
        return Binomial(LINKS[self.link.name]).open_ends(events, people)

    def information(self, eta: Array) -> Array:
        return np.exp(self.link.log_slope(eta))

    def _part(self, part: Part, outcome: int) -> Part:
        def value(eta: Array, mean: Array, xp: Namespace) -> Array:
            return outcome * eta - self.cumulant(eta)

        def score(eta: Array, mean: Array) -> Array:
            return outcome - self.link.inverse(eta, NUMPY)

        return Part(part.count, value, score, lambda eta, mean, score: -self.information(eta))

    @property
    def parts(self) -> tuple[Part, Part]:
        events, rest = super().parts
        return self._part(events, 1), self._part(rest, 0)


class LeastSquares(Working):
    title = "Linear probability model"

    def cumulant(self, eta: Array) -> Array:
        return eta**2 / 2


class WorkingPoisson(Working):
    title = "Modified Poisson regression"

    def cumulant(self, eta: Array) -> Array:
        return np.exp(eta)


LEAST_SQUARES = LeastSquares(replace(LINKS["identity"], gives_risk=False))
POISSON = WorkingPoisson(replace(LINKS["log"], gives_risk=False))


class WorkingMaximum(LikelihoodMaximum):
    """Its risks may lie outside 0 to 1."""

    @cached_property
    def fitted_risks(self) -> pd.Series:
        eta = self.spec.data.rows.eta(self.coefficients.points[0])
        risks = self.spec.family.link.inverse(eta, NUMPY)
        return pd.Series(risks, self.spec.frame.index, name="risk")

    def people_beyond(self, bound: int) -> int:
        return int(
            self.spec.frame.people @ ((self.fitted_risks - bound) * (2 * bound - 1) > _ROUNDING)
        )

    @property
    def without_data(self) -> str:
        return "No estimate exists. Use a Bayesian fit."

    @property
    def cautions(self) -> tuple[str, ...]:
        everyone, risks = self.spec.frame.people.sum(), self.fitted_risks
        return super().cautions + tuple(
            f"The model predicts risks {side} {bound} for {people:,} of {everyone:,.0f} people, as "
            f"far as {number(farthest)}."
            for side, bound, farthest in [("above", 1, risks.max()), ("below", 0, risks.min())]
            if (people := self.people_beyond(bound))
        )

    def answer(self, estimand: Estimand, work: int = 0) -> Uncertain:
        averages = super().answer(estimand, work)
        if estimand.of_logs:
            return averages
        averages, notes = checked_risks(averages)
        announced(notes)
        return averages

    def notes_on(self, estimand: Estimand, averages: Uncertain) -> list[str]:
        is_whole = estimand.of_logs or not np.isnan(averages.points).any()
        return [] if is_whole else checked_risks(super().answer(estimand))[1]

    @property
    def heading(self) -> tuple[str, dict[str, str]]:
        span = f"{number(self.fitted_risks.min())} to {number(self.fitted_risks.max())}"
        return self.spec.family.title, {"Fitted risks": span}


@dataclass(frozen=True, eq=False, repr=False)
class RobustFit(Fit):
    """A fit with sandwich errors, as `linear_probability` and `modified_poisson` return it.

    Its `summary`, `predict` and `effects` are as for any other fit, but its risks may lie outside 0
    to 1. It has no true likelihood, so it cannot be checked, reported or saved.

    Attributes
    ----------
    model : Model
        The formula and the people, under the working likelihood.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.classical.linear_probability("outcome ~ rx", bb.load_data("indo_rct"))
    >>> fit.summary().estimate.round(3).to_dict()
    {'Intercept': 0.169, 'rx': -0.078}
    """

    solution: WorkingMaximum

    @property
    def fitted_risks(self) -> pd.Series:
        """The risk of each row used, which may lie outside 0 to 1."""
        return self.solution.fitted_risks

    @property
    def people_above_1(self) -> int:
        """How many people are given a risk above 1."""
        return self.solution.people_beyond(1)

    @property
    def people_below_0(self) -> int:
        """How many people are given a risk below 0."""
        return self.solution.people_beyond(0)

    def predict(self, new_data: Any = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Predict each row's risk as the model gives it, even outside 0 to 1.

        Parameters
        ----------
        new_data : DataFrame or dict, optional
            The rows to use. By default, those of the model's table.
        ci_prob : float, default 0.95
            The probability of the interval.

        Returns
        -------
        DataFrame
            By row: `estimate`, `std_error`, `ci_lower` and `ci_upper`, and a `note` if a risk
            is outside 0 to 1.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.classical.linear_probability("switch ~ arsenic", bb.load_data("wells"))
        >>> fit.predict({"arsenic": [9]}).note.tolist()
        ['This is outside 0 to 1.']
        """
        table = predictions(self.solution, new_data, ci_prob, _UNBOUNDED_RISK)
        if (outside := (table.estimate - 0.5).abs() > 0.5 + _ROUNDING).any():
            warn(f"The predicted risk is outside 0 to 1 in {outside.sum():,} of the rows.")
            table["note"] = np.where(outside, "This is outside 0 to 1.", table.get("note", ""))
        return table


def require_sandwich(covariance: str, cluster: str | None) -> None:
    if isinstance(covariance, str) and covariance == "model":
        raise BayesbinError("This method's model-based errors are wrong. Choose 'HC0' to 'HC3'.")
    require_option("covariance", covariance, COVARIANCES[1:])
    if cluster is not None and covariance not in ("HC0", "HC1"):
        raise BayesbinError(f"{covariance} is for independent people. With cluster=, use 'HC1'.")


def fit_working(
    spec: ModelSpec, family: Working, covariance: str, cluster: str | None
) -> RobustFit:
    require_sandwich(covariance, cluster)
    if spec.sampling.survey is None:
        require_simple_cohort(spec, family.title)
    if spec.frame.events.sum() in (0, spec.frame.people.sum()):
        raise BayesbinError(
            "The outcome never varies, so no error can be found. Use a Bayesian fit."
        )
    if spec.sampling.survey is not None and covariance == "HC0":
        covariance = "model"  # which leaves the sandwich to the survey's design
    working, options = spec.replace(family=family), MleOptions(False, covariance, cluster)
    return RobustFit(
        Model.from_spec(working), WorkingMaximum.of(working, options, None).announced()
    )


def linear_probability(
    formula: str,
    data: Any,
    exposure: str | None = None,
    *,
    covariance: str = "HC0",
    cluster: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    survey: Survey | None = None,
) -> RobustFit:
    """Fit a yes/no outcome by least squares, so that the slopes are risk differences.

    The standard errors are sandwich ones. Nothing keeps the fitted risks within 0 to 1.

    Parameters
    ----------
    formula : str
        The outcome, the exposure and any covariates, as in "y ~ treated + age".
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The variable that `effects()` contrasts by default.
    covariance : {"HC0", "HC1", "HC2", "HC3"}, default "HC0"
        The kind of sandwich error. "HC3" is the safer choice in a small study.
    cluster : str, optional
        The column of clusters, for cluster-robust errors and t intervals. It needs "HC0" or "HC1".
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".
    survey : Survey, optional
        The design of a complex survey, which then gives the weights and the errors.

    Returns
    -------
    RobustFit
        A fit with `summary`, `predict` and `effects`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.classical.linear_probability("switch ~ assoc + arsenic", bb.load_data("wells"))
    >>> fit.people_above_1
    9
    """
    spec = ModelSpec.read(
        formula, data, exposure=exposure, trials=trials, weights=weights, event=event, survey=survey
    )
    return fit_working(spec, LEAST_SQUARES, covariance, cluster)


def modified_poisson(
    formula: str,
    data: Any,
    exposure: str | None = None,
    *,
    covariance: str = "HC0",
    cluster: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    survey: Survey | None = None,
) -> RobustFit:
    """Fit Zou's Poisson regression of a yes/no outcome, whose slopes are log risk ratios.

    The standard errors are sandwich ones. Nothing keeps the fitted risks below 1.

    Parameters
    ----------
    formula : str
        The outcome, the exposure and any covariates, as in "y ~ treated + age".
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The variable that `effects()` contrasts by default.
    covariance : {"HC0", "HC1", "HC2", "HC3"}, default "HC0"
        The kind of sandwich error. "HC3" is the safer choice in a small study.
    cluster : str, optional
        The column of clusters, for cluster-robust errors and t intervals. It needs "HC0" or "HC1".
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".
    survey : Survey, optional
        The design of a complex survey, which then gives the weights and the errors.

    Returns
    -------
    RobustFit
        A fit with `summary`, `predict` and `effects`. `conditional_effects` gives its slopes as
        RRs.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.classical.modified_poisson("chd69 ~ dibpat + age", bb.load_data("wcgs"))
    >>> round(float(fit.conditional_effects().estimate["dibpat"]), 2)
    2.09
    """
    spec = ModelSpec.read(
        formula, data, exposure=exposure, trials=trials, weights=weights, event=event, survey=survey
    )
    return fit_working(spec, POISSON, covariance, cluster)

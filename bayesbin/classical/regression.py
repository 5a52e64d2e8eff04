"""The linear probability model and modified Poisson regression.

Each maximises a working likelihood that is wrong for a yes/no outcome but has the right mean. The
core's Newton method and sandwich do the work, since they count people and not rows.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import NUMPY, Array, Namespace
from bayesbin.classical.results import announced, checked_risks
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Intervention
from bayesbin.effects.measures import Measure, first_risk
from bayesbin.effects.uncertainty import Uncertain
from bayesbin.errors import BayesbinError, require_option, warn
from bayesbin.families import Binomial, Part
from bayesbin.links import LINKS
from bayesbin.model import Model
from bayesbin.model.estimation.rowwise import read_rows, summarise_rows
from bayesbin.model.solutions.likelihood_maximum import MaximumLikelihood, MleOptions, fit_maximum
from bayesbin.model.solutions.solution import Fit
from bayesbin.results.display import number
from bayesbin.results.effects import Effects
from bayesbin.results.robust import COVARIANCES, few_clusters

_ROUNDING = 1e-9
_UNBOUNDED_RISK = Measure("Risk", first_risk)


class Working(Binomial):
    """An exponential family under its canonical link, with outcomes of 1 and 0."""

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


class WorkingModel(Model):
    """A model's formula and people, under a working likelihood."""

    family: Working

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise BayesbinError(
            f"{self.family.title} has no true likelihood. Build a bb.Model with "
            f"link='{self.link}' for that."
        )

    fit = fit_ml = sample_prior = to_pymc = from_draws = _refuse


@dataclass(frozen=True, eq=False, repr=False)
class RobustFit(Fit):
    """A fit with sandwich errors, whose `summary`, `predict` and `effects` are as for any other."""

    model: WorkingModel
    solution: MaximumLikelihood

    @cached_property
    def fitted_risks(self) -> pd.Series:
        """For each row used. They may lie outside 0 to 1."""
        eta = self.model.rows.eta(self.coefficients.points[0])
        risks = self.model.family.link.inverse(eta, NUMPY)
        return pd.Series(risks, self.model.frame.index, name="risk")

    @property
    def people_above_1(self) -> int:
        return int(self.model.frame.people @ (self.fitted_risks > 1 + _ROUNDING))

    @property
    def people_below_0(self) -> int:
        return int(self.model.frame.people @ (self.fitted_risks < -_ROUNDING))

    @property
    def figures(self) -> str:
        return self.solution.figures

    @property
    def without_data(self) -> str:
        return "No estimate exists. Use a Bayesian fit."

    @property
    def cautions(self) -> tuple[str, ...]:
        everyone = self.model.frame.people.sum()
        strays = [
            ("above 1", self.people_above_1, self.fitted_risks.max()),
            ("below 0", self.people_below_0, self.fitted_risks.min()),
        ]
        return few_clusters(self.solution.clusters) + tuple(
            f"The model predicts risks {side} for {people:,} of {everyone:,.0f} people, as far as "
            f"{number(farthest)}."
            for side, people, farthest in strays
            if people
        )

    @property
    def reported(self) -> Uncertain:
        return self.solution.reported

    def answer(self, estimand: Estimand, work: int = 0) -> Uncertain:
        averages = self.solution.answer(estimand, work)
        if estimand.of_logs:
            return averages
        averages, notes = checked_risks(averages)
        announced(notes)
        return averages

    def effects(self, exposure: str | None = None, **asked: Any) -> Effects:
        """Standardised risks and their RD, RR and OR, with the arguments of `Fit.effects`."""
        effects = super().effects(exposure, **asked)
        if not np.isnan(effects.averages.points).any():
            return effects
        _, notes = checked_risks(self.solution.answer(effects.estimand))
        return replace(effects, notes=(*notes, *effects.notes))

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The coefficients, with sandwich errors, Wald limits and `p_value`s."""
        return self.solution.summary(ci_prob)

    def predict(self, new_data: Any = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Each row's risk as the model gives it. One outside 0 to 1 has a `note` that says so."""
        rows = read_rows(self, new_data)
        (table,) = summarise_rows(self, rows, [Intervention()], [_UNBOUNDED_RISK], ci_prob)
        if (outside := (table.estimate - 0.5).abs() > 0.5 + _ROUNDING).any():
            warn(f"The predicted risk is outside 0 to 1 in {outside.sum():,} of the rows.")
            table["note"] = np.where(outside, "This is outside 0 to 1.", table.get("note", ""))
        return table

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        self.model._refuse()

    check = report = save = _refuse

    def _heading(self) -> tuple[str, dict[str, str]]:
        risks = self.fitted_risks
        span = f"{number(risks.min())} to {number(risks.max())}"
        return self.model.family.title, {"Fitted risks": span}


def require_sandwich(covariance: str, cluster: str | None) -> None:
    if isinstance(covariance, str) and covariance == "model":
        raise BayesbinError("This method's model-based errors are wrong. Choose 'HC0' to 'HC3'.")
    require_option("covariance", covariance, COVARIANCES[1:])
    if cluster is not None and covariance not in ("HC0", "HC1"):
        raise BayesbinError(f"{covariance} is for independent people. With cluster=, use 'HC1'.")


def fit_working(model: Model, family: Working, covariance: str, cluster: str | None) -> RobustFit:
    """`model` has the logit link, and so no region of valid risks."""
    require_sandwich(covariance, cluster)
    if model.frame.events.sum() in (0, model.frame.people.sum()):
        raise BayesbinError(
            "The outcome never varies, so no error can be found. Use a Bayesian fit."
        )
    working = WorkingModel.under(family, model)
    solution = fit_maximum(working, MleOptions(False, covariance, cluster), None)
    fit = RobustFit(working, solution.coefficients, None, solution)
    announced(fit.notes)
    return fit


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
) -> RobustFit:
    """Least squares on a yes/no outcome, whose slopes are risk differences, with sandwich errors.

    `covariance` is "HC0" to "HC3", and `cluster` names a column of clusters. `trials`, `weights`
    and `event` are as for `Model`.

    >>> import bayesbin as bb
    >>> linear_probability("switch ~ assoc + arsenic", bb.load_data("wells")).people_above_1
    9
    """
    model = Model(formula, data, exposure=exposure, trials=trials, weights=weights, event=event)
    return fit_working(model, LEAST_SQUARES, covariance, cluster)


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
) -> RobustFit:
    """Zou's Poisson regression of a yes/no outcome, whose slopes are log risk ratios.

    The arguments are those of `linear_probability`.

    >>> import bayesbin as bb
    >>> fit = modified_poisson("chd69 ~ dibpat + age", bb.load_data("wcgs"))
    >>> round(float(fit.conditional_effects().estimate["dibpat"]), 2)
    2.09
    """
    model = Model(formula, data, exposure=exposure, trials=trials, weights=weights, event=event)
    return fit_working(model, POISSON, covariance, cluster)

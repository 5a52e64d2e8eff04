"""A maximum of the likelihood, whose uncertainty is the delta method or the profile likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.newton import solve
from bayesbin.design.sampling import SamplingDesign
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.uncertainty import DeltaMethod, Profiled, Uncertain
from bayesbin.errors import BayesbinError, proportion, require_option
from bayesbin.inference.mle import Maximum, maximise_likelihood, touching_distance
from bayesbin.inference.pressure import Pressure, overshoot
from bayesbin.inference.sandwich import COVARIANCES, InfluenceFunctions, factor_covariance
from bayesbin.inference.separation import null_space
from bayesbin.io.rounding import number
from bayesbin.model.solutions.solution import FEW_PEOPLE, Solution
from bayesbin.model.spec import ModelSpec


@dataclass(frozen=True)
class MleOptions:
    firth: bool = False
    covariance: str = "model"
    cluster: str | None = None

    @property
    def robust(self) -> bool:
        return self.covariance != "model" or self.cluster is not None


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodMaximum(Solution):
    coefficients: DeltaMethod
    maximum: Maximum
    options: MleOptions
    sampling: SamplingDesign  # the model's, in any clusters that the options name
    root: Array  # of the standardised parameters' model-based covariance
    sources: Array  # the coefficients' sources of error, in the coordinates that `root` whitens

    @classmethod
    @numerical_work()
    def of(cls, spec: ModelSpec, options: MleOptions, extra_rows: DesignMatrix | None) -> Self:
        require_option("covariance", options.covariance, COVARIANCES)
        if spec.design.groups:
            raise BayesbinError(
                "Varying terms need fit(). For maximum likelihood, drop them and pass cluster=."
            )
        if options.firth:
            spec.sampling.require_independent_people("firth=True", "Use fit(), with its priors.")
        if options.covariance != "model":
            advice = "Its errors allow for its own design already."
            spec.sampling.require_independent_people("covariance=", advice)
        if options.firth and spec.link != "logit":
            raise BayesbinError("Firth's correction is for the logit link. Use fit() for this one.")
        if options.firth and options.robust:
            raise BayesbinError(
                "Firth's correction has no robust errors here. Choose one of the two."
            )
        if options.cluster is not None and options.covariance in ("HC2", "HC3"):
            raise BayesbinError("With cluster=, leave covariance= out or choose 'HC1'.")
        sampling, scaling = spec.sampling.clustered(options.cluster), spec.scaling
        maximum = maximise_likelihood(
            spec.data.log_likelihood(extra_rows), spec.data.separation_directions, options.firth
        )
        size, free = len(maximum.theta), maximum.separation @ maximum.separation.T
        root = sources = np.eye(size)
        is_robust = options.robust or sampling.survey is not None
        if maximum.on_boundary:
            if is_robust:
                raise BayesbinError(
                    "The maximum lies on the boundary, where robust and survey errors do not hold. "
                    "Use the logit link with effects(), which gives the same measures."
                )
            return cls(
                spec,
                _profiled(spec, maximum),
                extra_rows,
                maximum,
                options,
                sampling,
                root,
                sources,
            )
        # Directions without a maximum get unit variance: no result moves along them.
        theta, df = _unbiased(spec, maximum.theta)
        root = covariance_root(
            solve(replace(maximum, theta=theta).information + free, np.eye(size))
        )
        df = sampling.df if np.isfinite(sampling.df) else df
        if is_robust:
            covariance = spec.data.scores(sampling, theta, root, options.covariance).covariance
            is_auxiliary = np.arange(size) >= len(spec.design.names)
            sources = factor_covariance(covariance + np.diag(is_auxiliary))
        coefficients = replace(DeltaMethod.around(theta, sources @ root.T), df=df)
        coefficients = coefficients.map(scaling.coefficients)
        return cls(spec, coefficients, extra_rows, maximum, options, sampling, root, sources)

    def _solve(self, spec: ModelSpec, extra_rows: DesignMatrix | None) -> Self:
        return self.of(spec, self.options, extra_rows)

    @property
    def on_boundary(self) -> bool:
        return self.maximum.on_boundary

    @property
    def _separation(self) -> Array:
        return self.maximum.separation[: len(self.spec.design.names)]

    @property
    def is_robust(self) -> bool:
        return self.options.robust or self.sampling.survey is not None

    @cached_property
    def _height(self) -> float:
        with numerical_work():
            return self.spec.data.likelihood.at(self.maximum.theta)

    @property
    def log_likelihood(self) -> float:
        frame, family = self.spec.frame, self.spec.family
        if self.sampling.sets is not None:
            return self._height
        advice = "Its weighted likelihood is not that of the data. Use the Wald tests of summary()."
        self.sampling.require_independent_people("A likelihood, a deviance or an AIC", advice)
        return float(self._height + family.constant(frame.events, frame.people).sum())

    @property
    def deviance(self) -> float:
        if not self.sampling.are_independent_people:
            return -2 * self.log_likelihood
        frame = self.spec.frame
        with numerical_work():
            estimate = self.coefficients.points[0]
            family, eta = (
                self.spec.data.likelihood.family_at(estimate),
                self.spec.data.rows.eta(estimate),
            )
            deviance = float(family.deviance(eta, frame.events, frame.people).sum())
        return 0.0 if frame.is_binary and deviance < 1e-9 else deviance

    @property
    def parameter_count(self) -> int:
        """The parameters, less the coefficients of empty cells."""
        return _rank(self.spec) + self.spec.design.layout.has_auxiliary

    @property
    def aic(self) -> float:
        return 2 * (self.parameter_count - self.log_likelihood)

    @property
    def figures(self) -> str:
        if self.on_boundary:
            return "estimate and 95% profile-likelihood interval"
        if self.options.firth:
            return (
                "estimate, standard error and 95% interval (profile for a coefficient, else Wald)"
            )
        kind = "" if self.options.covariance == "model" else f"{self.options.covariance} "
        if self.options.cluster is not None:
            kind += f"cluster-robust ({self.sampling.df + 1:,} of {self.options.cluster}) "
        kind += "design-based " * (self.sampling.survey is not None)
        interval = "t" if np.isfinite(self.coefficients.df) else "Wald"
        return f"estimate, {kind}standard error and 95% {interval} interval"

    @property
    def without_data(self) -> str:
        if not self.sampling.are_independent_people:
            return "No estimate exists. Use fit()."
        return "No estimate exists. Use fit(), or fit_ml(firth=True) under the logit link."

    @property
    def cautions(self) -> tuple[str, ...]:
        return self.cautions_on_limits

    @property
    def cautions_on_limits(self) -> tuple[str, ...]:
        note = (
            "The maximum lies on the boundary, with a risk of exactly 0 or 1. Standard errors and "
            "Wald tests do not hold there, so the limits are from the profile likelihood."
        )
        like_poisson = "There is no overdispersion, so the fit is that of family='poisson'."
        has_dispersion = self.spec.family.auxiliary_name == "dispersion"
        is_poisson = has_dispersion and self.reported.points[0, -1] > 1e5
        notes = (note,) * self.on_boundary + (like_poisson,) * bool(is_poisson)
        return notes + self.sampling.cautions

    @cached_property
    def _influence(self) -> InfluenceFunctions:
        options, theta = self.options, self.spec.scaling.theta(self.coefficients.points[0])
        units = self.spec.data.scores(self.sampling, theta, self.root, options.covariance)
        # At the boundary or after Firth's correction, residuals understate the coefficients' error.
        if self.on_boundary or options.firth:
            return replace(units, effect=None)
        if self.is_robust:
            return replace(units, effect=units.effect @ np.linalg.pinv(self.sources))
        return units

    @cached_property
    def pressure(self) -> Pressure:
        if self.on_boundary or not self.spec.family.link.bounded:
            return Pressure.HARD if self.on_boundary else Pressure.NONE
        with numerical_work():
            return overshoot(self.maximum.posterior, self.maximum.theta)

    def may_predict_worse(self, refit: Solution, logit: Solution) -> bool:
        assert isinstance(refit, LikelihoodMaximum) and isinstance(logit, LikelihoodMaximum)
        # Where every link is the same model, the two differ only by rounding.
        return refit._height < logit._height - 5e-5

    @cached_property
    def in_population(self) -> DeltaMethod:
        if (sampling := self.case_control) is None:
            return self.coefficients
        # In the standardised parameters, where rounding cannot swamp what is left.
        scaling = self.spec.scaling
        theta = self.coefficients.map(scaling.theta)
        covariance = theta.loadings.T @ theta.loadings
        covariance[0, 0] -= sampling.intercept_variance
        fixed = DeltaMethod.around(theta.points[0], factor_covariance(covariance))
        return replace(self.coefficients, points=scaling.coefficients(fixed.points))

    def answer(self, estimand: Estimand, work: int = 0) -> Uncertain:
        # Influence functions take out for themselves what sampling by outcome fixes.
        by_influence = estimand.resamples_people and not self.options.firth
        coefficients = self.coefficients if by_influence else self.in_population
        averages = estimand.delta_method(coefficients, lambda: self._influence)
        if self.on_boundary and not estimand.is_derivative:
            # The search stops just short of the boundary, where an infinite ratio is only huge.
            link, distance = estimand.link, touching_distance(self.spec.data.likelihood)
            for risk, eta in enumerate(link.unit_interval):
                touching = np.abs(link.apply(averages.points[0]) - eta) < distance
                averages = replace(averages, points=np.where(touching, risk, averages.points))
        missing = self.separated_shares(estimand) > FEW_PEOPLE
        return averages.map(lambda values: np.where(missing, np.nan, values))

    def _masked(self, coefficients: DeltaMethod) -> DeltaMethod:
        missing = np.isin(self.spec.data.parameter_names, self.undetermined_coefficients)
        return coefficients.map(lambda c: np.where(missing, np.nan, self.spec.data.reported(c)))

    @property
    def reported(self) -> DeltaMethod:
        return self._masked(self.coefficients)

    def summary(self, ci_prob: float = 0.95, *, interval: str = "auto") -> pd.DataFrame:
        require_option("interval", interval, ["auto", "wald", "profile"])
        if interval == "wald" and self.on_boundary:
            raise BayesbinError("Wald intervals do not hold on the boundary. Use the default.")
        with numerical_work():
            table = super().summary(ci_prob).assign(p_value=self.reported.p_value(0))
            table.loc[table.index[len(self.spec.design.names) :], "p_value"] = np.nan
            if self.options.firth and interval != "wald":
                table = self._with_profile_tests(table, ci_prob)
            elif interval == "profile" and not self.on_boundary:
                if self.is_robust:
                    raise BayesbinError(
                        "Profile limits ignore robust and survey errors. Use Wald intervals."
                    )
                table = table.drop(columns="p_value")  # a Wald test need not agree with them
                profiled = self._masked(_profiled(self.spec, self.maximum))
                table[["ci_lower", "ci_upper"]] = profiled.summary(proportion("ci_prob", ci_prob))[
                    :, 2:
                ]
        return table

    def _with_profile_tests(self, table: pd.DataFrame, ci_prob: float) -> pd.DataFrame:
        from bayesbin.inference.profile import profile_p_value

        limits = self._masked(_profiled(self.spec, self.maximum)).summary(ci_prob)
        # Each coefficient is a linear function of the standardised parameters.
        normals = self.spec.scaling.coefficients(np.eye(len(table))).T
        p_values = [profile_p_value(self.maximum, normal) for normal in normals]
        tests = np.where(table.estimate.isna(), np.nan, p_values)
        return table.assign(ci_lower=limits[:, 2], ci_upper=limits[:, 3], p_value=tests)

    def ratios(self, ci_prob: float) -> pd.DataFrame:
        table, limits = super().ratios(ci_prob), ["ci_lower", "ci_upper"]
        if self.options.firth:
            table[limits] = np.exp(self.summary(ci_prob)[limits])
        return table

    @property
    def heading(self) -> tuple[str, dict[str, str]]:
        method = "Firth's penalised likelihood" if self.options.firth else "Maximum likelihood"
        if self.sampling.survey is not None:
            return f"Weighted maximum likelihood: {self.spec.title}", {}
        scores = f"deviance {number(self.deviance, 6)}, AIC {number(self.aic, 6)}"
        return f"{method}: {self.spec.title}", {"Fit": scores}


def _rank(spec: ModelSpec) -> int:
    has_gaps = spec.data.separation_directions.size
    return len(spec.design.names) - (
        null_space(spec.data.likelihood.rows.matrix).shape[1] if has_gaps else 0
    )


def _unbiased(spec: ModelSpec, theta: Array) -> tuple[Array, float]:
    """For a continuous outcome, least squares' own sigma and degrees of freedom."""
    if spec.family.outcome != "continuous":
        return theta, np.inf
    data = spec.data.likelihood
    df = data.people.sum() - _rank(spec)
    squares = spec.family.deviance(data.rows.eta(theta), data.events, data.people).sum()
    return np.append(theta[:-1], np.log(squares / df) / 2), df


def _profiled(spec: ModelSpec, maximum: Maximum) -> Profiled:
    def highest(function: Callable[[Array], Array], ci_prob: float) -> float:
        from bayesbin.inference.profile import profile_limit

        return profile_limit(maximum, lambda t: function(spec.scaling.coefficients(t)), ci_prob)

    return Profiled(spec.scaling.coefficients(maximum.theta)[None], np.asarray, highest)

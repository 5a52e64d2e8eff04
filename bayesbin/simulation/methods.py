"""The analyses that a study compares, and the rule that a trial is judged by."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesbin.effects.uncertainty import Uncertain
from bayesbin.errors import (
    BayesbinError,
    finite_number,
    proportion,
    require_option,
    whole_number,
)
from bayesbin.inference.samplers.importance import WeightedDraws, sample_weighted
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.links import LINKS
from bayesbin.model import Model, Priors
from bayesbin.model.priors.choice import Statement, aimed
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.model.solutions.solution import Fit
from bayesbin.results.robust import COVARIANCES

NO_ESTIMATE = "No estimate exists, because of separation or an outcome that never varies."
_CHAINS = 4


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """An analysis. Its `formula` and `link` are the scenario's unless they are given."""

    formula: str | None = None
    link: str | None = None
    covariates: str = "sampled"

    def __post_init__(self) -> None:
        require_option("choice of covariates", self.covariates, ["sampled", "fixed"])
        if self.link is not None:
            require_option("link", self.link, LINKS)
        if not isinstance(self.formula, str | None):
            raise BayesbinError(f"The formula must be text, not {self.formula!r}.")

    @abstractmethod
    def describe(self, model: Model) -> str:
        """Every setting, in words. Raises if the method cannot be used with this model."""

    def aimed(self, model: Model, contrast: dict[str, Any]) -> "Method":
        """The method for the contrast that a scenario asks about."""
        return self

    @abstractmethod
    def fit(self, model: Model, seed: int) -> Fit: ...

    def for_summaries(self, model: Model, seed: int) -> Fit:
        """A fit that need serve only a study's few figures, which may be quicker."""
        return self.fit(model, seed)


@dataclass(frozen=True, kw_only=True)
class ML(Method):
    """Maximum likelihood, with the options of `fit_ml()` and its default intervals.

    >>> ML(formula="y ~ exposed", firth=True).firth
    True
    """

    firth: bool = False
    covariance: str = "model"

    def describe(self, model: Model) -> str:
        require_option("covariance", self.covariance, COVARIANCES)
        if self.firth and (model.link != "logit" or self.covariance != "model"):
            raise BayesbinError("Firth's correction needs the logit link and the model's errors.")
        if model.design.groups:
            raise BayesbinError("Maximum likelihood cannot fit varying terms. Use Bayes().")
        name = "Firth's penalised likelihood" if self.firth else "maximum likelihood"
        return name + f", {self.covariance} errors" * (self.covariance != "model")

    def fit(self, model: Model, seed: int) -> Fit:
        if not self.firth and model.separation_directions.shape[1] == len(model.design.names):
            raise BayesbinError(NO_ESTIMATE)
        return model.fit_ml(firth=self.firth, covariance=self.covariance)


@dataclass(frozen=True)
class Bayes(Method):
    """The posterior median and equal-tailed interval, under `priors` as for `Model`.

    >>> import bayesbin as bb
    >>> Bayes({"treated": bb.Normal(0, 0.5)}, link="log").effective_draws
    1000
    """

    priors: Priors = field(default_factory=dict)
    effective_draws: int = field(default=1000, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("effective_draws", self.effective_draws, 1000, 250_000)
        if self.priors is None or isinstance(self.priors, Mapping):
            object.__setattr__(self, "priors", dict(self.priors or {}))

    def aimed(self, model: Model, contrast: dict[str, Any]) -> "Bayes":
        given = self.priors.values() if isinstance(self.priors, Mapping) else ()
        if not any(isinstance(prior, Statement) for prior in given):
            return self
        return replace(self, priors=aimed(model.design, self.priors, str(model.exposure), contrast))

    def describe(self, model: Model) -> str:
        model.with_priors(self.priors)
        priors = ", ".join(f"{name} ~ {prior}" for name, prior in self.priors.items())
        return f"posterior, {priors or 'default priors'}"

    def fit(self, model: Model, seed: int) -> Fit:
        # Chains pass their gate with a quarter of their draws effective, which is one chain's.
        model = model.with_priors(self.priors)
        return model.fit(draws=self.effective_draws, chains=_CHAINS, random_seed=seed)

    def for_summaries(self, model: Model, seed: int) -> Fit:
        """Its draws have weights, which only summaries and rules know of."""
        # Asking before the copy is made lets the methods share the answer.
        separated = model.separation_directions.size
        plain, model = model, model.with_priors(self.priors)
        posterior, found = model.log_posterior(), None
        # The full sampler has NUTS for groups, and knows when flat priors are improper.
        if not (model.design.groups or (separated and posterior.prior.flat.any())):
            rng = np.random.default_rng(seed)
            found = sample_weighted(posterior, model.scaling, self.effective_draws, rng)
        if found is None:
            return self.fit(plain, seed)
        for_refits = Settings(self.effective_draws, _CHAINS, "auto", seed)
        return Posterior(model, found[0], None, Run(for_refits, found[1], {}))


@dataclass(frozen=True)
class Rule:
    """Success is a posterior `probability`, or more, that `quantity` is below or above a value.

    >>> print(Rule("RR", below=1, probability=0.975))
    P(RR < 1) >= 0.975
    """

    quantity: str
    below: float | None = field(default=None, kw_only=True)
    above: float | None = field(default=None, kw_only=True)
    probability: float = field(default=0.975, kw_only=True)

    def __post_init__(self) -> None:
        proportion("probability", self.probability)
        if self.below is None and self.above is None:
            raise BayesbinError("Give below=, above= or both, as in Rule('RR', below=1).")
        low, high = self._span
        if self.quantity in ("RD", "risk0", "risk1") and any(
            1 < abs(x) < np.inf for x in (low, high)
        ):
            raise BayesbinError(f"{self.quantity} is a proportion: write 5 points as 0.05.")
        if low >= high:
            raise BayesbinError(f"No value lies above {low:g} and below {high:g}. Swap them.")

    @property
    def _span(self) -> tuple[float, float]:
        return (
            -np.inf if self.above is None else finite_number("above", self.above),
            np.inf if self.below is None else finite_number("below", self.below),
        )

    def __str__(self) -> str:
        if self.below is None:
            return f"P({self.quantity} > {self.above:g}) >= {self.probability:g}"
        start = "" if self.above is None else f"{self.above:g} < "
        return f"P({start}{self.quantity} < {self.below:g}) >= {self.probability:g}"

    def posterior_probability(self, values: Uncertain) -> float:
        low, high = self._span
        draws = values.points.ravel()
        inside = (draws > low) & ((draws < high) | (self.below is None))
        weights = values.weights if isinstance(values, WeightedDraws) else None
        return float(np.average(inside, weights=weights))

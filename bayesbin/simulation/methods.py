"""The analyses that a study compares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bayesbin.effects.uncertainty import DeltaMethod, Uncertain, WeightedDraws
from bayesbin.errors import BayesbinError, require_option, whole_number
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.samplers.importance.sampler import WeightedSample
from bayesbin.inference.samplers.importance.stacked import sample_stacked
from bayesbin.inference.samplers.importance.tuned import sample_tuned
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.inference.sandwich import COVARIANCES
from bayesbin.inference.stack import likelihood_maxima
from bayesbin.links import LINKS
from bayesbin.model import Fit, Model, Posterior, Priors
from bayesbin.model.priors.choice import aimed
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.priors.distributions import Prior

NO_ESTIMATE = "No estimate exists, because of separation or an outcome that never varies."
_CHAINS = 4
_DRAWS_FOR_A_REPEATED_TABLE = 4000


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """An analysis that a simulation study applies to each data set: `ML` or `Bayes`.

    A function of your own can stand in for one: see `simulate`.

    Attributes
    ----------
    formula, link : str or None
        What is fitted. None stands for the scenario's.
    covariates : {"sampled", "fixed"}
        Whether intervals are for the population, or for the people drawn.

    Examples
    --------
    >>> import bayesbin as bb
    >>> isinstance(bb.simulation.ML(), bb.simulation.Method)
    True
    """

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
        """Every setting, in words. Raises if the method cannot be used with this model.

        :meta private:
        """

    def aimed(self, model: Model, contrast: dict[str, Any]) -> "Method":
        """The method for the contrast that a scenario asks about.

        :meta private:
        """
        return self

    @abstractmethod
    def fit(self, model: Model, seed: int) -> Fit:
        """The method's fit of one data set's `specified` model.

        :meta private:
        """

    def specified(self, model: Model, contrast: dict[str, Any]) -> Model:
        """A data set's model, with whatever the method adds to it.

        :meta private:
        """
        return model

    def for_summaries(self, models: list[Model], seeds: list[int]) -> Iterator[Callable[[], Fit]]:
        """For each `specified` model, a way to a fit that need serve only a study's few figures.

        :meta private:
        """
        return (partial(self.fit, *pair) for pair in zip(models, seeds, strict=True))

    def for_repeated_tables(self) -> "Method":
        """The method for a fit that many replicates share.

        :meta private:
        """
        return self

    def is_alike_for_all(self, model: Model, same_covariates: bool) -> bool:
        """Whether `parameters_of_each` applies, with this model's priors for every data set.

        :meta private:
        """
        return False

    def parameters_of_each(
        self, posteriors: list[LogPosterior], seeds: list[int]
    ) -> list[Uncertain | None]:
        """The standardised parameters, found all at once. None where a single fit is needed.

        :meta private:
        """
        return [None] * len(posteriors)


@dataclass(frozen=True, kw_only=True)
class ML(Method):
    """Maximum likelihood with its default intervals, as a method for `simulate`.

    Parameters
    ----------
    formula : str, optional
        The formula to fit. By default the scenario's.
    link : str, optional
        The link to fit. By default the scenario's.
    covariates : {"sampled", "fixed"}, default "sampled"
        Whether intervals are for the population, or for the people drawn. See `Fit.effects`.
    firth : bool, default False
        Use Firth's penalised likelihood. It needs the logit link and the model's own errors.
    covariance : {"model", "HC0", "HC1", "HC2", "HC3"}, default "model"
        The model's own standard errors, or a kind of sandwich error, as for `Model.fit_ml`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> methods = {"crude": sim.ML(formula="y ~ exposed"), "adjusted": sim.ML()}
    >>> cohort = sim.confounded_cohort()
    >>> study = bb.simulate(cohort, methods, sizes=1000, replicates=5, random_seed=1)
    >>> study.summary().query("quantity == 'RR'").set_index("method").bias.idxmax()
    'crude'
    """

    firth: bool = False
    covariance: str = "model"

    def describe(self, model: Model) -> str:
        require_option("covariance", self.covariance, COVARIANCES)
        if self.firth and (model.link != "logit" or self.covariance != "model"):
            raise BayesbinError("Firth's correction needs the logit link and the model's errors.")
        if model.spec.design.groups:
            raise BayesbinError("Maximum likelihood cannot fit varying terms. Use Bayes().")
        name = "Firth's penalised likelihood" if self.firth else "maximum likelihood"
        return name + f", {self.covariance} errors" * (self.covariance != "model")

    def fit(self, model: Model, seed: int) -> Fit:
        if not self.firth and model.spec.data.separation_directions.shape[1] == len(
            model.spec.design.names
        ):
            raise BayesbinError(NO_ESTIMATE)
        return model.fit_ml(firth=self.firth, covariance=self.covariance)

    def is_alike_for_all(self, model: Model, same_covariates: bool) -> bool:
        return not self.firth and self.covariance == "model"

    def parameters_of_each(
        self, posteriors: list[LogPosterior], seeds: list[int]
    ) -> list[Uncertain | None]:
        return [found and DeltaMethod.around(*found) for found in likelihood_maxima(posteriors)]


@dataclass(frozen=True)
class Bayes(Method):
    """The posterior median and equal-tailed interval, as a method for `simulate`.

    Parameters
    ----------
    priors : dict, optional
        Maps a coefficient or a term to its prior, as for `Model`. The rest keep their defaults.
    formula : str, optional
        The formula to fit. By default the scenario's.
    link : str, optional
        The link to fit. By default the scenario's.
    covariates : {"sampled", "fixed"}, default "sampled"
        Whether intervals are for the population, or for the people drawn. See `Fit.effects`.
    effective_draws : int, default 1000
        The effective draws that each posterior needs, from 1,000 to 250,000.

    Examples
    --------
    >>> import bayesbin as bb
    >>> methods = {"sceptical": bb.simulation.Bayes({"treated": bb.Normal(0, 0.2)})}
    >>> trial = bb.simulation.two_arm_trial(0.4, 0.2)
    >>> study = bb.simulate(trial, methods, sizes=100, replicates=5, random_seed=1)
    >>> bool((study.summary().bias > 0).all())  # pulled towards no effect
    True
    """

    priors: Priors = field(default_factory=dict)
    effective_draws: int = field(default=1000, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("effective_draws", self.effective_draws, 1000, 250_000)
        if self.priors is None or isinstance(self.priors, Mapping):
            object.__setattr__(self, "priors", dict(self.priors or {}))

    def aimed(self, model: Model, contrast: dict[str, Any]) -> "Bayes":
        if not self.priors:
            return self
        return replace(
            self, priors=aimed(model.spec.design, self.priors, str(model.exposure), contrast)
        )

    def describe(self, model: Model) -> str:
        model.with_priors(self.priors)
        priors = ", ".join(f"{name} ~ {prior}" for name, prior in self.priors.items())
        return f"posterior, {priors or 'default priors'}"

    def fit(self, model: Model, seed: int) -> Fit:
        # Chains pass their gate with a quarter of their draws effective, which is one chain's.
        return model.fit(draws=self.effective_draws, chains=_CHAINS, random_seed=seed)

    def specified(self, model: Model, contrast: dict[str, Any]) -> Model:
        model = model.with_priors(self.aimed(model, contrast).priors)
        model.spec.log_posterior()  # so that a refusal comes now, and fails no other data set
        return model

    def for_repeated_tables(self) -> "Bayes":
        # Their Monte Carlo errors no longer average out, so each gets the draws of a default fit.
        return replace(self, effective_draws=max(self.effective_draws, _DRAWS_FOR_A_REPEATED_TABLE))

    def is_alike_for_all(self, model: Model, same_covariates: bool) -> bool:
        # Default priors follow the covariates, and a stated one can follow the outcomes too.
        if not all(isinstance(prior, Prior) for prior in self.priors.values()):
            return False
        given = model.with_priors(self.priors).spec.priors.given
        return same_covariates or given.keys() == set(model.spec.design.names)

    def parameters_of_each(
        self, posteriors: list[LogPosterior], seeds: list[int]
    ) -> list[Uncertain | None]:
        samples = sample_stacked(posteriors, self.effective_draws, seeds)
        return [WeightedDraws(s.theta, weights=s.weights) if s else None for s in samples]

    def for_summaries(self, models: list[Model], seeds: list[int]) -> Iterator[Callable[[], Fit]]:
        """Their draws have weights, which only summaries and rules know of.

        :meta private:
        """
        posteriors = [model.spec.log_posterior() for model in models]
        samples = sample_stacked(posteriors, self.effective_draws, seeds)
        return (partial(self._weighted, *one) for one in zip(models, seeds, samples, strict=True))

    def _weighted(self, model: Model, seed: int, sample: WeightedSample | None) -> Fit:
        spec = model.spec
        # The full sampler has NUTS for groups, and knows when flat priors are improper.
        if sample is None and not spec.design.groups:
            posterior = spec.log_posterior()
            if not (posterior.prior.flat.any() and spec.data.separation_directions.size):
                sample = sample_tuned(posterior, self.effective_draws, seed)
        if sample is None:
            return self.fit(model, seed)
        settings = Settings(self.effective_draws, _CHAINS, "auto", seed)  # for refits
        draws = WeightedDraws(spec.scaling.coefficients(sample.theta), weights=sample.weights)
        run = Run(settings, sample.diagnostics, {})
        return Posterior(model, PosteriorSample(spec, draws, None, run))

"""The meta-analytic-predictive prior: what earlier control arms say of a new one's risk."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.blocks import numerical_work
from bayesbin.design.columns import as_table, pick
from bayesbin.errors import BayesbinError, finite_number, warn
from bayesbin.inference.samplers.run import Settings, resolve_seed
from bayesbin.io.reading import read_data
from bayesbin.meta.priors import checked_priors
from bayesbin.model import ModelSpec
from bayesbin.model.priors.arm_risk import in_words
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.priors.beta import people_worth
from bayesbin.priors.beta_mixture import fitted_betas
from bayesbin.priors.distributions import Beta, HalfNormal, Mixture, Prior

_DRAWS, _CHAINS = 4000, 4
_NEW_ARMS = 20  # for each draw


@dataclass(frozen=True, repr=False)
class MapPrior(Mixture):
    """A `Mixture` of Betas for "risk0", as `map_prior` returns it.

    Examples
    --------
    >>> import bayesbin as bb
    >>> arms = {"deaths": [23, 12, 19, 9], "n": [107, 44, 51, 39]}
    >>> 10 < bb.map_prior(arms, events="deaths", trials="n", random_seed=1).people < 30
    True
    """

    @property
    def people(self) -> float:
        """How many control patients it is worth: its effective sample size."""
        return people_worth(self)

    def __repr__(self) -> str:
        return fill(f"{super().__repr__()}. {in_words(self)}", 96, subsequent_indent="  ")


def map_prior(
    data: Any,
    *,
    events: str,
    trials: str,
    robust: float = 0.2,
    priors: Mapping[str, Prior] | None = None,
    random_seed: int | np.random.Generator | None = None,
) -> MapPrior:
    """Make a prior for a new trial's control risk from historical control arms.

    This is the meta-analytic-predictive (MAP) prior. The arms' log odds are normal with SD tau, and
    the new arm is one more of them. So the less the arms agree, the less the prior is worth.

    Parameters
    ----------
    data : DataFrame, dict or path
        A row for each of two or more historical control arms.
    events, trials : str
        The columns of events and of people.
    robust : float, default 0.2
        The probability that history does not apply, in which case the prior is Beta(1, 1). It
        lets a control arm that contradicts history overrule it.
    priors : dict, optional
        For ``"Intercept"``, the arms' mean log odds, and ``"tau"``. The defaults are
        StudentT(3, 0, 2.5) and HalfNormal(1).
    random_seed : int or Generator, optional
        Repeats a run.

    Returns
    -------
    MapPrior
        A `Mixture` of Betas to give for ``"risk0"`` in `priors=`. Its `people` is its worth.

    Examples
    --------
    >>> import bayesbin as bb
    >>> arms = {"events": [23, 12, 19, 9], "n": [107, 74, 91, 69]}
    >>> history = bb.map_prior(arms, events="events", trials="n", random_seed=1)
    >>> model = bb.logistic("outcome ~ rx", bb.load_data("indo_rct"), priors={"risk0": history})
    >>> list(model.given_priors)
    ['risk0']
    """
    if not 0 <= finite_number("robust", robust) < 1:
        raise BayesbinError(f"robust is a probability, from 0 to below 1, not {robust}.")
    given, seed = checked_priors(priors, "Intercept"), resolve_seed(random_seed)
    given["sd(arm)"] = given.pop("tau", HalfNormal(1))
    spec = _spec(data, events, trials).with_priors(given)
    sample = PosteriorSample.of(spec, Settings(_DRAWS, _CHAINS, "auto", seed), None, False)
    if not sample.run.passed:
        warn(
            f"Sampling failed its diagnostics: {' and '.join(sample.run.diagnostics.problems)}. "
            "Do not use this prior. Give 'tau' or 'Intercept' a tighter one."
        )
    if sample.undetermined_coefficients:
        warn(
            "The outcome never varies in these arms, so the prior on 'Intercept' decides how "
            "near to 0 or 1 the risk may be. Try another."
        )
    mean, tau = spec.data.reported(sample.coefficients.points).T
    slices = np.arange(_NEW_ARMS) + np.random.default_rng([seed, 3]).random((len(tau), 1))
    with numerical_work():
        parts = fitted_betas(mean[:, None] + tau[:, None] * special.ndtri(slices / _NEW_ARMS))
    weights = [(1 - robust) * weight for weight, _ in parts]
    return MapPrior([*weights, robust], [*(part for _, part in parts), Beta(1, 1)])


def _spec(data: Any, events: str, trials: str) -> ModelSpec:
    table = as_table(read_data(data) if isinstance(data, str | os.PathLike) else data)
    if events == trials:
        raise BayesbinError(f"events= and trials= are both '{events}'. Name two columns.")
    for name in (events, trials):
        if (gaps := pick(table, name).isna().to_numpy()).any():
            raise BayesbinError(
                f"'{name}' is missing in row {table.index[gaps.argmax()]}. Fill it in, or remove "
                "that arm."
            )
    counts = {"events": pick(table, events), "trials": pick(table, trials)}
    if (counts["trials"] != 0).sum() < 2:
        raise BayesbinError(
            "One arm cannot show how much control arms differ, so a MAP prior needs two or more. "
            "For one, give bb.Beta(events, non_events), with both scaled down to discount it."
        )
    arms = pd.DataFrame(counts).assign(arm=pd.Categorical(range(len(table))))
    return ModelSpec.read("events ~ 1 + (1 | arm)", arms, trials="trials")

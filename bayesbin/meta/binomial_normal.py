"""The binomial-normal model of studies' arms, as a multilevel regression."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesbin.errors import BayesbinError
from bayesbin.families import make_family
from bayesbin.inference.samplers.run import Settings
from bayesbin.meta.hierarchy import Hierarchy
from bayesbin.meta.priors import MetaPriors
from bayesbin.meta.studies import Studies, StudyArms
from bayesbin.model import ModelSpec
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.priors.distributions import Normal

_DRAWS, _CHAINS = 2000, 4
# Nearly flat under every link. Baselines that borrowed from each other would let a comparison
# between studies leak into the randomised one within them.
_BASELINE = Normal(0, 10)
# Coded 0 and 1, the treated arm's risk would vary more than the control's, which biases tau.
_CONTRAST = np.array([-0.5, 0.5])


def _spec(arms: StudyArms, studies: Studies, priors: MetaPriors) -> ModelSpec:
    used = arms.is_informative
    contrast, columns = np.tile(_CONTRAST, used.sum()), studies.moderators.whitened[used].T
    slopes = {f"slope{j}": contrast * column.repeat(2) for j, column in enumerate(columns)}
    table = {
        "events": arms.events[used].ravel(),
        "trials": arms.trials[used].ravel(),
        "study": pd.Categorical(np.arange(used.sum()).repeat(2)),
        "contrast": contrast,
    }
    formula = " + ".join(["events ~ 0 + study + contrast", *slopes, "(0 + contrast | study)"])
    family = make_family("binomial", arms.link.name)
    spec = ModelSpec.read(formula, table | slopes, trials="trials", family=family)
    stated = {"study": _BASELINE, "contrast": priors.pooled, "sd(contrast|study)": priors.tau}
    return spec.with_priors(stated | dict.fromkeys(slopes, priors.slope))


def sample_binomial_normal(
    arms: StudyArms, studies: Studies, priors: MetaPriors, seed: int, rng: np.random.Generator
) -> Hierarchy:
    used, whitened = arms.is_informative, studies.moderators.whitened
    rank = np.linalg.matrix_rank(np.column_stack([used, whitened])[used]) if used.any() else 0
    if used.sum() < 2 or rank <= whitened.shape[1]:
        raise BayesbinError(
            f"Only {used.sum()} of the {len(used)} studies can inform a ratio, as in the rest "
            "nobody had the event, or everybody did. That is too few for this formula. Add "
            "studies, or use fewer moderators."
        )
    spec = _spec(arms, studies, priors)
    sample = PosteriorSample.of(spec, Settings(_DRAWS, _CHAINS, "auto", seed), None, False)
    theta, (term,) = sample.coefficients.points, spec.design.layout.terms
    place = spec.design.names.index("contrast")
    pooled, slopes = theta[:, place], theta[:, place + 1 : len(spec.design.names)]
    tau = np.exp(theta[:, term.log_sd[0]])
    # A study that says nothing of its effect is like a new one.
    deviations = tau[:, None] * rng.standard_normal((len(tau), len(used)))
    levels = spec.design.groups[0].levels.astype(int)
    deviations[:, np.flatnonzero(used)[levels]] = theta[:, term.effects[0]]
    effects = pooled[:, None] + slopes @ whitened.T + deviations
    sampler = sample.heading[1]["Sampler"].rpartition(", seed")[0]
    if sample.run.handover:
        sampler += f" (with the quicker sampler, {sample.run.handover})"
    return Hierarchy(pooled, tau, slopes, effects, _CHAINS, sampler, tuple(_cautions(sample)))


def _cautions(sample: PosteriorSample) -> Iterator[str]:
    """The regression's own would name columns and options that the user never saw."""
    if set(sample.undetermined_coefficients) - set(sample.spec.design.baselines):
        yield (
            "One arm's outcome never varies, in all the studies or in those that a moderator sets "
            "apart, so the data set no limit to the ratio. The prior decides how far it reaches."
        )
    if not sample.run.passed:
        yield (
            f"Sampling failed its diagnostics: {' and '.join(sample.run.diagnostics.problems)}. "
            "Do not report these figures. Use tighter priors, or measure='OR'."
        )

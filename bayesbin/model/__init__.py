"""Models, and the fits that they give."""

from bayesbin.model.fit import Fit
from bayesbin.model.maximum_likelihood import MaximumLikelihood
from bayesbin.model.model import Model, Seed
from bayesbin.model.posterior import Posterior
from bayesbin.model.spec import ModelSpec, Priors

__all__ = ["Fit", "MaximumLikelihood", "Model", "ModelSpec", "Posterior", "Priors", "Seed"]

"""The same fit under another link."""

from typing import cast

from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, Model, Posterior
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum


def under_link(fit: Fit, link: str) -> Fit:
    """With that link's default priors, since a prior means something else on another scale."""
    if link == fit.spec.link:
        return fit
    if not fit.spec.frame.is_binary or fit.spec.sampling.by_outcome:
        raise BayesbinError("The three links are for a yes/no outcome that was not sampled on.")
    other = Model.from_spec(fit.spec.with_link(link))
    if isinstance(fit, Posterior):
        return (other.sample_prior if fit.prior_only else other.fit)(random_seed=fit.random_seed)
    options = cast(LikelihoodMaximum, fit.solution).options
    return other.fit_ml(covariance=options.covariance, cluster=options.cluster)

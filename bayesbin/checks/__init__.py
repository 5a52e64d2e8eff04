"""Model checks. `fit.check()` runs those that apply, and each can be called by itself."""

from bayesbin.checks.collinearity import vif
from bayesbin.checks.comparison import compare
from bayesbin.checks.dispersion import overdispersion
from bayesbin.checks.influential import influence
from bayesbin.checks.leave_one_out import loo
from bayesbin.checks.likelihoods import likelihood_ratio_test
from bayesbin.checks.linearity import linearity
from bayesbin.checks.positivity import overlap
from bayesbin.checks.predictive import posterior_predictive, prior_predictive
from bayesbin.checks.residuals import binned_residuals, calibration
from bayesbin.checks.scoring import roc, scores

__all__ = [
    "binned_residuals",
    "calibration",
    "compare",
    "influence",
    "likelihood_ratio_test",
    "linearity",
    "loo",
    "overdispersion",
    "overlap",
    "posterior_predictive",
    "prior_predictive",
    "roc",
    "scores",
    "vif",
]

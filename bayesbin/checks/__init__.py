"""Model checks. `fit.check()` runs those that apply, and each can be called by itself."""

from bayesbin.checks.collinearity import Inflation, vif
from bayesbin.checks.comparison import ModelComparison, compare
from bayesbin.checks.dispersion import Overdispersion, overdispersion
from bayesbin.checks.influential import Influence, influence
from bayesbin.checks.leave_one_out import LeaveOneOut, loo
from bayesbin.checks.likelihoods import LikelihoodRatio, likelihood_ratio_test
from bayesbin.checks.linearity import Linearity, linearity
from bayesbin.checks.positivity import Overlap, overlap
from bayesbin.checks.predictive import Predictive, posterior_predictive, prior_predictive
from bayesbin.checks.residuals import BinnedResiduals, Calibration, binned_residuals, calibration
from bayesbin.checks.result import Check
from bayesbin.checks.review import Review
from bayesbin.checks.scoring import Roc, Scores, roc, scores
from bayesbin.checks.wald import WaldTest, wald_test

__all__ = [
    "BinnedResiduals",
    "Calibration",
    "Check",
    "Inflation",
    "Influence",
    "LeaveOneOut",
    "LikelihoodRatio",
    "Linearity",
    "ModelComparison",
    "Overdispersion",
    "Overlap",
    "Predictive",
    "Review",
    "Roc",
    "Scores",
    "WaldTest",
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
    "wald_test",
]

from . import checks, classical, plots, report, sensitivity, simulation
from .checks.comparison import compare
from .classical.compare import compare_methods
from .classical.effects_table import table
from .datasets import load_data
from .design.survey import Survey
from .errors import BayesbinError, BayesbinWarning, LinkError
from .inference.diagnostics import Diagnostics
from .io.reading import read_data
from .meta.analysis import meta_analysis
from .meta.historical import map_prior
from .meta.result import MetaAnalysis
from .model import Fit, MaximumLikelihood, Model, Posterior
from .model.builders import identity_binomial, log_binomial, logistic
from .model.priors.choice import Statement
from .priors.distributions import (
    Beta,
    Cauchy,
    Exponential,
    Flat,
    HalfNormal,
    Laplace,
    Mixture,
    Normal,
    Prior,
    StudentT,
)
from .priors.hierarchical import Horseshoe, Shrinkage
from .results.curve import Curve
from .results.effects import Effects
from .results.estimates import Estimates
from .results.probability import Probability
from .sensitivity.stated import Interval, earlier_study, enthusiastic, pessimistic, sceptical
from .simulation.course import prior_study
from .simulation.harness import simulate
from .storage import load
from .teaching.explorer import explore

__version__: str
__all__ = [
    "BayesbinError",
    "BayesbinWarning",
    "Beta",
    "Cauchy",
    "Curve",
    "Diagnostics",
    "Effects",
    "Estimates",
    "Exponential",
    "Fit",
    "Flat",
    "HalfNormal",
    "Horseshoe",
    "Interval",
    "Laplace",
    "LinkError",
    "MaximumLikelihood",
    "MetaAnalysis",
    "Mixture",
    "Model",
    "Normal",
    "Posterior",
    "Prior",
    "Probability",
    "Shrinkage",
    "Statement",
    "StudentT",
    "Survey",
    "checks",
    "classical",
    "compare",
    "compare_methods",
    "earlier_study",
    "enthusiastic",
    "explore",
    "identity_binomial",
    "load",
    "load_data",
    "log_binomial",
    "logistic",
    "map_prior",
    "meta_analysis",
    "pessimistic",
    "plots",
    "prior_study",
    "read_data",
    "report",
    "sceptical",
    "sensitivity",
    "simulate",
    "simulation",
    "table",
]

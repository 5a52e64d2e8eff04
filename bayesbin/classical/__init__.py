"""The classical routes to a risk difference, risk ratio and odds ratio, and teaching functions.

>>> import bayesbin as bb
>>> table = bb.classical.two_by_two("mi ~ aspirin", bb.load_data("aspirin"), trials="total")
>>> round(float(table.summary().set_index("measure").estimate["RR"]), 2)
0.55
"""

# Last, since it starts from the results, which cannot be imported before the model.
from bayesbin.classical.beta import BetaPosterior
from bayesbin.classical.compare import MethodComparison, compare_methods
from bayesbin.classical.description import TableOne, table_one
from bayesbin.classical.effects_table import EffectsTable
from bayesbin.classical.mantel_haenszel import MantelHaenszel, mantel_haenszel
from bayesbin.classical.mortality import MortalityRatio, smr, smr_from_counts
from bayesbin.classical.regression import RobustFit, linear_probability, modified_poisson
from bayesbin.classical.resampling import Bootstrap, bootstrap
from bayesbin.classical.standardisation import Standardised, direct_standardisation
from bayesbin.classical.teaching import (
    divide_by_4,
    events_per_variable,
    inverse_logit,
    logit,
    or_to_rr,
    rr_to_or,
    sample_size_for_risk,
)
from bayesbin.classical.two_by_two import TwoByTwo, two_by_two
from bayesbin.classical.weighting import WeightedEffects, iptw

__all__ = [
    "BetaPosterior",
    "Bootstrap",
    "EffectsTable",
    "MantelHaenszel",
    "MethodComparison",
    "MortalityRatio",
    "RobustFit",
    "Standardised",
    "TableOne",
    "TwoByTwo",
    "WeightedEffects",
    "bootstrap",
    "compare_methods",
    "direct_standardisation",
    "divide_by_4",
    "events_per_variable",
    "inverse_logit",
    "iptw",
    "linear_probability",
    "logit",
    "mantel_haenszel",
    "modified_poisson",
    "or_to_rr",
    "rr_to_or",
    "sample_size_for_risk",
    "smr",
    "smr_from_counts",
    "table_one",
    "two_by_two",
]

"""Scenarios, methods and design questions for simulation studies. `bayesbin.simulate` runs them."""

from bayesbin.simulation.course import course_example
from bayesbin.simulation.methods import ML, Bayes, Rule
from bayesbin.simulation.planning import chance_of_success, smallest_n
from bayesbin.simulation.scenarios import (
    confounded_cohort,
    from_function,
    regression,
    resampled,
    two_arm_trial,
)

__all__ = [
    "ML",
    "Bayes",
    "Rule",
    "chance_of_success",
    "confounded_cohort",
    "course_example",
    "from_function",
    "regression",
    "resampled",
    "smallest_n",
    "two_arm_trial",
]

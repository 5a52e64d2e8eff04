"""Scenarios, methods and design questions for simulation studies. `bayesbin.simulate` runs them."""

from bayesbin.simulation.course import CourseExample, course_example
from bayesbin.simulation.methods import ML, Bayes, Method
from bayesbin.simulation.performance import Study
from bayesbin.simulation.planning import Chances, SampleSize, chance_of_success, smallest_n
from bayesbin.simulation.rule import Rule
from bayesbin.simulation.scenarios import (
    confounded_cohort,
    from_function,
    regression,
    resampled,
    two_arm_trial,
)
from bayesbin.simulation.sequential import sequential_trial, success_threshold
from bayesbin.simulation.stopping import SequentialTrial, SuccessThreshold
from bayesbin.simulation.truth import Scenario

__all__ = [
    "ML",
    "Bayes",
    "Chances",
    "CourseExample",
    "Method",
    "Rule",
    "SampleSize",
    "Scenario",
    "SequentialTrial",
    "Study",
    "SuccessThreshold",
    "chance_of_success",
    "confounded_cohort",
    "course_example",
    "from_function",
    "regression",
    "resampled",
    "sequential_trial",
    "smallest_n",
    "success_threshold",
    "two_arm_trial",
]

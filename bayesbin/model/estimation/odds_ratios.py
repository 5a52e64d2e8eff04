"""An exposure's conditional odds ratios, which need no risks."""

from dataclasses import replace

from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.measures import CONDITIONAL
from bayesbin.errors import BayesbinError
from bayesbin.model.estimation.g_computation import Answer, g_compute
from bayesbin.model.estimation.scope import Scope
from bayesbin.model.solutions.solution import Solution


def average_log_odds(
    solution: Solution, exposure: str, compared: Contrasts, scope: Scope
) -> Answer:
    spec = solution.spec
    if spec.family.link.ratio != "OR":
        raise BayesbinError(
            f"Conditional odds ratios need the logit link. Under the {spec.link} link, use "
            "effects()."
        )
    if exposure in spec.design.matched_on:
        raise BayesbinError(
            f"People were matched on '{exposure}', so the sets say nothing about its own effect. "
            f"To see whether it modifies another variable's, use by='{exposure}'."
        )
    scope = replace(scope, covariates="fixed", of_log_odds=True)
    return g_compute(solution, exposure, compared, scope, measures=CONDITIONAL)

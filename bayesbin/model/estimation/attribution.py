"""The population attributable fraction."""

from typing import Any

from bayesbin.design.columns import label
from bayesbin.effects.interventions import Contrasts, Intervention, choose_exposure
from bayesbin.effects.measures import ATTRIBUTABLE, with_roles
from bayesbin.errors import BayesbinError
from bayesbin.model.estimation.g_computation import g_compute
from bayesbin.model.estimation.scope import Scope
from bayesbin.model.solutions.solution import Solution
from bayesbin.results.estimates import Estimates


def attributed(
    solution: Solution, exposure: str | None, reference: Any, scope: Scope, check_link: bool
) -> Estimates:
    design = solution.spec.design
    exposure = choose_exposure(design, exposure, solution.spec.exposure)
    if reference is None and (levels := design.levels(exposure)):
        reference = levels[0]
    if reference is None:
        raise BayesbinError(f"'{exposure}' is continuous. Give its unexposed value as reference=.")
    name = f"as observed vs {exposure} = {label(reference)}"
    compared = Contrasts([Intervention(exposure, reference), Intervention()], [(0, 1)], [name])
    asked = exposure, compared, scope
    found = g_compute(solution, *asked, check_link=check_link, measures=ATTRIBUTABLE)
    risks = with_roles(solution.spec.data.measures, "reference", "comparison")
    title = f"Fraction attributable to {exposure}"
    return Estimates(*found.fields(title, risks | ATTRIBUTABLE))

"""The parameters as people read them: conditional ratios, corrected slopes, and groups' effects."""

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.measures import Measure, outcome_noun
from bayesbin.errors import BayesbinError, proportion
from bayesbin.io.rounding import number
from bayesbin.model.estimation.link_check import warn_of_link
from bayesbin.model.estimation.refitting import fit_for_effects
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.model.solutions.solution import Solution
from bayesbin.results.estimates import Estimates

_MOST_CORRECTED = 6


def conditional_ratios(solution: Solution, ci_prob: float) -> pd.DataFrame:
    design, ratio = solution.spec.design, solution.spec.family.link.ratio
    if ratio and not solution.spec.frame.is_binary:
        ratio = f"{outcome_noun(solution.spec.data.measures)} ratio"
    if ratio is None:
        raise BayesbinError(
            f"Coefficients of the {solution.spec.link} link are not log ratios. Use summary() for "
            "them, and effects() for the marginal RR and OR."
        )
    proportion("ci_prob", ci_prob)
    warn_of_link(solution)

    table, (source, own) = solution.ratios(ci_prob).loc[design.names], _for_the_exposure(solution)
    if own:
        table.loc[own] = source.ratios(ci_prob).loc[own]
    kinds = dict.fromkeys(design.interactions, f"ratio of conditional {ratio}s")
    table.insert(0, "measure", [kinds.get(name, f"conditional {ratio}") for name in table.index])
    return table.drop(index=design.baselines)


@numerical_work()
def _for_the_exposure(solution: Solution) -> tuple[Solution, list[str]]:
    """The refit that corrects the exposure's coefficients, and their names, if one does."""
    spec = solution.spec
    is_posterior = isinstance(solution, PosteriorSample) and not solution.prior_only
    if not is_posterior or spec.exposure is None or spec.priors.learnt_for is not None:
        return solution, []
    source, _ = fit_for_effects(solution, spec.exposure, None, at_each_level=False, as_asked=False)
    own = np.compress(np.any(spec.data.columns_of(spec.exposure), axis=0), spec.design.names)
    return source, [] if source is solution else own.tolist()


def correction_notes(solution: Solution) -> list[str]:
    source, own = _for_the_exposure(solution)
    main = [name for name in own if name not in solution.spec.design.interactions] or own
    if not main:
        return []
    figures = source.summary().loc[main[:_MOST_CORRECTED]].map(number)
    said = [f"{n} is {x.estimate} ({x.ci_lower} to {x.ci_upper})" for n, x in figures.iterrows()]
    return [
        "Keeping every risk valid under wide priors pulls this table's slopes towards none. In a "
        f"refit that shrinks the other slopes, {'; '.join(said)}. effects() uses that refit."
    ]


def group_deviations(solution: Solution) -> Estimates:
    design = solution.spec.design
    if not design.groups:
        raise BayesbinError("This model has no groups. Add a term such as (1 | site).")
    cells = [
        {"term": f"{column}|{group.name}", "group": level}
        for group in design.groups
        for column in group.columns
        for level in group.levels
    ]
    places = np.concatenate([term.effects.ravel() for term in design.layout.terms])
    measure = Measure(f"Deviation on the {solution.spec.link} scale", np.positive, null=0)
    return Estimates(
        "Group effects",
        {"Model": solution.spec.formula, "Figures": solution.figures},
        pd.DataFrame(cells),
        {"deviation": measure},
        solution.coefficients.map(lambda values: values[:, places, None]),
        solution.cautions,
    )

"""Notes on what an answer leaves out, and on what the data cannot decide."""

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import LEAST_VALID_SHARE, Uncertain
from bayesbin.errors import listing
from bayesbin.model.solutions.pooled import Pooled
from bayesbin.model.solutions.solution import FEW_PEOPLE, Solution
from bayesbin.results.estimates import cell_names


def left_out(averages: Uncertain, labels: pd.DataFrame) -> list[str]:
    blank = np.isnan(averages.held).any(axis=-1).mean(axis=0) > 1 - LEAST_VALID_SHARE
    if not blank.any():
        return []
    return [
        f"No number is given for {_named(labels, blank)}: the model gives someone there a risk "
        "outside 0 to 1, or cannot estimate it. Stay nearer the data, or use the logit link."
    ]


def undetermined(
    solution: Solution, estimand: Estimand, contrasts: Contrasts, labels: pd.DataFrame
) -> list[str]:
    shares = solution.separated_shares(estimand)[:, contrasts.pairs].max(axis=-1).ravel()
    flags, notes = shares > FEW_PEOPLE, []
    if flags.any():
        notes.append(
            f"The data set no limit to some of the risks behind {_named(labels, flags)}, because "
            f"of separation or an empty cell. {solution.without_data}"
        )
    if (few := (shares > 0) & ~flags).any():
        notes.append(
            f"Behind {_named(labels, few)}, {shares[few].max():.1%} of the people are separated: "
            f"nobody like them had the event, or everybody did. {solution.for_a_few}"
        )
    return notes


def assumed_alike(solution: Solution, exposure: str | None, estimand: Estimand) -> list[str]:
    """A model without the interaction gives every subgroup the same effect, whatever the data."""
    formula, names = solution.spec.design.formula, estimand.strata[0].labels
    apart = [
        n for n in names if exposure not in (None, n) and not formula.crosses(str(exposure), n)
    ]
    if not apart or len(estimand.strata) < 2 or estimand.is_derivative:
        return []
    return [
        f"The model has no interaction of '{exposure}' with {listing(apart)}, so it assumes one "
        f"effect on the {solution.spec.link} scale throughout, and these figures cannot show "
        f"whether that is so. To find out, add {exposure} * {apart[0]} to the formula."
    ]


def missing_information(
    solution: Solution, averages: Uncertain, measures: dict[str, Measure]
) -> dict[str, str]:
    """A fact on each contrast's fraction of missing information, or its range over the cells."""
    if not isinstance(solution, Pooled) or len(solution.numbers) < 2:
        return {}
    contrasts = {name: one for name, one in measures.items() if one.null is not None}
    said = []
    for name, measure in (contrasts or measures).items():
        shares = solution.missing_information(measure.across(averages), measure.scale)
        if len(shares := shares[np.isfinite(shares)]):
            ends = dict.fromkeys(f"{end:.0%}" for end in (shares.min(), shares.max()))
            said.append(f"{name} {' to '.join(ends)}")
    return {"Fraction of missing information": ", ".join(said)} if said else {}


def _named(labels: pd.DataFrame, flags: Array) -> str:
    names = cell_names(labels[flags])
    return listing(names, most=4) if any(names) else "this average"

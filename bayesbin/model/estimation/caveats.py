"""Notes on what an answer leaves out, and on what the data cannot decide."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import label
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.uncertainty import LEAST_VALID_SHARE, Uncertain
from bayesbin.errors import listing

if TYPE_CHECKING:
    from bayesbin.model.solutions.solution import Fit

FEW_PEOPLE = 0.05  # a share of separated people that leaves an average standing


def left_out(averages: Uncertain, labels: pd.DataFrame) -> list[str]:
    blank = np.isnan(averages.held).any(axis=-1).mean(axis=0) > 1 - LEAST_VALID_SHARE
    if not blank.any():
        return []
    return [
        f"No number is given for {_named(labels, blank)}: the model gives someone there a risk "
        "outside 0 to 1, or cannot estimate it. Stay nearer the data, or use the logit link."
    ]


def undetermined(
    fit: "Fit", estimand: Estimand, contrasts: Contrasts, labels: pd.DataFrame
) -> list[str]:
    shares = fit.separated_shares(estimand)[:, contrasts.pairs].max(axis=-1).ravel()
    flags, notes = shares > FEW_PEOPLE, []
    if flags.any():
        notes.append(
            f"The data set no limit to some of the risks behind {_named(labels, flags)}, because "
            f"of separation or an empty cell. {fit.without_data}"
        )
    if (few := (shares > 0) & ~flags).any():
        notes.append(
            f"Behind {_named(labels, few)}, {shares[few].max():.1%} of the people are separated: "
            f"nobody like them had the event, or everybody did. {fit.for_a_few}"
        )
    return notes


def assumed_alike(fit: "Fit", exposure: str | None, estimand: Estimand) -> list[str]:
    """A model without the interaction gives every subgroup the same effect, whatever the data."""
    formula, names = fit.model.design.formula, estimand.strata[0].labels
    apart = [
        n for n in names if exposure not in (None, n) and not formula.crosses(str(exposure), n)
    ]
    if not apart or len(estimand.strata) < 2 or estimand.is_derivative:
        return []
    return [
        f"The model has no interaction of '{exposure}' with {listing(apart)}, so it assumes one "
        f"effect on the {fit.model.link} scale throughout, and these figures cannot show whether "
        f"that is so. To find out, add {exposure} * {apart[0]} to the formula."
    ]


def cell_names(labels: pd.DataFrame) -> list[str]:
    """Each cell's labels as one piece of text."""
    return [
        ", ".join(v if k == "contrast" else f"{k} = {label(v)}" for k, v in cell.items())
        for cell in labels.to_dict("records")
    ]


def _named(labels: pd.DataFrame, flags: Array) -> str:
    names = cell_names(labels[flags])
    return listing(names, most=4) if any(names) else "this average"

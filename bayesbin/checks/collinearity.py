"""Variance inflation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.fitted import fitted
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.result import Pictured
from bayesbin.design.matrix import Design
from bayesbin.errors import BayesbinError, listing
from bayesbin.model import Fit

MOST_INFLATION = 10.0


@dataclass(frozen=True, eq=False, repr=False)
class Inflation(Pictured):
    """Variance inflation factors, as `vif` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each slope, with `vif`, `vif_unweighted` and `vif_between`.
    problems : tuple of str
        What is wrong and what to try. Empty if the check passed.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> bb.checks.vif(fit).table.index.tolist()
    ['arsenic', 'dist']
    """


@on_one_table
@numerical_work()
def vif(fit: Fit) -> Inflation:
    """Measure collinearity by each slope's variance inflation factor (VIF).

    A VIF of 1 means that a column is unrelated to the others. Splines, factors and interactions
    inflate their own columns harmlessly. So only `vif_between` raises a problem, above 10.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.

    Returns
    -------
    Inflation
        Its table has a row for each slope. `vif` is from the fit's information, and
        `vif_unweighted` from the plain design. `vif_between` counts only what a variable's main
        effect shares with other variables.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> bb.checks.vif(fit).summary().vif.round(1).to_dict()
    {'arsenic': 1.1, 'dist': 1.1}
    """
    values = fitted(fit)
    design = fit.spec.design
    is_slope = ~np.isin(design.names, design.baselines[:1]) & (np.ptp(values.matrix, axis=0) > 0)
    if not is_slope.any():
        raise BayesbinError("The model has no slopes, so nothing can inflate their variance.")
    names = np.compress(is_slope, design.names).tolist()
    columns = np.column_stack([np.ones(len(values.matrix)), values.matrix[:, is_slope]])
    weighted = _correlations(values.information(columns))
    plain = _correlations(gram(columns, values.people.count))
    blocks = _main_effects(design, names)
    between = _generalised(plain, blocks)
    table = pd.DataFrame(
        {
            "vif": np.linalg.inv(weighted).diagonal(),
            "vif_unweighted": np.linalg.inv(plain).diagonal(),
            "vif_between": pd.Series({j: between[v] for v, block in blocks.items() for j in block}),
        },
        index=range(len(names)),
        dtype=float,
    ).set_axis(pd.Index(names, name="term"))
    high = [variables for variables, value in between.items() if value > MOST_INFLATION]
    problem = (
        f"Other covariates nearly determine {listing(high)} (variance inflation up to "
        f"{max(between.values(), default=0):,.0f}), so the separate effects are poorly known. "
        "Drop or combine near-duplicates, or use tighter priors. Predictions are not harmed."
    )
    return Inflation("Variance inflation", {}, table, (problem,) * bool(high))


def _correlations(products: Array) -> Array:
    """Of the columns after the first, which is constant."""
    centred = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / products[0, 0]
    spread = np.sqrt(np.maximum(centred.diagonal(), 1e-300))
    return centred / np.outer(spread, spread) + 1e-12 * np.eye(len(spread))


def _main_effects(design: Design, names: list[str]) -> dict[str, list[int]]:
    """The places of the columns that are made from one variable alone, by variable."""
    blocks: dict[str, list[int]] = {}
    for part in design.formula.factors.values():
        places = [names.index(n) for n in design.terms.get(part.label, ()) if n in names]
        if places and len(part.variables) == 1:
            blocks.setdefault(part.variables[0], []).extend(places)
    return blocks


def _generalised(correlations: Array, blocks: dict[str, list[int]]) -> dict[str, float]:
    """Fox and Monette's generalised inflation of each block, for each of its columns."""
    everything = [place for block in blocks.values() for place in block]
    inverse = np.zeros_like(correlations)
    inverse[np.ix_(everything, everything)] = np.linalg.inv(correlations[everything][:, everything])
    return {
        name: np.exp(
            sum(np.linalg.slogdet(m[block][:, block])[1] for m in (correlations, inverse))
            / len(block)
        )
        for name, block in blocks.items()
    }

"""The study-level covariates of a meta-regression."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.parser.types import Term

from bayesbin._numerics.arrays import Array
from bayesbin.design.formula import Formula, parse_formula
from bayesbin.design.frame import model_frame
from bayesbin.design.matrix import Design
from bayesbin.errors import BayesbinError, listing, plural
from bayesbin.inference.redundancy import refuse_redundant
from bayesbin.inference.separation import null_space

# A model frame needs an outcome that varies, which the studies' estimates need not do.
_STAND_IN = parse_formula("row_of_study_ ~ 1")


@dataclass(frozen=True, eq=False)
class Moderators:
    """Centred and whitened, so that their units and coding do not change the posterior."""

    names: list[str]
    whitened: Array  # by study; the columns are uncorrelated, with mean 0 and SD 1
    root: Array  # the centred columns are `whitened @ root`
    references: dict[str, str]

    @classmethod
    def of(cls, formula: Formula, table: pd.DataFrame) -> "Moderators":
        """From the right of a formula, and a table with a row for each study."""
        formula, count = replace(formula, outcome=_STAND_IN.outcome), len(table)
        table = table.assign(**{formula.outcome_columns[0]: np.arange(count)})
        frame = model_frame(formula, table, None, None, None, "count")
        design = Design(formula, frame)
        if not design.has_intercept:
            raise BayesbinError("The intercept is the pooled effect. Remove the 0 or the -1.")
        names, raw = design.names[1:], design.rows(frame.columns, count).matrix
        if count < len(names) + 2:
            raise BayesbinError(
                f"{count} studies are too few for {plural(len(names), 'coefficient')} of "
                "moderators, beside the pooled effect and tau. Use fewer moderators."
            )
        centred = raw[:, 1:] - raw[:, 1:].mean(axis=0)
        spread = centred.std(axis=0)
        standardised = np.column_stack([raw[:, 0], centred / np.where(spread > 0, spread, 1)])
        refuse_redundant(design, raw, standardised)
        if null_space(standardised).size:
            raise BayesbinError(
                f"These studies cannot tell {listing(names)} apart. Remove an interaction."
            )
        whitened, root = np.linalg.qr(centred)
        return cls(names, whitened * np.sqrt(count), root / np.sqrt(count), design.references)

    def coefficients(self, slopes: Array) -> Array:
        """In the moderators' own units, from draws of the whitened columns' slopes."""
        return slopes @ np.linalg.inv(self.root).T


def crossed_with(formula: Formula, arm: str) -> Formula:
    """What the arm's effect depends on: `a * x` gives `1 + x`. The baselines absorb the rest."""
    crossed = [
        [factor for factor in term.factors if factor.expr != arm]
        for term in formula.terms
        if any(factor.expr == arm for factor in term.factors)
    ]
    used = {factor.expr for factors in crossed for factor in factors}
    name = formula.factors[arm].label
    idle = [part.label for word, part in formula.factors.items() if word not in {arm, *used}]
    if idle:
        raise BayesbinError(
            f"'{idle[0]}' by itself changes nothing, as each study has its own baseline. To let "
            f"the effect depend on it, write {name} * {idle[0]}."
        )
    if all(crossed):
        raise BayesbinError(f"The pooled effect needs '{name}' as a term. Write * in place of :.")
    terms = SimpleFormula([*_STAND_IN.terms, *(Term(factors) for factors in crossed if factors)])
    factors = {word: part for word, part in formula.factors.items() if word in used}
    return replace(formula, terms=terms, factors=factors)

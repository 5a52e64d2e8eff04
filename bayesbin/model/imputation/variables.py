"""A variable as the imputation models see it: its observed values, and numbers for each."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Column, is_factor, is_missing
from bayesbin.errors import BayesbinError

MOST_LEVELS = 50
_FEW_VALUES = 5  # numbers with no more are treated as levels
_HEAP = 0.2  # the share of people with one value, above which no plain scale can be normal
_ROWS_TO_JUDGE = 2000


@dataclass(frozen=True, eq=False)
class Variable:
    """Only values that someone had are imputed, so they are valid in any term of the formula."""

    name: str
    values: Column  # distinct
    donors: Array  # for each of the values, a row that has it
    codes: Array  # each row's place among the values, or -1
    features: Array  # by feature and value: a continuous variable's score, or dummies
    edges: Array | None = None  # between the scores of neighbouring values; None for levels
    is_heaped: bool = False  # so that a score stands for a wide stretch of its scale

    @classmethod
    def of(cls, name: str, column: Column, as_levels: bool, predictors: Array) -> "Variable":
        """`predictors`, by feature and row, help to choose a continuous variable's scale."""
        (seen,) = np.nonzero(~is_missing(column))
        plain = column.codes if is_factor(column) else column
        _, first, place, counts = np.unique(plain[seen], True, True, True)
        codes, donors = np.full(len(column), -1), seen[first]
        codes[seen] = place
        values, shares = column[donors], counts / len(seen)
        if as_levels or is_factor(column) or len(first) <= _FEW_VALUES:
            if len(first) > MOST_LEVELS:
                raise BayesbinError(
                    f"'{name}' has {len(first):,} levels, and imputation takes up to "
                    f"{MOST_LEVELS}. Merge its rare levels, or leave it out."
                )
            dummies = np.eye(len(first)) - shares[:, None]
            return cls(name, values, donors, codes, np.delete(dummies, shares.argmax(), axis=0))
        is_heaped = bool(shares.max() > _HEAP)
        below = shares.cumsum()
        scores, edges = special.ndtri(below - shares / 2), special.ndtri(below[:-1])
        if not is_heaped:
            some = slice(None, None, len(seen) // _ROWS_TO_JUDGE + 1)
            plain = _plain_scale(values, scores, place[some], predictors[:, seen[some]].T)
            if plain is not None:
                centred = plain - shares @ plain
                scores = centred / np.sqrt(shares @ centred**2)
                edges = (scores[1:] + scores[:-1]) / 2
        return cls(name, values, donors, codes, scores[None], edges, is_heaped)

    @property
    def gaps(self) -> Array:
        return np.flatnonzero(self.codes < 0)

    @property
    def has_levels(self) -> bool:
        return self.edges is None


def _plain_scale(values: Array, ranked: Array, codes: Array, predictors: Array) -> Array | None:
    """The values or their logs, unless normal scores of their ranks give more normal residuals."""
    scales = np.array([ranked, values, *([np.log(values)] if values[0] > 0 else [])])
    targets = scales[:, codes].T
    residuals = targets - predictors @ np.linalg.lstsq(predictors, targets)[0]
    expected = special.ndtri((np.arange(len(codes)) + 0.5) / len(codes))
    misfit = 1 - np.corrcoef(expected, np.sort(residuals.T))[0, 1:] ** 2  # Shapiro and Francia's
    best = 1 + misfit[1:].argmin()
    # Ranks flatter themselves, since their own distribution is normal by construction.
    return scales[best] if misfit[best] < misfit[0] + 0.005 + 3 / len(codes) else None

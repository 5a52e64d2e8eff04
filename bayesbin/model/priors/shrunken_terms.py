"""The combinations of a term's coefficients that `Shrinkage` and `Horseshoe` act on.

Every column in a product is centred first. So an interaction is shrunk about the average effects,
and a main effect is its average over the interactions. The combinations are then whitened, which
leaves nothing that depends on a reference level, an origin or a unit.
"""

from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.blocks import numerical_work
from bayesbin.errors import BayesbinError, listing
from bayesbin.model.data import ModelData
from bayesbin.model.indicators import is_two_valued
from bayesbin.priors.hierarchical import HierarchicalPrior, Horseshoe, Shrinkage


@dataclass(frozen=True, eq=False)
class ShrunkenTerm:
    term: str
    shared_by: tuple[str, ...]  # the terms that the prior was given to
    prior: HierarchicalPrior
    width: float  # as in `ScalePrior`
    rows: Array  # exchangeable combinations, in the family's unit
    directions: Array  # span the changes of the term that leave the other centred terms alone


@numerical_work()
def shrunken_terms(
    data: ModelData, terms: tuple[str, ...], prior: HierarchicalPrior
) -> list[ShrunkenTerm]:
    design, likelihood = data.design, data.likelihood
    places = [[design.names.index(name) for name in design.terms[term]] for term in terms]
    _require_enough(data, terms, prior)
    centring = _Centring(data)
    unit = data.family.unit(likelihood.observed)
    roots = [np.linalg.cholesky(centring.precision(own)) / unit for own in places]
    rows = [root.T @ centring.rows(own) for own, root in zip(places, roots, strict=True)]
    directions = [centring.directions(own) for own in places]
    if isinstance(prior, Horseshoe):
        # Piironen and Vehtari's odds times sigma / sqrt(n), which is a contrast's standard error.
        nonzero = prior.nonzero or max(len(terms) / 10, 1)
        errors = [
            _standard_error(data, np.linalg.solve(root, some))
            for root, some in zip(roots, directions, strict=True)
        ]
        width = nonzero / (len(terms) - nonzero) * float(np.median(errors))
    else:
        assert isinstance(prior, Shrinkage)
        width = prior.scale
    parts = zip(terms, rows, directions, strict=True)
    return [ShrunkenTerm(term, terms, prior, width, *arrays) for term, *arrays in parts]


def _require_enough(data: ModelData, terms: tuple[str, ...], prior: HierarchicalPrior) -> None:
    kind = type(prior).__name__
    if not data.design.has_intercept:
        raise BayesbinError(f"{kind} needs an intercept to shrink towards. Drop the 0 or the -1.")
    if sum(len(data.design.terms[term]) for term in terms) < 2:
        raise BayesbinError(
            f"{kind} cannot learn a scale from the one coefficient of {listing(terms)}. Give it a "
            "tuple of terms as its key, or use a bb.Normal."
        )
    if isinstance(prior, Horseshoe) and len(terms) < 2:
        raise BayesbinError(
            f"Horseshoe tells whole terms apart, and {listing(terms)} is only one. Give it a tuple "
            "of terms as its key, or use bb.Shrinkage()."
        )
    if isinstance(prior, Horseshoe) and (prior.nonzero or 0) >= len(terms):
        raise BayesbinError(f"{prior} has only {len(terms)} terms. Give a smaller nonzero=.")


def _standard_error(data: ModelData, directions: Array) -> float:
    """Of a typical step along one of these, if everyone had the overall outcome."""
    likelihood, start = data.likelihood, data.log_likelihood().without_groups().start()
    matrix = likelihood.rows.matrix
    eta = matrix @ start[: matrix.shape[1]] + likelihood.rows.offset
    weights = likelihood.people * likelihood.family_at(start).information(eta)
    moves = matrix[:, 1:] @ (directions * data.scaling.spread)[:, 1:].T
    return float((weights @ moves**2).mean() ** -0.5)


class _Centring:
    """Between the design's columns and the products of centred columns, which span the same."""

    def __init__(self, data: ModelData) -> None:
        self._data, self._columns = data, data.design.factors_of_columns
        self._pieces = [frozenset(column.items()) for column in self._columns]
        self._place = {pieces: place for place, pieces in enumerate(self._pieces)}
        self._matrix, self._means = data.distinct_rows.matrix, data.mean_row()
        self._values = data.design.factor_values(data.distinct_columns)

    def _margins(self, place: int) -> dict[int, tuple[float, int]]:
        """For each column within this one, the product of the other means, and their number."""
        pieces = self._pieces[place]
        parts = [frozenset(c) for n in range(len(pieces) + 1) for c in combinations(pieces, n)]
        if not all(part in self._place for part in parts):
            design = self._data.design
            term = next(t for t, names in design.terms.items() if design.names[place] in names)
            raise BayesbinError(
                f"'{term}' lacks a term of lower order, so a learnt scale would shrink an average "
                f"effect or depend on a reference level. Write {term.replace(':', ' * ')}."
            )
        means = {piece: self._means[self._place[frozenset([piece])]] for piece in pieces}
        return {
            self._place[part]: (prod(means[p] for p in sorted(pieces - part)), len(pieces - part))
            for part in parts
        }

    def rows(self, places: list[int]) -> Array:
        """The centred columns' coefficients, from the design's."""
        rows, words = np.zeros((len(places), len(self._columns))), self._columns[places[0]].keys()
        for wider, column in enumerate(self._columns):
            if words <= column.keys():
                margins = self._margins(wider)
                rows[:, wider] = [margins.get(place, (0, 0))[0] for place in places]
        return rows

    def directions(self, places: list[int]) -> Array:
        """The centred columns, as sums of the design's."""
        directions = np.zeros((len(places), len(self._columns)))
        for direction, place in zip(directions, places, strict=True):
            for margin, (means, count) in self._margins(place).items():
                direction[margin] = (-1) ** count * means
        return directions

    def precision(self, places: list[int]) -> Array:
        """Of one term's coefficients, when each contrast has an SD of 1."""
        self._margins(places[0])
        precision = np.ones((len(places),) * 2)
        for word in self._columns[places[0]]:
            main = {c[word]: j for j, c in enumerate(self._columns) if c.keys() == {word}}
            among = [list(main).index(self._columns[place][word]) for place in places]
            precision *= self._main_precision(word, list(main.values()))[np.ix_(among, among)]
        return precision

    def _main_precision(self, word: str, places: list[int]) -> Array:
        columns, shares = self._matrix[:, places], self._data.bulk.shares
        if self._values[word].dtype.kind == "i":  # independent levels, the reference among them
            return 2 * (np.eye(len(places)) - 1 / (len(places) + 1))
        if len(places) == 1 and is_two_valued(columns[:, 0]):
            return np.ptp(columns, keepdims=True) ** 2
        # Two SDs are the step of a yes/no column that splits people evenly.
        return 4 * gram(columns - shares @ columns, shares)

"""The combinations of a term's coefficients that `Shrinkage` and `Horseshoe` act on.

Every column in a product is centred first. So an interaction is shrunk about the average effects,
and a main effect is its average over the interactions. The combinations are then whitened, which
leaves nothing that depends on a reference level, an origin or a unit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.newton import solve
from bayesbin.errors import BayesbinError, listing
from bayesbin.inference.density import LogPosterior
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

    @property
    def has_local_rows(self) -> bool:
        """Whether each row has a scale of its own, as under a horseshoe on this term alone."""
        return isinstance(self.prior, Horseshoe) and len(self.shared_by) == 1


@numerical_work()
def shrunken_terms(
    data: ModelData,
    terms: tuple[str, ...],
    prior: HierarchicalPrior,
    wide: Callable[[], LogPosterior],
) -> list[ShrunkenTerm]:
    """`wide` gives the posterior under the default priors."""
    design, likelihood = data.design, data.likelihood
    places = [[design.names.index(name) for name in design.terms[term]] for term in terms]
    _require_enough(data, terms, prior)
    centring = _Centring(data)
    unit = data.family.unit(likelihood.observed)
    roots = [np.linalg.cholesky(centring.precision(own)) / unit for own in places]
    count = len(terms)
    if isinstance(prior, Horseshoe) and count == 1:
        roots, count = [centring.sparse_contrasts(places[0], wide()).T / unit], len(places[0])
    rows = [root.T @ centring.rows(own) for own, root in zip(places, roots, strict=True)]
    directions = [centring.directions(own) for own in places]
    if isinstance(prior, Horseshoe):
        # Piironen and Vehtari's odds times sigma / sqrt(n), which is a contrast's standard error.
        nonzero = prior.nonzero or max(count / 10, 1)
        errors = [
            _standard_error(data, np.linalg.solve(root, some))
            for root, some in zip(roots, directions, strict=True)
        ]
        width = nonzero / (count - nonzero) * float(np.median(errors))
    else:
        assert isinstance(prior, Shrinkage)
        width = prior.scale
    parts = zip(terms, rows, directions, strict=True)
    return [ShrunkenTerm(term, terms, prior, width, *arrays) for term, *arrays in parts]


def _require_enough(data: ModelData, terms: tuple[str, ...], prior: HierarchicalPrior) -> None:
    kind = type(prior).__name__
    if not data.design.has_intercept:
        raise BayesbinError(f"{kind} needs an intercept to shrink towards. Drop the 0 or the -1.")
    if (size := sum(len(data.design.terms[term]) for term in terms)) < 2:
        raise BayesbinError(
            f"{kind} cannot learn a scale from the one coefficient of {listing(terms)}. Give it a "
            "tuple of terms as its key, or use a bb.Normal."
        )
    count, noun = (size, "coefficients") if len(terms) == 1 else (len(terms), "terms")
    if isinstance(prior, Horseshoe) and (prior.nonzero or 0) >= count:
        raise BayesbinError(f"{prior} has only {count} {noun}. Give a smaller nonzero=.")


def _standard_error(data: ModelData, directions: Array) -> float:
    """Of a typical step along one of these, if everyone had the overall outcome."""
    likelihood, start = data.likelihood, data.log_likelihood().without_groups().start()
    matrix = likelihood.rows.matrix
    eta = matrix @ start[: matrix.shape[1]] + likelihood.rows.offset
    weights = likelihood.people * likelihood.family_at(start).information(eta)
    moves = matrix[:, 1:] @ (directions * data.scaling.spread)[:, 1:].T
    return float((weights @ moves**2).mean() ** -0.5)


def _against(level: int, steps: int) -> Array:
    """From a factor's steps up from its reference, to those from another level."""
    levels = np.eye(steps + 1)[:, 1:]
    return np.delete(levels - levels[level], level, axis=0)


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
        words = self._columns[places[0]]
        return self._crossed(places, {word: self._main_precision(word) for word in words})

    def sparse_contrasts(self, places: list[int], wide: LogPosterior) -> Array:
        """In rows, contrasts of one term's centred coefficients of which most may be 0.

        Each level is set against the factor's most typical one. Against the reference, every
        contrast would be large whenever the reference is the level that differs.
        """
        wide, spread = wide.without_groups(), self._data.scaling.spread
        optimum = wide.optimum(wide.prior, wide.start(), 1e-6)
        rows = np.pad(self.rows(places) / spread, ((0, 0), (0, wide.size - len(spread))))
        estimate = rows @ optimum.theta
        square = np.outer(estimate, estimate) + rows @ solve(optimum.curvature, rows.T)
        chosen = {word: np.eye(len(self._main(word))) for word in self._columns[places[0]]}

        def total_size(word: str, level: int) -> float:
            contrasts = self._crossed(places, chosen | {word: _against(level, len(chosen[word]))})
            return np.sqrt((contrasts @ square * contrasts).sum(axis=1)).sum()

        for word in (word for word in chosen if self._values[word].dtype.kind == "i"):
            typical = min(range(len(chosen[word]) + 1), key=partial(total_size, word))
            chosen[word] = _against(typical, len(chosen[word]))
        sds = np.sqrt(np.linalg.inv(self.precision(places)).diagonal())
        return self._crossed(places, chosen) / sds[:, None]

    def _main(self, word: str) -> dict[Any, int]:
        """The places of a factor's own columns."""
        return {c[word]: j for j, c in enumerate(self._columns) if c.keys() == {word}}

    def _crossed(self, places: list[int], matrices: dict[str, Array]) -> Array:
        """The Kronecker product of a matrix for each factor, in the order of a term's columns."""
        product = np.ones((len(places),) * 2)
        for word, matrix in matrices.items():
            among = list(
                map(list(self._main(word)).index, (self._columns[j][word] for j in places))
            )
            product *= matrix[np.ix_(among, among)]
        return product

    def _main_precision(self, word: str) -> Array:
        places = list(self._main(word).values())
        columns, shares = self._matrix[:, places], self._data.bulk.shares
        if self._values[word].dtype.kind == "i":  # independent levels, the reference among them
            return 2 * (np.eye(len(places)) - 1 / (len(places) + 1))
        if len(places) == 1 and is_two_valued(columns[:, 0]):
            return np.ptp(columns, keepdims=True) ** 2
        # Two SDs are the step of a yes/no column that splits people evenly.
        return 4 * gram(columns - shares @ columns, shares)

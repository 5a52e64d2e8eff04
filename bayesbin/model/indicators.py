"""The default prior of yes/no columns, factors and their products.

Every level and every cell, the references included, adds an independent standard normal effect.
Columns and cells are both written as polynomials in the levels' indicators. So the prior does not
depend on the reference or on how the formula codes its terms, and an empty cell has one too.
"""

from collections import defaultdict
from functools import reduce
from itertools import combinations, product
from math import prod

import numpy as np
from scipy import linalg

from bayesbin._numerics.arrays import Array

type Monomial = frozenset[tuple[str, int]]  # a product of indicators, each a factor and its level
type IndicatorSum = dict[Monomial, float]

_ONE: Monomial = frozenset()


def is_two_valued(values: Array) -> bool:
    if values.ndim > 1 or len(set(values[:16].tolist())) > 2:
        return False
    low, high = values.min(), values.max()
    return bool(low < high and ((values == low) | (values == high)).all())


class Indicators:
    """The columns among `columns` that only tell levels apart.

    Each column maps the factors that multiply into it to their level. `values` holds each factor's
    level codes, as integers, or its numbers.
    """

    def __init__(self, columns: list[dict[str, int]], values: dict[str, Array]) -> None:
        used = {word: values[word] for column in columns for word in column}
        self._codes = {word: v for word, v in used.items() if v.dtype.kind == "i"}
        self._levels = {word: max(int(v.max()) + 1, 2) for word, v in self._codes.items()}
        self._numbers = {w: v for w, v in used.items() if w not in self._codes and is_two_valued(v)}
        self._is_high = {word: v == v.max() for word, v in self._numbers.items()}
        self._level_of = {word: (word, 1) for word in self._numbers}
        self._factors_of: dict[str, list[tuple[str, int]]] = {}  # of a product made beforehand
        if self._numbers and len(self._numbers) + len(self._codes) > 1:
            self._recognise_ready_made(columns)
        known = {*self._codes, *self._numbers}
        self.is_indicator = np.array([set(column) <= known for column in columns], dtype=bool)
        self._columns = [
            reduce(_times, (self._polynomial(*piece) for piece in column.items()), {_ONE: 1.0})
            for column in columns
            if set(column) <= known
        ]

    @property
    def splits(self) -> list[Array]:
        """For each yes/no variable, who has its second value."""
        alone = [w for w, (factor, _) in self._level_of.items() if self._levels.get(factor, 2) == 2]
        pairs = [codes == 1 for word, codes in self._codes.items() if self._levels[word] == 2]
        return [self._is_high[word] for word in alone] + pairs

    def holding(self, is_member: Array) -> Array:
        """Who shares every level that all the members share."""
        first, shared = is_member.argmax(), np.ones(len(is_member), dtype=bool)
        for values in (*self._codes.values(), *self._is_high.values()):
            if (values[is_member] == values[first]).all():
                shared &= values == values[first]
        return shared

    def _recognise_ready_made(self, columns: list[dict[str, int]]) -> None:
        """Find products, and dummies that exclude each other, among the yes/no numbers."""
        bits = {word: _as_bits(is_high) for word, is_high in self._is_high.items()}
        for word, own in bits.items():
            first = self._is_high[word].argmax()
            wider = {(other, 1): b for other, b in bits.items()} | {
                (other, int(c[first])): _as_bits(c == c[first]) for other, c in self._codes.items()
            }
            holding = [piece for piece, b in wider.items() if b & own == own != b]
            pairs = (p for p in combinations(holding, 2) if wider[p[0]] & wider[p[1]] == own)
            if pair := next(pairs, None):
                self._factors_of[word] = list(pair)
                del self._level_of[word]
        crossed = {pair for column in columns for pair in product(column, repeat=2)}
        sets: list[list[str]] = []
        for word in self._level_of:
            # A rare dummy can miss another column by chance, and its kin are written beside it.
            for dummies in reversed(sets):
                if not any(bits[word] & bits[d] or (word, d) in crossed for d in dummies):
                    dummies.append(word)
                    break
            else:
                sets.append([word])
        for dummies in sets:
            self._levels[dummies[0]] = len(dummies) + 1
            self._level_of |= {word: (dummies[0], j) for j, word in enumerate(dummies, 1)}

    def _level(self, factor: str, level: int) -> IndicatorSum:
        if level:
            return {frozenset([(factor, level)]): 1.0}
        others = range(1, self._levels.get(factor, 2))
        return {_ONE: 1.0} | {frozenset([(factor, j)]): -1.0 for j in others}

    def _indicator(self, word: str, level: int) -> IndicatorSum:
        if word in self._factors_of:
            return _times(*(self._indicator(*piece) for piece in self._factors_of[word]))
        return self._level(*self._level_of.get(word, (word, level)))

    def _polynomial(self, word: str, level: int) -> IndicatorSum:
        indicator = self._indicator(word, level)
        if word in self._codes:
            return indicator
        low, high = self._numbers[word].min(), self._numbers[word].max()
        stepped = {monomial: (high - low) * weight for monomial, weight in indicator.items()}
        return stepped | ({_ONE: stepped.get(_ONE, 0) + low} if low else {})

    def _cells(self) -> list[IndicatorSum]:
        """Of every term and its margins. A yes/no variable counts as one step, not two levels."""
        terms = {tuple(sorted({f for m in column for f, _ in m})) for column in self._columns}
        margins = {m for t in terms for size in range(len(t)) for m in combinations(t, size + 1)}
        cells = []
        for margin in sorted(margins):
            counts = [self._levels.get(factor, 2) for factor in margin]
            choices = [range(count) if count > 2 else [1] for count in counts]
            if prod(map(len, choices)) <= 4 * len(self._columns) + 16:
                cells += [reduce(_times, map(self._level, margin, c)) for c in product(*choices)]
        return cells

    def root(self, is_centred: bool) -> Array:
        """The indicator columns' coefficients are this matrix times independent standard normals.

        With `is_centred`, an intercept takes up whatever is the same for everyone.
        """
        ignored = {_ONE} if is_centred else set()
        monomials = list(dict.fromkeys(m for c in self._columns for m in c if m not in ignored))
        place = {monomial: index for index, monomial in enumerate(monomials)}

        def as_matrix(polynomials: list[IndicatorSum]) -> Array:
            matrix = np.zeros((len(place), len(polynomials)))
            for j, polynomial in enumerate(polynomials):
                for monomial in polynomial.keys() - ignored:
                    matrix[place[monomial], j] = polynomial[monomial]
            return matrix

        columns = as_matrix(self._columns)
        cells = as_matrix([c for c in self._cells() if c.keys() - ignored <= place.keys()])
        # Each column in units of its step, which is the weight of its longest product.
        longest = (max(column, key=len, default=_ONE) for column in self._columns)
        steps = np.abs([c.get(m) or 1 for c, m in zip(self._columns, longest, strict=True)])
        found, _, rank, _ = np.linalg.lstsq(columns / steps, cells)
        is_spanned = np.abs(columns / steps @ found - cells).max(axis=0, initial=0) < 1e-6
        found = np.round(found[:, is_spanned], 11)
        if rank < len(steps) or not is_spanned.all() or found.shape[1] < len(steps):
            found = np.hstack([found, linalg.null_space(found.T)])
        return found / steps[:, None]


def _times(first: IndicatorSum, second: IndicatorSum) -> IndicatorSum:
    total: IndicatorSum = defaultdict(float)
    for (a, x), (b, y) in product(first.items(), second.items()):
        # Nobody has two levels of one factor.
        if len({factor for factor, _ in a | b}) == len(a | b):
            total[a | b] += x * y
    return {monomial: weight for monomial, weight in total.items() if weight}


def _as_bits(flags: Array) -> int:
    """A set of rows as one integer, on which comparing every pair of sets is quick."""
    return int.from_bytes(np.packbits(flags).tobytes())

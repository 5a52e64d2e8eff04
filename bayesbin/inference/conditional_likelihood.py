"""The conditional likelihood of matched sets: the chance of who is a case, given how many are.

A set's denominator sums over every choice of that many cases. With one case that is a softmax.
With more, give the set any intercept: the sum is then known from the chance that independent
outcomes add up to that number, which their characteristic function gives at a few frequencies.
The work grows with the set's rows, not with their square as in the usual recursion.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, gram
from bayesbin._numerics.blocks import BLOCK_CELLS, each, slices
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.families import Family
from bayesbin.inference.likelihood import Likelihood

_BLOCK_ROWS = 1024
_NEGLIGIBLE = 1e-14
_MOST_PAIRS = 200_000


@dataclass(frozen=True, eq=False)
class _Sets:
    """Sets of about one size, by row and then set. Rows without people pad the smaller ones."""

    rows: DesignMatrix
    people: Array  # by row, set and a last axis for the draws
    cases: Array

    def eta(self, theta: Array) -> Array:
        eta = self.rows.matrix @ theta.T + self.rows.offset[:, None]
        return eta.reshape(*self.people.shape[:2], -1)

    def log_denominator(self, theta: Array) -> Array:
        eta = self.eta(theta)
        top = eta.max(axis=0)
        return (top + np.log((self.people * np.exp(eta - top)).sum(axis=0))).sum(axis=0)

    def expected_cases(self, theta: Array) -> Array:
        """By row, set and draw."""
        eta = self.eta(theta)
        shares = self.people * np.exp(eta - eta.max(axis=0))
        return shares / shares.sum(axis=0)

    def _summed(self, by_row: Array) -> Array:
        """For each set, its design rows times these numbers."""
        matrix = self.rows.matrix.reshape(*self.people.shape[:2], -1)
        return (by_row * matrix).sum(axis=0)

    def information(self, theta: Array) -> Array:
        expected = self.expected_cases(theta[None])
        mean = self._summed(expected)
        return gram(self.rows.matrix, expected.ravel()) - mean.T @ mean


class _SetsOfManyCases(_Sets):
    @cached_property
    def _frequencies(self) -> int:
        """Counts that differ by a multiple of this are confused, and have no chance to speak of."""
        size = self.people.sum(axis=0)
        variance = self.cases * (1 - self.cases / size)
        reach = np.minimum(np.maximum(self.cases, size - self.cases), 8 * np.sqrt(variance) + 22)
        return int(reach.max() + 1) // 2 * 2 + 1  # odd, as a factor can vanish at half a turn

    def _tilted(self, theta: Array) -> tuple[Array, Array, Array]:
        """Eta, intercepts under which about the right number are cases, and the risks there."""
        eta, even = self.eta(theta), special.logit(self.cases / self.people.sum(axis=0))
        low, high = even - eta.max(axis=0), even - eta.min(axis=0)
        intercept = np.clip(even, low, high)
        for _ in range(100):
            risk = special.expit(eta + intercept)
            excess = (self.people * risk).sum(axis=0) - self.cases
            variance = (self.people * risk * (1 - risk)).sum(axis=0) + 1e-300
            if not (is_off := excess**2 > 0.25 + variance).any():
                break
            low, high = np.where(excess < 0, intercept, low), np.where(excess > 0, intercept, high)
            step = intercept - excess / variance
            step = np.where((low < step) & (step < high), step, (low + high) / 2)
            intercept = np.where(is_off, step, intercept)
        return eta, intercept, risk

    def _waves(self, risk: Array) -> Iterator[tuple[Array, complex, Array]]:
        """By frequency: each set's part of the chance of its cases, the turn, and rows' factors."""
        count, are_single = self._frequencies, self.people.max() == 1
        risk = risk * (self.people > 0)
        for k in range(count // 2 + 1):
            turn = np.exp(2j * np.pi * k / count)
            factors = 1 + risk * (turn - 1)
            wave = (factors if are_single else factors**self.people).prod(axis=0)
            yield wave * turn**-self.cases * (2 if k else 1) / count, turn, factors
            if np.abs(wave).max() < _NEGLIGIBLE:  # and it only falls from here
                break

    def log_denominator(self, theta: Array) -> Array:
        eta, intercept, risk = self._tilted(theta)
        chance = sum(wave.real for wave, _, _ in self._waves(risk))
        everything = (self.people * NUMPY.softplus(eta + intercept)).sum(axis=0)
        return (np.log(chance) + everything - self.cases * intercept).sum(axis=0)

    def _mixture(self, theta: Array) -> Iterator[tuple[Array, Array]]:
        """Given the count, outcomes are a mixture of independent ones with complex risks."""
        risk = self._tilted(theta)[2]
        chance = sum(wave.real for wave, _, _ in self._waves(risk))
        for wave, turn, factors in self._waves(risk):
            yield wave / chance, risk * turn / factors

    def expected_cases(self, theta: Array) -> Array:
        return self.people * sum((share * risk).real for share, risk in self._mixture(theta))

    def information(self, theta: Array) -> Array:
        mean, matrix = self._summed(self.expected_cases(theta[None])), self.rows.matrix
        total = np.zeros((len(theta), len(theta)))
        for share, risk in self._mixture(theta[None]):
            apart = self._summed(self.people * risk) - mean
            within = (share * self.people * risk * (1 - risk)).real.ravel()
            total += ((share * apart).T @ apart).real + (matrix.T * within) @ matrix
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionalLikelihood(Likelihood):
    """The rows are sorted by set, and centred within it, which changes nothing."""

    sets: Array = field(repr=False)
    power: float = 1.0
    is_sum_over_rows = False

    @classmethod
    def of(
        cls, family: Family, rows: DesignMatrix, events: Array, people: Array, sets: Array
    ) -> "ConditionalLikelihood":
        """Rows whose set is -1 are left out."""
        order = np.lexsort([events, people, *rows.columns, sets])[(sets < 0).sum() :]
        rows, events, people, sets = rows[order], events[order], people[order], sets[order]

        def centred(x: Array) -> Array:
            return x - (np.bincount(sets, people * x) / np.bincount(sets, people))[sets]

        rows = DesignMatrix(np.array([*map(centred, rows.matrix.T)]).T, centred(rows.offset))
        return cls(family, rows, events, people, sets=sets)

    @cached_property
    def _turned(self) -> tuple[DesignMatrix, Array]:
        """Rows and events, with cases and controls swapped in sets that have fewer controls."""
        is_swapped = (np.bincount(self.sets, 2 * self.events - self.people) > 0)[self.sets]
        events = np.where(is_swapped, self.people - self.events, self.events)
        return self.rows.affine(1.0 - 2 * is_swapped), events

    @cached_property
    def _numerator(self) -> tuple[Array, float]:
        rows, events = self._turned
        return events @ rows.matrix, events @ rows.offset

    @cached_property
    def _batches(self) -> list[_Sets]:
        (rows, events), lengths = self._turned, np.bincount(self.sets)
        cases, starts, batches = np.bincount(self.sets, events), lengths.cumsum() - lengths, []
        kinds = 2 * np.ceil(np.log(lengths) / np.log(1.3)) + (cases > 1)
        for kind in np.unique(kinds):
            (alike,) = np.nonzero(kinds == kind)
            places = np.arange(lengths[alike].max())[:, None]
            for block in slices(len(alike), max(_BLOCK_ROWS // len(places), 1)):
                some = alike[block]
                chosen = starts[some] + np.minimum(places, lengths[some] - 1)
                people = (self.people[chosen] * (places < lengths[some]))[..., None]
                make = _SetsOfManyCases if kind % 2 else _Sets
                batches.append(make(rows[chosen.ravel()], people, cases[some, None]))
        return batches

    def tempered(self, power: float) -> "ConditionalLikelihood":
        return self if power == 1 else replace(self, power=self.power * power)

    def at(self, theta: Array) -> float:
        return self.precisely_at_each(theta[None]).item()

    def precisely_at_each(self, theta: Array, precision: type = np.float64) -> Array:
        def of_batch(sets: _Sets) -> Array:
            spans = slices(len(theta), max(BLOCK_CELLS // len(sets.rows), 1))
            return np.concatenate([[], *(sets.log_denominator(theta[span]) for span in spans)])

        below = each(of_batch, self._batches, cells=len(theta) * len(self.rows), label="Sampling")
        return self.power * (theta @ self._numerator[0] + self._numerator[1] - sum(below))

    def rough_gradients(self, theta: Array) -> Array:
        expected = sum(
            sets.expected_cases(theta).reshape(-1, len(theta)).T @ sets.rows.matrix
            for sets in self._batches
        )
        return self.power * (self._numerator[0] - expected)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        return self.rough_gradients(theta[None])[0], self.expected_information(theta)

    def expected_information(self, theta: Array) -> Array:
        return self.power * np.sum([sets.information(theta) for sets in self._batches], axis=0)

    @cached_property
    def limiting(self) -> Likelihood:
        """Each case against each control of its set: it never falls if none of these does.

        In very large sets, each person meets only some of the others.
        """
        sides = np.flatnonzero(self.events), np.flatnonzero(self.people - self.events)
        most = max(_MOST_PAIRS // len(self.rows), 8)
        differences = []
        for sign, own, others in ((1, *sides), (-1, *sides[::-1])):
            lengths = np.bincount(self.sets[others])
            starts, sets = lengths.cumsum() - lengths, self.sets[own]
            for turn in range(min(int(lengths.max()), most)):
                (meeting,) = np.nonzero(lengths[sets] > turn)
                met = starts[sets[meeting]] + (meeting + turn) % lengths[sets[meeting]]
                gaps = self.rows.matrix[own[meeting]] - self.rows.matrix[others[met]]
                differences.append(sign * gaps)
            if lengths.max() <= most:
                break
        ones = np.ones(sum(map(len, differences)))
        return Likelihood(self.family, DesignMatrix(np.vstack(differences), 0 * ones), ones, ones)

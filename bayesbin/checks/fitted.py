"""A fit's fitted values and its weighted least-squares form, which most checks are read from."""

from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import splu

from bayesbin._numerics.arrays import NUMPY, Array, distinct_rows
from bayesbin._numerics.draws import from_draws, stand_ins
from bayesbin.checks.people import require_fit
from bayesbin.model import Fit
from bayesbin.model.people import People

_REDUNDANT = 1e-9


class Fitted:
    """Arrays with one value for each entry of `people`."""

    def __init__(self, fit: Fit) -> None:
        self.spec, self.people = fit.spec, People.of(fit.spec)
        self._points = fit.solution.coefficients.held
        # Valid risks are a convex region, so the draws' mean lies within it.
        self.centre = self._points.mean(axis=0)
        self.family = self.spec.data.likelihood.family_at(self.centre)
        self.rows = self.spec.data.rows[self.people.row]
        self.eta = self.rows.eta(self.centre)
        self.central_mean = self.family.link.inverse(self.eta, NUMPY)

    @cached_property
    def mean(self) -> Array:
        """The predicted risk or mean: averaged over a posterior's draws, or at the maximum."""
        first, place = distinct_rows(self.rows.columns, len(self.rows))
        rows, link = self.rows[first], self.family.link
        mean = link.inverse(stand_ins(rows, self._points)[:2], NUMPY).mean(axis=0)

        def averaged(block: Array, points: Array) -> Array:
            return link.inverse(rows[block].eta(points), NUMPY).mean(axis=0)

        rest = np.flatnonzero(np.isnan(mean))
        for block, found in from_draws(averaged, rest, self._points, "Predicting"):
            mean[block] = found
        return mean[place]

    @cached_property
    def fixed_eta(self) -> Array:
        """Without the groups' effects, whose shrinkage ties them to the residuals in any model."""
        return replace(self.rows, groups=()).eta(self.centre)

    @cached_property
    def log_time(self) -> Array | float:
        """Follow-up often ends at the event, so people must be sorted by rate and not by count."""
        return self.rows.offset if self.spec.data.gives_rates else 0.0

    @cached_property
    def matrix(self) -> Array:
        """The design with standardised columns."""
        return self.spec.scaling.rows(self.rows).matrix

    @cached_property
    def _slope(self) -> Array:
        return np.exp(self.family.link.log_slope(self.eta))

    @cached_property
    def variance(self) -> Array:
        """Of one person's outcome, as the score tests take it."""
        variance = self.family.variance(self.central_mean)
        # Beside a boundary, one person would otherwise outweigh all the rest. A larger variance
        # keeps the tests valid, and only makes them more cautious.
        floor = 0.2 if self.family.link.bounded else 1e-12
        return np.maximum(variance, floor * self.people.mean(variance) + 1e-300)

    @cached_property
    def _root_weights(self) -> Array:
        return self._slope * np.sqrt(self.people.count / self.variance)

    @cached_property
    def _groups(self) -> tuple[sparse.csc_array, Array]:
        """The weighted design of the groups' effects, and each effect's prior precision."""
        layout, length = self.spec.design.layout, len(self.rows)
        precision = np.concatenate(
            [
                np.repeat(1 / np.exp(2 * self._points[:, place]).mean(), len(effects))
                for term in layout.terms
                for place, effects in zip(term.log_sd, term.effects, strict=True)
            ]
        )
        places, loadings = map(np.concatenate, zip(*self.rows.groups, strict=True))
        entries = np.tile(np.arange(length), len(self.rows.groups))
        values = loadings * self._root_weights[entries], (entries, places - layout.with_priors)
        return sparse.csc_array(values, shape=(length, len(precision))), precision

    def _products(self, weighted: Array) -> Array:
        """The columns' inner products, less what the groups' effects would absorb."""
        products = weighted.T @ weighted
        if not self.rows.groups:
            return products
        design, precision = self._groups
        crossed = design.T @ weighted
        system = sparse.csc_array(design.T @ design + sparse.diags_array(precision))
        return products - crossed.T @ splu(system).solve(crossed)

    def information(self, columns: Array) -> Array:
        """About the coefficients that these columns would have."""
        return self._products(columns * self._root_weights[:, None])

    def score_test(self, added: Array) -> tuple[float, int, float]:
        """Rao's chi-squared statistic, its degrees of freedom and p-value, for adding columns.

        The model's own columns are projected out, so the test holds at a posterior's centre too.
        """
        residual = (self.people.outcome - self.central_mean) / np.sqrt(self.variance)
        of_groups = sum(self.centre[place] * loading for place, loading in self.rows.groups)
        working = residual * np.sqrt(self.people.count) + of_groups * self._root_weights
        columns = np.column_stack([self.matrix, added]) * self._root_weights[:, None]
        columns /= np.linalg.norm(columns, axis=0) + 1e-300
        products = self._products(np.column_stack([columns, working]))

        def explained(size: int) -> tuple[float, int]:
            whitening = inverse_root(products[:size, :size])
            return ((products[-1, :size] @ whitening) ** 2).sum(), whitening.shape[1]

        (before, rank), (after, new_rank) = map(
            explained, (self.matrix.shape[1], len(products) - 1)
        )
        if new_rank <= rank:
            return np.nan, 0, np.nan
        statistic = max(after - before, 0)
        return statistic, new_rank - rank, float(special.chdtrc(new_rank - rank, statistic))

    @property
    def evidence(self) -> float:
        """Roughly the number of events, or of people for a continuous outcome."""
        if self.family.outcome == "continuous":
            return self.people.total
        return min(float(self.people.count @ self.family.variance(self.mean)), self.people.total)


def inverse_root(products: Array) -> Array:
    """Columns that whiten a matrix of inner products, leaving out its redundant directions."""
    values, vectors = np.linalg.eigh(products)
    kept = values > _REDUNDANT * values.max(initial=0)
    return vectors[:, kept] / np.sqrt(values[kept])


_KNOWN: WeakKeyDictionary[Fit, Fitted] = WeakKeyDictionary()


def fitted(fit: Fit) -> Fitted:
    """Worked out once for each fit, and kept as long as the fit is."""
    if require_fit(fit) not in _KNOWN:
        _KNOWN[fit] = Fitted(fit)
    return _KNOWN[fit]

"""A posterior on bare arrays: the one definition of the density that every sampler uses."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor, distinct_rows
from bayesbin._numerics.design_matrix import DesignMatrix, take_rows
from bayesbin._numerics.newton import Optimum, maximise
from bayesbin._numerics.parameters import Layout
from bayesbin.errors import BayesbinError, listing
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.separation import separation_directions
from bayesbin.inference.transforms import BoundaryTransform
from bayesbin.priors.joint import JointPrior
from bayesbin.priors.log_odds import LogOddsCoordinates


@dataclass(frozen=True, eq=False)
class LogPosterior:
    likelihood: Likelihood
    prior: JointPrior
    region: ValidRegion | None  # None where every linear predictor is valid
    has_intercept: bool
    layout: Layout

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def inequalities(self) -> tuple[Array, Array]:
        """A and b of A theta <= b. They have no rows where every linear predictor is valid."""
        if self.region is None:
            return np.empty((0, self.size)), np.empty(0)
        return self.region.inequalities

    @property
    def in_log_odds(self) -> LogOddsCoordinates | None:
        """Those coordinates, if the risks with a prior on their log odds are all the parameters."""
        prior = self.prior.log_odds
        return LogOddsCoordinates(prior.rows) if prior and len(prior.rows) == self.size else None

    def without_groups(self, theta: Array | None = None) -> "LogPosterior":
        """The groups' effects are dropped or, given `theta`, held at its values."""
        if not self.layout.shapes:
            return self

        def held(rows: DesignMatrix) -> DesignMatrix:
            effects = 0 if theta is None else sum(theta[j] * x for j, x in rows.groups)
            return DesignMatrix(rows.matrix, rows.offset + effects)

        size, region, layout = self.layout.ungrouped, self.region, replace(self.layout, shapes=())
        if region is not None:
            rows = held(region.rows)
            region = ValidRegion(
                rows, region.direction[:size], region.pivot[:size], region.two_sided, layout
            )
        likelihood = replace(self.likelihood, rows=held(self.likelihood.rows))
        return LogPosterior(likelihood, self.prior.first(size), region, self.has_intercept, layout)

    def log_density(self, theta: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """At valid parameters, up to a constant: many vectors of them, or one symbolic one.

        Learnt scales and the groups' effects have `prior.learning` and `log_group_density` too.
        """
        if xp is NUMPY:
            return self.likelihood.at_each(theta) + self.prior.log_density(theta)
        likelihood = self.likelihood.symbolic(theta, self.layout.coefficients, xp)
        return self.prior.log_density(theta, xp) + likelihood

    def gradient(self, theta: Array) -> Array:
        """Of `log_density`, to some five digits."""
        return self.likelihood.rough_gradients(theta) + self.prior.gradient(theta)

    def log_density_within(self, theta: Array) -> Array:
        """The same as `log_density`, and minus infinity where a risk is invalid."""
        inside = np.full(len(theta), True) if self.region is None else self.region.contains(theta)
        return self.log_density_plus(theta, np.where(inside, 0, -np.inf))

    def log_density_plus(self, theta: Array, log_factor: Array) -> Array:
        """Points whose factor is minus infinity may be invalid, and are not evaluated."""
        inside, total = log_factor > -np.inf, log_factor.copy()
        total[inside] += self.log_density(theta if inside.all() else take_rows(theta, inside))
        # Within rounding of the boundary, the log of a vanishing likelihood can come out as NaN.
        return np.fmax(total, -np.inf)

    def prior_derivatives(self, theta: Array) -> tuple[Array, Array]:
        """Of the coefficients and the auxiliary parameter alone."""
        size = self.layout.ungrouped
        return self.prior.first(size).derivatives(theta[:size])

    def parameters(
        self, position: Tensor, transform: BoundaryTransform, xp: Namespace
    ) -> tuple[Tensor, Tensor]:
        """The parameters at an unbounded, non-centred position, and the log Jacobian."""
        theta = self.layout.with_effects(position, xp)
        return (theta, 0.0) if self.region is None else self.region.theta(theta, transform, xp)

    def log_group_density(self, position: Tensor, theta: Tensor, xp: Namespace) -> Tensor:
        """Of the groups' standard normal entries, whose effects the region may have squeezed."""
        if self.region is None or not self.region.two_sided:
            return -(position[self.layout.with_priors :] ** 2).sum() / 2
        scaled = (z for term in self.layout.terms for z in term.standardised(theta, xp))
        return -sum((z**2).sum() for z in scaled) / 2

    def draw_prior(self, rng: np.random.Generator, count: int) -> Array:
        """Draws from the prior before it is cut off to valid risks."""
        standard = rng.standard_normal((count, self.size - self.layout.with_priors))
        return self.layout.with_effects(np.hstack([self.prior.draw(rng, count), standard]))

    def require_proper(self, names: list[str]) -> None:
        """`names` are the coefficients'."""
        size, flat = self.layout.coefficients, self.prior.flat
        if not flat.any():
            return
        among = self.prior.directions[:size, :size][flat[:size]].T
        if (free := separation_directions(self.likelihood, self.region, among)).size:
            loose = listing(np.compress(np.abs(free).max(axis=1) > 1e-6, names))
            cause = "separation or an empty cell" if self.likelihood.people.any() else "no data"
            raise BayesbinError(
                f"With a flat prior on {loose} the distribution is improper, since nothing limits "
                f"it ({cause}). Use a proper prior, such as the default."
            )

    def start(self) -> Array:
        """A valid point that gives everyone about the overall outcome."""
        family, data = self.likelihood.family, self.likelihood.observed
        if self.region is not None:
            return self.region.interior(family.central_eta(data))
        theta = np.eye(self.size)[0] * family.central_eta(data) * self.has_intercept
        theta[self.layout.coefficients : self.layout.ungrouped] = np.log(family.unit(data))
        return theta

    def _derivatives(self, prior: JointPrior, theta: Array) -> tuple[Array, Array]:
        data, belief = self.likelihood.derivatives(theta), prior.derivatives(theta)
        return data[0] + belief[0], data[1] + belief[1]

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        return self._derivatives(self.prior, theta)

    def optimum(self, prior: JointPrior, start: Array, tolerance: float = 0.01) -> Optimum:
        """The mode under `prior`."""

        def value(theta: Array) -> float:
            return self.likelihood.at(theta) + prior.log_kernel(theta)

        derivatives = partial(self._derivatives, prior)
        return maximise(value, derivatives, start, self.inequalities, tolerance)


def merge(
    rows: DesignMatrix, *counts: Array, apart: tuple[Array, ...] = ()
) -> tuple[DesignMatrix, list[Array]]:
    """Merge rows that are equal, also in `apart`, in a sorted order, and add up their counts."""
    representative, place = distinct_rows([*rows.columns, *apart], len(rows))
    is_sorted = len(representative) == len(rows) and (np.diff(representative) == 1).all()
    return rows if is_sorted else rows[representative], [
        np.bincount(place, count) for count in counts
    ]

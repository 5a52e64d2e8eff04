"""The whole profile likelihood of a function of the parameters.

Wherever the likelihood less a penalty on the function is highest, it is also highest among the
parameters that give the function that value. So moving the penalty's centre traces the profile,
with Newton's method alone and within the valid region.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.newton import Optimum, maximise
from bayesbin.inference.density import LogPosterior

_RIDGE = 1e-4  # gives a separated likelihood a maximum, and moves no other visibly
_DEPTH = 3.8  # in standard errors, where the likelihood is under a thousandth of its peak
_MOST_STEPS = 40  # in each direction


@dataclass(frozen=True, eq=False)
class _Search:
    flat: LogPosterior
    function: Callable[[Array], tuple[float, Array]]

    def highest(self, start: Array, centre: float = 0.0, width: float = np.inf) -> Optimum:
        likelihood, origin = self.flat.likelihood, self.flat.start()
        ridge = np.full(len(start), _RIDGE)
        ridge[: self.flat.layout.coefficients] /= likelihood.family.unit(likelihood.observed) ** 2

        def value(theta: Array) -> float:
            penalty = ((self.function(theta)[0] - centre) / width) ** 2
            return likelihood.at(theta) - (penalty + ridge @ (theta - origin) ** 2) / 2

        def derivatives(theta: Array) -> tuple[Array, Array]:
            (gradient, curvature), (at, slope) = likelihood.derivatives(theta), self.function(theta)
            gradient = gradient - ridge * (theta - origin) - (at - centre) * slope / width**2
            return gradient, curvature + np.diag(ridge) + np.outer(slope, slope) / width**2

        # Starting a little way in keeps the interior-point method from sticking to the boundary.
        start = start if self.flat.region is None else 0.98 * start + 0.02 * origin
        # Elsewhere only the height counts, but the place of the peak does too.
        tolerance = 0.01 if width < np.inf else 1e-5
        return maximise(value, derivatives, start, self.flat.inequalities, tolerance)

    @cached_property
    def peak(self) -> tuple[float, float]:
        """The function's value there, and the log likelihood."""
        theta = self.highest(self.flat.start()).theta
        return self.function(theta)[0], self.flat.likelihood.at(theta)

    def point(self, theta: Array) -> tuple[float, float]:
        value, fall = self.function(theta)[0], self.peak[1] - self.flat.likelihood.at(theta)
        return value, np.sign(value - self.peak[0]) * np.sqrt(2 * max(fall, 0))

    def onward(self, theta: Array, step: float, end: float) -> Iterator[tuple[float, float]]:
        """Points as far as `end`, which lie closest together near the peak."""
        here, root = self.point(theta)
        for _ in range(_MOST_STEPS):
            if root * np.sign(step) > _DEPTH or (end - here) / step < 0.05:
                return
            step = min(step, end - here, key=abs)
            found = self.highest(theta, here + step, abs(step) / 4).theta
            value, reached = self.point(found)
            change = abs(reached - root) / (0.4 + 0.25 * abs(root))  # over the change wanted
            if change < 1.6:
                if (value - here) / step < 0.05:  # the function goes no further
                    return
                theta, here, root = found, value, reached
                yield here, root
            step /= np.clip(change, 0.6, 4)


def profile_path(
    flat: LogPosterior,
    function: Callable[[Array], tuple[float, Array]],
    start: Array,
    step: float,
    ends: tuple[float, float],
) -> tuple[Array, Array]:
    """Rising values of a function, and at each the signed root of twice the fall in log likelihood.

    `function` gives its value and gradient. The path sets out both ways from a valid `start`, since
    at the peak of a separated likelihood the function may have no slope to follow.
    """
    search = _Search(flat, function)
    theta = search.highest(start, function(start)[0], step / 4).theta
    points = [search.point(theta), *search.onward(theta, -step, ends[0])]
    values, roots = np.transpose([*points, *search.onward(theta, step, ends[1])])
    return np.sort(values), roots[values.argsort()]

"""The whole profile likelihood of a function of the parameters.

Wherever the likelihood less a penalty on the function is highest, it is also highest among the
parameters that give the function that value. So moving the penalty's centre traces the profile,
with Newton's method alone and within the valid region.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.newton import Optimum, maximise, solve
from bayesbin.inference.density import LogPosterior

_RIDGE = 1e-3  # gives a separated likelihood a maximum, and moves no other visibly
_DEPTH = 3.8  # in standard errors, where the likelihood is under a thousandth of its peak
_MOST_STEPS = 30  # on each side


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
        tolerance = 0.003 if width < np.inf else 1e-5
        return maximise(value, derivatives, start, self.flat.inequalities, tolerance)

    def away_from(self, peak: Array, step: float, end: float) -> Iterator[tuple[float, float]]:
        """Values and log likelihoods, closest together near the peak, as far as `end`."""
        theta, here, top = peak, self.function(peak)[0], self.flat.likelihood.at(peak)
        depth = 0.0
        for _ in range(_MOST_STEPS):
            if depth > _DEPTH or (end - here) / step < 0.01:
                return
            step = min(step, end - here, key=abs)
            found = self.highest(theta, here + step, abs(step) / 6).theta
            value, height = self.function(found)[0], self.flat.likelihood.at(found)
            fall = np.sqrt(2 * max(top - height, 0)) - depth
            wanted = 0.4 + 0.25 * depth
            if fall < 1.6 * wanted and (value - here) * step > 0:
                theta, here, depth = found, value, depth + fall
                yield value, height
            step /= np.clip(fall / wanted, 0.6, 4)


def profile_path(
    flat: LogPosterior,
    function: Callable[[Array], tuple[float, Array]],
    ends: tuple[float, float],
    steps: tuple[float, float],
) -> tuple[Array, Array]:
    """Rising values of a function, and at each the signed root of twice the fall in log likelihood.

    `function` gives its value and gradient. `steps` are the least and the most for a first step.
    """
    search = _Search(flat, function)
    peak = search.highest(flat.start())
    centre, slope = function(peak.theta)
    step = np.clip(np.sqrt(slope @ solve(peak.curvature, slope)), *steps)
    below, above = (
        [*search.away_from(peak.theta, sign * step / 2, end)]
        for sign, end in zip((-1, 1), ends, strict=True)
    )
    values, heights = np.transpose([*below[::-1], (centre, flat.likelihood.at(peak.theta)), *above])
    return values, np.sign(values - values[heights.argmax()]) * np.sqrt(
        2 * (heights.max() - heights)
    )

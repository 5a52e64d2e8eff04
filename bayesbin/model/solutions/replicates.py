"""Outcomes simulated from a model."""

from collections.abc import Callable

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.families import Family

_LARGEST_COUNT = 1e15  # a vague prior can ask for more than NumPy's Poisson sampler gives

# By the name and arguments that a family gives its distribution.
_TOTALS: dict[str, Callable[..., Array]] = {
    "Binomial": lambda rng, people, n, p: (
        rng.binomial(people, np.clip(p, 0, 1))
        if people.max() > 1
        else rng.random(p.shape) < p  # several times quicker
    ),
    "Poisson": lambda rng, people, mu: rng.poisson(np.fmin(people * mu, _LARGEST_COUNT)),
    "NegativeBinomial": lambda rng, people, mu, alpha: rng.poisson(
        np.fmin(rng.gamma(people * alpha, mu / alpha), _LARGEST_COUNT)
    ),
    "Normal": lambda rng, people, mu, sigma: rng.normal(people * mu, np.sqrt(people) * sigma),
}


def simulated_totals(family: Family, eta: Array, people: Array, rng: np.random.Generator) -> Array:
    """By draw and row, the sum of the outcomes of the row's `people`."""
    name, arguments = family.distribution(family.link.inverse(eta, NUMPY), people)
    return _TOTALS[name](rng, people, **arguments)

"""Ways to draw people, each with a table that stands for everyone whom it could draw."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import as_table
from bayesbin.errors import BayesbinError
from bayesbin.simulation.truth import digest

_RANDOM_PEOPLE = 500_000
_SOBOL_POWER = 16
_GRID = 2**13


@contextmanager
def blaming(call: str) -> Iterator[None]:
    """Say which of the user's functions went wrong, which a worker's traceback would bury."""
    try:
        yield
    except Exception as error:
        raise BayesbinError(f"Calling {call} failed: {type(error).__name__}: {error}") from error


@dataclass(frozen=True, eq=False)
class Function:
    function: Callable[[np.random.Generator, int], Any]

    def __post_init__(self) -> None:
        if digest(self.population(1000)) != digest(self.population(1000)):
            raise BayesbinError(
                "The function gave two different tables from the same generator, so no seed could "
                "repeat the study. Draw only from its first argument, rng, not from np.random."
            )

    def __call__(self, rng: np.random.Generator, n: int) -> pd.DataFrame:
        with blaming(f"the scenario's function as f(rng, {n})"):
            drawn = self.function(rng, n)
        return as_table(drawn, "function's data")

    def population(self, size: int = _RANDOM_PEOPLE) -> pd.DataFrame:
        return self(np.random.default_rng(0), size)


@dataclass(frozen=True, eq=False)
class Independent:
    distributions: dict[str, Any]

    @classmethod
    def of(cls, distributions: Mapping[str, Any]) -> "Independent":
        if not distributions or not all(hasattr(d, "ppf") for d in distributions.values()):
            raise BayesbinError(
                "Give each covariate a SciPy distribution, as in {'age': stats.norm(50, 10), "
                "'treated': stats.bernoulli(0.5)}."
            )
        return cls({str(name): one for name, one in distributions.items()})

    def _at(self, quantiles: Array) -> pd.DataFrame:
        pairs = zip(self.distributions.items(), quantiles.T, strict=True)
        with blaming("a covariate's distribution"):
            return pd.DataFrame({name: one.ppf(q) for (name, one), q in pairs})

    def __call__(self, rng: np.random.Generator, n: int) -> pd.DataFrame:
        return self._at(rng.random((n, len(self.distributions))))

    def population(self) -> pd.DataFrame:
        from scipy.stats import qmc

        # Sobol points fill the space evenly, so their average errs far less than a random one.
        sobol = qmc.Sobol(len(self.distributions), bits=52, rng=0)
        return self._at(sobol.random_base2(_SOBOL_POWER))


@dataclass(frozen=True, eq=False)
class Resampling:
    rows: pd.DataFrame
    people: Array

    @property
    def frequency(self) -> str:
        """A name for the column of people that the table does not use."""
        return "people".ljust(max(map(len, self.rows.columns)) + 1, "_") + "_"

    @cached_property
    def _reached(self) -> Array:
        return np.cumsum(self.people)

    def __call__(self, rng: np.random.Generator, n: int) -> pd.DataFrame:
        persons = rng.integers(int(self._reached[-1]), size=n)
        return self.rows.iloc[self._reached.searchsorted(persons, "right")].reset_index(drop=True)

    def population(self) -> pd.DataFrame:
        return self.rows.assign(**{self.frequency: self.people})


@dataclass(frozen=True)
class FixedArms:
    """Arms of fixed sizes, as blocked randomisation gives, with someone in each."""

    treated_share: float

    def treated(self, n: int) -> int:
        return min(max(round(self.treated_share * n), 1), n - 1)

    def __call__(self, rng: np.random.Generator, n: int) -> pd.DataFrame:
        return pd.DataFrame({"treated": (np.arange(n) >= n - self.treated(n)).astype(int)})


def cohort(propensity: float, selection: float, rng: np.random.Generator, n: int) -> pd.DataFrame:
    z = rng.standard_normal(n)
    exposed = rng.random(n) < special.expit(propensity + selection * z)
    return pd.DataFrame({"exposed": exposed.astype(int), "z": z})


def cohort_population() -> pd.DataFrame:
    # The truth sets everyone's exposure, so only z's distribution has to be right.
    place = np.arange(_GRID)
    return pd.DataFrame({"exposed": place % 2, "z": special.ndtri((place + 0.5) / _GRID)})

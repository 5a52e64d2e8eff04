"""What a sampler is asked for, and its record of how that went."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.errors import require_option, whole_number
from bayesbin.inference.diagnostics import Diagnostics

_LEAST_JUDGED = 4000  # fewer draws would fail R-hat by chance


@dataclass(frozen=True)
class Settings:
    draws: int
    chains: int
    sampler: str
    seed: int

    def __post_init__(self) -> None:
        whole_number("draws", self.draws, 10)
        whole_number("chains", self.chains, 1, 100)
        require_option("sampler", self.sampler, ["auto", "nuts"])
        limits.enforce(self.total, limits.DRAWS, "Draws in all chains", "Ask for fewer.")

    @property
    def total(self) -> int:
        return int(self.draws) * int(self.chains)

    @property
    def surplus(self) -> int:
        """How many draws are made for each that is kept, so that the gate has enough to judge."""
        return ceil(_LEAST_JUDGED / self.total)


def resolve_seed(random_seed: int | np.random.Generator | None) -> int:
    """A seed that can be recorded, so that every run can be repeated."""
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        return int(np.random.default_rng(random_seed).integers(2**31))
    return whole_number("random_seed", random_seed, 0)


@dataclass(frozen=True, eq=False)
class Run:
    """The sampler's record of a fit."""

    settings: Settings
    diagnostics: Diagnostics
    statistics: dict[str, Array]  # NUTS's, by chain and draw
    handover: str = ""  # why the default sampler gave way to NUTS
    passed: bool = True
    restarts: str = ""  # why a sampler began again

"""Names for variables that PyMC, xarray and netCDF all accept."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesbin.design.groups import Grouping

RESERVED = frozenset(
    ["coef", "term", "obs", "chain", "draw", "X", "offset", "jacobian", "groups_prior"]
)


class Namer:
    """Hands out each name once, as near as can be to the one wanted."""

    def __init__(self, *taken: str) -> None:
        self._taken = {*RESERVED, *taken}

    def __call__(self, wanted: str) -> str:
        name = wanted.replace("/", "\N{DIVISION SLASH}").replace("::", ":").strip(": ")
        while name in self._taken or not name:
            name += "_"
        self._taken.add(name)
        return name


@dataclass(frozen=True)
class VariableNames:
    """What a posterior holds besides `coef`, alike in `fit.idata`, `to_pymc` and `from_draws`."""

    scalars: list[str]  # the auxiliary parameter, the group SDs and their correlations
    dimensions: list[str]  # of each varying term's groups
    effects: list[list[str]]  # by varying term and column

    @classmethod
    def of(
        cls, scalars: Sequence[str], groups: Sequence[Grouping], outcome: str
    ) -> "VariableNames":
        name_for = Namer(outcome)
        return cls(
            [name_for(name) for name in scalars],
            [name_for(f"{group.name}_level") for group in groups],
            [[name_for(f"{column}|{g.name}") for column in g.columns] for g in groups],
        )

    @property
    def variables(self) -> list[str]:
        return [*self.scalars, *(name for term in self.effects for name in term)]

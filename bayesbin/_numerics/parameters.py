"""Where each parameter lies in the one vector that samplers and results share.

The order is: the coefficients; the log of the auxiliary parameter; the log of each group SD; the
correlations, unconstrained; the groups' effects; and, in results only, the effects of a new group.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import comb

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor


@dataclass(frozen=True, eq=False)
class VaryingTerm:
    """The places of one varying term's parameters."""

    log_sd: Array
    correlation: Array
    effects: Array  # by column and group
    new: Array

    def cholesky(self, theta: Tensor, xp: Namespace = NUMPY) -> list[list[Tensor]]:
        """The lower factor of the correlation matrix, built from partial correlations."""
        places, factor = iter(self.correlation), []
        for row in range(len(self.log_sd)):
            entries, left = [], 1.0
            for _ in range(row):
                partial = xp.tanh(theta[..., next(places)])
                entries.append(partial * left)
                left = left * (1 - partial**2) ** 0.5
            factor.append([*entries, left])
        return factor

    def correlations(self, theta: Tensor, xp: Namespace = NUMPY) -> list[Tensor]:
        factor = self.cholesky(theta, xp)
        return [
            sum(a * b for a, b in zip(factor[row], factor[column], strict=False))
            for row in range(len(factor))
            for column in range(row)
        ]

    def scaled(self, theta: Tensor, standard: list[Tensor], xp: Namespace = NUMPY) -> list[Tensor]:
        """Each column's effects, from independent standard normal ones."""

        def widened(value: Tensor) -> Tensor:
            return value[..., None] if getattr(value, "ndim", 0) else value

        return [
            widened(xp.exp(theta[..., place]))
            * sum(widened(entry) * z for entry, z in zip(row, standard, strict=False))
            for place, row in zip(self.log_sd, self.cholesky(theta, xp), strict=True)
        ]

    def standardised(self, theta: Tensor, xp: Namespace = NUMPY) -> list[Tensor]:
        """The inverse of `scaled`, for the effects in one vector of parameters."""
        found: list[Tensor] = []
        rows = zip(self.effects, self.log_sd, self.cholesky(theta, xp), strict=True)
        for places, place, row in rows:
            earlier = sum(entry * z for entry, z in zip(row, found, strict=False))
            found.append((theta[places] / xp.exp(theta[place]) - earlier) / row[-1])
        return found


@dataclass(frozen=True)
class Layout:
    coefficients: int
    has_auxiliary: bool = False
    shapes: tuple[tuple[int, int], ...] = ()  # each varying term's columns and groups

    @property
    def ungrouped(self) -> int:
        return self.coefficients + self.has_auxiliary

    @property
    def auxiliary(self) -> slice:
        return slice(self.coefficients, self.ungrouped)

    @property
    def log_sds(self) -> slice:
        return slice(self.ungrouped, self.ungrouped + sum(k for k, _ in self.shapes))

    @cached_property
    def with_priors(self) -> int:
        """How many parameters come before the groups' effects."""
        return self.ungrouped + sum(k + comb(k, 2) for k, _ in self.shapes)

    @cached_property
    def size(self) -> int:
        """How many parameters are sampled."""
        return self.with_priors + sum(k * groups for k, groups in self.shapes)

    @cached_property
    def terms(self) -> list[VaryingTerm]:
        taken = self.ungrouped

        def take(counts: list[int]) -> list[Array]:
            nonlocal taken
            ends = taken + np.cumsum([0, *counts])
            taken = int(ends[-1])
            return [np.arange(start, end) for start, end in pairwise(ends)]

        widths = [k for k, _ in self.shapes]
        sds, correlations = take(widths), take([comb(k, 2) for k in widths])
        effects, new = take([k * groups for k, groups in self.shapes]), take(widths)
        parts = zip(sds, correlations, effects, new, strict=True)
        return [
            VaryingTerm(sd, cor, places.reshape(len(sd), -1), last)
            for sd, cor, places, last in parts
        ]

    def with_effects(self, position: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """Turn non-centred, standard normal entries into the groups' effects."""
        if not self.shapes:
            return position
        pieces = [position[..., : self.with_priors]]
        for term in self.terms:
            standard = [position[..., row[0] : row[-1] + 1] for row in term.effects]
            pieces += term.scaled(position, standard, xp)
        return xp.concatenate(pieces, axis=-1)

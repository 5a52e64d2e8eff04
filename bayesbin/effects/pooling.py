"""Pooling over the completed tables of a multiple imputation: Rubin's rules, or a mixture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.effects.uncertainty import DeltaMethod, Draws, Joined, Uncertain, join
from bayesbin.links import LINKS, Link


@dataclass(frozen=True, eq=False)
class Rubin(DeltaMethod):
    """Rubin's rules, with Barnard and Rubin's degrees of freedom, applied to each quantity itself.

    `points` holds only the tables' mean estimate, and `df` is that of one complete table.
    """

    tables: tuple[DeltaMethod, ...] = field(kw_only=True)

    @classmethod
    def of(cls, tables: Sequence[DeltaMethod], df: float) -> "Rubin":
        mean = np.mean([one.held for one in tables], axis=0)
        return cls(mean, df=min(df, tables[0].df), tables=tuple(tables))

    def map(self, function: Callable[[Array], Array]) -> Self:
        tables = tuple(one.map(function) for one in self.tables)
        with np.errstate(all="ignore"):
            return replace(self, points=np.mean([t.held for t in tables], axis=0), tables=tables)

    @property
    def loadings(self) -> Array:
        count, estimates = len(self.tables), np.concatenate([one.held for one in self.tables])
        between = (estimates - self.points) * np.sqrt((1 + 1 / count) / (count - 1))
        return np.concatenate([*(one.loadings / np.sqrt(count) for one in self.tables), between])

    def _pooled(self, scale: Link) -> tuple[Array, Array, Array, Array]:
        """The estimate and its error, the share of its variance due to the gaps, and the df."""
        centres, errors = map(np.array, zip(*(t._on(scale) for t in self.tables), strict=True))
        count = len(centres)
        added = (1 + 1 / count) * centres.var(axis=0, ddof=1)
        total = (errors**2).mean(axis=0) + added
        share = np.where(total > 0, added / total, 0)
        observed = self.df * (1 - share) * (1 - 2 / (self.df + 3))
        return (
            centres.mean(axis=0),
            np.sqrt(total),
            share,
            1 / (share**2 / (count - 1) + 1 / observed),
        )

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        with np.errstate(all="ignore"):
            centre, error, _, df = self._pooled(scale)
            margin = special.stdtrit(df, (1 + ci_prob) / 2) * error
            estimate, low, high = (scale.inverse(centre + s * margin, NUMPY) for s in (0, -1, 1))
            return np.stack([estimate, error * np.exp(scale.log_slope(centre)), low, high], axis=-1)

    def p_value(self, null: float, scale: Link = LINKS["identity"]) -> Array:
        with np.errstate(all="ignore"):
            centre, error, _, df = self._pooled(scale)
            return 2 * special.stdtr(df, -np.abs(centre - scale.apply(null)) / error)

    @property
    def joint_df(self) -> float:
        """For a test of all the quantities at once: the fewest that any of them has."""
        with np.errstate(all="ignore"):
            return float(self._pooled(LINKS["identity"])[3].min())

    def missing_information(self, scale: Link) -> Array:
        with np.errstate(all="ignore"):
            *_, share, df = self._pooled(scale)
            return share + (1 - share) * 2 / (df + 3)


def pooled_estimates(tables: Sequence[Uncertain], df: float) -> Uncertain:
    """`df` is that of one complete table."""
    if len(tables) == 1:
        return tables[0]
    if isinstance(tables[0], Joined):
        sides = zip(*(one.parts for one in tables if isinstance(one, Joined)), strict=True)
        return join([pooled_estimates(side, df) for side in sides])
    return Rubin.of([one for one in tables if isinstance(one, DeltaMethod)], df)


def pooled_draws(tables: Sequence[Uncertain], owners: Array, chains: int) -> Draws:
    """`owners` has each draw's table, and `tables` the draws of those that have any, in order."""
    places = np.argsort(np.argsort(owners, kind="stable"))
    own = [getattr(one, "log_odds", None) for one in tables]
    points, log_odds = np.concatenate([one.points for one in tables])[places], None
    if any(odds is not None for odds in own):
        every = [
            special.logit(t.points) if x is None else x for t, x in zip(tables, own, strict=True)
        ]
        log_odds = np.concatenate(every)[places]
    return Draws(points, chains, log_odds=log_odds)


def missing_information(values: Uncertain, owners: Array | None, scale: Link) -> Array:
    """The fraction of each quantity's variance that is owed to the missing values."""
    if isinstance(values, Rubin):
        return values.missing_information(scale)
    if isinstance(values, Joined):
        return np.concatenate([missing_information(part, owners, scale) for part in values.parts])
    if owners is None or not np.ptp(owners):
        return np.zeros(values.points.shape[1:])
    with np.errstate(all="ignore"):
        # Ranks, since one wild ratio would rule a variance. Draws that are left out rank last.
        ranks = values.points.argsort(axis=0).argsort(axis=0)
        scores = special.ndtri((ranks + 0.5) / len(ranks))
        tables = [scores[owners == table] for table in np.unique(owners)]
        within = sum(((x - x.mean(axis=0)) ** 2).sum(axis=0) for x in tables)
        share = 1 - within / (len(scores) - len(tables)) / scores.var(axis=0, ddof=1)
    return np.where(np.ptp(values.points, axis=0) == 0, 0, np.maximum(share, 0))

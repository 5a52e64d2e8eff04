"""The sampling design: what a row stands for, and which units were sampled."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import pick
from bayesbin.design.frame import ModelFrame
from bayesbin.errors import BayesbinError, proportion

_ENOUGH_CLUSTERS = 30


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """A row stands for `frame.people` people, sampled one by one, by outcome, or in clusters."""

    frame: ModelFrame
    by_outcome: bool = False
    prevalence: float | None = None  # in the population that cases and controls came from
    clusters: Array | None = None  # of each row

    def __post_init__(self) -> None:
        if self.by_outcome and not self.outcome_totals.all():
            raise BayesbinError("Case-control data need both cases and controls.")
        if self.prevalence is not None:
            if not self.by_outcome:
                raise BayesbinError("prevalence= is for case-control data. Add case_control=True.")
            proportion("prevalence", self.prevalence)

    def clustered(self, name: str | None) -> "SamplingDesign":
        """The same people, sampled in the clusters of a column if one is named."""
        if name is None:
            return self
        codes, levels = pd.factorize(pick(self.frame.table, name).iloc[self.frame.used], sort=True)
        if (codes < 0).any():
            row = self.frame.index[codes.argmin()]
            raise BayesbinError(
                f"The cluster '{name}' is missing in row {row}. Fill it in, or drop it."
            )
        if len(levels) < 2:
            raise BayesbinError(
                f"'{name}' has one value, and cluster-robust errors need many clusters."
            )
        return replace(self, clusters=codes)

    @property
    def outcome_totals(self) -> Array:
        """The numbers of cases and of controls."""
        return np.array([self.frame.events.sum(), (self.frame.people - self.frame.events).sum()])

    @property
    def outcome_weights(self) -> Array:
        """One case's share of the population, and one control's."""
        assert self.prevalence is not None
        return [self.prevalence, 1 - self.prevalence] / self.outcome_totals

    @property
    def log_odds_shift(self) -> float:
        """How far sampling by outcome raises the log odds, where the prevalence tells."""
        if self.prevalence is None:
            return 0.0
        totals = self.outcome_totals
        return special.logit(totals[0] / totals.sum()) - special.logit(self.prevalence)

    @property
    def has_risks(self) -> bool:
        return not self.by_outcome or self.prevalence is not None

    def require_risks(self) -> None:
        if not self.has_risks:
            raise BayesbinError(
                "Case-control data identify only the conditional odds ratio, which "
                "conditional_effects() gives. For risks, RD, RR or the marginal OR, give the "
                "outcome's prevalence= in the population."
            )

    @property
    def df(self) -> float:
        """Of the t distribution behind an interval."""
        return np.inf if self.clusters is None else self.clusters.max()

    def correction(self, covariance: str, parameters: int) -> float:
        """The small-sample factor of a variance that is summed over the sampled units."""
        people, is_clustered = self.frame.people.sum(), self.clusters is not None
        units = self.df + 1 if is_clustered else people
        factor = units / max(units - 1, 1) if covariance == "model" or is_clustered else 1
        return factor * ((people - is_clustered) / max(people - parameters, 1)) ** (
            covariance == "HC1"
        )

    @property
    def cautions(self) -> tuple[str, ...]:
        if self.df + 1 >= _ENOUGH_CLUSTERS:
            return ()
        return (
            f"With only {self.df + 1} clusters, cluster-robust intervals can be far too narrow. "
            f"Below about {_ENOUGH_CLUSTERS}, give the clusters a varying term such as (1 | site) "
            "and use fit().",
        )

    @property
    def facts(self) -> dict[str, str]:
        if self.prevalence is not None:
            return {"Design": f"case-control; corrected to a prevalence of {self.prevalence:g}"}
        fact = "case-control; the intercept reflects the sampling, not the risk"
        return {"Design": fact} if self.by_outcome else {}

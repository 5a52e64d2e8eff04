"""The sampling design: what a row stands for, and which units were sampled."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Coder, pick
from bayesbin.design.formula import Formula
from bayesbin.design.frame import ModelFrame, model_frame
from bayesbin.design.matching import matched_sets
from bayesbin.design.survey import SurveyDesign, SurveySample
from bayesbin.errors import BayesbinError, plural, proportion

_ENOUGH_CLUSTERS = 30
_ENOUGH_SURVEY_DF = 8  # the least that the US National Center for Health Statistics accepts


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """A row stands for `frame.people` people, sampled one by one, by outcome, or in clusters.

    Those sampled by outcome may be in matched sets, and a survey's people have weights.
    """

    frame: ModelFrame
    by_outcome: bool = False
    prevalence: float | None = None  # in the population that cases and controls came from
    clusters: Array | None = None  # of each row
    sets: Array | None = None  # each row's matched set, or -1 in one without a case or a control
    survey: SurveySample | None = None

    def __post_init__(self) -> None:
        if self.by_outcome and not self.outcome_totals.all():
            raise BayesbinError("Case-control data need both cases and controls.")
        if self.prevalence is not None:
            if self.sets is not None:
                raise BayesbinError(
                    "Matched controls do not stand for a population, so prevalence= cannot give "
                    "risks. Leave it out, and use odds_ratios()."
                )
            if not self.by_outcome:
                raise BayesbinError("prevalence= is for case-control data. Add case_control=True.")
            proportion("prevalence", self.prevalence)

    @classmethod
    def read(
        cls,
        formula: Formula,
        table: pd.DataFrame,
        options: tuple[str | None, str | None, Any, str, Coder],
        survey: SurveyDesign | None,
        by_outcome: bool,
        prevalence: float | None,
    ) -> "SamplingDesign":
        """`options` are those of `model_frame`."""
        within = None if survey is None else survey.weights > 0
        frame = model_frame(formula, table, *options, within)
        sets = matched_sets(formula, frame)
        sample = None if survey is None else survey.sample(frame.used, frame.people)
        return cls(frame, bool(by_outcome) or sets is not None, prevalence, None, sets, sample)

    def clustered(self, name: str | None) -> "SamplingDesign":
        """The same people, sampled in the clusters of a column if one is named."""
        if name is None:
            return self
        self.require_independent_people("cluster=", "Its errors allow for its own design already.")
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
    def weighted_counts(self) -> tuple[Array, Array]:
        """Each row's events and people, as they count towards the likelihood."""
        frame, survey = self.frame, self.survey
        if survey is None:
            return frame.events, frame.people
        return frame.events * survey.weights, frame.people * survey.weights

    @property
    def are_independent_people(self) -> bool:
        """Whether the likelihood is a product over people, each of whom counts once."""
        return self.survey is None and self.sets is None

    def require_independent_people(self, what: str, advice: str = "") -> None:
        if not self.are_independent_people:
            design = "matched sets" if self.survey is None else "a survey"
            raise BayesbinError(f"{what} has no valid form for {design}. {advice}".strip())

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
        if self.sets is not None:
            raise BayesbinError(
                "Matched sets identify only conditional odds ratios, and no risks, RD or RR. Use "
                "odds_ratios() or conditional_effects(). In a matched cohort, (1 | set) in place "
                "of strata(set) gives risks."
            )
        if not self.has_risks:
            raise BayesbinError(
                "Case-control data identify only the conditional odds ratio, which "
                "odds_ratios() and conditional_effects() give. For risks, RD, RR or the marginal "
                "OR, give the outcome's prevalence= in the population."
            )

    @property
    def df(self) -> float:
        """Of the t distribution behind an interval."""
        if self.survey is not None:
            return self.survey.df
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
        if self.survey is not None and self.df < _ENOUGH_SURVEY_DF:
            return (
                f"The survey has only {plural(int(self.df), 'degree')} of freedom (PSUs less "
                "strata), so its variance is itself poorly known, and the intervals are rough.",
            )
        if self.clusters is None or self.df + 1 >= _ENOUGH_CLUSTERS:
            return ()
        return (
            f"With only {self.df + 1} clusters, cluster-robust intervals can be far too narrow. "
            f"Below about {_ENOUGH_CLUSTERS}, give the clusters a varying term such as (1 | site) "
            "and use fit().",
        )

    @property
    def facts(self) -> dict[str, str]:
        if self.survey is not None:
            return {"Design": self.survey.description}
        if self.sets is not None:
            fact = f"{plural(self.sets.max() + 1, 'matched set')}, by the conditional likelihood"
            if idle := int(self.frame.people[self.sets < 0].sum()):
                fact += f"; {idle:,} in sets without a case or without a control add nothing"
            return {"Design": fact}
        if self.prevalence is not None:
            return {"Design": f"case-control; corrected to a prevalence of {self.prevalence:g}"}
        fact = "case-control; the intercept reflects the sampling, not the risk"
        return {"Design": fact} if self.by_outcome else {}

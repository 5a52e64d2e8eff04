"""Marginal effects: two standardised risks, and the measures that contrast them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbin.design.columns import label
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.measures import between_subgroups, e_value
from bayesbin.effects.uncertainty import Draws, Joined
from bayesbin.errors import BayesbinError, require_option
from bayesbin.results.display import Summary, number
from bayesbin.results.estimates import Estimates

if TYPE_CHECKING:
    from bayesbin.model.solutions.solution import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Estimates):
    """The risks `risk0` and `risk1`, and their `RD`, `RR` and `OR`, for each contrast.

    `fit` is the fit that answered, which is a refit if the `notes` say so.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.effects().probability("RR", below=1) > 0.99
    True
    """

    fit: "Fit"
    exposure: str
    estimand: Estimand
    contrasts: Contrasts

    def sheet(self) -> Summary:
        sheet, name = super().sheet(), list(self.measures)[2]
        if len(self.labels) > 1 or not isinstance(self.averages, Draws):
            return sheet
        chance = self.probability(name, below=0)
        if np.isnan(chance):
            return sheet
        return replace(sheet, facts=sheet.facts | {f"P({name} < 0)": repr(chance)})

    def nnt(self, ci_prob: float = 0.95, *, event: str = "harmful") -> pd.DataFrame:
        """The number needed to treat, from the risk difference and its limits.

        Positive numbers are people treated for one to benefit, and negative ones for one to be
        harmed. `event="desirable"` says that a higher risk is the benefit. Where the limits
        straddle no effect, the interval runs through infinity, as `reading` spells out.
        """
        require_option("kind of event", event, ["harmful", "desirable"])
        if "RD" not in self.measures:
            raise BayesbinError("The number needed to treat is for a yes/no outcome.")
        table = self.summary(ci_prob)
        figures = table.loc[table.measure == "RD", ["estimate", "ci_lower", "ci_upper"]].to_numpy()
        benefit = figures * (-1 if event == "harmful" else 1)
        estimate, most, least = (
            benefit[:, 0],
            benefit[:, 1:].max(axis=1),
            benefit[:, 1:].min(axis=1),
        )
        with np.errstate(divide="ignore"):
            return self.labels.assign(
                nnt=1 / estimate,
                best_case=1 / most,
                worst_case=1 / least,
                reading=list(map(_reading, estimate, most, least)),
            )

    def e_value(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """How strong unmeasured confounding would have to be to explain the ratio away.

        `e_value` is for the estimate, and `e_value_limit` for the limit nearer 1.
        """
        name = list(self.measures)[3]
        if name == "mean_ratio":
            raise BayesbinError("An E-value is for a risk ratio or a rate ratio.")
        table = self.summary(ci_prob)
        ratio = table[table.measure == name]
        nearer = np.clip(1, ratio.ci_lower.to_numpy(), ratio.ci_upper.to_numpy())
        values = e_value(ratio.estimate.to_numpy())
        return self.labels.assign(e_value=values, e_value_limit=e_value(nearer))

    def modification(self) -> Estimates:
        """Each subgroup's effect against the first subgroup's, on the additive and ratio scales.

        The subgroups come from `by=`, or from a list in `at=`, which standardises them alike.
        """
        strata, per_stratum = self.estimand.strata, len(self.contrasts.labels)
        if len(strata) < 2:
            raise BayesbinError("There are no subgroups to compare. Call effects() with by=.")
        if isinstance(self.averages, Joined):
            raise BayesbinError("These subgroups were estimated apart and cannot be compared.")
        later = np.arange(per_stratum, len(self.labels))
        both = self.averages.map(
            lambda v: np.concatenate([v[:, later % per_stratum], v[:, later]], -1)
        )
        first = ", ".join(f"{name} = {label(value)}" for name, value in strata[0].labels.items())
        return Estimates(
            f"Effects of {self.exposure} in each subgroup, against {first}",
            self.facts,
            self.labels.iloc[later].reset_index(drop=True),
            between_subgroups(self.measures),
            both,
            (*self.notes, "RERI assumes that the first subgroup, unexposed, has the lowest risk."),
        )


def _reading(estimate: float, most: float, least: float) -> str:
    def said(benefit: float) -> str:
        if benefit == 0:
            return "infinity"
        return f"{'benefit' if benefit > 0 else 'harm'} {number(1 / abs(benefit))}"

    if np.isnan([estimate, most, least]).any():
        return "not estimable"
    through = " to infinity" if most > 0 > least else ""
    return f"{said(estimate)} ({said(most)}{through} to {said(least)})"

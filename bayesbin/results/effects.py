"""Marginal effects: two standardised risks, and the measures that contrast them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbin.design.columns import label
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.interventions import Contrasts
from bayesbin.effects.measures import between_subgroups, e_value, name_for_role
from bayesbin.effects.uncertainty import Draws, Joined
from bayesbin.errors import BayesbinError, require_option
from bayesbin.io.rounding import number
from bayesbin.results.display import Summary
from bayesbin.results.estimates import Estimates
from bayesbin.results.thresholds import Event, shown_probability


@dataclass(frozen=True, eq=False, repr=False)
class Effects[F](Estimates):
    """Marginal effects, as `fit.effects()` returns them.

    Each contrast has two standardised risks, `risk0` at the reference and `risk1` at the value
    compared with it, and their risk difference `RD`, risk ratio `RR` and odds ratio `OR`. Rates and
    means have a difference and a ratio instead.

    Attributes
    ----------
    fit : Fit
        The fit that answered, which is a refit if the `notes` say so.
    exposure : str
        The variable whose values are contrasted.
    notes : tuple of str
        Everything about the result that needs care.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.effects().probability("RR", below=1) > 0.99
    True
    """

    fit: F
    exposure: str
    estimand: Estimand
    contrasts: Contrasts

    def _printed(self) -> Summary:
        summary, event = super()._printed(), self.headline
        if not isinstance(self.averages, Draws) or (len(self.labels) > 1 and not self.margin):
            return summary
        chance = self.probability(event.measure, below=event.below)
        if len(self.labels) > 1:
            shown = np.repeat([*map(shown_probability, chance)], len(self.measures))
            column = np.where(summary.table.measure == event.measure, shown, "")
            return replace(summary, table=summary.table.assign(**{str(event): column}))
        if np.isnan(chance):
            return summary
        return replace(summary, facts=summary.facts | {str(event): repr(chance)})

    @property
    def headline(self) -> Event:
        """The event that a conclusion is about: below the margin, or else below no effect.

        :meta private:
        """
        contrasts = (name for name, measure in self.measures.items() if measure.null is not None)
        name = self.margin.measure if self.margin else next(contrasts)
        return Event(name, None, self.threshold(name))

    def nnt(self, ci_prob: float = 0.95, *, event: str = "harmful") -> pd.DataFrame:
        """Find the number needed to treat (NNT), from the risk difference and its limits.

        Positive numbers are people treated for one to benefit, and negative ones for one to be
        harmed. Where the limits straddle no effect, the interval runs through infinity.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.
        event : {"harmful", "desirable"}, default "harmful"
            The kind of outcome. "desirable" says that a higher risk is the benefit.

        Returns
        -------
        pandas.DataFrame
            For each `contrast` and any subgroup, the `nnt`, its limits `best_case` and
            `worst_case`, and a `reading` that spells them out.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> round(fit.effects().nnt().nnt.item())
        13
        """
        require_option("kind of event", event, ["harmful", "desirable"])
        if [*self.measures] == ["OR"]:
            raise BayesbinError(
                "The number needed to treat needs risks, which an OR does not give."
            )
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
        """Find how strong unmeasured confounding would have to be to explain the ratio away.

        The E-value is the least risk ratio that a confounder would need with both the exposure and
        the outcome. It is for a risk ratio or a rate ratio.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            For each `contrast` and any subgroup, `e_value` for the estimate, and `e_value_limit`
            for the limit nearer 1. That is 1 if the interval includes 1.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> round(fit.effects().e_value().e_value.item(), 1)
        3.1
        """
        if (name := name_for_role(self.measures, "ratio")) not in ("RR", "rate_ratio"):
            raise BayesbinError("An E-value is for a risk ratio or a rate ratio.")
        table = self.summary(ci_prob)
        ratio = table[table.measure == name]
        nearer = np.clip(1, ratio.ci_lower.to_numpy(), ratio.ci_upper.to_numpy())
        values = e_value(ratio.estimate.to_numpy())
        return self.labels.assign(e_value=values, e_value_limit=e_value(nearer))

    def modification(self) -> Estimates:
        """Compare each subgroup's effect with the first's, on the additive and ratio scales.

        The subgroups come from `by=`, or from a list in `at=`, which standardises them alike.

        Returns
        -------
        Estimates
            For each later subgroup, `RD_difference`, `RR_ratio`, `OR_ratio` and `RERI`, the
            relative excess risk due to interaction. RERI assumes that the first subgroup,
            unexposed, has the lowest risk.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx * male", bb.load_data("indo_rct")).fit_ml()
        >>> fit.effects("rx", by="male").modification().summary().measure.tolist()
        ['RD_difference', 'RR_ratio', 'OR_ratio', 'RERI']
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
        compared = between_subgroups(self.measures)
        note = "RERI assumes that the first subgroup, unexposed, has the lowest risk."
        return Estimates(
            f"Effects of {self.exposure} in each subgroup, against {first}",
            self.facts,
            self.labels.iloc[later].reset_index(drop=True),
            compared,
            both,
            (*self.notes, *[note] * ("RERI" in compared)),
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
